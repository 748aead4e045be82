"""The low-latency paths for one text give exactly the results of a batch."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from iliad_cls.data.text import ngrams
from iliad_cls.data.text.array_ops import NUMPY_OPS


@given(st.lists(st.integers(4, 9) | st.integers(-(2**63), 2**63 - 1), max_size=200))
def test_single_text_equals_its_row_of_a_batch(units):
    weights = np.random.default_rng(0).normal(size=(2**10, 3)).astype(np.float32)
    results = []
    for splits in ([0, len(units)], [0, len(units), len(units)]):
        counts = ngrams.count_ngrams(
            NUMPY_OPS,
            np.array(units, np.int64),
            np.array(splits),
            max_length=5,
            hash_bits=10,
            max_skip=2,
        )
        features = counts._replace(values=np.log1p(counts.values, dtype=np.float32))
        text_count = len(splits) - 1
        results.append(
            [
                counts.columns[counts.rows == 0],
                counts.values[counts.rows == 0],
                NUMPY_OPS.sum_rows(features.values, features.rows, text_count)[0],
                NUMPY_OPS.sparse_matmul(features, text_count, weights)[0],
            ]
        )
    np.testing.assert_equal(*results)
