"""Progress bars that suit a terminal and a log file alike."""

import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

_SECONDS_BETWEEN_LOG_LINES = 60


def progress_bar(title: str, total: int, is_shown: bool, **options: Any) -> tqdm:
    """A file keeps every update that a terminal would draw over, so it gets few."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if not (sys.stderr.isatty() or is_notebook):
        options |= dict.fromkeys(("mininterval", "maxinterval"), _SECONDS_BETWEEN_LOG_LINES)
    return tqdm(desc=title, total=total, disable=not is_shown, **options)


def records_of(trainer: Any, title: str = "", is_shown: bool = False) -> Iterator[dict[str, float]]:
    """Step a trainer to its end, and yield what it reports on the way."""
    with progress_bar(title, trainer.total, is_shown) as bar:
        while trainer.done < trainer.total:
            record = trainer.step()
            bar.total = trainer.total  # a restart adds to it
            bar.update(trainer.done - bar.n)
            if record:
                yield record
