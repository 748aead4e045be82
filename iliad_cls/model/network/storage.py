"""The window length and the stored weight names of the network branches."""

from collections.abc import Sequence

from iliad_cls.model.base import Shape, Shapes

WINDOW_TOKENS = 48  # A longer text is split into equal windows, which keeps the cost linear.
_CHARACTER_WINDOW_TOKENS = 256  # about as much text as `WINDOW_TOKENS` words


def format_weight_key(member_index: int, weight_index: int) -> str:
    """Return the key of a weight within its branch's arrays in `weights.npz`."""
    return f"{member_index}/{weight_index}"


def name_weight_shapes(weight_shapes: Sequence[Shape], member_count: int = 1) -> Shapes:
    """Map each stored key to its shape, given one member's `weight_shapes` in Keras order."""
    return {
        format_weight_key(member_index, weight_index): shape
        for member_index in range(member_count)
        for weight_index, shape in enumerate(weight_shapes)
    }


def get_default_window_tokens(encoder_kind: str) -> int:
    """Return the window length for the tokens of `encoder_kind`."""
    return _CHARACTER_WINDOW_TOKENS if encoder_kind == "character" else WINDOW_TOKENS
