"""Building a user-defined Keras model from the config, and serializing it safely as JSON."""

import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import hydra
import keras

from iliad_cls.common.errors import UserError, format_truncated_list

_ALLOWED_BASE_CLASSES = (
    keras.Operation,  # layers and models among them
    keras.DTypePolicy,
    keras.constraints.Constraint,
    keras.initializers.Initializer,
    keras.regularizers.Regularizer,
)
_SERIALIZATION_MARKERS = {"__keras_tensor__", "__tuple__", "__slice__", "__ellipsis__"}
# Built-in, but they run stored code or read files that their config names.
_UNSAFE_CLASS_NAMES = {
    "FlaxLayer",
    "IntegerLookup",
    "JaxLayer",
    "Lambda",
    "StringLookup",
    "TFSMLayer",
    "TextVectorization",
    "TorchModuleWrapper",
    "__lambda__",
}


def _iterate_objects(node: Any) -> Iterator[dict[str, Any]]:
    """Yield every serialized Keras object in the JSON value `node`, parents first."""
    if isinstance(node, dict):
        if "class_name" in node:
            yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _iterate_objects(child)


def _is_built_in(stored: dict[str, Any]) -> bool:
    """Return whether `stored` is a marker, or an allowed class of an imported Keras module."""
    class_name = stored["class_name"]
    if class_name in _SERIALIZATION_MARKERS:
        return True
    module_name = str(stored.get("module"))
    if module_name.split(".")[0] != "keras":
        return False
    attribute = getattr(sys.modules.get(module_name), class_name, None)
    return isinstance(attribute, type) and issubclass(attribute, _ALLOWED_BASE_CLASSES)


def _reject_unsafe_layers(architecture: dict[str, Any]) -> None:
    class_names = {stored["class_name"] for stored in _iterate_objects(architecture)}
    unsafe_names = sorted(class_names & _UNSAFE_CLASS_NAMES)
    if unsafe_names:
        raise UserError(
            f"A custom branch uses {format_truncated_list(unsafe_names)}, which would run stored "
            "code or read other files. Implement that step as a subclass of keras.layers.Layer."
        )


def describe_network(network: keras.Model) -> dict[str, Any]:
    """Return the architecture of `network` as JSON data. Raise `UserError` for an unsafe layer."""
    architecture = json.loads(json.dumps(keras.saving.serialize_keras_object(network)))
    architecture.pop("compile_config", None)
    _reject_unsafe_layers(architecture)
    return architecture


def restore_network(architecture: dict[str, Any], custom_objects: Mapping[str, Any]) -> keras.Model:
    """Invert `describe_network`, modifying `architecture`. No module that it names is imported.

    Raises:
        UserError: If an object is unsafe, or is neither built in nor in `custom_objects`.
    """
    _reject_unsafe_layers(architecture)
    for stored in _iterate_objects(architecture):
        if _is_built_in(stored):
            continue
        name_key = "config" if stored["class_name"] == "function" else "class_name"
        name = str(stored[name_key]).rpartition(">")[2]
        if name not in custom_objects:
            raise UserError(
                f"This model uses the custom object {name}, which is not imported automatically. "
                f"Load it from Python: iliad_cls.load(RUN, custom_objects={{{name!r}: {name}}})."
            )
        stored.update({name_key: name, "module": None, "registered_name": name})
    return keras.saving.deserialize_keras_object(architecture, dict(custom_objects), safe_mode=True)


def build_network(
    name: str, settings: dict[str, Any], *, id_count: int, author_count: int
) -> keras.Model:
    """Instantiate the `_target_` in `settings`, which must return a Keras model.

    Args:
        name: The branch's key under `model.custom`, for messages.
        settings: The `_target_` and its arguments.
        id_count: Passed to the target as `vocabulary_size`.
        author_count: Passed to the target as `authors`.
    """
    try:
        network = hydra.utils.instantiate(
            settings, vocabulary_size=id_count, authors=author_count, _convert_="all"
        )
    except hydra.errors.InstantiationException as error:
        raise UserError(f"model.custom.{name}: {error}") from error
    if not isinstance(network, keras.Model):
        raise UserError(f"model.custom.{name}: {settings['_target_']} must return a keras.Model.")
    return network
