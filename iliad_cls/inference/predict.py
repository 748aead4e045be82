"""Attributing texts and their parts, a bounded amount of text at a time."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

from iliad_cls.common import limits, runtime
from iliad_cls.common.errors import UserError
from iliad_cls.data.inputs import Document
from iliad_cls.data.text.passages import Passage
from iliad_cls.data.text.tokenizer import chunk_by_characters
from iliad_cls.inference import questioned
from iliad_cls.inference.document import DocumentPrediction
from iliad_cls.inference.predictor import Predictor, Span
from iliad_cls.inference.questioned import QuestionedText
from iliad_cls.inference.records import LineResult, Location, Result
from iliad_cls.inference.results import build_closed_set_fields
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.open_set import decision
from iliad_cls.model.open_set.decision import OpenSetPrediction
from iliad_cls.model.open_set.model import MAX_PASSAGE_WORDS
from iliad_cls.model.serialization import format_1, format_2

LEVELS = ("document", "section", "segment", "passage", "line")
_CHUNK_CHARACTERS = 1_200_000  # read before any of it is scored
_BATCH_CHARACTERS = 100_000  # scored by one thread


@dataclass(frozen=True)
class PredictionOptions:
    """The options of `predict`. Invalid values raise `UserError`.

    Attributes:
        per: The unit of a result, one of `LEVELS`.
        stranger_prior: Prior probability that the author is none of the model's.
        threshold: The probability that a verdict of `attributed` or `unknown` needs.
        section_level: The depth of the sections, if `per` is "section".
        group_by: The column whose values define groups of rows that get one verdict each.
        exclude_shared: False only to measure a model on text that it may have seen.
    """

    per: str = "document"
    stranger_prior: float = decision.DEFAULT_STRANGER_PRIOR
    threshold: float = decision.DEFAULT_THRESHOLD
    section_level: int = 1
    group_by: str | None = None
    exclude_shared: bool = True

    def __post_init__(self) -> None:
        if self.per not in LEVELS:
            raise UserError(f"Invalid value per={self.per!r}: expected one of {', '.join(LEVELS)}.")
        decision.validate_decision_options(self.stranger_prior, self.threshold)
        if not (isinstance(self.section_level, int) and self.section_level >= 1):
            raise UserError(
                f"Invalid section level {self.section_level!r}: expected an integer of at least 1."
            )
        if self.section_level != 1 and self.per != "section":
            raise UserError(
                f"--section-level has no effect with --per {self.per}. Use --per section."
            )
        if self.group_by is None:
            return
        if not (isinstance(self.group_by, str) and self.group_by.strip()):
            raise UserError(f"Invalid --group-by {self.group_by!r}: expected a column's name.")
        if self.per != "document":
            raise UserError(
                f"--group-by gives one result for each group, and cannot be used with "
                f"--per {self.per}. Leave out one of them."
            )


def has_legacy_rules(model: Classifier) -> bool:
    """Return whether `model` was trained before readers left out other people's words."""
    return model.format_version <= format_2.FORMAT_VERSION


def _iterate_lines(documents: Iterable[Document]) -> Iterator[tuple[tuple[Document, int], str]]:
    """Yield each line's document and number, and its text."""
    for document in documents:
        if not document.is_single_text:
            yield from (((document, number), text.strip()) for number, text in document.lines)
            continue
        text = "".join(text for _, text in document.lines).strip()
        if len(text) > limits.MAX_LINE_CHARACTERS:
            raise UserError(
                f"{document.origin['source']} is longer than a line's limit of "
                f"{limits.MAX_LINE_CHARACTERS:,} characters. Attribute it per document."
            )
        yield (document, 1), text


def _predict_lines(model: Classifier, documents: Iterable[Document]) -> Iterator[LineResult]:
    for chunk in chunk_by_characters(_iterate_lines(documents), _CHUNK_CHARACTERS):
        scored = model.score_texts([text for _, text in chunk])
        rows = zip(
            chunk, scored.probabilities.tolist(), scored.has_known_word.tolist(), strict=True
        )
        for ((document, number), text), probabilities, has_known_word in rows:
            yield {
                **cast(Location, document.origin),
                "line": number,
                **build_closed_set_fields(model.authors, probabilities),
                "no_evidence": not has_known_word,
                "text": text,
            }


