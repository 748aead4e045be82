"""The learning rate schedules of `trainer.schedule`."""

import math

from iliad_cls.config.settings.trainer import TrainerConfig

_MIN_EPOCHS, _MAX_EPOCHS = 4, 20
_MIN_STEP_COUNT = 150
_LARGE_CORPUS_EPOCHS = 3
_LARGE_CORPUS_STEP_COUNT = 900  # After so many steps, a further epoch adds no accuracy.


def choose_epoch_count(steps_per_epoch: int) -> int:
    """Return the number of epochs for `trainer.epochs=null`."""
    if _LARGE_CORPUS_EPOCHS * steps_per_epoch >= _LARGE_CORPUS_STEP_COUNT:
        return _LARGE_CORPUS_EPOCHS
    return min(max(math.ceil(_MIN_STEP_COUNT / steps_per_epoch), _MIN_EPOCHS), _MAX_EPOCHS)


def count_warmup_steps(config: TrainerConfig, total_steps: int, default_steps: int) -> float:
    """Return `config.warmup_steps`, or if that is None, a default for the schedule.

    The default is 0 under "constant", and else `default_steps`, up to a tenth of `total_steps`.
    """
    if config.warmup_steps is not None:
        return config.warmup_steps
    if config.schedule == "constant":
        return 0
    return min(default_steps, total_steps / 10)


def compute_rate_factor(schedule: str, step: int, total_steps: int, warmup_steps: float) -> float:
    """Return the multiple of the base learning rate to use at the zero-based `step`.

    It is the smaller of the warm-up factor (step + 1) / warmup_steps and the decay factor. With
    r = 1 - step / total_steps, the decay factor is min(1, 1.5 r) under "linear", sin(r pi / 2)^2
    under "cosine", and otherwise 1. Under "plateau", a callback lowers the base rate.
    """
    remaining_fraction = 1 - step / total_steps
    factor = 1.0
    if schedule == "linear":
        factor = min(factor, 1.5 * remaining_fraction)
    elif schedule == "cosine":
        factor = math.sin(remaining_fraction * math.pi / 2) ** 2
    if warmup_steps:
        factor = min(factor, (step + 1) / warmup_steps)
    return factor
