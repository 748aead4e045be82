"""Scoring a saved model on a labelled corpus."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from iliad_cls.common import metrics
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.common.score_records import DocumentCounts, EvaluationScores
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data import inputs
from iliad_cls.data.corpus import duplicates, sources
from iliad_cls.data.corpus.examples import Corpus, group_indices
from iliad_cls.data.text import tokenizer
from iliad_cls.inference.predict import has_legacy_rules
from iliad_cls.model.classifier import Classifier
from iliad_cls.report.predictions_file import ScoredExample

# `Model.predict`: given texts and the unit of a result, returns a result per text.
PredictFunction = Callable[..., Sequence[Any]]


class Evaluation(NamedTuple):
    """The result of `evaluate_model`."""

    scores: EvaluationScores
    scored_examples: list[ScoredExample]


def read_labelled_data(data: Any, model: Classifier) -> Corpus:
    """Return the corpus in a DataFrame or rows, or at the path of a table or of documents."""
    is_path = isinstance(data, str | os.PathLike)
    path = inputs.require_path(data) if is_path else None
    config = dataclasses.replace(
        DataConfig.for_unsplit_corpus(str(path), table=not (path and path.is_dir())),
        passage_tokens=model.passage_tokens,
    )
    legacy_rules = has_legacy_rules(model)
    if path:
        return sources.read_corpus(config, legacy_rules=legacy_rules)
    table = inputs.normalize_labelled_table(data, "data")
    return sources.build_corpus_from_table(table, config, legacy_rules=legacy_rules)


def _count_tokens(texts: np.ndarray) -> list[int]:
    """Return the number of tokens in each of `texts`."""
    batches = map(tokenizer.tokenize_texts, tokenizer.batch_texts(texts))
    return np.concatenate([batch.token_counts for batch in batches]).tolist()


def _count_correct_documents(
    predict: PredictFunction, corpus: Corpus, example_indices: np.ndarray
) -> DocumentCounts:
    """Predict each document that the passages at `example_indices` make up, as a whole."""
    # Authors may share a work's name, so a document is one author's part of one work.
    groups = group_indices(corpus.contribution_ids[example_indices])
    documents = [example_indices[group] for group in groups]
    results = predict(["\n".join(corpus.texts[indices]) for indices in documents], "document")
    correct_count = sum(
        result["author"] == corpus.examples[indices[0]].author
        for result, indices in zip(results, documents, strict=True)
    )
    return DocumentCounts(correct=correct_count, n=len(documents))


def _record_training_overlap(
    scores: EvaluationScores, is_seen: np.ndarray, is_correct: np.ndarray
) -> None:
    """Add to `scores` how many examples were trained on, with a warning if there are any."""
    scores["seen_in_training"] = int(is_seen.sum())
    if not is_seen.any():
        return
    warning = (
        f"The model was trained on {is_seen.sum():,} of these {len(is_seen):,} examples, "
        "so the scores are optimistic."
    )
    if not is_seen.all():
        scores["unseen_accuracy"] = float(is_correct[~is_seen].mean())
        warning += f" On the others its accuracy is {scores['unseen_accuracy']:.1%}."
    scores["warnings"].append(warning)


def evaluate_model(model: Classifier, predict: PredictFunction, corpus: Corpus) -> Evaluation:
    """Score `model`, through its `predict`, on the examples of `corpus` whose authors it knows."""
    predict = functools.partial(predict, exclude_shared=False)  # Overlap is reported below.
    corpus = sources.canonicalize_authors(corpus, model.authors)
    label_by_author = {author: index for index, author in enumerate(model.authors)}
    model_labels = np.array([label_by_author.get(author, -1) for author in corpus.authors])
    indices = np.flatnonzero(model_labels[corpus.labels] >= 0)
    unknown_authors = [author for author in corpus.authors if author not in label_by_author]
    if not len(indices):
        raise UserError(
            f"The model knows none of this corpus's authors "
            f"({format_truncated_list(unknown_authors)}), only "
            f"{format_truncated_list(model.authors)}. Use the same names, or use `predict`."
        )
    texts = corpus.texts[indices]
    labels = model_labels[corpus.labels[indices]]
    # Passages are running text, which a model of lines must not read as one long line.
    results = predict(texts, "document" if corpus.has_passages else "line")
    probabilities = np.array([list(result["probabilities"].values()) for result in results])
    group_keys = corpus.work_ids if corpus.has_works else corpus.text_hashes
    _, groups = np.unique(group_keys[indices], return_inverse=True)

    summary = metrics.summarize_predictions(probabilities, labels, groups, model.authors)
    scores = cast(EvaluationScores, summary)
    scores["confusion_matrix"] = metrics.compute_confusion_matrix(probabilities, labels).tolist()
    if corpus.has_passages:
        scores["documents"] = _count_correct_documents(predict, corpus, indices)
    scores["unknown_authors"] = unknown_authors
    scores["warnings"] = []
    if unknown_authors:
        scores["warnings"].append(
            f"The model does not know {format_truncated_list(unknown_authors)}: their "
            f"{len(corpus.examples) - len(indices):,} examples are left out of the scores."
        )
    _record_training_overlap(
        scores,
        is_seen=duplicates.mark_seen_texts(texts, model.training_text_hashes),
        is_correct=metrics.mark_correct(probabilities, labels),
    )
    scored_examples = map(
        ScoredExample,
        [corpus.examples[index] for index in indices],
        probabilities.tolist(),
        groups.tolist(),
        _count_tokens(texts),
    )
    return Evaluation(scores, list(scored_examples))
