"""Tests of `data.validation_path` and of `data=tfds` with its own splits."""

import functools
import http.server
import json
import threading

import pytest
from support.corpora import DEMO_AUTHORS, read_demo_lines, write_demo_documents
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES, build_data_config, train_run

from iliad_cls import UserError
from iliad_cls.data.corpus import sources
from iliad_cls.data.loading import load_data

LINE_RANGES = {"train": (0, 60), "validation": (60, 80), "test": (80, 90)}


def list_pairs(split_name):
    start, end = LINE_RANGES[split_name]
    return [
        (line, author) for author in DEMO_AUTHORS for line in read_demo_lines(author)[start:end]
    ]


def write_table(path, pairs):
    lines = [json.dumps({"text": text, "author": author}) for text, author in pairs]
    return write_file(path, "\n".join(lines))


def get_pairs(split, indices):
    return sorted(split.corpus.examples[index][:2] for index in indices)


def assert_given_splits(split):
    assert get_pairs(split, split.train()) == sorted(list_pairs("train"))
    assert get_pairs(split, split.get_validation_indices()) == sorted(list_pairs("validation"))
    assert get_pairs(split, split.test_indices) == sorted(list_pairs("test"))


@pytest.fixture
def table_overrides(tmp_path):
    training_pairs = list_pairs("train") + list_pairs("validation")[:5]
    return [
        "data=table",
        f"data.path={write_table(tmp_path / 'train.jsonl', training_pairs)}",
        f"data.validation_path={write_table(tmp_path / 'dev é.jsonl', list_pairs('validation'))}",
    ]


def test_validation_set_is_used_as_given_and_excluded_from_training(tmp_path, table_overrides):
    test_path = write_table(tmp_path / "test.jsonl", list_pairs("test"))
    split = load_data(build_data_config(*table_overrides, f"data.test_path={test_path}")).split
    assert_given_splits(split)
    assert "Excluded 5 examples" in split.notes[-1]


def test_run_scores_the_given_validation_set(tmp_path, table_overrides):
    run = train_run(tmp_path / "run", *FAST_NGRAM_OVERRIDES, *table_overrides, "data.test_size=0")
    assert run.metrics["validation"]["n"] == 60


def test_test_set_is_drawn_only_from_the_corpus(table_overrides):
    split = load_data(build_data_config(*table_overrides, "data.test_size=30")).split
    assert len(split.test_indices) == 30
    assert get_pairs(split, split.get_validation_indices()) == sorted(list_pairs("validation"))


def test_copy_of_a_validation_document_is_not_trained_on(tmp_path):
    write_demo_documents(tmp_path / "train", work_count=3)
    write_demo_documents(tmp_path / "validation", work_count=1)
    config = build_data_config(
        "data=documents",
        f"data.path={tmp_path / 'train'}",
        f"data.validation_path={tmp_path / 'validation'}",
    )
    split = load_data(config).split
    works = {split.corpus.examples[index].work.split("/")[-1] for index in split.train()}
    assert works == {"work1.txt", "work2.txt"}


def test_invalid_validation_set_is_refused(tmp_path, table_overrides):
    with pytest.raises(UserError, match="data.folds=3"):
        load_data(build_data_config(*table_overrides, "data.folds=3"))
    write_table(tmp_path / "dev é.jsonl", list_pairs("validation")[:40])
    with pytest.raises(UserError, match="validation set has no text by logbook"):
        load_data(build_data_config(*table_overrides))


@pytest.fixture(scope="module")
def tfds():
    from iliad_cls.common import runtime

    runtime.import_tensorflow()
    import tensorflow_datasets

    return tensorflow_datasets


@pytest.fixture(scope="module")
def builder_class(tfds):
    class DemoStyles(tfds.core.GeneratorBasedBuilder):
        """A dataset that is generated without any download."""

        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "title": tfds.features.Text(),
                "sentence": tfds.features.Text(),
                "label": tfds.features.ClassLabel(names=DEMO_AUTHORS[::-1]),
            }
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=("sentence", "label"),
            )

        def _split_generators(self, dl_manager):
            return {name: self._generate_examples(name) for name in LINE_RANGES}

        def _generate_examples(self, split_name):
            for index, (text, author) in enumerate(list_pairs(split_name)):
                yield index, {"title": f"{split_name} {index}", "sentence": text, "label": author}

    return DemoStyles


@pytest.fixture(scope="module")
def data_directory(builder_class, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tfds")
    builder_class(data_dir=directory).download_and_prepare()
    return directory


def build_tfds_config(dataset, *overrides):
    return build_data_config("data=tfds", f"data.dataset={dataset}", *overrides)


@pytest.mark.parametrize(
    "dataset", ["demo_styles", "demo_styles:1.0.0", "{}", "{}/demo_styles/1.0.0"]
)
def test_tfds_dataset_gives_class_names_and_splits(data_directory, monkeypatch, dataset):
    monkeypatch.setenv("TFDS_DATA_DIR", str(data_directory))
    assert_given_splits(load_data(build_tfds_config(dataset.format(data_directory))).split)


def test_tfds_dataset_is_prepared_on_first_use(builder_class, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    assert_given_splits(load_data(build_tfds_config("demo_styles")).split)


def test_tfds_dataset_is_downloaded_after_a_failed_attempt(builder_class, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "datasets"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    class DownloadedStyles(builder_class):
        def _split_generators(self, dl_manager):
            path = dl_manager.download(f"http://127.0.0.1:{server.server_port}/splits.txt")
            return {name: self._generate_examples(name) for name in path.read_text().split()}

    try:
        with pytest.raises(UserError, match="splits.txt.*404"):
            load_data(build_tfds_config("downloaded_styles"))
        (tmp_path / "splits.txt").write_text(" ".join(LINE_RANGES))
        assert_given_splits(load_data(build_tfds_config("downloaded_styles")).split)
    finally:
        server.shutdown()
        server.server_close()


def test_tfds_array_record_dataset_is_read(builder_class, tmp_path):
    builder_class(data_dir=tmp_path, file_format="array_record").download_and_prepare()
    assert_given_splits(load_data(build_tfds_config(tmp_path)).split)


def test_tfds_order_is_reproducible_and_columns_can_be_chosen(data_directory):
    config = build_tfds_config(data_directory, "data.text_column=title", "data.folds=3")
    first, second = load_data(config), load_data(config)
    assert first.corpus_fingerprint == second.corpus_fingerprint
    assert first.split.fold_count == 3
    assert {text.split()[0] for text in sources.read_evaluation_corpus(config).texts} == {"test"}


@pytest.mark.parametrize(
    ("dataset", "override", "message"),
    [
        ("no_such_dataset", "seed=0", "not a directory, a dataset in"),
        ("./no/such/directory", "seed=0", "expected an existing directory"),
        ("{empty}", "seed=0", "no dataset_info.json"),
        ("{data}", "data.author_column=writer", "no scalar feature 'writer'.*label"),
    ],
)
def test_invalid_tfds_setting_is_named(
    data_directory, tmp_path, monkeypatch, dataset, override, message
):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    config = build_tfds_config(dataset.format(empty=tmp_path, data=data_directory), override)
    with pytest.raises(UserError, match=message):
        load_data(config)
