"""Refusing work that would not fit in memory, and reusing what has been freed."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

ROOT = Path("/")

# The folder of each version of Linux's control groups, and its names for the limit and the use.
_VERSION_2 = ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file")
_VERSION_1 = (
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    "total_inactive_file",
)
_LARGEST_REUSED_BLOCK = 32_000_000  # just under glibc's own limit


def reuse_freed_blocks() -> None:
    """Keep an update's large arrays from being fetched anew from the system each time.

    Linux's allocator returns a large block to the system, until it has seen a larger one freed
    (see M_MMAP_THRESHOLD in `man mallopt`). This one is never written, so it takes no memory.
    """
    np.empty(_LARGEST_REUSED_BLOCK, np.uint8)


def require_memory(needed_bytes: float, what: str, fix: str, device: object = "cpu") -> None:
    if str(device).startswith("cuda"):
        import torch

        unused = torch.cuda.memory_reserved(str(device)) - torch.cuda.memory_allocated(str(device))
        available = torch.cuda.mem_get_info(str(device))[0] + unused
        kind = "GPU memory"
    else:
        available = min([psutil.virtual_memory().available, *_room_in_groups(), *_room_by_ulimit()])
        kind = "memory"
    if needed_bytes > available:
        raise ValueError(
            f"{what} needs {needed_bytes / 1e9:,.1f} GB of {kind} and "
            f"{max(available, 0) / 1e9:.1f} GB is free. {fix}"
        )


def _room_by_ulimit() -> Iterator[int]:
    """Some clusters limit a job's address space, as `ulimit -v` does."""
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms


def _room_in_groups() -> Iterator[int]:
    """A container or a cluster job may set a limit on any group above this process's own."""
    listing = ROOT / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, limit, usage, cache = _VERSION_1 if controllers else _VERSION_2
        own = Path(group.lstrip("/"))
        for folder in (ROOT / top / each for each in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):  # this group sets no limit
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                freeable = re.search(rf"^{cache} (\d+)", (folder / "memory.stat").read_text(), re.M)
                yield room + (int(freeable[1]) if freeable else 0)
