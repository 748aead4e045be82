"""Seeded documents, written by LibreOffice and pandoc and compared with independent readers.

Every word that must be left out is `OMITTED`. Without the programs, the tests skip.
"""

import random
import re
import shutil
from xml.sax.saxutils import escape

import pytest
from support.corpora import read_demo_lines
from support.documents import read_sections, read_text, read_with_messages, run_program
from support.files import write_file

from iliad_cls import UserError
from iliad_cls.data.readers import formats

SEEDS = range(3)
CHAPTER_TITLES = ["Cover", "Comments", "Navigation", "Footnotes", "Banner"]
UNUSUAL_WORDS = ["Café", "“fine”", "Привет", "λόγος", "żółć", "R&D", "😊", "—"]
NAMESPACES = " ".join(
    [
        *(
            f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
            for prefix, name in [
                *((name, name) for name in ("office", "text", "style", "table")),
                ("draw", "drawing"),
                ("fo", "xsl-fo-compatible"),
                ("svg", "svg-compatible"),
            ]
        ),
        'xmlns:dc="http://purl.org/dc/elements/1.1/"',
    ]
)
FLAT_ODT = """<?xml version="1.0" encoding="UTF-8"?>
<office:document {namespaces} office:mimetype="application/vnd.oasis.opendocument.text">
<office:styles>
<style:style style:name="Heading_20_1" style:display-name="Heading 1" style:family="paragraph"
 style:default-outline-level="1"/>
<style:style style:name="Frame" style:family="graphic"/></office:styles>
<office:automatic-styles><style:page-layout style:name="Page"/>
<style:style style:name="Hidden" style:family="text">
<style:text-properties text:display="none"/></style:style>
<style:style style:name="Italic" style:family="text">
<style:text-properties fo:font-style="italic"/></style:style>
<style:style style:name="Small" style:family="paragraph">
<style:text-properties fo:font-size="8pt"/></style:style>
<style:style style:name="RightToLeft" style:family="paragraph">
<style:paragraph-properties style:writing-mode="rl-tb"/></style:style>
</office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="Page">
<style:header><text:p>OMITTED running head</text:p></style:header>
<style:footer><text:p>Page <text:page-number/></text:p></style:footer>
</style:master-page></office:master-styles>
<office:body><office:text>{body}</office:text></office:body></office:document>"""
DELETION = """<text:tracked-changes><text:changed-region text:id="c"><text:deletion>
<office:change-info><dc:creator>x</dc:creator><dc:date>2020-01-01T00:00:00</dc:date>
</office:change-info><text:p>OMITTED</text:p></text:deletion></text:changed-region>
</text:tracked-changes>"""
FOOTNOTE = (
    '<text:note text:note-class="footnote"><text:note-body><text:p>OMITTED</text:p>'
    "</text:note-body></text:note>"
)
OMITTED_SPANS = [
    FOOTNOTE,
    "<office:annotation><text:p>OMITTED</text:p></office:annotation>",
    '<text:span text:style-name="Hidden">OMITTED</text:span>',
]
TEXT_BOX = (
    '<draw:frame draw:style-name="Frame" text:anchor-type="char" svg:width="10cm">'
    "<draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>"
)
RIGHT_TO_LEFT_LINES = [
    "שלום עולם, זהו משפט (ארוך מאוד) עם 123 מספרים.",
    "הוא קרא את War and Peace בשנת 1999. האם זה נכון?",
    "בְּרֵאשִׁית בָּרָא אֱלֹהִים אֵת הַשָּׁמַיִם.",
    "السلام عليكم، هذا نص لا بأس به (تقريبا). هل يعمل؟",
]


def generate_chapters(seed, paragraph_count=4):
    """Return the paragraphs of each chapter, by its title."""
    generator = random.Random(seed)
    lines = read_demo_lines("chronicle")

    def generate_paragraph():
        words = " ".join(generator.sample(lines, 4)).split()
        words.insert(generator.randrange(1, len(words)), generator.choice(UNUSUAL_WORDS))
        return " ".join(words)

    titles = generator.sample(CHAPTER_TITLES, len(CHAPTER_TITLES))
    return {title: [generate_paragraph() for _ in range(paragraph_count)] for title in titles}


def list_paragraphs(chapters):
    return [text for title, paragraphs in chapters.items() for text in (title, *paragraphs)]


def write_flat_odt(path, body):
    return write_file(path, FLAT_ODT.format(namespaces=NAMESPACES, body=body))


def build_office_body(seed):
    """Return the chapters as ODF, with omitted spans, split words, and a text box in each."""
    generator = random.Random(seed)
    body = DELETION + '<text:p><text:change text:change-id="c"/></text:p>'
    for title, paragraphs in generate_chapters(seed).items():
        body += f'<text:h text:style-name="Heading_20_1" text:outline-level="1">{title}</text:h>'
        *body_paragraphs, boxed_paragraph = paragraphs
        for index, paragraph in enumerate(body_paragraphs, 1):
            first, second = sorted(generator.sample(range(1, len(paragraph)), 2))
            is_anchor = index == len(body_paragraphs)
            body += (
                f"<text:p>{escape(paragraph[:first])}{OMITTED_SPANS[index - 1]}"
                f'<text:span text:style-name="Italic">{escape(paragraph[first:second])}</text:span>'
                f"{TEXT_BOX.format(escape(boxed_paragraph)) if is_anchor else ''}"
                f"{escape(paragraph[second:])}</text:p>"
            )
    return body


