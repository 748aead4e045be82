"""Thread pools, and the imports of TensorFlow and Matplotlib."""

import contextlib
import functools
import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

from iliad_cls.common import interrupts, startup

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS_VARIABLE = "ILIAD_CLS_THREADS"
_MAX_WORKER_COUNT = 8  # bounds the memory held by pending results


def get_thread_count() -> int:
    """Return `ILIAD_CLS_THREADS` if it is set, else the number of cores that are available."""
    configured_count = os.environ.get(THREADS_VARIABLE, "")
    if configured_count.isdigit():
        return max(1, int(configured_count))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, computed on a thread pool.

    At most two results per worker are computed ahead of the consumer. `function` must release the
    GIL, as array code does, to gain from the threads.
    """
    worker_count = min(get_thread_count(), _MAX_WORKER_COUNT)
    remaining_items = iter(items)
    first_items = list(itertools.islice(remaining_items, 2))
    all_items = itertools.chain(first_items, remaining_items)
    if worker_count == 1 or len(first_items) < 2:
        yield from map(function, all_items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(worker_count) as pool:
        for item in all_items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextlib.contextmanager
def run_in_background(function: Callable[..., Result], *arguments: Any) -> Iterator[Future[Result]]:
    """Yield the future of `function(*arguments)`, run on a thread that is joined on exit."""
    with startup.shorten_switch_interval(), ThreadPoolExecutor(1) as pool:
        future = pool.submit(function, *arguments)
        yield future
        wait([future])  # Ctrl-C here still joins the thread. During the join, it would abandon it.


@functools.cache
def _get_threadpool_controller() -> Any:
    import numpy  # noqa: F401 (the controller sees only libraries that are loaded)
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def limit_blas_threads() -> contextlib.AbstractContextManager[Any]:
    """Return a context with one BLAS thread, so that sums do not depend on the core count."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@contextlib.contextmanager
def _override_environment(**overrides: str) -> Iterator[None]:
    original_values = {name: os.environ.get(name) for name in overrides}
    os.environ.update(overrides)
    try:
        yield
    finally:
        for name, value in original_values.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def import_matplotlib() -> None:
    """Import Matplotlib so that no user setting can make the import raise.

    An `MPLBACKEND` that is not installed (as inherited from a notebook) or an undecodable
    `matplotlibrc` fails a plain import. Both are hidden during the import and then applied if
    valid, so the host program gets the `rcParams` that it would have had.
    """
    if "matplotlib" in sys.modules:
        return
    with contextlib.ExitStack() as stack:
        stack.enter_context(_override_environment(MPLBACKEND="", MATPLOTLIBRC=os.devnull))
        if Path("matplotlibrc").is_file():  # It takes precedence over MATPLOTLIBRC.
            stack.enter_context(contextlib.chdir(Path(__file__).parent))
        import matplotlib
    config_path = matplotlib.matplotlib_fname()
    with contextlib.suppress(ValueError, OSError):
        user_settings = matplotlib.rc_params_from_file(config_path, use_default_template=False)
        matplotlib.rcParams.update(user_settings)
        matplotlib.rcParamsOrig.update(user_settings)
    if backend := os.environ.get("MPLBACKEND"):
        with contextlib.suppress(ValueError):
            matplotlib.rcParams["backend"] = backend


def set_tensorflow_environment() -> None:
    """Set defaults for the environment variables that TensorFlow reads on import."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # The kernels here are small, so running several at once beats splitting one. It also makes
    # results the same on any number of cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(get_thread_count()))
    # Otherwise the first worker process would allocate all of a GPU's memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Under op determinism, a GPU scatter would copy the whole variable to the host and back. The
    # optimizer scatters to unique rows, which is deterministic without that.
    os.environ.setdefault("TF_DISABLE_SCATTER_OP_DETERMINISM", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"


def import_tensorflow() -> None:
    """Import and configure TensorFlow. If the host has imported it, its configuration stays."""
    import_matplotlib()  # Keras imports it.
    if "tensorflow" in sys.modules:
        return
    set_tensorflow_environment()
    with interrupts.guard_interrupt(), startup.optimize_tensorflow_import():
        import tensorflow as tf

        if tf.config.list_physical_devices("GPU"):
            tf.config.experimental.enable_op_determinism()
    tf.get_logger().setLevel("ERROR")


def get_device_name() -> str:
    """Return "CPU" or "GPU (NAME)", the device of the networks, without importing TensorFlow."""
    tf = sys.modules.get("tensorflow")
    if tf is None:
        return "CPU"
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    details = tf.config.experimental.get_device_details(gpus[0])
    return f"GPU ({details.get('device_name', gpus[0].name)})"
