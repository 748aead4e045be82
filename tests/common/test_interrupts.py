import contextlib
import importlib
import signal
import sys
import threading
import time

import omegaconf
import pytest
from support.commands import run_cli, wait_until

from iliad_cls import pipeline
from iliad_cls.common import runtime
from iliad_cls.common.interrupts import guard_interrupt
from iliad_cls.experiments import provenance
from iliad_cls.experiments.runs import Run


@pytest.fixture(autouse=True)
def default_handler():
    """Install Python's SIGINT handler, which a background job lacks."""
    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, original_handler)


def test_interrupt_waits_for_the_end_of_an_import(tmp_path, monkeypatch):
    source = "import signal\nsignal.raise_signal(signal.SIGINT)\nis_complete = True\n"
    (tmp_path / "interrupted_module.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    is_block_complete = False
    with pytest.raises(KeyboardInterrupt), guard_interrupt():
        importlib.import_module("interrupted_module")
        with contextlib.suppress(AssertionError):
            wait_until(lambda: False, timeout_seconds=20)
        is_block_complete = True
    assert sys.modules.pop("interrupted_module").is_complete
    assert not is_block_complete


def test_wrapped_interrupt_is_restored_in_nested_guards():
    exception_types = []
    with pytest.raises(KeyboardInterrupt), guard_interrupt():
        try:
            with guard_interrupt():
                try:
                    signal.raise_signal(signal.SIGINT)
                except KeyboardInterrupt as error:
                    raise ImportError("initialization failed") from error
        except BaseException as error:
            exception_types.append(type(error))
            raise
    assert exception_types == [KeyboardInterrupt]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_discarded_interrupt_is_raised_at_the_end_of_the_block():
    with pytest.raises(KeyboardInterrupt), guard_interrupt(), contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGINT)


def test_interrupt_in_a_finalizer_is_retried_and_not_printed(monkeypatch):
    class InterruptedFinalizer:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    unraisable_errors = []
    monkeypatch.setattr(sys, "unraisablehook", unraisable_errors.append)
    is_block_complete = False
    with pytest.raises(KeyboardInterrupt), guard_interrupt():
        InterruptedFinalizer()
        time.sleep(20)
        is_block_complete = True
    assert not is_block_complete
    assert unraisable_errors == []
    assert sys.unraisablehook == unraisable_errors.append


def test_interrupt_after_the_block_still_joins_the_background_thread():
    block_ended = threading.Event()

    def interrupt_main_thread():
        block_ended.wait()
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.1)

    with (
        pytest.raises(KeyboardInterrupt),
        runtime.run_in_background(interrupt_main_thread) as future,
    ):
        block_ended.set()
    assert future.done()


def test_error_without_an_interrupt_propagates():
    with pytest.raises(ValueError, match="unrelated"), guard_interrupt():
        raise ValueError("unrelated")


def test_handler_of_the_host_program_stays():
    received_signals = []
    signal.signal(signal.SIGINT, lambda signal_number, _: received_signals.append(signal_number))
    with guard_interrupt():
        signal.raise_signal(signal.SIGINT)
    assert received_signals == [signal.SIGINT]


def raise_wrapped_interrupt(*arguments):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as error:
        raise omegaconf.ValidationError("as OmegaConf's cleanup code does") from error


def test_wrapped_interrupt_stops_a_sweep_and_fails_no_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "get_git_commit", raise_wrapped_interrupt)
    result = run_cli(
        "train", "-m", "data=demo", "experiment=fast", "seed=1,2", f"hydra.sweep.dir={tmp_path}"
    )
    assert result.exit_code == 130
    assert "Trial 000" in result.stderr and "Trial 001" not in result.stderr
    assert not any(tmp_path.glob("*/run.json"))


def test_train_is_resumable_after_a_library_wraps_the_interrupt(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "run_pipeline", raise_wrapped_interrupt)
    result = run_cli("train", "data=demo", "experiment=fast", f"hydra.run.dir={tmp_path}")
    assert result.exit_code == 130
    assert "To resume" in result.stderr
    assert Run.open(tmp_path).record["status"] == "interrupted"
