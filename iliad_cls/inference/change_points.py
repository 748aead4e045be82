"""Where a change of author lies: its prior from a text's sections, and its exact position."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.data.readers.sections import Section, select_sections
from iliad_cls.data.text import ngrams, passages
from iliad_cls.data.text.array_ops import NUMPY_OPS, to_csr_matrix
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.passages import Passage
from iliad_cls.data.text.tokenizer import TokenizedBatch, tokenize_texts
from iliad_cls.inference.predictor import Predictor, Span

_CONTEXT_TOKEN_COUNT = 6_000  # on each side of a change, to learn what tells the sides apart
_SEARCH_RADIUS_TOKENS = 1_200
_BLOCK_WORD_COUNT = 25  # the precision of a change point
_HASH_BITS = 16
_LIKELIHOOD_EXPONENT = 0.7  # The two scores of a block are correlated.


class Position(NamedTuple):
    """A point in a list of passages."""

    passage_index: int
    character: int


class SectionPrior(NamedTuple):
    """The prior for a change of author, in one list of passages.

    It is an equal mixture of a uniform distribution over the text, one over the starts of the
    outermost sections, and one over the starts of all sections.

    Attributes:
        weights: The mass at each section's start, as a multiple of the uniform mass of a passage.
        uniform_weight: The uniform part of the mixture; 1 if there are no sections.
    """

    weights: dict[Position, float]
    uniform_weight: float

    def compute_log_priors(self, passage_list: Sequence[Passage]) -> np.ndarray:
        """Return the log prior at each passage's start, relative to the mean; [passage_count]."""
        weights = np.ones(len(passage_list) + 1)
        for (index, character), weight in self.weights.items():
            is_nearer_end = 2 * character > len(passage_list[index].text)
            weights[index + is_nearer_end] += weight
        return np.log(self.uniform_weight * weights[:-1])


def _locate_line(passage_list: Sequence[Passage], line_number: int) -> Position:
    """Return the position of the first text on or after a line that is within `passage_list`."""
    index = bisect.bisect_left(passage_list, line_number, key=lambda passage: passage.last_line)
    passage = passage_list[index]
    earlier_lines = passage.text.split("\n")[: max(line_number - passage.first_line, 0)]
    return Position(index, len("\n".join(earlier_lines).rstrip()))


def build_section_prior(
    passage_list: Sequence[Passage], sections: Sequence[Section]
) -> SectionPrior:
    """Return the prior that `sections`, which may extend beyond `passage_list`, give within it."""
    line_range = (passage_list[0].first_line, passage_list[-1].last_line + 1)
    start, end = (
        bisect.bisect_left(sections, line_number, key=lambda section: section.first_line)
        for line_number in line_range
    )
    weights: dict[Position, float] = {}
    component_count = 1
    for level in (1, end - start):
        selected_sections = select_sections(sections[start:end], level)
        positions = {
            _locate_line(passage_list, section.first_line) for section in selected_sections
        }
        positions.discard(Position(0, 0))
        component_count += bool(positions)
        for position in sorted(positions):
            weights[position] = weights.get(position, 0) + len(passage_list) / len(positions)
    return SectionPrior(weights, 1 / component_count)


def _to_log_ratios(values: np.ndarray, is_before: np.ndarray) -> np.ndarray:
    """Return log likelihood ratios of two Gaussians, fitted to `values` before and after."""
    mean_before = values[is_before].mean()
    mean_after = values[~is_before].mean()
    variance = np.var(values - np.where(is_before, mean_before, mean_after)) + 1e-12
    return max(mean_before - mean_after, 0) * (values - (mean_before + mean_after) / 2) / variance


