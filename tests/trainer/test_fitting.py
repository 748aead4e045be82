"""Fitting branches: early stopping, token budgets, data isolation and branch selection."""

import numpy as np
import pytest
import scipy.sparse
from support.corpora import DEMO_AUTHORS, read_demo_lines, write_synthetic_corpus
from support.files import read_csv, write_file
from support.training import (
    FAST_NGRAM_OVERRIDES,
    SMALL_LSTM_OVERRIDES,
    build_ensemble_trainer,
    train_run,
)

import iliad_cls
from iliad_cls.config.settings.data import CorpusSize
from iliad_cls.data.loading import LruCache
from iliad_cls.model import registry
from iliad_cls.model.base import TrainingCallback
from iliad_cls.model.ngram import svm
from iliad_cls.model.ngram.fit import choose_shape_and_views
from iliad_cls.model.ngram.matrix import NgramFeatures


def test_the_svm_reaches_its_optimum():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(60, 20)).astype(np.float32), np.arange(60) % 3
    gram = features @ features.T
    coefficients = svm.solve_svm(
        lambda vectors: gram @ vectors, labels, 3, np.full(60, 0.1), 60
    ).coefficients
    signs = np.where(labels[:, None] == np.arange(3), 1, -1)
    expected_coefficients = 0.2 * signs * np.maximum(0, 1 - signs * (gram @ coefficients))
    np.testing.assert_allclose(
        features.T @ coefficients, features.T @ expected_coefficients, atol=1e-3
    )


def test_early_stopping_keeps_the_best_epoch():
    class WeightRecorder(TrainingCallback):
        records = []

        def on_epoch(self, epoch, weights):
            self.records.append((epoch.scalars["validation_accuracy"], [*weights.values()][-1]))

    trainer = build_ensemble_trainer(
        "data=demo",
        "model=lstm",
        *SMALL_LSTM_OVERRIDES,
        "trainer.epochs=40",
        "trainer.patience=2",
        callback=WeightRecorder(),
    )
    final_weights = trainer.fit_fold(0).branches["lstm"].networks[0].get_weights()[-1]
    accuracy, best = WeightRecorder.records[-3]
    assert len(WeightRecorder.records) < 40 and accuracy == max(
        value for value, _ in WeightRecorder.records
    )
    np.testing.assert_array_equal(final_weights, best)


def test_weights_are_independent_of_steps_per_execution():
    weights = []
    for count in (1, 5):
        trainer = build_ensemble_trainer(
            "data=demo", "model=lstm", *SMALL_LSTM_OVERRIDES, "trainer.epochs=1"
        )
        lstm_trainer = trainer.branch_trainers["lstm"]
        lstm_trainer.options = lstm_trainer.options._replace(steps_per_execution=count)
        weights.append(trainer.fit_fold(0).branches["lstm"].networks[0].get_weights())
    np.testing.assert_equal(*weights)


def test_subject_characters_view_requires_many_works(tmp_path):
    for works in (3, 100):
        corpus_directory = write_synthetic_corpus(
            tmp_path / str(works), range(2), works, word_count=200
        )
        trainer = build_ensemble_trainer(
            "data=documents", f"data.path={corpus_directory}", "data.test_size=0"
        )
        assert ("subject_characters" in trainer.fit_fold(0).branches["style"].views) == (
            works == 100
        )


def test_hash_buckets_outnumber_ngrams_of_small_chinese_corpus():
    points = np.random.default_rng(0).integers(0x4E00, 0x5E00, (30_000, 12))
    texts = np.array(["".join(map(chr, line)) for line in points], object)
    shape, _ = choose_shape_and_views(iliad_cls.configure().model.ngram, texts)
    assert 2**shape.bits > 2 * shape.characters * points.size


def test_token_budget_is_balanced_across_authors(tmp_path):
    for style, count in zip(DEMO_AUTHORS, (500, 100, 100), strict=True):
        write_file(tmp_path / f"{style}.txt", "\n".join(read_demo_lines(style)[:count]))
    trainer = build_ensemble_trainer("data=lines", f"data.path={tmp_path}", "data.folds=1")
    sample_indices = trainer.context.data.sample_within_token_budget(
        trainer.split.train_validation_indices, 1500
    )
    token_counts = np.bincount(
        trainer.split.corpus.labels[sample_indices],
        trainer.context.data.token_counts[sample_indices],
    )
    assert token_counts == pytest.approx([500] * 3, abs=30)


def test_vocabulary_excludes_validation_tokens():
    trainer = build_ensemble_trainer(
        "data=demo", "model=lstm", "trainer.epochs=1", "encoder.min_count=1"
    )
    trainer.split.corpus.texts[trainer.split.get_validation_indices()] += " zebra"
    trainer.split.corpus.texts[trainer.split.train()[0]] += " yak"
    assert {"yak", "zebra"} & set(trainer.fit_fold(0).branches["lstm"].encoder_spec.tokens) == {
        "yak"
    }


