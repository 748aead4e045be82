"""Tests of what `explore` counts: n-grams, word lists, exclusions and normalization."""

import random
from collections import Counter

import pytest
from support.commands import run_cli
from support.files import read_csv, write_file

import iliad_cls
from iliad_cls.data.text.characters import ALPHABETIC
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.stylometry.exploration.word_ids import encode_word_ids

TEXTS = {
    "first": "The cat saw Emma, and I saw the dog. Oh, the cat!",
    "second": "The dog and the cat saw Emma go.\nOh well, so I go",
    "third": "And the bird saw the dog and the cat",
}
WORDS = "the cat saw emma and i saw the dog oh the cat".split()


def test_word_ids_match_tokenizer_on_whole_texts():
    parts = [
        *" \n\t.,'-_!1’“—…\u00ad\u200b\u00a0李白",
        "The",
        "cafe\u0301",
        "Όμηρος",
        "eightish",
        "ﬁn",
    ]
    generator = random.Random(0)
    texts = ["", *("".join(generator.choices(parts, k=300)) for _ in range(20))]
    encoded_texts, spellings = encode_word_ids(texts)
    for text, word_ids in zip(texts, encoded_texts, strict=True):
        batch = tokenize_texts([text.replace("_", " ")])
        expected = batch.get_token_strings(batch.starts_with_flag(ALPHABETIC), lowercase=True)
        assert [spellings[word_id] for word_id in word_ids] == expected


@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("features", ["words", "characters"])
def test_ngram_frequencies_match_direct_count(features, length):
    units, separator = (WORDS, " ") if features == "words" else ("_".join(WORDS), "")
    starts = range(len(units) - length + 1)
    counts = Counter(separator.join(units[start : start + length]) for start in starts)
    row = iliad_cls.explore(TEXTS, features=features, ngram=length).frequencies["first"]
    expected = {ngram: count / len(starts) for ngram, count in counts.items()}
    assert {ngram: value for ngram, value in row.items() if value} == pytest.approx(expected)


def test_italics_markup_does_not_change_frequencies():
    marked_texts = TEXTS | {"first": TEXTS["first"].replace("cat saw", "_cat saw_")}
    assert iliad_cls.explore(marked_texts).frequencies == iliad_cls.explore(TEXTS).frequencies


def test_character_ngrams_of_chinese_have_no_spaces():
    texts = {"a": "床前明月光", "b": "明月几时有", "c": "海上生明月"}
    assert iliad_cls.explore(texts, features="characters", ngram=2).words[0] == "明月"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_word_list_keeps_order_and_reports_absent_words(tmp_path, encoding):
    path = write_file(
        tmp_path / "list.txt", "# a cat\r\nDog \r\n\r\nthe, yak\r\ndog".encode(encoding)
    )
    exploration = iliad_cls.explore(TEXTS, word_list=path)
    assert exploration.frequencies["first"] == {"dog": 1 / 12, "the": 3 / 12}
    assert exploration.words == ["dog", "the"]
    assert "yak" in exploration.notes[0]


def test_word_list_selects_ngrams():
    bigrams = ["saw the", "the cat"]
    assert iliad_cls.explore(TEXTS, ngram=2, word_list=bigrams).words == bigrams
    exploration = iliad_cls.explore(TEXTS, features="characters", word_list=["_Th", "e c"])
    assert exploration.words == ["_th", "e_c"]


def test_excluded_words_remove_overlapping_ngrams_and_keep_denominator():
    assert iliad_cls.explore(TEXTS, exclude=["The"]).frequencies["first"]["cat"] == 2 / 12
    bigrams = iliad_cls.explore(TEXTS, exclude=["the"], ngram=2).words
    assert "cat saw" in bigrams
    assert not {"the cat", "saw the", "saw dog"} & set(bigrams)
    trigrams = iliad_cls.explore(TEXTS, exclude=["emma"], features="characters").words
    assert not any("m" in trigram for trigram in trigrams)


@pytest.mark.parametrize("normalize", [None, "case,punctuation"])
def test_no_names_excludes_only_words_capitalized_in_mid_sentence(normalize):
    exploration = iliad_cls.explore(TEXTS, no_names=True, normalize=normalize)
    assert exploration.proper_names == ["emma"]
    assert "emma" not in exploration.words
    assert {"i", "oh", "the"} <= set(exploration.words)


def test_command_normalizes_texts_and_lists(tmp_path):
    for name, text in {"a": "I have loue", "b": "I haue love love", "c": "I hath it"}.items():
        write_file(tmp_path / f"corpus/{name}.txt", text)
    outcome = run_cli(
        *("explore", tmp_path / "corpus", "--out", tmp_path / "out", "--normalize=u_v"),
        *("--replacements", write_file(tmp_path / "table.csv", "hath,have")),
        *("--word-list", write_file(tmp_path / "list.txt", "love\nhave\nit")),
        *("--exclude", write_file(tmp_path / "exclude.txt", "it")),
    )
    assert outcome.exit_code == 0
    rows = read_csv(tmp_path / "out/frequencies.csv")
    assert list(rows[0]) == ["text", "loue", "haue"]
    assert [float(row["haue"]) for row in rows] == [1 / 3, 1 / 4, 1 / 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ngram": 0}, "ngram=0"),
        ({"features": "tags"}, "features=tags"),
        ({"exclude": "missing.txt"}, "not a file"),
        ({"word_list": []}, "has no words"),
        ({"word_list": ["yak", "emu"]}, "Fewer than 2 words"),
        ({"word_list": ["the"], "ngram": 2}, "expected 2 words, not 1"),
        ({"ngram": 10, "culling": 100}, "Fewer than 2 word 10-grams"),
    ],
)
def test_explore_rejects_invalid_feature_options(options, message):
    with pytest.raises(iliad_cls.UserError, match=message):
        iliad_cls.explore(TEXTS, **options)
