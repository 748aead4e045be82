"""What a sweep varies, read from Hydra's own override syntax."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from optuna import distributions
from optuna.distributions import BaseDistribution, CategoricalDistribution

from iliad_cls.common.errors import UserError
from iliad_cls.config import schema
from iliad_cls.experiments.records import Point


def _build_distribution(override: Override, is_search: bool) -> BaseDistribution:
    """Convert a Hydra interval, range or choice into an Optuna distribution."""
    sweep = override.value()
    try:
        if isinstance(sweep, IntervalSweep):
            declared_type = schema.get_declared_types().get(override.key_or_group)
            is_integer = isinstance(sweep.start, int) or declared_type in (int, int | None)
            distribution_class: Any = (
                distributions.IntDistribution if is_integer else distributions.FloatDistribution
            )
            return distribution_class(sweep.start, sweep.end, log="log" in sweep.tags)
        if is_search and isinstance(sweep, RangeSweep):
            steps = sweep.range()
            if isinstance(steps, range):
                return distributions.IntDistribution(min(steps), max(steps), step=abs(steps.step))
        return CategoricalDistribution(list(dict.fromkeys(override.sweep_string_iterator())))
    except ValueError as error:
        raise UserError(f"Invalid range {override.input_line}: {error}") from error


@dataclass
class SearchSpace:
    """The overrides that all trials share, and the distribution of each swept key.

    `is_search` is true if points are sampled, and false if the whole grid is run.
    """

    fixed_overrides: list[str]
    distributions: dict[str, BaseDistribution]
    is_search: bool

    @classmethod
    def from_overrides(
        cls, arguments: Sequence[str], preset: Mapping[str, str], loader: ConfigLoader
    ) -> "SearchSpace":
        """Parse the ranges of `preset`, which the command line's `arguments` replace or fix."""
        lines = [*(f"{key}={value}" for key, value in preset.items()), *arguments]
        parsed = OverridesParser.create(config_loader=loader).parse_overrides(lines)
        last_override_by_key = {
            override.get_key_element().lstrip("+"): override for override in parsed
        }
        overrides = list(last_override_by_key.values())
        is_search = bool(preset) or any(override.is_interval_sweep() for override in overrides)
        space = cls(fixed_overrides=[], distributions={}, is_search=is_search)
        for override in overrides:
            if override.is_sweep_override():
                space.distributions[override.get_key_element()] = _build_distribution(
                    override, is_search
                )
            elif override.key_or_group.split(".")[0] != "sweep":
                space.fixed_overrides.append(str(override.input_line))
        return space

    def iterate_grid(self) -> Iterator[Point]:
        """Yield every combination of choices; nothing if a distribution is not categorical."""
        choices = [
            getattr(distribution, "choices", ()) for distribution in self.distributions.values()
        ]
        for values in itertools.product(*choices):
            yield dict(zip(self.distributions, values, strict=True))

    def iterate_representative_points(self) -> Iterator[Point]:
        """Yield every combination of choices, with each numeric range at its upper bound."""
        choices = [
            getattr(distribution, "choices", None) or [distribution.high]  # type: ignore[attr-defined]
            for distribution in self.distributions.values()
        ]
        for values in itertools.product(*choices):
            yield dict(zip(self.distributions, values, strict=True))

    def build_overrides(self, point: Point) -> list[str]:
        """Return the Hydra overrides of the trial at `point`."""
        return self.fixed_overrides + [f"{key}={value}" for key, value in point.items()]

    def serialize_distributions(self) -> dict[str, str]:
        """Return each distribution as JSON, by config key."""
        return {
            key: distributions.distribution_to_json(value)
            for key, value in self.distributions.items()
        }
