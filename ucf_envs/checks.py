"""Checks of users' arguments, with messages that name the fix."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ucf_envs.text_files import read_text

__all__ = ["integer", "read_text", "unknown"]


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a name that is not among `known`. It offers the nearest match."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"Unknown {what} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Unknown {what} {name!r}. Choose from: {', '.join(by_lower_case.values()) or 'none'}."


def integer(name: str, value: Any, low: int, high: int, why: str = "") -> int:
    """Return `value` if it is an integer from `low` to `high`, and raise ValueError if not."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}.")
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}{why}, not {value}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def within(name: str, values: np.ndarray, low: int, high: int) -> None:
    outside = values[(values < low) | (values > high)]
    if outside.size:
        raise ValueError(f"{name} must be from {low} to {high}, not {outside[0]}.")


def keywords(what: str, given: Iterable[str], function: Callable[..., Any], *also: str) -> None:
    """Refuse any name that `function` does not take as a keyword."""
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return
    known = [each.name for each in parameters if each.name != "seeds"] + list(also)
    for name in given:
        if name not in known:
            raise ValueError(unknown(what, name, known))
