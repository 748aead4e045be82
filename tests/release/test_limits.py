"""The limits at their real sizes, in a process that has too little memory to hold the input."""

import os
import resource

import pytest
from support.commands import run_subprocess
from support.files import write_file

from iliad_cls.common import limits

MEMORY_LIMIT_BYTES = 400 * 2**20


def write_long_line(corpus_directory):
    with (corpus_directory / "a.txt").open("wb") as stream:
        stream.writelines([b"word " * 200_000] * 150)


def write_oversized_file(corpus_directory):
    os.truncate(corpus_directory / "a.txt", limits.MAX_FILE_BYTES + 1)


def write_too_many_authors(corpus_directory):
    for index in range(limits.MAX_AUTHORS):
        text = f"A line of {index}.\nAnother line of {index}.\n"
        write_file(corpus_directory / f"author{index}.txt", text)


@pytest.mark.parametrize(
    ("exceed_limit", "message"),
    [
        (write_long_line, "a.txt"),
        (write_oversized_file, "limit"),
        (write_too_many_authors, "authors"),
    ],
)
def test_oversized_input_is_rejected_within_memory_limit(tmp_path, exceed_limit, message):
    for author in "ab":
        write_file(tmp_path / f"corpus/{author}.txt", f"One line by {author}.\nMore by {author}.\n")
    exceed_limit(tmp_path / "corpus")
    result = run_subprocess(
        *("train", "data=lines", f"data.path={tmp_path}/corpus", f"hydra.run.dir={tmp_path}/run"),
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)
        ),
        env={"OPENBLAS_NUM_THREADS": "1"},  # OpenBLAS reserves memory for every thread.
    )
    (tmp_path / "corpus/a.txt").unlink()
    assert result.assert_user_error(message, "limit")
    assert not (tmp_path / "run").exists()
