"""Reading a user's maze from text or a file."""

import functools
import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ucf_envs.text_files import check_length, read_text
from ucf_envs.worlds import moving_ai
from ucf_envs.worlds.maze_generation import UNREACHABLE, distances

MIN_SIZE = 5
MAX_SIZE = 128
MAX_LAYOUT_SIZE = moving_ai.LONGEST_SIDE + 2  # with a border
MAX_LAYOUT_BYTES = 2**21

_MARKS = {"#": "#", ".": ".", "A": "A", "S": "A", "K": "K", "G": "K", "E": "K"}
_FORM = "Write rows such as #A..K#, with # for a wall, . for floor, A for the agent, K for the key."

LayoutSource = str | os.PathLike[str]


class Layout(NamedTuple):
    walls: np.ndarray
    agent: tuple[int, int]
    key: tuple[int, int]

    def text(self) -> str:
        marks = np.where(self.walls, "#", ".")
        marks[self.agent] = "A"
        marks[self.key] = "K"
        return "\n".join("".join(row) for row in marks)


class _Row(NamedTuple):
    line: int
    columns: list[int]
    """Where each cell stands in the line."""
    cells: str

    def place(self, cell: int) -> str:
        column = self.columns[cell] if cell < len(self.columns) else self.columns[-1] + 1
        return f"line {self.line}, column {column + 1}"


def read_layout(source: LayoutSource, size: int | None = None) -> Layout:
    """Parse a maze. A path, or a single line that does not start with `#`, names a file."""
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"layout must be a maze's text or a file's path, not {source!r}.")
    if isinstance(source, str):
        is_text = len(source.strip().splitlines()) != 1 or source.lstrip().startswith("#")
        if is_text:
            return _parse(source, size)
    try:
        return _parse(read_text(Path(source), MAX_LAYOUT_BYTES), size)
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)[:200]}: {error}") from None


@functools.lru_cache(maxsize=4)
def _parse(text: str, size: int | None) -> Layout:
    check_length(len(text), MAX_LAYOUT_BYTES)
    text = text.removeprefix("\ufeff")
    layout = _of_moving_ai(text) if moving_ai.is_map(text) else _of_own_marks(text)
    side = len(layout.walls)
    if size not in (None, side):
        raise ValueError(
            f"The layout takes {side} cells a side, but this env's size is {size}. "
            f"Make it with size={side}."
        )
    return layout


def _of_moving_ai(text: str) -> Layout:
    walls = moving_ai.read_walls(text)
    if not (walls[[0, -1]].all() and walls[:, [0, -1]].all()):
        walls = np.pad(walls, 1, constant_values=1)
    return Layout(_squared(walls), *moving_ai.ends_of_largest_region(walls))


def _squared(walls: np.ndarray) -> np.ndarray:
    """A maze is square, so an oblong one gets more wall below it or to its right."""
    side = max(*walls.shape, MIN_SIZE)
    return np.pad(walls, [(0, side - length) for length in walls.shape], constant_values=1)


def _of_own_marks(text: str) -> Layout:
    rows = _rows(text)
    _check_shape(rows)
    grid = np.array([list(row.cells) for row in rows])
    walls = (grid == "#").astype(np.int8)
    gaps = walls == 0
    gaps[1:-1, 1:-1] = False
    for row, column in np.argwhere(gaps):
        raise ValueError(f"The border is open at {rows[row].place(column)}. Put a '#' there.")
    agent = _find(grid, rows, "A", "agent")
    key = _find(grid, rows, "K", "key")
    walls = _squared(walls)
    if distances(walls[None], np.array(key))[0][agent] == UNREACHABLE:
        place = rows[key[0]].place(key[1])
        raise ValueError(f"The agent cannot reach the key at {place}. Remove a wall.")
    return Layout(walls, agent, key)


def _rows(text: str) -> list[_Row]:
    lines = enumerate(text.splitlines(), start=1)
    rows = [row for number, line in lines if (row := _row(number, line)).cells]
    if not rows:
        raise ValueError(f"The layout is empty. {_FORM}")
    if set("".join(row.cells for row in rows[1:])) >= {"0", "1"}:
        raise ValueError(f"The layout has 0 and 1, and either could mean a wall. {_FORM}")
    rows = _without_title(rows)
    for row in rows:
        for cell, mark in enumerate(row.cells):
            if mark == " ":
                raise ValueError(
                    f"The blank at {row.place(cell)} could be a floor cell or a separator. {_FORM}"
                )
            if mark.upper() not in _MARKS:
                raise ValueError(f"Unknown character {mark!r} at {row.place(cell)}. {_FORM}")
    return [row._replace(cells="".join(_MARKS[m.upper()] for m in row.cells)) for row in rows]


def _row(number: int, line: str) -> _Row:
    """The marks of a line, whether they stand together or are parted by separators."""
    marks = list(re.finditer(r"[^\s,;\"]", line))
    gaps = [line[one.end() : other.start()] for one, other in itertools.pairwise(marks)]
    is_parted = all(gaps)
    cells: list[tuple[int, str]] = [(mark.start(), mark[0]) for mark in marks[:1]]
    for gap, mark in zip(gaps, marks[1:], strict=True):
        # A spreadsheet writes an empty cell as two separators in a row. It is floor.
        empty = max(len(re.findall(r"[,;\t]", gap)) - 1, 0)
        cells += [(mark.start() - 1, ".")] * empty
        if gap and not is_parted:
            cells.append((mark.start() - len(gap), " "))
        cells.append((mark.start(), mark[0]))
    return _Row(number, [column for column, _ in cells], "".join(mark for _, mark in cells))


def _without_title(rows: list[_Row]) -> list[_Row]:
    """The grid starts at its top border. Lines above that are a title, unless they look like it."""
    width = len(rows[-1].cells)
    for first, row in enumerate(rows):
        is_grid = set(row.cells.upper()) <= set(_MARKS) and "#" in row.cells
        is_banner = set(row.cells) == {"#"} and len(row.cells) != width
        above_border = any(later.cells == "#" * width for later in rows[first + 1 : -1])
        if not above_border or (is_grid and not is_banner):
            return rows[first:]
    return rows


def _check_shape(rows: list[_Row]) -> None:
    widths = [len(row.cells) for row in rows]
    width = max(widths, key=widths.count)
    for row in rows:
        if len(row.cells) != width:
            raise ValueError(
                f"Ragged row at {row.place(min(width, len(row.cells)))}: "
                f"it has {len(row.cells)} cells and the others have {width}."
            )
    if max(len(rows), width) > MAX_LAYOUT_SIZE:
        raise ValueError(
            f"The layout has {len(rows)} rows of {width} cells. "
            f"The limit is {MAX_LAYOUT_SIZE} a side."
        )


def _find(grid: np.ndarray, rows: list[_Row], mark: str, name: str) -> tuple[int, int]:
    found = np.argwhere(grid == mark).tolist()
    if not found:
        raise ValueError(f"The layout has no {name}. Put one {mark!r} on the floor.")
    if len(found) > 1:
        row, column = found[1]
        raise ValueError(f"There is a second {name} at {rows[row].place(column)}. Keep one.")
    return found[0][0], found[0][1]
