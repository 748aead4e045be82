"""Start-up optimizations that change interpreter-wide state.

They are no-ops until `enable_optimizations` is called. Only the entry point of a process that this
package owns may call it, so a library call leaves the host's interpreter as it was.
"""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_STDERR_DESCRIPTOR = 2
_SHORT_SWITCH_INTERVAL_SECONDS = 1e-4
# Keras imports these if they are installed, which takes over a second, for features unused here.
_OPTIONAL_KERAS_IMPORTS = ("pandas", "sklearn", "scipy.signal")

_is_enabled = False


def enable_optimizations() -> None:
    """Allow changes to this process's garbage collector, threads, imports and stderr."""
    global _is_enabled
    _is_enabled = True
    # The work is parallelized above BLAS, whose idle threads would spin on the other cores. SciPy
    # has its own OpenBLAS, which is loaded too late for `runtime.limit_blas_threads`.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextlib.contextmanager
def shorten_switch_interval() -> Iterator[None]:
    """Let array code, which reacquires the GIL after each operation, run alongside an import."""
    if not _is_enabled:
        yield
        return
    original_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SHORT_SWITCH_INTERVAL_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(original_interval)


@contextlib.contextmanager
def _block_imports(module_names: Sequence[str]) -> Iterator[None]:
    """Make importing any of `module_names` that is not yet loaded raise `ImportError`."""
    blocked_names = [name for name in module_names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked_names))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in blocked_names:
            sys.modules.pop(name, None)


@contextlib.contextmanager
def optimize_tensorflow_import() -> Iterator[None]:
    """Suspend garbage collection, and skip optional imports and native stderr, in the block.

    The import allocates a million objects and no garbage; collection would take a fifth of its
    time. TensorFlow writes its start-up lines to file descriptor 2, whatever the log level.
    """
    if not _is_enabled:
        yield
        return
    sys.stderr.flush()
    original_stderr = os.dup(_STDERR_DESCRIPTOR)
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
    gc.disable()
    try:
        with _block_imports(_OPTIONAL_KERAS_IMPORTS):
            yield
    finally:
        gc.freeze()
        gc.enable()
        os.dup2(original_stderr, _STDERR_DESCRIPTOR)
        os.close(original_stderr)
