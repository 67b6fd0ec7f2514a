"""Reading a user's maze from text or a file."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ucf_envs.text_files import check_length, read_text
from ucf_envs.worlds.maze_generation import UNREACHABLE, distances

MIN_SIZE, MAX_SIZE = 5, 32

LayoutSource = str | os.PathLike[str]


class Layout(NamedTuple):
    walls: np.ndarray
    agent: tuple[int, int]
    key: tuple[int, int]

    def text(self) -> str:
        marks = np.where(self.walls, "#", ".")
        marks[self.agent], marks[self.key] = "A", "K"
        return "\n".join("".join(row) for row in marks)


class _Row(NamedTuple):
    line: int
    indent: int
    cells: str

    def place(self, column: int) -> str:
        return f"line {self.line}, column {self.indent + column + 1}"


def read_layout(source: LayoutSource, size: int | None = None) -> Layout:
    """Parse a maze. A path, or a single line that does not start with `#`, names a file."""
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"layout must be a maze's text or a file's path, not {source!r}.")
    if isinstance(source, str):
        is_text = len(source.strip().splitlines()) != 1 or source.lstrip().startswith("#")
        if is_text:
            return _parse(source, size)
    try:
        return _parse(read_text(Path(source)), size)
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)[:200]}: {error}") from None


def _parse(text: str, size: int | None) -> Layout:
    check_length(len(text))
    rows = _rows(text)
    _check_shape(rows, size)
    grid = np.array([list(row.cells.upper()) for row in rows])
    walls = (grid == "#").astype(np.int8)
    gaps = walls == 0
    gaps[1:-1, 1:-1] = False
    for row, column in np.argwhere(gaps):
        raise ValueError(f"The border is open at {rows[row].place(column)}. Put a '#' there.")
    agent, key = _find(grid, rows, "A", "agent"), _find(grid, rows, "K", "key")
    if distances(walls[None], np.array(key))[0][agent] == UNREACHABLE:
        place = rows[key[0]].place(key[1])
        raise ValueError(f"The agent cannot reach the key at {place}. Remove a wall.")
    return Layout(walls, agent, key)


def _rows(text: str) -> list[_Row]:
    lines = text.removeprefix("\ufeff").splitlines()
    rows = [
        _Row(number, len(line) - len(line.lstrip()), line.strip())
        for number, line in enumerate(lines, start=1)
        if line.strip()
    ]
    if not rows:
        raise ValueError("The layout is empty. Write rows of # wall, . floor, A agent, K key.")
    for row in rows:
        for column, mark in enumerate(row.cells):
            if mark not in "#.AKak":
                raise ValueError(
                    f"Unknown character {mark!r} at {row.place(column)}. "
                    "Use # wall, . floor, A agent, K key."
                )
    return rows


def _check_shape(rows: list[_Row], size: int | None) -> None:
    widths = [len(row.cells) for row in rows]
    width = max(widths, key=widths.count)
    for row in rows:
        if len(row.cells) != width:
            raise ValueError(
                f"Ragged row at {row.place(min(width, len(row.cells)))}: "
                f"it has {len(row.cells)} cells and the others have {width}."
            )
    shape = f"The layout has {len(rows)} rows of {width} cells"
    if len(rows) != width or not MIN_SIZE <= width <= MAX_SIZE:
        raise ValueError(f"{shape}. Its size must be square, {MIN_SIZE} to {MAX_SIZE} a side.")
    if size not in (None, width):
        raise ValueError(f"{shape}, but this env's size is {size}. Make it with size={width}.")


def _find(grid: np.ndarray, rows: list[_Row], mark: str, name: str) -> tuple[int, int]:
    found = np.argwhere(grid == mark).tolist()
    if not found:
        raise ValueError(f"The layout has no {name}. Put one {mark!r} on the floor.")
    if len(found) > 1:
        row, column = found[1]
        raise ValueError(f"There is a second {name} at {rows[row].place(column)}. Keep one.")
    return found[0][0], found[0][1]
