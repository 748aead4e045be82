"""Writing and reading Hydra's `KEY=VALUE` overrides."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import UserError
from iliad_cls.config import schema

PATH_KEY_PATTERN = (
    r"data\.(?:path|\w+_path|reference|url|dataset|replacements)"
    r"|encoder\.vocab|model\.\w+\.(?:name|vectors)|trainer\.init_from"
)
_FREE_TEXT_OVERRIDE = re.compile(
    rf"(\+{{0,2}}(?:{PATH_KEY_PATTERN}|data\.\w+_column|hydra\.(?:run|sweep)\.dir))=(.+)",
    re.DOTALL,
)
_NULL_OR_QUOTED = re.compile(r"null|'.*'|\".*\"", re.DOTALL)
# A string that Hydra's grammar reads as that string, and not as a number or a constant.
_PLAIN_STRING = re.compile(r"(?!(?i:null|true|false|inf|nan)\Z)[A-Za-z_/][\w./@-]*", re.ASCII)


def quote_override_value(value: str) -> str:
    """Return `value` as a quoted string of Hydra's override grammar."""
    return QuotedString(value, Quote.single).with_quotes()


def format_override_value(value: Any) -> str:
    """Return the text that Hydra's override grammar parses as `value`."""
    if hasattr(value, "tolist"):  # A NumPy scalar or array.
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        return value if _PLAIN_STRING.fullmatch(value) else quote_override_value(value)
    if isinstance(value, Mapping):
        entries = (f"{key}:{format_override_value(item)}" for key, item in value.items())
        return "{" + ",".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(format_override_value, value)) + "]"
    return "null" if value is None else str(value).lower()


def normalize_overrides(overrides: Any) -> list[str]:
    """Return `KEY=VALUE` strings, given such strings or a flat or nested mapping of settings."""
    if isinstance(overrides, Mapping):
        lines = []
        for key, value in flatten_dict(overrides).items():
            if isinstance(value, str | os.PathLike) and _FREE_TEXT_OVERRIDE.fullmatch(f"{key}=_"):
                lines.append(f"{key}={os.fspath(value)}")  # `prepare_overrides` quotes it.
            else:
                lines.append(f"{key}={format_override_value(value)}")
        return lines
    if isinstance(overrides, str):
        raise UserError(f"Invalid overrides: expected a list, such as [{overrides!r}].")
    lines = list(overrides) if isinstance(overrides, Iterable) else [overrides]
    if not all(isinstance(line, str) for line in lines):
        raise UserError(
            "Invalid overrides: expected strings, such as ['seed=1'], or a dict, such as "
            "{'seed': 1}. A table goes in data=."
        )
    return lines


def get_override_keys(overrides: Iterable[str]) -> list[str]:
    """Return the key that each of `overrides` sets, without a `+` or `~` prefix."""
    return [override.partition("=")[0].lstrip("+~") for override in overrides]


def _split_choices(value: str) -> list[str]:
    """Split `a,b` or `choice(a, b)` into its values."""
    choice_match = re.fullmatch(r"choice\((.*)\)", value)
    if choice_match:
        return [choice.strip() for choice in choice_match[1].split(",")]
    return value.split(",")


def _quote_path_override(argument: str, is_sweep: bool) -> str:
    """Return `argument` with its value quoted, if it sets a path or a column name."""
    match = _FREE_TEXT_OVERRIDE.fullmatch(argument)
    if not match or _NULL_OR_QUOTED.fullmatch(match[2]):
        return argument
    key, value = match.groups()
    value = os.path.expanduser(value)  # noqa: PTH111 (a Path would normalize a URL)
    if "${" in value and os.path.lexists(value):  # An existing path is not an interpolation.
        value = value.replace("${", r"\${")
    is_list = is_sweep and "hydra." not in key and not os.path.lexists(value)
    choices = _split_choices(value) if is_list else [value]
    quoted_choices = [
        choice if _NULL_OR_QUOTED.fullmatch(choice) else quote_override_value(choice)
        for choice in choices
    ]
    return f"{key}={','.join(quoted_choices)}"


def prepare_overrides(arguments: Sequence[str], is_sweep: bool = False) -> list[str]:
    """Return `arguments` in the form that Hydra accepts.

    Paths and column names are quoted, since its grammar rejects accents, Chinese or brackets. An
    entry of a free-form setting, such as `trainer.callbacks.NAME`, gets the `++` that adds a key.
    With `is_sweep`, commas in a path separate choices unless the whole value is an existing path.
    """
    free_form_prefixes = tuple(f"{key}." for key in schema.get_free_form_keys())
    return [
        f"++{argument}"
        if argument.startswith(free_form_prefixes)
        else _quote_path_override(argument, is_sweep)
        for argument in arguments
    ]


def format_override(override: str, config: Mapping[str, Any]) -> str:
    """Return `override` as a user would type it: unquoted, `${hydra:...}` taken from `config`."""
    key, _, value = override.partition("=")
    if "${hydra:" in value and "runtime.output_dir}" not in value:
        return f"{key}={flatten_dict(config).get(key.lstrip('+'), value)}"
    unquoted = f"{key}=" + value[1:-1].replace("\\'", "'")
    return unquoted if prepare_overrides([unquoted]) == [override] else override
