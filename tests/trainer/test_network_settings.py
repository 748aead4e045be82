"""The trainer and network settings: schedules, callbacks, class weights, encoders and vectors."""

import os
import re
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from own_branches import StopAtEpoch
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import read_csv, write_file
from support.training import SMALL_LSTM_OVERRIDES, build_ensemble_trainer, train_run

import iliad_cls
from iliad_cls.data.loading import load_data
from iliad_cls.inference import keras_model
from iliad_cls.model.base import TrainingCallback
from iliad_cls.trainer import class_weights
from iliad_cls.trainer.network.loop import TrainingLoop
from iliad_cls.trainer.network.schedule import choose_epoch_count, compute_rate_factor

LSTM_OVERRIDES = ["data=demo", "model=lstm", *SMALL_LSTM_OVERRIDES]


class EventRecorder(TrainingCallback):
    def __init__(self):
        self.scalars = []
        self.running_losses = []
        self.messages = []

    def on_message(self, message):
        self.messages.append(message)

    def on_step(self, name, step, step_count, running_loss):
        self.running_losses.append(running_loss)

    def on_epoch(self, epoch, weights):
        self.scalars.append(epoch.scalars)

    def on_network_end(self, name, summary):
        self.summary = summary


def fit_lstm(*overrides):
    """Return the branch of fold 0, and the events of its training."""
    recorder = EventRecorder()
    trainer = build_ensemble_trainer(*LSTM_OVERRIDES, *overrides, callback=recorder)
    return trainer.fit_fold(0).branches["lstm"], recorder


