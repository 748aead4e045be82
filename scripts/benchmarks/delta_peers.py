"""Peer implementations of Delta: delta_peers.py METHOD DIRECTORY."""

import sys
from pathlib import Path


def compute_scipy_delta(paths):
    """Return the Ward linkage of Cosine Delta on the 500 most frequent words of `paths`."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist
    from scipy.stats import zscore
    from sklearn.feature_extraction.text import CountVectorizer

    counts = CountVectorizer(input="filename", token_pattern=r"[^\W\d_]+").fit_transform(paths)
    top_word_indices = counts.sum(axis=0).A1.argsort()[-500:]
    frequencies = counts[:, top_word_indices].toarray() / counts.sum(axis=1).A
    return linkage(pdist(zscore(frequencies, ddof=1), "cosine"), "ward")


def compute_faststylometry_delta(paths):
    """Return Burrows's Delta between all `paths`, on the 500 most frequent words."""
    from faststylometry import Corpus, calculate_burrows_delta, tokenise_remove_pronouns_en

    corpus = Corpus()
    for path in paths:
        corpus.add_book(path.stem, path.stem, path.read_text("utf-8-sig"))
    corpus.tokenise(tokenise_remove_pronouns_en)
    return calculate_burrows_delta(corpus, corpus, vocab_size=500)


if __name__ == "__main__":
    methods = {"plain": compute_scipy_delta, "faststylometry": compute_faststylometry_delta}
    methods[sys.argv[1]](sorted(Path(sys.argv[2]).glob("*.txt")))
