"""Messages and errors that readers report to their caller."""

from collections.abc import Callable
from pathlib import Path

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError

MessageHandler = Callable[[str], None]


class WarningMessage(str):
    """A message that `check` grades as a warning. A plain `str` is informational."""


def discard_message(message: str) -> None:
    """A MessageHandler that ignores `message`."""


def build_corrupt_file_error(path: object, format_name: str, cause: object) -> UserError:
    """Return the error for a file that its format's parser rejects."""
    return UserError(
        f"{path} cannot be read as {format_name}: {str(cause)[:150].rstrip('.')}. Open it in the "
        "program that made it, and save it again."
    )


def build_encrypted_file_error(path: Path) -> UserError:
    """Return the error for a file with a password or DRM."""
    return UserError(f"{path} is encrypted. Save a copy without a password or DRM.")


def build_line_length_error(source_name: object, line_number: int) -> UserError:
    """Return the error for a line longer than `limits.MAX_LINE_CHARACTERS`."""
    return UserError(
        f"{source_name}, line {line_number}: longer than the limit of "
        f"{limits.MAX_LINE_CHARACTERS:,} characters. Break it into shorter lines."
    )
