"""Tests of the readers of .eml files, mbox files and maildirs."""

import gzip
import mailbox
from email.message import EmailMessage

import pytest
from support.files import write_file
from support.training import build_data_config

from iliad_cls import UserError
from iliad_cls.common import limits
from iliad_cls.data.corpus.sources import read_corpus
from iliad_cls.data.readers import formats, mbox
from iliad_cls.data.readers.messages import WarningMessage, discard_message
from iliad_cls.stylometry import texts

TEXT = "Café notes, as promised.\nFrom here on, the draft is yours to change.\n"
DAMAGED_MESSAGES = {
    "unknown charset": b"From: a@example.org\nContent-Type: text/plain; charset=nope\n\nText\n",
    "not utf-8": b"From: a@example.org\nContent-Type: text/plain; charset=utf-8\n\n\xe9t\xe9\n",
    "base64": b"From: a@example.org\nContent-Transfer-Encoding: base64\n\nQUJDR\n",
    "boundary": b"From: a@example.org\nContent-Type: multipart/mixed; boundary=x\n\nText\n",
    "no header": b"\x00\x01 stray bytes\n",
}


def build_message(text=TEXT, sender="a@example.org", fields=None, **content_options):
    message = EmailMessage()
    message["From"] = sender
    for name, value in (fields or {}).items():
        message[name] = value
    message.set_content(text, **content_options)
    return message


def read_words(path):
    return formats.read_text(path, "utf-8", discard_message).split()


def read_rows(path, report_message=discard_message):
    return list(formats.read_rows(path, ["text", "author"], "utf-8", report_message))


def read_layout(layout, path, *overrides):
    return read_corpus(build_data_config(f"data={layout}", f"data.path={path}", *overrides))


def write_mbox(path, contents):
    box = mailbox.mbox(path)
    for content in contents:
        box.add(content)
    box.close()
    return path


@pytest.mark.parametrize("name", ["a.eml", "a.txt", "1700000000.host:2,S"])
@pytest.mark.parametrize(
    ("cte", "charset"),
    [
        ("base64", "utf-8"),
        ("quoted-printable", "iso-8859-1"),
        ("8bit", "utf-8"),
        ("base64", "gb18030"),
    ],
)
def test_body_is_decoded_whatever_the_file_name(tmp_path, name, cte, charset):
    content = bytes(build_message(cte=cte, charset=charset)).replace(b"\n", b"\r\n")
    assert read_words(write_file(tmp_path / name, content)) == TEXT.split()


def test_alternatives_attachments_and_attached_messages_are_left_out(tmp_path):
    message = build_message()
    message.add_alternative("<p>The same in HTML</p>", subtype="html")
    message.add_attachment("An attached essay", filename="essay.txt")
    message.add_attachment(build_message("Three forwarded words", "b@example.org"))
    messages = []
    path = write_file(tmp_path / "a.eml", bytes(message))
    assert formats.read_text(path, "utf-8", messages.append).split() == TEXT.split()
    assert "forwarded messages" in messages[0]


@pytest.mark.parametrize(
    "tail",
    [
        '<div class="gmail_quote"><div>On Mon, 4 Mar 2024 at 18:02, B wrote:</div>'
        "<blockquote>Other<br>Words</blockquote></div>",
        '<hr><div id="divRplyFwdMsg"><b>From:</b> B<br><b>Sent:</b> Monday<br><b>To:</b> A</div>Hi',
        '<div class="gmail_signature">A. Author<br>a motto of some length goes here.</div>',
    ],
)
def test_html_body_yields_only_own_words(tmp_path, tail):
    html = f"<style>p {{}}</style><div>Caf&eacute; <b>no</b>tes</div>{tail}"
    path = write_file(tmp_path / "a.eml", bytes(build_message(html, subtype="html")))
    assert read_words(path) == ["Café", "notes"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("=?utf-8?q?Zo=C3=A9?= <A@Example.org>", "a@example.org"),
        ("Author, The <a@example.org>", "a@example.org"),
        ("a at example.org (The Author)", "a@example.org"),
        ("'The Author' via Drafts <list@example.org>", "The Author"),
        ("The Author", "The Author"),
    ],
)
def test_sender_is_the_address(tmp_path, field, expected):
    [row] = read_rows(write_file(tmp_path / "a.eml", f"From: {field}\n\nText\n"))
    assert row["author"] == expected


