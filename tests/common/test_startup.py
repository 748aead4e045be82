"""Library calls leave the host's interpreter state unchanged."""

import sys

from support.commands import run_subprocess
from support.training import FAST_NGRAM_OVERRIDES, SMALL_LSTM_OVERRIDES, train_run

OVERRIDES = ["data=demo", *FAST_NGRAM_OVERRIDES[1:], "model=hybrid", *SMALL_LSTM_OVERRIDES]
HOST_PROGRAM = """
import gc, os, sys

calls = []

def record_calls(module, name):
    original = getattr(module, name)
    def call_original(*arguments):
        if sys._getframe(1).f_globals["__name__"].startswith("iliad_cls"):
            calls.append(name)
        return original(*arguments)
    setattr(module, name, call_original)

for name in ("freeze", "disable", "enable"):
    record_calls(gc, name)
record_calls(sys, "setswitchinterval")
record_calls(os, "dup2")

import iliad_cls

assert "tensorflow" not in sys.modules
run = iliad_cls.train(sys.argv[1:])
iliad_cls.load(run).predict(["the fog"])
assert "tensorflow" in sys.modules
assert calls == [], calls
assert gc.isenabled() and sys.stderr is sys.__stderr__
"""


def test_training_keeps_host_state_and_is_independent_of_import_order(tmp_path):
    result = run_subprocess(
        *OVERRIDES, f"hydra.run.dir={tmp_path}/cold", program=[sys.executable, "-c", HOST_PROGRAM]
    )
    assert result.exit_code == 0, result.stderr

    import tensorflow  # noqa: F401

    run = train_run(tmp_path / "warm", *OVERRIDES)
    for name in ("model/model.json", "predictions.csv"):
        assert (run.path / name).read_bytes() == (tmp_path / "cold" / name).read_bytes()
