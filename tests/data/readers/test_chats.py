"""Tests of the readers of WhatsApp exports and nested JSON."""

import json

import pytest
from support.files import write_file
from support.training import build_data_config

from iliad_cls import UserError
from iliad_cls.common import limits
from iliad_cls.data.corpus.sources import read_corpus
from iliad_cls.data.readers import formats, plain_text
from iliad_cls.stylometry import texts

LINE_STARTS = [
    "3/4/24, 9:00 AM - ",
    "3/4/24, 9:00\u202fPM - ",
    "04/03/2024, 21:00 - ",
    "04/03/2024,\xa021:00\xa0-\xa0",
    "04.03.24, 21:00 - ",
    "04-03-2024 21:00 - ",
    "2024-03-04 21:00 - ",
    "4/3/24, 9:00\xa0p.\xa0m. - ",
    "04/03/2024 à 21:00 - ",
    "4.3.2024 klo 21.00 - ",
    "2024/3/4 下午9:00 - ",
    "2024. 3. 4. 오후 9:00 - ",
    "٤\u200f/٣\u200f/٢٠٢٤، ٩:٠٠ م - ",
    "[04/03/2024, 21:00:12] ",
    "\u200e[3/4/24, 9:00:12\u202fPM] ",
    "[21:00, 04/03/2024] ",
    "3/4/16, 9:00:12 PM: ",
]
ENTRIES = [
    "Messages and calls are end-to-end encrypted.",
    "A: See you at 9: fine?\nSecond line",
    'A changed the subject to "Plans: May"',
    "B: <Media omitted>",
    "B: \u200eimage omitted",
    "B: This message was deleted",
    "+44 7700 900000: IMG-1.jpg (file attached)\nA caption",
    "B: Yes <This message was edited>",
]
EXPECTED = [("First words", "a", "thread 1"), ("Reply & more", "b", "thread 1")]
TELEGRAM_MESSAGES = [
    {"id": 0, "type": "service", "actor": "a", "action": "create_group", "text": ""},
    {
        "id": 1,
        "type": "message",
        "from": "a",
        "text": ["First ", {"type": "bold", "text": "words"}],
    },
    {"id": 2, "type": "message", "from": "b", "text": "Reply & more", "reply_to_message_id": 1},
    {"id": 3, "type": "message", "from": "b", "text": "Not mine", "forwarded_from": None},
    {"id": 4, "type": "message", "from": "a", "text": "Last", "text_entities": [{"text": "Last"}]},
]
DISCORD_MESSAGES = [
    {"id": "0", "type": "GuildMemberJoin", "content": "Joined.", "author": {"name": "a"}},
    {"id": "1", "type": "Default", "content": "First words", "author": {"name": "a"}},
    {
        "id": "2",
        "type": "Reply",
        "content": "> first words\nReply & more",
        "author": {"name": "b"},
        "reference": {"messageId": "1"},
    },
    {"id": "4", "type": "Default", "content": "Last", "author": {"name": "a"}},
]
SLACK_MESSAGES = [
    {"type": "message", "subtype": "channel_join", "user": "a", "ts": "0", "text": "<@a> joined"},
    {"type": "message", "user": "a", "ts": "1", "text": "First <https://example.org|words>"},
    {"type": "message", "user": "b", "ts": "2", "thread_ts": "1", "text": "Reply &amp; more"},
    {"type": "message", "user": "a", "ts": "4", "text": "Last"},
]
EXPORTS = {
    "telegram chat": {"name": "Drafts", "messages": TELEGRAM_MESSAGES},
    "telegram account": {
        "contacts": {"list": [{"first_name": "a"}]},
        "chats": {
            "about": "All chats",
            "list": [{"name": "Drafts", "messages": TELEGRAM_MESSAGES}],
        },
    },
    "discord": {"guild": {"name": "Drafts"}, "messages": DISCORD_MESSAGES, "messageCount": 4},
    "slack": SLACK_MESSAGES,
}


def read_table(path, *overrides):
    return read_corpus(build_data_config("data=table", f"data.path={path}", *overrides))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line_start", LINE_STARTS)
