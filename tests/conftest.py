"""Session fixtures: trained runs that all pytest-xdist workers share, and a browser."""

import gc
import os
import shutil

import filelock
import pytest
from hypothesis import settings

from iliad_cls.common import runtime

# Before any test module imports TensorFlow, so that it starts as it does for users.
runtime.set_tensorflow_environment()
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle threads would spin beside other workers.

from support.corpora import (  # noqa: E402
    DEMO_AUTHORS,
    read_demo_lines,
    write_demo_documents,
    write_synthetic_corpus,
)
from support.files import write_file  # noqa: E402
from support.pretrained import write_tiny_bert  # noqa: E402
from support.training import SMALL_LSTM_OVERRIDES, train_run  # noqa: E402

import iliad_cls  # noqa: E402
from iliad_cls.experiments.runs import Run  # noqa: E402
from iliad_cls.report import run_page  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

MARKUP = "<script>alert(1)</script>"


def pytest_collection_finish():
    """Exempt the imported modules, a million objects, from every later garbage collection."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shared_directory(tmp_path_factory):
    """A directory shared by all workers, which also replaces the user's TFDS cache."""
    base = tmp_path_factory.getbasetemp()
    directory = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
    os.environ["TFDS_DATA_DIR"] = str(directory / "tfds")
    return directory


@pytest.fixture(scope="session")
def figure_cache():
    return {}


@pytest.fixture(autouse=True)
def reuse_report_figures(request, monkeypatch, figure_cache):
    """Give every run the figures of an earlier one, since drawing is half of a small run's time.

    The session's runs, runs in a subprocess, and tests marked `draws_figures` draw their own.
    """
    if request.node.get_closest_marker("draws_figures"):
        return
    draw_figures = run_page.draw_figures

    def get_cached_figures(results, epochs):
        if not figure_cache:
            figure_cache.update(draw_figures(results, epochs))
        return figure_cache

    monkeypatch.setattr(run_page, "draw_figures", get_cached_figures)


def _get_or_train_run(directory, build_overrides):
    """Return the run in `directory`, training it with `build_overrides()` if it is absent."""
    with filelock.FileLock(f"{directory}.lock"):
        if not directory.exists():
            train_run(directory, *build_overrides())
    return Run.open(directory)


@pytest.fixture(scope="session")
def demo_run(shared_directory):
    return _get_or_train_run(
        shared_directory / "demo", lambda: ["data=demo", "model=hybrid", *SMALL_LSTM_OVERRIDES]
    )


@pytest.fixture(scope="session")
def style_run(shared_directory):
    """The default settings, on four synthetic authors."""
    return _get_or_train_run(
        shared_directory / "style",
        lambda: [
            "data=documents",
            f"data.path={write_synthetic_corpus(shared_directory / 'invented', range(4))}",
        ],
    )


@pytest.fixture(scope="session")
def demo_model(demo_run):
    return iliad_cls.load(demo_run)


@pytest.fixture(scope="session")
def documents_run(shared_directory):
    def build_overrides():
        path = write_demo_documents(shared_directory / "works")
        return [
            "data=documents",
            f"data.path={path}",
            "data.passage_tokens=100",
            "data.folds=2",
            "model=hybrid",
            *SMALL_LSTM_OVERRIDES,
        ]

    return _get_or_train_run(shared_directory / "documents", build_overrides)


@pytest.fixture(scope="session")
def special_characters_run(shared_directory):
    """Chinese, markup and formulas, in names and in text; with a learned WordPiece vocabulary."""

    def build_overrides():
        rows = ["author\ttext"]
        for author, style in zip(("李白", MARKUP, "=1+1"), DEMO_AUTHORS, strict=True):
            rows += [
                f"{author}\t=SUM({line}) 明月 {MARKUP} ![x](y)"
                for line in read_demo_lines(style)[:200]
            ]
        path = write_file(shared_directory / "语料 (1).tsv", "\n".join(rows))
        return [
            "data=table",
            f"data.path={path}",
            "data.folds=1",
            "data.test_size=0.3",
            "encoder=wordpiece",
            "model=lstm",
            *SMALL_LSTM_OVERRIDES,
        ]

    return _get_or_train_run(shared_directory / "awkward" / "run", build_overrides)


@pytest.fixture(scope="session")
def pretrained_run(shared_directory):
    """A tiny BERT, whose files are then deleted, beside an LSTM that learns nothing."""
    bert_directory = shared_directory / "pretrained/bert"

    def build_overrides():
        return [
            *(
                "data=demo",
                "data.folds=1",
                "experiment=best",
                "model.lstm.members=1",
                *SMALL_LSTM_OVERRIDES,
            ),
            *("model.ngram=null", "trainer.learning_rate=1e-9"),
            f"model.pretrained.name={write_tiny_bert(bert_directory)}",
            "model.pretrained.learning_rate=0.005",
            "model.pretrained.epochs=3",
        ]

    run = _get_or_train_run(shared_directory / "pretrained/run", build_overrides)
    shutil.rmtree(bert_directory, ignore_errors=True)
    return run


@pytest.fixture(scope="session")
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def browser(chromium):
    """The shared browser. Its pages are closed afterwards, since an open one can fill a core."""
    yield chromium
    for context in chromium.contexts:
        context.close()
