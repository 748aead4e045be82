"""The evidence behind a verdict: along the text, and word by word."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError
from iliad_cls.data.corpus.shared_passages import SharedPassage, filter_shared_lines
from iliad_cls.data.inputs import Document
from iliad_cls.data.text import passages, vocabulary
from iliad_cls.data.text.passages import NumberedLine
from iliad_cls.data.text.tokenizer import chunk_by_characters, tokenize_texts
from iliad_cls.inference import predict, questioned, rolling
from iliad_cls.inference.predictor import Predictor
from iliad_cls.inference.questioned import QuestionedText
from iliad_cls.inference.records import VerdictResult
from iliad_cls.inference.rolling import RollingAttribution
from iliad_cls.model import word_statistics
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.ensemble import ViewScores
from iliad_cls.model.open_set.decision import DEFAULT_STRANGER_PRIOR, DEFAULT_THRESHOLD
from iliad_cls.model.word_statistics import TextMarker

_CONTEXT_TOKENS = 24  # Maximum occlusion context, which keeps the cost linear in text length.
_MAX_SHADED_WORDS = 5_000  # on a page, which bounds the browser's layout time
_UNSHADED_CHUNK_WORDS = 500  # The remaining text is laid out lazily in chunks of this size.
_MAX_AUTHORS_SHOWN = 5  # Columns of the marker table.
_CONTRASTED_AUTHOR_COUNT = 2  # The markers contrast the likeliest author with this many others.
_CONTEXT_BATCH_SIZE = 1_000  # Bounds the memory of the occluded variants.
_COUNTING_CHUNK_CHARACTERS = 100_000
_MAX_GROUP_COUNT = 100  # Each has a chart, which takes a moment to draw.


@dataclasses.dataclass(frozen=True)
class ExplanationOptions:
    """The options of `explain`. Invalid values raise `UserError`.

    Attributes:
        stranger_prior: As for `predict`.
        threshold: As for `predict`.
        section_level: The depth of the sections that are listed and drawn.
        group_by: As for `predict`. Without it, all the rows of a table are one group.
        window: Words in the chart's window, or None for a default.
        step: Words by which it slides, or None for a default.
    """

    stranger_prior: float = DEFAULT_STRANGER_PRIOR
    threshold: float = DEFAULT_THRESHOLD
    section_level: int = 1
    group_by: str | None = None
    window: int | None = None
    step: int | None = None

    def __post_init__(self) -> None:
        self.get_section_options()
        predict.PredictionOptions(group_by=self.group_by)
        rolling.validate_window_options(self.window, self.step)

    def get_section_options(self) -> predict.PredictionOptions:
        """Return the options with which `predict` gives the results for the sections."""
        return predict.PredictionOptions(
            per="section",
            stranger_prior=self.stranger_prior,
            threshold=self.threshold,
            section_level=self.section_level,
        )


class LocatedResult(NamedTuple):
    """The result for a segment or a section."""

    result: VerdictResult
    word_offset: int  # words before it


class Explanation(NamedTuple):
    """A prediction for one text, with its evidence. No part includes the shared passages."""

    result: VerdictResult
    segments: list[LocatedResult]
    sections: list[LocatedResult]  # empty unless there are several
    shared_passages: list[SharedPassage]
    word_count: int
    top_author_indices: list[int]  # in order of descending probability
    markers: list[TextMarker]
    words: list[str]  # the shaded words, with their leading white space
    weights: np.ndarray  # [len(words)] effect on the predicted author's margin
    unshaded_chunks: list[str]  # the text after `words`
    rolling: RollingAttribution | None  # None if there are no words


class _StoredText(NamedTuple):
    """A text that has been read into memory, shared passages and all."""

    text: QuestionedText
    lines: list[NumberedLine]


def _compute_occlusion_weights(
    model: Classifier, contexts: list[list[str]], result: VerdictResult
) -> np.ndarray:
    """Return each word's leave-one-out effect on the predicted author's margin.

    The margin is that author's logit minus the probability-weighted mean of the other logits.

    Args:
        model: The model whose calibrated ensemble scores the contexts.
        contexts: Consecutive spans of the text, each a list of words.
        result: The prediction for the whole text.

    Returns:
        margin(context) - margin(context without the word), shape [word_count].
    """
    probabilities = np.array(list(result["probabilities"].values()))
    author_index = int(probabilities.argmax())
    # Each other author is weighted by their fraction of the remaining probability.
    contrast = -np.maximum(probabilities, 1e-300)
    contrast[author_index] = 0
    contrast /= -contrast.sum()
    contrast[author_index] = 1
    ensemble = model.calibration.passage
    weights = [np.zeros(0)]
    for start in range(0, len(contexts), _CONTEXT_BATCH_SIZE):
        batch = contexts[start : start + _CONTEXT_BATCH_SIZE]
        variants = []
        for words in batch:
            variants += ["".join(words[:index] + words[index + 1 :]) for index in range(len(words))]
            variants.append("".join(words))
        logits = model.score_texts(variants).scores.logits
        # One length for all, since it is the evidence that is compared and not the confidence.
        margins = (
            ensemble.compute_logits(ViewScores(logits, np.full(len(logits), _CONTEXT_TOKENS)))
            @ contrast
        )
        variant_ends = np.cumsum([len(words) + 1 for words in batch])
        weights += [
            context_margins[-1] - context_margins[:-1]
            for context_margins in np.split(margins, variant_ends[:-1])
        ]
    return np.concatenate(weights)


def _store_texts(texts: Iterable[QuestionedText], source_name: str) -> list[_StoredText]:
    """Read `texts` into memory, and stop as soon as they exceed a limit."""
    stored_texts: list[_StoredText] = []
    word_count = 0
    for text in texts:
        if len(stored_texts) == _MAX_GROUP_COUNT:
            raise UserError(
                f"{source_name} has more than the limit of {_MAX_GROUP_COUNT} groups for one page. "
                "Explain some of its rows, or use `predict --group-by`."
            )
        stored_texts.append(_StoredText(text, []))
        for chunk in chunk_by_characters(text.lines, _COUNTING_CHUNK_CHARACTERS):
            stored_texts[-1].lines.extend(chunk)
            word_count += passages.count_words("".join(line for _, line in chunk))
            if word_count > limits.MAX_EXPLAINED_TOKENS:
                raise UserError(
                    f"{source_name} has more than the limit of {limits.MAX_EXPLAINED_TOKENS:,} "
                    "words. Explain a part of it."
                )
    return stored_texts if word_count else []


def _find_markers(
    model: Classifier, text: str, top_author_indices: Sequence[int]
) -> list[TextMarker]:
    """Return the words and marks of `text` that best tell its likeliest author from the next."""
    counts = word_statistics.count_terms([text], model.rules)
    token_count = counts.total()
    has_token_statistics = predict.has_legacy_rules(model)
    if has_token_statistics:
        # Such a model counted the parts of "I'll" as words, so omit what is mostly a part.
        token_counts = vocabulary.count_tokens([text], model.rules, lowercase=True)
        token_count = token_counts.total()
        for term, count in counts.items():
            counts[term] = token_counts[term] if 2 * count > token_counts[term] else 0
    markers = model.word_statistics.find_text_markers(
        counts,
        token_count,
        author=top_author_indices[0],
        other_authors=top_author_indices[1 : 1 + _CONTRASTED_AUTHOR_COUNT],
    )
    return [marker for marker in markers if marker.occurrences or not has_token_statistics]


def _locate_segments(
    model: Classifier, text: str, word_offsets: Sequence[int], segments: list[VerdictResult]
) -> list[LocatedResult]:
    """Convert the token offset of each of `segments` to a word offset in `text`."""
    if len(segments) == 1:
        return [LocatedResult(segments[0], 0)]
    words = [text[start:end] for start, end in itertools.pairwise(word_offsets)]
    token_ends = np.cumsum(tokenize_texts(words, model.rules).token_counts)
    offsets = np.searchsorted(token_ends, [segment["first_token"] for segment in segments])
    return [*map(LocatedResult, segments, offsets.tolist())]


def _predict_sections(
    model: Classifier,
    stored: _StoredText,
    *,
    line_word_offsets: Sequence[int],
    options: ExplanationOptions,
) -> list[LocatedResult]:
    """Return the result for each section, given the number of words before each line."""
    if len(stored.text.sections) < 2:
        return []
    document = _SectionedDocument({}, stored.lines, sections=list(stored.text.sections))
    section_results = predict.predict_documents(model, [document], options.get_section_options())
    line_numbers = [line_number for line_number, _ in stored.lines]
    return [
        LocatedResult(
            result, line_word_offsets[bisect.bisect_left(line_numbers, result["first_line"])]
        )
        for result in cast(Iterable[VerdictResult], section_results)
    ]


class _SectionedDocument(Document):
    """A document whose sections have been found already."""

    def iterate_lines(self) -> Iterator[NumberedLine]:
        return iter(self.lines)


def _explain_text(
    model: Classifier, stored: _StoredText, options: ExplanationOptions, shaded_word_count: int
) -> Explanation:
    """Predict the author of one text, and shade at most `shaded_word_count` of its words."""
    questioned_text = stored.text
    lines = stored.lines
    if model.shared_passage_index:
        shared_passages = questioned_text.shared_passages
        lines = list(filter_shared_lines(lines, model.shared_passage_index, shared_passages))
    questioned_text.lines = lines
    predictor = Predictor(model, options.stranger_prior, options.threshold)
    (prediction,) = predict.iterate_document_predictions(predictor, [questioned_text])
    result = prediction.build_document_result()
    probabilities = np.array(list(result["probabilities"].values()))
    top_author_indices = np.argsort(-probabilities, kind="stable")[:_MAX_AUTHORS_SHOWN].tolist()

    text = "".join(line for _, line in lines)
    word_offsets = [0, *passages.find_word_ends(text, model.rules).tolist()]
    line_offsets = np.cumsum([0, *(len(line) for _, line in lines)])
    line_word_offsets = np.searchsorted(word_offsets[1:], line_offsets, side="right").tolist()
    rolling_attribution = None
    if len(word_offsets) > 1:
        rolling_attribution = rolling.compute_rolling_attribution(
            predictor,
            text,
            word_offsets,
            window=options.window,
            step=options.step,
            has_row_lines=questioned_text.has_row_lines,
        )
    shaded_end = word_offsets[: shaded_word_count + 1][-1]
    context_word_count = min(model.calibration.window_word_count, _CONTEXT_TOKENS)
    contexts = [
        passages.split_passages(passage, 1, model.rules)
        for passage in passages.split_passages(text[:shaded_end], context_word_count, model.rules)
    ]
    return Explanation(
        result=result,
        segments=_locate_segments(model, text, word_offsets, prediction.build_segment_results()),
        sections=_predict_sections(
            model, stored, line_word_offsets=line_word_offsets, options=options
        ),
        shared_passages=questioned_text.shared_passages,
        word_count=len(word_offsets) - 1,
        top_author_indices=top_author_indices,
        markers=_find_markers(model, text, top_author_indices),
        words=[word for context in contexts for word in context],
        weights=_compute_occlusion_weights(model, contexts, result),
        unshaded_chunks=passages.split_passages(
            text[shaded_end:], _UNSHADED_CHUNK_WORDS, model.rules
        ),
        rolling=rolling_attribution,
    )


def explain_documents(
    model: Classifier, documents: Iterable[Document], options: ExplanationOptions
) -> list[Explanation]:
    """Predict the author of a document, or of each group of a table's rows, with the evidence.

    Args:
        model: The trained model.
        documents: Those of one file: a document, or the rows of a table.
        options: The options of `explain`.

    Returns:
        An explanation for each text; none if there are no words, or if reading failed.

    Raises:
        UserError: If there are too many words or groups, or if `options.group_by` is no column.
    """
    remaining_documents = iter(documents)
    first_document = next(remaining_documents, None)
    if first_document is None:
        return []
    texts: Iterable[QuestionedText] = [QuestionedText.from_document(first_document)]
    if options.group_by or "row" in first_document.origin:
        all_documents = itertools.chain([first_document], remaining_documents)
        texts = questioned.group_rows(all_documents, options.group_by)
    stored_texts = _store_texts(texts, source_name=first_document.origin["source"])
    return [
        _explain_text(model, stored, options, _MAX_SHADED_WORDS // len(stored_texts))
        for stored in stored_texts
        if not stored.text.has_failed
    ]
