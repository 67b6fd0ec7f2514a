"""What the symbols and the actions of a model are called."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_envs.checks import unknown

_HUES = {0: "red", 30: "orange", 55: "yellow", 120: "green", 180: "teal", 225: "blue"}
_HUES |= {275: "purple", 320: "pink", 360: "red"}
_GREYS = ("black", "dark grey", "grey", "light grey", "white")
_BROWN_BELOW = 190  # in levels
_LONGEST_NAME = 40
# The rules file gives these words a meaning of their own.
_NO_SYMBOLS = ("anything", "anywhere", "start")
_NO_ACTIONS = ("walk", "tick", "contact", "moved")


class Names(NamedTuple):
    symbols: tuple[str, ...]
    actions: tuple[str, ...]

    def renamed(self, changes: Mapping[str, str]) -> "Names":
        known = {key_of(name): name for name in (*self.symbols, *self.actions)}
        for old in changes:
            if key_of(old) not in known:
                raise ValueError(unknown("symbol or action", old, known.values()))
        new = {key_of(old): name for old, name in changes.items()}
        symbols, actions = ([new.get(key_of(name), name) for name in own] for own in self)
        return Names(checked_names(symbols, "symbol"), checked_names(actions, "action"))

    def translated(self, text: str, new: "Names") -> str:
        """A text with each of these names replaced by its new one."""
        pairs = zip(self.symbols + self.actions, new.symbols + new.actions, strict=True)
        changes = dict(sorted(pairs, key=lambda pair: -len(pair[0])))
        pattern = rf"(?<!\w)({'|'.join(map(re.escape, changes))})(?!\w)"
        return re.sub(pattern, lambda match: changes[match[0]], text)


def first_names(symbols: Sequence[str], spaces: Spaces, of_env: Sequence[str] = ()) -> Names:
    """Actions are named by the env, if its names will do."""
    actions = tuple(f"action {spaces.first_action + n}" for n in range(spaces.actions))
    is_usable = len({*map(key_of, of_env)} - {*_NO_ACTIONS}) == len(actions) == len(of_env)
    if is_usable and not any(name.isdigit() or _fault_of(name) for name in of_env):
        actions = tuple(of_env)
    return Names(tuple(symbols), actions)


def colour_name(colour: np.ndarray) -> str:
    if len(colour) != 3 or np.ptp(colour) < 30:
        return _GREYS[round(float(colour.mean()) / 255 * (len(_GREYS) - 1))]
    red, green, blue = colour
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)) % 360
    name = _HUES[min(_HUES, key=lambda each: abs(each - hue))]
    return "brown" if name == "orange" and colour.max() < _BROWN_BELOW else name


def key_of(name: object) -> str:
    """Names are the same whatever their case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def checked_names(names: Sequence[str], what: str) -> tuple[str, ...]:
    taken = set()
    for name in names:
        if fault := _fault_of(name):
            raise ValueError(f"{name!r} cannot be a name: {fault}.")
        if key_of(name) in (_NO_SYMBOLS if what == "symbol" else _NO_ACTIONS):
            raise ValueError(f"{name!r} has a meaning in rules. Give the {what} another name.")
        if key_of(name) in taken:
            raise ValueError(f"Two {what}s are called {name!r}. Give each a name of its own.")
        taken.add(key_of(name))
    return tuple(unicodedata.normalize("NFC", " ".join(name.split())) for name in names)


def _fault_of(name: object) -> str | None:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= _LONGEST_NAME:
        return f"give a text of 1 to {_LONGEST_NAME} letters"
    if "\ufffd" in name:
        return "it has a letter that could not be read, so save the file as UTF-8"
    is_plain = not any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
    return None if is_plain else "it has a character that cannot be printed"
