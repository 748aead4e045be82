"""The test for an orthography that comes with an author's files, and its remedies."""

import random
import re

import pytest
from support.corpora import generate_synthetic_text, require_corpus

import iliad_cls
from iliad_cls.data.corpus import sources
from iliad_cls.data.corpus.editions import examine_edition
from iliad_cls.data.corpus.examples import Corpus, Example
from iliad_cls.data.text.normalizer import TextNormalizer

TO_CYRILLIC = str.maketrans("abcdefghiklmnoprstuw", "абцдефгхиклмнопрстув")


def build_corpus(transform, author_count=3):
    """Return synthetic works, of which the first author's are passed through `transform`."""
    examples = []
    for author in range(author_count):
        for work in range(3):
            text = generate_synthetic_text(author, 3_000, seed=work)
            text = transform(text) if author == 0 else text
            examples.append(Example(text, f"a{author}", f"a{author}/{work}", 1))
    return Corpus(examples, has_works=True, has_passages=True)


def add_final_e(text):
    return re.sub(r"(?<=\w[b-df-t])\b", "e", text)


def test_authors_who_differ_in_word_choice_have_one_orthography():
    edition = examine_edition(build_corpus(str, author_count=8))
    assert (edition.warnings, edition.withholding_reasons) == ([], {})
    assert not edition.normalizer


def test_elision_is_not_an_orthography():
    corpus = build_corpus(lambda text: re.sub(r"(?<=\w\w)[aeiou](?=\w\b)", "'", text))
    assert examine_edition(corpus).warnings == []


@pytest.mark.parametrize(
    ("old", "new", "name", "folds"),
    [
        ("u", "v", "'[uv]' for '[uv]'", ("u_v", "i_j")),
        ("i", "j", "'[ij]' for '[ij]'", ("u_v", "i_j")),
        ("a", "á", "diacritics", ("diacritics",)),
    ],
)
def test_foldable_orthography_is_named_and_folded(old, new, name, folds):
    edition = examine_edition(build_corpus(lambda text: text.replace(old, new)))
    (warning,) = edition.warnings
    assert re.search(rf"{name}.* \(\w+/\w+, .*data\.normalize=", warning)
    assert edition.normalizer.folds == folds
    assert edition.withholding_reasons == {}


@pytest.mark.parametrize(
    ("transform", "name"),
    [
        (add_final_e, "final 'e'"),
        (lambda text: text.replace("i", "y"), "'y'"),
        (lambda text: text.replace("f", "ph"), "'ph'"),
        (lambda text: text.translate(TO_CYRILLIC), "Cyrillic for Latin script"),
    ],
)
def test_other_orthography_is_named_and_withholds_verdicts(transform, name):
    edition = examine_edition(build_corpus(transform))
    (warning,) = edition.warnings
    assert name in warning
    assert "data.replacements" in warning
    assert list(edition.withholding_reasons) == ["a0", "a1", "a2"]


def test_verdicts_stand_among_many_authors_of_one_orthography():
    edition = examine_edition(build_corpus(add_final_e, author_count=6))
    assert list(edition.withholding_reasons) == ["a0"]


def test_users_normalizer_or_declaration_settles_the_orthography():
    corpus = build_corpus(lambda text: text.replace("i", "ï"))
    assert examine_edition(corpus, TextNormalizer(replacements=(("ï", "i"),))).warnings == []
    edition = examine_edition(corpus, keep_orthography=True)
    assert (edition.warnings, edition.normalizer.folds) == ([], ())


@pytest.mark.parametrize("is_converted", [True, False])
def test_simplified_characters_are_paired_with_traditional_ones(is_converted):
    slots = [
        "他們 老師 學生 小孩",
        "昨天 後來 從前 現在",
        "買了 寫下 讀過 看見",
        "那本書 一張紙 新的詩",
    ]
    simplify = str.maketrans("們師學後來從現買寫讀過見書張紙詩", "们师学后来从现买写读过见书张纸诗")
    generator = random.Random(0)
    examples = []
    for position in range(200):
        text = "".join(generator.choice(slot.split()) for slot in slots) + "。"
        author = "ab"[position % 2]
        text = text.translate(simplify) if is_converted and author == "b" else text
        examples.append(Example(text, author, "", position))
    edition = examine_edition(Corpus(examples))
    assert bool(edition.withholding_reasons) == is_converted
    if is_converted:
        assert "traditional for simplified characters in a against b" in edition.warnings[0]


@pytest.mark.parametrize(
    ("layout", "name", "expected_folds"),
    [
        ("lines", "iliad", ()),
        ("documents", "federalist/known", ()),
        ("documents", "plays/known", ("u_v", "i_j")),
    ],
)
def test_real_corpus_keeps_its_verdicts(layout, name, expected_folds):
    config = iliad_cls.configure([f"data={layout}", f"data.path={require_corpus(name)}"]).data
    edition = examine_edition(sources.read_corpus(config))
    assert edition.normalizer.folds == expected_folds
    assert edition.withholding_reasons == {}
