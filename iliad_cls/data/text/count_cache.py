"""The n-gram counts of a corpus's texts, kept so that several models count each text once."""

from collections.abc import Hashable, Sequence

import numpy as np

from iliad_cls.data.text.array_ops import SparseCounts

_MAX_STORED_COUNT = np.iinfo(np.uint16).max


class CountCache:
    """Counts by feature set and text. All its users must tokenize by the same rules."""

    def __init__(self) -> None:
        self._rows: dict[tuple[Hashable, str], tuple[np.ndarray, np.ndarray]] = {}

    def find_counts(self, feature_set: Hashable, texts: Sequence[str]) -> SparseCounts | None:
        """Return a row for each of `texts`, or None unless all are stored."""
        if not (len(texts) and all((feature_set, text) in self._rows for text in texts)):
            return None
        columns, values = zip(*(self._rows[feature_set, text] for text in texts), strict=True)
        return SparseCounts(
            rows=np.repeat(np.arange(len(texts), dtype=np.int32), [*map(len, columns)]),
            columns=np.concatenate(columns),
            values=np.concatenate(values, dtype=np.int32),
        )

    def store_counts(
        self, feature_set: Hashable, texts: Sequence[str], counts: SparseCounts
    ) -> None:
        """Store `counts`, which has a row for each of `texts`, unless one is too large."""
        if counts.values.max(initial=0) > _MAX_STORED_COUNT:
            return
        values = counts.values.astype(np.uint16)
        bounds = counts.rows.searchsorted(np.arange(len(texts) + 1, dtype=np.int32)).tolist()
        for text, start, end in zip(texts, bounds[:-1], bounds[1:], strict=True):
            self._rows[feature_set, text] = (counts.columns[start:end], values[start:end])
