"""Attribution problems, solved with a scorer that never saw their language."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

from scorer_training.corpora import LANGUAGE_GROUPS, get_held_out_weights_path

from iliad_cls.model.open_set import scorer


@contextmanager
def hold_out_language(language: str) -> Iterator[None]:
    """Make the scorer that was trained without `language` the default, within the block."""
    [group_name] = [name for name, languages in LANGUAGE_GROUPS.items() if language in languages]
    with mock.patch.object(scorer, "WEIGHTS_PATH", get_held_out_weights_path(group_name)):
        yield


class Problem(NamedTuple):
    """Known works and questioned texts, each as a pair of a text and its author."""

    language: str
    known: list[tuple[str, str]]
    questioned: list[tuple[str, str]]

    def fit_model(self):
        """Train with the default settings, without a run directory."""
        # Imported here, so that the timed `verify` suite does not pay for scikit-learn.
        from iliad_cls.sklearn import AuthorClassifier

        texts, authors = zip(*self.known, strict=True)
        with hold_out_language(self.language):
            return AuthorClassifier().fit(texts, authors, range(len(texts))).model_

    def predict_questioned(self) -> list[dict]:
        """Train, and return the result for each questioned text."""
        return self.fit_model().predict([text for text, _ in self.questioned])