def test_demo_trains_logs_and_saves_an_lstm(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run = train_run(tmp_path / "run", "data=demo")
    assert re.search(r"\rlstm: .*loss=\d\.\d{4}", capsys.readouterr().err)
    model = iliad_cls.load(run)
    assert model.ensemble.branches.keys() == {"lstm", "ngram"}
    assert (run.path / "projector/lstm_vectors.tsv").exists()
    summary = run.record["networks"]["lstm"]
    assert summary["parameter_count"] == keras_model.get_keras_model(model).count_params()
    log = (run.path / "train.log").read_text()
    assert f"lstm: {summary['parameter_count']:,} parameters" in log
    assert f"after epoch {summary['epochs']} of {summary['planned_epochs']}" in log
    assert f"epoch {summary['best_epoch']}, the best by accuracy" in log


@pytest.mark.parametrize(
    ("schedule", "expected_factors"),
    [
        ("constant", [0.1, 1, 1, 1]),
        ("plateau", [0.1, 1, 1, 1]),
        ("linear", [0.1, 1, 0.75, 0.5]),
        ("cosine", [0.1, 0.75, 0.5, 0.25]),
    ],
)
def test_schedules_have_their_documented_shapes(schedule, expected_factors):
    factors = [compute_rate_factor(schedule, step, 600, 10) for step in (0, 200, 300, 400)]
    assert factors == pytest.approx(expected_factors)


def test_plateau_halves_the_rate_after_each_epoch_without_improvement():
    _, recorder = fit_lstm(
        "trainer.schedule=plateau",
        "trainer.warmup_steps=0",
        "trainer.learning_rate=1e-12",
        "trainer.epochs=9",
    )
    rates = [scalars["learning_rate"] / 1e-12 for scalars in recorder.scalars]
    assert rates[:4] == pytest.approx([1, 1, 0.5, 0.25])
    assert recorder.running_losses[-1] == pytest.approx(recorder.scalars[-1]["train_loss"])


def test_repeating_an_epoch_gives_identical_weights(monkeypatch):
    train_epoch = TrainingLoop._train_epoch
    final_weights = []

    def repeat_epoch(loop, epoch_number):
        variables = [*loop.network.variables, *loop._optimizer.state]
        initial_values = [variable.numpy() for variable in variables]
        for _ in range(12):
            for variable, value in zip(variables, initial_values, strict=True):
                variable.assign(value)
            epoch = train_epoch(loop, epoch_number)
            final_weights.append(b"".join(map(np.ndarray.tobytes, loop.network.get_weights())))
        return epoch

    monkeypatch.setattr(TrainingLoop, "_train_epoch", repeat_epoch)
    host_options = tf.config.optimizer.get_experimental_options()
    fit_lstm("trainer.epochs=1")
    assert len(set(final_weights)) == 1
    assert tf.config.optimizer.get_experimental_options() == host_options


def test_monitor_selects_the_epoch_and_smoothing_bounds_the_loss():
    _, recorder = fit_lstm(
        "trainer.monitor=log_loss", "trainer.label_smoothing=0.3", "trainer.epochs=8"
    )
    losses = [scalars["validation_loss"] for scalars in recorder.scalars]
    assert recorder.summary["best_epoch"] == 1 + np.argmin(losses)
    target_entropy = -(0.8 * np.log(0.8) + 0.2 * np.log(0.1))
    assert target_entropy < recorder.scalars[-1]["train_loss"] < np.log(3)


def test_resumed_run_with_callbacks_equals_an_uninterrupted_one(tmp_path, monkeypatch):
    overrides = [
        *LSTM_OVERRIDES,
        "trainer.epochs=9",
        "trainer.schedule=plateau",
        "+trainer.callbacks.interrupt._target_=own_branches.StopAtEpoch",
        "+trainer.callbacks.csv._target_=keras.callbacks.CSVLogger",
        "+trainer.callbacks.csv.filename='{run}/{network}.csv'",
        "+trainer.callbacks.save._target_=keras.callbacks.ModelCheckpoint",
        "+trainer.callbacks.save.filepath='{run}/last.keras'",
        "+trainer.callbacks.stop._target_=keras.callbacks.EarlyStopping",
        "+trainer.callbacks.stop.monitor=val_accuracy",
        "+trainer.callbacks.stop.min_delta=1",
        "+trainer.callbacks.stop.patience=3",
    ]
    expected = train_run(tmp_path / "whole", *overrides)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StopAtEpoch, "epoch_index", 2)
        train_run(tmp_path / "resumed", *overrides)
    resumed = train_run(tmp_path / "resumed", *overrides)
    assert resumed.metrics == expected.metrics
    assert resumed.record["networks"]["lstm"]["stopped_early"]
    rows = read_csv(resumed.path / "lstm.csv")
    assert [row["epoch"] for row in rows] == ["0", "1", "2", "3"]
    assert rows == read_csv(expected.path / "lstm.csv")
    network = keras.saving.load_model(resumed.path / "last.keras")
    assert network(np.ones((1, 2, 6), np.int32)).shape == (1, 3)


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [
        (["+trainer.callbacks.a.filename=x"], "trainer.callbacks.a._target_"),
        (["+trainer.callbacks.a._target_=keras.callbacks.Missing"], "keras.callbacks.Missing"),
        (["+trainer.callbacks.a._target_=keras.callbacks.CSVLogger"], "filename"),
        (["+trainer.callbacks.a._target_=keras.layers.ReLU"], "keras.callbacks.Callback"),
        (
            [
                "+trainer.callbacks.a._target_=keras.callbacks.EarlyStopping",
                "+trainer.callbacks.a.monitor=val_auc",
            ],
            "val_accuracy",
        ),
        (["trainer.monitor=auc"], "macro_f1"),
        (["trainer.clipnorm=0"], "above 0"),
        (["model.lstm.cell=rnn"], "gru"),
        (["model.lstm.vectors=missing.txt"], "missing.txt"),
        (["trainer.init_from=missing"], "missing does not exist"),
    ],
)
def test_invalid_setting_is_refused_before_training(tmp_path, overrides, phrase):
    result = run_cli("train", "data=demo", *overrides, f"hydra.run.dir={tmp_path}/run")
    assert result.assert_user_error(phrase)
    assert "train loss" not in result.stderr