def test_whatsapp_export_is_a_table_without_system_lines(tmp_path, line_start, encoding):
    content = "".join(f"{line_start}{entry}\n" for entry in ENTRIES).replace("\n", "\r\n")
    path = write_file(tmp_path / "chat.txt", content.encode(encoding))
    messages = []
    rows = formats.read_rows(path, ["text"], "utf-8", messages.append)
    assert [(row["author"], row["text"]) for row in rows] == [
        ("A", "See you at 9: fine?\nSecond line"),
        ("+44 7700 900000", "A caption"),
        ("B", "Yes"),
    ]
    assert "left out 5 system lines" in messages[0]


def test_diary_with_timestamps_is_plain_text(tmp_path):
    path = write_file(tmp_path / "a.txt", "3/4/24, 9:00 - Woke late.\n3/4/24, 10:00 - Rain.\n")
    assert formats.detect_format(path) is formats.PLAIN


def test_explore_joins_the_messages_of_each_sender(tmp_path):
    lines = [f"{LINE_STARTS[0]}{sender}: word\n" for sender in "ABA"]
    named_texts = texts.read_texts(write_file(tmp_path / "a.txt", "".join(lines)), "utf-8", print)
    assert [text[:3] for text in named_texts] == [("A", "A", "word\nword"), ("B", "B", "word")]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("name", EXPORTS)
def test_chat_export_gives_text_sender_and_thread(tmp_path, monkeypatch, name, is_streamed):
    if is_streamed:
        monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 200)
        monkeypatch.setattr(plain_text, "_CHUNK_BYTES", 16)
    corpus = read_table(write_file(tmp_path / "a.json", json.dumps(EXPORTS[name])))
    assert [example[:3] for example in corpus.examples] == [*EXPECTED, ("Last", "a", "thread 4")]
    assert "left out 1 system messages" in corpus.notes[0]


def test_slack_directory_is_one_table(tmp_path):
    write_file(tmp_path / "users.json", json.dumps([{"id": "a", "name": "a"}]))
    write_file(tmp_path / "general/2024-03-04.json", json.dumps(SLACK_MESSAGES[:2]))
    write_file(tmp_path / "general/2024-03-05.json", json.dumps(SLACK_MESSAGES[2:]))
    corpus = read_table(tmp_path)
    assert [example[:3] for example in corpus.examples[:2]] == EXPECTED
    assert any("users.json" in note for note in corpus.notes)


@pytest.mark.parametrize(
    ("content", "overrides"),
    [
        ({"meta": {"count": 1}, "data": [{"text": "x", "author": "a"}]}, []),
        ([{"author": "a", "posts": [{"text": "x"}]}], []),
        ([{"text": "x", "author": {"username": "a"}}], ["data.author_column=author.username"]),
        ([{"text": "x", "user.name": "a"}], ["data.author_column=user.name"]),
        ({"hits": [{"Body": {"raw": "x"}, "author": "a"}]}, ["data.text_column=body.raw"]),
        (
            {"messages": [{"content": "x", "author": {"name": "b", "nickname": "a"}}]},
            ["data.text_column=content", "data.author_column=author.nickname"],
        ),
    ],
)
def test_nested_arrays_and_dotted_columns_are_found(tmp_path, content, overrides):
    corpus = read_table(write_file(tmp_path / "a.json", json.dumps(content)), *overrides)
    assert [example[:2] for example in corpus.examples] == [("x", "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "x", "author": {"id": 1, "name": "a"}}', "fields: author.id, author.name"),
        ('{"posts": [{"body": "x", "by": "a"}]}', "found 'body', 'by'"),
        ('{"text": "x", "user": {"name": "a"}}', "found 'text', 'user.name'"),
        ('{"messages": [\n{"text": "x"},\n{"text" "y"}, {"text": "z"}]}', "line 3"),
        ('[{"text": "x", "author": "a"},', "ends inside an array"),
        ("[" * 5_000, "too much nesting"),
    ],
    ids=range(6),
)
def test_invalid_json_error_names_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_table(write_file(tmp_path / "a.json", content))
