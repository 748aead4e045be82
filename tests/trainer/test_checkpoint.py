"""The stored keys of a checkpoint."""

import json

import numpy as np
import pytest

from iliad_cls.common.errors import UserError
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.trainer.network.checkpoint import Checkpoint


def test_release_2_checkpoint_loads_and_is_saved_with_the_same_keys(tmp_path):
    epoch = {
        "name": "lstm",
        "number": 1,
        "planned": 3,
        "scalars": {"train_loss": 0.5},
        "steps": {"train_loss": [[4, 0.5]]},
    }
    stored = {f"current.{index}": np.full(2, index) for index in range(12)}
    stored |= {"best.0": np.ones(2), "validation_logits.0": np.eye(2)}
    stored["history"] = json.dumps([1, [epoch]]).encode()
    np.savez(tmp_path / "release.npz", **stored)

    checkpoint = Checkpoint.load(tmp_path / "release.npz")
    assert checkpoint.best_epoch == 1
    assert checkpoint.epochs[0].planned_epoch_count == 3
    assert [value[0] for value in checkpoint.variable_values] == list(range(12))
    np.testing.assert_equal(checkpoint.best_weights, [np.ones(2)])

    checkpoint.save(OutputRegistry(tmp_path), "checkpoints/lstm.npz")
    with np.load(tmp_path / "checkpoints/lstm.npz") as archive:
        np.testing.assert_equal(dict(archive), stored)


def test_corrupt_checkpoint_raises_user_error(tmp_path):
    path = tmp_path / "lstm.npz"
    path.write_bytes(b"PK\x03\x04")
    with pytest.raises(UserError, match="Delete it to retrain"):
        Checkpoint.load(path)
