"""The network as an ordinary Keras model."""

import zipfile

import keras
import numpy as np
import pytest

import iliad_cls
from iliad_cls.inference import keras_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = ["fog", "The rain came at sunset near the old harbour."]


def test_saved_file_has_only_built_in_layers_and_the_same_logits(demo_model, tmp_path):
    path = tmp_path / "network.keras"
    keras_model.save_keras_model(demo_model, path)
    assert list(tmp_path.iterdir()) == [path]
    with zipfile.ZipFile(path) as archive:
        assert b"iliad_cls" not in archive.read("config.json")
    loaded = keras.saving.load_model(path)
    expected = demo_model.score_texts(TEXTS).scores.logits[:, 0]
    ids = keras_model.get_keras_inputs(demo_model, TEXTS)
    np.testing.assert_allclose(loaded(ids), expected, atol=1e-4)
    assert np.isfinite(loaded(keras_model.get_keras_inputs(demo_model, [""]))).all()
    with pytest.raises(iliad_cls.UserError, match="exists"):
        keras_model.save_keras_model(demo_model, path)


def test_model_trains_with_keras_fit(demo_model):
    network = keras_model.get_keras_model(demo_model)
    ids = keras_model.get_keras_inputs(demo_model, TEXTS)
    before = network(ids)
    network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    network.fit(ids, np.array([1, 1]), verbose=0)
    assert not np.allclose(network(ids), before)


def test_building_the_model_emits_no_warning(demo_model):
    assert keras_model.get_keras_model(demo_model).output_shape == (None, 3)


def test_missing_network_raises_user_error(demo_model, style_run):
    with pytest.raises(iliad_cls.UserError, match="expected one of lstm"):
        keras_model.get_keras_model(demo_model, "ngram")
    with pytest.raises(iliad_cls.UserError, match="model=lstm"):
        keras_model.get_keras_model(iliad_cls.load(style_run))
