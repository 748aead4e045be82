"""Format detection, limits, and errors for files that cannot be read."""

import io
import resource
import zipfile

import pandas
import pytest
from PIL import Image
from support.commands import run_cli, run_subprocess
from support.documents import read_text
from support.files import write_file

from iliad_cls import UserError
from iliad_cls.common import limits
from iliad_cls.data.readers import formats


def test_parquet_table_yields_rows(tmp_path):
    path = tmp_path / "a.parquet"
    pandas.DataFrame({"Text": ["two\nlines", "more"], "author": [1, None]}).to_parquet(path)
    rows = list(formats.read_rows(path, ["text", "author"], "utf-8"))
    assert rows[0] == {"Text": "two\nlines", "author": 1}
    assert not rows[1]["author"]


def build_scanned_pdf():
    stream = io.BytesIO()
    Image.new("L", (60, 60)).save(stream, "PDF")
    return stream.getvalue()


NESTED_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", build_scanned_pdf(), "is a scan"),
        ("a.pdf", b"%PDF-1.4 cut", "cannot be read as PDF"),
        ("a.doc", b"\xd0\xcf\x11\xe0\0\0", "old Word file"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.txt", b"\x89PNG\r\n", "a picture"),
        ("a.xml", "<a>\n<b></a>", "line 2"),
        (
            "a.xml",
            f'<!DOCTYPE a [<!ENTITY e0 "ha">{NESTED_ENTITIES}]><a>&e10;</a>',
            "amplification|longer than",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_unreadable_file_error_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*({message})"):
        read_text(write_file(tmp_path / name, content))


def test_xml_external_entity_is_not_loaded(tmp_path):
    secret = write_file(tmp_path / "secret.txt", "SECRET")
    path = write_file(
        tmp_path / "a.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><a>one &e;</a>'
    )
    with pytest.raises(UserError, match="Entity 'e' not defined"):
        read_text(path)


def test_size_limit_counts_unpacked_bytes_in_bounded_memory(tmp_path):
    with (
        zipfile.ZipFile(
            tmp_path / "A_b.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive,
        archive.open("word/document.xml", "w") as stream,
    ):
        stream.writelines([b" " * 2**20] * (limits.MAX_CORPUS_BYTES // 2**20 + 1))
    outcome = run_subprocess(
        *("check", "data=documents", f"data.path={tmp_path}"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28)),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    assert outcome.assert_user_error("more than the limit", "unpacked")


def test_directory_without_readable_files_lists_its_files(tmp_path):
    write_file(tmp_path / "A_b.doc", "x")
    assert run_cli("check", "data=documents", f"data.path={tmp_path}").assert_user_error(
        "A_b.doc is an old Word"
    )
