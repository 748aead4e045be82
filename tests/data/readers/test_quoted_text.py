"""Tests of leaving out quoted replies, forwards, signatures and retweets."""

import io
import sys
import textwrap

import pytest
from support.files import write_file
from support.training import build_data_config

from iliad_cls.data import inputs
from iliad_cls.data.corpus import sources
from iliad_cls.data.readers import formats, quoted_text
from iliad_cls.data.readers.quoted_text import TextKind
from iliad_cls.stylometry import texts

AUTHORED = "I read the draft on the train, and I think\nthat the second part should go first.\n"
OTHER = "Here is the draft that we spoke of, with all\nthe changes that the committee asked for.\n"
QUOTED = textwrap.indent(OTHER, "> ")
GMAIL = "On Mon, 4 Mar 2024 at 18:02, Editor <editor@example.org> wrote:\n"
OUTLOOK = "From: Editor\nSent: Monday, March 4, 2024 6:02 PM\nTo: Author\nSubject: Draft\n\n"
REPLY = f"{AUTHORED}\n{GMAIL}{QUOTED}"

TAILS = {
    "gmail": GMAIL + QUOTED,
    "gmail wrapped": GMAIL.replace(" <", " <\n").replace(" wrote", "\nwrote") + f"\n{QUOTED}",
    "gmail numeric": f"2024-03-04 18:02 GMT+01:00 Editor <editor@example.org>:\n{QUOTED}",
    "unprefixed": f"On Monday, March 4, 2024, 06:02:11 PM EST, Editor wrote:\n\n{OTHER}",
    "apple": f"> On Mar 4, 2024, at 18:02, Editor wrote:\n>\n{QUOTED}",
    "thunderbird": f"On 3/4/24 18:02, Editor wrote:\n{QUOTED}",
    "usenet": f"Editor <editor@example.org> writes:\n\n{QUOTED}>> An older line.\n",
    "undated": f"Editor wrote:\n{QUOTED}",
    "bare": QUOTED,
    "bare escaped": QUOTED.replace(">", "&gt;"),
    "german": f"Am 04.03.2024 um 18:02 schrieb Editor:\n{QUOTED}",
    "french": f"Le lun. 4 mars 2024 à 18:02, Editor a écrit :\n{QUOTED}",
    "russian": f"пн, 4 мар. 2024 г. в 18:02, Editor <editor@example.org>:\n{QUOTED}",
    "chinese": f"Editor <editor@example.org> 于2024年3月4日周一 18:02写道：\n{QUOTED}",
    "rewrapped": f"{GMAIL}> {'word ' * 14}\nleft over\n{QUOTED}",
    "outlook": f"-----Original Message-----\n{OUTLOOK}{OTHER}",
    "outlook rule": f"{'_' * 32}\n{OUTLOOK}{OTHER}",
    "outlook bare": OUTLOOK + OTHER,
    "outlook bold": "*From:* Editor\n*Sent:* 4 March 2024\n*To:* Author\n\n" + OTHER,
    "outlook german": f"Von: Editor\nGesendet: 4. März 2024 18:02\nAn: Autor\n\n{OTHER}",
    "gmail forward": f"---------- Forwarded message ---------\nFrom: Editor\n\n{OTHER}",
    "apple forward": f"Begin forwarded message:\n\nFrom: Editor\n\n{OTHER}",
    "lotus forward": f"{'-' * 20} Forwarded by Editor/HQ on 03/04/2001 09:00 AM {'-' * 9}\n{OTHER}",
    "signature": "-- \nThe Author\nDepartment of History\n",
    "signature trimmed": "--\nThe Author\nauthor@example.org\n",
    "signature above quote": f"--\nThe Author\n\n{GMAIL}{QUOTED}",
    "signature below quote": f"{GMAIL}{QUOTED}\n-- \nA motto that goes on for quite a while.\n",
    "contact card": "The Author\nDepartment of History\nTel: +44 20 7946 0000\n",
    "device": f"Sent from my iPhone\n\n{GMAIL}{QUOTED}",
    "device alone": "Get Outlook for iOS\n",
    "disclaimer": "This e-mail is confidential. If not the\nintended recipient, delete it.\n",
    "list footer": f"{'_' * 47}\nDrafts mailing list\ndrafts@example.org\n",
    "retweet": "RT @editor: Here is the draft\n",
}
VERSE = "The ships lay idle on the sand,\nAnd no man raised an oar;\nThe wind came off the land\n"
UNCHANGED_TEXTS = {
    "block quotation": f"# Notes\n\n{AUTHORED}\n{QUOTED}\n{AUTHORED}",
    "attributed block quotation": f"As the **editor** wrote:\n\n{QUOTED}\n{AUTHORED}",
    "rules": f"{AUTHORED}\n---\n\nThe End\n\n{'_' * 20}\n\n{AUTHORED}",
    "quoted verse": f"{AUTHORED}\nThe poet wrote:\n\n{textwrap.indent(VERSE, '> ')}",
    "prefixed throughout": QUOTED,
    "stanzas": f"{VERSE}-- \n{VERSE}--\n{VERSE}",
    "last stanza": f"{VERSE}-- \n{VERSE}",
    "verse attribution": f"On the wall at 10:30 he wrote:\n{VERSE}",
    "dated letter": f"On 4 March 1824 the poet wrote:\n\n{OTHER}",
    "verse fields": f"From the hills they came\nTo: the sea\nSent from my heart to yours\n{VERSE}",
    "memorandum": f"MEMORANDUM\nTo: Staff\nFrom: Editor\nDate: 4 March 2024\n\n{OTHER}",
    "letter": f"{AUTHORED}\nYours sincerely,\nThe Author\n",
    "emoticon": f">_< oh no\n{AUTHORED}",
    "guillemets": f"{AUTHORED}>>Never<<, she said.\n",
    "address list": f"Send it to Editor <editor@example.org> with these:\n{OTHER}",
    "mention": f"ART @gallery: open late\n{AUTHORED}",
}


