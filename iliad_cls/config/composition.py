"""Composing overrides into a validated config, through Hydra."""

import contextlib
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from omegaconf import DictConfig, OmegaConf

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import UserError
from iliad_cls.config import schema
from iliad_cls.config.errors import translate_hydra_errors
from iliad_cls.config.overrides import (
    PATH_KEY_PATTERN,
    get_override_keys,
    normalize_overrides,
    prepare_overrides,
    quote_override_value,
)

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONFIG_DIRECTORY = (
    _PACKAGE_DIRECTORY / "conf"
    if (_PACKAGE_DIRECTORY / "conf").is_dir()
    else _PACKAGE_DIRECTORY.parent / "conf"
)

IN_MEMORY_PATH = "(in memory)"  # the `data.path` of a table that was passed in Python

ConfigStore.instance().store(name="schema", node=schema.Config)
OmegaConf.register_new_resolver(
    "unique_suffix", lambda: secrets.token_hex(3), use_cache=True, replace=True
)


def select_first_sweep_point(arguments: list[str]) -> list[str]:
    """Return `arguments` with each list or range replaced by its first value."""

    def select_first_value(argument: str) -> str:
        if "=" not in argument or argument.startswith("-"):
            return argument
        [override] = OverridesParser.create().parse_overrides([argument])
        if not override.is_sweep_override():
            return argument
        sweep = override.value()
        if isinstance(sweep, IntervalSweep):
            return f"{override.get_key_element()}={sweep.start}"
        value = next(override.sweep_string_iterator())
        return f"{override.get_key_element()}={value}"

    with translate_hydra_errors():
        return [*map(select_first_value, arguments)]


@contextlib.contextmanager
def share_config_store() -> Iterator[None]:
    """Stop Hydra from copying its config store at each group lookup, 80 times in `--help`."""
    store = ConfigStore.instance()
    vars(store)["__deepcopy__"] = lambda _: store
    try:
        yield
    finally:
        vars(store).pop("__deepcopy__", None)


def compose_config(
    overrides: Sequence[str] | Mapping[str, Any],
    config_dir: str | None = None,
    in_memory: bool = False,
) -> DictConfig:
    """Compose the config, with its `hydra` node, as the command line would.

    Args:
        overrides: Hydra overrides, such as `seed=1`, or a mapping of settings.
        config_dir: An additional directory of config groups.
        in_memory: Whether the corpus is a table passed in Python, which needs no `data.path`.
    """
    overrides = normalize_overrides(overrides)
    if in_memory:
        if any(re.match(r"data(=(?!table$)|\.path=)", override) for override in overrides):
            raise UserError("Give either a table or an override that names a corpus, not both.")
        overrides = [*dict.fromkeys(["data=table", f"data.path={IN_MEMORY_PATH}", *overrides])]
    overrides = prepare_overrides(overrides)
    if config_dir:
        overrides.append(
            f"hydra.searchpath=[{quote_override_value(f'file://{Path(config_dir).resolve()}')}]"
        )
    # The caller may be a Hydra application itself.
    outer_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with (
            translate_hydra_errors(),
            share_config_store(),
            hydra.initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"),
        ):
            return hydra.compose("config", overrides, return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = outer_hydra


def build_config(composed: DictConfig) -> schema.Config:
    """Convert `composed` into a typed config. Raises UserError for an invalid value."""
    with translate_hydra_errors():
        task_config = OmegaConf.masked_copy(
            composed, [str(key) for key in composed if key != "hydra"]
        )
        values = OmegaConf.to_container(task_config, throw_on_missing=True)
        typed = OmegaConf.merge(OmegaConf.structured(schema.Config), values)
        config = cast(schema.Config, OmegaConf.to_object(typed))
    schema.validate_config(config)
    return config


def replace_settings(config: schema.Config, values: Mapping[str, Any]) -> schema.Config:
    """Return a validated copy of `config` with `values`, which are given by dotted key."""
    composed = OmegaConf.structured(config)
    with translate_hydra_errors():
        for key, value in values.items():
            OmegaConf.update(composed, key, value, merge=False)
    return build_config(composed)


@dataclass
class RunRequest:
    """A run to execute: its validated config, its directory, and the contents of `.hydra/`."""

    config: schema.Config
    run_directory: Path
    overrides: list[str]
    hydra_yaml: str
    varied_keys: list[str]  # the overridden keys or, in a sweep, the swept ones
    legacy_rules: bool = False  # whether to read the corpus as formats 1 and 2 did


def _make_paths_absolute(composed: DictConfig, original_directory: Path) -> None:
    """Resolve the config's paths against `original_directory`, for `hydra.job.chdir=true`."""
    values = flatten_dict(cast(dict[str, Any], OmegaConf.to_container(composed)))
    for key, value in values.items():
        if (
            isinstance(value, str)
            and re.fullmatch(PATH_KEY_PATTERN, key)
            and (original_directory / value).exists()
        ):
            OmegaConf.update(composed, key, str(original_directory / value))


def build_run_request(composed: DictConfig, hydra_node: DictConfig) -> RunRequest:
    """Validate `composed`, and take the run directory and overrides from `hydra_node`."""
    original_directory = Path(hydra_node.runtime.cwd)
    if original_directory != Path.cwd():
        _make_paths_absolute(composed, original_directory)
    config = build_config(composed)
    with translate_hydra_errors():
        run_directory = OmegaConf.select(hydra_node, "runtime.output_dir") or hydra_node.run.dir
    overrides = cast(list[str], OmegaConf.to_container(hydra_node.overrides.task))
    return RunRequest(
        config=config,
        run_directory=Path(run_directory).absolute(),
        overrides=overrides,
        hydra_yaml=OmegaConf.to_yaml({"hydra": hydra_node}),
        varied_keys=get_override_keys(overrides),
    )
