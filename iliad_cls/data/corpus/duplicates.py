"""Detection of duplicate texts and works by 64-bit hashes of texts, sentences and lines."""

import hashlib
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

_SENTENCE_END = re.compile("[.!?;:。！？；।؟]")
_QUOTES = "\"'‘’“”"
_MIN_SENTENCE_BYTES = 40  # shorter sentences recur by chance
_MIN_LINE_CHARACTERS = 12  # so do shorter lines
_MIN_SHARED_SENTENCES = 3  # fewer may be quotations
_MAX_WORKS_PER_SENTENCE = (
    10  # a sentence in more works than this is boilerplate, not a sign of copying
)


def _strip_formatting(text: str) -> str:
    """Compose accents, and remove white space and quotation marks."""
    # Deleting the plain spaces first leaves few pieces to split and join.
    text = "".join(unicodedata.normalize("NFC", text).replace(" ", "").split())
    for quote in _QUOTES:
        if quote in text:
            text = text.replace(quote, "")
    return text


def _hash_byte_strings(byte_strings: Iterable[bytes]) -> np.ndarray:
    """Return the BLAKE2b hash of each item as int64. Saved models store these hashes."""
    digests = b"".join(hashlib.blake2b(item, digest_size=8).digest() for item in byte_strings)
    return np.frombuffer(digests, "<i8")


def hash_texts(texts: Iterable[str]) -> np.ndarray:
    """Return one hash per text, ignoring white space, quotation marks and accent composition."""
    return _hash_byte_strings(_strip_formatting(text).encode() for text in texts)


def hash_sentences(text: str) -> np.ndarray:
    """Return one hash per long sentence, invariant to line wrapping and passage boundaries."""
    sentences = map(str.encode, _SENTENCE_END.split(_strip_formatting(text)))
    return _hash_byte_strings(
        sentence for sentence in sentences if len(sentence) >= _MIN_SENTENCE_BYTES
    )


def _hash_lines(texts: Iterable[str]) -> np.ndarray:
    """Return one hash per long line of `texts`."""
    return hash_texts(
        line for text in texts for line in text.split("\n") if len(line) >= _MIN_LINE_CHARACTERS
    )


def find_duplicate_works(works: Iterable[str]) -> list[tuple[int, int]]:
    """Return the sorted index pairs of `works` that share half the shorter one's sentences."""
    works_by_sentence: dict[int, list[int]] = defaultdict(list)
    sentence_counts = []
    for work_index, work in enumerate(works):
        sentence_hashes = set(hash_sentences(work).tolist())
        sentence_counts.append(len(sentence_hashes))
        for sentence_hash in sentence_hashes:
            works_by_sentence[sentence_hash].append(work_index)
    shared_counts: Counter[tuple[int, int]] = Counter()
    for work_indices in works_by_sentence.values():
        if 1 < len(work_indices) <= _MAX_WORKS_PER_SENTENCE:
            shared_counts.update(itertools.combinations(work_indices, 2))
    pairs = []
    for (first, second), shared_count in shared_counts.items():
        shorter_count = min(sentence_counts[first], sentence_counts[second])
        if shared_count >= max(_MIN_SHARED_SENTENCES, shorter_count / 2):
            pairs.append((first, second))
    return sorted(pairs)


def build_hash_index(texts: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Build the index by which `mark_seen_texts` recognizes `texts`.

    Args:
        texts: Strings, shape [text_count].
        hashes: `hash_texts(texts)`, which callers have cached.

    Returns:
        The sorted, distinct hashes of the texts, their lines and their sentences.
    """
    sentences = (hash_sentences(text) for text in texts if len(text) > 2 * _MIN_SENTENCE_BYTES)
    lines = _hash_lines(text for text in texts if "\n" in text)
    return np.unique(np.concatenate([hashes, lines, *sentences]))


def mark_seen_texts(texts: np.ndarray, hash_index: np.ndarray) -> np.ndarray:
    """Return a mask [text_count] of `texts` in `hash_index`: whole, or most sentences or lines."""
    indexed_hashes = set(hash_index.tolist())

    def is_majority_indexed(hashes: np.ndarray) -> bool:
        return sum(value in indexed_hashes for value in hashes.tolist()) > len(hashes) / 2

    is_seen = np.isin(hash_texts(texts), hash_index)
    for index in np.flatnonzero(~is_seen):
        text = texts[index]
        if is_majority_indexed(hash_sentences(text)) or is_majority_indexed(_hash_lines([text])):
            is_seen[index] = True
    return is_seen


def compute_overlap_hashes(text: str) -> np.ndarray:
    """Return the sentence hashes of `text`, or its text hash if no sentence is long enough."""
    sentence_hashes = hash_sentences(text)
    return sentence_hashes if len(sentence_hashes) else hash_texts([text])