@pytest.mark.parametrize("format_name", ["docx", "odt", "rtf"])
def test_libreoffice_document_yields_exactly_its_body_text(
    tmp_path, convert_with_libreoffice, format_name
):
    sources = [write_flat_odt(tmp_path / f"{seed}.fodt", build_office_body(seed)) for seed in SEEDS]
    for seed, path in zip(SEEDS, convert_with_libreoffice(sources, format_name), strict=True):
        chapters = generate_chapters(seed)
        text, messages = read_with_messages(path)
        assert text.splitlines() == list_paragraphs(chapters)
        assert [section.name for section in read_sections(path)] == list(chapters)
        [message] = messages
        for reason in ("notes", "comments", "hidden text", "deletions", "page headers"):
            assert re.search(rf"\d+ in {reason}", message)
        assert read_text(shutil.copy(path, tmp_path / "misnamed.txt")) == text
        assert read_text(sources[seed]) == text


def test_pdf_keeps_small_print_and_agrees_with_pdftotext(tmp_path, convert_with_libreoffice):
    sources = []
    for seed in SEEDS:
        generator = random.Random(seed)
        body = "".join(
            f'<text:p text:style-name="{generator.choice(["Small", "Standard"])}">'
            f"{escape(paragraph)}</text:p>"
            for paragraph in list_paragraphs(generate_chapters(seed, paragraph_count=12))
        )
        sources.append(write_flat_odt(tmp_path / f"{seed}.fodt", body))
    body = "".join(
        f'<text:p text:style-name="RightToLeft">{line}</text:p>' for line in RIGHT_TO_LEFT_LINES
    )
    body += f"<text:p>She said שלום עולם and left.</text:p><text:p>Noted {FOOTNOTE}</text:p>"
    sources.append(write_flat_odt(tmp_path / "right_to_left.fodt", body))
    options = '{"UseTaggedPDF":{"type":"boolean","value":"true"}}'
    *paths, right_to_left = convert_with_libreoffice(sources, f"pdf:writer_pdf_Export:{options}")

    for seed, path in zip(SEEDS, paths, strict=True):
        text, [message] = read_with_messages(path)
        expected_text = " ".join(list_paragraphs(generate_chapters(seed, paragraph_count=12)))
        assert text.replace("-\n", "-").split() == expected_text.split()
        reference_words = run_program("pdftotext", "-layout", path, "-").split()
        omitted_count = len(reference_words) - len(text.split())
        assert f"{omitted_count} in page headers and footers" in message
    text, [message] = read_with_messages(right_to_left)
    assert "\n".join([*RIGHT_TO_LEFT_LINES, "She said שלום עולם and left."]) in text
    assert "in notes" in message


@pytest.mark.parametrize("format_name", ["md", "html", "epub", "tei", "docx", "odt", "rtf"])
def test_pandoc_document_agrees_with_pandoc(tmp_path, format_name):
    chapters = generate_chapters(len(format_name))
    body = "".join(
        f"# {title}\n\n" + "\n\n".join(paragraphs) + "\n\n"
        for title, paragraphs in chapters.items()
    )
    body = body.replace("fog", "*f*og").replace("mill", "[mill](notes.html)").rstrip()
    source = write_file(
        tmp_path / "a.md",
        f"---\nlang: en\n---\n\n{body}[^1]\n\n<!-- OMITTED -->\n\n[^1]: OMITTED\n",
    )
    path = source
    if format_name != "md":
        path = tmp_path / f"b.{format_name}"
        run_program("pandoc", "--standalone", "--from=markdown-smart", source, "-o", path)
    reference = run_program("pandoc", "--from=markdown-smart", "--to=plain", source)
    assert read_text(path).split() == reference.partition("[1]")[0].split()
    assert [section.name for section in read_sections(path)] == list(chapters)


def test_encrypted_pdf_is_rejected(tmp_path, convert_with_libreoffice):
    options = '{"EncryptFile":{"type":"boolean","value":"true"},'
    options += '"DocumentOpenPassword":{"type":"string","value":"a"}}'
    source = write_file(tmp_path / "a.txt", "one")
    [path] = convert_with_libreoffice([source], f"pdf:writer_pdf_Export:{options}")
    with pytest.raises(UserError, match="encrypted"):
        read_text(path)


def test_libreoffice_workbook_yields_rows(tmp_path, convert_with_libreoffice):
    source = write_file(tmp_path / "a.csv", 'A title\n"Text",author\n"two\nlines",1\nmore,\n')
    [path] = convert_with_libreoffice([source], "xlsx")
    rows = list(formats.read_rows(path, ["text", "author"], "utf-8"))
    assert rows[0] == {"Text": "two\nlines", "author": 1}
    assert not rows[1]["author"]
