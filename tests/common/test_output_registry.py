"""Output files are recognized by content, so edits are never replaced or deleted."""

from pathlib import Path

import pytest
from support.commands import run_cli
from support.corpora import write_synthetic_corpus
from support.files import write_file

from iliad_cls import UserError
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.report import pages
from iliad_cls.report.events import EventFileWriter


def test_modified_file_is_neither_replaced_nor_removed(tmp_path):
    path = OutputRegistry(tmp_path).write_text("history.svg", "first")
    OutputRegistry(tmp_path).write_text("history.svg", "second")
    path.write_text("edited")
    with pytest.raises(UserError, match="modified"):
        OutputRegistry(tmp_path).write_text("history.svg", "third")
    OutputRegistry(tmp_path).remove_files("*.svg")
    assert path.read_text() == "edited"


def test_file_saved_during_directory_write_is_kept(tmp_path):
    with pytest.raises(UserError), OutputRegistry(tmp_path).replace_path("model") as temporary_path:
        write_file(temporary_path / "weights", "new")
        notes_path = write_file(tmp_path / "model/notes.txt", "user content")
    assert notes_path.read_text() == "user content"


def test_interrupt_after_registration_leaves_file_replaceable(tmp_path, monkeypatch):
    path = OutputRegistry(tmp_path).write_text("table.csv", "first")
    original_replace = Path.replace

    def interrupt_replace(source, target):
        if target == path:
            raise KeyboardInterrupt
        return original_replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt_replace)
        OutputRegistry(tmp_path).write_text("table.csv", "second")
    assert path.read_text() == "first"
    assert OutputRegistry(tmp_path).write_text("table.csv", "third").read_text() == "third"


def test_files_registered_without_digest_are_moved_to_backup(tmp_path):
    write_file(tmp_path / ".written", "Files that iliad-cls wrote here\na.csv\nb.npz\ntrain.log")
    for name in ("a.csv", "b.npz", "train.log"):
        write_file(tmp_path / name, "possibly edited")
    registry = OutputRegistry(tmp_path)
    assert registry.write_text("a.csv", "new").read_text() == "new"
    registry.remove_files("*.npz")
    assert registry.register_log("train.log").read_text() == "possibly edited"
    for name in ("a.csv", "b.npz"):
        assert (tmp_path / ".backup/1" / name).read_text() == "possibly edited"


def test_only_unmodified_event_files_are_removed(tmp_path):
    for _ in range(2):
        events = EventFileWriter(OutputRegistry(tmp_path))
        events.flush()
        events.add_scalar("loss", 1.0)
        events.flush()
    [events_path] = tmp_path.glob("events.*")
    events_path.write_text("edited")
    EventFileWriter(OutputRegistry(tmp_path))
    assert events_path.read_text() == "edited"


def test_edited_page_is_not_overwritten(tmp_path):
    path = tmp_path / "page.html"
    for title in ("first", "second"):
        pages.write_page(path, "base.html", "explain", title=title)
    path.write_text(path.read_text().replace("second", "edited"))
    with pytest.raises(UserError, match="would overwrite"):
        pages.write_page(path, "base.html", "explain", title="third")
    assert "edited" in path.read_text()


def test_refused_explore_registers_nothing(tmp_path):
    corpus_directory = write_synthetic_corpus(tmp_path / "corpus", range(2), work_count=2)
    user_path = write_file(tmp_path / "out/loadings.csv", "user content")
    assert run_cli("explore", corpus_directory, "--out", user_path.parent).assert_user_error(
        user_path
    )
    assert list(user_path.parent.iterdir()) == [user_path]


def test_text_saved_under_output_name_is_not_listed_as_output(tmp_path):
    path = OutputRegistry(tmp_path).write_text("index.html", "output")
    assert "index.html" in OutputRegistry(tmp_path)
    path.write_text("user text")
    assert "index.html" not in OutputRegistry(tmp_path)
