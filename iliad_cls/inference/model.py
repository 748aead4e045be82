"""The public `Model` class: a classifier with the prediction API."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, cast

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.common.result_list import ResultList
from iliad_cls.common.score_records import EvaluationScores
from iliad_cls.data import inputs
from iliad_cls.inference import keras_model, predict
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.open_set.decision import DEFAULT_STRANGER_PRIOR, DEFAULT_THRESHOLD

_MAX_LISTED_AUTHORS = 5


class Model(Classifier):
    """A trained model, as `iliad_cls.load` returns it."""

    @classmethod
    def from_classifier(cls, classifier: Classifier) -> Self:
        """Return a model that shares the components of `classifier`."""
        fields = dataclasses.fields(classifier)
        return cls(**{field.name: getattr(classifier, field.name) for field in fields})

    @property
    def encoder(self) -> Any:
        """The networks' encoder. The first use imports TensorFlow."""
        return self.encoder_spec.encoder

    def predict(
        self,
        texts: Any,
        per: str = "document",
        stranger_prior: float = DEFAULT_STRANGER_PRIOR,
        text_column: str = "text",
        threshold: float = DEFAULT_THRESHOLD,
        *,
        group_by: str | None = None,
        section_level: int = 1,
        exclude_shared: bool = True,
    ) -> ResultList:
        """Predict the author of each text.

        Args:
            texts: A string or Path; a list, array, Series or mapping of those; or a table.
            per: The unit of a result: "document", "section", "segment", "passage" or "line".
            stranger_prior: Prior probability that the author is none of `authors`.
            text_column: The column that holds the text, if `texts` is a table.
            threshold: The probability that a verdict of `attributed` or `unknown` needs.
            group_by: A column of the table. The rows that share a value get one result.
            section_level: The depth of the sections: 1 for acts or chapters, 2 for scenes.
            exclude_shared: Whether passages that the training text also has are left out.

        Returns:
            The objects that `predict --format jsonl` prints.
        """
        options = predict.PredictionOptions(
            per=per,
            stranger_prior=stranger_prior,
            threshold=threshold,
            section_level=section_level,
            group_by=group_by,
            exclude_shared=exclude_shared,
        )
        documents = inputs.iterate_documents(
            texts,
            text_column,
            legacy_rules=predict.has_legacy_rules(self),
            mail_as_rows=group_by is not None,
        )
        results = predict.predict_documents(self, documents, options)
        return ResultList(cast(Iterable[dict[str, Any]], results))

    def evaluate(self, data: Any, out: str | os.PathLike[str] | None = None) -> EvaluationScores:
        """Score the model on labelled texts, as the `evaluate` command does.

        Args:
            data: A DataFrame, or rows, with `text`, `author` and optionally `work`; or the path of
                such a table, or of a directory of documents.
            out: A directory for the predictions and the confusion matrix.

        Returns:
            The object that `evaluate --format jsonl` prints.
        """
        from iliad_cls.inference import evaluate  # Prediction alone needs no corpus reader.
        from iliad_cls.report import evaluation_files

        corpus = evaluate.read_labelled_data(data, self)
        scores, scored_examples = evaluate.evaluate_model(self, self.predict, corpus)
        for message in [*corpus.notes, *scores["warnings"]]:
            inputs.emit_warning(message)
        if out is not None:
            evaluation_files.write_evaluation(
                Path(out).expanduser(), scores, scored_examples, inputs.emit_warning
            )
        return scores

    def get_keras_model(self, name: str | None = None) -> Any:
        """Return the network `name` as a Keras model; by default the LSTM, or the first network."""
        return keras_model.get_keras_model(self, name)

    def get_keras_inputs(self, texts: Any, name: str | None = None) -> Any:
        """Encode and pad `texts` for `get_keras_model(name)`, one row for each text."""
        return keras_model.get_keras_inputs(self, texts, name)

    def __repr__(self) -> str:
        authors = format_truncated_list(list(map(repr, self.authors)), _MAX_LISTED_AUTHORS)
        return f"Model(authors=[{authors}], branches={list(self.ensemble.branches)})"
