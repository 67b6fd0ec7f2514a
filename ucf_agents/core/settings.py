"""Dataclasses whose fields are documented, typed and checked, wherever their values come from."""

import dataclasses
import functools
import math
import numbers
import types
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, Union, get_args, get_origin, get_type_hints

from ucf_envs.checks import unknown

Changes = Mapping[str, Any]

PRESETS = ("fast", "paper", "short")
OF_BATCHING = ("num_envs", "autoreset_mode", "vectorization_mode", "vector_kwargs")

_LARGEST_INTEGER = 2**40
_type_hints: Any = functools.cache(get_type_hints)


class Usual(int):
    """A default that gives way to a method's own. The same number from a user does not."""


def setting(default: Any, doc: str, low: float = 0, high: float = math.inf) -> Any:
    """Return a config field with its help text and, for numbers, its inclusive range."""
    metadata = {"doc": doc, "low": low, "high": high}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def learning_rate(default: float, of: str) -> Any:
    return setting(default, f"Adam's learning rate for {of}.")


def widths(default: tuple[int, ...], of: str) -> Any:
    return setting(default, f"The widths of the hidden layers of {of}.", 1, 4096)


def preset_changes(preset: str, *sources: Mapping[str, Changes]) -> dict[str, Any]:
    """What a preset changes in each source in turn. "short" is "paper" with further changes."""
    if preset not in PRESETS:
        raise ValueError(unknown("preset", preset, PRESETS))
    changes: dict[str, Any] = {}
    for name in ("paper", "short") if preset == "short" else (preset,):
        for source in sources:
            changes |= source.get(name, {})
    return changes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    presets: ClassVar[Mapping[str, Changes]] = {}

    def __post_init__(self) -> None:
        kinds = _type_hints(type(self))
        for field in dataclasses.fields(self):
            value = _checked(field, kinds[field.name], getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def changed(self, changes: Changes) -> Self:
        """Return a copy with some settings changed. A mistyped name gets the nearest match."""
        known = [field.name for field in dataclasses.fields(self)]
        for name in changes:
            if name not in known:
                raise ValueError(unknown("setting", name, known))
        return dataclasses.replace(self, **changes)


def _checked(field: dataclasses.Field[Any], kind: Any, value: Any) -> Any:
    origin = get_origin(kind)
    members = get_args(kind)
    if origin in (types.UnionType, Union):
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
    }.get(origin or kind, "declared as a number, a bool, a str, a Literal or a tuple of those")
    raise ValueError(f"{field.name} must be {wanted}, not {value!r}.")


def _checked_number(field: dataclasses.Field[Any], kind: type, value: Any) -> Any:
    low = field.metadata.get("low", -_LARGEST_INTEGER)
    high = field.metadata.get("high", math.inf)
    if not low <= value <= min(high, _LARGEST_INTEGER):
        limit = f"from {low} to {min(high, _LARGEST_INTEGER)}"
        wanted = f"at least {low}" if value < low and high == math.inf else limit
        raise ValueError(f"{field.name} must be {wanted}, not {value!r}.")
    if kind is int and value != int(value):
        raise ValueError(f"{field.name} must be a whole number, not {value!r}.")
    return value if isinstance(value, Usual) else kind(value)
