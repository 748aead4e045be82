import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.commands import run_cli, start_subprocess
from support.training import SMALL_LSTM_OVERRIDES
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from iliad_cls.config import differences
from iliad_cls.experiments.runs import Run, find_runs
from iliad_cls.report import figure

pytestmark = pytest.mark.draws_figures

TIMEOUT_MILLISECONDS = 60_000
# These show authors' names, texts or paths, and so get time to run any script in them.
PANELS_WITH_USER_TEXT = ("timeseries", "pr_curves", "text", "hparams", "projector")

expect.set_options(timeout=TIMEOUT_MILLISECONDS)


def test_scalars_are_logged_for_each_branch_and_the_ensemble(demo_run):
    events = EventAccumulator(str(demo_run.path), tensor_size_guidance={"scalars": 0})
    events.Reload()
    for score in ("loss", "accuracy", "lines_per_second"):
        for part in ("train", "validation"):
            assert [event.step for event in events.Tensors(f"lstm/{part}_{score}")] == [1, 2, 3]
    assert len(events.Tensors("lstm_by_step/learning_rate")) == 60
    assert len(events.Tensors("blend/validation_accuracy")) == 3
    assert len(events.Tensors("ngram_by_step/nbsvm_train_loss")) == 14


def test_training_and_validation_share_a_tag(demo_run):
    lstm_epochs = [row for row in demo_run.history if row["name"] == "lstm"]
    for split_name in ("train", "validation"):
        events = EventAccumulator(str(demo_run.path / split_name))
        events.Reload()
        logged = [event.tensor_proto.float_val[0] for event in events.Tensors("lstm/epoch_loss")]
        assert logged == pytest.approx([row[f"{split_name}_loss"] for row in lstm_epochs])


def test_graph_connects_the_layers_of_the_network(special_characters_run):
    events = EventAccumulator(str(special_characters_run.path))
    events.Reload()
    nodes = {node.name: node for node in events.Graph().node}
    assert list(nodes["embedding"].input) == ["ids"]
    layer_types = {"InputLayer", "Embedding", "Dropout", "LSTM", "Dense"}
    assert {node.op for node in nodes.values()} == layer_types
    assert list(nodes["lstm_1_forward"].input) == ["token_dropout"]
    assert "token_dropout" in nodes["lstm_1_backward"].input
    assert [name for name, node in nodes.items() if not node.input] == ["ids"]
    assert all(name in nodes for node in nodes.values() for name in node.input)


def test_has_glyphs_detects_missing_glyphs():
    assert figure.has_glyphs("cowper")
    assert not figure.has_glyphs("\U0010fffd")


@pytest.mark.slow
def test_every_panel_renders_in_chromium(browser, special_characters_run, tmp_path):
    shutil.copytree(special_characters_run.path, tmp_path / "awkward")
    grid = run_cli(
        "train",
        "-m",
        "data=demo",
        "model=lstm",
        *SMALL_LSTM_OVERRIDES,
        "trainer.learning_rate=0.01,1e9",
        f"hydra.sweep.dir={tmp_path}/grid",
    )
    assert "1 finished, 1 failed" in grid.stdout
    assert (
        run_cli("train", "data=demo", "experiment=fast", f"hydra.run.dir={tmp_path}/fast").exit_code
        == 0
    )
    screenshot_directory = os.environ.get("ILIAD_CLS_SCREENSHOTS")
    board = start_subprocess("board", tmp_path, "--port", 0)
    try:
        address = next(m[0] for line in board.stderr if (m := re.search(r"http://\S+", line)))
        assert address.startswith("http://127.0.0.1:")
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.on("dialog", lambda dialog: pytest.fail("users' text ran as a script"))

        def assert_panel_renders(name, expected_locator, tags=None):
            page.goto("about:blank")
            page.goto(f"{address}#{name}")
            if tags:
                page.get_by_role("textbox", name="Filter tags").fill(tags)
            expect(expected_locator.first).to_be_visible()
            if screenshot_directory or name in PANELS_WITH_USER_TEXT:
                page.wait_for_timeout(1_500)
            if screenshot_directory:
                page.screenshot(path=Path(screenshot_directory, f"{name}.png"))

        assert_panel_renders("timeseries", page.get_by_text("grid/000_learning_rate-0.01"))
        assert_panel_renders("scalars", page.locator("tf-scalar-card svg"))
        assert_panel_renders("images", page.locator("tf-image-loader img[src]"))
        assert_panel_renders("pr_curves", page.get_by_text("test_pr/李白"))
        assert_panel_renders("graphs", page.locator("tf-graph-scene g.node"))
        assert_panel_renders("histograms", page.locator("vz-histogram-timeseries svg"))
        assert_panel_renders(
            "text",
            page.locator("tf-text-loader pre", has_text="<script>alert(1)</script>"),
            "mistakes",
        )
        assert page.locator("tf-text-loader img").count() == 0
        assert_panel_renders("hparams", page.locator("tf-hparams-table-view tbody tr"))
        rows = page.locator("tf-hparams-table-view tbody tr")
        expect(rows).to_have_count(4)
        expect(page.get_by_role("columnheader", name="trainer.learning_rate")).to_be_visible()
        runs = [Run.open(path) for path in find_runs(tmp_path)]
        differing_keys = differences.find_differing_run_keys(runs)
        assert len(differing_keys) > 5
        for key in differing_keys:
            expect(page.get_by_role("columnheader", name=key, exact=True)).to_have_count(1)
        for row in rows.all():
            cells = row.locator("td").all()[2:-1]  # after the name and a tick box
            assert len(cells) == len(differing_keys) + 4  # with the status and three scores
            for cell in cells:
                expect(cell).to_have_accessible_name(re.compile(r"\S"))
        expect(rows.nth(3)).to_have_accessible_name(re.compile("^grid/001 .*failed"))
        projector = page.frame_locator("iframe").frame_locator("iframe")
        assert_panel_renders("projector", projector.get_by_text(re.compile(r"Points:\s+[1-9]")))
    finally:
        board.kill()
        board.communicate()
