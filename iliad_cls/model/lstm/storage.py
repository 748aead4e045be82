"""The stored settings and weight shapes of the LSTM branch. Does not import TensorFlow."""

from collections.abc import Mapping
from typing import Any

from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.fields import validate_fields
from iliad_cls.data.encoder_spec import count_embedding_rows
from iliad_cls.model.base import LoadContext, Shape, Shapes
from iliad_cls.model.lstm.settings import Settings
from iliad_cls.model.network.storage import WINDOW_TOKENS, name_weight_shapes


def serialize_settings(settings: Settings) -> dict[str, Any]:
    """Return the `settings` object of the branch's entry in `model.json`."""
    stored: dict[str, Any] = {
        "embedding_size": settings.embedding_size,
        "units": settings.units,
        "layers": settings.layers,
        "bidirectional": settings.bidirectional,
        "pooling": settings.pooling,
        "dense": settings.dense,
        "subwords": settings.subwords,
        "token_dropout": settings.token_dropout,
        "dropout": settings.dropout,
        "members": settings.members,
    }
    # An absent key has the value that formats 1 and 2 imply.
    if settings.cell != "lstm":
        stored["cell"] = settings.cell
    if settings.window_tokens != WINDOW_TOKENS:
        stored["window_tokens"] = settings.window_tokens
    return stored


def deserialize_settings(stored: Mapping[str, Any]) -> Settings:
    """Invert `serialize_settings`. The values are not validated."""
    return Settings(
        cell=stored.get("cell", "lstm"),
        window_tokens=stored.get("window_tokens", WINDOW_TOKENS),
        vectors=None,  # They are part of the stored embedding.
        embedding_size=stored["embedding_size"],
        units=stored["units"],
        layers=stored["layers"],
        bidirectional=stored["bidirectional"],
        pooling=stored["pooling"],
        dense=stored["dense"],
        subwords=stored["subwords"],
        token_dropout=stored["token_dropout"],
        dropout=stored["dropout"],
        members=stored["members"],
    )


def _get_recurrent_shapes(settings: Settings, input_width: int) -> list[Shape]:
    """Return the weight shapes of one direction of one recurrent layer."""
    units = settings.units
    if settings.cell == "gru":
        return [(input_width, 3 * units), (units, 3 * units), (2, 3 * units)]
    return [(input_width + units, 4 * units), (4 * units,)]


def get_expected_shapes(
    description: dict[str, Any], stored_shapes: Shapes, context: LoadContext
) -> Shapes:
    """Return the shape of each array that `description` requires, by stored key.

    Raises:
        ValueError: If a stored setting is out of range.
    """
    settings = deserialize_settings(description["settings"])
    try:
        validate_fields(settings, "")
    except UserError as error:
        raise ValueError(str(error)) from error
    direction_count = 2 if settings.bidirectional else 1
    row_count = count_embedding_rows(len(context.encoder_spec.tokens), settings.subwords)
    shapes: list[Shape] = [(row_count, settings.embedding_size)]
    input_width = settings.embedding_size
    for _ in range(settings.layers):
        shapes += _get_recurrent_shapes(settings, input_width) * direction_count
        input_width = direction_count * settings.units
    input_width *= len(settings.pooling)
    for output_width in [*settings.dense, context.author_count]:
        shapes += [(input_width, output_width), (output_width,)]
        input_width = output_width
    return name_weight_shapes(shapes, settings.members)
