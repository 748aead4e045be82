"""Someone else's model, edited and with its checksums made good."""

import json
import resource
import shutil
import sys
import zipfile

import numpy as np
import pytest
from support.commands import CLI_COMMAND, run_cli, run_subprocess
from support.files import REPOSITORY_ROOT

from iliad_cls.model.serialization import manifest

STORED = REPOSITORY_ROOT / "tests/release/format_1"
HYBRID = "sweep/000_seed-0/model"


def copy_and_modify_model(name, directory, change):
    shutil.copytree(STORED / name, directory)
    contents = json.loads((directory / manifest.MANIFEST_FILE_NAME).read_bytes())
    change(contents, directory / manifest.WEIGHTS_FILE_NAME)
    contents["files"] = {
        entry: manifest.hash_file(directory / entry) for entry in contents["files"]
    }
    contents["checksum"] = manifest.compute_checksum(contents)
    (directory / manifest.MANIFEST_FILE_NAME).write_text(json.dumps(contents))
    return directory


def append_unused_array(_, path):
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("unused.npy", "w") as stream,
    ):
        np.save(stream, np.zeros(2**29, np.uint8))


FORGERIES = {
    "bits": (HYBRID, lambda contents, _: contents["branches"][1]["shape"].update(bits=29)),
    "members": (
        HYBRID,
        lambda contents, _: contents["branches"][0]["settings"].update(members=10**6),
    ),
    "units": (HYBRID, lambda contents, _: contents["branches"][0]["settings"].update(units=2048)),
    "author": (HYBRID, lambda contents, _: contents["authors"].pop()),
    "window": (HYBRID, lambda contents, _: contents["calibration"].update(window=0)),
    "passage": (HYBRID, lambda contents, _: contents.update(passage_tokens="many")),
    "weights": (
        HYBRID,
        lambda contents, _: contents["calibration"]["line"].update(weights=[np.nan] * 4),
    ),
    "unused": (HYBRID, append_unused_array),
    "layers": (
        "transformer",
        lambda contents, _: contents["branches"][0]["shape"].update(layers=10**9),
    ),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_tampered_model_is_rejected_in_bounded_memory_without_tensorflow(tmp_path, forgery):
    name, change = FORGERIES[forgery]
    outcome = run_subprocess(
        *("predict", copy_and_modify_model(name, tmp_path / "model", change), "--text", "a"),
        program=[sys.executable, "-X", "importtime", *CLI_COMMAND[1:]],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28)),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    assert outcome.assert_user_error("is damaged") and " tensorflow\n" not in outcome.stderr


def test_keras_shapes_are_validated_before_allocation(tmp_path):
    def enlarge_embedding(contents, _):
        [branch] = [entry for entry in contents["branches"] if entry["kind"] == "keras"]
        [layer] = [
            entry
            for entry in branch["architecture"]["config"]["layers"]
            if entry["class_name"] == "Embedding"
        ]
        layer["config"]["input_dim"] = 10**12
        for blend in ("line", "passage"):
            contents["calibration"][blend]["weights"] = [1.0] * len(
                contents["calibration"][blend]["weights"]
            )

    directory = copy_and_modify_model("wordpiece_and_keras", tmp_path / "model", enlarge_embedding)
    assert run_cli("predict", directory, "--text", "a").assert_user_error(
        "is damaged", "architecture"
    )
