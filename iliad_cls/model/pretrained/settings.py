"""The settings under `model.pretrained`."""

from dataclasses import dataclass

from iliad_cls.config.settings.fields import (
    define_positive_field,
    define_range_field,
    define_unconstrained_field,
)


@dataclass
class Settings:
    """The checkpoint to fine-tune, and the values that override those under `trainer`."""

    name: str = define_unconstrained_field()
    layers: int | None = define_range_field(1)
    epochs: int = define_range_field(1)
    batch_size: int = define_range_field(1, 65_536)
    learning_rate: float = define_positive_field()
    token_budget: int = define_range_field(100)
