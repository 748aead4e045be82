"""The steps of `explore` before any distance: read, normalize, encode and count."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.data.normalization import load_normalizer
from iliad_cls.stylometry.exploration import features, word_lists
from iliad_cls.stylometry.exploration.options import ExplorationOptions
from iliad_cls.stylometry.exploration.word_counts import WordCounts
from iliad_cls.stylometry.texts import NamedText, read_texts


class CountedCorpus(NamedTuple):
    """Encoded texts, with the frequencies of their selected features."""

    word_counts: WordCounts
    features: list[str]
    frequencies: np.ndarray  # [text_count, feature_count]
    proper_names: list[str]  # excluded by `no_names`, most frequent first
    normalization_summary: str
    notes: list[str]


class CorpusCounter:
    """Reads the texts in `source` and the files that `options` name.

    Raises:
        UserError: An option or an input is invalid.
    """

    def __init__(self, source: Any, options: ExplorationOptions) -> None:
        options.validate_values()
        self._options = options
        self._normalizer = load_normalizer(
            options.normalize, options.replacements, options.encoding
        )
        self._listed_ngrams = word_lists.read_listed_features(options, self._normalizer)
        self._excluded_words = word_lists.read_excluded_words(options, self._normalizer)
        self._notes: list[str] = []
        self._texts = read_texts(source, options.encoding, self._notes.append)

    def _find_proper_names(self) -> set[str]:
        if not self._options.no_names:
            return set()
        names = word_lists.find_proper_names((text.text for text in self._texts), self._normalizer)
        if not names:
            self._notes.append(
                "--no-names found no word that is capitalized in mid-sentence. List the names in "
                "--exclude."
            )
        return names

    def _normalize_texts(self) -> Sequence[NamedText]:
        contents = self._normalizer.normalize_texts(text.text for text in self._texts)
        pairs = zip(self._texts, contents, strict=True)
        return [text._replace(text=content) for text, content in pairs]

    def count_features(self) -> CountedCorpus:
        """Encode the texts and compute their frequency table."""
        proper_names = self._find_proper_names()
        word_counts = WordCounts.from_texts(
            self._normalize_texts(),
            sample_size=self._options.sample,
            excluded_words=self._excluded_words | proper_names,
            on_message=self._notes.append,
        )
        feature_names, frequencies = features.compute_frequencies(
            word_counts,
            self._options,
            listed_ngrams=self._listed_ngrams,
            on_message=self._notes.append,
        )
        return CountedCorpus(
            word_counts=word_counts,
            features=feature_names,
            frequencies=frequencies,
            proper_names=word_counts.rank_words(proper_names),
            normalization_summary=self._normalizer.format_summary(),
            notes=self._notes,
        )
