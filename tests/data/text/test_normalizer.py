"""Folds, replacements, and the tokenizer rules that undo an edition's spacing and code points."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iliad_cls.config.settings.data import NORMALIZATION_NAMES
from iliad_cls.data.text import characters
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.data.text.tokenizer import tokenize_texts

EDITED_TEXT = (
    '"Well," said Emma\'s aunt (who didn\'t care); "is it well-known--or not?" Yes: 5% do.'
)
EQUIVALENT_TEXTS = [
    (EDITED_TEXT, " ".join(re.findall(r"\w+|--|\S", EDITED_TEXT))),
    (EDITED_TEXT, "\n".join(re.findall(r"\w+|\S", EDITED_TEXT))),
    ("\"I don't,\" said Emma's aunt.", "`` I do n't , '' said Emma 's aunt ."),
    ('Il dit: "Quoi?" Rien!', "Il dit\u202f: «\xa0Quoi\u202f?\xa0» Rien\u202f!"),
    ("one--two... three", "one \u2013 two… three"),
    ("one--two", "one\u2014two"),
    ("I do, I say: très bien! Yes", "_I_ _do_, I say: _très\nbien!_ _Yes_"),
    ("¿Qué? ¡No!", "¿ Qué ? ¡ No !"),
    ("राम आया। वह गया।", "राम आया । वह गया ।"),
    ("علي كتاب، 12؟", "علی کتـــاب ، ۱۲ ؟"),
    ("علي", "\ufecb\ufee0\ufbfd"),
    ("ştiinţă", "știință"),
    ("σοφός ἐστι θεός", "ϲοφόϲ ἐϲτι ϑεόϲ"),
    ("人 ABC 12", "\u2f08 ＡＢＣ １２"),
]


def get_characters(text, rules=characters.FORMAT_3_RULES):
    return characters.decode_code_points(tokenize_texts([text], rules).code_points).strip()


@pytest.mark.parametrize(("plain", "variant"), EQUIVALENT_TEXTS)
def test_format_3_rules_unify_variants_that_format_2_rules_distinguish(plain, variant):
    assert get_characters(variant) == get_characters(plain)
    old_rules = characters.FORMAT_2_RULES
    assert get_characters(variant, old_rules) != get_characters(plain, old_rules)


@pytest.mark.parametrize("text", ["ok,then", "so ... ok", "bye :) see u", "what ?? no", "a ,b"])
def test_format_3_rules_keep_typed_spacing(text):
    assert get_characters(text) == text


@pytest.mark.parametrize("text", ["snake_case", "T_T ^_^", "@_ann", "Mr. ____"])
def test_format_3_rules_keep_underscores_that_are_not_italics(text):
    assert get_characters(text) == text


@given(st.text("ab ,.?:()-'\"", max_size=30).filter(lambda text: "''" not in text))
def test_spacing_of_typed_corpus_is_kept_whole(text):
    rules = TextNormalizer(keeps_spacing=True).extend_rules(characters.FORMAT_3_RULES)
    assert get_characters(text, rules) == " ".join(text.split())


@pytest.mark.parametrize(
    ("fold", "text", "expected"),
    [
        ("u_v", "Vpon love", "Upon loue"),
        ("i_j", "Just joy", "Iust ioy"),
        ("diacritics", "Łódź cafe\u0301 ἄειδε ещё", "Lodz cafe αειδε еще"),
        ("diacritics", "הַיֶּלֶד كَتَبَ", "הילד كتب"),
        ("diacritics", "हिन्दी が 한글", "हिन्दी が 한글"),
        ("case", "The\nΛΟΓΟΣ λογος", "the\nλογοσ λογοσ"),
        ("punctuation", "No,don’t.", "No dont "),
    ],
)
def test_fold_changes_only_its_own_characters(fold, text, expected):
    assert TextNormalizer((fold,)).normalize_texts([text, ""]) == [expected, ""]


REPLACEMENTS = (
    ("haue", "have"),
    ("u", "you"),
    ("you", "thou"),
    ("'tis", "it is"),
    ("to", "unto"),
    ("to day", "today"),
    ("um", ""),
    ("þ", "th"),
)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["haue Haue HAUE behaue"], ["have Have HAVE behaue"]),
        (["but u, you"], ["but you, thou"]),
        (["’Tis to\nday to me"], ["It is today unto me"]),
        (["to", "day"], ["unto", "day"]),
        (["um", "Þe oþer"], ["", "The other"]),
        ([], []),
    ],
)
def test_replacements_match_whole_words_once_and_keep_capitals(texts, expected):
    assert TextNormalizer(replacements=REPLACEMENTS).normalize_texts(texts) == expected


@given(st.lists(st.lists(st.sampled_from(["a", "b", "ab", "c"]), max_size=6), max_size=4))
def test_word_replacements_match_reference_loop(rows):
    targets = {"a": "b", "b": "a", "ab": "long word"}
    normalizer = TextNormalizer(replacements=tuple(targets.items()))
    expected = [" ".join(targets.get(word, word) for word in row) for row in rows]
    assert normalizer.normalize_texts(map(" ".join, rows)) == expected


@pytest.mark.parametrize(
    "normalizer",
    [
        TextNormalizer(),
        TextNormalizer(keeps_spacing=True),
        TextNormalizer(NORMALIZATION_NAMES, REPLACEMENTS),
    ],
    ids=repr,
)
def test_tensorflow_graph_tokenizes_like_numpy(normalizer):
    import tensorflow as tf

    from iliad_cls.data.text.tensor_ops import TENSOR_OPS, trace_text_function

    rules = normalizer.extend_rules(characters.FORMAT_3_RULES)

    def tokenize_in_graph(texts):
        batch = tokenize_texts(texts, rules, TENSOR_OPS)
        return batch.entries, batch.character_splits

    traced_function = trace_text_function(tokenize_in_graph)
    variants = [text for pair in EQUIVALENT_TEXTS for text in pair]
    for texts in ([], [""], [", to", "day (", "’Tis to\nday, Þe um HAUE ǰ 𝐀", *variants]):
        entries, splits = traced_function(tf.constant(texts, tf.string))
        expected = tokenize_texts(texts, rules)
        assert entries.numpy().tolist() == expected.entries.tolist()
        assert splits.numpy().tolist() == expected.character_splits.tolist()
