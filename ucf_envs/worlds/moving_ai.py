"""Reading the .map files of the Moving AI pathfinding benchmarks (Sturtevant 2012)."""

import re

import numpy as np

LONGEST_SIDE = 512

_OPEN = ".GS"  # ground, ground again, and swamp
_BLOCKED = "@OTW"  # out of bounds twice, trees and water
_HEADER_LINE = re.compile(r"(height|width)\W+(\d+)\W*", re.IGNORECASE)
_MAP_LINE = re.compile(r"^[^\w\n]*map[^\w\n]*$", re.IGNORECASE | re.MULTILINE)


def is_map(text: str) -> bool:
    header, *rest = _MAP_LINE.split("\n".join(text.splitlines()), maxsplit=1)
    return bool(rest) and bool(re.search(r"\b(height|width|octile)\b", header, re.IGNORECASE))


def read_walls(text: str) -> np.ndarray:
    """The walls as the file has them, (height, width), 1 for a wall."""
    lines = [line.strip().strip('"') for line in text.splitlines()]
    start = next(row for row, line in enumerate(lines) if _MAP_LINE.fullmatch(line)) + 1
    stated = (_HEADER_LINE.fullmatch(line) for line in lines[:start])
    sides = {each[1].lower(): int(each[2]) for each in stated if each}
    if len(sides) < 2 or not all(1 <= side <= LONGEST_SIDE for side in sides.values()):
        raise ValueError(
            f"A Moving AI map needs the lines 'height N' and 'width N', each 1 to {LONGEST_SIDE}, "
            f"and this one has {sides or 'neither'}."
        )
    rows = {number: line for number, line in enumerate(lines[start:], start + 1) if line}
    for number, row in rows.items():
        if stray := re.search(f"[^{_OPEN}{_BLOCKED}]", row, re.IGNORECASE):
            raise ValueError(
                f"Unknown character {stray[0]!r} at line {number}, column {stray.end()}. A Moving "
                f"AI map has one of {_OPEN} for floor, and one of {_BLOCKED} for a wall."
            )
        if len(row) != sides["width"]:
            raise ValueError(
                f"Line {number} has {len(row)} cells, but the map's width is {sides['width']}."
            )
    if len(rows) != sides["height"]:
        raise ValueError(f"The map has {len(rows)} rows, but its height is {sides['height']}.")
    return np.isin([list(row.upper()) for row in rows.values()], list(_BLOCKED)).astype(np.int8)


def ends_of_largest_region(walls: np.ndarray) -> tuple[tuple[int, int], tuple[int, int]]:
    """A map has no start and no key. These are the first cell, and the one farthest from it."""
    width = walls.shape[1]
    free_cells = np.flatnonzero(walls == 0).tolist()
    unseen = set(free_cells)
    largest: list[int] = []
    for first in free_cells:
        region = [first] if first in unseen else []
        unseen.discard(first)
        for here in region:
            beside = [
                each for each in (here - width, here + width, here - 1, here + 1) if each in unseen
            ]
            unseen.difference_update(beside)
            region += beside
        largest = max(largest, region, key=len)
    if len(largest) < 2:
        raise ValueError("The map needs two floor cells side by side, for the agent and the key.")
    return divmod(largest[0], width), divmod(largest[-1], width)
