"""Refusing work that would not fit in memory."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(needed_bytes: float, what: str, fix: str) -> None:
    available = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        available = min(available, int(limit))
    if needed_bytes > available:
        raise ValueError(
            f"{what} needs {needed_bytes / 1e9:,.1f} GB of memory and "
            f"{available / 1e9:.1f} GB is free. {fix}"
        )
