"""The `model.ngram` settings."""

from dataclasses import dataclass

from iliad_cls.config.settings.data import CorpusSize
from iliad_cls.config.settings.fields import (
    define_positive_field,
    define_range_field,
    define_subset_field,
    define_unconstrained_field,
)


@dataclass
class Settings:
    """Hyperparameters of the n-gram branch. None derives a value from the corpus.

    Attributes:
        characters: Maximum length of a character n-gram.
        words: Maximum length of a word n-gram.
        skips: Maximum number of words between the two words of a skip-bigram.
        min_texts: Minimum document frequency of a feature.
        views: The linear models to fit.
        lean: Whether the default for `views` is the smaller set.
        cost: The SVM parameter C.
        smoothing: Additive smoothing of the naive Bayes counts.
        iterations: Number of iterations of the SVM solver.
    """

    characters: int | None = define_range_field(1, 8)
    words: int | None = define_range_field(1, 5)
    skips: int | None = define_range_field(0, 4)
    min_texts: int = define_range_field(1)
    views: list[str] | None = define_subset_field("tfidf", "zscore", "nbsvm", "bayes")
    lean: bool = define_unconstrained_field()
    cost: float = define_positive_field()
    smoothing: float = define_positive_field()
    iterations: int = define_range_field(1, 1000)

    def is_applicable(self, size: CorpusSize) -> bool:
        """Return whether texts are short, or works too many for the `style` branch alone."""
        return size.mean_token_count < 200 or size.work_count > 4_000
