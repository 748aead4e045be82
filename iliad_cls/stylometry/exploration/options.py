"""The settings of `explore`."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from iliad_cls.common.errors import UserError

# The path of a text file, or its lines.
WordSource = str | os.PathLike[str] | Iterable[str]

DEFAULT_FEATURE_COUNT = 500
MAX_FEATURE_COUNT = 20_000  # bounds the size of the frequency table
_DEFAULT_NGRAM_LENGTHS = {"words": 1, "characters": 3}
_MAX_NGRAM_LENGTH = 10
_MIN_SAMPLE_WORDS = 10


class ExplorationOptions(NamedTuple):
    """The settings of `explore`, which `iliad_cls.explore` describes."""

    words: int | None = None
    distance: str = "cosine"
    culling: float = 0
    sample: int | None = None
    features: str = "words"
    ngram: int | None = None
    word_list: WordSource | None = None
    exclude: WordSource | None = None
    no_names: bool = False
    normalize: str | Iterable[str] | None = None
    replacements: str | os.PathLike[str] | None = None
    encoding: str = "utf-8"

    @property
    def ngram_length(self) -> int:
        """`ngram`, or its default for `features`."""
        return self.ngram or _DEFAULT_NGRAM_LENGTHS[self.features]

    @property
    def max_feature_count(self) -> int:
        """`words`, or its default, which keeps all of a word list."""
        if self.words is not None:
            return self.words
        return DEFAULT_FEATURE_COUNT if self.word_list is None else MAX_FEATURE_COUNT

    @property
    def feature_name(self) -> str:
        """The plural noun for what is counted, such as "words" or "character 3-grams"."""
        if self.ngram_length == 1:
            return self.features
        return f"{self.features.removesuffix('s')} {self.ngram_length}-grams"

    def format_call(self) -> str:
        """Return a call of `iliad_cls.explore` with the options that differ from the defaults."""
        arguments = [
            f"{name}={value!r}"
            for name, value in self._asdict().items()
            if repr(value) != repr(self._field_defaults[name])
        ]
        return f"iliad_cls.explore({', '.join(['...', *arguments])})"

    def validate_values(self) -> None:
        """Raise UserError for the first invalid option."""
        if not _is_optional_integer(self.words, 2, MAX_FEATURE_COUNT):
            raise self._build_error("words", f"an integer from 2 to {MAX_FEATURE_COUNT:,}")
        if self.distance not in ("cosine", "burrows", "eder"):
            raise self._build_error("distance", "cosine, burrows or eder")
        if not 0 <= self.culling <= 100:
            raise self._build_error("culling", "a percentage, from 0 to 100")
        if not (self.sample is None or self.sample >= _MIN_SAMPLE_WORDS):
            raise self._build_error("sample", f"at least {_MIN_SAMPLE_WORDS} words")
        if self.features not in _DEFAULT_NGRAM_LENGTHS:
            raise self._build_error("features", "words or characters")
        if not _is_optional_integer(self.ngram, 1, _MAX_NGRAM_LENGTH):
            raise self._build_error("ngram", f"an integer from 1 to {_MAX_NGRAM_LENGTH}")

    def _build_error(self, name: str, expected: str) -> UserError:
        return UserError(f"Invalid value {name}={getattr(self, name)}: expected {expected}.")


def _is_optional_integer(value: object, minimum: int, maximum: int) -> bool:
    return value is None or (isinstance(value, int) and minimum <= value <= maximum)
