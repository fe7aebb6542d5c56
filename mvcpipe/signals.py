"""Signal handling for file writes. Python handles signals only in the main thread."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
"""Their default action skips `finally` clauses. Windows has no SIGHUP."""

_cleanup_callbacks: list[Callable[[], None]] = []
"""The callbacks of the `ensure_cleanup` blocks in progress, outermost first."""


@contextmanager
def ensure_cleanup(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` after the block, even if one of `TERMINATION_SIGNALS` terminates the process."""
    unhandled_signals = [
        number for number in TERMINATION_SIGNALS if signal.getsignal(number) is signal.SIG_DFL
    ]
    with _install_handler(unhandled_signals, _clean_up_and_terminate):
        _cleanup_callbacks.append(callback)
        try:
            yield
        finally:
            with defer_signals(signal.SIGINT, *TERMINATION_SIGNALS):
                _cleanup_callbacks.remove(callback)
                callback()


@contextmanager
def defer_signals(*signal_numbers: int) -> Iterator[None]:
    """Deliver the signals that arrive during the block when it ends."""
    received_signals: set[int] = set()
    try:
        with _install_handler(signal_numbers, lambda number, _frame: received_signals.add(number)):
            yield
    finally:
        for number in received_signals:
            signal.raise_signal(number)


@contextmanager
def _install_handler(signal_numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Skip a signal whose handler was installed outside Python, as it could not be restored."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, handler)
        for number in signal_numbers
        if is_main_thread and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


def _clean_up_and_terminate(signal_number: int, _frame: object) -> None:
    while _cleanup_callbacks:
        _cleanup_callbacks.pop()()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
