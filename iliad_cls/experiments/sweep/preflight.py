"""Checking before the first trial that a sweep's settings can change its results."""

import functools
from collections.abc import Callable, Iterable

from iliad_cls.common.errors import UserError
from iliad_cls.config.errors import InvalidKeyError
from iliad_cls.config.overrides import get_override_keys
from iliad_cls.config.schema import Config
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.loading import Dataset
from iliad_cls.experiments import unread_overrides
from iliad_cls.experiments.sweep.search_space import SearchSpace


def find_unread_keys(
    space: SearchSpace,
    build_config: Callable[[list[str]], Config],
    load_dataset: Callable[[DataConfig], Dataset],
) -> dict[str, str]:
    """Return the swept or fixed keys that no valid point of `space` reads, with the reasons.

    Args:
        space: The sweep's overrides.
        build_config: Composes and validates a trial's overrides.
        load_dataset: Loads a corpus, where the choice of branches depends on it.

    Raises:
        InvalidKeyError: No point is valid, because an override names a key that does not exist.
    """
    keys: Iterable[str] = get_override_keys([*space.distributions, *space.fixed_overrides])
    reasons: dict[str, str] | None = None
    key_error = None
    checked_points: list[dict[str, object]] = []
    for point in space.iterate_representative_points():
        # The value of an unread key cannot make another key read.
        read_values = {key: value for key, value in point.items() if key not in (reasons or {})}
        if any(read_values.items() <= checked.items() for checked in checked_points):
            continue
        try:
            config = build_config(space.build_overrides(point))
            reasons = unread_overrides.find_unread_on_corpus(
                config, keys, functools.partial(load_dataset, config.data)
            )
        except InvalidKeyError as error:
            key_error = error
            continue
        except UserError:  # The trial will record it.
            continue
        if not reasons:
            break
        keys = reasons
        checked_points.append(point)
    if reasons is None and key_error:
        raise key_error
    return reasons or {}
