"""The texts of `explore` as word ids: sampling, and Craig's Zeta."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.stylometry.exploration.word_ids import encode_word_ids
from iliad_cls.stylometry.texts import NamedText, check_text_count

_MIN_TEXT_COUNT = 3  # two principal components need three points
_ZETA_WORD_COUNT = 15  # words listed per author and direction
_MAX_ZETA_SEGMENT_WORDS = 2_000  # the customary segment length


class ZetaWords(TypedDict):
    """An author's marker words with their Zeta scores, the most extreme first."""

    preferred: list[tuple[str, float]]
    avoided: list[tuple[str, float]]


@dataclass
class WordCounts:
    """Texts, or samples of them, encoded as word ids. The first four lists are parallel."""

    names: list[str]
    authors: list[str]
    source_ids: list[int]  # equal for the samples of one text, and for identical texts
    word_ids: list[np.ndarray]  # each text's words, as indices into `spellings`
    spellings: list[str]
    is_excluded: np.ndarray  # whether each of `spellings` is left out of features and Zeta

    @classmethod
    def from_texts(
        cls,
        texts: Sequence[NamedText],
        *,
        sample_size: int | None,
        excluded_words: Set[str],
        on_message: MessageHandler,
    ) -> "WordCounts":
        """Encode `texts`, whole or as consecutive samples of `sample_size` words.

        Texts that are too short are skipped, and reported to `on_message`.

        Raises:
            UserError: There are too few or too many texts or samples.
        """
        encoded_texts, spellings = encode_word_ids([text.text for text in texts])
        is_excluded = np.array([word in excluded_words for word in spellings], bool)
        result = cls(
            names=[],
            authors=[],
            source_ids=[],
            word_ids=[],
            spellings=spellings,
            is_excluded=is_excluded,
        )
        source_id_by_content: dict[bytes, int] = {}
        skipped_names = []
        for text, word_ids in zip(texts, encoded_texts, strict=True):
            if len(word_ids) < (sample_size or 1):
                skipped_names.append(text.name)
                continue
            sample_count = len(word_ids) // sample_size if sample_size else 1
            check_text_count(
                len(result.names) + sample_count, "samples" if sample_size else "texts"
            )
            source_id = source_id_by_content.setdefault(word_ids.tobytes(), len(result.names))
            result.source_ids += [source_id] * sample_count
            result.authors += [text.author] * sample_count
            if sample_size:
                result.names += [f"{text.name}_{index + 1}" for index in range(sample_count)]
                result.word_ids += np.split(word_ids[: sample_count * sample_size], sample_count)
            else:
                result.names.append(text.name)
                result.word_ids.append(word_ids)
        if skipped_names:
            quantity = f"under {sample_size:,}" if sample_size else "no"
            on_message(f"Skipped, with {quantity} words: {format_truncated_list(skipped_names)}.")
        if len(result.names) < _MIN_TEXT_COUNT:
            remedy = (
                f"lower --sample from {sample_size:,}"
                if sample_size
                else "split them with --sample"
            )
            raise UserError(
                f"There must be at least {_MIN_TEXT_COUNT} texts to compare, not "
                f"{len(result.names)}. Add some, or {remedy}."
            )
        return result

    def rank_words(self, words: Set[str]) -> list[str]:
        """Return those of `words` that occur, by descending count and then alphabetically."""
        if not words:
            return []
        totals = sum(np.bincount(ids, minlength=len(self.spellings)) for ids in self.word_ids)
        pairs = zip(np.asarray(totals).tolist(), self.spellings, strict=True)
        sort_keys = [(-total, word) for total, word in pairs if total and word in words]
        return [word for _, word in sorted(sort_keys)]

    def _count_segments(self, author: str, segment_length: int) -> tuple[np.ndarray, int]:
        """Return how many of `author`'s segments contain each word, and the segment count."""
        occurrences = np.zeros(len(self.spellings), np.float32)
        total_segment_count = 0
        for word_ids, text_author in zip(self.word_ids, self.authors, strict=True):
            if text_author != author:
                continue
            segment_count = max(len(word_ids) // segment_length, 1)
            segments = word_ids[: segment_count * segment_length].reshape(segment_count, -1)
            sorted_ids = np.sort(segments)
            is_first_in_segment = np.diff(sorted_ids, prepend=-1) > 0
            occurrences += np.bincount(sorted_ids[is_first_in_segment], minlength=len(occurrences))
            total_segment_count += segment_count
        return occurrences, total_segment_count

    def compute_zeta(self) -> dict[str, ZetaWords]:
        """Return each author's marker words by Craig's Zeta (Craig and Kinney 2009).

        A word's score is the fraction of the author's segments that contain it, minus that
        fraction for all other authors. The result is empty with fewer than two authors.
        """
        authors = sorted({author for author in self.authors if author})
        if len(authors) < 2:
            return {}
        median_length = int(np.median([len(word_ids) for word_ids in self.word_ids]))
        segment_length = max(min(_MAX_ZETA_SEGMENT_WORDS, median_length // 2), 1)
        statistics = list(
            runtime.parallel_map(
                lambda author: self._count_segments(author, segment_length), authors
            )
        )
        total_occurrences = sum(occurrences for occurrences, _ in statistics)
        total_segment_count = sum(segment_count for _, segment_count in statistics)
        markers = {}
        for author, (occurrences, segment_count) in zip(authors, statistics, strict=True):
            other_segment_count = total_segment_count - segment_count
            other_fractions = (total_occurrences - occurrences) / other_segment_count
            scores = occurrences / segment_count - other_fractions
            scores[self.is_excluded] = 0
            ranking = np.argsort(-scores, kind="stable")
            highest = self._get_scored_words(ranking[:_ZETA_WORD_COUNT], scores)
            lowest = self._get_scored_words(ranking[::-1][:_ZETA_WORD_COUNT], scores)
            markers[author] = ZetaWords(
                preferred=[(word, score) for word, score in highest if score > 0],
                avoided=[(word, score) for word, score in lowest if score < 0],
            )
        return markers

    def _get_scored_words(self, ids: np.ndarray, scores: np.ndarray) -> list[tuple[str, float]]:
        return [(self.spellings[word_id], float(scores[word_id])) for word_id in ids]
