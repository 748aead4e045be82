import hashlib
import io
from pathlib import Path

import pytest
from support.commands import run_cli
from support.corpora import generate_synthetic_text
from support.files import read_csv, write_file
from support.pages import open_page

from iliad_cls.report import pages, spreadsheet

pytestmark = pytest.mark.draws_figures

MARKUP = "<script>alert(1)</script>"


def test_run_page_escapes_author_names_and_saves_figures(browser, special_characters_run):
    page = open_page(browser, special_characters_run.path / "report.html")
    text = page.inner_text("body")
    for phrase in (
        MARKUP,
        "李白",
        "95% interval",
        "Baseline",
        "Markers",
        "Highest-confidence errors",
    ):
        assert phrase in text
    assert page.locator("svg").count() == 5
    for kind, start in (("svg", b"<svg"), ("pdf", b"%PDF")):
        saved = [
            path.read_bytes()[:4] for path in special_characters_run.path.glob(f"figures/*.{kind}")
        ]
        assert saved == [start] * 5


def test_run_page_lists_settings_and_each_held_out_work(browser, style_run):
    page = open_page(browser, style_run.path / "report.html")
    assert "passage_tokens=500" in page.inner_text(".settings")
    trials = style_run.metrics["held_out_works"]
    rows = page.locator(".held-out-works tr:has(td)").all_inner_texts()
    assert len(rows) == len(trials) == 16
    for row, trial in zip(rows, trials, strict=True):
        assert trial["work"] in row and trial["author_left_out"]["verdict"] in row


def test_held_out_works_template_marks_only_wrong_attributions():
    attributed = {"author": MARKUP, "confidence": 0.95, "verdict": "attributed"}
    trial = {"author": MARKUP, "work": "w", "tokens": 1_200, "held_out": attributed}
    trials = [
        trial | {"author_left_out": None},
        trial | {"author": "b", "author_left_out": attributed},
    ]
    html = pages.render_page("held_out_works.html", "train", held_out_works=trials).decode()
    assert (html.count("misattributed"), html.count("not tried")) == (2, 1)
    assert MARKUP not in html


def test_explanation_page_shows_markup_as_text(browser, special_characters_run, tmp_path):
    # Among a stranger's prose: mere markup is refused, and a repetitive text gets no verdict.
    markup_lines = f"床前明月光，疑是地上霜。\n{MARKUP} The fog rose & fell </div>\n"
    text = markup_lines + generate_synthetic_text(0, 400)
    assert (
        run_cli(
            "explain",
            special_characters_run,
            write_file(tmp_path / "诗.txt", text),
            "--html",
            tmp_path / "explanation.html",
        ).exit_code
        == 0
    )
    page = open_page(browser, tmp_path / "explanation.html")
    assert page.text_content(".text") == text.rstrip()
    assert "none of these" in page.inner_text(".lead")
    assert page.locator(".text span").count() > 0


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@x", "'@x"),
        ("-a", "'-a"),
        ("\tx", "'\tx"),
        ("-1.5", "-1.5"),
        (-2e-9, "-2e-09"),
        ("a=b", "a=b"),
    ],
)
def test_write_rows_escapes_formulas_but_not_numbers(value, cell):
    stream = io.StringIO()
    spreadsheet.write_rows(stream, [[value]])
    assert stream.getvalue() == f"{cell}\r\n"


def test_predictions_csv_is_safe_to_open(special_characters_run):
    rows = read_csv(special_characters_run.path / "predictions.csv")
    assert all(row["text"].startswith("'=SUM(") for row in rows)
    assert {row["author"] for row in rows} == {"李白", MARKUP, "'=1+1"}


def test_predictions_csv_starts_with_byte_order_mark(special_characters_run):
    assert (
        (special_characters_run.path / "predictions.csv")
        .read_bytes()
        .startswith(b"\xef\xbb\xbftext,")
    )


def test_explanation_page_lists_provenance_and_limits_span_count(browser, style_run, tmp_path):
    text = (
        generate_synthetic_text(0, 6_000, seed=9) + "\n" + generate_synthetic_text(1, 6_000, seed=9)
    )
    source, path = write_file(tmp_path / "splice.txt", text), tmp_path / "splice.html"
    assert (
        run_cli("explain", style_run, source, "--html", path, "--stranger-prior=0.2").exit_code == 0
    )
    page = open_page(browser, path)
    body_text = page.inner_text("body")
    digest = hashlib.sha256(text.encode()).hexdigest()
    for phrase in (
        "different authors",
        "20.0%",
        "Left-out authors",
        "a3/essay2.txt",
        digest,
        "This text",
    ):
        assert phrase in body_text
    assert page.text_content(".text") == text and page.locator(".text span").count() < 5_100


def test_explanation_page_omits_training_metadata_for_format_1(tmp_path):
    sweep_directory = Path(__file__).parents[1] / "release/format_1/sweep"
    model_directory = min(sweep_directory.rglob("model.json")).parent
    source_path = write_file(tmp_path / "text.txt", generate_synthetic_text(0, 200, seed=9))
    page_path = tmp_path / "page.html"
    assert run_cli("explain", model_directory, source_path, "--html", page_path).exit_code == 0
    html = page_path.read_text(encoding="utf-8")
    assert "<code>iliad-cls 1</code>" in html
    assert "no measured error rates" in html
    assert "Known work" not in html
