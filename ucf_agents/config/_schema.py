"""Dataclasses whose fields are documented, typed and checked, wherever their values come from."""

import dataclasses
import math
import numbers
import types
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args, get_origin

from ucf_envs._checks import unknown

_LARGEST_INTEGER = 2**40


def setting(default: Any, doc: str, low: float = 0, high: float = math.inf, **notes: Any) -> Any:
    """A field with its help text and, for numbers, its inclusive range."""
    metadata = {"doc": doc, "low": low, "high": high, **notes}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field, field.type, getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def _with(self, changes: Mapping[str, Any]) -> Self:
        known = [field.name for field in dataclasses.fields(self)]
        for name in changes:
            if name not in known:
                raise ValueError(unknown("setting", name, known))
        return dataclasses.replace(self, **changes)


def _checked(field: dataclasses.Field[Any], kind: Any, value: Any) -> Any:
    origin, members = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _checked(field, members[0], value)
    if origin is Literal:
        if not isinstance(value, str) or value.strip().lower() not in members:
            raise ValueError(unknown(field.name, value, members))
        return value.strip().lower()
    if origin is tuple and isinstance(value, tuple | list):
        if field.default and not value:
            raise ValueError(f"{field.name} needs at least one value.")
        return tuple(_checked(field, members[0], item) for item in value)
    if origin is dict and isinstance(value, Mapping):
        return dict(value)
    if kind in (int, float) and isinstance(value, numbers.Real) and not isinstance(value, bool):
        return _checked_number(field, kind, value)
    if kind in (bool, str) and isinstance(value, kind):
        return value
    wanted = {
        int: "a whole number",
        float: "a number",
        bool: "true or false",
        str: "text",
        tuple: "a list",
        dict: "a table",
    }[origin or kind]
    raise ValueError(f"{field.name} must be {wanted}, not {value!r}.")


def _checked_number(field: dataclasses.Field[Any], kind: type, value: Any) -> Any:
    low, high = field.metadata["low"], field.metadata["high"]
    if not low <= value <= min(high, _LARGEST_INTEGER):
        limit = f"from {low} to {min(high, _LARGEST_INTEGER)}"
        wanted = f"at least {low}" if value < low and high == math.inf else limit
        raise ValueError(f"{field.name} must be {wanted}, not {value!r}.")
    if kind is int and value != int(value):
        raise ValueError(f"{field.name} must be a whole number, not {value!r}.")
    return kind(value)
