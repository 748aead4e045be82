"""The n-gram counts that the open-set model, the style branch and its folds share."""

from iliad_cls.data.loading import Dataset
from iliad_cls.data.text.count_cache import CountCache

_MAX_CHARACTER_COUNT = 5_000_000  # The cache takes about 26 bytes per character.


def get_count_cache(data: Dataset) -> CountCache | None:
    """Return the cache of `data`, or None if it is too large or does not consist of passages."""
    corpus = data.split.corpus
    if not corpus.has_passages:
        return None
    if sum(map(len, corpus.texts[data.split.train_validation_indices])) > _MAX_CHARACTER_COUNT:
        return None
    return data.cache.get_or_compute("count cache", CountCache)
