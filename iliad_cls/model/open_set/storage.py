"""The stored keys and shapes of the open-set model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from iliad_cls.model.base import Shape, Shapes, require_valid
from iliad_cls.model.open_set.counts import BUCKET_BITS, EDITION_RATE_COUNT
from iliad_cls.model.open_set.decision import OpenSetCalibration
from iliad_cls.model.open_set.fitting import FittedProfiles
from iliad_cls.model.open_set.model import OpenSetModel
from iliad_cls.model.open_set.profiles import (
    AUTHOR_STATISTIC_COUNT,
    CandidateProfiles,
    ReferenceProfiles,
)
from iliad_cls.model.open_set.scorer import Scorer, get_weight_shapes
from iliad_cls.model.open_set.vectors import FEATURE_COUNT, VIEW_COUNT, SpanVectorizer


def _serialize_profiles(profiles: FittedProfiles) -> dict[str, np.ndarray]:
    vectorizer, candidates, reference = profiles
    arrays = {
        "vectorizer/buckets": vectorizer.buckets,
        "vectorizer/means": vectorizer.means,
        "vectorizer/scales": vectorizer.scales,
        "candidates/ridge_weights": candidates.ridge_weights.astype(np.float16),
        "candidates/ridge_biases": candidates.ridge_biases,
        "candidates/points": candidates.points.astype(np.float16),
        "candidates/root_frequencies": candidates.root_frequencies.astype(np.float16),
        "candidates/statistics": candidates.statistics,
        "candidates/edition_rates": candidates.edition_rates,
        "candidates/sizes": candidates.sizes,
    }
    if reference:
        arrays |= {
            "reference/points": reference.points.astype(np.float16),
            "reference/root_frequencies": reference.root_frequencies.astype(np.float16),
            "reference/mutual_similarities": reference.mutual_similarities,
            "reference/edition_rates": reference.edition_rates,
            "reference/token_counts": reference.token_counts,
        }
    return arrays


def _deserialize_profiles(arrays: Mapping[str, np.ndarray]) -> FittedProfiles:
    def get_floats(key: str) -> np.ndarray:
        return arrays[key].astype(np.float32)

    buckets = arrays["vectorizer/buckets"]
    is_in_range = buckets.min() >= 0 and buckets.max() < 2**BUCKET_BITS
    require_valid(buckets.dtype.kind == "i" and is_in_range, "open_set/vectorizer/buckets")
    require_valid((arrays["candidates/sizes"][:, 1:] > 0).all(), "open_set/candidates/sizes")
    vectorizer = SpanVectorizer(
        buckets, get_floats("vectorizer/means"), get_floats("vectorizer/scales")
    )
    candidates = CandidateProfiles(
        ridge_weights=get_floats("candidates/ridge_weights"),
        ridge_biases=get_floats("candidates/ridge_biases"),
        points=get_floats("candidates/points"),
        root_frequencies=get_floats("candidates/root_frequencies"),
        statistics=get_floats("candidates/statistics"),
        edition_rates=get_floats("candidates/edition_rates"),
        sizes=get_floats("candidates/sizes"),
        has_rivals=len(arrays["candidates/sizes"]) > 1,
    )
    reference = None
    if "reference/points" in arrays:
        reference = ReferenceProfiles(
            points=get_floats("reference/points"),
            root_frequencies=get_floats("reference/root_frequencies"),
            mutual_similarities=get_floats("reference/mutual_similarities"),
            edition_rates=get_floats("reference/edition_rates"),
            token_counts=get_floats("reference/token_counts"),
        )
    return FittedProfiles(vectorizer, candidates, reference)


def round_to_stored_precision(profiles: FittedProfiles) -> FittedProfiles:
    """Return `profiles` as they are after saving and loading, so that both give one answer."""
    return _deserialize_profiles(_serialize_profiles(profiles))


def serialize_open_set(model: OpenSetModel) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Return the `open_set` object of `model.json`, and the arrays under `open_set/`."""
    description = {
        "ensemble_weight": model.calibration.ensemble_weight,
        "shrinkage": model.calibration.shrinkage,
    }
    arrays = {"common": model.common_word_hashes} | _serialize_profiles(model.profiles)
    for name, array in model.scorer.weights.items():
        arrays[f"scorer/{name}"] = array.astype(np.float16) if name.endswith("kernel") else array
    return description, arrays


def get_expected_shapes(stored_shapes: Shapes, author_count: int) -> Shapes:
    """Return the shape that each array under `open_set/` must have."""
    vocabulary_shape = (VIEW_COUNT, FEATURE_COUNT)
    profile_shape = (VIEW_COUNT, author_count, FEATURE_COUNT)
    shapes: dict[str, Shape] = {
        "common": stored_shapes["common"][:1],
        "vectorizer/buckets": vocabulary_shape,
        "vectorizer/means": vocabulary_shape,
        "vectorizer/scales": vocabulary_shape,
        "candidates/ridge_weights": profile_shape,
        "candidates/ridge_biases": (VIEW_COUNT, author_count),
        "candidates/points": profile_shape,
        "candidates/root_frequencies": profile_shape,
        "candidates/statistics": (VIEW_COUNT, author_count, AUTHOR_STATISTIC_COUNT),
        "candidates/edition_rates": (author_count, EDITION_RATE_COUNT),
        "candidates/sizes": (author_count, 3),
    }
    if "reference/points" in stored_shapes:
        reference_count = max(stored_shapes["reference/token_counts"][0], 1)
        shapes |= {
            "reference/points": (VIEW_COUNT, reference_count, FEATURE_COUNT),
            "reference/root_frequencies": (VIEW_COUNT, reference_count, FEATURE_COUNT),
            "reference/mutual_similarities": (VIEW_COUNT,),
            "reference/edition_rates": (EDITION_RATE_COUNT,),
            "reference/token_counts": (reference_count,),
        }
    scorer_shapes = get_weight_shapes(*stored_shapes["scorer/hidden_bias"])
    return shapes | {f"scorer/{name}": shape for name, shape in scorer_shapes.items()}


def restore_open_set(
    description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> OpenSetModel:
    """Invert `serialize_open_set`, for `arrays` whose shapes have been checked."""
    calibration = OpenSetCalibration(description["ensemble_weight"], description["shrinkage"])
    require_valid(all(0 <= value <= 1 for value in calibration), "open_set")
    scorer_weights = {
        key.removeprefix("scorer/"): array.astype(np.float32)
        for key, array in arrays.items()
        if key.startswith("scorer/")
    }
    require_valid(bool(scorer_weights["isolation_slope"] >= 0), "open_set/scorer/isolation_slope")
    return OpenSetModel(
        common_word_hashes=arrays["common"],
        profiles=_deserialize_profiles(arrays),
        scorer=Scorer(scorer_weights),
        calibration=calibration,
    )
