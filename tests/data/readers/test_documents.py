"""The exact text that each document reader extracts from hand-written markup."""

import pytest
from support.corpora import require_corpus
from support.documents import read_text, read_with_messages, write_docx, write_epub
from support.files import write_file

from iliad_cls.data.readers import plain_text
from iliad_cls.data.readers.messages import WarningMessage


def wrap_tei(body):
    return f"<TEI><teiHeader>OMITTED</teiHeader><text><body>{body}</body></text></TEI>"


def build_run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def build_field_character(field_type):
    return f'<w:r><w:fldChar w:fldCharType="{field_type}"/></w:r>'


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<!DOCTYPE html><title>T</title><main><p>One</p></main>", "One"),
        ("<html><body><p>One</p></body></html><p>Two</p>", "One\nTwo"),
        ('<div id="cover" class="post comments toc"><p>One</p></div>', "One"),
        ('<p>One<a role="doc-noteref">1</a></p><p class="footnote">OMITTED</p>', "One"),
        ('<p>One<span hidden>OMITTED</span><b style="display: none">OMITTED</b></p>', "One"),
        ('<p><span class="lineno">5</span>One<span class="pagenum">[Pg 7]</span></p>', "One"),
        ('<p><span class="linenum">One line</span></p>', "One line"),
        ('<p>One<span class="right">15</span></p><p><span>19</span>th</p>', "One 15\n19th"),
        ("<nav>OMITTED</nav><pre>One\nTwo</pre><p>la<b>i</b>t\nfrais", "One\nTwo\nlait frais"),
        ("<meta charset=cp1252><p>Café<br>“au”".encode("cp1252"), "Café\n“au”"),
    ],
)
def test_html_text(tmp_path, page, expected):
    assert read_text(write_file(tmp_path / "a.html", page)) == expected + "\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("---\ntitle: T\ntags:\n  - a\n---\nOne", "One"),
        ("---\n\nOne\n\n---\n\nTwo", "One\nTwo"),
        ("---\nOne came in.\nNote: she left.\n\n---\nTwo", "One came in.\nNote: she left.\nTwo"),
        ("A <title> tag\n\nTwo", "A <title> tag\nTwo"),
        ("A <script> or <nav>\n\nTwo <del>OMITTED</del>", "A <script> or <nav>\nTwo"),
        ("<p and so\n\nTwo\n\n<?php\n\nThree", "<p and so\nTwo\n<?php Three"),
        ("<!-- One\n\nTwo", "<!-- One Two"),
        ("One\n\n~~~\n\nTwo\n\n~~~\n\nThree", "One\nTwo\nThree"),
        ("One\n\n```\nOMITTED\n```\n\n> Two\n\n    Three", "One\nTwo\nThree"),
        ("One\n\n```\nTwo\n", "One\nTwo"),
        (">" * 30 + " One", "One"),
    ],
)
def test_markdown_text(tmp_path, source, expected):
    assert read_text(write_file(tmp_path / "a.md", source)) == expected + "\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (r"One \v OMITTED\v0 two\par Three", "One two\nThree"),
        (r"One \deleted OMITTED\plain two {\v OMITTED\par}three", "One two three"),
        (r"\f1 \'cf\'f0\'e8 \f0 caf\'e9", "При café"),
        (r"\ansicpg1251\f3 caf\'e9 \f0 \'e8", "café и"),
        ("\\f1 \xcf\xf0\xe8", "При"),
        (r"\f2 \'93\'fa\'96\{\'8c\'ea", "日本語"),
        (r"\u-10179?\u-8694? \uc2\u233\'65\'27t{\uc0\u233}\u233??", "😊 étéé"),
        (r"One{\pict\bin3 }}} 0a} two{\pict\bin 89}", "One two"),
        (r'{\field{\*\fldinst HYPERLINK "a"}{\fldrslt One}} HYPERLINK', "One HYPERLINK"),
        (r"{\field{\*\fldinst TOC \\o}{\fldrslt OMITTED\par}}One", "One"),
        (r"{\upr{OMITTED}{\*\ud{\u1078?}}}{\*\unknown OMITTED}", "ж"),
        (r"O{\shp{\*\shpinst{\shptxt Two\par}}{\shprslt OMITTED}}ne\par", "One\nTwo"),
    ],
)
def test_rtf_text(tmp_path, body, expected):
    fonts = r"{\fonttbl{\f0\fnil Arial;}{\f1\fcharset204 Arial;}{\f2\fcharset128 Mincho;}"
    fonts += r"{\f3\fcharset0 Arial;}}"
    source = rf"{{\rtf1\ansi\ansicpg1252\deff0{fonts}{body}}}".encode("latin-1")
    assert read_text(write_file(tmp_path / "a.rtf", source)) == expected + "\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            f'<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>{build_run("O")}</w:p>'
            f"<w:p>{build_run('ne')}</w:p>",
            "One",
        ),
        (
            '<w:p><w:r><mc:AlternateContent><mc:Choice><w:symEx w:char="1F60A"/></mc:Choice>'
            "<mc:Fallback><w:t>😊</w:t></mc:Fallback></mc:AlternateContent>"
            "<mc:AlternateContent><mc:Choice><w:unknown/></mc:Choice>"
            "<mc:Fallback><w:t>🙂</w:t></mc:Fallback></mc:AlternateContent>"
            '<w:ptab/><w:sym w:font="Symbol" w:char="F061"/></w:r></w:p>',
            "😊🙂 α",
        ),
        (
            "<w:p>"
            + build_run("OMITTED", "<w:vanish/>")
            + build_run("One", '<w:vanish w:val="0"/>')
            + "</w:p>",
            "One",
        ),
        (
            f"<w:p>{build_field_character('begin')}<w:r><w:instrText> TOC \\o</w:instrText></w:r>"
            f"{build_field_character('separate')}{build_run('OMITTED')}</w:p>"
            f"<w:p>{build_field_character('end')}{build_run('One')}</w:p>",
            "One",
        ),
        (
            '<w:sdt><w:sdtPr><w:docPartGallery w:val="Table of Contents"/></w:sdtPr>'
            f"<w:p>{build_run('OMITTED')}</w:p></w:sdt><w:sdt><w:p>{build_run('One')}</w:p></w:sdt>",
            "One",
        ),
    ],
)
def test_docx_text(tmp_path, body, expected):
    assert read_text(write_docx(tmp_path / "a.docx", body)) == expected + "\n"


