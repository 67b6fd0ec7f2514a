"""Compiling inner loops with Numba, with a cache that can never stop or mislead a program.

Compiled code checks no index, so whoever calls it must check the shapes first. To see that the
callers do, run the tests with NUMBA_BOUNDSCHECK=1.
"""

import contextlib
import enum
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


def compiled(**options: Any) -> Callable[[Any], Any]:
    """A decorator, with the options of `numba.njit`."""

    def decorate(function: Any) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        with contextlib.suppress(RuntimeError):  # no folder can be written, so nothing is kept
            dispatcher._cache = _Cache(function)  # noqa: SLF001 (Numba has no public way to set it)
        return dispatcher

    return decorate


def inlined(function: Any) -> Any:
    """For a small function of an inner loop. It may make no array, so it counts no references."""
    return compiled(forceinline=True, _nrt=False, error_model="numpy")(function)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index that had to stay
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        built_from = _fingerprint(self._py_func.__module__)
        checks_bounds = vars(numba.config)["BOUNDSCHECK"]
        return (*super()._index_key(sig, codegen), built_from, checks_bounds)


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