@pytest.mark.parametrize("chunk_bytes", [64, 1 << 20])
@pytest.mark.parametrize("name", ["a.mbox", "Inbox", "a.mbox.gz"])
def test_mbox_has_a_row_for_each_message_with_its_thread(tmp_path, monkeypatch, name, chunk_bytes):
    monkeypatch.setattr(mbox, "_CHUNK_BYTES", chunk_bytes)
    field_lists = [
        {"Message-ID": "<3@x>", "In-Reply-To": "<2@x>"},
        {"Message-ID": "<9@x>"},
        {"Message-ID": "<1@x>"},
        {"Message-ID": "<2@x>", "References": "<1@x>"},
        {"Message-ID": "<9@x>"},
    ]
    messages = [build_message(fields=fields, cte="8bit") for fields in field_lists]
    path = write_mbox(tmp_path / name, messages)
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    rows = read_rows(path)
    assert [row["text"].strip() for row in rows] == [TEXT.strip()] * 5
    assert [row["work"] for row in rows] == [f"thread {number}" for number in (1, 2, 1, 1, 5)]


@pytest.mark.parametrize("newline", ["\r", "\r\n"], ids=["cr", "crlf"])
@pytest.mark.parametrize("name", ["a.eml", "a.mbox"])
def test_line_ends_do_not_matter(tmp_path, name, newline):
    content = "From - Mon Mar  4 18:02:00 2024\nFrom: a@example.org\n\nOne\ntwo\n"
    [row] = read_rows(write_file(tmp_path / name, content.replace("\n", newline)))
    assert (row["author"], row["text"].split()) == ("a@example.org", ["One", "two"])


def test_unescaped_from_line_does_not_split_a_message(tmp_path):
    content = "From - Mon Mar  4 18:02:00 2024\nFrom: a@example.org\n\nOne.\n\nFrom here on\ntwo.\n"
    [row] = read_rows(write_file(tmp_path / "a.mbox", content))
    assert row["text"] == "One.\n\nFrom here on\ntwo.\n"


@pytest.mark.parametrize("cause", DAMAGED_MESSAGES)
def test_damaged_message_is_reported_and_the_rest_are_read(tmp_path, cause):
    contents = [bytes(build_message()), DAMAGED_MESSAGES[cause], bytes(build_message())]
    messages = []
    assert len(read_rows(write_mbox(tmp_path / "a.mbox", contents), messages.append)) == 2
    assert isinstance(messages[0], WarningMessage)
    assert "message 2" in messages[0]
    assert cause in messages[0]

    paths = [
        write_file(tmp_path / f"a/{index}.eml", content) for index, content in enumerate(contents)
    ]
    corpus = read_layout("documents", tmp_path / "a")
    assert len(corpus.examples) == 2
    assert "1.eml" in corpus.notes[0]
    assert len(texts.read_files([tmp_path / "a"], "utf-8", discard_message)) == 2
    with pytest.raises(UserError, match=f"1.eml is a damaged message.*{cause}"):
        read_words(paths[1])


def test_oversized_message_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 1_000)
    path = write_mbox(tmp_path / "a.mbox", [build_message(TEXT * 50), build_message()])
    messages = []
    assert len(read_rows(path, messages.append)) == 1
    assert "message 1 (over the limit of 1,000 bytes)" in messages[0]


@pytest.mark.parametrize("layout", ["table", "documents"])
def test_maildir_is_labelled_by_sender(tmp_path, layout):
    box = mailbox.Maildir(tmp_path / "mail")
    box.add(build_message("Received.", "b@example.org"))
    box.add_folder("Sent").add(build_message(f"Sent.\n\n> {TEXT[:10]}\n"))
    write_file(tmp_path / "mail/tmp/partial", bytes(build_message("Incomplete.")))
    examples = read_layout(layout, tmp_path / "mail").examples
    assert [example[:2] for example in examples] == [
        ("Sent.", "a@example.org"),
        ("Received.", "b@example.org"),
    ]


def test_directory_names_the_author_unless_it_has_several_senders(tmp_path):
    for name, sender in (("first/1", "a"), ("mixed/1", "a"), ("mixed/2", "b")):
        write_file(tmp_path / f"{name}.eml", bytes(build_message(sender=f"{sender}@example.org")))
    write_file(tmp_path / "first/essay.txt", "An essay.")
    corpus = read_layout("documents", tmp_path)
    assert [example.author for example in corpus.examples] == [*["first"] * 3, "b@example.org"]


def test_single_thread_is_not_a_work(tmp_path):
    messages = [
        build_message(sender=f"{name}@x.org", fields={"References": "<1@x>"}) for name in "ab"
    ]
    path = write_mbox(tmp_path / "a.mbox", messages)
    corpus = read_layout("table", path, "data.author_column=sender")
    assert corpus.authors == ["a@x.org", "b@x.org"]
    assert not corpus.has_works
