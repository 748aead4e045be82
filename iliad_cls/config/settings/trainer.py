"""Types and allowed values of the `trainer` settings."""

from dataclasses import dataclass, field
from typing import Any

from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.fields import (
    define_choice_field,
    define_positive_field,
    define_range_field,
    define_unconstrained_field,
)


@dataclass
class TrainerConfig:
    """The `trainer` group: how networks are trained. See conf/trainer/."""

    epochs: int | None = define_range_field(1)
    batch_size: int = define_range_field(1, 65_536)
    optimizer: str = define_choice_field("adam", "adamw", "rmsprop", "adagrad", "sgd")
    learning_rate: float = define_positive_field()
    embedding_boost: float | None = define_positive_field()
    schedule: str = define_choice_field("constant", "linear", "cosine", "plateau")
    patience: int = define_range_field(1)
    token_budget: int = define_range_field(100)
    refit_networks: bool | None = define_unconstrained_field()
    monitor: str = define_choice_field("accuracy", "macro_f1", "log_loss")
    class_weight: str = define_choice_field("auto", "balanced", "none")
    weight_decay: float | None = define_range_field(0, 10)
    clipnorm: float | None = define_positive_field()
    label_smoothing: float = define_range_field(0, 0.9)
    warmup_steps: int | None = define_range_field(0)
    init_from: str | None = define_unconstrained_field()
    callbacks: dict[str, Any] = field(default_factory=dict)  # `_target_` and arguments, by name
    keep_networks: bool = False

    @property
    def requires_networks(self) -> bool:
        """Whether every configured network is trained and saved, whatever it adds."""
        return self.keep_networks or self.init_from is not None

    def validate_combination(self) -> None:
        """Raise `UserError` for a callback without a `_target_`, or an empty `init_from`."""
        if self.init_from == "":
            raise UserError("Invalid value trainer.init_from='': expected a run directory or null.")
        for name, settings in self.callbacks.items():
            if settings is not None and not (isinstance(settings, dict) and "_target_" in settings):
                raise UserError(
                    f"Invalid value trainer.callbacks.{name}={settings}: expected "
                    f"trainer.callbacks.{name}._target_, such as keras.callbacks.CSVLogger."
                )
