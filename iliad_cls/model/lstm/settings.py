"""The settings under `model.lstm`."""

from dataclasses import dataclass
from pathlib import Path

from iliad_cls.common.errors import UserError
from iliad_cls.common.limits import MAX_WINDOW_TOKENS
from iliad_cls.config.settings.data import CorpusSize
from iliad_cls.config.settings.fields import (
    define_choice_field,
    define_field,
    define_range_field,
    define_subset_field,
    define_unconstrained_field,
)

# Outside these bounds the LSTM received no ensemble weight in the benchmarks.
_MAX_MEAN_TOKEN_COUNT = 60
_MIN_EXAMPLE_COUNT = 8_000


@dataclass
class Settings:
    """Architecture and regularization of the LSTM. The defaults are in `conf/`."""

    cell: str = define_choice_field("lstm", "gru")
    window_tokens: int | None = define_range_field(1, MAX_WINDOW_TOKENS)
    vectors: str | None = define_unconstrained_field()
    embedding_size: int = define_range_field(1, 2048)
    units: int = define_range_field(1, 2048)
    layers: int = define_range_field(1, 8)
    bidirectional: bool = define_unconstrained_field()
    pooling: list[str] = define_subset_field("max", "sum", "mean", "last")
    dense: list[int] = define_field(
        lambda widths: all(1 <= width <= 4096 for width in widths), "a list of widths up to 4,096"
    )
    subwords: bool = define_unconstrained_field()
    token_dropout: float = define_range_field(0, 0.95)
    dropout: float = define_range_field(0, 0.95)
    members: int = define_range_field(1, 32)

    def validate_combination(self) -> None:
        """Raise `UserError` unless `vectors` is None, or a file of width `embedding_size`."""
        if self.vectors is None:
            return
        from iliad_cls.data import word_vectors  # Reading a config must not import NumPy.

        width = word_vectors.read_vector_width(Path(self.vectors).expanduser())
        if width != self.embedding_size:
            raise UserError(
                f"The vectors in {self.vectors} have width {width}, but model.lstm.embedding_size "
                f"is {self.embedding_size}. Add model.lstm.embedding_size={width}."
            )

    def is_applicable(self, size: CorpusSize) -> bool:
        """Return whether there are many short examples; otherwise its ensemble weight is zero."""
        return (
            size.mean_token_count < _MAX_MEAN_TOKEN_COUNT
            and size.example_count >= _MIN_EXAMPLE_COUNT
        )
