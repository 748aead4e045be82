"""One text: its passages, the segments that they make, and results that agree at each level."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.shared_passages import SharedPassage
from iliad_cls.data.readers import sections
from iliad_cls.data.text.passages import Passage
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.inference import change_points, results, segments
from iliad_cls.inference.change_points import Position
from iliad_cls.inference.predictor import Predictor, Span, join_spans
from iliad_cls.inference.questioned import QuestionedText, format_opening
from iliad_cls.inference.records import VerdictResult
from iliad_cls.inference.segments import Run
from iliad_cls.model.open_set.decision import OpenSetPrediction

# Passages are divided into segments this many at a time, which bounds memory and keeps time linear.
_MAX_BUFFERED_PASSAGES = 300
_BASE_PASSAGE_COUNT = 40  # in the longest texts on which `segments.CONSTANTS` were chosen
_CONTEXT_REASON = "the text around it does not bear that out"


class _PassageRecord(NamedTuple):
    first_line: int
    last_line: int
    token_offset: int  # tokens before it
    span: Span  # without its vector
    prediction: OpenSetPrediction


class _SegmentStart(NamedTuple):
    token_offset: int  # tokens before it
    first_line: int
    previous_last_line: int  # on which the segment before it ends
    opening: str


def _limit_by_context(
    prediction: OpenSetPrediction, context: np.ndarray
) -> OpenSetPrediction | None:
    """Lower a passage's likeliest outcome to its probability in `context`, but not below a half.

    Args:
        prediction: For the passage alone.
        context: The lowest probability of each outcome in the segments that overlap the passage.

    Returns:
        The limited prediction, or None if it is within the limit already.
    """
    joint = prediction.joint
    outcome = joint.argmax()
    limit = max(context[outcome], 0.501)  # It stays the likeliest, even of two.
    if joint[outcome] <= limit:
        return None
    others = joint.copy()
    others[:-1] += 1e-30  # They may all be 0.
    others[outcome] = 0
    joint = others * (1 - limit) / others.sum()
    joint[outcome] = limit
    return OpenSetPrediction.from_joint(joint)


def _choose_buffer_cut(starts: Sequence[int], passage_count: int) -> int:
    """Return an index in the last fifth of a full buffer that is far from segments' `starts`."""
    candidates = np.arange(passage_count * 4 // 5, passage_count)
    return int(candidates[np.abs(candidates[:, None] - [*starts, passage_count]).min(1).argmax()])


@dataclass
class DocumentPrediction:
    """Collects the passages of `text`, and gives its results after `finish_documents`."""

    predictor: Predictor
    text: QuestionedText
    _records: list[_PassageRecord] = field(default_factory=list)
    _token_count: int = 0
    _buffered_passages: list[Passage] = field(default_factory=list)
    _buffered_spans: list[Span] = field(default_factory=list)
    _starts: list[_SegmentStart] = field(default_factory=list)
    _runs: list[Run] = field(default_factory=list)  # whose `start` is an index of `_starts`
    _run_predictions: list[OpenSetPrediction] = field(default_factory=list)

    def add_passage(self, passage: Passage, span: Span, prediction: OpenSetPrediction) -> None:
        """Append the text's next `passage`."""
        if len(self._buffered_passages) == _MAX_BUFFERED_PASSAGES:
            self._segment_buffer(is_final=False)
        record = _PassageRecord(
            first_line=passage.first_line,
            last_line=passage.last_line,
            token_offset=self._token_count,
            span=span._replace(vector=None),
            prediction=prediction,
        )
        self._records.append(record)
        self._token_count += span.token_count
        self._buffered_passages.append(passage)
        self._buffered_spans.append(span)

    def _append_segment(self, position: Position, run: Run) -> None:
        """Record that the segment `run` starts at `position` in the buffer."""
        buffer_index, character = position
        index = len(self._records) - len(self._buffered_passages) + buffer_index
        passage = self._buffered_passages[buffer_index]
        head = passage.text[:character]
        tail = passage.text[character:].lstrip()
        token_offset = self._records[index].token_offset
        previous_last_line = self._records[index - 1].last_line
        if head:
            token_offset += int(tokenize_texts([head], self.predictor.model.rules).token_counts[0])
            previous_last_line = passage.first_line + head.count("\n")
        following_texts = [item.text for item in self._buffered_passages[buffer_index + 1 :][:1]]
        start = _SegmentStart(
            token_offset=token_offset,
            first_line=passage.last_line - tail.count("\n"),
            previous_last_line=previous_last_line,
            opening=format_opening(" ".join([tail, *following_texts])),
        )
        self._runs.append(run._replace(start=len(self._starts)))
        self._starts.append(start)

    def _segment_buffer(self, *, is_final: bool) -> None:
        """Divide the buffer into segments. Unless `is_final`, its end waits for more context."""
        passage_list = self._buffered_passages
        spans = self._buffered_spans
        prior = change_points.build_section_prior(passage_list, self.text.sections)
        joint = np.array([record.prediction.joint for record in self._records[-len(spans) :]])
        # A long text has more boundaries at which chance can suggest a change.
        length_factor = min(len(self._records), _MAX_BUFFERED_PASSAGES) / _BASE_PASSAGE_COUNT
        log_priors = prior.compute_log_priors(passage_list) - np.log(max(length_factor, 1))
        runs = segments.find_segments(self.predictor, spans, joint, log_priors)
        bounds = [*(run.start for run in runs), len(spans)]
        cut = len(spans) if is_final else _choose_buffer_cut(bounds[:-1], len(spans))
        for index, run in enumerate(runs):
            if run.start >= cut:
                break
            position = Position(run.start, 0)
            if index and not self.text.has_row_lines:  # Those passages start with a row.
                position = change_points.refine_change_point(
                    self.predictor,
                    passage_list,
                    bounds=bounds[index - 1 : index + 2],
                    sides=[runs[index - 1].span, run.span],
                    prior=prior,
                )
            if position.passage_index >= cut:
                position = Position(run.start, 0)
            is_cut = bounds[index + 1] > cut
            span = join_spans(spans[run.start : cut]) if is_cut else run.span
            self._append_segment(position, run._replace(span=span))
        del passage_list[:cut]
        del spans[:cut]

    def _settle_segments(self) -> None:
        """Find the final segments, after the last passage."""
        if len(self._records) == 1:  # Most rows of a table: all is known already.
            self._append_segment(Position(0, 0), Run(0, self._buffered_spans[0], log_prior=0))
            self._run_predictions = [self._records[0].prediction]
            return
        has_several_buffers = bool(self._runs)
        if not has_several_buffers and self._token_count < 2 * segments.MIN_SEGMENT_TOKEN_COUNT:
            self._append_segment(Position(0, 0), Run(0, join_spans(self._buffered_spans), 0))
            return
        self._segment_buffer(is_final=True)
        if has_several_buffers:
            self._runs = segments.merge_runs(self.predictor, self._runs)
            self._starts = [self._starts[run.start] for run in self._runs]

    @staticmethod
    def finish_documents(documents: Sequence["DocumentPrediction"]) -> None:
        """Settle and predict the segments of `documents`, which have all their passages.

        They share one call of the scorer, whose fixed cost exceeds that of a short text.
        """
        for document in documents:
            document._settle_segments()
        unpredicted = [document for document in documents if not document._run_predictions]
        if not unpredicted:
            return
        spans = [run.span for document in unpredicted for run in document._runs]
        rows = unpredicted[0].predictor.predict_spans(spans)
        predictions = map(rows.select_row, range(len(spans)))
        for document in unpredicted:
            document._run_predictions = list(itertools.islice(predictions, len(document._runs)))

    def _count_segment_tokens(self) -> list[int]:
        offsets = [*(start.token_offset for start in self._starts), self._token_count]
        return [end - start for start, end in itertools.pairwise(offsets)]

    def _assign_shared_passages(self, first_lines: Sequence[int]) -> list[list[SharedPassage]]:
        """Return the shared passages in each of the parts that start on `first_lines`."""
        passages_by_part: list[list[SharedPassage]] = [[] for _ in first_lines]
        for passage in self.text.shared_passages:
            index = max(bisect.bisect_right(first_lines, passage.first_line) - 1, 0)
            passages_by_part[index].append(passage)
        return passages_by_part

    def build_document_result(self) -> VerdictResult:
        """Return the one result for the whole text."""
        predictor = self.predictor
        whole = join_spans([run.span for run in self._runs])
        if len(self._runs) == 1:
            fields = results.build_verdict_fields(predictor, self._run_predictions[0], whole)
        elif predictor.model.open_set:
            joint = np.array([prediction.joint for prediction in self._run_predictions])
            fields = results.build_segmented_fields(
                predictor, joint, token_counts=self._count_segment_tokens(), whole=whole
            )
        else:  # A model of format 1 or 2 keeps the probabilities that it always gave.
            prediction = predictor.predict_spans([whole]).select_row(0)
            fields = results.build_verdict_fields(predictor, prediction, whole)
            if fields["verdict"] != "uncertain":
                fields["verdict"] = "uncertain"
                fields["reason"] = results.MIXED_REASON
        results.report_shared_passages(fields, self.text.shared_passages)
        return {**self.text.location, **fields}

    def build_segment_results(self) -> list[VerdictResult]:
        """Return a result for each span by one author."""
        innermost_sections = sections.select_sections(self.text.sections, len(self.text.sections))
        last_lines = [start.previous_last_line for start in self._starts[1:]]
        last_lines.append(self._records[-1].last_line)
        token_counts = self._count_segment_tokens()
        shared_passages = self._assign_shared_passages([start.first_line for start in self._starts])
        segment_results: list[VerdictResult] = []
        for index, start in enumerate(self._starts):
            span = self._runs[index].span._replace(token_count=token_counts[index])
            fields = results.build_verdict_fields(
                self.predictor, self._run_predictions[index], span
            )
            results.report_shared_passages(fields, shared_passages[index])
            section = sections.find_section(innermost_sections, start.first_line)
            result: VerdictResult = {
                **self.text.location,
                "segment": index + 1,
                "first_line": start.first_line,
                "last_line": last_lines[index],
                "first_token": start.token_offset + 1,
                "last_token": start.token_offset + token_counts[index],
                "section": section.name if section else None,
                "opening": start.opening,
                **fields,
            }
            segment_results.append(result)
        return segment_results

    def iterate_passage_results(self) -> Iterator[VerdictResult]:
        """Yield a result for each passage, none of which contradicts its segment."""
        joints = np.array([prediction.joint for prediction in self._run_predictions])
        segment_offsets = [start.token_offset for start in self._starts]
        shared_passages = self._assign_shared_passages([item.first_line for item in self._records])
        for index, record in enumerate(self._records):
            last_token = record.token_offset + max(record.span.token_count - 1, 0)
            first = bisect.bisect_right(segment_offsets, record.token_offset)
            last = bisect.bisect_right(segment_offsets, last_token)
            fields = results.build_verdict_fields(self.predictor, record.prediction, record.span)
            limited = _limit_by_context(record.prediction, joints[first - 1 : last].min(axis=0))
            if limited and self.predictor.model.open_set:
                had_verdict = fields["verdict"] != "uncertain"
                fields = results.build_verdict_fields(self.predictor, limited, record.span)
                if had_verdict and fields["verdict"] == "uncertain":
                    fields["reason"] = _CONTEXT_REASON if first == last else results.MIXED_REASON
            results.report_shared_passages(fields, shared_passages[index])
            yield {
                **self.text.location,
                "passage": index + 1,
                "first_line": record.first_line,
                "last_line": record.last_line,
                **fields,
            }
