"""Types and allowed values of the `encoder` settings."""

from dataclasses import dataclass

from iliad_cls.config.settings.fields import (
    define_choice_field,
    define_range_field,
    define_unconstrained_field,
)


@dataclass
class EncoderConfig:
    """The `encoder` group: tokenization and vocabulary. See conf/encoder/."""

    name: str = define_choice_field("word", "wordpiece", "character")
    cased: bool | None = define_unconstrained_field()
    min_count: int = define_range_field(1)
    size: int = define_range_field(10, 1_000_000)
    alphanumeric: bool = False
    vocab: str | None = None
