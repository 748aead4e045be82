"""Tests of the corpus checks, through the `check` command."""

import pytest
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, read_demo_lines, write_demo_documents
from support.files import write_file


def transform_files(directory, author, transform):
    for path in (directory / author).iterdir():
        path.write_text(transform(path.read_text()), encoding="utf-8")


def get_warnings(path, layout="documents"):
    result = run_cli("check", f"data={layout}", f"data.path={path}", "data.passage_tokens=20")
    assert result.exit_code == 0, result.stderr
    return [line for line in result.stdout.splitlines() if line.startswith("warn")]


DEFECT_BY_WARNING = {
    "Fewer than": lambda root: write_file(root / "tiny" / "a.txt", "A few words."),
    "times the examples": lambda root: write_file(root / "tiny" / "a.txt", "A few words."),
    "Only one work by solo": lambda root: (root / "ballad/work0.txt").rename(
        root / "solo_work.txt"
    ),
    "Copies of one work": lambda root: write_file(
        root / "logbook/x.txt", "New. " + (root / "ballad/work0.txt").read_text()
    ),
    "shared between authors": lambda root: [
        write_file(root / author / "same.txt", "Amen") for author in DEMO_AUTHORS
    ],
    "only in case": lambda root: (root / "ballad/work0.txt").rename(root / "Ballad_work.txt"),
    "signs their text: ballad": lambda root: transform_files(
        root, "ballad", lambda text: f"{text}\nby A. Ballad"
    ),
    "Only ballad has '<i>'": lambda root: transform_files(
        root, "ballad", lambda text: text.replace("fog", "<i>fog</i>")
    ),
    "Only ballad has '[1]'": lambda root: transform_files(
        root, "ballad", lambda text: text.replace("fog", "fog[12]")
    ),
    "Only ballad has '¶'": lambda root: transform_files(
        root, "ballad", lambda text: text.replace("fog", "¶ fog")
    ),
    "work0.txt was encoded twice": lambda root: transform_files(
        root, "ballad", lambda text: text + " cafÃ©"
    ),
    "name is ambiguous": lambda root: [
        write_file(root / f"George_{surname}_A.txt", surname) for surname in ("Eliot", "Gissing")
    ],
    "parts of one work": lambda root: [
        write_file(root / f"ballad/epic_{part}.txt", f"{part} and then") for part in range(3)
    ],
    "Subdirectories in": lambda root: write_file(root / "ballad/novel/1.txt", "Chapter one."),
    "byline": lambda root: transform_files(
        root, "ballad", lambda text: f"From our correspondent\n{text}"
    ),
}
# No model sees these, or they are not marks of a source.
HARMLESS_TRANSFORMS = {
    "curly apostrophes": lambda text: text.replace("fog", "fog’s"),
    "quotations and dashes": lambda text: text.replace("fog", "“fog”—"),
    "no-break spaces": lambda text: text.replace(" fog", "\xa0fog"),
    "line breaks in passages": lambda text: text.replace("\n", " "),
    "headings": lambda text: f"ACT 1\nScaena prima.\n{text}\nTHE END",
}


def test_check_reports_no_warnings_for_clean_corpus(tmp_path):
    assert get_warnings(write_demo_documents(tmp_path)) == []


@pytest.mark.parametrize("message", DEFECT_BY_WARNING)
def test_check_warns_about_each_defect(tmp_path, message):
    DEFECT_BY_WARNING[message](write_demo_documents(tmp_path))
    assert any(message in warning for warning in get_warnings(tmp_path))


@pytest.mark.parametrize("name", HARMLESS_TRANSFORMS)
def test_check_ignores_harmless_difference(tmp_path, name):
    transform_files(write_demo_documents(tmp_path), "ballad", HARMLESS_TRANSFORMS[name])
    assert get_warnings(tmp_path) == []


def test_check_warns_about_line_lengths_if_lines_are_examples(tmp_path):
    for author in DEMO_AUTHORS:
        lines = read_demo_lines(author)
        if author == "ballad":
            lines = map(" ".join, zip(lines[::2], lines[1::2], strict=True))
        write_file(tmp_path / f"{author}.txt", "\n".join(lines))
    assert any("Line lengths set ballad" in warning for warning in get_warnings(tmp_path, "lines"))


def test_check_accepts_habits_of_typed_messages(tmp_path):
    endings = {"ballad": " & * :)", "chronicle": " ~..", "logbook": ""}
    rows = [
        f"{author}\t{text}"
        for author, ending in endings.items()
        for line in read_demo_lines(author)[:50]
        for text in [line.replace("e", "") + ending if author == "ballad" else line + ending]
    ]
    greetings = [f"{author}\tOk" for author in endings]
    path = write_file(tmp_path / "sms.tsv", "\n".join(["author\ttext", *rows, *greetings]))
    assert get_warnings(path, "table") == []


@pytest.mark.parametrize("command", ["check", "train"])
def test_single_author_fails_without_creating_run_directory(tmp_path, command):
    directory = write_file(
        tmp_path / "corpus" / "ballad.txt", "\n".join(read_demo_lines("ballad"))
    ).parent
    result = run_cli(
        command, "data=lines", f"data.path={directory}", f"hydra.run.dir={tmp_path}/run"
    )
    assert result.assert_user_error("only one author", "verify")
    assert not (tmp_path / "run").exists()


def test_check_ignores_author_name_outside_bylines(tmp_path):
    transform_files(
        write_demo_documents(tmp_path),
        "ballad",
        lambda text: text.replace("fog", "fog of Ballad") + " said Ballad",
    )
    assert get_warnings(tmp_path) == []
