"""The whole config: the shared settings, and those of each branch in the table."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args, get_origin

from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.config.settings.encoder import EncoderConfig
from iliad_cls.config.settings.fields import define_range_field, validate_fields
from iliad_cls.config.settings.sweep import SweepConfig
from iliad_cls.config.settings.trainer import TrainerConfig
from iliad_cls.model import registry


def _define_branch_field(name: str) -> tuple[str, Any, Any]:
    """Return the (name, type, field) of the branch `name` in `ModelConfig`."""
    settings_class = registry.import_settings_class(name)
    if registry.BRANCH_KINDS[name].allows_multiple:
        return name, settings_class, field(default_factory=dict)
    return name, settings_class | None, field(default=None)


if TYPE_CHECKING:
    ModelConfig = Any
else:
    ModelConfig = dataclasses.make_dataclass(
        "ModelConfig",
        [
            ("name", str),
            ("choose", bool, field(default=False)),
            *map(_define_branch_field, registry.BRANCH_KINDS),
        ],
    )
    ModelConfig.__module__ = __name__  # Launchers pickle the config.


@dataclass
class Config:
    """The typed config of a run. Its defaults are in conf/."""

    data: DataConfig
    encoder: EncoderConfig
    model: ModelConfig
    trainer: TrainerConfig
    sweep: SweepConfig
    seed: int = define_range_field(0, 2**31 - 1)


def validate_config(config: Config) -> None:
    """Raise UserError for an invalid value, or for settings that contradict each other."""
    validate_fields(config, "")
    data = config.data
    encoder = config.encoder
    needs_path = data.name not in ("iliad", "demo", "tfds")
    if needs_path != bool(data.path):
        raise UserError(
            "data.path goes with data=lines, data=documents or data=table: give both or neither."
        )
    if (data.name == "tfds") != bool(data.dataset):
        raise UserError("data.dataset goes with data=tfds: give both or neither.")
    if encoder.vocab and encoder.name != "wordpiece":
        raise UserError("encoder.vocab is a WordPiece vocabulary: add encoder=wordpiece.")
    if encoder.alphanumeric and encoder.name != "word":
        raise UserError("encoder.alphanumeric goes with encoder=word: set it to false.")
    if not registry.list_configured_branches(config.model):
        raise UserError("The model has no branch. `train --help` lists the choices for model=.")


def serialize_config(config: Config) -> dict[str, Any]:
    """Return the settings that determine a run's result: all but the `sweep` group."""
    return {key: value for key, value in dataclasses.asdict(config).items() if key != "sweep"}


def _iterate_declared_types(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and type of each setting in the dataclass `group`, after `prefix`."""
    for spec in dataclasses.fields(group):
        key = prefix + spec.name
        subgroups = list(filter(dataclasses.is_dataclass, (spec.type, *get_args(spec.type))))
        if subgroups:
            yield from _iterate_declared_types(subgroups[0], f"{key}.")
        else:
            yield key, spec.type


@functools.cache
def get_declared_types() -> Mapping[str, Any]:
    """Return the type of each setting, by dotted key."""
    return dict(_iterate_declared_types(Config, ""))


@functools.cache
def get_free_form_keys() -> tuple[str, ...]:
    """Return the settings whose entries the user names, such as `model.custom`."""
    types = get_declared_types()
    return tuple(key for key, declared_type in types.items() if get_origin(declared_type) is dict)
