"""Dataclasses whose fields are documented, typed and checked, wherever their values come from."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import numpy as np

from ucf_envs.checks import unknown

Changes = Mapping[str, Any]

OF_BATCHING = ("num_envs", "autoreset_mode", "vectorization_mode", "vector_kwargs")

_LARGEST_INTEGER = 2**40
_type_hints: Any = functools.cache(get_type_hints)
_IN_WORDS = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text",
    "tuple_type": "a list",
    "list_type": "a list",
    "dict_type": "a table",
}


def setting(default: Any, doc: str, low: float = 0, high: float = math.inf) -> Any:
    """Return a config field with its help text and, for numbers, its inclusive range."""
    metadata = {"doc": doc, "low": low, "high": high}
    if isinstance(default, dict | list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def learning_rate(default: float, of: str) -> Any:
    return setting(default, f"Adam's learning rate for {of}.")


def widths(default: tuple[int, ...], of: str) -> Any:
    return setting(default, f"The widths of the hidden layers of {of}.", 1, 4096)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A subclass may give an inherited setting another default. A default of None is "not set"."""

    presets: ClassVar[Mapping[str, Changes]] = {}

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(type(self), field, value))

    def changed(self, changes: Changes) -> Self:
        """Return a copy with some settings changed. A mistyped name gets the nearest match."""
        known = [field.name for field in dataclasses.fields(self)]
        for name in changes:
            if name not in known:
                raise ValueError(unknown("setting", name, known))
        return dataclasses.replace(self, **changes)


def about(owner: type, name: str) -> Mapping[str, Any]:
    """The help text and the range of a setting, from the class that declared it."""
    fields = (vars(each).get("__dataclass_fields__", {}).get(name) for each in owner.__mro__)
    return next((each.metadata for each in fields if each and each.metadata), {})


def _checked(owner: type, field: dataclasses.Field[Any], value: Any) -> Any:
    kind = _type_hints(owner)[field.name]
    try:
        value = _adapter(kind).validate_python(_plain(value, kind), strict=True)
    except ValueError as error:
        fault = error.errors()[0]  # type: ignore[attr-defined]
        if fault["type"] == "literal_error":
            raise ValueError(unknown(field.name, fault["input"], _choices(kind))) from None
        wanted = _IN_WORDS.get(fault["type"], fault["msg"].removeprefix("Input should be "))
        raise ValueError(f"{field.name} must be {wanted}, not {fault['input']!r}.") from None
    if value == () and field.default:
        raise ValueError(f"{field.name} needs at least one value.")
    for item in value if isinstance(value, tuple | list) else [value]:
        if type(item) in (int, float):
            _require_in_range(field.name, item, about(owner, field.name))
    return value


@functools.cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # here, so that help does not wait for it

    return TypeAdapter(kind)


def _plain(value: Any, kind: Any) -> Any:
    """As people write them, 5e4 is a whole number, [1, 2] a tuple, and "Paper" a choice."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, list | tuple):
        is_list = any((get_origin(each) or each) is list for each in (kind, *get_args(kind)))
        return (list if is_list else tuple)(_plain(item, kind) for item in value)
    if isinstance(value, str) and value.strip().lower() in _choices(kind):
        return value.strip().lower()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _choices(kind: Any) -> list[str]:
    if isinstance(kind, str):
        return [kind]
    return [choice for member in get_args(kind) for choice in _choices(member)]


def _require_in_range(name: str, value: float, limits: Mapping[str, Any]) -> None:
    low = limits.get("low", -_LARGEST_INTEGER)
    high = min(limits.get("high", math.inf), _LARGEST_INTEGER)
    if not low <= value <= high:
        is_open = value < low and high == _LARGEST_INTEGER
        wanted = f"at least {low}" if is_open else f"from {low} to {high}"
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")
