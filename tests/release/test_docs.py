"""Run the manual's examples, with the demo corpus instead of the Iliad, and check its links."""

import doctest
import re
import shlex

import pytest
import tensorflow_datasets as tfds
from support.commands import run_cli, run_subprocess
from support.corpora import (
    DEMO_AUTHORS,
    generate_synthetic_text,
    read_demo_lines,
    write_demo_documents,
    write_synthetic_corpus,
)
from support.files import REPOSITORY_ROOT, write_file
from support.pretrained import require_hub_vocabulary

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME_BY_LANGUAGE = {"yaml": "mine/experiment/wide.yaml", "python": "branches.py"}


def add_fast_overrides(arguments):
    """Shorten a `train` command with overrides for the keys that it does not set."""
    if arguments[0] != "train" or "--cfg" in arguments:
        return arguments
    keys = {argument.split("=")[0] for argument in arguments}
    fast_overrides = ["data=demo", "trainer.epochs=1", "data.folds=1"]
    # The demo adds an LSTM, which only an example about the demo or about a network needs.
    if not any(re.match(r"data=demo|model|trainer\.|--", argument) for argument in arguments):
        fast_overrides.append("trainer.keep_networks=false")
    return arguments + [
        override for override in fast_overrides if override.split("=")[0] not in keys
    ]


def run_documented_command(line):
    """Run one line of a shell example, and assert that it succeeds."""
    program, *arguments = shlex.split(line, comments=True)
    if program != "scripts/run" or arguments[0] == "board":  # These have tests of their own.
        assert (REPOSITORY_ROOT / program).exists() or program == "pip"
        return
    if "data.dataset=imdb_reviews" in arguments:  # Training would download it.
        arguments += ["--cfg", "job"]
    if "--vocab" in arguments:
        require_hub_vocabulary(arguments[arguments.index("--vocab") + 1])
    # joblib's workers would outlive a command in this process.
    run = run_subprocess if "joblib" in line else run_cli
    result = run(*add_fast_overrides(arguments))
    assert result.exit_code == 0, f"{line}\n{result.stderr}"


def list_demo_messages():
    """Return 50 pairs (author, text) for each author."""
    return [(author, line) for author in DEMO_AUTHORS for line in read_demo_lines(author)[:50]]


def format_mail(author, text):
    return f"From: {author}@example.org\nSubject: note\n\n{text}\n"


def write_message_files(directory):
    """Write the table, mailbox, chat log and e-mail that the examples name."""
    messages = list_demo_messages()
    rows = [f'"{text}",{author}' for author, text in messages]
    write_file(directory / "messages.csv", "\n".join(["body,sender", *rows]))
    mails = [f"From - Mon Jan  1 12:00:00 2024\n{format_mail(*message)}" for message in messages]
    write_file(directory / "archive.mbox", "\n".join(mails))
    chat_lines = [f"[01/02/2024, 12:00:00] {author}: {text}" for author, text in messages]
    write_file(directory / "chat.txt", "\n".join(chat_lines))
    write_file(directory / "questioned.eml", format_mail("sender", read_demo_lines("ballad")[-1]))


def write_tfds_dataset(data_directory):
    """Prepare the dataset `letters` in `data_directory`."""
    messages = list_demo_messages()
    tfds.dataset_builders.store_as_tfds_dataset(
        name="letters",
        version="1.0.0",
        features=tfds.features.FeaturesDict(
            {"body": tfds.features.Text(), "writer": tfds.features.Text()}
        ),
        split_datasets={
            "train": [
                (index, {"body": text, "writer": author})
                for index, (author, text) in enumerate(messages)
            ]
        },
        data_dir=data_directory,
        disable_shuffling=True,
    )


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.name == "sweeps.md" else [])
        for page in PAGES
        if re.search("```(sh|pycon)", page.read_text())
    ],
    ids=lambda page: page.name,
)
def test_documented_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_demo_documents(tmp_path / "novels")
    write_demo_documents(tmp_path / "more-novels", work_count=2)
    write_file(tmp_path / "disputed.txt", "\n".join(read_demo_lines("ballad")[-100:]))
    write_synthetic_corpus(tmp_path / "others", range(1, 7), work_count=2, word_count=300)
    write_file(tmp_path / "letters/first.txt", generate_synthetic_text(0, 500))
    write_file(tmp_path / "letter.txt", generate_synthetic_text(0, 500, seed=1))
    write_message_files(tmp_path)
    if "datasets/letters" in page.read_text():
        write_tfds_dataset(tmp_path / "datasets")
    namespace = {}
    for language, code in CODE_BLOCK_PATTERN.findall(page.read_text()):
        if language in FILE_NAME_BY_LANGUAGE:
            write_file(tmp_path / FILE_NAME_BY_LANGUAGE[language], code)
        elif language == "sh":
            for line in code.splitlines():
                run_documented_command(line)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
            assert doctest.DocTestRunner(verbose=False).run(example, clear_globs=False).failed == 0
            namespace = example.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_exist(page):
    prose = CODE_BLOCK_PATTERN.sub("", page.read_text())
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors
