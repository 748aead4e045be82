"""DataFrame input and output, and the scikit-learn estimator."""

import pickle

import numpy as np
import pandas
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from support.corpora import DEMO_AUTHORS, generate_synthetic_text, read_demo_lines
from support.training import FAST_NGRAM_OVERRIDES, get_probabilities

import iliad_cls
from iliad_cls.sklearn import AuthorClassifier

TABLE = pandas.DataFrame(
    [(line, author) for author in DEMO_AUTHORS for line in read_demo_lines(author)[:90]],
    columns=["text", "author"],
)


def test_train_and_predict_accept_data_frames(tmp_path):
    table_with_missing_label = pandas.concat(
        [TABLE, pandas.DataFrame({"text": ["no author"], "author": [pandas.NA]})]
    )
    run = iliad_cls.train(
        [*FAST_NGRAM_OVERRIDES, f"hydra.run.dir={tmp_path}"], data=table_with_missing_label
    )
    model = iliad_cls.load(run)
    query_table = TABLE.iloc[[0, 100, 200]]
    assert model.authors == list(DEMO_AUTHORS)
    for texts in (query_table, query_table["text"]):
        predictions = model.predict(texts).to_frame()
        assert list(predictions["source"]) == [0, 100, 200]
        assert list(predictions["author"]) == list(DEMO_AUTHORS)
    assert predictions["probabilities.ballad"][0] > 0.5
    with pytest.raises(iliad_cls.UserError, match="expected the column text"):
        model.predict(query_table.rename(columns={"text": "body"}))
    with pytest.raises(iliad_cls.UserError, match="not both"):
        iliad_cls.train(["data=demo"], data=TABLE)


def test_classifier_supports_model_selection_and_writes_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = TABLE["text"]
    labels = TABLE["author"].map(dict(zip(DEMO_AUTHORS, (10, 2, 33), strict=True)))
    classifier = AuthorClassifier(overrides=FAST_NGRAM_OVERRIDES)
    pipeline = Pipeline([("author", clone(classifier))])
    assert cross_val_score(pipeline, texts, labels, cv=2).min() > 0.7
    underfitting_overrides = [*FAST_NGRAM_OVERRIDES, "model.ngram.min_texts=900"]
    grid = {"overrides": [underfitting_overrides, FAST_NGRAM_OVERRIDES]}
    search = GridSearchCV(classifier, grid, cv=2).fit(texts, labels)
    best_classifier = pickle.loads(pickle.dumps(search.best_estimator_))
    assert best_classifier.overrides == FAST_NGRAM_OVERRIDES
    assert list(best_classifier.classes_) == [2, 10, 33]
    np.testing.assert_allclose(best_classifier.predict_proba(texts), search.predict_proba(texts))
    assert list(tmp_path.iterdir()) == []


def test_predict_proba_is_independent_of_the_batch():
    authors = [0, 1, 2] * 4
    documents = [generate_synthetic_text(author, 600, seed) for seed, author in enumerate(authors)]
    classifier = AuthorClassifier(["data.passage_tokens=100"]).fit(documents, authors)
    texts = [generate_synthetic_text(0, word_count, seed=20) for word_count in (10, 100, 160, 190)]
    expected = classifier.predict_proba(texts)
    batched = classifier.predict_proba([*texts, generate_synthetic_text(1, 2_000)])
    np.testing.assert_allclose(batched[:-1], expected, rtol=1e-3)
    np.testing.assert_allclose(
        get_probabilities(classifier.model_.predict(texts)), expected, rtol=1e-3
    )
    assert classifier.predict_proba([]).shape == (0, 3)


def test_classifier_takes_dict_overrides_and_names_its_classes_in_the_metadata():
    authors = ["ann", "bo", "cy"] * 3
    documents = [generate_synthetic_text(index % 3, 400, index) for index in range(9)]
    model = AuthorClassifier({"data.passage_tokens": 100}).fit(documents, authors).model_
    assert model.passage_tokens == 100
    trials = model.training_metadata["held_out_works"]
    assert {trial["author"] for trial in trials} == set(authors)
    assert "class 000" not in str(model.training_metadata)


@pytest.mark.parametrize(
    "labels",
    [
        [1.0, np.nan, 2.0],
        ["a", np.nan, "b"],
        ["a", None, "b"],
        ["a", " ", "b"],
        pandas.Series(["a", None, "b"], dtype="string"),
        pandas.Series(["a", None, "b"], dtype="category"),
    ],
)
def test_fit_rejects_missing_labels(labels):
    with pytest.raises(iliad_cls.UserError, match="no label at index 1"):
        AuthorClassifier().fit(["one", "two", "three"], labels)


@pytest.mark.parametrize(
    ("labels", "groups", "message"),
    [
        ([1, 2], None, "3 texts, but y has 2"),
        ([1, 2, 1], [1], "3 texts, but groups has 1"),
        (None, None, "Invalid y"),
        (pandas.Series([1, "a", 1]), None, "mixes types"),
    ],
)
def test_fit_rejects_invalid_labels_and_groups(labels, groups, message):
    with pytest.raises(iliad_cls.UserError, match=message):
        AuthorClassifier().fit(["one", "two", "three"], labels, groups)
