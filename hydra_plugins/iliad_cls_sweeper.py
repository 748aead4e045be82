"""Hydra accepts a sweeper only from this namespace. The work is in `experiments/sweep/`."""

from dataclasses import dataclass
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass
class SweeperConfig:
    """The `hydra.sweeper` config node."""

    _target_: str = f"{__name__}.IliadSweeper"
    params: dict[str, str] | None = None  # overrides, as for Hydra's own sweeper


class IliadSweeper(Sweeper):
    """Hydra's entry point for `train -m`."""

    def __init__(self, params: Any = None) -> None:
        """The driver reads `params` from the config, where they are not yet resolved."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        """Store the Hydra context and the composed config."""
        self._context = hydra_context
        self._composed = config

    def sweep(self, arguments: list[str]) -> Any:
        """Run the sweep that the overrides in `arguments` describe."""
        # Every Hydra application imports this module as it starts, so the rest waits until now.
        from iliad_cls.cli.train import run_sweep

        run_sweep(self._context, self._composed, arguments)


ConfigStore.instance().store(
    "iliad_cls", SweeperConfig, group="hydra/sweeper", provider="iliad_cls"
)