def test_docx_embedded_document_gives_a_warning(tmp_path):
    path = write_docx(tmp_path / "a.docx", f"<w:p>{build_run('One')}</w:p><w:altChunk/>")
    _, [message] = read_with_messages(path)
    assert isinstance(message, WarningMessage)
    assert "could not read an embedded document" in message


def test_epub_chapters_are_read_as_reading_systems_show_them(tmp_path):
    namespace = 'xmlns:epub="http://www.idpf.org/2007/ops"'
    chapters = [
        f'<html {namespace}><body epub:type="cover"><p>OMITTED</p></body></html>',
        '\n<?xml version="1.0"?><html><title/><body><p>One <![CDATA[& two]]></p></body></html>',
        '<html><title/><body><p>Three<br>four</p><p epub:type="imprint">OMITTED</p></body></html>',
    ]
    text, [message] = read_with_messages(write_epub(tmp_path / "a.epub", chapters))
    assert text == "One & two\nThree\nfour\n"
    assert message.endswith("left out 2 of 7 words: 2 in front and back matter.")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "<sp><speaker>OMITTED</speaker><stage>OMITTED</stage><l>One<note>OMITTED</note> "
            "t<hi>w</hi>o&mdash;</l><l>th-\n <lb break='no'/>ree</l></sp>",
            "One two—\nthree",
        ),
        ("<p>wa-<fw>OMITTED</fw>\n<pb break='no'/>\n<lb/>ter</p>", "water"),
        ("<p>ho<g ref='char:EOLhyphen'>-</g>me mi<gap>\n<desc>•</desc>\n</gap>ll</p>", "home mill"),
        ("<p>a <choice>\n<sic>OMITTED</sic>\n<corr>b</corr>\n</choice>, c</p>", "a b, c"),
        ("<p><choice><unclear>a</unclear><unclear>OMITTED</unclear></choice></p>", "a"),
        ("<p><abbr>Dr<expan> OMITTED </expan> </abbr>, a</p>", "Dr, a"),
        ("<p>a <app><rdg>b</rdg><rdg>OMITTED</rdg></app> c</p>", "a b c"),
        ("<p><app><rdg>OMITTED</rdg><rdgGrp><lem>a</lem></rdgGrp></app></p>", "a"),
        ("<app><lem><l>a</l><l>b</l></lem><rdg/></app><l>c</l>", "a\nb\nc"),
        ("<l>a <caesura/><rhyme>b</rhyme>, <quote>c</quote> <country>d</country></l>", "a b, c d"),
        ("<quote>a</quote><quote>b</quote>", "a\nb"),
        (
            "<p>\n<pc>(</pc>\n<w>a</w>\n<pc>)</pc>\n<w>b</w>\n<w>'s</w>\n<pc>.</pc>\n</p>",
            "(a) b's.",
        ),
        ("<p><w join='right'>can</w>\n<w>not</w>\n<w>\n<m>g</m>\n<m>o</m></w></p>", "cannot go"),
        ("<p><s><w>a</w><w>b</w><pc>.</pc></s><s><w>c</w></s></p>", "a b. c"),
        ("<p><w>a</w> <w>b</w><pc>—</pc><w>c</w> d</p>", "a b—c d"),
        (
            "<p><w>a</w>\n<choice><sic><w>x</w></sic><corr><w>b</w></corr></choice>\n<w>c</w></p>",
            "a b c",
        ),
    ],
)
def test_tei_text(tmp_path, body, expected):
    assert read_text(write_file(tmp_path / "a.xml", wrap_tei(body))) == expected + "\n"


