"""`verify` and `Verifier`, on synthetic authors."""

import csv

import numpy as np
import pandas
import pytest
from support.commands import imports_module, run_cli
from support.corpora import generate_synthetic_text, write_synthetic_corpus
from support.files import write_file
from support.pages import open_page

import iliad_cls
from iliad_cls.common import limits, metrics
from iliad_cls.stylometry.verification.case_texts import QuestionedText
from iliad_cls.stylometry.verification.contributions import WordComparer

KNOWN = [generate_synthetic_text(0, 1_000, work) for work in range(2)]
SAME_AUTHOR_TEXT = generate_synthetic_text(0, 800, seed=9)
OTHER_AUTHOR_TEXT = generate_synthetic_text(1, 800)
RUSSIAN_TEXT = "Жили-были дед да баба. " * 40


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return write_synthetic_corpus(tmp_path_factory.mktemp("reference"), range(20, 36), 2, 1_000)


@pytest.fixture(scope="module")
def verifier(reference):
    return iliad_cls.Verifier(reference)


@pytest.fixture
def command(reference, tmp_path):
    for index, text in enumerate(KNOWN):
        write_file(tmp_path / f"known/{index}.txt", text)
    questioned_path = write_file(tmp_path / "<b>questioned.txt", SAME_AUTHOR_TEXT)
    return ["verify", questioned_path, "--known", tmp_path / "known", "--reference", reference]


def compute_ratio(verifier, known, questioned):
    [result] = verifier.verify(known, [questioned])
    return result["log10_lr"]


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)
    return path


def test_cllr_is_one_without_information():
    assert metrics.compute_cllr(np.zeros(3), np.zeros(5)) == 1
    assert metrics.compute_cllr(np.ones(1), -np.ones(1)) == pytest.approx(np.log2(1.1))


def test_ratio_separates_same_and_different_authors_within_its_bounds(verifier):
    same = verifier.verify(KNOWN, [generate_synthetic_text(0, 800, seed) for seed in range(5, 10)])
    others = verifier.verify(
        KNOWN, [generate_synthetic_text(author, 800) for author in range(1, 11)]
    )
    assert {result["verdict"] for result in same} == {"same"}
    assert all(result["log10_lr"] < 0 for result in others)
    assert "different" in {result["verdict"] for result in others}
    assert max(abs(result["log10_lr"]) for result in same + others) <= np.log10(16 * 15 / 2 + 1)


def test_empty_text_is_no_evidence(verifier):
    with pytest.warns(UserWarning, match="too few"):
        assert compute_ratio(verifier, KNOWN, "") == 0


def test_reference_author_who_has_the_known_text_is_left_out(verifier):
    known = [generate_synthetic_text(20, 1_000)]
    with pytest.warns(UserWarning, match="a20"):
        [result] = verifier.verify(known, [generate_synthetic_text(20, 800, seed=9)])
    assert result["log10_lr"] > 0
    assert "holds a known text" in result["notes"][0]


def test_command_agrees_with_python_and_writes_a_page(command, verifier, browser, tmp_path):
    [result] = run_cli(*command, "--format=jsonl", "--html", tmp_path / "verify.html").json_rows
    assert result["log10_lr"] == compute_ratio(verifier, KNOWN, SAME_AUTHOR_TEXT)
    page_text = open_page(browser, tmp_path / "verify.html").inner_text("body")
    for phrase in (
        "write <b>questioned.txt?",
        "times as probable if the same person",
        "Cllr",
        "this case",
        "\tthe same author\t",
        "SHA-256",
    ):
        assert phrase in page_text
    assert run_cli(*command, "--html", command[1]).assert_user_error("would overwrite")
    assert not imports_module("tensorflow", *command)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUSSIAN_TEXT, "another language"),
        (generate_synthetic_text(21, 1_000), "holds the questioned text"),
        (KNOWN[0], "repeats a known text"),
    ],
    ids=["language", "reference", "known"],
)
def test_invalid_case_is_refused(command, text, message):
    write_file(command[1], text)
    assert run_cli(*command).assert_user_error(message, "questioned.txt")


def test_file_in_another_language_does_not_stop_the_others(command, tmp_path):
    russian_path = write_file(tmp_path / "russian.txt", RUSSIAN_TEXT)
    options = ["--format=jsonl", "--html", tmp_path / "verify.html"]
    russian, other = run_cli("verify", russian_path, *command[1:], *options).json_rows
    assert (russian["verdict"], russian["log10_lr"]) == ("inconclusive", 0)
    assert "another language" in russian["notes"][0]
    assert other["verdict"] == "same"
    assert "was not compared" in (tmp_path / "verify.html").read_text()


