"""Types and allowed values of the `sweep` settings."""

from dataclasses import dataclass

from iliad_cls.config.settings.fields import (
    define_choice_field,
    define_range_field,
    define_unconstrained_field,
)


@dataclass
class SweepConfig:
    """The `sweep` group: the search space and sampler. See conf/sweep/."""

    name: str
    space: dict[str, str]
    trials: int = define_range_field(1)
    objective: str = define_choice_field("accuracy", "macro_f1", "log_loss")
    prune: bool = define_unconstrained_field()
    seed: int = define_range_field(0, 2**31 - 1)
    parallel: int | None = define_range_field(1)
