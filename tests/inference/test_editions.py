"""Editions, from training through the saved model to `predict`, `evaluate` and `export`."""

import json
import re

import numpy as np
import pytest
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, generate_synthetic_text, read_demo_lines
from support.files import write_file
from support.training import SMALL_LSTM_OVERRIDES, build_data_config, get_probabilities, train_run

import iliad_cls
from iliad_cls.common.errors import UserError
from iliad_cls.data.loading import load_data
from iliad_cls.model.serialization import manifest


def write_corpus(directory, transform):
    """Write three synthetic authors, of whom `transform` changes a0's files; return overrides."""
    for author in range(3):
        for work in range(4):
            text = generate_synthetic_text(author, 2_000, seed=work)
            path = directory / f"a{author}" / f"essay{work}.txt"
            write_file(path, transform(text) if author == 0 else text)
    return ["data=documents", f"data.path={directory}"]


def convert_u_to_v(text):
    return text.replace("u", "v")


def add_final_e(text):
    return re.sub(r"(?<=\w[b-df-t])\b", "e", text)


def space_punctuation(text):
    return re.sub("([,.])", r" \1", text)


@pytest.fixture(scope="module")
def folded_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("folded")
    overrides = write_corpus(
        directory / "corpus", lambda text: space_punctuation(convert_u_to_v(text))
    )
    return train_run(directory / "run", *overrides)


def test_spacing_and_foldable_spelling_do_not_change_the_result(folded_run):
    model = iliad_cls.load(folded_run)
    text = generate_synthetic_text(1, 1_500, seed=9)
    plain, converted = model.predict([text, space_punctuation(convert_u_to_v(text))])
    assert model.normalizer.folds == ("u_v", "i_j")
    assert plain["author"] == "a1"
    assert converted["probabilities"] == pytest.approx(plain["probabilities"])
    assert converted["stranger"] == pytest.approx(plain["stranger"])


def test_shared_passage_index_holds_the_original_text(folded_run):
    index = iliad_cls.load(folded_run).shared_passage_index
    assert index.find_spans(convert_u_to_v(generate_synthetic_text(0, 2_000, seed=0)))
    assert not index.find_spans(generate_synthetic_text(0, 2_000, seed=9))


@pytest.mark.parametrize(
    "change", [{"normalize": ["rot13"]}, {"replacements": [["", "x"]]}, {"withheld": {"b": "x"}}]
)
def test_invalid_stored_edition_is_refused(folded_run, tmp_path, change):
    for name in manifest.MODEL_FILE_NAMES:
        (tmp_path / name).write_bytes((folded_run.path / "model" / name).read_bytes())
    contents = json.loads((tmp_path / "model.json").read_bytes())
    contents["edition"] |= change
    contents["checksum"] = manifest.compute_checksum(contents)
    write_file(tmp_path / "model.json", json.dumps(contents))
    with pytest.raises(UserError, match="invalid edition"):
        iliad_cls.load(tmp_path)


def test_no_verdict_rests_on_an_orthography_that_cannot_be_folded(tmp_path):
    run = train_run(tmp_path / "run", *write_corpus(tmp_path / "corpus", add_final_e))
    model = iliad_cls.load(run)
    texts = [add_final_e(generate_synthetic_text(author, 1_500, seed=9)) for author in (0, 1)]
    assert model.training_metadata["held_out_works"] == []
    for per in ("document", "segment", "passage"):
        results = model.predict(texts, per=per, stranger_prior=0)
        assert {result["verdict"] for result in results} == {"uncertain"}
        assert all("orthography" in result["reason"] for result in results)


def test_reference_and_test_set_are_normalized(tmp_path):
    overrides = write_corpus(tmp_path / "corpus", str.upper)
    write_file(tmp_path / "others/b/essay.txt", generate_synthetic_text(7, 600).upper())
    write_file(tmp_path / "test/a0/new.txt", generate_synthetic_text(0, 600, seed=9).upper())
    paths = [f"data.reference={tmp_path}/others", f"data.test_path={tmp_path}/test"]
    data = load_data(build_data_config(*overrides, *paths, "data.normalize=[case]"))
    assert all(text.islower() for text in [*data.split.corpus.texts, *data.reference.texts])
    assert all(text.isupper() for text in data.original_corpus.texts[data.split.test_indices])


def test_typed_messages_keep_their_spacing(tmp_path):
    rows = [
        f"{author}\t{line}{ending}"
        for author, ending in (("a", " ? :)"), ("b", "? :)"))
        for line in read_demo_lines("ballad")[:60]
    ]
    path = write_file(tmp_path / "chat.tsv", "\n".join(["author\ttext", *rows]))
    overrides = ["data=table", f"data.path={path}", "model=ngram", "data.folds=1"]
    model = iliad_cls.load(train_run(tmp_path / "run", *overrides))
    results = model.predict(["the fog ? :)", "the fog? :)"], per="line")
    assert [result["author"] for result in results] == ["a", "b"]


def test_replacements_apply_once_in_predict_evaluate_and_export(tmp_path):
    import tensorflow as tf

    table_path = write_file(tmp_path / "table.csv", "from,to\nthe,and\nand,the\nmist,fog\n")
    settings = ["data.normalize=[case,u_v]", f"data.replacements={table_path}", "data.folds=1"]
    run = train_run(tmp_path / "run", "data=demo", "model=hybrid", *SMALL_LSTM_OVERRIDES, *settings)
    table_path.unlink()
    model = iliad_cls.load(run)
    texts = [
        "And the MIST , over the Sea",
        "and the fog, ouer the sea",
        "the and fog, ouer and sea",
    ]
    probabilities = get_probabilities(model.predict(texts, per="line"))
    assert probabilities[0] == pytest.approx(probabilities[1])
    assert probabilities[1] != pytest.approx(probabilities[2])

    assert run_cli("export", run.path, tmp_path / "exported").exit_code == 0
    serve = tf.saved_model.load(str(tmp_path / "exported")).signatures["serving_default"]
    exported_probabilities = serve(tf.constant(texts))["probabilities"].numpy()
    np.testing.assert_allclose(exported_probabilities, probabilities, atol=1e-4)

    result = run_cli("evaluate", run.path, "data=demo", "--format", "jsonl")
    scores = json.loads(result.stdout)
    assert scores["accuracy"] > 0.9
    assert scores["seen_in_training"] > 0.8 * sum(
        len(read_demo_lines(name)) for name in DEMO_AUTHORS
    )
