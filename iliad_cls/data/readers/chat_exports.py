"""The JSON messages of Telegram, Slack, Discord, Messenger and Twitter, as rows."""

import html
import re
from collections.abc import Mapping
from typing import Any

from iliad_cls.data.readers import mojibake, rows
from iliad_cls.data.readers.rows import MessageRow, Row

_SLACK_USER_SUBTYPES = (None, "thread_broadcast", "file_share", "me_message")
_DISCORD_USER_TYPES = (None, "Default", "Reply", 0, 19)
_SLACK_LINK = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")


def _get_first_cell(record: Mapping[str, Any], *columns: str) -> Any:
    """Return the first value of `columns` that is neither missing nor empty, or None."""
    return next(filter(None, (rows.get_cell(record, column) for column in columns)), None)


def _join_telegram_text(text: Any) -> str:
    """Join a rich text's fragments, with each line of a block quotation prefixed by `>`."""
    fragments = []
    for fragment in text if isinstance(text, list) else [text]:
        if not isinstance(fragment, dict):
            fragments.append(str(fragment or ""))
        elif fragment.get("type") == "blockquote":
            fragments += [f"\n> {line}" for line in str(fragment.get("text", "")).split("\n")]
            fragments.append("\n")
        else:
            fragments.append(str(fragment.get("text", "")))
    return "".join(fragments)


def _build_message_row(record: Row, text: object, author: object, work: object) -> MessageRow:
    """Return `record` with `text`, and with `author` and `work` unless it has its own."""
    row = MessageRow(record)
    if isinstance(row.get("author"), dict):  # Its fields stay reachable by their dotted names.
        row |= {f"author.{name}": value for name, value in row.pop("author").items()}
    row["text"] = text
    row.setdefault("author", author)
    row.setdefault("work", work)
    return row


class ChatConverter:
    """Converts the records of one file, in order, so that a reply joins its parent's thread."""

    def __init__(self) -> None:
        self.system_message_count = 0
        self._thread_by_id: dict[str, str] = {}

    def _find_thread(self, message_id: object, parent_id: object) -> str:
        root_name = f"thread {message_id if parent_id is None else parent_id}"
        thread = self._thread_by_id.get(str(parent_id), root_name)
        self._thread_by_id[str(message_id)] = thread
        return thread

    def _convert_telegram(self, record: Row) -> Row:
        thread = self._find_thread(record.get("id"), record.get("reply_to_message_id"))
        text = _join_telegram_text(record.get("text"))
        return _build_message_row(record, text, author=record.get("from"), work=thread)

    def _convert_slack(self, record: Row) -> Row | None:
        if record.get("subtype") not in _SLACK_USER_SUBTYPES:
            return None
        text = _SLACK_LINK.sub(lambda link: link[2] or link[1], str(record.get("text") or ""))
        return _build_message_row(
            record,
            html.unescape(text),
            author=record.get("user"),  # Names change, and only some messages have a profile.
            work=f"thread {record.get('thread_ts') or record['ts']}",
        )

    def _convert_discord(self, record: Row) -> Row | None:
        if record.get("type") not in _DISCORD_USER_TYPES:
            return None
        parent_id = _get_first_cell(record, "reference.messageId", "message_reference.message_id")
        return _build_message_row(
            record,
            record["content"],
            author=_get_first_cell(record, "author.username", "author.name"),
            work=self._find_thread(record["id"], parent_id) if "id" in record else None,
        )

    def convert_record(self, record: Any) -> Any:
        """Return a MessageRow for a message, None for a system message, else `record` itself."""
        if not isinstance(record, dict):
            return record
        row: Row | None
        record_type = record.get("type")
        is_rich_text = isinstance(record.get("text"), list)
        if record_type == "message" and "ts" in record:
            row = self._convert_slack(record)
        elif record_type == "service" and ("action" in record or "actor" in record):
            row = None  # Telegram's system message
        elif "from" in record and "text" in record and (record_type == "message" or is_rich_text):
            row = self._convert_telegram(record)
        elif (
            "content" in record and "text" not in record and isinstance(record.get("author"), dict)
        ):
            row = self._convert_discord(record)
        elif "sender_name" in record and "timestamp_ms" in record:
            # Messenger escapes the bytes of UTF-8 as if they were characters.
            sender = mojibake.repair_text(str(record["sender_name"]))
            row = _build_message_row(record, record.get("content"), author=sender, work=None)
        elif "full_text" in record and "text" not in record:
            author = _get_first_cell(record, "user.screen_name", "author.username")
            text = html.unescape(str(record["full_text"]))
            row = _build_message_row(record, text, author=author, work=None)
        else:
            return record
        if row is None:
            self.system_message_count += 1
        return row