class _PassageInText(NamedTuple):
    text: QuestionedText
    passage: Passage
    is_first: bool
    is_last: bool


def _iterate_passages(
    model: Classifier, texts: Iterable[QuestionedText]
) -> Iterator[tuple[_PassageInText, str]]:
    """Yield each passage with its text. An empty text has one empty passage."""
    for text in texts:
        stream = text.iterate_passages(model.passage_tokens, model.rules)
        first = next(stream, Passage("", 1, 1))
        pairs = itertools.pairwise(itertools.chain([first], stream, [None]))
        for index, (passage, following) in enumerate(pairs):
            if passage is not None and not text.has_failed:
                yield _PassageInText(text, passage, index == 0, not following), passage.text


def _score_batch(
    predictor: Predictor, batch: list[tuple[_PassageInText, str]], per: str
) -> list[tuple[Span, OpenSetPrediction]]:
    """Score and predict each passage of `batch` by itself."""
    texts = [text for _, text in batch]
    tokens = predictor.tokenize_texts(texts)
    has_row_lines = batch[0][0].text.has_row_lines  # It is the same for all texts of one call.
    is_whole_text = [item.is_first and item.is_last for item, _ in batch]
    # Format 1 scores each passage as a single example.
    is_format_1 = per == "passage" and predictor.model.format_version == format_1.FORMAT_VERSION
    is_single_example = [
        (is_whole or is_format_1)
        and not (has_row_lines and "\n" in text)
        and predictor.is_single_example(text, token_count)
        for text, token_count, is_whole in zip(
            texts, tokens.token_counts, is_whole_text, strict=True
        )
    ]
    spans = predictor.score_passages(
        tokens,
        is_whole_text=is_whole_text,
        is_single_example=is_single_example,
        has_row_lines=has_row_lines,
    )
    predictions = predictor.predict_spans(spans, is_single_example)
    return [(span, predictions.select_row(index)) for index, span in enumerate(spans)]


def iterate_document_predictions(
    predictor: Predictor, texts: Iterable[QuestionedText], per: str = "document"
) -> Iterator[DocumentPrediction]:
    """Yield each of `texts` once it is finished, ready for results at the level `per`."""
    items = _iterate_passages(predictor.model, texts)
    # A passage's vector has one size however short the passage is.
    scale = min(predictor.model.passage_tokens / MAX_PASSAGE_WORDS, 1)
    for chunk in chunk_by_characters(items, int(scale * _CHUNK_CHARACTERS)):
        batches = chunk_by_characters(chunk, int(scale * _BATCH_CHARACTERS))
        scored = runtime.parallel_map(lambda batch: _score_batch(predictor, batch, per), batches)
        finished = []
        with runtime.limit_blas_threads():
            rows = zip(chunk, itertools.chain.from_iterable(scored), strict=True)
            for (item, _), (span, prediction) in rows:
                if item.is_first:
                    current = DocumentPrediction(predictor, item.text)
                current.add_passage(item.passage, span, prediction)
                if item.is_last:
                    finished.append(current)
            DocumentPrediction.finish_documents(finished)
        yield from finished


def _iterate_texts(
    documents: Iterable[Document], options: PredictionOptions
) -> Iterator[QuestionedText]:
    if options.group_by:
        yield from questioned.group_rows(documents, options.group_by)
    elif options.per == "section":
        for document in documents:
            yield from questioned.split_sections(document, options.section_level)
    else:
        yield from map(QuestionedText.from_document, documents)


def predict_documents(
    model: Classifier, documents: Iterable[Document], options: PredictionOptions
) -> Iterator[Result]:
    """Yield the results for `documents`, which are read only as far as is needed."""
    if options.per == "line":
        yield from _predict_lines(model, documents)
        return
    predictor = Predictor(model, options.stranger_prior, options.threshold)
    texts = _iterate_texts(documents, options)
    if options.exclude_shared and model.shared_passage_index:
        texts = questioned.exclude_shared_passages(texts, model.shared_passage_index)
    for prediction in iterate_document_predictions(predictor, texts, options.per):
        if options.per == "segment":
            yield from prediction.build_segment_results()
        elif options.per == "passage":
            yield from prediction.iterate_passage_results()
        else:
            yield prediction.build_document_result()
