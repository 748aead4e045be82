"""Grouped train, validation and test splits, including cross-validation folds."""

import dataclasses
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.corpus.examples import (
    Corpus,
    compute_balanced_weights,
    draw_balanced_indices,
    factorize_keys,
    group_indices,
)

# An example's assignment is one of these, or the index of the fold that validates on it.
TRAIN = -1
TEST = -2
UNUSED = -3

_BLOCK_EXAMPLES = 100  # validation lines are contiguous, since adjacent lines are correlated
_CROSS_VALIDATION_EXAMPLES = 8_000  # below this, a single validation set is too noisy
_FIVE_FOLD_CHARACTERS = 2_000_000  # above this, 3 folds replace 5 to bound the training time


@dataclass
class Split:
    """The assignment of a corpus's examples to training, validation folds and test."""

    corpus: Corpus
    assignments: np.ndarray  # [example_count] TRAIN, TEST, UNUSED or a fold index
    group_ids: np.ndarray  # [example_count] the work or contiguous block
    notes: list[str]
    has_given_validation_set: bool = False  # by data.validation_path or a TFDS dataset

    @property
    def fold_count(self) -> int:
        """The number of validation folds; 1 for a single hold-out set."""
        return int(self.assignments.max()) + 1

    @property
    def test_indices(self) -> np.ndarray:
        """The indices of the test examples."""
        return np.flatnonzero(self.assignments == TEST)

    @property
    def train_validation_indices(self) -> np.ndarray:
        """The indices of the training and validation examples together."""
        return np.flatnonzero(self.assignments >= TRAIN)

    @property
    def has_multiple_works_per_author(self) -> bool:
        """Whether the median author has more than one work outside the test set."""
        indices = self.train_validation_indices
        _, first_positions = np.unique(self.corpus.contribution_ids[indices], return_index=True)
        work_counts = np.bincount(self.corpus.labels[indices[first_positions]])
        return bool(np.median(work_counts) > 1)

    @cached_property
    def span_ids(self) -> np.ndarray:
        """The id of each example's (group, author) pair, which is one continuous text."""
        return factorize_keys(
            zip(self.group_ids.tolist(), self.corpus.labels.tolist(), strict=True)
        )

    def train(self, fold: int = 0) -> np.ndarray:
        """Return the indices of the training examples of `fold`."""
        return np.flatnonzero((self.assignments >= TRAIN) & (self.assignments != fold))

    def get_validation_indices(self, fold: int = 0) -> np.ndarray:
        """Return the indices of the validation examples of `fold`."""
        return np.flatnonzero(self.assignments == fold)

    def compute_sample_weights(self, indices: np.ndarray) -> np.ndarray:
        """Return author-balanced weights with mean 1 for the examples at `indices`."""
        return compute_balanced_weights(
            self.corpus.labels[indices], self.corpus.contribution_ids[indices]
        )

    def draw_balanced_sample(
        self, indices: np.ndarray, budget: float, sizes: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a subset of `indices` that is balanced over authors and works.

        Args:
            indices: The candidate examples.
            budget: Maximum total size of the subset.
            sizes: Size of every example of the corpus, shape [example_count]; by default 1.
        """
        if sizes is None:
            sizes = np.ones(len(self.assignments))
        positions = draw_balanced_indices(
            labels=self.corpus.labels[indices],
            works=self.corpus.contribution_ids[indices],
            sizes=sizes[indices],
            budget=budget,
        )
        return indices[positions]

    def format_summary(self) -> str:
        """Return a sentence that states the size of each split and the grouping."""
        test = (
            f"{len(self.test_indices):,} for the test" if len(self.test_indices) else "no test set"
        )
        unit = "passages" if self.corpus.has_passages else "examples"
        method = "by work" if self.corpus.has_works else "in contiguous blocks"
        if self.has_given_validation_set:
            method = "as given"
        if self.fold_count > 1:
            return (
                f"{len(self.train_validation_indices):,} {unit} in {self.fold_count} folds "
                f"{method}, and {test}."
            )
        return (
            f"{len(self.train()):,} {unit} for training, "
            f"{len(self.get_validation_indices()):,} for validation {method}, and {test}."
        )


def _convert_to_fraction(size: float, example_count: int) -> float:
    """Convert `size`, a fraction if below 1 and else a count, to a fraction of `example_count`."""
    return size if size < 1 else size / example_count


def _select_groups(groups: list[np.ndarray], target_count: float, force: bool) -> list[np.ndarray]:
    """Greedily select some, never all, of `groups` to total about `target_count` examples.

    If `force`, the first group is selected whatever its size.
    """
    selected: list[np.ndarray] = []
    for group in groups:
        leaves_a_group = len(selected) < len(groups) - 1
        approaches_target = len(group) <= 2 * target_count - 1
        if leaves_a_group and (approaches_target or (force and not selected)):
            selected.append(group)
            target_count -= len(group)
    return selected


def _shuffle_groups(groups: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    return [groups[index] for index in rng.permutation(len(groups))]


def _partition_indices(indices: np.ndarray, ids: np.ndarray) -> list[np.ndarray]:
    """Partition the example `indices` by their value in `ids` [example_count]."""
    return [indices[positions] for positions in group_indices(ids[indices])]


def _select_test_examples(
    corpus: Corpus, unit_ids: np.ndarray, test_size: float, rng: np.random.Generator
) -> np.ndarray:
    """Select whole units for the test set, stratified by author.

    Args:
        corpus: The examples.
        unit_ids: Id of each example's indivisible unit, a work or a set of equal texts.
        test_size: A fraction if below 1, else an example count.
        rng: Source of the random order.

    Returns:
        A mask of the test examples, shape [example_count].
    """
    example_count = len(corpus.examples)
    if test_size >= example_count:
        raise UserError(
            f"data.test_size={test_size:g} leaves nothing of {example_count:,} examples to train "
            "on. Lower it."
        )
    is_test = np.zeros(example_count, bool)
    if not test_size:
        return is_test
    fraction = _convert_to_fraction(test_size, example_count)
    # One sorted array with offsets avoids allocating an array for each of many units.
    sorted_indices = np.argsort(unit_ids, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(np.bincount(unit_ids))])

    def get_unit_indices(example_index: int) -> np.ndarray:
        unit_id = unit_ids[example_index]
        return sorted_indices[offsets[unit_id] : offsets[unit_id + 1]]

    if corpus.has_works:
        remaining_counts = np.bincount(corpus.labels)
        for author_indices in group_indices(corpus.labels):
            works = _shuffle_groups(_partition_indices(author_indices, unit_ids), rng)
            candidates = [work for work in works if not is_test[work[0]]]
            target_count = fraction * len(author_indices) - is_test[author_indices].sum()
            # With only two works, a small fraction must not remove one from training.
            force = len(candidates) == len(works) and len(works) > 2
            for work in _select_groups(candidates, target_count, force):
                unit_indices = get_unit_indices(work[0])
                counts = np.bincount(corpus.labels[unit_indices], minlength=len(remaining_counts))
                if (counts < remaining_counts).all():  # Every co-author must keep an example.
                    is_test[unit_indices] = True
                    remaining_counts -= counts
        return is_test

    cumulative_target = 0.0  # Accumulated over authors, so that rounding errors cancel.
    for author_indices in group_indices(corpus.labels):
        cumulative_target += fraction * len(author_indices)
        missing_count = min(round(cumulative_target) - int(is_test.sum()), len(author_indices) - 2)
        for example_index in rng.permutation(author_indices):
            if missing_count <= 0:
                break
            unit_indices = get_unit_indices(example_index)
            if len(unit_indices) <= missing_count and not is_test[example_index]:
                is_test[unit_indices] = True
                missing_count -= len(unit_indices)
    return is_test


def _choose_fold_count(corpus: Corpus, indices: np.ndarray) -> int:
    """Return the default number of folds for the training and validation `indices`."""
    if not corpus.has_works and len(indices) >= _CROSS_VALIDATION_EXAMPLES:
        return 1
    character_count = sum(map(len, corpus.texts[indices]))
    return 5 if character_count < _FIVE_FOLD_CHARACTERS else 3


def _split_into_blocks(
    indices: np.ndarray, *, is_single_work: bool, fold_count: int, validation_fraction: float
) -> list[np.ndarray]:
    """Split one author's `indices` into contiguous blocks, which substitute for works.

    A single work gets one block per fold. Lines without works get at least two per fold.
    """
    blocks_per_fold = 1 if is_single_work else 2
    if fold_count > 1:
        block_count = blocks_per_fold * fold_count
    else:
        block_count = round(blocks_per_fold / validation_fraction)
    if not is_single_work:
        block_count = max(block_count, len(indices) // _BLOCK_EXAMPLES)
    return np.array_split(indices, min(len(indices), max(block_count, 2)))


def _assign_validation_folds(
    split: Split, unit_ids: np.ndarray, config: DataConfig, rng: np.random.Generator
) -> None:
    """Assign each author's works or blocks to validation folds, modifying `split` in place."""
    corpus = split.corpus
    indices = split.train_validation_indices
    fold_count = config.folds or _choose_fold_count(corpus, indices)
    validation_fraction = _convert_to_fraction(config.validation_size, len(indices))
    if fold_count == 1 and validation_fraction >= 1:
        raise UserError(
            f"data.validation_size={config.validation_size:g} leaves nothing of {len(indices):,} "
            "examples to train on. Lower it."
        )
    fold_sizes = np.zeros(fold_count)
    block_ids = itertools.count(unit_ids.max() + 1)
    single_work_authors = []
    works = _partition_indices(indices, unit_ids) if corpus.has_works else []
    work_by_id = {int(unit_ids[work[0]]): work for work in works}
    is_assigned = np.zeros(len(unit_ids), bool)
    for author_indices in _partition_indices(indices, corpus.labels):
        groups = []
        if corpus.has_works:
            groups = [work_by_id[key] for key in np.unique(unit_ids[author_indices]).tolist()]
        # A work that is shared with another author is never divided.
        is_single_work = len(groups) == 1 and len(groups[0]) == len(author_indices)
        if is_single_work:
            single_work_authors.append(corpus.examples[author_indices[0]].author)
        if is_single_work or not corpus.has_works:
            groups = _split_into_blocks(
                author_indices,
                is_single_work=is_single_work,
                fold_count=fold_count,
                validation_fraction=validation_fraction,
            )
            for group in groups:
                split.group_ids[group] = next(block_ids)

        # A work that is shared with an earlier author is already assigned.
        unassigned = _shuffle_groups([group for group in groups if not is_assigned[group[0]]], rng)
        author_assignments = split.assignments[author_indices]
        existing_folds = author_assignments[author_assignments >= 0]
        for group in unassigned:
            is_assigned[group] = True
        if fold_count == 1:
            target_count = validation_fraction * len(author_indices) - len(existing_folds)
            for group in _select_groups(unassigned, target_count, force=len(existing_folds) == 0):
                split.assignments[group] = 0
        elif len(groups) > 1:
            # Round-robin, from the fold with the least by this author, then the smallest.
            fold_order = np.lexsort([fold_sizes, np.bincount(existing_folds, minlength=fold_count)])
            for group, fold in zip(unassigned, itertools.cycle(fold_order)):
                split.assignments[group] = fold
                fold_sizes[fold] += len(group)
    if single_work_authors:
        split.notes.append(
            f"Only one work to learn from by {format_truncated_list(single_work_authors)}: it is "
            "validated on blocks of itself, so their scores are optimistic, or missing. Add "
            "another work."
        )


def _propagate_first_assignments(assignments: np.ndarray, text_ids: np.ndarray) -> np.ndarray:
    """Return `assignments` with each training or validation text assigned like its first copy."""
    indices = np.flatnonzero(assignments >= TRAIN)
    _, first_positions, inverse = np.unique(
        text_ids[indices], return_index=True, return_inverse=True
    )
    propagated = assignments.copy()
    propagated[indices] = assignments[indices][first_positions][inverse]
    return propagated


def _resolve_repeated_texts(split: Split, text_ids: np.ndarray) -> None:
    """Keep equal texts in one fold, by dropping or moving later copies in place."""
    corpus = split.corpus
    if corpus.has_works:
        # Moving a copy would divide its work, so it is dropped if its author has other text.
        is_repeat = _propagate_first_assignments(split.assignments, text_ids) != split.assignments
        retained_labels = corpus.labels[~is_repeat & (split.assignments >= TRAIN)]
        has_other_text = np.bincount(retained_labels, minlength=len(corpus.authors)) > 0
        split.assignments[is_repeat & has_other_text[corpus.labels]] = UNUSED
    split.assignments = _propagate_first_assignments(split.assignments, text_ids)


def _append_held_out_set(corpus: Corpus, held_out_set: Corpus, role: str) -> Corpus:
    """Return `corpus` plus the examples by its authors in its "validation" or "test" set."""
    known_authors = set(corpus.authors)
    examples = [example for example in held_out_set.examples if example.author in known_authors]
    notes = list(dict.fromkeys(corpus.notes + held_out_set.notes))
    unknown_authors = sorted(set(held_out_set.authors) - known_authors)
    if unknown_authors:
        author_list = format_truncated_list(unknown_authors)
        if not examples:
            raise UserError(
                f"No author of data.{role}_path ({author_list}) is in the corpus "
                f"({format_truncated_list(corpus.authors)}). Give them the same names in both."
            )
        notes.append(f"Excluded from the {role} set, since the corpus lacks them: {author_list}.")
    if corpus.has_passages:  # Equal file names in two directories need not be one work.
        examples = [example._replace(work=f"{role}/{example.work}") for example in examples]
    return dataclasses.replace(corpus, examples=corpus.examples + examples, notes=notes)


def _merge_duplicate_works(corpus: Corpus) -> np.ndarray:
    """Return each example's work id, in which the copies of a work share one (union-find)."""
    work_ids = corpus.work_ids
    parents = np.arange(work_ids.max() + 1)

    def find_root(work_id: int) -> int:
        while parents[work_id] != work_id:
            parents[work_id] = parents[parents[work_id]]
            work_id = parents[work_id]
        return work_id

    for first, second in corpus.duplicate_work_pairs:
        parents[find_root(work_ids[second])] = find_root(work_ids[first])
    return np.array([find_root(work_id) for work_id in range(len(parents))])[work_ids]


def _exclude_overlap(split: Split, role: str, text_ids: np.ndarray, unit_ids: np.ndarray) -> None:
    """Mark as UNUSED, in place, examples that share a text or document with a held-out set.

    Args:
        split: The assignments so far.
        role: "test", or "validation" for a validation set that the user gives.
        text_ids: Equal for equal texts, shape [example_count].
        unit_ids: Equal within a work and its copies, shape [example_count].
    """
    corpus = split.corpus
    is_held_out = split.assignments == (TEST if role == "test" else 0)
    is_candidate = (split.assignments >= TRAIN) & ~is_held_out
    shares_work = np.isin(unit_ids, unit_ids[is_held_out]) & is_candidate
    shares_text = np.isin(text_ids, text_ids[is_held_out]) & is_candidate
    split.assignments[shares_text] = UNUSED
    if corpus.has_passages:
        split.assignments[shares_work] = UNUSED
    elif corpus.has_works and shares_work.any():
        split.notes.append(
            f"data.{role}_path shares works with the corpus: its score is optimistic."
        )
    training_labels = set(corpus.labels[split.assignments == TRAIN])
    missing_authors = [
        author for label, author in enumerate(corpus.authors) if label not in training_labels
    ]
    if missing_authors:
        raise UserError(
            f"All text by {format_truncated_list(missing_authors)} is in the {role} set too, so "
            f"none is left to train on. Give a {role} set of other text."
        )


def _group_into_blocks(split: Split) -> None:
    """Group each author's training and validation examples, separately, in contiguous blocks."""
    block_ids = itertools.count(split.group_ids.max() + 1)
    for indices in (split.train(), split.get_validation_indices()):
        for author_indices in _partition_indices(indices, split.corpus.labels):
            block_count = max(2, len(author_indices) // _BLOCK_EXAMPLES)
            for block in np.array_split(author_indices, min(block_count, len(author_indices))):
                split.group_ids[block] = next(block_ids)


def _prepare_given_validation_set(split: Split, text_ids: np.ndarray, unit_ids: np.ndarray) -> None:
    """Separate the validation set that the user gives from the training text, in place."""
    split.has_given_validation_set = True
    _exclude_overlap(split, "validation", text_ids, unit_ids)
    corpus = split.corpus
    if not corpus.has_works:
        _group_into_blocks(split)
    validated_labels = set(corpus.labels[split.get_validation_indices()])
    missing_authors = [
        author for label, author in enumerate(corpus.authors) if label not in validated_labels
    ]
    if missing_authors:
        raise UserError(
            f"The validation set has no text by {format_truncated_list(missing_authors)}, apart "
            "from any in the test set. Calibration needs every author: add some, or choose "
            "cross-validation with data.folds."
        )


def split_corpus(
    corpus: Corpus,
    config: DataConfig,
    test_set: Corpus | None = None,
    *,
    validation_set: Corpus | None = None,
) -> Split:
    """Split `corpus`, keeping equal texts together, and the parts and copies of a work.

    Args:
        corpus: The labelled examples.
        config: Supplies `seed`, `test_size`, `validation_size` and `folds`.
        test_set: Test examples to append, instead of drawing them from `corpus`.
        validation_set: Validation examples to append, instead of drawing them from `corpus`.

    Raises:
        UserError: Too little text remains for training or validation.
    """
    rng = np.random.default_rng(config.seed)
    combined = corpus
    assignments = np.full(len(corpus.examples), TRAIN)
    for role, held_out_set, assignment in (
        ("validation", validation_set, 0),
        ("test", test_set, TEST),
    ):
        if held_out_set:
            combined = _append_held_out_set(combined, held_out_set, role)
            appended_count = len(combined.examples) - len(assignments)
            assignments = np.append(assignments, np.full(appended_count, assignment))
    text_ids = factorize_keys(combined.text_hashes.tolist())
    unit_ids = _merge_duplicate_works(combined) if combined.has_works else text_ids
    if not test_set:
        # What the validation set shares with the corpus is no candidate for the test set.
        candidates = np.flatnonzero(~np.isin(unit_ids, unit_ids[assignments == 0]))
        if validation_set:
            examples = [combined.examples[index] for index in candidates]
            corpus = dataclasses.replace(corpus, examples=examples)
        if len(candidates):
            is_test = _select_test_examples(corpus, unit_ids[candidates], config.test_size, rng=rng)
            assignments[candidates[is_test]] = TEST
    split = Split(combined, assignments=assignments, group_ids=unit_ids.copy(), notes=[])
    _exclude_overlap(split, "test", text_ids, unit_ids)
    if validation_set:
        _prepare_given_validation_set(split, text_ids, unit_ids)
    else:
        _assign_validation_folds(split, unit_ids, config=config, rng=rng)
        _resolve_repeated_texts(split, text_ids)

    is_validation = split.assignments >= 0
    if not is_validation.any():
        raise UserError("There is too little distinct text to hold any out. Add more.")
    # A tiny corpus may leave a fold empty, so the folds are renumbered consecutively.
    _, folds = np.unique(split.assignments[is_validation], return_inverse=True)
    split.assignments[is_validation] = folds
    if config.test_size and not len(split.test_indices):
        split.notes.append(
            f"There is too little text for a test set of data.test_size={config.test_size:g}."
        )
    unused_count = np.count_nonzero(split.assignments == UNUSED)
    if unused_count:
        split.notes.append(f"Excluded {unused_count:,} examples that repeat text in another split.")
    return split
