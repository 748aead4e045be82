"""Loading a checked and split corpus, with caches shared by the runs that use it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.data import CorpusSize, DataConfig
from iliad_cls.config.settings.encoder import EncoderConfig
from iliad_cls.data import inputs
from iliad_cls.data.corpus import checks, sources
from iliad_cls.data.corpus.editions import Edition
from iliad_cls.data.corpus.examples import Corpus, compute_fingerprint, group_indices
from iliad_cls.data.corpus.splitting import Split, split_corpus
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.data.preparation import PreparedCorpus
from iliad_cls.data.text import tokenizer

Value = TypeVar("Value")

_MISSING = object()


class LruCache:
    """A least-recently-used cache of `capacity` entries, which bounds memory in a sweep."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: dict[str, Any] = {}

    def get_or_compute(self, key: object, compute: Callable[[], Value]) -> Value:
        """Return the value cached under `repr(key)`, calling `compute` on a miss."""
        cache_key = repr(key)  # Config dataclasses are not hashable.
        value = self._values.pop(cache_key, _MISSING)
        if value is _MISSING:
            value = compute()
        self._values[cache_key] = value  # Insertion order is recency order.
        for oldest_key in list(self._values)[: -self._capacity]:
            self._values.pop(oldest_key, None)  # Another thread may have removed it.
        return value


@dataclass
class Dataset:
    """A split corpus, with its check results, fingerprints and caches of derived data."""

    split: Split  # of the normalized texts
    original_corpus: Corpus  # `split.corpus` before normalization
    edition: Edition
    findings: list[checks.Finding]
    corpus_fingerprint: str
    split_fingerprint: str
    reference: Corpus | None = None  # texts by authors outside the corpus
    # Vocabularies and encoded windows are small; n-gram counts are large, so few are kept.
    cache: LruCache = field(default_factory=lambda: LruCache(24))
    ngram_count_cache: LruCache = field(default_factory=lambda: LruCache(2))

    @cached_property
    def token_counts(self) -> np.ndarray:
        """The number of tokens in each example, shape [example_count]."""
        batches = tokenizer.batch_texts(self.split.corpus.texts)
        counts = runtime.parallel_map(
            lambda batch: tokenizer.tokenize_texts(batch).token_counts, batches
        )
        return np.concatenate(list(counts))

    @cached_property
    def works_fingerprint(self) -> str | None:
        """A hash of the works and their splits, whatever the passage length; None for lines."""
        corpus = self.split.corpus
        if not corpus.has_passages:
            return None
        digest = hashlib.sha256()
        for indices in group_indices(corpus.contribution_ids):
            first = corpus.examples[indices[0]]
            is_test = bool(np.isin(indices, self.split.test_indices).any())
            is_validation = bool((self.split.assignments[indices] >= 0).any())
            is_held_out = is_test or is_validation or self.split.fold_count > 1
            text_without_spaces = "".join("".join(corpus.texts[indices]).split())
            digest.update(repr((first.author, first.work, is_test, is_held_out)).encode())
            digest.update(text_without_spaces.encode())
        return digest.hexdigest()[:16]

    @property
    def corpus_size(self) -> CorpusSize:
        """The size of the training and validation data, which selects automatic settings."""
        corpus = self.split.corpus
        indices = self.split.train_validation_indices
        work_count = len(np.unique(corpus.work_ids[indices])) if corpus.has_works else len(indices)
        mean_token_count = np.inf if corpus.has_passages else self.token_counts[indices].mean()
        return CorpusSize(len(indices), work_count, mean_token_count)

    def sample_within_token_budget(self, indices: np.ndarray, max_tokens: float) -> np.ndarray:
        """Return a subset of `indices` within `max_tokens`, balanced over authors and works.

        The folds divide the budget equally. The refit on all training data gets all of it.
        """
        is_fold = len(indices) < len(self.split.train_validation_indices)
        budget = max_tokens / self.split.fold_count if is_fold else max_tokens
        return self.split.draw_balanced_sample(indices, budget, self.token_counts)

    def fit_encoder_spec(self, config: EncoderConfig, indices: np.ndarray) -> EncoderSpec:
        """Return the cached encoder whose vocabulary is fitted on the examples at `indices`."""
        texts = self.split.corpus.texts
        return self.cache.get_or_compute(
            (config, hash(indices.tobytes())), lambda: EncoderSpec.fit(texts[indices], config)
        )

    @property
    def notes(self) -> list[str]:
        """The messages from reading and splitting that are not among `warnings`."""
        messages = self.split.corpus.notes + self.split.notes
        return [message for message in messages if message not in self.warnings]

    @property
    def warnings(self) -> list[str]:
        """The messages of the corpus checks that warn."""
        return [finding.message for finding in self.findings if finding.grade == "warn"]


def load_data(
    config: DataConfig, corpus: Corpus | None = None, *, legacy_rules: bool = False
) -> Dataset:
    """Read, check, normalize and split a corpus.

    Args:
        config: The data settings.
        corpus: A corpus to use instead of reading the one that `config` names.
        legacy_rules: Whether to read as the runs of storage formats 1 and 2 did.

    Raises:
        UserError: The corpus is unreadable, fails a check or is too small to split.
    """
    corpus = corpus or sources.read_corpus(config, legacy_rules=legacy_rules)
    prepared = PreparedCorpus(corpus, config, legacy_rules=legacy_rules)
    corpus = prepared.corpus
    findings = prepared.findings
    if findings[0].grade == "fail":
        failure = f"{config.path or config.dataset}: {findings[0].message}"
        raise UserError(" ".join([failure, *corpus.notes[:3]]))
    validation_set, test_set = sources.read_held_out_sets(config, corpus, legacy_rules=legacy_rules)
    split = split_corpus(
        prepared.normalize_corpus(corpus),
        config,
        test_set and prepared.normalize_corpus(test_set),
        validation_set=validation_set and prepared.normalize_corpus(validation_set),
    )
    original_corpus = prepared.restore_corpus(split.corpus)
    split_digest = hashlib.sha256(split.assignments.astype("<i8").tobytes())
    reference = None
    if config.reference:
        reference = sources.read_reference(config, original_corpus, legacy_rules=legacy_rules)
        reference = prepared.normalize_corpus(reference)
    examples = split.corpus.examples + (reference.examples if reference else [])
    return Dataset(
        split=split,
        original_corpus=original_corpus,
        edition=prepared.edition,
        findings=findings,
        corpus_fingerprint=compute_fingerprint(examples),
        split_fingerprint=split_digest.hexdigest()[:16],
        reference=reference,
    )


def load_table(config: DataConfig, table: Any, *, legacy_rules: bool = False) -> Dataset:
    """Check and split `table`, a DataFrame or an iterable of rows, as `load_data` does."""
    table = inputs.normalize_labelled_table(table, "data", config.text_column)
    corpus = sources.build_corpus_from_table(table, config, legacy_rules=legacy_rules)
    return load_data(config, corpus, legacy_rules=legacy_rules)