@pytest.mark.parametrize(
    ("line_counts", "setting", "expected_weights"),
    [
        ((480, 240), "auto", [1, 1]),
        ((480, 240), "balanced", [1, 2]),
        ((480, 60), "auto", [1, 8]),
        ((480, 60), "none", [1, 1]),
        ((480, 4), "auto", [1, 9.6]),
    ],
)
def test_class_weights_are_inverse_counts(tmp_path, line_counts, setting, expected_weights):
    for author, line_count in zip(DEMO_AUTHORS, line_counts, strict=False):
        write_file(tmp_path / f"{author}.txt", "\n".join(read_demo_lines(author)[:line_count]))
    config = iliad_cls.configure(["data=lines", f"data.path={tmp_path}", "data.test_size=0"])
    split = load_data(config.data).split
    assert class_weights.compute_author_weights(split, setting) == pytest.approx(expected_weights)
    weights = class_weights.compute_loss_weights(split, split.train_validation_indices, setting)
    assert weights[-1] / weights[0] == pytest.approx(expected_weights[1])


def test_rare_author_reaches_a_mean_recall_of_70_percent(tmp_path):
    iliad_directory = Path(os.environ.get("ILIAD_CLS_DATA", "missing"))
    if not (iliad_directory / "derby.txt").exists():
        pytest.skip("needs the Iliad in ILIAD_CLS_DATA")
    for author, line_count in (("cowper", 6_000), ("derby", 300)):
        lines = (iliad_directory / f"{author}.txt").read_text("utf-8-sig").splitlines()
        write_file(tmp_path / "train" / f"{author}.txt", "\n".join(lines[:line_count]))
        write_file(tmp_path / "test" / f"{author}.txt", "\n".join(lines[-1_000:]))
    run = train_run(
        tmp_path / "run",
        "data=lines",
        f"data.path={tmp_path}/train",
        f"data.test_path={tmp_path}/test",
    )
    assert np.mean([scores["recall"] for scores in run.metrics["test"]["authors"].values()]) > 0.7


def test_word_vectors_initialize_the_embedding(tmp_path):
    path = write_file(tmp_path / "vectors.txt", "the 1 2 3\nzebra 4 5 6\n")
    with pytest.raises(iliad_cls.UserError, match="model.lstm.embedding_size=3"):
        iliad_cls.configure([f"model.lstm.vectors={path}"])
    branch, recorder = fit_lstm(
        f"model.lstm.vectors={path}",
        "model.lstm.embedding_size=3",
        "trainer.learning_rate=1e-12",
        "trainer.epochs=1",
    )
    tokens, table = branch.get_embedding()
    np.testing.assert_allclose(table[[tokens.index("the"), tokens.index("The")]], [[1, 2, 3]] * 2)
    assert any("covers 2 of" in message for message in recorder.messages)


def test_character_gru_with_short_windows_survives_save_and_export(tmp_path):
    run = train_run(
        tmp_path / "run",
        *LSTM_OVERRIDES,
        "encoder=character",
        "model.lstm.cell=gru",
        "model.lstm.window_tokens=20",
    )
    assert run.metrics["test"]["accuracy"] > 0.6
    model = iliad_cls.load(run)
    assert model.encoder.decode(model.encoder.encode([" a  t☃"])[0]) == ["a", " ", "t", "[UNK]"]
    assert model.ensemble.branches["lstm"].encode_windows(["a" * 50]).lengths.max() == 17
    rows = read_csv(run.path / "predictions.csv")[:5]
    texts = [row["text"] for row in rows]
    expected = [[float(row[f"probabilities.{name}"]) for name in model.authors] for row in rows]
    np.testing.assert_allclose(model.score_texts(texts).probabilities, expected, atol=1e-5)
    assert run_cli("export", run, tmp_path / "exported").exit_code == 0
    exported = tf.saved_model.load(str(tmp_path / "exported"))
    outputs = exported.signatures["serving_default"](texts=tf.constant([*texts, ""]))
    np.testing.assert_allclose(outputs["probabilities"][:-1], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("steps_per_epoch", "expected"), [(1, 20), (10, 15), (50, 4), (299, 4), (300, 3)]
)
def test_default_epoch_count_falls_with_the_corpus_size(steps_per_epoch, expected):
    assert choose_epoch_count(steps_per_epoch) == expected
