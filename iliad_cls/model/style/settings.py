"""The views and the config schema of the style branch."""

from dataclasses import dataclass
from typing import NamedTuple

from iliad_cls.config.settings.data import CorpusSize
from iliad_cls.config.settings.fields import (
    define_positive_field,
    define_range_field,
    define_subset_field,
    define_unconstrained_field,
)


class StyleView(NamedTuple):
    """One feature set of the style branch."""

    ngram_view: str  # the n-grams that it counts, from `data.text.views`
    prior_weight: float  # in the ensemble
    is_topical: bool = False  # whether it uses TF-IDF in place of z-scores


VIEWS = {
    "characters": StyleView("characters", 1.0),
    "letters": StyleView("letters", 1.0),
    "words": StyleView("words", 1.0),
    "vocabulary": StyleView("vocabulary", 1.0),
    "endings": StyleView("endings", 1.0),
    "function": StyleView("function", 1.0),
    "frequent": StyleView("frequent", 1.0),
    "skeleton": StyleView("skeleton", 0.5),
    "distorted": StyleView("distorted", 0.5),
    "shapes": StyleView("shapes", 0.5),
    "subject": StyleView("words", 0.5, is_topical=True),
    "subject_characters": StyleView("characters", 0.5, is_topical=True),
}
DEFAULT_VIEWS = [
    "characters",
    "letters",
    "vocabulary",
    "frequent",
    "function",
    "distorted",
    "shapes",
    "subject",
]
# In shorter examples, the frequencies of common n-grams are too noisy.
_MIN_MEAN_TOKEN_COUNT = 60
# With this many works, the corpus shows which views carry over better than any pretraining does.
_MAX_SCORER_WORK_COUNT = 200


@dataclass
class Settings:
    """The `model.style` settings; see `conf/model/style.yaml`."""

    views: list[str] | None = define_subset_field(*VIEWS)
    commonest_words: int | None = define_range_field(1, 100_000)
    names: bool = define_unconstrained_field()
    punctuation: bool = define_unconstrained_field()
    features: int = define_range_field(1, 1_000_000)
    ridge: float = define_positive_field()
    passages: int = define_range_field(10)
    scorer_works: int = define_range_field(0)

    def is_applicable(self, size: CorpusSize) -> bool:
        """Return whether the examples are long enough for this branch."""
        return size.mean_token_count >= _MIN_MEAN_TOKEN_COUNT

    def compute_ensemble_weight(self, size: CorpusSize) -> float:
        """Return the ensemble's part in `probabilities`; the open-set scorer has the remainder.

        A model that is restricted to some features has it all, since the scorer sees every feature.
        """
        is_restricted = self.views or self.commonest_words or not (self.names and self.punctuation)
        if (
            is_restricted
            or size.work_count >= _MAX_SCORER_WORK_COUNT
            or not self.is_applicable(size)
        ):
            return 1.0
        return size.work_count / (size.work_count + self.scorer_works)