def test_small_reference_is_refused():
    rows = [(generate_synthetic_text(author, 300), f"a{author}") for author in range(3)]
    with pytest.raises(iliad_cls.UserError, match="too small a reference: it has 3"):
        iliad_cls.Verifier(rows)


def test_smallest_reference_reports_its_limits():
    rows = [(generate_synthetic_text(author, 40), f"a{author}") for author in range(20, 25)]
    [result] = iliad_cls.Verifier(rows).verify(KNOWN, SAME_AUTHOR_TEXT)
    assert any("too weak to tell" in note for note in result["notes"])


def test_shared_genre_is_no_evidence_of_one_author(verifier):
    def generate_genre_text(author):
        genre_words = generate_synthetic_text(99, 6).split() * 100
        pairs = zip(generate_synthetic_text(author, 600).split(), genre_words, strict=True)
        return " ".join(word for pair in pairs for word in pair)

    with pytest.warns(UserWarning, match="genre or period"):
        [result] = verifier.verify([generate_genre_text(0)], [generate_genre_text(1)])
    assert (result["verdict"], result["log10_lr"]) == ("inconclusive", 0)


def test_atypical_questioned_text_is_reported(verifier):
    words = SAME_AUTHOR_TEXT.split()
    text = " ".join(f"{word} zzyzx" if index % 2 else word for index, word in enumerate(words))
    with pytest.warns(UserWarning, match="genre or period"):
        assert compute_ratio(verifier, KNOWN, text) <= 0


def test_word_contributions_omit_parts_of_contractions():
    def generate_text(author, contraction_count):
        return generate_synthetic_text(author, 1_000).replace(
            "\n", " don't yes\n", contraction_count
        )

    verifier = iliad_cls.Verifier([(generate_text(author, 9), f"a{author}") for author in range(8)])
    questioned = [QuestionedText({"source": 0}, generate_text(21, 99))]
    [case] = verifier.verify_cases([generate_text(20, 99)], questioned, is_strict=False)
    contributions = WordComparer(case.model, case.known_works).find_contributions(case.text)
    words = {contribution.word for contribution in contributions}
    assert words & {"don", "t", "yes"} == {"yes"}


def test_letter_case_is_no_evidence(verifier):
    expected = compute_ratio(verifier, KNOWN, OTHER_AUTHOR_TEXT)
    uppercase_known = [text.upper() for text in KNOWN]
    for known in (KNOWN, uppercase_known):
        with pytest.warns(UserWarning, match="letter case"):
            ratio = compute_ratio(verifier, known, OTHER_AUTHOR_TEXT.upper())
        assert ratio == pytest.approx(expected, abs=1e-3)


def test_letter_case_adds_no_evidence_for_the_same_author(verifier):
    expected = compute_ratio(verifier, KNOWN, SAME_AUTHOR_TEXT)
    with pytest.warns(UserWarning, match="letter case"):
        ratio = compute_ratio(verifier, KNOWN, SAME_AUTHOR_TEXT.upper())
    assert ratio == pytest.approx(expected, abs=1e-3)


def test_missing_punctuation_is_ignored_in_all_texts(verifier, reference):
    folding_verifier = iliad_cls.Verifier(reference, normalize="punctuation")
    expected = compute_ratio(folding_verifier, KNOWN, SAME_AUTHOR_TEXT)
    bare_text = SAME_AUTHOR_TEXT.replace(",", "").replace(".", "")
    with pytest.warns(UserWarning, match="Ignored punctuation"):
        assert compute_ratio(verifier, KNOWN, bare_text) == pytest.approx(expected, abs=0.05)


def test_normalization_applies_to_every_text(command, tmp_path):
    word = next(word for word in SAME_AUTHOR_TEXT.split() if word.isalpha() and len(word) > 3)
    replacements = write_table(tmp_path / "replacements.csv", [["zzz", word]])
    options = ["--format=jsonl", "--normalize=u_v", "--replacements", replacements]
    [expected] = run_cli(*command, *options).json_rows
    write_file(command[1], SAME_AUTHOR_TEXT.replace(f" {word} ", " zzz ").replace("u", "v"))
    assert run_cli(*command, *options).json_rows == [expected]
    assert run_cli(*command, "--normalize=vowels").assert_user_error("vowels")


