"""Run names in TensorBoard's HParams table."""

import pytest
from support.files import write_file

from iliad_cls.report import hparams

TIME = "2027-01-01_10-20-30"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (f"outputs/iliad_auto_{TIME}_0a1b2c", "0a1b2c"),
        (f"outputs/sweep_grid_{TIME}_0a1b2c/003_learning_rate-0.01", "0a1b2c/003"),
        ("outputs/grid/003_learning_rate-0.01", "grid/003"),
        ("outputs/gru_wide", "gru_wide"),
    ],
)
def test_shorten_run_name(tmp_path, path, expected):
    if "003" in path:
        write_file((tmp_path / path).with_name("sweep.json"), "{}")
    assert hparams.shorten_run_name(tmp_path / path) == expected


def test_long_names_stay_distinct(tmp_path):
    names = {
        hparams.shorten_run_name(tmp_path / f"a_long_experiment_{index}") for index in range(9)
    }
    assert len(names) == 9
    assert max(map(len, names)) == 15
