"""Text with annotation: it is removed where that is possible, and otherwise named."""

import base64
import json

import pytest
from support.corpora import read_demo_lines
from support.documents import read_sections, read_text, read_with_messages
from support.files import write_file

from iliad_cls import UserError, configure
from iliad_cls.data import inputs
from iliad_cls.data.corpus import table_corpus
from iliad_cls.data.readers import formats, prose
from iliad_cls.data.readers.messages import WarningMessage

LINES = [line.strip() for line in read_demo_lines("chronicle")[:60]]
TEXT = "".join(f"{line}\n" for line in LINES)
WORDS = TEXT.split()


def format_conllu_tokens(*tokens):
    """Return a sentence, given each token as (ID, FORM, MISC)."""
    rows = [
        f"{token_id}\t{form}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for token_id, form, misc in tokens
    ]
    return "".join(rows) + "\n"


def format_each(template, items):
    return "".join(
        template.format(number=number, text=text) for number, text in enumerate(items, 1)
    )


@pytest.mark.parametrize("name", ["a.conllu", "a.txt"])
def test_conllu_yields_surface_sentences(tmp_path, name):
    forms = ["She", "did", "n't", "say", '"', "go", '"', "-LRB-", "yet", "-RRB-", "."]
    source = (
        "# newdoc id = letter\n"
        + format_conllu_tokens(*((index, form, "_") for index, form in enumerate(forms, 1)))
        + format_conllu_tokens(
            ("1-2", "Du", "_"),
            (1, "De", "_"),
            (2, "le", "_"),
            ("2.1", "OMITTED", "_"),
            (3, "pain", "SpaceAfter=No"),
            (4, "!", "_"),
        )
        + "# text = As written\n"
        + format_conllu_tokens((1, "OMITTED", "_"))
    )
    path = write_file(tmp_path / name, source)
    assert read_text(path) == 'She didn\'t say "go" (yet).\nDu pain!\nAs written\n'
    assert [section.name for section in read_sections(path)] == ["letter"]


def test_invalid_conllu_line_is_named(tmp_path):
    path = write_file(tmp_path / "a.conllu", format_conllu_tokens((1, "a", "_")) + "Some prose\n")
    with pytest.raises(UserError, match="line 3: expected a CoNLL-U token"):
        read_text(path)


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (
            "srt",
            "1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>Salt &amp; bread</i>\r\n1984\r\n\r\n"
            "2\r\n00:00:03,000 --> 00:00:04,000\r\n{\\an8}Yes, go.\r\n",
        ),
        (
            "vtt",
            "WEBVTT\nKind: captions\n\nNOTE one\ntwo\n\nintro\n00:01.000 --> 00:02.000 line:0\n"
            "<v Miller>Salt<00:01.500><c> &amp; bread</c>\n\n00:02.000 --> 00:03.000\n"
            "Salt &amp; bread\n1984\n\n00:03.000 --> 00:04.000\nYes, go.",
        ),
        (
            "ass",
            "[Script Info]\nTitle: a\n[Events]\n"
            "Dialogue: 0,0:00:01.00,0:00:02.00,a,,0,0,0,,{\\i1}Salt & bread\\N1984\n"
            "Comment: 0,0:00:01.00,0:00:02.00,a,,0,0,0,,OMITTED\n"
            "Dialogue: 0,0:00:03.00,0:00:04.00,a,,0,0,0,,Yes, go.\n",
        ),
    ],
)
def test_subtitles_yield_spoken_lines(tmp_path, suffix, source):
    for name in (f"a.{suffix}", "a.txt"):
        text, [message] = read_with_messages(write_file(tmp_path / name, source))
        assert text == "Salt & bread\n1984\nYes, go.\n"
        assert not isinstance(message, WarningMessage)


def test_tei_corpus_yields_one_row_for_each_member(tmp_path):
    def format_header(title_statement):
        return (
            f"<teiHeader><fileDesc><titleStmt>{title_statement}</titleStmt></fileDesc></teiHeader>"
        )

    def format_member(title_statement, text):
        return f"<TEI>{format_header(title_statement)}<text><body><p>{text}</p></body></text></TEI>"

    author = "<author><forename>Jane</forename><surname>Austen</surname><idno>1</idno></author>"
    source = (
        "<?xml version='1.0'?>\n<!-- a > b -->\n<teiCorpus>"
        + format_header("<author>Gaskell</author>")
        + format_member(f"<title>Letter</title>{author}", "One<note>OMITTED</note>")
        + format_member("<title>Letter</title>", "Two")
        + "</teiCorpus>"
    )
    rows = formats.read_rows(write_file(tmp_path / "a.xml", source), ["text", "author"], "utf-8")
    assert list(rows) == [
        {"text": "One\n", "author": "Jane Austen", "work": "Letter"},
        {"text": "Two\n", "author": "Gaskell", "work": "Letter (2)"},
    ]


@pytest.mark.parametrize(
    "template",
    [
        "<hom. il. 1.{number}>\t{text}\n",
        "1 Sam 3:{number} {text}\n",
        "2:{number} {text}\n\n",
        "[4.{number}] {text}\n",
        "2|{number}|{text}\n",
        "{number}. {text}\n",
        "  {number}  {text}\n",
        "[{number}] {text}\n",
        "{number}00\t{text}\n",
    ],
)
def test_citation_at_the_start_of_each_line_is_removed(tmp_path, template):
    lines = LINES * 15  # more than one block
    text, [message] = read_with_messages(
        write_file(tmp_path / "a.txt", format_each(template, lines))
    )
    assert text.replace("\n\n", "\n") == TEXT * 15
    assert "citations or line numbers of 900 lines" in message