def test_quotation_from_a_known_text_is_left_out_and_reported(verifier):
    [expected] = verifier.verify(KNOWN, OTHER_AUTHOR_TEXT)
    quotation = "\n".join(KNOWN[0].splitlines()[10:50])
    with pytest.warns(UserWarning, match="400 words shared with the known text"):
        [result] = verifier.verify(KNOWN, f"{OTHER_AUTHOR_TEXT}\n{quotation}")
    assert (result["log10_lr"], result["words"]) == (expected["log10_lr"], 800)


def test_repeated_known_texts_count_once(verifier):
    expected = verifier.verify(KNOWN, OTHER_AUTHOR_TEXT)
    rewrapped = KNOWN[0].replace("\n", " ")
    excerpt = KNOWN[1][: len(KNOWN[1]) // 2]
    assert verifier.verify([*KNOWN, *KNOWN, rewrapped, excerpt], OTHER_AUTHOR_TEXT) == expected


def test_foreign_quotation_is_not_another_language(verifier):
    text = f"{KNOWN[0]} {'zzyzx qqq ' * 400} {KNOWN[1]}"
    assert compute_ratio(verifier, [text], SAME_AUTHOR_TEXT) > 0


def test_group_by_judges_each_group_against_a_long_table_of_messages(command, verifier, tmp_path):
    known_messages = generate_synthetic_text(0, 6_000).splitlines()
    known_path = write_table(tmp_path / "known.csv", [["text"], *zip(known_messages)])
    rows = []
    for pair in zip(SAME_AUTHOR_TEXT.splitlines(), OTHER_AUTHOR_TEXT.splitlines(), strict=True):
        rows += zip(pair, ("first", "second"), strict=True)
    questioned_path = write_table(tmp_path / "questioned.csv", [["text", "phone"], *rows])
    arguments = ["verify", questioned_path, "--known", known_path, *command[4:]]

    results = run_cli(*arguments, "--group-by=phone", "--format=jsonl").json_rows
    summaries = [(result["group"], result["row_count"], result["verdict"]) for result in results]
    assert summaries == [("first", 80, "same"), ("second", 80, "different")]
    assert results[0]["known_words"] == 6_000
    table = pandas.DataFrame(rows, columns=["text", "phone"])
    python_results = verifier.verify({"text": known_messages}, table, group_by="phone")
    assert [result["log10_lr"] for result in python_results] == [
        result["log10_lr"] for result in results
    ]
    assert run_cli(*arguments, "--group-by=sender").assert_user_error("sender", "phone")
    assert run_cli(*command, "--group-by=phone").assert_user_error("no table")


def test_known_table_with_several_authors_is_refused(verifier):
    table = {"text": KNOWN, "author": ["a0", "a1"]}
    with pytest.raises(iliad_cls.UserError, match="2 authors: a0, a1"):
        verifier.verify(table, SAME_AUTHOR_TEXT)


def test_generated_page_is_never_read_as_a_text(command, tmp_path):
    page = tmp_path / "known/verification.html"
    expected = run_cli(*command, "--format=jsonl", "--html", page).json_rows
    assert run_cli(*command, "--format=jsonl").json_rows == expected
    assert run_cli("verify", page, *command[2:]).assert_user_error("page that iliad-cls wrote")

    corpus_directory = write_synthetic_corpus(tmp_path / "corpus", range(2), 2, 100)
    write_file(corpus_directory / "a0/renamed.txt", page.read_bytes())
    assert len(iliad_cls.explore(corpus_directory).names) == 4


def test_verify_reads_mapping_values_tables_and_paths(verifier, command, tmp_path):
    path = command[1]
    text = path.read_text()
    [expected] = verifier.verify(KNOWN, [text])
    assert verifier.verify(dict(enumerate(KNOWN)), {"letter": text}) == [
        expected | {"source": "letter"}
    ]
    assert verifier.verify(pandas.DataFrame({"Text": KNOWN}), {"Text": [text]}) == [expected]
    assert (
        verifier.verify(tmp_path / "known", path) == run_cli(*command, "--format=jsonl").json_rows
    )


def test_known_text_above_the_size_limit_raises_user_error(verifier, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CORPUS_BYTES", len(KNOWN[0]))
    with pytest.raises(iliad_cls.UserError, match="known text holds more than the limit"):
        verifier.verify(KNOWN, [SAME_AUTHOR_TEXT])
