"""Reading Sokoban levels in the usual text form, as people really save them."""

import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ucf_envs.text_files import check_length, read_text

MAX_SIDE = 64
MAX_BYTES = 2**21

LevelSource = str | os.PathLike[str]

_USUAL_MARKS = str.maketrans("-_\u00a0pPbB", "   @+$*")
_ROW = re.compile(r"[ .$*@+]*#[ #.$*@+]*")
_MEANT_AS_A_ROW = re.compile(r"\s*#.*#")
_LEGEND = "# wall, @ player, $ box, . target, * box on a target, + player on one, and space floor"


class Level(NamedTuple):
    """The masks are (rows, columns)."""

    walls: np.ndarray
    targets: np.ndarray
    boxes: np.ndarray
    agent: tuple[int, int]

    def text(self) -> str:
        marks = np.array(list(" .$*"))[self.targets + 2 * self.boxes]
        marks[self.walls] = "#"
        marks[self.agent] = "+" if self.targets[self.agent] else "@"
        return "".join("".join(row) + "\n" for row in marks)


def read_levels(source: LevelSource) -> tuple[Level, ...]:
    """The levels in a file, or in a text of several lines."""
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"levels must be a file's path or its text, not {type(source).__name__}.")
    is_text = isinstance(source, str) and "\n" in source
    try:
        text = str(source) if is_text else read_text(Path(source), MAX_BYTES)
        check_length(len(text), MAX_BYTES)
        return _parse(text)
    except ValueError as error:
        raise ValueError(f"{'levels' if is_text else source}: {error}") from None


@functools.lru_cache(maxsize=4)
def _parse(text: str) -> tuple[Level, ...]:
    levels = []
    rows: list[str] = []
    first_line = 0
    lines = [line.rstrip() for line in text.splitlines()]
    for number, line in enumerate([*lines, "the end"], start=1):
        row = line.partition(";")[0].translate(_USUAL_MARKS).rstrip()
        if _ROW.fullmatch(row):
            first_line = first_line if rows else number
            rows.append(row)
            if max(len(rows), len(row)) > MAX_SIDE and "".join(rows).strip("# "):
                raise ValueError(f"The level at line {first_line} is over {MAX_SIDE} cells a side.")
            continue
        if _MEANT_AS_A_ROW.fullmatch(row) and not re.search(r"[^\W\d]{3}", line):
            mark = re.sub(r"[ #.$*@+]", "", row)[0]
            raise ValueError(f"Line {number} has the mark {mark!r}. Use only {_LEGEND}.")
        # Some files have a blank line after every row, so one ends only a level that is whole.
        has_content = bool("".join(rows).strip("# "))
        if has_content and (line or _inside(_marks(rows)) is not None):
            levels.append(_level(_marks(rows), f"The level at line {first_line}"))
            rows = []
        elif line:
            rows = []  # they were a rule under a title
    if not levels:
        raise ValueError(f"There is no level in it. Draw each with {_LEGEND}.")
    return tuple(levels)


def _marks(rows: list[str]) -> np.ndarray:
    indent = min(len(row) - len(row.lstrip()) for row in rows)
    width = max(map(len, rows))
    return np.array([list(row.ljust(width)[indent:]) for row in rows])


def _inside(marks: np.ndarray) -> np.ndarray | None:
    """The cells that the player could reach without boxes, or None if walls do not enclose them."""
    inside = np.isin(marks, ["@", "+"])
    waiting = [(row, column) for row, column in np.argwhere(inside).tolist()]
    rows, columns = marks.shape
    for row, column in waiting:
        if row in (0, rows - 1) or column in (0, columns - 1):
            return None
        for cell in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if marks[cell] != "#" and not inside[cell]:
                inside[cell] = True
                waiting.append(cell)
    return inside if waiting else None


def _level(marks: np.ndarray, name: str) -> Level:
    players = np.argwhere(np.isin(marks, ["@", "+"]))
    if len(players) != 1:
        raise ValueError(
            f"{name} has {len(players)} players. Each level needs one @ or +, walls all around, "
            "and a blank line or a title before the next."
        )
    inside = _inside(marks)
    if inside is None:
        raise ValueError(f"{name} has a gap in its outer wall. Close it with #.")
    boxes = np.isin(marks, ["$", "*"]) & inside
    targets = np.isin(marks, [".", "*", "+"]) & inside
    if boxes.sum() != targets.sum() or not boxes.any():
        raise ValueError(
            f"{name} has {boxes.sum()} boxes and {targets.sum()} targets within the player's "
            "walls. It needs as many of each, and one at least."
        )
    row, column = players[0].tolist()
    return Level(~inside, targets, boxes, (row, column))
