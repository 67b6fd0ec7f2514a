"""Putting off Ctrl-C and SIGTERM until a run has saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator

FROM_THE_KEYBOARD = [
    getattr(signal, name) for name in ("SIGINT", "SIGBREAK") if hasattr(signal, name)
]
"""Ctrl-C, and on Windows Ctrl-Break."""


class Interrupted(KeyboardInterrupt):
    """The run was asked to stop, and saved first. The argument is the signal's number."""


class StopRequest:
    def __init__(self) -> None:
        self.number: int | None = None
        self._is_urgent = False

    def note(self, number: int, _: object) -> None:
        """A second Ctrl-C stops at once. SIGTERM may come from both a scheduler and a sweep."""
        if self.number is None:
            self.number = number
            if self._is_urgent:
                self.honour()
        elif number in FROM_THE_KEYBOARD:
            raise KeyboardInterrupt

    def honour(self) -> None:
        if self.number is not None:
            raise Interrupted(self.number)

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        """For work that can be dropped half done."""
        self._is_urgent = True
        try:
            self.honour()
            yield
        finally:
            self._is_urgent = False


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    request = StopRequest()
    can_handle = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as undo:
        for number in (*FROM_THE_KEYBOARD, signal.SIGTERM) if can_handle else ():
            if (before := signal.getsignal(number) or signal.SIG_DFL) != signal.SIG_IGN:
                undo.callback(signal.signal, number, before)
                signal.signal(number, request.note)
        yield request
    request.honour()