def _compute_word_log_ratios(blocks: TokenizedBatch, passage_offsets: np.ndarray) -> np.ndarray:
    """Score each block by naive Bayes between the two sides, leaving out its own passage."""
    counted = ngrams.count_ngrams(
        NUMPY_OPS, blocks.token_hashes, blocks.token_splits, max_length=2, hash_bits=_HASH_BITS
    )
    buckets, columns = np.unique(counted.columns, return_inverse=True)
    matrix = to_csr_matrix(counted._replace(columns=columns), (blocks.text_count, len(buckets)))
    counts = matrix.toarray()[:, 1:]  # Bucket 0 is not an n-gram.
    is_before = passage_offsets < 0
    side_counts = np.array([counts[is_before].sum(axis=0), counts[~is_before].sum(axis=0)])
    log_ratios = np.zeros(len(counts))
    for offset in np.unique(passage_offsets):
        is_in_passage = passage_offsets == offset
        other_counts = side_counts.copy()
        other_counts[0 if offset < 0 else 1] -= counts[is_in_passage].sum(axis=0)
        fractions = (other_counts.sum(axis=1, keepdims=True) + 1) / (other_counts.sum() + 2)
        log_rates = np.log(other_counts / fractions + 2)
        log_ratios[is_in_passage] = counts[is_in_passage] @ (log_rates[0] - log_rates[1])
    return log_ratios


def _split_blocks(
    texts: dict[int, str], prior: SectionPrior, rules: TokenizerRules
) -> dict[Position, str]:
    """Cut the passages `texts`, by index, into blocks. Each section starts a block."""
    cuts = {index: {0, len(text)} for index, text in texts.items()}
    for index, character in prior.weights:
        if index in cuts:
            cuts[index].add(character)
    blocks = {}
    for index, text in texts.items():
        for start, end in itertools.pairwise(sorted(cuts[index])):
            character = start
            for block in passages.split_passages(text[start:end], _BLOCK_WORD_COUNT, rules):
                blocks[Position(index, character)] = block
                character += len(block)
    return blocks


def refine_change_point(
    predictor: Predictor,
    passage_list: Sequence[Passage],
    *,
    bounds: Sequence[int],
    sides: Sequence[Span],
    prior: SectionPrior,
) -> Position:
    """Locate the change between two segments, as the median of its posterior.

    Each block of words is scored by the model, which knows the two authors, and by naive Bayes
    between the two segments, which knows their words.

    Args:
        predictor: Has the model.
        passage_list: Passages that include both segments.
        bounds: Where in `passage_list` the first segment starts, the second starts, and it ends.
        sides: The two segments.
        prior: For `passage_list`.
    """
    model = predictor.model
    start, middle, end = bounds
    tokens_per_passage = sum(side.token_count for side in sides) / (end - start)
    context_count = int(np.ceil(_CONTEXT_TOKEN_COUNT / tokens_per_passage))
    indices = range(max(start, middle - context_count), min(end, middle + context_count))
    texts = {index: passage_list[index].text for index in indices}
    block_texts = _split_blocks(texts, prior, model.rules)
    positions = list(block_texts)
    passage_offsets = np.array([position.passage_index for position in positions]) - middle
    is_before = passage_offsets < 0
    blocks = tokenize_texts(list(block_texts.values()), model.rules)
    first_side, second_side = predictor.predict_spans(sides).probabilities
    logits = np.array(model.calibration.passage.weights) @ model.ensemble(blocks).logits
    log_ratios = _to_log_ratios(logits @ (first_side - second_side), is_before)
    log_ratios += _to_log_ratios(_compute_word_log_ratios(blocks, passage_offsets), is_before)

    block_ends = np.cumsum(blocks.token_counts)
    boundary = blocks.token_counts[is_before].sum()
    is_near = np.abs(block_ends - boundary) <= _SEARCH_RADIUS_TOKENS
    is_near &= (block_ends > boundary / 2) & (block_ends < (boundary + block_ends[-1]) / 2)
    if not is_near.any():
        return Position(middle, 0)
    candidates = [positions[index + 1] for index in np.flatnonzero(is_near)]
    block_weight = len(texts) / len(positions)
    prior_weights = np.array([block_weight + prior.weights.get(key, 0) for key in candidates])
    log_likelihoods = _LIKELIHOOD_EXPONENT * np.cumsum(log_ratios)[is_near]
    cumulative = np.cumsum(prior_weights * np.exp(log_likelihoods - log_likelihoods.max()))
    return candidates[np.searchsorted(cumulative, cumulative[-1] / 2)]
