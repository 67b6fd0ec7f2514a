"""Sokoban's levels, from the drawings in a file."""

import functools
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ucf_envs.text_files import check_length, read_text
from ucf_envs.worlds.sokoban_files import LEGEND, MAX_BYTES, MAX_SIDE, Drawing, drawings_in

LevelSource = str | os.PathLike[str]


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


class Unplayable(NamedTuple):
    """A level that is rightly drawn, but that the world cannot hold. It keeps its number."""

    drawing: Drawing
    reason: str

    def text(self) -> str:
        return "".join(f"{row or '-'}\n" for row in self.drawing.rows)


def read_levels(source: LevelSource) -> tuple[Level | Unplayable, ...]:
    """The levels in a file, or in a text of several rows."""
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"levels must be a file's path or its text, not {type(source).__name__}.")
    is_text = isinstance(source, str) and ("\n" in source or {"|", "#"} <= set(source))
    name = "levels" if is_text else source
    try:
        text = str(source) if is_text else read_text(Path(source), MAX_BYTES)
        check_length(len(text), MAX_BYTES)
        levels = _parse(text)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    left_out = [
        f"level {number} {level.reason}"
        for number, level in enumerate(levels, start=1)
        if isinstance(level, Unplayable)
    ]
    reasons = "; ".join(left_out[:5]) + f"; and {len(left_out) - 5} more" * (len(left_out) > 5)
    if len(left_out) == len(levels):
        raise ValueError(f"{name}: No level can be played: {reasons}.")
    if left_out:
        warnings.warn(f"Some levels are left out: {reasons}.", stacklevel=2)
    return levels


@functools.lru_cache(maxsize=4)
def _parse(text: str) -> tuple[Level | Unplayable, ...]:
    hint = " A tab counts as the spaces up to the next eighth column." * ("\t" in text)
    levels = tuple(_level(drawing, hint) for drawing in drawings_in(text))
    if not levels:
        raise ValueError(f"There is no level in it. Draw each with {LEGEND}.")
    return levels


def _level(drawing: Drawing, hint: str) -> Level | Unplayable:
    drawing = _trimmed(drawing)
    players = drawing.cells("@+")
    if len(players) != 1:
        raise ValueError(
            f"{drawing.name} has {len(players)} players. Each level needs one @ or +, and a blank "
            "line or a title before the next."
        )
    shape = (len(drawing.rows), max(map(len, drawing.rows)))
    if max(shape) > MAX_SIDE:
        return Unplayable(drawing, f"is over {MAX_SIDE} cells a side")
    room = drawing.room()
    if room is None:
        raise ValueError(f"{drawing.name} has a gap in its outer wall. Close it with #.{hint}")
    boxes = set(drawing.cells("$*"))
    targets = set(drawing.cells(".*+"))
    if boxes - room - targets:
        return Unplayable(drawing, "has a box that is walled off from the player")
    boxes &= room
    targets &= room
    if len(boxes) != len(targets) or not boxes:
        raise ValueError(
            f"{drawing.name} has {len(boxes)} boxes and {len(targets)} targets within the player's "
            "walls. It needs as many of each, and one at least."
        )
    if boxes == targets:
        return Unplayable(drawing, "starts with every box on a target")
    is_room, is_target, is_box = masks = np.zeros((3, *shape), bool)
    for mask, cells in zip(masks, (room, targets, boxes), strict=True):
        mask[*np.transpose(list(cells))] = True
    return Level(~is_room, is_target, is_box, players[0])


def _trimmed(drawing: Drawing) -> Drawing:
    indent = min((len(row) - len(row.lstrip()) for row in drawing.rows if row), default=0)
    return drawing._replace(rows=[row[indent:] for row in drawing.rows])
