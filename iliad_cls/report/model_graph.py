"""A Keras model's layers as a `GraphDef`, for TensorBoard's Graphs dashboard.

TensorBoard's own converter fails on an operation with a constant argument, such as `x * 2`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tensorboard.compat.proto import graph_pb2

# The layer arguments that are shown with a node.
_SHOWN_ARGUMENTS = ("batch_shape", "input_dim", "output_dim", "units", "activation", "rate")
_OPERATION_MODULE_PREFIX = "keras.src.ops."


def _iterate_source_names(value: Any) -> Iterator[str]:
    """Yield the name of the producing layer of each tensor within the serialized call `value`."""
    if isinstance(value, Mapping):
        if "keras_history" in value:
            yield value["keras_history"][0]
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_source_names(item)


def add_model_nodes(
    graph_def: graph_pb2.GraphDef, prefix: str, architecture: Mapping[str, Any]
) -> None:
    """Add a node to `graph_def` for each top-level layer of a model.

    Operations without a layer, such as those that handle padding, are bypassed: they outnumber
    the layers, and would hide them.

    Args:
        graph_def: The graph to extend.
        prefix: Precedes each layer's name, such as `lstm/`.
        architecture: The parsed `to_json()` of a functional or sequential model.
    """
    previous_names: list[str] = []
    sources_by_operation: dict[str, list[str]] = {}
    for layer in architecture["config"].get("layers", []):
        name = layer.get("name") or layer["config"]["name"]
        source_names = previous_names  # A sequential model lists no connections.
        if "inbound_nodes" in layer:
            layer_names = (
                layer_name
                for source_name in _iterate_source_names(layer["inbound_nodes"])
                for layer_name in sources_by_operation.get(source_name, [source_name])
            )
            source_names = list(dict.fromkeys(layer_names))
        if str(layer.get("module")).startswith(_OPERATION_MODULE_PREFIX):
            sources_by_operation[name] = source_names
            continue
        node = graph_def.node.add(
            name=prefix + name,
            op=layer["class_name"],
            input=[prefix + source_name for source_name in source_names],
        )
        for argument in _SHOWN_ARGUMENTS:
            if argument in layer["config"]:
                node.attr[argument].s = str(layer["config"][argument]).encode()
        previous_names = [name]
