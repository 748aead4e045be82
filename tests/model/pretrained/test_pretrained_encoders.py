"""The encoders of the pretrained vocabularies."""

import json

import pytest
import tensorflow as tf
import tokenizers
from support.corpora import read_demo_lines
from support.files import write_file
from support.pretrained import require_hub_file, write_tiny_transformer

from iliad_cls.model.pretrained.encoders import (
    BytePairEncoder,
    CaseMarkingEncoder,
    SentencePieceEncoder,
)


def test_uncased_encoder_marks_case_in_ids():
    encoder = CaseMarkingEncoder(["[PAD]", "[UNK]", "fog", "##s", "."], cased=False)
    ids, _ = encoder.tokenize_with_ids(tf.constant(["fog Fógs FOG.", "", "Zebra"]))
    assert ids.to_list() == [[2, 7, 8, 12, 4], [], [6]]


@pytest.mark.parametrize(
    ("config", "piece"),
    [({}, "schon"), ({"strip_accents": False}, "schön"), ({"do_lower_case": False}, "[UNK]")],
)
def test_encoder_applies_tokenizer_config(tmp_path, config, piece):
    write_file(tmp_path / "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\nschon\nschön\n")
    write_file(tmp_path / "tokenizer_config.json", json.dumps(config))
    encoder = CaseMarkingEncoder.from_vocab(str(tmp_path))
    assert encoder.tokenize_with_ids(tf.constant(["Schön"]))[1].numpy()[0].decode() == piece


@pytest.mark.parametrize(
    ("name", "encoder_class"),
    [
        ("FacebookAI/roberta-base", BytePairEncoder),
        ("FacebookAI/xlm-roberta-base", SentencePieceEncoder),
    ],
)
def test_ids_match_hugging_face_tokenizers(name, encoder_class):
    reference = tokenizers.Tokenizer.from_file(str(require_hub_file(name, "tokenizer.json")))
    texts = [
        *read_demo_lines("ballad")[:50],
        "",
        "'Tis Hector's, 1,234!",
        "Éire 😀 μῆνιν",
        "明月光",
    ]
    expected = [reference.encode(text, add_special_tokens=False).ids for text in texts]
    assert encoder_class.from_vocab(name).encode(texts).to_list() == expected


def test_byte_pair_encoder_reads_special_tokens_as_text_and_splits_long_words(tmp_path):
    encoder = BytePairEncoder.from_vocab(str(write_tiny_transformer(tmp_path, "roberta")))
    special_ids, long_word_ids = encoder.encode(["<s>", "x" * 60]).to_list()
    assert encoder.decode(special_ids) == ["<", "s", ">"]
    assert "".join(encoder.decode(long_word_ids)) == "x" * 50 + "Ġ" + "x" * 10
