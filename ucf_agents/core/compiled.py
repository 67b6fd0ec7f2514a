"""Compiling inner loops with Numba, with a cache that can never stop or mislead a program.

Compiled code checks no index, so whoever calls it must check the shapes first. To see that the
callers do, run the tests with NUMBA_BOUNDSCHECK=1.
"""

import enum
import functools
import hashlib
import inspect
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

_LEAST_FREE_BYTES = 2**27
_END_OF_A_PICKLE = b"."


def compiled(**options: Any) -> Callable[[Any], Any]:
    """A decorator, with the options of `numba.njit`."""

    def decorate(function: Any) -> Any:
        config: Any = numba.config
        folder, usual = _cache_folder(function.__module__), config.CACHE_DIR
        config.CACHE_DIR = str(folder)  # Numba reads it as the function is decorated
        try:
            return numba.njit(cache=bool(folder), **options)(function)
        finally:
            config.CACHE_DIR = usual

    return decorate


def inlined(function: Any) -> Any:
    """For a small function of an inner loop. It counts no references, so it returns no array."""
    return compiled(forceinline=True, _nrt=False, error_model="numpy")(function)


@functools.cache
def _cache_folder(module_name: str) -> Path | None:
    """The first that can be written. It is emptied if a file in it was cut short."""
    config: Any = numba.config
    beside = Path(inspect.getfile(sys.modules[module_name])).parent / "__pycache__"
    of_user = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "ucf-gym"
    name = f"numba-{_fingerprint(module_name)[:16]}" + "-checked" * bool(config.BOUNDSCHECK)
    for parent in filter(None, (config.CACHE_DIR, beside, of_user)):
        folder = Path(parent, name)
        try:
            if not all(map(_is_whole, folder.glob("*/*.nb?"))):
                shutil.rmtree(folder)
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > _LEAST_FREE_BYTES:
                return folder
        except OSError:
            continue
    return None


def _is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() == _END_OF_A_PICKLE


@functools.cache
def _fingerprint(module_name: str) -> str:
    """Numba watches only a function's own file, but builds in what that imports from others."""
    module = sys.modules[module_name]
    parts = [inspect.getsource(module)]
    for name, value in vars(module).items():
        if is_jitted(value) and value.__module__ != module_name:
            parts.append(_fingerprint(value.__module__))
        elif isinstance(value, enum.EnumType):
            parts.append(repr(list[Any](value)))
        elif isinstance(value, int | float | tuple | np.generic | np.dtype):
            parts.append(f"{name} = {value!r}")
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()
