"""Dataclass fields that carry their validation rule, and the check that applies the rules."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import field
from typing import Any

from iliad_cls.common.errors import UserError


def define_field(is_valid: Callable[[Any], bool], expected: str, **options: Any) -> Any:
    """Return a dataclass field checked by `is_valid`; `expected` describes the valid values."""
    return field(metadata={"is_valid": is_valid, "expected": expected}, **options)


def define_unconstrained_field() -> Any:
    """Return a required field that accepts any value of its type."""
    return define_field(lambda _: True, "anything")


def define_range_field(minimum: float, maximum: float = math.inf) -> Any:
    """Return a field for finite numbers from `minimum` to `maximum`, inclusive."""
    expected = (
        f"a value of at least {minimum}"
        if maximum == math.inf
        else f"a value from {minimum} to {maximum:,}"
    )
    return define_field(
        lambda value: minimum <= value <= maximum and math.isfinite(value), expected
    )


def define_positive_field() -> Any:
    """Return a field for finite numbers above 0."""
    return define_field(lambda value: 0 < value < math.inf, "a value above 0")


def define_choice_field(*choices: str) -> Any:
    """Return a field for one of `choices`."""
    return define_field(lambda value: value in choices, f"one of {', '.join(choices)}")


def define_subset_field(*choices: str) -> Any:
    """Return a field for a non-empty list of distinct `choices`."""
    return define_field(
        lambda values: 0 < len(values) == len(set(values) & set(choices)),
        f"a list of one or more of {', '.join(choices)}",
    )


def validate_fields(settings: Any, prefix: str) -> None:
    """Raise UserError for the first invalid field of the dataclass `settings`, recursively.

    `prefix` is its dotted path in the config, such as `sweep.`. None is always valid. Settings
    that constrain each other are then checked by their class's `validate_combination`, if any.
    """
    for spec in dataclasses.fields(settings):
        value = getattr(settings, spec.name)
        if dataclasses.is_dataclass(value):
            validate_fields(value, f"{prefix}{spec.name}.")
        elif value is not None and spec.metadata and not spec.metadata["is_valid"](value):
            raise UserError(
                f"Invalid value {prefix}{spec.name}={value}: expected {spec.metadata['expected']}."
            )
    if hasattr(settings, "validate_combination"):
        settings.validate_combination()
