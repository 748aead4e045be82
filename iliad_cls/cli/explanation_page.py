"""The page that `explain` writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from iliad_cls.inference.explain import Explanation, ExplanationOptions
from iliad_cls.inference.results import rank_shares
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.serialization import format_1
from iliad_cls.report import pages
from iliad_cls.report.figure import Figure

_SHADE_LEVELS = 4  # The stylesheet has this many classes for each sign.
_SATURATION_QUANTILE = 0.98  # Outlying weights must not make all other words pale.
_MAX_LISTED_WORKS = 300  # model.json lists all of them.


class _ShadedWord(NamedTuple):
    space: str  # before it
    word: str
    shade: int  # signed like its weight


class _TextView(NamedTuple):
    """What the template shows of one text."""

    explanation: Explanation
    shares: list[tuple[str, float]]  # empty unless the verdict is `mixed`
    figure: Figure | None
    shaded_words: list[_ShadedWord]


def _shade_words(words: Sequence[str], weights: np.ndarray) -> list[_ShadedWord]:
    if not words:
        return []
    saturation = max(float(np.quantile(np.abs(weights), _SATURATION_QUANTILE)), 1e-9)
    levels = np.clip(weights / saturation * _SHADE_LEVELS, -_SHADE_LEVELS, _SHADE_LEVELS)
    return [
        _ShadedWord(word.removesuffix(word.lstrip()), word.lstrip(), level)
        for word, level in zip(words, levels.astype(int).tolist(), strict=True)
    ]


def _build_text_view(explanation: Explanation, figure: Figure | None) -> _TextView:
    result = explanation.result
    return _TextView(
        explanation=explanation,
        shares=rank_shares(result["shares"]) if "shares" in result else [],
        figure=figure,
        shaded_words=_shade_words(explanation.words, explanation.weights),
    )


def write_explanation_page(
    path: Path,
    *,
    source_name: str,
    explanations: Sequence[Explanation],
    figures: Sequence[Figure | None],
    options: ExplanationOptions,
    model: Classifier,
    provenance: dict[str, str],
) -> None:
    """Write the explanation page.

    Args:
        path: The HTML file to write.
        source_name: Name of the questioned file.
        explanations: The result of `explain_documents`.
        figures: The chart of each, if it has one.
        options: With which they were made.
        model: That made them.
        provenance: File hashes and program versions, by their page labels.
    """
    has_training_metadata = model.format_version != format_1.FORMAT_VERSION
    error_rates = model.training_metadata["error_rates"] if has_training_metadata else []
    word_count = max(int(np.median([explanation.word_count for explanation in explanations])), 1)
    nearest_length = min(
        (row["words"] for row in error_rates),
        key=lambda length: abs(np.log((length + 1) / word_count)),
        default=None,
    )
    pages.write_page(
        path,
        "explanation.html",
        "explain",
        title=source_name,
        views=[*map(_build_text_view, explanations, figures)],
        options=options,
        word_count=word_count,
        authors=model.authors,
        has_open_set=model.open_set is not None,
        has_training_metadata=has_training_metadata,
        training_metadata=model.training_metadata,
        held_out_works=model.training_metadata.get("held_out_works", []),
        max_listed_works=_MAX_LISTED_WORKS,
        error_rates=error_rates,
        nearest=nearest_length,
        passage_words=model.passage_tokens,
        branches="; ".join(
            f"{name}: {', '.join(branch.views)}" for name, branch in model.ensemble.branches.items()
        ),
        provenance=provenance,
    )
