"""The stored dimensions and weights of the pretrained branch, without TensorFlow."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from iliad_cls.model.base import LoadContext, Shape, Shapes, is_integer_in_range, require_valid
from iliad_cls.model.network.storage import WINDOW_TOKENS, name_weight_shapes

VOCABULARY_KEY = "transformer"  # its key in `vocabulary.json`
MERGES_KEY = "transformer_merges"  # the byte-pair merge rules, in `vocabulary.json`
SENTENCEPIECE_KEY = "sentencepiece"  # the bytes of the SentencePiece model, in `weights.npz`
DEFAULT_TOKENIZER = "wordpiece"  # of an entry in `model.json` without a `tokenizer`
CASE_CLASS_COUNT = 3  # A word starts with no, one, or at least two capitals.
POSITION_COUNT = WINDOW_TOKENS + 2  # with the start and the end token
_DEFAULT_EPSILON = 1e-12  # BERT's layer normalization epsilon


class TransformerShape(NamedTuple):
    """The dimensions of a transformer encoder, and the ids of its start and end tokens."""

    pieces: int
    positions: int
    width: int
    inner_width: int
    heads: int
    layers: int
    start_id: int
    end_id: int
    epsilon: float = _DEFAULT_EPSILON  # of layer normalization


def serialize_shape(shape: TransformerShape) -> dict[str, Any]:
    """Return the `shape` object of the branch's entry in `model.json`."""
    return {
        "pieces": shape.pieces,
        "positions": shape.positions,
        "width": shape.width,
        "inner_width": shape.inner_width,
        "heads": shape.heads,
        "layers": shape.layers,
        "start_id": shape.start_id,
        "end_id": shape.end_id,
        "epsilon": shape.epsilon,
    }


def deserialize_shape(stored: Mapping[str, Any]) -> TransformerShape:
    """Invert `serialize_shape`. The values are not validated."""
    return TransformerShape(
        pieces=stored["pieces"],
        positions=stored["positions"],
        width=stored["width"],
        inner_width=stored["inner_width"],
        heads=stored["heads"],
        layers=stored["layers"],
        start_id=stored["start_id"],
        end_id=stored["end_id"],
        epsilon=stored.get("epsilon", _DEFAULT_EPSILON),
    )


def list_weight_shapes(shape: TransformerShape, author_count: int) -> list[Shape]:
    """Return the shape of each weight in stored order, which is the same in every format."""
    width = shape.width
    normalization = [(width,), (width,)]  # scale and offset
    attention = 4 * [(width, width), (width,)]  # query, key, value and output
    feedforward = [
        (width, shape.inner_width),
        (shape.inner_width,),
        (shape.inner_width, width),
        (width,),
    ]
    layer = [*attention, *feedforward, *normalization, *normalization]
    embeddings = [(shape.positions, width), (CASE_CLASS_COUNT, width), (shape.pieces, width)]
    head = [(width, author_count), (author_count,)]
    return [*embeddings, *normalization, *(shape.layers * layer), *head]


def get_expected_shapes(
    description: dict[str, Any], stored_shapes: Shapes, context: LoadContext
) -> Shapes:
    """Validate `description`, and return the shape of each required array by stored key."""
    shape = deserialize_shape(description["shape"])
    require_valid(is_integer_in_range(shape.layers, 1, len(stored_shapes)), "number of layers")
    require_valid(
        is_integer_in_range(shape.heads, 1, shape.width) and not shape.width % shape.heads,
        "number of heads",
    )
    require_valid(0 < shape.epsilon < 1, "epsilon")
    require_valid(shape.positions == POSITION_COUNT, "number of positions")
    require_valid(shape.pieces == len(context.vocabularies[VOCABULARY_KEY]), "number of pieces")
    require_valid(
        all(
            is_integer_in_range(token_id, 0, shape.pieces - 1)
            for token_id in (shape.start_id, shape.end_id)
        ),
        "ids",
    )
    tokenizer_kind = description.get("tokenizer", DEFAULT_TOKENIZER)
    require_valid(tokenizer_kind in (DEFAULT_TOKENIZER, "byte_pair", "sentencepiece"), "tokenizer")
    shapes = dict(name_weight_shapes(list_weight_shapes(shape, context.author_count)))
    if tokenizer_kind == "sentencepiece":
        shapes[SENTENCEPIECE_KEY] = stored_shapes[SENTENCEPIECE_KEY][:1]
    return shapes
