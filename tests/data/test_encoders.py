"""Encoders, the TensorFlow backend and batching."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, read_demo_lines, require_corpus
from support.files import write_file
from support.pretrained import require_hub_vocabulary

import iliad_cls
from iliad_cls.data import batches, encoder_spec, features
from iliad_cls.data.text import characters, tensor_ops
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.data.word import WordEncoder
from iliad_cls.data.wordpiece import WordPieceEncoder

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def read_corpus_lines(name):
    paths = sorted(require_corpus(name).glob("*.txt"))
    return [line for path in paths for line in path.read_text("utf-8-sig").split("\n")]


@pytest.fixture(scope="module", params=["word", "wordpiece"])
def encoder(request):
    config = iliad_cls.configure([f"encoder={request.param}"]).encoder
    kind = WordEncoder if request.param == "word" else WordPieceEncoder
    return kind.fit([line for style in DEMO_AUTHORS for line in read_demo_lines(style)], config)


EDGE_CASE_TEXTS = st.text("aB -\n月，กั\u0301’ʼ\xad\u200b\u202bﬁ👍🏽_é") | st.text(
    st.characters(max_codepoint=0x600)
)


@pytest.mark.parametrize("rules", [characters.CURRENT_RULES, characters.FORMAT_1_RULES])
@given(st.lists(EDGE_CASE_TEXTS, max_size=4))
def test_tensorflow_backend_matches_numpy(rules, texts):
    actual, expected = (
        tokenize_texts(texts, rules),
        tokenize_texts(tf.constant(texts, tf.string), rules, tensor_ops.TENSOR_OPS),
    )
    for field in (
        "entries",
        "character_splits",
        "token_hashes",
        "lowercase_token_hashes",
        "token_counts",
    ):
        np.testing.assert_array_equal(getattr(actual, field), getattr(expected, field))


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_any_text_has_ids_inside_the_embedding(encoder, texts):
    ids = features.token_features(encoder, tf.constant(texts), subwords=True)
    assert ids.nrows() == len(texts)
    assert np.all(
        (ids.values > 0)
        & (ids.values < encoder_spec.count_embedding_rows(len(encoder.tokens), subwords=True))
    )


def test_vocabulary_is_sorted_by_count_then_spelling():
    encoder = WordEncoder.fit(["b c a c", "c b a once"], iliad_cls.configure().encoder)
    assert encoder.tokens == ["[PAD]", "[UNK]", "c", "a", "b"]
    assert encoder.encode(["a once c"]).to_list() == [[3, 1, 2]]
    assert encoder.decode([3, 1]) == ["a", "[UNK]"]


def test_alphanumeric_tokens_match_tfds_tokenizer():
    lines = read_corpus_lines("iliad")
    actual = tensor_ops.split_tokens(tf.constant(lines), characters.ALPHANUMERIC_RULES).to_list()
    expected = [tfds.deprecated.text.Tokenizer().tokenize(line) for line in lines]
    assert [[token.decode() for token in row] for row in actual] == expected
    assert len({token for row in actual for token in row}) == 17_178


def test_a_learned_vocabulary_spells_new_words_and_keeps_chinese():
    chinese = "".join(map(chr, range(0x4E00, 0x4E00 + 1500)))
    config = iliad_cls.configure(["encoder=wordpiece"]).encoder
    encoder = WordPieceEncoder.fit([*read_demo_lines("ballad"), chinese], config)
    pieces = encoder.decode(encoder.encode([f"lanterns {chinese}"])[0])
    assert pieces == ["[CLS]", "lantern", "##s", *chinese, "[SEP]"]


@pytest.mark.parametrize(
    "name",
    [
        "bert-base-uncased",
        pytest.param("bert-base-cased", marks=pytest.mark.slow),
        pytest.param("bert-base-multilingual-cased", marks=pytest.mark.slow),
    ],
)
def test_ids_equal_those_of_hugging_face(name):
    lines = read_corpus_lines("iliad") + read_corpus_lines("tang")
    lines += [
        "ΟΔΥΣΣΕΥΣ ὀδυσσεύς İ ß",
        "x" * 100,
        "y" * 101,
        "a [SEP] b[MASK]c",
        "a\u2028b\x85c\0d，é",
    ]
    require_hub_vocabulary(f"google-bert/{name}")
    import huggingface_hub

    reference = tokenizers.Tokenizer.from_file(
        huggingface_hub.hf_hub_download(f"google-bert/{name}", "tokenizer.json")
    )
    actual = WordPieceEncoder.from_vocab(f"google-bert/{name}").encode(lines).to_list()
    expected = [reference.encode(line).ids for line in lines]
    assert [line for line, a, b in zip(lines, actual, expected, strict=True) if a != b] == []


@pytest.mark.parametrize(
    ("pair", "ids"),
    [
        (
            ["Here is the sentence I want embeddings for.", "wish for world peace."],
            "101 2182 2003 1996 6251 1045 2215 7861 8270 4667 2015 2005 1012 102 "
            "4299 2005 2088 3521 1012 102",
        ),
        (
            ["the sentence I want embeddings for.", "愿世界和平。"],
            "101 1996 6251 1045 2215 7861 8270 4667 2015 2005 1012 102 "
            "100 1745 100 1796 1839 1636 102",
        ),
    ],
)
def test_encode_prints_berts_ids(pair, ids):
    require_hub_vocabulary("google-bert/bert-base-uncased")
    for texts in (pair, ["[CLS] {} [SEP] {} [SEP]".format(*pair)]):
        lines = run_cli(
            "encode", "--vocab", "google-bert/bert-base-uncased", *texts
        ).stdout.splitlines()
        assert " ".join(line.split("\t")[1] for line in lines) == ids


def test_encode_infers_casing_from_vocab_file(tmp_path):
    cased = write_file(
        tmp_path / "a.txt", "\r\n".join([*SPECIAL, "\u2028", "sing", "Sing", "##er"])
    )
    uncased = write_file(tmp_path / "b.txt", "\n".join([*SPECIAL, "sing"]))
    assert (
        run_cli("encode", "--vocab", cased, "Singer").stdout
        == "[CLS]\t2\nSing\t7\n##er\t8\n[SEP]\t3\n"
    )
    assert "sing\t5" in run_cli("encode", "--vocab", uncased, "Síng").stdout
    assert "[UNK]" in run_cli("encode", "--vocab", uncased, "--cased", "Sing").stdout
    assert run_cli(
        "encode", "--vocab", write_file(tmp_path / "c.txt", "a\n"), "a"
    ).assert_user_error("lacks [UNK]")


def test_padded_batches_hold_every_window_once():
    rows = [[1, 2, 3, 4, 5], [], [6], [7, 8]]
    ids = tf.ragged.constant([[[value] for value in row] for row in rows], ragged_rank=1)
    windows = batches.Windows(*map(np.asarray, batches.cut_windows(ids, max_length=3)))
    [(padded, texts)] = batches.padded_batches(windows, [windows.texts], [[2, 0, 3, 1]])
    assert padded[..., 0].numpy().tolist() == [[6, 0, 0], [1, 2, 0], [7, 8, 0], [3, 4, 5]]
    assert texts.numpy().tolist() == [2, 0, 3, 0]


@given(st.lists(st.integers(1, 48), min_size=1, max_size=80), st.integers(1, 20), st.booleans())
def test_an_epoch_has_every_window_once_and_no_empty_half(lengths, size, by_length):
    plan = batches.plan_half_batches(np.array(lengths), size, [0], by_length)
    halves = [half for batch in plan for half in batch]
    assert len(plan) == -(-len(lengths) // size) and len(set(map(len, plan))) == 1
    assert all(map(len, halves)) and sorted(np.concatenate(halves)) == list(range(len(lengths)))
