"""The training vocabulary, and each author's counts of the common words and marks."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.data.corpus.splitting import Split
from iliad_cls.data.text import vocabulary
from iliad_cls.data.text.characters import ALPHABETIC, CURRENT_RULES, LETTER, TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch, batch_texts, tokenize_texts

_MAX_KNOWN_WORD_COUNT = 20_000
_MIN_KNOWN_WORD_FREQUENCY = 2
_MAX_COMMON_WORD_COUNT = 500
# The common words are selected from this many of the most frequent words.
_CANDIDATE_WORD_COUNT = 3 * _MAX_COMMON_WORD_COUNT
# Size of the sample in which words are counted, which bounds the time.
_MAX_SAMPLE_CHARACTERS = 6_000_000
# A word that is capitalized in this fraction of its occurrences is treated as a name.
_MIN_NAME_FRACTION = 0.8
# Number of chunks of the corpus between which a word's rate is compared.
_CHUNK_COUNT = 120
_MAX_BURSTINESS = 0.5
_PSEUDOCOUNT = 0.5
_MIN_MARKER_Z_SCORE = 2.0  # A smaller difference between authors may be chance.
_MIN_ABSENCE_LOG_RATIO = 3.0  # An absence is reported only if it is evidence of 20 to 1.
_MAX_ABSENT_MARKER_COUNT = 3
_WORD_JOINERS = [ord("'"), ord("-")]  # between two letters
_EMOTICON_EYES = [ord(":"), ord(";"), ord("=")]
_EMOTICON_MOUTHS = [ord("("), ord(")")]


class MarkerWord(NamedTuple):
    """A common word whose rate distinguishes authors."""

    word: str
    rates: list[float]  # occurrences per 1,000 tokens, [author_count]


class TextMarker(NamedTuple):
    """A common word or mark whose count in a questioned text is evidence between authors."""

    word: str
    rates: list[float]  # occurrences per 1,000 words and marks, [author_count]
    occurrences: int  # in the text
    text_rate: float  # the same per 1,000
    log_ratio: float  # Positive if it favours the author over the others.


@functools.lru_cache(maxsize=8)
def _keep_spacing(rules: TokenizerRules) -> TokenizerRules:
    """Return `rules` without the removal of spaces around marks, which would join "said 'tis"."""
    return replace(rules, spacing_patterns={})


def _join_terms(batch: TokenizedBatch) -> TokenizedBatch:
    """Return `batch` with one token for each whole word or mark, such as "I'll", "..." or ":)"."""
    first_characters = batch.code_points[batch.token_starts]
    is_word = batch.starts_with_flag(LETTER)
    touches_next = batch.token_starts[1:] == batch.token_ends[:-1]
    left, right = first_characters[:-1], first_characters[1:]
    is_mark = ~batch.starts_with_flag(LETTER | ALPHABETIC)
    is_emoticon = np.isin(left, _EMOTICON_EYES) & np.isin(right, _EMOTICON_MOUTHS)
    joins_next = touches_next & is_mark[1:] & ((left == right) | is_emoticon)
    is_joiner = np.isin(first_characters[1:-1], _WORD_JOINERS) & is_word[:-2] & is_word[2:]
    is_joiner &= touches_next[:-1] & touches_next[1:]
    joins_next[:-1] |= is_joiner
    joins_next[1:] |= is_joiner
    return replace(
        batch,
        token_starts=np.delete(batch.token_starts, np.flatnonzero(joins_next) + 1),
        token_ends=np.delete(batch.token_ends, np.flatnonzero(joins_next)),
    )


def count_terms(
    texts: Sequence[str] | np.ndarray,
    rules: TokenizerRules = CURRENT_RULES,
    *,
    lowercase: bool = True,
) -> Counter[str]:
    """Return the total count of each whole word and mark in `texts`."""
    counts = Counter[str]()
    for text_batch in batch_texts(texts):
        batch = _join_terms(tokenize_texts(text_batch, _keep_spacing(rules)))
        hashes = batch.lowercase_token_hashes if lowercase else batch.token_hashes
        _, indices, term_counts = np.unique(hashes, return_index=True, return_counts=True)
        terms = batch.get_token_strings(indices, lowercase)
        counts.update(dict(zip(terms, term_counts.tolist(), strict=True)))
    return counts


class _TokenCounts(NamedTuple):
    """Counts of lower-cased words and marks."""

    chunks_by_author: list[list[Counter[str]]]
    total: Counter[str]
    capitalized: Counter[str]  # occurrences with a capital, of tokens longer than one character


def _count_tokens(split: Split) -> _TokenCounts:
    """Count the tokens of a balanced sample of the training and validation examples."""
    corpus = split.corpus
    text_lengths = np.array([len(text) for text in corpus.texts])
    sample = split.draw_balanced_sample(
        split.train_validation_indices, _MAX_SAMPLE_CHARACTERS, text_lengths
    )
    counts = _TokenCounts([[] for _ in corpus.authors], Counter(), Counter())
    chunks_per_author = max(_CHUNK_COUNT // len(corpus.authors), 2)
    for group in group_indices(corpus.labels[sample]):
        author_indices = sample[group]
        label = corpus.labels[author_indices[0]]
        for chunk in np.array_split(author_indices, min(len(author_indices), chunks_per_author)):
            chunk_counts = Counter[str]()
            for token, count in count_terms(corpus.texts[chunk], lowercase=False).items():
                lowered = token.lower()
                chunk_counts[lowered] += count
                counts.total[lowered] += count
                if lowered != token and len(token) > 1:
                    counts.capitalized[lowered] += count
            counts.chunks_by_author[label].append(chunk_counts)
    return counts


def _build_count_table(chunks: list[Counter[str]], words: list[str]) -> np.ndarray:
    """Return counts, shape [chunk_count, word_count + 1]. The last column counts all tokens."""
    table = np.zeros((len(chunks), len(words) + 1))
    for row, chunk in zip(table, chunks, strict=True):
        row[:-1] = [chunk[word] for word in words]
        row[-1] = chunk.total()
    return table


def _compute_burstiness(author_tables: list[np.ndarray]) -> np.ndarray:
    """Return the overdispersion of each word within authors, shape [word_count].

    This is sum((observed - expected)^2 - expected) / sum(expected^2) over all chunks, where
    `expected` follows from the author's mean rate. Its expectation is about 0 for Poisson counts.

    Args:
        author_tables: The `_build_count_table` of each author.
    """
    observed = np.vstack(author_tables)
    expected = np.vstack(
        [table[:, -1:] * table.sum(axis=0) / max(table[:, -1].sum(), 1) for table in author_tables]
    )
    excess_variance = ((observed - expected) ** 2 - expected).sum(axis=0)
    return (excess_variance / np.maximum((expected**2).sum(axis=0), 1e-9))[:-1]


@dataclass
class WordStatistics:
    """Word counts for `no_evidence` and for the marker words in reports."""

    known_words: list[str]  # in lower case, starting with the common words and marks
    counts: np.ndarray  # [author_count, common_word_count + 1]; the last for all other tokens

    @classmethod
    def fit(cls, split: Split) -> "WordStatistics":
        """Compute the statistics of the training and validation examples of `split`."""
        chunks_by_author, total, capitalized = _count_tokens(split)
        ranked_tokens = vocabulary.rank_tokens(total, _MIN_KNOWN_WORD_FREQUENCY)
        ranked_words = [token for token in ranked_tokens if token[0].isalpha()]
        known_words = ranked_words[:_MAX_KNOWN_WORD_COUNT]
        candidates = [
            word
            for word in ranked_tokens[:_CANDIDATE_WORD_COUNT]
            if capitalized[word] < _MIN_NAME_FRACTION * total[word] and not word[0].isdigit()
        ]
        author_tables = [_build_count_table(chunks, candidates) for chunks in chunks_by_author]
        author_counts = np.array([table.sum(axis=0) for table in author_tables], np.float32)

        # A word that is bursty, or that most authors never use, indicates topic and not style.
        is_stable = _compute_burstiness(author_tables) <= _MAX_BURSTINESS
        is_shared = np.count_nonzero(author_counts[:, :-1], axis=0) > len(author_counts) / 2
        common_indices = np.flatnonzero(is_stable & is_shared)[:_MAX_COMMON_WORD_COUNT]
        common_words = [candidates[index] for index in common_indices]
        common_counts = author_counts[:, common_indices]
        other_counts = np.maximum(author_counts[:, -1], 1) - common_counts.sum(axis=1)
        return cls(
            known_words=list(dict.fromkeys([*common_words, *known_words])),
            counts=np.column_stack([common_counts, other_counts]),
        )

    def _compute_z_scores(self, author: int, other_authors: np.ndarray) -> np.ndarray:
        """Return each common word's log rate ratio divided by its standard error.

        For smoothed counts a and b, the standard error is sqrt(1 / a + 1 / b). See Monroe,
        Colaresi and Quinn (2008), "Fightin' Words".
        """
        author_counts = self.counts[author] + _PSEUDOCOUNT
        other_counts = self.counts[other_authors].sum(axis=0) + _PSEUDOCOUNT
        log_ratios = np.log(author_counts / author_counts.sum() * other_counts.sum() / other_counts)
        return (log_ratios / np.sqrt(1 / author_counts + 1 / other_counts))[:-1]

    def _compute_rates(self, indices: np.ndarray) -> list[list[float]]:
        """Return the common words' rates per 1,000, shape [len(indices), author_count]."""
        token_counts = np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        return (1000 * self.counts[:, indices] / token_counts).T.tolist()

    def _select_markers(self, z_scores: np.ndarray, max_count: int) -> list[MarkerWord]:
        top_indices = np.argsort(-z_scores, kind="stable")[:max_count]
        indices = top_indices[z_scores[top_indices] > 0]
        return [
            MarkerWord(self.known_words[index], word_rates)
            for index, word_rates in zip(indices, self._compute_rates(indices), strict=True)
        ]

    def find_author_markers(self, author: int, max_count: int = 12) -> list[MarkerWord]:
        """Return the words that the author at index `author` overuses most significantly."""
        is_other_author = np.arange(len(self.counts)) != author
        return self._select_markers(self._compute_z_scores(author, is_other_author), max_count)

    def find_contrasting_markers(
        self, author: int, other_authors: list[int], max_count: int = 20
    ) -> list[MarkerWord]:
        """Return the words that best separate `author` from `other_authors`, either way."""
        z_scores = self._compute_z_scores(author, np.array(other_authors))
        return self._select_markers(np.abs(z_scores), max_count)

    def find_text_markers(
        self,
        text_counts: Mapping[str, int],
        token_count: int,
        *,
        author: int,
        other_authors: Sequence[int],
        max_count: int = 20,
    ) -> list[TextMarker]:
        """Return the common words and marks whose counts in a text are the strongest evidence.

        For n occurrences in N tokens, and rates a and b, the Poisson log likelihood ratio is
        n * log(a / b) - N * (a - b).

        Args:
            text_counts: From `count_terms`.
            token_count: N.
            author: The index of the author whose rates are a.
            other_authors: The indices of the authors whose pooled rates are b.
            max_count: Of the markers that occur in the text. A few telling absences follow them.
        """
        smoothed_counts = np.array(
            [self.counts[author], self.counts[list(other_authors)].sum(axis=0)]
        )
        smoothed_counts = smoothed_counts + _PSEUDOCOUNT
        author_rates, other_rates = (smoothed_counts / smoothed_counts.sum(axis=1)[:, None])[:, :-1]
        words = self.known_words[: len(author_rates)]
        occurrences = np.array([text_counts.get(word, 0) for word in words], np.int64)
        log_ratios = occurrences * np.log(author_rates / other_rates)
        log_ratios -= token_count * (author_rates - other_rates)
        z_scores = self._compute_z_scores(author, np.array(other_authors))
        ranked = np.argsort(-np.abs(log_ratios), kind="stable")
        ranked = ranked[np.abs(z_scores[ranked]) >= _MIN_MARKER_Z_SCORE]
        is_present = occurrences[ranked] > 0
        absent = ranked[~is_present & (np.abs(log_ratios[ranked]) >= _MIN_ABSENCE_LOG_RATIO)]
        indices = np.append(ranked[is_present][:max_count], absent[:_MAX_ABSENT_MARKER_COUNT])
        return [
            TextMarker(
                word=words[index],
                rates=rates,
                occurrences=int(occurrences[index]),
                text_rate=1000 * int(occurrences[index]) / token_count,
                log_ratio=float(log_ratios[index]),
            )
            for index, rates in zip(indices, self._compute_rates(indices), strict=True)
        ]