@pytest.mark.parametrize(
    "template", ["{text}     {number}\n", "{text}{number}\n", "{number} {text}\n"]
)
def test_every_fifth_line_number_is_removed_but_not_a_year(tmp_path, template):
    lines = [*LINES[:21], "1805 was the year, or 1810", *LINES[21:]]
    source = "".join(
        template.format(number=number, text=line) if number % 5 == 0 else f"{line}\n"
        for number, line in enumerate(lines, 1)
    )
    assert read_text(write_file(tmp_path / "a.txt", source)).splitlines() == lines


def test_wrapped_verses_lose_their_citations_but_not_an_amount(tmp_path):
    source = format_each("1:{number} {text}\n3.50 was the price.\n\n", LINES)
    expected = format_each("{text}\n3.50 was the price.\n\n", LINES)
    assert read_text(write_file(tmp_path / "a.txt", source)) == expected


def test_legacy_rules_keep_line_numbers():
    lines = format_each("{number}. {text}\n", LINES).splitlines(keepends=True)
    numbered_lines = prose.extract_prose_lines(lines, "a", [].append, legacy_rules=True)
    assert [line for _, line in numbered_lines] == lines


@pytest.mark.parametrize(
    "source",
    [
        TEXT + format_each("{number}. {text}\n", LINES[:5]),
        format_each("19{number}7 {text}\n", LINES),
        format_each("At 3.{number} she said: {text}\n{text}\n", LINES),
        format_each("{text} (I mean and/or, as in <this> [sic]);\n", LINES),
        format_each("\t{text} _Indeed_, <NAME/> said.\n", LINES),
        format_each("Chapter {number}\n", LINES),
        format_each("TO THE INN WE GO\n", LINES) + TEXT.upper(),
    ],
    ids=["list", "years", "times", "brackets", "placeholders", "contents", "capitals"],
)
def test_prose_with_numbers_or_symbols_is_unchanged(tmp_path, source):
    assert read_with_messages(write_file(tmp_path / "a.txt", source)) == (source, [])


@pytest.mark.parametrize(
    ("source", "description"),
    [
        (format_each("{text}\tNN\t{text}\n", WORDS), "one annotated token a line"),
        (format_each("{text} NN B-NP O\n", WORDS), "one annotated token a line"),
        (format_each("{text}/nn ", WORDS), "part-of-speech tags"),
        (format_each("{text}_NN1 ", WORDS), "part-of-speech tags"),
        (format_each("(NP (NN {text}))\n", WORDS), "parse trees"),
        (format_each("[00:{number:02}.00]{text}\n", LINES), "timed transcript"),
        ("Title\n" + format_each("<p>{text}</p>\n", LINES), "HTML or XML"),
        (format_each("\\emph{{So}} {text}\n", LINES), "LaTeX"),
        (format_each("\\v {number} {text}\n", LINES), "USFM"),
        (format_each("{number}\tAnn\t7.0\t{text}\n", LINES), "a table"),
        (format_each("[[Page {number}|a link]] {text}\n", LINES), "wiki markup"),
        (format_each("[quote]{text}[/quote]\n", LINES), "BBCode"),
        (json.dumps([{"body": line} for line in LINES]), "JSON"),
        (format_each("*MOT:\t{text}\n", LINES), "CHAT"),
        (format_each("if (a) {{\n  print({number});\n}}\n", LINES), "source code"),
        (base64.encodebytes(bytes(range(256)) * 9).decode(), "Base64"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_markup_without_a_reader_is_named(tmp_path, source, description):
    with pytest.raises(UserError, match=f"a.txt is not read as prose: .*{description}"):
        read_text(write_file(tmp_path / "a.txt", source))
    [document] = inputs.iterate_documents(source)
    with pytest.raises(UserError, match=description):
        list(document.lines)


def test_markup_in_a_table_cell_gives_a_warning_and_no_text(tmp_path):
    cells = [format_each("{text}/NN ", WORDS), "Plain words"]
    path = write_file(tmp_path / "a.json", json.dumps([{"text": cell} for cell in cells]))
    messages = []
    documents = inputs.DocumentReader("utf-8", None, messages.append).read_documents([path], [])
    assert [list(document.lines) for document in documents] == [[], [(1, "Plain words")]]
    assert "row 1 is not read as prose" in messages[0]


def read_training_table(tmp_path, cells, **options):
    records = [{"text": cell, "author": "ann"} for cell in cells]
    path = write_file(tmp_path / "a.json", json.dumps(records))
    config = configure(["data=table", f"data.path={path}"]).data
    return table_corpus.read_table(path, config, **options)


def test_training_table_omits_and_counts_rows_of_markup(tmp_path):
    cells = [format_each("{text}/NN ", WORDS[:100])] * 10 + ["Plain words"]
    corpus = read_training_table(tmp_path, cells)
    assert list(corpus.texts) == ["Plain words"]
    assert len(corpus.notes) == 4
    assert all(isinstance(note, WarningMessage) for note in corpus.notes)
    assert "row 1 is not read as prose" in corpus.notes[0]
    assert "10 rows are markup" in corpus.notes[-1]
    assert len(read_training_table(tmp_path, cells, legacy_rules=True).texts) == 11


@pytest.mark.parametrize("template", ["[1.{number}] {text}\n", "{text}<br />"])
def test_training_and_prediction_read_a_cell_alike(tmp_path, template):
    [training_text] = read_training_table(tmp_path, [format_each(template, LINES[:12])]).texts
    reader = inputs.DocumentReader("utf-8", None, [].append)
    [document] = reader.read_documents([tmp_path / "a.json"], [])
    questioned_text = "".join(line for _, line in document.lines)
    assert training_text == questioned_text.strip() == "\n".join(LINES[:12])
