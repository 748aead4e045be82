"""Repeating a run: converting its stored config into overrides.

Overrides, unlike a config file, combine with further overrides, sweeps and launchers, and leave
any setting that was added since the run at its default.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml
from omegaconf import OmegaConf

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import UserError
from iliad_cls.config import composition, overrides, schema
from iliad_cls.config.differences import is_at_or_below
from iliad_cls.experiments.runs import Run
from iliad_cls.model.registry import BRANCH_KINDS

_DEFAULT_ENCODER = "word"
_DEFAULT_MODEL = "auto"
# A new option of a config group discards the stored section of that name, or those listed here.
_SETTINGS_BY_GROUP = {"experiment": ["model", "encoder", "trainer"]}


class SavedConfig(NamedTuple):
    """A run's complete config, and the directory that holds Hydra's files for that run."""

    values: dict[str, Any]
    hydra_directory: Path


def read_run_config(run_path: str | os.PathLike[str]) -> SavedConfig:
    """Return the config in the `run.json` of the run at `run_path`."""
    run = Run.open(run_path)
    if not run.record["config"]:
        raise UserError(f"{run_path} has no config, since it never started. Choose another run.")
    return SavedConfig(run.record["config"], run.path / ".hydra")


def read_config_file(path: Path) -> SavedConfig | None:
    """Return the config at `path`, such as `.hydra/config.yaml`; None if it has `defaults`.

    A file with a defaults list is an ordinary primary config, which Hydra composes itself.
    """
    try:
        values = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {error}. Correct it.") from error
    if isinstance(values, dict) and "defaults" in values:
        return None
    groups = ("data", "encoder", "model")
    if not (
        isinstance(values, dict) and all(isinstance(values.get(name), dict) for name in groups)
    ):
        raise UserError(
            f"{path} is not a complete config: expected the sections {', '.join(groups)}, as in a "
            "run's .hydra/config.yaml. For a partial one, use --config-dir and experiment=NAME."
        )
    return SavedConfig(cast(dict[str, Any], values), path.parent)


def _select_group_options(config: Mapping[str, Any]) -> list[str]:
    """Return the overrides of config groups that give `config` its sections and branches."""
    model = config["model"]
    kinds = [
        kind
        for kind, entry in BRANCH_KINDS.items()
        if model.get(kind) and not entry.allows_multiple
    ]
    model_option = f"[{','.join(kinds)}]" if len(kinds) > 1 else next(iter(kinds), "lstm")
    if model.get("name") == _DEFAULT_MODEL and "pretrained" not in kinds:
        model_option = _DEFAULT_MODEL  # It has every other branch, with defaults of its own.
    options = [f"data={config['data'].get('name')}", f"model={model_option}"]
    encoder_name = config["encoder"].get("name")
    if encoder_name != _DEFAULT_ENCODER:  # A model without a network would report it as unread.
        options.append(f"encoder={encoder_name}")
    return options


def _relocate_paths(values: dict[str, Any], hydra_directory: Path) -> dict[str, Any]:
    """Return the flat config `values`, with paths that are valid for a new run here.

    Inputs are resolved against the earlier run's working directory. A callback's file in that
    run's directory moves to the new run's, so that it is not overwritten.
    """
    hydra_path = hydra_directory / "hydra.yaml"
    if not hydra_path.is_file():
        return values
    runtime = OmegaConf.select(OmegaConf.load(hydra_path), "hydra.runtime", default={})
    working_directory = Path(runtime.get("cwd", Path.cwd()))
    run_directory = runtime.get("output_dir")
    relocated = dict(values)
    for key, value in values.items():
        if not isinstance(value, str):
            continue
        if re.fullmatch(overrides.PATH_KEY_PATTERN, key):
            if working_directory != Path.cwd() and os.path.lexists(working_directory / value):
                relocated[key] = str(working_directory / value)
        elif run_directory and Path(value).is_relative_to(run_directory):
            relocated[key] = value.replace(run_directory, "${hydra:runtime.output_dir}", 1)
    return relocated


def build_repeat_overrides(saved: SavedConfig, new_overrides: Sequence[str]) -> list[str]:
    """Return the overrides that reproduce `saved`, except for the keys of `new_overrides`.

    A new option of a config group, such as `model=ngram`, replaces that whole section.
    """
    replaced_keys = [
        replaced_key
        for key in overrides.get_override_keys(new_overrides)
        for replaced_key in _SETTINGS_BY_GROUP.get(key, [key])
    ]
    if saved.values["data"].get("path") == composition.IN_MEMORY_PATH and not is_at_or_below(
        "data.path", replaced_keys
    ):
        raise UserError("That run was trained on a table in Python. Add data.path=FILE.")
    group_options = _select_group_options(saved.values)
    base_config = composition.compose_config(group_options)
    defaults = flatten_dict(cast(dict[str, Any], OmegaConf.to_container(base_config)))
    values = _relocate_paths(flatten_dict(saved.values), saved.hydra_directory)
    changed_values = {}
    for key, value in values.items():
        is_removed_branch = value is None and key not in defaults and key.startswith("model.")
        is_setting = key in defaults or is_at_or_below(key, schema.get_free_form_keys())
        if (is_setting or is_removed_branch) and (key not in defaults or value != defaults[key]):
            changed_values[key] = value
    return [
        override
        for override in [*group_options, *overrides.normalize_overrides(changed_values)]
        if not is_at_or_below(override.partition("=")[0], [*replaced_keys, "sweep", "hydra"])
    ]
