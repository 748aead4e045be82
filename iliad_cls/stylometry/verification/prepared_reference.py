"""A reference with all that its cases share, computed once."""

import functools

import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.model.open_set import scorer
from iliad_cls.stylometry.verification import reference_model
from iliad_cls.stylometry.verification.atypicality import AtypicalityScale
from iliad_cls.stylometry.verification.ratio_calibration import RatioCalibration
from iliad_cls.stylometry.verification.reference import (
    ReferenceCorpus,
)
from iliad_cls.stylometry.verification.reference_model import (
    ReferenceModel,
)
from iliad_cls.stylometry.verification.trials import TrialLengths, TrialRunner

_CACHED_REFERENCE_COUNT = 4  # Each takes about 100 MB.


class PreparedReference:
    """A `ReferenceModel` with its trials and its scale of atypicality."""

    def __init__(self, model: ReferenceModel, name: str) -> None:
        self.model = model
        self.atypicality = AtypicalityScale(model)
        self._name = name
        self._trial_runner = TrialRunner(model)
        self._fit_calibration = functools.lru_cache(256)(self._fit_uncached_calibration)

    def _fit_uncached_calibration(
        self, lengths: TrialLengths, excluded_authors: frozenset[int]
    ) -> RatioCalibration:
        trials = self._trial_runner.run_trials(lengths).exclude_authors(excluded_authors)
        if len(np.unique(trials.is_same_author)) < 2:
            raise UserError(
                f"{self._name} is too small a reference to draw trials from. Add authors."
            )
        return RatioCalibration.fit(trials)

    def get_calibration(
        self, word_counts: tuple[int, int], excluded_authors: frozenset[int]
    ) -> RatioCalibration:
        """Return the calibration for a known and a questioned text of `word_counts`."""
        lengths = self._trial_runner.choose_lengths(*word_counts)
        return self._fit_calibration(lengths, excluded_authors)


class ReferenceCache:
    """Prepares the corpus `reference` on demand, for each passage length and set of folds."""

    def __init__(self, reference: ReferenceCorpus) -> None:
        self.reference = reference
        self._scorer = scorer.get_default_scorer()
        self._max_passage_words = reference_model.find_max_passage_words(self.reference)
        self._prepared_references: dict[tuple[int, tuple[str, ...]], PreparedReference] = {}

    def prepare_reference(self, known_word_count: int, folds: tuple[str, ...]) -> PreparedReference:
        """Return the reference with `folds`, in passages that suit the known text's length."""
        passage_words = reference_model.choose_passage_words(
            self._max_passage_words, known_word_count
        )
        cache = self._prepared_references
        if (passage_words, folds) not in cache:
            if len(cache) == _CACHED_REFERENCE_COUNT:
                del cache[next(iter(cache))]
            model = ReferenceModel(
                self.reference,
                self._scorer,
                passage_words=passage_words,
                normalizer=TextNormalizer(folds),
            )
            cache[passage_words, folds] = PreparedReference(model, self.reference.name)
        return cache[passage_words, folds]
