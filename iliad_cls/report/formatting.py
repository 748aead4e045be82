"""Formatting of fractions and probabilities for display."""

from typing import TYPE_CHECKING

from iliad_cls.common.errors import format_truncated_list

if TYPE_CHECKING:  # It imports NumPy, which `--help` does not wait for.
    from iliad_cls.common.score_records import RunMetrics, SplitScores


def format_percent(fraction: float | None) -> str:
    """Return `fraction` as a percentage with one decimal, or "-" for None."""
    return "-" if fraction is None else f"{fraction:.1%}"


def format_confidence(probability: float) -> str:
    """Return a whole percentage, never 0% or 100%: held-out data cannot establish certainty."""
    if probability > 0.99:
        return ">99%"
    if probability < 0.01:
        return "<1%"
    if 0.89 < probability < 0.9:  # Rounded up, it would seem to reach the default threshold.
        return "89%"
    return f"{probability:.0%}"


def format_macro_f1(scores: "SplitScores") -> str:
    """Return the macro F1 of `scores`, and name any authors who had no examples."""
    description = format_percent(scores["macro_f1"])
    if not scores.get("absent_authors"):
        return description
    return (
        f"{description} (no examples by {format_truncated_list(scores['absent_authors'])}, "
        f"counted as 0; {format_percent(scores['macro_f1_present'])} without)"
    )


def format_branch_accuracies(metrics: "RunMetrics") -> str:
    """List each branch's accuracy in a run's `metrics`, marking those dropped from the model."""
    saved_branches = (metrics["test"] or metrics["validation"])["branches"]
    descriptions = []
    for name, accuracy in metrics["branches"].items():
        suffix = "" if name in saved_branches else " (not saved; on validation text)"
        descriptions.append(f"{name} {format_percent(accuracy)}{suffix}")
    return ", ".join(descriptions)
