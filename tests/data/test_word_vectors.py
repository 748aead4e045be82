"""Reading word vectors as GloVe, word2vec and fastText write them."""

import gzip
import tracemalloc

import numpy as np
import pytest

from iliad_cls.common.errors import UserError
from iliad_cls.data.word_vectors import read_word_vectors

GLOVE_TEXT = "the 1 2\nfog -0.5 1e-1\n月 3 4\n. . . 5 6\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE_TEXT.encode()),
        ("fasttext.vec", ("4 2\n" + GLOVE_TEXT.replace("\n", " \n")).encode()),
        ("windows.txt", ("4 2\n" + GLOVE_TEXT + "\n").replace("\n", "\r\n").encode("utf-8-sig")),
        ("tabs.txt", GLOVE_TEXT.replace(" ", "\t").encode()),
        ("fasttext.vec.gz", gzip.compress(GLOVE_TEXT.encode(), mtime=0)),
    ],
)
def test_formats_give_the_same_vectors(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content)
    vectors = read_word_vectors(path, ["The", "fog", "月", ".", "absent"])
    np.testing.assert_equal(vectors, {"The": [1, 2], "fog": np.float32([-0.5, 0.1]), "月": [3, 4]})


def test_exact_case_takes_precedence(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("rose 1 1\nRose 2 2\n")
    assert read_word_vectors(path, ["Rose"])["Rose"].tolist() == [2, 2]


@pytest.mark.parametrize(
    "line", ["other 1", "other 1 2 3", "other 1 x", "other nan 1", "fog 1.2.3 4", "fog 1e99 4"]
)
def test_malformed_line_is_named(tmp_path, line):
    path = tmp_path / "vectors.txt"
    path.write_text(f"the 1 2\n{line}\n")
    with pytest.raises(UserError, match="vectors.txt, line 2"):
        read_word_vectors(path, ["fog"])


@pytest.mark.parametrize(
    "content", [b"", b"\xef\xbb\xbf", b"2 2\nthe \x00\x00\x80?\x00\x00\x00@\n", None]
)
def test_empty_binary_or_missing_file_raises_user_error(tmp_path, content):
    path = tmp_path / "vectors.bin"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match="vectors.bin.* as text"):
        read_word_vectors(path, ["the"])


def test_memory_is_independent_of_file_size(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("".join(f"word{index}{' 0.123' * 100}\n" for index in range(10_000)))
    tracemalloc.start()
    vectors = read_word_vectors(path, ["word9999"])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(vectors) == 1
    assert peak_bytes < path.stat().st_size / 20
