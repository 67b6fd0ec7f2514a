"""What the symbols and the actions of a grid model are called."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.seeing.shapes import symbol_names
from ucf_envs.checks import unknown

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


def first_names(reader: Reader, of_env: Sequence[str] = ()) -> Names:
    """Symbols are named by how they look, and actions by the env if its names will do."""
    first = reader.spaces.first_action
    actions = tuple(f"action {first + n}" for n in range(reader.spaces.actions))
    is_usable = len({*map(key_of, of_env)} - {*_NO_ACTIONS}) == len(actions) == len(of_env)
    if is_usable and not any(name.isdigit() or _fault_of(name) for name in of_env):
        actions = tuple(of_env)
    return Names(tuple(symbol_names(reader)), actions)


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