def test_dracor_play_excludes_speakers_and_header():
    text, [message] = read_with_messages(require_corpus("tei") / "lessing-philotas.xml")
    assert "So bin ich wirklich gefangen?" in text
    assert not any(omitted in text for omitted in ("PHILOTAS", "Lessing", "Personen", "<"))
    assert "in speakers' names" in message


@pytest.mark.parametrize("chunk_bytes", [64, 67, 1 << 18])
@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY pi "magpie">]><a>&pi; &mu; &bgr;</a>',
            "magpie μ β",
        ),
        ("<blog><date>OMITTED</date><post>Q & A <3 &c. &#233;</post></blog>", "Q & A <3 &c. é"),
        (
            "<a><!-- <![CDATA[ -->&nbsp;x <![CDATA[" + "&mu; & " * 20 + "]]></a>",
            "x" + " &mu; &" * 20,
        ),
        ("<a>&#1;&#55357;&#56842; &#x3c;</a>", "😊 <"),
        ("<a><comment>One <who>a</who>b</comment><note>Two</note></a>", "One ab\nTwo"),
        ('<?xml version="1.0" encoding="KOI8-R"?><a>мир</a>'.encode("koi8-r"), "мир"),
        ('<?xml version="1.0" encoding="UTF-16"?><a>&eacute;</a>'.encode("utf-16"), "é"),
    ],
)
def test_xml_text_in_chunks_of_any_size(tmp_path, monkeypatch, chunk_bytes, document, expected):
    monkeypatch.setattr(plain_text, "_CHUNK_BYTES", chunk_bytes)
    assert read_text(write_file(tmp_path / "a.xml", document)) == expected + "\n"


def test_undefined_entity_gives_a_warning(tmp_path):
    text, [message] = read_with_messages(write_file(tmp_path / "a.xml", "<a>One &who; two</a>"))
    assert text == "One two\n"
    assert isinstance(message, WarningMessage)
    assert "&who;" in message


def test_leaving_out_most_words_gives_a_warning(tmp_path):
    path = write_file(tmp_path / "a.html", "<p>One</p><aside>two three</aside>")
    _, [message] = read_with_messages(path)
    assert isinstance(message, WarningMessage)
    assert message == f"{path}: left out 2 of 3 words: 2 in asides."
