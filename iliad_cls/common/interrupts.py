"""Making Ctrl-C end as `KeyboardInterrupt`, whatever code it arrives in."""

import contextlib
import inspect
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

_RETRY_SECONDS = 0.05


def _count_import_frames(frame: FrameType | None) -> int:
    """Return how many frames of the import system are on the stack that ends in `frame`."""
    return sum(
        caller.f_code.co_filename.startswith("<frozen importlib")
        for caller, _ in traceback.walk_stack(frame)
    )


class _InterruptHandler:
    """A SIGINT handler that raises `KeyboardInterrupt` once no import is in progress.

    An exception inside an import can abort a native module, or be taken for a missing package.
    """

    def __init__(self) -> None:
        self.is_interrupted = False
        self._initial_import_frame_count = _count_import_frames(inspect.currentframe())
        self._retry_timer: threading.Timer | None = None
        self.original_unraisable_hook = sys.unraisablehook

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        self.is_interrupted = True
        self.cancel_retry()
        if _count_import_frames(frame) <= self._initial_import_frame_count:
            raise KeyboardInterrupt
        self._schedule_retry()

    def handle_unraisable(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Retry an interrupt that was raised in a finalizer, where Python would only print it."""
        if self.is_interrupted and unraisable.exc_type is KeyboardInterrupt:
            self._schedule_retry()
        else:
            self.original_unraisable_hook(unraisable)

    def _schedule_retry(self) -> None:
        self.cancel_retry()
        arguments = (threading.get_ident(), signal.SIGINT)
        self._retry_timer = threading.Timer(_RETRY_SECONDS, signal.pthread_kill, arguments)
        self._retry_timer.start()

    def cancel_retry(self) -> None:
        """Cancel any signal that is waiting to be sent again."""
        if self._retry_timer:
            self._retry_timer.cancel()


@contextlib.contextmanager
def guard_interrupt() -> Iterator[None]:
    """Make a SIGINT in the block leave it as `KeyboardInterrupt`, and never inside an import.

    Libraries may wrap the exception in another, or discard it. This has no effect outside the main
    thread, or if the host program has its own handler.
    """
    original_handler = signal.getsignal(signal.SIGINT)
    is_replaceable = original_handler is signal.default_int_handler or isinstance(
        original_handler, _InterruptHandler
    )
    if not is_replaceable or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = _InterruptHandler()
    sys.unraisablehook = handler.handle_unraisable
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    except Exception:
        if not handler.is_interrupted:
            raise
    finally:
        handler.cancel_retry()
        signal.signal(signal.SIGINT, original_handler)
        sys.unraisablehook = handler.original_unraisable_hook
    if handler.is_interrupted:
        raise KeyboardInterrupt
