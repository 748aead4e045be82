"""What every branch in the table must do."""

import numpy as np
import pytest
import tensorflow as tf
from support.corpora import read_demo_lines
from support.pretrained import write_tiny_bert
from support.training import SMALL_LSTM_OVERRIDES, build_ensemble_trainer

from iliad_cls.data.text.characters import CURRENT_RULES
from iliad_cls.data.text.tensor_ops import TENSOR_OPS, trace_text_function
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.model import registry
from iliad_cls.model.base import LoadContext

NO_OTHER = ["model=lstm", "model.lstm=null", "trainer.epochs=4", "trainer.batch_size=32"]
OVERRIDES = {
    "style": ["model=style", "model.style.names=false"],
    "ngram": ["model=ngram"],
    "lstm": [
        "model=lstm",
        *SMALL_LSTM_OVERRIDES,
        "model.lstm.members=2",
        "model.lstm.dense=[8]",
        "model.lstm.layers=2",
    ],
    "custom": [*NO_OTHER, "+model.custom.bag._target_=own_branches.bag_of_words"],
    "pretrained": [
        *("experiment=best", "model.lstm=null", "model.ngram=null", "model.pretrained.epochs=3"),
        *("model.pretrained.name={bert}", "model.pretrained.learning_rate=0.005"),
    ],
}
TEXTS = [*read_demo_lines("ballad")[:3], "", " ", "Ünknown 明月 “ﬁg” har-\nbour", "the fog, " * 300]


@pytest.fixture(scope="module", params=registry.BRANCH_KINDS)
def fitted(request, tmp_path_factory):
    bert = write_tiny_bert(tmp_path_factory.mktemp("bert"))
    trainer = build_ensemble_trainer(
        "data=demo", *(override.format(bert=bert) for override in OVERRIDES[request.param])
    )
    [branch] = trainer.fit_fold(0).branches.values()
    return request.param, trainer, branch


def test_branch_beats_chance_on_validation_set(fitted):
    _, trainer, branch = fitted
    corpus, held_out = trainer.split.corpus, trainer.split.get_validation_indices()
    logits = branch.compute_logits(tokenize_texts(list(corpus.texts[held_out])))
    assert logits.shape == (len(held_out), len(branch.views), 3)
    assert np.mean(logits.mean(axis=1).argmax(axis=1) == corpus.labels[held_out]) > 0.6


def test_logits_are_finite_and_independent_of_batch(fitted):
    branch = fitted[2]
    batch_logits = branch.compute_logits(tokenize_texts(TEXTS))
    assert np.isfinite(batch_logits).all() and len(branch.compute_logits(tokenize_texts([]))) == 0
    np.testing.assert_allclose(
        batch_logits, [branch.compute_logits(tokenize_texts([t]))[0] for t in TEXTS], atol=1e-3
    )


def test_serialization_round_trip_preserves_logits(fitted):
    kind, _, branch = fitted
    description, arrays, vocabularies = branch.serialize_state()
    assert registry.get_kind_by_stored_name(description["kind"]) == kind
    context = LoadContext(3, CURRENT_RULES, branch.encoder_spec, vocabularies, {})
    shapes = {key: array.shape for key, array in arrays.items()}
    assert registry.import_shape_function(kind)(description, shapes, context) == shapes
    restored = registry.import_restore_function(kind)(description, arrays, context)
    np.testing.assert_array_equal(
        restored.compute_logits(tokenize_texts(TEXTS)), branch.compute_logits(tokenize_texts(TEXTS))
    )


def test_tensorflow_graph_matches_numpy_logits(fitted):
    branch = fitted[2]
    graph = trace_text_function(
        lambda texts: branch.compute_logits(tokenize_texts(texts, CURRENT_RULES, TENSOR_OPS))
    )
    np.testing.assert_allclose(
        graph(tf.constant(TEXTS)), branch.compute_logits(tokenize_texts(TEXTS)), atol=1e-3
    )
