"""Types and allowed values of the `data` settings."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from iliad_cls.config.settings.fields import (
    define_choice_field,
    define_field,
    define_range_field,
    define_unconstrained_field,
)

NORMALIZATION_NAMES = ("u_v", "i_j", "diacritics", "case", "punctuation")


def _define_split_size_field(min_count: int) -> Any:
    """Return a field for a fraction below 1, or an integer of at least `min_count`."""
    return define_field(
        lambda value: (0 < value < 1) or (value >= min_count and value.is_integer()),
        "an integer number of examples, or a fraction below 1",
    )


class CorpusSize(NamedTuple):
    """The corpus statistics from which a branch's `is_applicable` decides."""

    example_count: int
    work_count: int  # or examples, where there are none
    mean_token_count: float  # of an example, on average; infinite for passages of running text


@dataclass
class DataConfig:
    """The `data` group: the corpus and its split. See conf/config.yaml and conf/data/."""

    name: str = define_choice_field("iliad", "demo", "lines", "documents", "table", "tfds")
    seed: int = define_range_field(0, 2**31 - 1)
    test_size: float = _define_split_size_field(min_count=0)
    test_path: str | None = define_unconstrained_field()
    validation_size: float = _define_split_size_field(min_count=1)
    folds: int | None = define_range_field(1, 100)
    encoding: str = define_unconstrained_field()
    passage_tokens: int = define_range_field(10, 10_000)
    text_column: str = define_unconstrained_field()
    author_column: str = define_unconstrained_field()
    work_column: str | None = define_unconstrained_field()
    # conf/config.yaml states these defaults too. They are repeated for direct construction.
    path: str | None = None
    url: str | None = None
    reference: str | None = None
    validation_path: str | None = None
    dataset: str | None = None
    normalize: list[str] = define_field(
        lambda names: set(names) <= set(NORMALIZATION_NAMES),
        f"a list of any of {', '.join(NORMALIZATION_NAMES)}",
        default_factory=list,
    )
    replacements: str | None = None
    keep_orthography: bool = False

    @classmethod
    def for_unsplit_corpus(cls, path: str, table: bool, encoding: str = "utf-8") -> "DataConfig":
        """For reading a corpus that is not to be split, without Hydra."""
        return cls(
            name="table" if table else "documents",
            seed=0,
            test_size=0,
            test_path=None,
            validation_size=0.1,
            folds=None,
            encoding=encoding,
            passage_tokens=10_000,
            text_column="text",
            author_column="author",
            work_column=None,
            path=path,
        )
