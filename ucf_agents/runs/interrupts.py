"""Putting off Ctrl-C and SIGTERM until a run has saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Interrupted(KeyboardInterrupt):
    """The run was asked to stop, and saved first. The argument is the signal's number."""


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields a list that the first signal is added to. A second one acts as usual."""
    received: list[int] = []
    can_handle = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if can_handle else ()
    before = {number: signal.getsignal(number) or signal.SIG_DFL for number in numbers}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in numbers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        raise Interrupted(received[0])
