"""Comparing stored configs, which may come from releases that had fewer settings.

A setting that the schema declares and a stored config lacks was added after that config was
written. The config says nothing about it, so its absence is never a difference.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.config import schema
from iliad_cls.config.overrides import get_override_keys
from iliad_cls.experiments.runs import Run

StoredConfig = Mapping[str, Any]  # nested, as in `run.json`


def is_at_or_below(key: str, ancestor_keys: Iterable[str]) -> bool:
    """Return whether the dotted `key` is one of `ancestor_keys`, or a descendant of one."""
    return any(f"{key}.".startswith(f"{ancestor}.") for ancestor in ancestor_keys)


def _predates_setting(config: StoredConfig, key: str) -> bool:
    """Return whether `config` was written before the schema had the dotted `key`.

    That is not so for a key of a branch that is null, or for an entry of a free-form setting.
    """
    node: Any = config
    path: list[str] = []
    for name in key.split("."):
        if not isinstance(node, Mapping) or ".".join(path) in schema.get_free_form_keys():
            return False
        if name not in node:
            return True
        node = node[name]
        path.append(name)
    return False


def find_changed_settings(
    stored_config: StoredConfig, current_config: StoredConfig, overridden_keys: Collection[str]
) -> dict[str, Any]:
    """Return the stored value, by dotted key, of each setting that differs in `current_config`.

    Args:
        stored_config: The config that a run or sweep began with.
        current_config: The config of the command that resumes it.
        overridden_keys: The keys that this command sets. A setting that was added since is a
            change only if it is among them, and its stored value is then None.
    """
    stored = flatten_dict(stored_config)
    current = flatten_dict(current_config)
    changed = {}
    for key in stored | current:
        is_added = _predates_setting(stored_config, key) and key not in overridden_keys
        is_removed = _predates_setting(current_config, key)
        if stored.get(key) != current.get(key) and not (is_added or is_removed):
            changed[key] = stored.get(key)
    return changed


def are_defaults(
    keys: Iterable[str], config: StoredConfig, overridden_keys: Collection[str]
) -> bool:
    """Return whether all `keys` are settings of `config` that are left at their defaults.

    The name of a config group's option is not: a change in it means another corpus or model.
    """
    settings = flatten_dict(config).keys() & schema.get_declared_types().keys()
    chosen_keys = {*overridden_keys, "data.name", "data.path", "encoder.name", "model.name"}
    return all(key in settings and key not in chosen_keys for key in keys)


def find_differing_keys(
    configs: Sequence[StoredConfig], overridden_keys: Collection[str] = ()
) -> list[str]:
    """Return the dotted keys whose value is not the same in all `configs` that have the setting.

    A branch that only some configs have is one difference, such as `model.lstm`. It is omitted
    where `model.name` accounts for it. A setting that older configs lack differs if it is among
    `overridden_keys`, the keys that the commands of any of the runs set.
    """
    flat_configs = [flatten_dict(config) for config in configs]
    differing_keys = []
    for key in dict.fromkeys(key for flat_config in flat_configs for key in flat_config):
        counts_absence = key in overridden_keys or is_at_or_below(key, schema.get_free_form_keys())
        values = {
            repr(flat_config.get(key))
            for flat_config in flat_configs
            if counts_absence or key in flat_config
        }
        if len(values) > 1 or _is_branch_toggled(key, flat_configs):
            differing_keys.append(key)
    return differing_keys


def find_differing_run_keys(compared_runs: Sequence[Run]) -> list[str]:
    """Return the dotted keys that differ among those of `compared_runs` that have a config."""
    configs = [run.portable_config for run in compared_runs if run.record["config"]]
    overrides = [override for run in compared_runs for override in run.record.get("overrides", [])]
    return find_differing_keys(configs, get_override_keys(overrides))


def _is_branch_toggled(key: str, flat_configs: Sequence[Mapping[str, Any]]) -> bool:
    """Return whether `key` is a branch that is null in only some configs of one `model.name`."""
    if key in schema.get_declared_types():
        return False
    names_without_branch = {config.get("model.name") for config in flat_configs if key in config}
    return any(
        config.get("model.name") in names_without_branch
        and any(other_key.startswith(f"{key}.") for other_key in config)
        for config in flat_configs
    )