def test_model_is_independent_of_test_set(tmp_path):
    for style in DEMO_AUTHORS:
        write_file(tmp_path / "train" / f"{style}.txt", "\n".join(read_demo_lines(style)[:100]))
        write_file(tmp_path / "a" / f"{style}.txt", "\n".join(read_demo_lines(style)[100:150]))
        write_file(tmp_path / "b" / f"{style}.txt", f"Zebra zebra the the the {style}\n" * 30)
    common_overrides = [
        "data=lines",
        f"data.path={tmp_path}/train",
        "data.folds=1",
        "model=hybrid",
        *SMALL_LSTM_OVERRIDES,
    ]
    runs = [
        train_run(tmp_path / f"run {name}", *common_overrides, f"data.test_path={tmp_path / name}")
        for name in "ab"
    ]
    assert len({(run.path / "model/model.json").read_text() for run in runs}) == 1


def test_documents_are_cross_validated_by_work_and_refit(documents_run):
    metrics = documents_run.metrics
    assert metrics["test"] is None
    assert metrics["cross_validation"]["document"]["correct"] == 12
    assert len(metrics["cross_validation"]["passage"]["folds"]) == 2
    assert metrics["validation"]["accuracy"] >= metrics["branches"]["ngram"] > 0.9
    log = (documents_run.path / "train.log").read_text()
    assert not metrics["blend"]["lstm"]["network"]
    assert "lstm_fold2" in log and "lstm_refit" not in log and "ngram_refit" in log
    assert "lstm" not in iliad_cls.load(documents_run).ensemble.branches
    assert len(read_csv(documents_run.path / "validation.csv")) == metrics["validation"]["n"]


def test_concentration_is_highest_for_feature_in_one_work():
    # Bucket 1 is in every text, 2 in both texts of one work, and 3 in one text of each work.
    counted = scipy.sparse.csr_array([[0, 1, 1, 1], [0, 1, 1, 0], [0, 1, 0, 1], [0, 1, 0, 0]])
    features = NgramFeatures(counted, np.arange(4), bits=4, min_text_count=2, max_features=10)
    assert features.buckets.tolist() == [1, 2, 3]
    assert features.compute_concentration(np.array([0, 0, 1, 1])) == pytest.approx([1 / 3, 1, 0])


@pytest.mark.parametrize(
    "texts", [["a", "b", "c", "d"], ["!", "?", "。", "月"], ["x y", "x z", "y z", "z z"]]
)
def test_training_finishes_with_two_examples_per_author(tmp_path, texts):
    rows = "".join(f"{text},{author}\n" for text, author in zip(texts, "aabb", strict=True))
    path = write_file(tmp_path / "tiny.csv", "text,author\n" + rows)
    run = train_run(
        tmp_path / "run",
        "data=table",
        f"data.path={path}",
        "model.choose=false",
        "data.folds=1",
        *SMALL_LSTM_OVERRIDES,
    )
    [result] = iliad_cls.load(run).predict(["x a ! " * 100])
    assert sum(result["probabilities"].values()) == pytest.approx(1)


def test_recall_is_none_for_author_with_one_example(tmp_path):
    for style, count in zip(DEMO_AUTHORS, (50, 50, 1), strict=True):
        write_file(tmp_path / "lines" / f"{style}.txt", "\n".join(read_demo_lines(style)[:count]))
    run = train_run(
        tmp_path / "run", "data=lines", f"data.path={tmp_path}/lines", *FAST_NGRAM_OVERRIDES
    )
    assert run.metrics["validation"]["authors"]["logbook"]["recall"] is None


def test_early_stopping_ignores_reported_validation_labels():
    trainer = build_ensemble_trainer(
        "data=demo", "data.folds=3", "model=lstm", *SMALL_LSTM_OVERRIDES
    )
    split = trainer.split

    def fit_weights():
        trainer.context.data.cache = LruCache(24)
        fitted = trainer.fit_fold(0)
        return fitted.branches["lstm"].networks[0].get_weights()

    expected_weights = fit_weights()
    split.corpus.labels[split.get_validation_indices()] = (
        split.corpus.labels[split.get_validation_indices()] + 1
    ) % 3
    np.testing.assert_equal(fit_weights(), expected_weights)


def test_refit_sample_uses_full_token_budget():
    trainer = build_ensemble_trainer("data=demo", "data.folds=5")
    sample_indices = trainer.context.data.sample_within_token_budget(
        trainer.split.train_validation_indices, 5_000
    )
    assert trainer.context.data.token_counts[sample_indices].sum() == pytest.approx(5_000, abs=30)


@pytest.mark.parametrize(
    ("overrides", "size", "expected_names"),
    [
        ([], (45_000, 45_000, 11), ["ngram", "lstm"]),
        ([], (1_000, 1_000, 11), ["ngram"]),
        ([], (10_000, 26, np.inf), ["style"]),
        (["model=hybrid"], (100, 26, np.inf), ["ngram", "lstm"]),
        (["model.choose=false"], (100, 100, 11), ["style", "ngram", "lstm"]),
    ],
)
def test_only_applicable_branches_are_selected(overrides, size, expected_names):
    specs = registry.select_applicable_branches(
        iliad_cls.configure(overrides).model, CorpusSize(*size)
    )
    assert [spec.name for spec in specs] == expected_names
