"""`trainer.init_from`: weight transfer, and held-out text that the earlier run has seen."""

import numpy as np
import pytest
from support.corpora import read_demo_lines
from support.files import write_file
from support.training import SMALL_LSTM_OVERRIDES, build_ensemble_trainer, train_run

import iliad_cls

FROZEN_LSTM_OVERRIDES = [
    "model=lstm",
    *SMALL_LSTM_OVERRIDES,
    "trainer.epochs=1",
    "trainer.learning_rate=1e-12",
]


def test_same_split_keeps_the_weights_and_has_no_seen_test_text(demo_run, demo_model, tmp_path):
    run = train_run(
        tmp_path / "run", "data=demo", *FROZEN_LSTM_OVERRIDES, f"trainer.init_from={demo_run}"
    )
    texts = read_demo_lines("ballad")[:5]
    logits = iliad_cls.load(run).score_texts(texts).scores.logits
    np.testing.assert_allclose(logits, demo_model.score_texts(texts).scores.logits[:, :1], 1e-4)
    assert run.record["init_from"]["seen_in_test"] == 0
    assert "validation scores and the calibration" in (run.path / "train.log").read_text()


def test_seen_test_text_is_reported_and_inherited(demo_run, demo_model, tmp_path):
    run = train_run(
        tmp_path / "run",
        "data=demo",
        "data.seed=1",
        "data.normalize=[case]",
        *FROZEN_LSTM_OVERRIDES,
        f"trainer.init_from={demo_run}",
    )
    overlap = run.record["init_from"]
    assert overlap["seen_in_test"] > overlap["test_count"] / 2
    phrase = f"{overlap['seen_in_test']} of the {overlap['test_count']} test examples"
    assert phrase in (run.path / "train.log").read_text()
    assert phrase in " ".join(run.metrics["warnings"])
    hashes = iliad_cls.load(run).training_text_hashes
    assert np.isin(demo_model.training_text_hashes, hashes).all()


def test_output_weights_are_matched_by_author_name(demo_run, demo_model, tmp_path):
    write_file(tmp_path / "logbook.txt", "\n".join(read_demo_lines("logbook")[:60]))
    write_file(tmp_path / "new.txt", "\n".join(read_demo_lines("ballad")[:60]))
    trainer = build_ensemble_trainer(
        "data=lines",
        f"data.path={tmp_path}",
        *FROZEN_LSTM_OVERRIDES,
        f"trainer.init_from={demo_run}",
    )
    branch = trainer.fit_fold(0).branches["lstm"]
    assert branch.encoder.tokens == demo_model.encoder.tokens
    table, *_, kernel, _ = branch.networks[0].get_weights()
    initial_table, *_, initial_kernel, _ = (
        demo_model.ensemble.branches["lstm"].networks[0].get_weights()
    )
    np.testing.assert_allclose(table, initial_table, atol=1e-6)
    np.testing.assert_allclose(kernel[:, 0], initial_kernel[:, 2], atol=1e-6)
    assert not np.allclose(kernel[:, 1], initial_kernel[:, 1], atol=1e-3)


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [(["model=lstm"], "model.lstm.units=16"), (["model=ngram"], "this model has none")],
)
def test_incompatible_model_raises_user_error(demo_run, overrides, phrase):
    with pytest.raises(iliad_cls.UserError, match=phrase):
        build_ensemble_trainer("data=demo", *overrides, f"trainer.init_from={demo_run}")
