"""From the scorer's output to the reported likelihood ratio, its verdict and its notes."""

from typing import Literal, NamedTuple

import numpy as np

from iliad_cls.stylometry.verification.ratio_calibration import RatioCalibration

DECISIVE_RATIO = 1.0  # the log10 ratio that a verdict needs
_MAX_USEFUL_CLLR = 0.9
# Beyond the first, each unit of atypicality lowers a positive log10 ratio by the second.
_MAX_TYPICAL_SCORE = 1.5
_DISCOUNT_PER_UNIT = 2.0
_MIN_REPORTED_DISCOUNT = 0.3
# The trials say nothing about a text unlike theirs. Over this range of atypicality, what they and
# the cohort similarity add to the scorer's ratio is withdrawn.
_WITHDRAWAL_RANGE = (1.5, 2.5)


class Ratio(NamedTuple):
    """A log10 likelihood ratio.

    Attributes:
        value: As reported.
        unbounded_value: Before its discount and bounds; None if nothing was compared.
        cautions: Notes on the texts.
        remarks: Notes on what the reference can support.
    """

    value: float
    unbounded_value: float | None
    cautions: list[str]
    remarks: list[str]


NO_EVIDENCE = Ratio(0.0, None, [], [])


def choose_verdict(log10_ratio: float) -> Literal["same", "different", "inconclusive"]:
    """Return the verdict that `log10_ratio` supports."""
    if log10_ratio >= DECISIVE_RATIO:
        return "same"
    return "different" if log10_ratio <= -DECISIVE_RATIO else "inconclusive"


def _describe_weakness(calibration: RatioCalibration, log10_ratio: float) -> list[str]:
    """Return a note if the trials are too few for a verdict, or show little skill."""
    weakness = "too weak to tell" if abs(log10_ratio) < DECISIVE_RATIO else "weak"
    if min(abs(bound) for bound in calibration.bounds) < DECISIVE_RATIO:
        return [f"The reference is {weakness}: it has too few trials. Add authors."]
    if calibration.cllr > _MAX_USEFUL_CLLR:
        return [
            f"The reference is {weakness}: its own trials have a Cllr of "
            f"{calibration.cllr:.2f}. Give longer texts, or more works by each author."
        ]
    return []


def convert_score(scores: np.ndarray, calibration: RatioCalibration, atypicality: float) -> Ratio:
    """Calibrate, discount and bound a case's `scores`.

    Args:
        scores: The scorer's log10 ratio and the cohort similarity, shape [2].
        calibration: From the reference's trials.
        atypicality: Of the case's texts, from `AtypicalityScale`. It lowers only support for one
            author, and never below 0: a shared genre cannot make two texts differ.
    """
    unbounded_value = calibration.calibrate_score(calibration.fuse_scores(scores))
    gain = max(unbounded_value - float(scores[0]), 0)
    max_discount = _DISCOUNT_PER_UNIT * max(atypicality - _MAX_TYPICAL_SCORE, 0)
    max_discount += gain * float(np.interp(atypicality, _WITHDRAWAL_RANGE, (0, 1)))
    discount = min(max_discount, max(unbounded_value, 0))
    cautions = []
    if max_discount >= _MIN_REPORTED_DISCOUNT:
        cautions.append(
            "The texts are so unlike the reference that any similarity may be that of a genre "
            f"or period, so a positive log10 ratio is lowered by up to {max_discount:.1f}. "
            "Use a reference of their kind."
        )
    lower_bound, upper_bound = calibration.bounds
    value = min(max(unbounded_value - discount, lower_bound), upper_bound)
    remarks = _describe_weakness(calibration, value)
    if value in calibration.bounds:
        remarks.append("The ratio is at its bound; more reference authors could support more.")
    return Ratio(value, unbounded_value, cautions, remarks)
