"""Train authorship classifiers, and ask who wrote a text.

Importing the package is quick: TensorFlow is loaded by the first call that needs it.
"""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from iliad_cls.common.errors import UserError

if TYPE_CHECKING:
    from iliad_cls.config.schema import Config
    from iliad_cls.experiments.runs import Run
    from iliad_cls.inference.model import Model
    from iliad_cls.stylometry.exploration.options import WordSource
    from iliad_cls.stylometry.exploration.result import Exploration
    from iliad_cls.stylometry.verification.verifier import Verifier

__all__ = ["UserError", "Verifier", "configure", "explore", "load", "train"]


def configure(
    overrides: Sequence[str] | Mapping[str, Any] = (), config_dir: str | None = None
) -> Config:
    """Return the validated config that `train(overrides)` would use."""
    from iliad_cls.config import composition

    return composition.build_config(composition.compose_config(overrides, config_dir))


def train(overrides: Any = (), config_dir: str | None = None, *, data: Any = None) -> Run:
    """Train one model, as `iliad-cls train OVERRIDES` does, and return the finished run.

    `overrides` is a list such as `["seed=1"]`, or a dict such as `{"model.lstm.units": 64}`.
    `data` is a DataFrame, or rows, with `text`, `author` and optionally `work`; or the path of
    such a table, or of a directory of documents.
    """
    from iliad_cls.config import composition
    from iliad_cls.config.overrides import normalize_overrides
    from iliad_cls.data import inputs
    from iliad_cls.data.loading import load_data, load_table
    from iliad_cls.experiments import lifecycle

    if data is None and (hasattr(overrides, "columns") or isinstance(overrides, os.PathLike)):
        data = overrides
        overrides = ()
    overrides = normalize_overrides(overrides)
    if isinstance(data, str | os.PathLike):
        overrides = inputs.add_corpus_overrides(overrides, data)
        data = None
    composed = composition.compose_config(overrides, config_dir, in_memory=data is not None)
    request = composition.build_run_request(composed, composed.hydra)
    load_dataset = load_data if data is None else functools.partial(load_table, table=data)
    return lifecycle.execute_run(request, load_dataset)


def explore(
    texts: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    words: int | None = None,
    distance: str = "cosine",
    culling: float = 0,
    sample: int | None = None,
    features: str = "words",
    ngram: int | None = None,
    word_list: WordSource | None = None,
    exclude: WordSource | None = None,
    no_names: bool = False,
    normalize: str | Sequence[str] | None = None,
    replacements: str | os.PathLike[str] | None = None,
    encoding: str = "utf-8",
) -> Exploration:
    """Return the tables and figures of `iliad-cls explore`.

    Args:
        texts: One path or several, a list, Series or mapping of texts, a DataFrame or rows.
        out: A directory to which the results are also written.
        words: The number of features; by default 500, or all of `word_list`.
        distance: "cosine", "burrows" or "eder".
        culling: The percentage of texts that must have a feature, or a fraction if below 1.
        sample: The number of words in each consecutive sample; by default texts are whole.
        features: "words" or "characters".
        ngram: The n-gram length; by default 1 for words and 3 for characters.
        word_list: The features to use, as a file's path or a list.
        exclude: Words to leave out, as a file's path or a list.
        no_names: Whether to leave out words that are usually capitalized in mid-sentence.
        normalize: Differences to ignore: u_v, i_j, diacritics, case, punctuation.
        replacements: The path of a two-column table of words and their replacements.
        encoding: That of files without a byte-order mark.
    """
    from iliad_cls.common import runtime
    from iliad_cls.stylometry.exploration.corpus import CorpusCounter
    from iliad_cls.stylometry.exploration.options import ExplorationOptions

    options = ExplorationOptions(
        words=words,
        distance=distance,
        culling=culling,
        sample=sample,
        features=features,
        ngram=ngram,
        word_list=word_list,
        exclude=exclude,
        no_names=no_names,
        normalize=normalize,
        replacements=replacements,
        encoding=encoding,
    )
    counter = CorpusCounter(texts, options)
    # Count features while SciPy and Matplotlib are imported.
    with runtime.run_in_background(counter.count_features) as counted_corpus:
        from iliad_cls.stylometry.exploration.result import Exploration
    exploration = Exploration(counted_corpus.result(), options)
    if out is not None:
        exploration.save(os.fspath(out), options.format_call())
    return exploration


def __getattr__(name: str) -> Any:
    if name == "Verifier":
        return importlib.import_module("iliad_cls.stylometry.verification.verifier").Verifier
    if name == "sklearn":
        return importlib.import_module("iliad_cls.sklearn")
    raise AttributeError(f"module 'iliad_cls' has no attribute {name!r}")


def load(run: str | os.PathLike[str], custom_objects: Mapping[str, Any] | None = None) -> Model:
    """Load a run directory or its `model/`. `custom_objects` maps names to custom Keras layers."""
    from iliad_cls.inference.model import Model
    from iliad_cls.model.serialization import manifest, storage

    directory, contents = manifest.read_manifest(run)
    return Model.from_classifier(storage.restore_model(directory, contents, custom_objects or {}))
