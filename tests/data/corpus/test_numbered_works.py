"""Numbered parts of one work."""

import pytest

from iliad_cls.data.corpus.examples import Corpus, Example
from iliad_cls.data.corpus.numbered_works import find_suspected_parts, merge_numbered_works

NAMES = ("Aldo", "Berin", "Corva", "Dunmar", "Elsin", "Farro", "Gellin")
NUMERALS = ("I", "II", "III", "IV", "V")


def build_corpus(work_names, shares_names=True):
    examples = []
    for index, work_name in enumerate(work_names):
        ending = "" if shares_names else "abcdefghij"[index]
        text = " ".join(f"And then {name}{ending} spoke." for name in NAMES)
        examples.append(Example(text, "poet", work_name, 1))
    return Corpus(examples, has_works=True, has_passages=True)


@pytest.mark.parametrize(
    ("work_names", "expected"),
    [
        ([f"poet/voyage_{number:02}.txt" for number in range(1, 11)], "poet/voyage_*"),
        ([f"poet/book{number}.txt" for number in range(1, 6)], "poet/book*"),
        ([f"poet_Voyage {numeral}.txt" for numeral in NUMERALS], "poet_Voyage *"),
        ([f"Book {number} - Day {number * 7}" for number in range(1, 6)], "Book *"),
        ([f"poet/{number}-voyage.txt" for number in range(5)], "poet/*-voyage"),
    ],
)
def test_numbered_parts_with_shared_names_are_one_work(work_names, expected):
    merged = merge_numbered_works(build_corpus(work_names))
    assert {example.work for example in merged.examples} == {expected}
    assert expected in merged.notes[0]
    assert list(find_suspected_parts(merged)) == []


@pytest.mark.parametrize(
    ("work_names", "shares_names"),
    [
        ([f"poet/ode_{number}.txt" for number in range(1, 6)], False),
        ([f"poet/essay{number}.txt" for number in range(1, 6)], True),
        ([f"poet/gazette_{number}.txt" for number in (1, 6, 7, 11, 15)], True),
        ([f"poet/diary_{year}.txt" for year in (1801, 1805, 1812)], True),
    ],
)
def test_numbered_separate_works_are_kept_without_warning(work_names, shares_names):
    corpus = build_corpus(work_names, shares_names)
    assert merge_numbered_works(corpus) is corpus
    assert list(find_suspected_parts(corpus)) == []


@pytest.mark.parametrize(("pattern", "shares_names"), [("poet/{}.txt", True), ("book{}", False)])
def test_doubtful_series_is_kept_with_a_warning(pattern, shares_names):
    corpus = build_corpus([pattern.format(number) for number in range(1, 6)], shares_names)
    assert merge_numbered_works(corpus) is corpus
    (warning,) = find_suspected_parts(corpus)
    assert "parts of one work" in warning
