"""Grouping of mail messages into threads, by their Message-ID, In-Reply-To and References."""

import re
from collections.abc import Iterable

from iliad_cls.data.readers import mime

_ID_FIELD = re.compile(
    rb"\n(message-id|in-reply-to|references|x-gm-thrid):(.*(?:\n[ \t].*)*)", re.I
)
_MESSAGE_ID = re.compile(rb"<[^<>\s]+>|^\s*\d+\s*$")  # Gmail's thread id is a number.


def _extract_ids(content: bytes) -> tuple[list[bytes], list[bytes]]:
    """Return the Message-ID in the header of `content`, if any, and the ids that it refers to."""
    header, _ = mime.split_header(content)
    declared_ids: list[bytes] = []
    referenced_ids: list[bytes] = []
    for name, value in _ID_FIELD.findall(b"\n" + header):
        ids = declared_ids if name.lower() == b"message-id" else referenced_ids
        ids += _MESSAGE_ID.findall(value)
    return declared_ids[:1], referenced_ids


def find_thread_starts(contents: Iterable[bytes]) -> list[int]:
    """Return, for each message of `contents`, the index of the first message of its thread.

    Threads are the connected components of the references, found by union-find. A repeated
    Message-ID alone joins nothing, because some exports give every message the same one.
    """
    parents: list[int] = []
    index_by_id: dict[bytes, int] = {}
    seen_ids: set[bytes] = set()

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for index, content in enumerate(contents):
        parents.append(index)
        declared_ids, referenced_ids = _extract_ids(content)
        new_ids = [message_id for message_id in declared_ids if message_id not in seen_ids]
        seen_ids.update(new_ids)
        for message_id in new_ids + referenced_ids:
            roots = (find_root(index_by_id.setdefault(message_id, index)), find_root(index))
            parents[max(roots)] = min(roots)
    return [find_root(index) for index in range(len(parents))]
