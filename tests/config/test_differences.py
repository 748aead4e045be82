"""Settings that were added after a run was stored are not differences."""

import pytest

from iliad_cls.config import differences

OLD = {"model": {"name": "own", "lstm": None, "custom": {}}, "trainer": {"epochs": 3}}


def replace_group(config, group, **values):
    return config | {group: config[group] | values}


def test_added_setting_is_a_change_only_if_overridden():
    current = replace_group(OLD, "trainer", patience=2)
    assert differences.find_changed_settings(OLD, current, ["trainer.epochs"]) == {}
    assert differences.find_changed_settings(OLD, current, ["trainer.patience"]) == {
        "trainer.patience": None
    }


def test_added_branch_and_removed_setting_are_not_changes():
    with_style = replace_group(OLD, "model", style={"ridge": 0.3})
    assert differences.find_changed_settings(OLD, with_style, []) == {}
    assert differences.find_changed_settings(with_style, OLD, []) == {}


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"lstm": {"units": 8}}, "model.lstm.units"),
        ({"custom": {"bag": {"_target_": "own.bag"}}}, "model.custom.bag._target_"),
        ({"name": "other"}, "model.name"),
    ],
)
def test_enabled_branch_or_new_value_is_a_change_in_both_directions(values, key):
    current = replace_group(OLD, "model", **values)
    assert list(differences.find_changed_settings(OLD, current, [])) == [key]
    assert list(differences.find_changed_settings(current, OLD, [])) == [key]


def test_find_differing_keys_ignores_added_settings():
    newer = replace_group(OLD, "trainer", patience=2)
    assert differences.find_differing_keys([OLD, newer]) == []
    assert differences.find_differing_keys([OLD, newer], ["trainer.patience"]) == [
        "trainer.patience"
    ]
    other = replace_group(newer, "trainer", patience=5)
    assert differences.find_differing_keys([OLD, newer, other]) == ["trainer.patience"]


def test_toggled_branch_is_one_difference_unless_the_model_name_differs():
    with_lstm = replace_group(OLD, "model", lstm={"units": 8, "layers": 1})
    assert differences.find_differing_keys([OLD, with_lstm]) == ["model.lstm"]
    renamed = replace_group(with_lstm, "model", name="lstm")
    assert differences.find_differing_keys([OLD, renamed]) == ["model.name"]
