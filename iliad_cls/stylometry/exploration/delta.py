"""Delta distances between texts, hierarchical clustering and principal component analysis."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

from iliad_cls.common import runtime

DISTANCE_TITLES = {"cosine": "Cosine Delta", "burrows": "Burrows's Delta", "eder": "Eder's Delta"}
_CONSENSUS_TREE_COUNT = 9  # odd, so that a majority vote has no ties
_MIN_DEVIATION = 1e-15  # a smaller standard deviation is rounding error


def compute_z_scores(frequencies: np.ndarray) -> np.ndarray:
    """Standardize each column of `frequencies` [text_count, word_count]; constant ones become 0."""
    deviations = frequencies.std(axis=0, ddof=1)
    scales = np.where(deviations > _MIN_DEVIATION, deviations, np.inf)
    return (frequencies - frequencies.mean(axis=0)) / scales


def compute_distances(frequencies: np.ndarray, kind: str) -> np.ndarray:
    """Compute the Delta distance between each pair of texts, from z-scores of n words.

    Args:
        frequencies: Relative frequencies, most frequent word first, shape [text_count, n].
        kind: "burrows" for the mean absolute difference (Burrows 2002); "eder" to weight it by
            (n - rank + 1) / n; "cosine" for the cosine distance (Smith and Aldridge 2011).

    Returns:
        A symmetric matrix, shape [text_count, text_count].
    """
    z_scores = compute_z_scores(frequencies)
    text_count, word_count = frequencies.shape
    if kind == "cosine":
        if not z_scores.any():  # All texts are identical.
            return np.zeros((text_count, text_count))
        distances = np.nan_to_num(distance.pdist(z_scores, "cosine"), nan=1).clip(0)
        return distance.squareform(distances)
    weights = np.arange(word_count, 0, -1) / word_count if kind == "eder" else 1
    return distance.squareform(distance.pdist(z_scores * weights, "cityblock") / word_count)


class ClusterNode(NamedTuple):
    """A dendrogram node: one text, or a cluster of child nodes."""

    text_indices: tuple[int, ...]
    children: tuple["ClusterNode", ...] = ()
    height: float = 0.0
    support: float | None = None  # in a consensus tree, the fraction of trees with this cluster


def cluster_texts(distances: np.ndarray) -> list[ClusterNode]:
    """Return the nodes of Ward's clustering of `distances` [text_count, text_count], root last."""
    nodes = [ClusterNode((index,)) for index in range(len(distances))]
    linkage = hierarchy.linkage(distance.squareform(distances), "ward")
    for left_index, right_index, height, _ in linkage:
        left = nodes[int(left_index)]
        right = nodes[int(right_index)]
        text_indices = left.text_indices + right.text_indices
        nodes.append(ClusterNode(text_indices, children=(left, right), height=float(height)))
    return nodes


def build_consensus_tree(frequencies: np.ndarray, kind: str) -> tuple[ClusterNode, list[int]]:
    """Build the majority-rule consensus of trees that use from 20% to 100% of the words.

    Args:
        frequencies: As for `compute_distances`, shape [text_count, word_count].
        kind: As for `compute_distances`.

    Returns:
        The root, and the number of words used by each tree.
    """
    text_count, word_count = frequencies.shape
    grid = np.linspace(max(word_count / 5, 1), word_count, _CONSENSUS_TREE_COUNT)
    word_counts = np.unique(grid.round().astype(int)).tolist()
    tree_count = len(word_counts)
    votes: Counter[frozenset[int]] = Counter()
    for count in word_counts:
        nodes = cluster_texts(compute_distances(frequencies[:, :count], kind))
        votes.update(frozenset(node.text_indices) for node in nodes)
    majority_clusters = [
        cluster for cluster, count in votes.items() if count > tree_count / 2 and len(cluster) > 1
    ]
    # Majority clusters are nested or disjoint, so merging from the smallest yields a tree.
    root_by_text = {index: ClusterNode((index,)) for index in range(text_count)}
    for cluster in sorted(majority_clusters, key=len):
        roots = [root_by_text[index] for index in sorted(cluster)]
        # Deduplicate by identity, since hashing a node traverses its subtree.
        children = tuple({id(root): root for root in roots}.values())
        node = ClusterNode(
            text_indices=tuple(index for child in children for index in child.text_indices),
            children=children,
            height=1 + max(child.height for child in children),
            support=votes[cluster] / tree_count,
        )
        root_by_text.update(dict.fromkeys(cluster, node))
    return root_by_text[0]._replace(support=None), word_counts


class PrincipalComponents(NamedTuple):
    """The first two principal components."""

    coordinates: np.ndarray  # [text_count, 2]
    loadings: np.ndarray  # [word_count, 2] each word's correlation with each component
    explained_variance_ratios: np.ndarray  # [2]


def compute_principal_components(frequencies: np.ndarray) -> PrincipalComponents:
    """Compute the PCA of `frequencies` [text_count, word_count], by SVD of their z-scores."""
    z_scores = compute_z_scores(frequencies)
    with runtime.limit_blas_threads():
        left_vectors, singular_values, right_vectors = np.linalg.svd(z_scores, full_matrices=False)
    components = right_vectors[:2]
    scales = singular_values[:2]
    # The solver's signs are arbitrary: make each component's largest loading positive.
    signs = np.sign(components[[0, 1], np.abs(components).argmax(axis=1)])
    return PrincipalComponents(
        coordinates=left_vectors[:, :2] * scales * signs,
        loadings=components.T * scales * signs / np.sqrt(len(frequencies) - 1),
        explained_variance_ratios=scales**2 / max((singular_values**2).sum(), 1e-12),
    )
