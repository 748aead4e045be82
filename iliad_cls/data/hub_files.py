"""The files of a pretrained model, in a local directory or on the Hugging Face Hub."""

import errno
import json
import re
from pathlib import Path
from typing import Any

from iliad_cls.common.errors import UserError, format_truncated_list, print_message
from iliad_cls.data.readers import plain_text
from iliad_cls.data.readers.messages import discard_message

_HUB_NAME_PATTERN = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.txt)(@[\w./-]+)?")


class MissingFileError(UserError):
    """A model directory or repository has no file of the requested name."""


class UncachedFileError(UserError):
    """The Hub is unreachable, and the cache has neither the file nor a record of its absence."""


def _download_file(source: str, file_name: str) -> Path:
    """Return the cached path of `file_name` in the repository `source` (NAME or NAME@REVISION)."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache, utils

    name, _, revision = source.partition("@")
    utils.logging.set_verbosity_error()
    utils.disable_progress_bars()
    try:
        return Path(hf_hub_download(name, file_name, revision=revision or None))
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        if isinstance(error, errors.RevisionNotFoundError):
            raise UserError(f"{name} has no revision {revision} on Hugging Face.") from error
        status = getattr(getattr(error, "response", None), "status_code", None)
        error_class = UserError
        if isinstance(error, errors.LocalEntryNotFoundError):
            # For a file that is known to be absent, this returns a sentinel instead of None.
            cache_entry = try_to_load_from_cache(name, file_name, revision=revision or None)
            error_class = UncachedFileError if cache_entry is None else MissingFileError
        elif status in (403, 404) and not isinstance(error, errors.RepositoryNotFoundError):
            error_class = MissingFileError
        checks = "the name, the revision" if revision else "the name"
        if not status:
            checks += " and the network"
        raise error_class(
            f"{source} is not a local path, and Hugging Face returned no {file_name} for that name "
            f"({type(error).__name__}). Check {checks}, or pass a path."
        ) from error


def resolve_file(source: str, file_name: str) -> Path:
    """Return the local path of `file_name` in `source`: a file, a directory or a Hub name.

    Raises:
        MissingFileError: If `source` has no such file.
        UserError: If the download fails.
    """
    path = Path(source).expanduser()
    if path.is_dir():
        path /= file_name
    elif not path.exists() and _HUB_NAME_PATTERN.fullmatch(source):
        path = _download_file(source, file_name)
    if not path.exists():
        raise MissingFileError(f"{path} does not exist. Check the path.")
    return path


def read_json_object(source: str, file_name: str) -> dict[str, Any]:
    """Return the JSON object in the file `file_name` of `source`."""
    path = resolve_file(source, file_name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{source} has a damaged {file_name} ({error}). Download or copy it again."
        ) from error


def read_lines(source: str, file_name: str) -> list[str]:
    """Return the lines of the UTF-8 file `file_name` of `source`."""
    chunks = plain_text.read_chunks(resolve_file(source, file_name), "utf-8", discard_message)
    # Only a newline ends a line: U+2028 is a token of the Chinese BERT.
    return "".join(chunks).removesuffix("\n").split("\n")


def read_tokenizer_config(source: str) -> dict[str, Any]:
    """Return the optional `tokenizer_config.json` of `source`, or an empty dict."""
    if Path(source).expanduser().is_file():
        return {}
    try:
        return read_json_object(source, "tokenizer_config.json")
    except UncachedFileError:
        print_message(
            f"{source} has no cached tokenizer_config.json, and Hugging Face is unreachable. "
            "Whether it is cased is inferred from vocab.txt."
        )
        return {}
    except MissingFileError:
        return {}


def read_vocab(source: str) -> list[str]:
    """Return the WordPiece tokens, in id order, of a vocabulary file, directory or Hub name."""
    tokens = read_lines(source, "vocab.txt")
    missing_tokens = [token for token in ("[UNK]", "[CLS]", "[SEP]") if token not in tokens]
    if missing_tokens:
        raise UserError(
            f"{source} lacks {format_truncated_list(missing_tokens)}. Expected a BERT vocab.txt, "
            "with one token per line."
        )
    return tokens
