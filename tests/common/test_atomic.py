"""Replacing a directory loses neither version, nor a file saved into it."""

from pathlib import Path

import pytest
from support.commands import run_cli
from support.files import write_file

from iliad_cls.common import atomic


def test_interrupt_between_renames_restores_previous_directory(tmp_path, monkeypatch):
    weights_path = write_file(tmp_path / "model/weights", "previous")

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", raise_interrupt)
    with (
        pytest.raises(KeyboardInterrupt),
        atomic.replace_atomically(tmp_path / "model") as temporary_path,
    ):
        write_file(temporary_path / "weights", "new")
    assert weights_path.read_text() == "previous"
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]


def test_next_call_restores_directory_after_kill_between_renames(tmp_path):
    write_file(tmp_path / ".model.iliad-cls-previous/weights", "previous")
    with pytest.raises(MemoryError), atomic.replace_atomically(tmp_path / "model"):
        raise MemoryError
    assert (tmp_path / "model/weights").read_text() == "previous"


def test_non_empty_directory_is_kept_without_replace_directory(tmp_path):
    directory = tmp_path / "export"
    with (
        pytest.raises(OSError),
        atomic.replace_atomically(directory, replace_directory=False) as temporary_path,
    ):
        write_file(temporary_path / "saved_model.pb", "new")
        write_file(directory / "notes.txt", "user content")
    assert (directory / "notes.txt").read_text() == "user content"


def test_export_keeps_file_saved_while_it_runs(style_run, tmp_path, monkeypatch):
    import tensorflow as tf

    notes_path = tmp_path / "export/notes.txt"

    def save_with_concurrent_write(_, directory, **options):
        write_file(Path(directory, "saved_model.pb"), "model")
        write_file(notes_path, "user content")

    monkeypatch.setattr(tf.saved_model, "save", save_with_concurrent_write)
    assert run_cli("export", style_run, notes_path.parent).assert_user_error("not an empty")
    assert notes_path.read_text() == "user content"
