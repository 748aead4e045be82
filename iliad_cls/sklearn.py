"""A scikit-learn classifier. It trains as `train` does, but in memory, and writes no files."""

import functools
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

import iliad_cls
from iliad_cls import pipeline
from iliad_cls.common import runtime
from iliad_cls.common.errors import UserError
from iliad_cls.config import composition, unread
from iliad_cls.config.overrides import get_override_keys, normalize_overrides
from iliad_cls.config.schema import Config
from iliad_cls.data import inputs
from iliad_cls.data.loading import load_table
from iliad_cls.experiments.unread_overrides import print_unread_warnings
from iliad_cls.model.base import TrainingContext
from iliad_cls.model.serialization import storage

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError("iliad_cls.sklearn needs scikit-learn: pip install scikit-learn.") from error


@functools.lru_cache(32)
def _build_config(overrides: tuple[str, ...]) -> Config:
    """Return the config of `overrides`, with no test set: scikit-learn holds out its own."""
    composed = composition.compose_config(["data.test_size=0", *overrides], in_memory=True)
    config = composition.build_config(composed)
    print_unread_warnings(unread.find_unread_keys(config, get_override_keys(overrides)))
    return config


def _rename_authors(value: Any, labels_by_author: Mapping[str, str]) -> Any:
    """Return the JSON `value` with each placeholder author name replaced by its class label."""
    if isinstance(value, dict):
        return {key: _rename_authors(item, labels_by_author) for key, item in value.items()}
    if isinstance(value, list):
        return [_rename_authors(item, labels_by_author) for item in value]
    if isinstance(value, str):
        return re.sub(
            r"class \d{4,}", lambda match: labels_by_author.get(match[0], match[0]), value
        )
    return value


class AuthorClassifier(ClassifierMixin, BaseEstimator):
    """An authorship classifier with the scikit-learn estimator interface.

    Args:
        overrides: Hydra overrides or a dict of settings, as for `train`.

    Attributes:
        classes_: The sorted distinct labels.
        model_: The fitted `Model`, whose `predict` also gives verdicts.
    """

    def __init__(self, overrides: Sequence[str] | Mapping[str, Any] = ()) -> None:
        self.overrides = overrides

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on texts `X` and labels `y`. No work in `groups` is split across folds."""
        config = _build_config(tuple(normalize_overrides(self.overrides or ())))
        texts = inputs.read_samples(X)
        self.classes_, labels = inputs.encode_labels(y, len(texts))
        # Labels may be of any type, and the model's order must be that of `classes_`.
        authors = [f"class {label:04}" for label in labels]
        works = [""] * len(texts)
        if groups is not None:
            groups = inputs.read_column(groups, "groups", len(texts))
            works = ["" if inputs.is_missing(group) else f"work {group}" for group in groups]
        data = load_table(config.data, list(zip(texts, authors, works, strict=True)))
        if len(data.split.corpus.authors) < len(self.classes_):
            raise UserError("A class has only empty texts. Remove it.")
        context = TrainingContext(
            data=data,
            encoder_config=config.encoder,
            trainer_config=config.trainer,
            seed=config.seed,
        )
        with runtime.limit_blas_threads():
            self.model_, _ = pipeline.fit_model(config, context)
        labels_by_author = dict(zip(self.model_.authors, map(str, self.classes_), strict=True))
        self.model_.authors = list(labels_by_author.values())
        self.model_.training_metadata = _rename_authors(
            self.model_.training_metadata, labels_by_author
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the `probabilities` of `model_.predict`, shape [text_count, class_count]."""
        check_is_fitted(self)
        results = self.model_.predict(inputs.read_samples(X), exclude_shared=False)
        probabilities = [list(result["probabilities"].values()) for result in results]
        return np.reshape(probabilities, (len(results), len(self.classes_)))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each text, shape [text_count]."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model is pickled as its saved files, since a network's graphs cannot be."""
        state = dict(super().__getstate__())
        if "model_" in state:
            with tempfile.TemporaryDirectory() as temporary_directory:
                directory = Path(temporary_directory, "model")
                storage.save_model(state["model_"], directory)
                state["model_"] = {path.name: path.read_bytes() for path in directory.iterdir()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            with tempfile.TemporaryDirectory() as temporary_directory:
                for name, contents in state["model_"].items():
                    Path(temporary_directory, name).write_bytes(contents)
                self.model_ = iliad_cls.load(temporary_directory)
