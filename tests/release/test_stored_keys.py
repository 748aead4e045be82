"""Pins the keys of a saved model to those of the released fixtures, whatever the fields' names."""

import json
from pathlib import Path

import numpy as np
import pytest

import iliad_cls
from iliad_cls.model.ensemble import Calibration
from iliad_cls.model.serialization import storage

FORMAT_1_DIRECTORY = Path(__file__).parent / "format_1"
FORMAT_2_DIRECTORY = Path(__file__).parent / "format_2"
FORMAT_2_MODEL = FORMAT_2_DIRECTORY / "sweep/000_seed-0/model"
# The keys that format 2 added to the objects of format 1.
WORDPIECE_OPTIONS = {"accents", "chinese"}
TRANSFORMER_SHAPE_DEFAULTS = {"epsilon": 1e-12}


def read_json(path):
    return json.loads(path.read_bytes())


def read_arrays(model_directory, prefix=""):
    with np.load(model_directory / "weights.npz") as archive:
        return {key: archive[key] for key in archive.files if key.startswith(prefix)}


def assert_arrays_equal(actual_arrays, expected_arrays):
    assert actual_arrays.keys() == expected_arrays.keys()
    for key, expected_array in expected_arrays.items():
        np.testing.assert_array_equal(actual_arrays[key], expected_array, err_msg=key, strict=True)


def test_save_reproduces_format_2_keys_and_values(tmp_path):
    output_directory = tmp_path / "model"
    storage.save_model(iliad_cls.load(FORMAT_2_MODEL), output_directory)

    actual_manifest = read_json(output_directory / "model.json")
    expected_manifest = read_json(FORMAT_2_MODEL / "model.json")
    for key in ("authors", "encoder", "branches", "calibration", "passage_tokens"):
        assert actual_manifest[key] == expected_manifest[key], key
    expected_vocabularies = read_json(FORMAT_2_MODEL / "vocabulary.json")
    assert read_json(output_directory / "vocabulary.json") == expected_vocabularies
    for prefix in ("branches/", "words/", "memory"):
        assert_arrays_equal(
            read_arrays(output_directory, prefix), read_arrays(FORMAT_2_MODEL, prefix)
        )


@pytest.mark.parametrize("name", ["sweep/000_seed-0/model", "transformer", "wordpiece_and_keras"])
def test_branches_serialize_to_released_keys_and_values(name, monkeypatch):
    def keep_all_branches(calibration, view_branch_names):
        return list(dict.fromkeys(view_branch_names)), calibration

    monkeypatch.setattr(Calibration, "drop_zero_weight_branches", keep_all_branches)
    model_directory = FORMAT_1_DIRECTORY / name
    model = iliad_cls.load(model_directory)
    manifest = read_json(model_directory / "model.json")

    expected_options = set(manifest["encoder"]["options"])
    if manifest["encoder"]["kind"] == "wordpiece":
        expected_options |= WORDPIECE_OPTIONS
    assert model.encoder.options.keys() == expected_options

    for expected_entry in manifest["branches"]:
        branch_name = expected_entry.pop("name")
        entry, arrays, _ = model.ensemble.branches[branch_name].serialize_state()
        if expected_entry["kind"] == "transformer":
            expected_entry["shape"] |= TRANSFORMER_SHAPE_DEFAULTS
            expected_entry["encoder"] |= {"accents": False, "chinese": True}
        if expected_entry["kind"] == "keras":  # Keras defines the contents of `architecture`.
            assert entry.keys() == {"kind", "architecture"}
        else:
            assert entry == expected_entry
        prefix = f"branches/{branch_name}/"
        prefixed_arrays = {prefix + key: array for key, array in arrays.items()}
        assert_arrays_equal(prefixed_arrays, read_arrays(model_directory, prefix))
