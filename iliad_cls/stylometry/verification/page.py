"""The page that `verify` writes."""

from pathlib import Path

import numpy as np

from iliad_cls.report import pages
from iliad_cls.report.figure import PALETTE, Figure, create_figure
from iliad_cls.stylometry.verification.case_texts import format_origin
from iliad_cls.stylometry.verification.contributions import WordComparer
from iliad_cls.stylometry.verification.known_author import VerificationCase

# Minimum absolute log10 likelihood ratio of each verbal strength.
_VERBAL_SCALE = ((3, "strong"), (2, "moderately strong"), (1, "moderate"), (0.3, "weak"))


def describe_likelihood_ratio(log10_lr: float) -> str:
    """Return a sentence that gives the ratio, its direction and its verbal strength."""
    strength = next(
        (label for threshold, label in _VERBAL_SCALE if abs(log10_lr) >= threshold), None
    )
    if not strength:
        return "The evidence supports neither view."
    hypotheses = ["the same person wrote both", "different people wrote them"]
    supported, alternative = hypotheses if log10_lr > 0 else reversed(hypotheses)
    rounded_ratio = float(f"{10 ** abs(log10_lr):.2g}")  # two significant digits
    ratio_text = f"{rounded_ratio:,g}"
    return (
        f"This much similarity is about {ratio_text} times as probable if {supported} as if "
        f"{alternative}: {strength} support."
    )


def _plot_ratio_distributions(case: VerificationCase) -> Figure:
    """Plot the ratio of `case` over histograms of the same- and different-author trials."""
    scores_by_class = {
        "different authors": case.calibration.different_ratios,
        "same author": case.calibration.same_ratios,
    }
    all_scores = np.concatenate([*scores_by_class.values(), [case.unbounded_ratio]])
    bins = np.histogram_bin_edges(all_scores, 30)
    with create_figure((7.6, 2), (0.6, 0.5, 0.2, 0.55)) as (figure, axes):
        for (name, scores), colour, hatch in zip(
            scores_by_class.items(), PALETTE[1::-1], ("///", ""), strict=True
        ):
            weights = np.full(len(scores), 1 / len(scores))
            label = f"{name} ({len(scores):,} trials)"
            axes.hist(
                scores,
                bins,
                weights=weights,
                histtype="stepfilled",
                alpha=0.5,
                color=colour,
                hatch=hatch,
                label=label,
            )
        axes.axvline(case.unbounded_ratio, color="black", label="this case")
        axes.set(
            xlabel="log10 likelihood ratio, before any discount or bound",
            ylabel="fraction of trials",
        )
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure


def _format_heading(case: VerificationCase, paths: list[Path]) -> str:
    """Return the name of a case, without its directory if none of `paths` shares its file name."""
    name = format_origin(case.result)
    for path in paths:
        is_source = name == str(path) or name.startswith(f"{path}, ")
        if is_source and [other.name for other in paths].count(path.name) == 1:
            return path.name + name.removeprefix(str(path))
    return name


def write_verification_page(
    path: Path,
    cases: list[VerificationCase],
    files: list[tuple[str, Path, str]],
    facts: dict[str, str],
) -> None:
    """Write the page of `verify --html`.

    Args:
        path: The HTML file to write.
        cases: One for each questioned text, all with the same known texts.
        files: Role, path and SHA-256 digest of each input file.
        facts: Provenance values, by their page labels.
    """
    paths = [file_path for _, file_path, _ in files]
    comparer_by_model = {}
    case_sections = []
    for case in cases:
        section: dict[str, object] = {"case": case, "name": _format_heading(case, paths)}
        if case.unbounded_ratio is not None:
            if case.model not in comparer_by_model:
                comparer_by_model[case.model] = WordComparer(case.model, case.known_works)
            section |= {
                "statement": describe_likelihood_ratio(case.result["log10_lr"]),
                "figure": _plot_ratio_distributions(case),
                "contributions": comparer_by_model[case.model].find_contributions(case.text),
            }
        case_sections.append(section)
    pages.write_page(
        path,
        "verification.html",
        "verify",
        title="Verification",
        cases=case_sections,
        files=files,
        facts=facts,
    )
