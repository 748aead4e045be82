"""The training metadata that a model stores, so that its reports can be read without the run."""

import hashlib
import importlib.metadata
from typing import Any, TypedDict

from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.data.loading import Dataset
from iliad_cls.model.base import require_valid

# A schema is a type, a dict of schemas by key, or a list that holds the schema of every item.
_ERROR_RATE_SCHEMA = {
    "words": int,
    "held_out_works": {"n": int, "attributed_rightly": int, "attributed_wrongly": int},
    "left_out_authors": {"n": int, "attributed": int},
}
_METADATA_SCHEMA = {
    "version": str,
    "split": str,
    "warnings": [str],
    "works": [{"author": str, "work": str, "tokens": int, "sha256": str}],
    "reference": [str],
    "error_rates": [_ERROR_RATE_SCHEMA],
    "held_out_works": [{"author": str, "work": str, "tokens": int}],
}


class WorkRecord(TypedDict):
    """One author's training text from one work."""

    author: str
    work: str
    tokens: int
    sha256: str  # see `hash_words`


class HeldOutCounts(TypedDict):
    """Trials on texts by a candidate."""

    n: int
    attributed_rightly: int
    attributed_wrongly: int


class LeftOutCounts(TypedDict):
    """Trials on texts whose author was not a candidate."""

    n: int
    attributed: int


class ErrorRates(TypedDict):
    """The verdicts on held-out texts of about so many `words`."""

    words: int
    held_out_works: HeldOutCounts
    left_out_authors: LeftOutCounts


class TrialResult(TypedDict):
    """As in a result of `predict`."""

    author: str
    confidence: float
    verdict: str


class WorkTrial(TypedDict):
    """One held-out work. A result is None if that trial was not run."""

    author: str
    work: str
    tokens: int  # that were tried
    held_out: TrialResult | None  # with the author's other works known
    author_left_out: TrialResult | None  # as a stranger's


class TrainingMetadata(TypedDict, total=False):
    """The `about` object of `model.json`. The keys are stored, and must not be renamed."""

    version: str  # of iliad-cls
    split: str  # description of the validation split
    warnings: list[str]
    works: list[WorkRecord]
    reference: list[str]  # authors of the reference corpus
    error_rates: list[ErrorRates]
    held_out_works: list[WorkTrial]


def hash_words(text: str) -> str:
    """Return the SHA-256 of `text` with its whitespace normalized to single spaces."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()


def build_training_metadata(data: Dataset) -> TrainingMetadata:
    """Describe the training and validation examples of `data`. The trials are left empty."""
    corpus = data.split.corpus
    indices = data.split.train_validation_indices
    works = []
    for group in group_indices(corpus.contribution_ids[indices]):
        work_indices = indices[group]
        first_example = corpus.examples[work_indices[0]]
        record = WorkRecord(
            author=first_example.author,
            work=first_example.work,
            tokens=int(data.token_counts[work_indices].sum()),
            sha256=hash_words(" ".join(corpus.texts[work_indices])),
        )
        works.append(record)
    split_method = "by work" if corpus.has_works else "in blocks"
    return TrainingMetadata(
        version=importlib.metadata.version("iliad-cls"),
        split=f"{len(indices):,} examples, held out {split_method}",
        warnings=data.warnings,
        works=works,
        reference=data.reference.authors if data.reference else [],
        error_rates=[],
        held_out_works=[],
    )


def validate_training_metadata(
    value: Any, schema: Any = _METADATA_SCHEMA, field_name: str = "about"
) -> None:
    """Raise `ValueError` or `KeyError` unless `value`, stored as `field_name`, matches `schema`."""
    expected_type = schema if isinstance(schema, type) else type(schema)
    require_valid(isinstance(value, expected_type), field_name)
    if isinstance(schema, dict):
        for key, item_schema in schema.items():
            validate_training_metadata(value[key], item_schema, f"{field_name}.{key}")
    elif isinstance(schema, list):
        for item in value:
            validate_training_metadata(item, schema[0], field_name)
