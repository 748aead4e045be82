import json
import resource
import shutil
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import run_cli, run_subprocess
from support.corpora import read_demo_lines
from support.files import REPOSITORY_ROOT
from support.training import get_probabilities

import iliad_cls
from iliad_cls.model.serialization import manifest, storage

FILES = [manifest.MANIFEST_FILE_NAME, manifest.VOCABULARY_FILE_NAME, manifest.WEIGHTS_FILE_NAME]
TEXTS = [*read_demo_lines("ballad")[:5], "", "Ünknown 明月 “fog”", "the fog " * 100]
SERVE = """
import json, sys
import tensorflow as tf, tensorflow_text
sys.modules["iliad_cls"] = None
texts, answers = tf.constant(json.loads(sys.argv[1])), []
for directory in sys.argv[2:]:
    model = tf.saved_model.load(directory)
    result = model.signatures["serving_default"](texts=texts)
    names = [name.decode() for name in result["author"].numpy()]
    answers.append([names, result["probabilities"].numpy().tolist()])
print(json.dumps(answers))
"""


@pytest.fixture
def model_copy(demo_run, tmp_path):
    return shutil.copytree(demo_run.path / "model", tmp_path / "modèle")


@pytest.fixture(scope="module")
def reloaded_model(demo_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("again") / "model"
    storage.save_model(demo_model, directory)
    return iliad_cls.load(directory)


@given(st.text() | st.sampled_from(TEXTS))
def test_save_and_load_preserve_predictions(demo_model, reloaded_model, text):
    assert reloaded_model.predict([text]) == demo_model.predict([text])


def test_moved_model_gives_same_predictions_in_another_environment(demo_model, model_copy):
    env = {"PYTHONHASHSEED": "123", "LC_ALL": "C", "ILIAD_CLS_THREADS": "1"}
    rows = run_subprocess(
        "predict", model_copy, "--per=line", "--format=jsonl", input="\n".join(TEXTS), env=env
    ).json_rows
    assert get_probabilities(rows) == get_probabilities(demo_model.predict(TEXTS, "line"))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["cut", "missing", "linked"])
def test_load_error_names_the_damaged_file(model_copy, name, damage):
    path = model_copy / name
    outside = path.rename(model_copy.parent / name)
    if damage == "cut":
        path.write_bytes(outside.read_bytes()[:-20])
    elif damage == "linked":
        path.symlink_to(outside)
    assert run_cli("predict", model_copy, "--text", "a").assert_user_error(path, "damaged")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"files": {"../weights.npz": ""}}, "names files other than"),
        ({"encoder": {"kind": "os.system", "options": {}}}, "damaged"),
        ({"authors": ["one"]}, "damaged"),
    ],
)
def test_load_rejects_invalid_manifest(model_copy, change, message):
    path = model_copy / manifest.MANIFEST_FILE_NAME
    contents = json.loads(path.read_text()) | change
    path.write_text(json.dumps(contents | {"checksum": manifest.compute_checksum(contents)}))
    assert run_cli("predict", model_copy, "--text", "a").assert_user_error(message)


def test_a_failed_save_leaves_the_old_model_whole(demo_model, model_copy, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(manifest, "write_manifest", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        storage.save_model(demo_model, model_copy)
    assert list(model_copy.parent.iterdir()) == [model_copy]
    assert manifest.read_manifest(model_copy)[0] == model_copy


def test_export_matches_predict_without_this_package(
    demo_run, style_run, special_characters_run, pretrained_run, tmp_path
):
    run_sources = (
        demo_run,
        style_run,
        special_characters_run,
        pretrained_run,
        REPOSITORY_ROOT / "tests/release/format_1/sweep/000_seed-0",
    )
    runs = {tmp_path / str(index): run for index, run in enumerate(run_sources)}
    for directory, run in runs.items():
        assert run_cli("export", run, directory).exit_code == 0
    [answers] = run_subprocess(
        "-c", SERVE, json.dumps(TEXTS), *runs, program=[sys.executable]
    ).json_rows
    for run, (authors, served) in zip(runs.values(), answers, strict=True):
        expected = iliad_cls.load(run).predict(TEXTS, "line")
        assert authors == [result["author"] for result in expected]
        np.testing.assert_allclose(served, get_probabilities(expected), atol=1e-5)
    assert run_cli("export", demo_run, tmp_path).assert_user_error("not an empty directory")


def test_export_to_full_disk_leaves_no_files(style_run, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    result = run_subprocess("export", style_run, tmp_path / "out", preexec_fn=limit_files)
    assert result.assert_user_error(tmp_path / "out", "disk") and "None" not in result.stderr
    assert list(tmp_path.iterdir()) == []
