"""Reading many files within the corpus size limit, with all their errors in one message."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.readers import formats, removals
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage
from iliad_cls.data.readers.plain_text import UndecodableError
from iliad_cls.data.readers.rows import DamagedMessageFileError
from iliad_cls.data.text.passages import NumberedLine

MAX_LISTED_FILES = 20  # keeps a message about many files readable


def build_corpus_size_error(source: object) -> UserError:
    """Return the error for a `source` that exceeds `limits.MAX_CORPUS_BYTES`."""
    return UserError(
        f"{source} holds more than the limit of {limits.MAX_CORPUS_BYTES:,} bytes, unpacked. Use a "
        "sample of it."
    )


def combine_read_errors(errors: Iterable[UserError], encoding: str) -> UserError:
    """Merge per-file `errors` into one, with all decoding errors in a single message."""
    messages = []
    undecodable_locations = []
    for error in errors:
        if isinstance(error, UndecodableError):
            undecodable_locations += error.locations
        else:
            messages.append(str(error))
    omitted_count = len(messages) - MAX_LISTED_FILES
    if omitted_count > 0:
        messages[MAX_LISTED_FILES:] = [f"And {omitted_count:,} more."]
    if undecodable_locations:
        messages.append(str(UndecodableError(undecodable_locations, encoding)))
    return UserError("\n".join(messages))


def check_total_size(source: object, paths: Sequence[Path]) -> dict[Path, UserError]:
    """Raise UserError if `paths` exceed the corpus limit; return the errors of unreadable files.

    Mail and chats are mostly headers and attachments, so their text is counted as it is read.
    """
    errors = {}
    remaining_bytes = limits.MAX_CORPUS_BYTES
    for path in paths:
        try:
            file_format = formats.detect_format(path)
            if not file_format.holds_messages:
                remaining_bytes -= formats.get_unpacked_size(path, file_format, remaining_bytes)
        except UserError as error:
            errors[path] = error
        if remaining_bytes < 0:
            raise build_corpus_size_error(source)
    return errors


def read_each_file(
    source: object,
    paths: list[Path],
    encoding: str,
    on_message: MessageHandler,
    on_file: Callable[[int, Iterator[NumberedLine]], None],
    *,
    legacy_rules: bool = False,
) -> None:
    """Stream each file to a callback, after checking the total size.

    Args:
        source: Name of the collection, for error messages.
        paths: The files to read.
        encoding: Encoding of text files without a byte-order mark.
        on_message: Receives the readers' messages.
        on_file: Called with each file's index in `paths` and its numbered lines.
        legacy_rules: As for `formats.read_document`.

    Raises:
        UserError: The files exceed the size limit, or some are unreadable. All are named.
            Damaged mail messages are only reported, unless no file is readable.
    """
    errors = check_total_size(source, paths)
    with removals.merge_removal_messages(source, on_message) as report_message:
        for index, path in enumerate(paths):
            if path in errors:
                continue
            lines = formats.read_document(path, encoding, report_message, legacy_rules=legacy_rules)
            try:
                on_file(index, lines)
            except UserError as error:
                errors[path] = error
    if not errors:
        return
    are_messages = all(isinstance(error, DamagedMessageFileError) for error in errors.values())
    if not are_messages or len(errors) == len(paths):
        raise combine_read_errors(errors.values(), encoding)
    file_names = format_truncated_list(list(errors), MAX_LISTED_FILES)
    on_message(WarningMessage(f"Skipped {len(errors):,} damaged messages: {file_names}."))
