"""The signature, size and device placement of an exported SavedModel."""

import numpy as np
import pytest
import tensorflow as tf
from support.commands import run_cli
from tensorflow.core.protobuf import saved_model_pb2

from iliad_cls.data.text import characters
from iliad_cls.data.text.tensor_ops import TENSOR_OPS


@pytest.fixture(scope="module")
def export_directory(demo_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export") / "serving"
    assert run_cli("export", demo_run, directory).exit_code == 0
    return directory


def measure_directory_size(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize("texts", [[], ["the fog"], ["the fog", "", "a ship", "明月"]])
def test_every_output_has_a_batch_dimension(export_directory, demo_model, texts):
    served_model = tf.saved_model.load(export_directory)
    outputs = served_model.signatures["serving_default"](texts=tf.constant(texts, tf.string))
    assert [len(output) for output in outputs.values()] == [len(texts)] * 3
    authors = outputs["authors"].numpy().astype(str).tolist()
    assert authors == [demo_model.authors] * len(texts)


def test_export_adds_only_its_graph_to_the_model_size(export_directory, demo_run):
    max_graph_size = 2_000_000  # Each dense table of buckets or characters would take 4 MB.
    model_size = measure_directory_size(demo_run.path / "model")
    assert measure_directory_size(export_directory) < model_size + max_graph_size


def test_sparse_products_are_placed_on_the_cpu(export_directory):
    saved_model = saved_model_pb2.SavedModel.FromString(
        (export_directory / "saved_model.pb").read_bytes()
    )
    devices = {
        node.device
        for function in saved_model.meta_graphs[0].graph_def.library.function
        for node in function.node_def
        if node.op == "SparseTensorDenseMatMul"
    }
    assert devices and all("CPU" in device for device in devices)


def test_paged_character_table_equals_the_dense_table():
    code_points = tf.range(characters.CODE_POINT_COUNT)
    np.testing.assert_array_equal(
        TENSOR_OPS.look_up(characters.build_lowercase_table, code_points),
        characters.build_lowercase_table(characters.CODE_POINT_COUNT),
    )


def test_network_option_requires_a_keras_file(demo_run, tmp_path):
    result = run_cli("export", demo_run, tmp_path / "serving", "--network", "lstm")
    assert result.assert_user_error("FILE.keras")
