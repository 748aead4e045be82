"""Override values, unknown keys, and overrides that nothing reads."""

from pathlib import Path

import numpy as np
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from support.commands import run_cli

import iliad_cls
from iliad_cls.config import errors, overrides, unread


@pytest.mark.parametrize(
    "value",
    [None, True, 3, 1e-05, "max", "null", "12", "a b,c", "李白's", "a\\", ["x", 1], {"k": [None]}],
)
def test_formatted_value_parses_back(value):
    line = f"key={overrides.format_override_value(value)}"
    [parsed] = OverridesParser.create().parse_overrides([line])
    assert parsed.value() == value


def test_configure_accepts_flat_and_nested_dicts():
    config = iliad_cls.configure(
        {
            "data": "lines",
            "data.path": Path("语料 (1)"),
            "model": {"lstm": {"units": np.int64(7), "pooling": ["sum"]}, "ngram": None},
            "model.custom.bag._target_": "branches.bag_of_words",
        }
    )
    assert (config.data.name, config.data.path) == ("lines", "语料 (1)")
    assert (config.model.lstm.units, config.model.lstm.pooling) == (7, ["sum"])
    assert config.model.ngram is None
    assert config.model.custom == {"bag": {"_target_": "branches.bag_of_words"}}


@pytest.mark.parametrize(
    ("unknown_key", "expected"),
    [
        ("trainer.lerning_rate", "trainer.learning_rate"),
        ("learning_rate", "trainer.learning_rate"),
        ("model.units", "model.lstm.units"),
        ("trainer.epoch", "trainer.epochs"),
        ("modle", "model"),
    ],
)
def test_find_nearest_key(unknown_key, expected):
    assert errors.find_nearest_key(unknown_key) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        ["trainer.epoch=2"],
        ["+trainer.epoch=2"],
        ["epochs=2"],
        ["-m", "trainer.epoch=2,3"],
        ["-m", "trainer.epoch=2", "seed=0,1"],
    ],
)
def test_unknown_key_names_the_nearest(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_cli("train", *arguments).assert_user_error("Unknown key", "key is trainer.epochs.")
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("context", "override", "is_read"),
    [
        ("experiment=fast", "trainer.learning_rate=0.1", False),
        ("experiment=fast", "encoder=wordpiece", False),
        ("experiment=fast", "model.ngram.cost=2", True),
        ("model=lstm", "trainer.learning_rate=0.1", True),
        ("experiment=best", "trainer.learning_rate=0.1", True),
        ("experiment=best model.lstm=null", "trainer.learning_rate=0.1", False),
        ("experiment=best model.lstm=null", "trainer.patience=1", True),
        ("experiment=fast", "seed=1", False),
        ("experiment=fast", "trainer.class_weight=balanced", True),
        ("data.folds=3", "data.validation_size=0.2", False),
        ("data=demo", "sweep.trials=3", False),
        ("data=demo", "data.text_column=body", False),
        ("data=table data.path=a.csv", "data.text_column=body", True),
        ("data.test_path=a", "data.test_size=5", False),
        ("model=style model.style.commonest_words=9", "model.style.features=5", False),
    ],
)
def test_find_unread_keys(context, override, is_read):
    config = iliad_cls.configure([*context.split(), override])
    keys = overrides.get_override_keys([override])
    assert list(unread.find_unread_keys(config, keys)) == ([] if is_read else keys)