def strip_text(text, kind=TextKind.DOCUMENT):
    messages = []
    return quoted_text.strip_quoted_text(text, "a.txt", messages.append, kind), messages


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", TAILS)
def test_text_below_the_own_words_is_removed_and_counted(name, newline):
    text = f"{AUTHORED}\n{TAILS[name]}".replace("\n", newline)
    remaining_text, [message] = strip_text(text)
    assert remaining_text.split() == AUTHORED.split()
    assert remaining_text.count("\n") == text.count("\n")
    assert message.word_counts.total() > 0


def test_message_counts_the_words_of_each_kind():
    _, messages = strip_text(f"{AUTHORED}-- \nThe Author\n{GMAIL}{QUOTED}")
    assert messages == ["a.txt: left out 27 words of quoted replies, 3 words of signatures."]


@pytest.mark.parametrize("name", UNCHANGED_TEXTS)
def test_markdown_verse_and_prose_are_unchanged(name):
    assert strip_text(UNCHANGED_TEXTS[name]) == (UNCHANGED_TEXTS[name], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{GMAIL}{QUOTED}\nAgreed.\n\n> And this?\n\nNo.\n", "Agreed. No."),
        (f"Yes.\n\nBest regards,\nThe Author\nHead of History\n\n{OUTLOOK}", "Yes. Best regards,"),
        (f"{OUTLOOK}Yes.\n\n{OUTLOOK}And again.\n", "Yes. And again."),
        (f"{OUTLOOK}Yes.\n\n{OUTLOOK.replace('Editor', 'Other')}{OTHER}", "Yes."),
        (f"A\n--- Forwarded message ---\n{OTHER}--- End forwarded message ---\nB\n", "A B"),
        (
            f"Yes. -----Original Message----- From: Editor {OTHER.split()}\nNext row\n",
            "Yes. Next row",
        ),
        (f"Yes. {GMAIL.strip()} > Here is the draft", "Yes."),
        ("So true RT @editor: the draft\nNext tweet\n", "So true Next tweet"),
    ],
)
def test_own_words_around_quoted_text_are_kept(text, expected):
    assert strip_text(text)[0].split() == expected.split()


def test_book_keeps_the_text_below_a_mail_header():
    book = f"{AUTHORED}\n{OUTLOOK}" + AUTHORED * 4_000
    assert strip_text(book) == (book, [])


def test_long_quotation_is_removed_across_chunks():
    for tail in (GMAIL + QUOTED * 8_000, f"-----Original Message-----\n{OTHER * 8_000}"):
        assert strip_text(f"{AUTHORED}\n{tail}")[0].split() == AUTHORED.split()


def test_markdown_file_keeps_every_block_quotation(tmp_path):
    messages = []
    text = formats.read_text(write_file(tmp_path / "a.md", REPLY), "utf-8", messages.append)
    assert "committee" in text
    assert not messages


def read_words(documents):
    return ["".join(line for _, line in document.lines).split() for document in documents]


@pytest.mark.parametrize("legacy_rules", [False, True])
def test_every_input_path_applies_the_rules(tmp_path, monkeypatch, recwarn, legacy_rules):
    expected = (REPLY if legacy_rules else AUTHORED).split()
    path = write_file(tmp_path / "corpus/Author_reply.txt", REPLY)
    table_path = write_file(tmp_path / "a.csv", f'text,author\n"{REPLY}",Author\n')
    for source in (REPLY, path, table_path, [{"text": REPLY}], [{"text": path}]):
        assert read_words(inputs.iterate_documents(source, legacy_rules=legacy_rules)) == [expected]
    assert any("quoted replies" in str(warning.message) for warning in recwarn) != legacy_rules

    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(REPLY.encode())))
    )
    reader = inputs.DocumentReader("utf-8", None, print, legacy_rules=legacy_rules)
    assert read_words(reader.read_documents([None], [REPLY])) == [expected] * 2

    for layout, source in (
        ("documents", path.parent),
        ("lines", path.parent),
        ("table", table_path),
    ):
        config = build_data_config(f"data={layout}", f"data.path={source}")
        corpus = sources.read_corpus(config, legacy_rules=legacy_rules)
        assert " ".join(corpus.texts).split() == expected
        assert any("quoted replies" in note for note in corpus.notes) != legacy_rules


def test_explore_reads_only_own_words(tmp_path):
    path = write_file(tmp_path / "Author_reply.txt", REPLY)
    for source in (path, {"reply": REPLY}, [(REPLY, "Author"), ("RT @editor: draft", "Author")]):
        messages = []
        [text] = texts.read_texts(source, "utf-8", messages.append)
        assert text.text.split() == AUTHORED.split()
        assert "quoted replies" in messages[0]


def test_reposted_rows_keep_their_position_and_are_counted_once():
    table = [
        {"text": "RT @editor: one two\nthree"},
        {"text": "one two", "is_retweet": True},
        {"text": "one two", "referenced_tweets": [{"type": "retweeted"}]},
        {"text": "own words", "is_retweet": "False", "referenced_tweets": [{"type": "quoted"}]},
    ]
    with pytest.warns(UserWarning, match=r"retweets from 3 texts \(9 words\)") as warnings:
        documents = list(inputs.iterate_documents(table))
    assert len(warnings) == 1
    assert read_words(documents) == [[], [], [], ["own", "words"]]
    assert documents[0].removed_word_counts == {"retweets": 5}
