"""Background subtraction and connected components, on run-length encoded rows."""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.latent import (
    CENTROID_X,
    CENTROID_Y,
    FIELDS,
    HEIGHT,
    MAP_CELLS,
    MAP_SIDE,
    PRESENT,
    WIDTH,
    X,
    Y,
)

COLOURS = 256
KIND, MOVES, VARIANT = range(FIELDS, FIELDS + 3)
"""An object that has been found has these columns after its fields."""

# A run is a stretch of pixels of one kind within a row.
_LAYER, _ROW, _FIRST, _LAST, _RUN_KIND, _RUN_MOVES, _RUN_VARIANT = range(7)
_MOST_RUNS = 4000
_MOST_OBJECTS = 200
_ROWS_A_SAMPLE = 3


@compiled()
def gap_in(rows: int, columns: int) -> int:
    """How far apart the pixels of one object may lie. At 1 they must touch."""
    return 1 + min(rows, columns) // 80


@compiled()
def cells_along(length: int) -> np.ndarray:
    """The row or column of the map that each row or column of pixels lies in."""
    cells = np.empty(length, np.int64)
    for pixel in range(length):
        cells[pixel] = int((pixel + 0.5) * MAP_SIDE / length)
    return cells


@compiled()
def find_runs(
    colours: np.ndarray,
    background: np.ndarray,
    is_still: np.ndarray,
    kinds: np.ndarray,
    variants: np.ndarray,
    is_sought: np.ndarray,
    scenery_area: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Sort what differs from the background into runs that move, and a map of what is still.

    A colour that is sought gives runs also where it is still.
    """
    layers, rows, columns = colours.shape
    cell_y = cells_along(rows)
    cell_x = cells_along(columns)
    share_of_cell = min(MAP_CELLS / (rows * columns), 1)
    still = np.zeros((MAP_SIDE, MAP_SIDE), np.float32)
    runs = np.empty((_MOST_RUNS, 7), np.int32)
    count = 0
    for layer in range(layers):
        is_scenery = scenery_of(colours[layer], background[layer], scenery_area)
        for y in range(rows):
            differs = False
            for x in range(columns):  # the processor compares a whole row at once
                differs |= colours[layer, y, x] != background[layer, y, x]
            last_x = last_kind = -2
            for x in range(columns if differs else 0):
                colour = colours[layer, y, x]
                if colour == background[layer, y, x]:
                    continue
                stands = is_scenery[colour] or is_still[layer, colour, cell_y[y], cell_x[x]]
                if stands:
                    still[cell_y[y], cell_x[x]] += share_of_cell
                    if not is_sought[layer, colour]:
                        continue
                kind = kinds[layer, colour]
                if x == last_x + 1 and kind == last_kind:
                    runs[count - 1, _LAST] = x
                    runs[count - 1, _RUN_MOVES] |= not stands
                elif count < _MOST_RUNS:
                    runs[count] = layer, y, x, x, kind, int(not stands), 0
                    count += 1
                else:  # the table is full, so this run is lost
                    continue
                runs[count - 1, _RUN_VARIANT] = max(
                    runs[count - 1, _RUN_VARIANT], variants[layer, colour]
                )
                last_x = x
                last_kind = kind
    return runs[:count], still


def blobs_by_colour(
    frames: np.ndarray, background: np.ndarray, is_still: np.ndarray, scenery_area: int
) -> tuple[np.ndarray, np.ndarray]:
    """The blobs of all the frames, with each colour as a kind of its own, and the frame of each."""
    layers, rows, columns = background.shape
    kinds = np.arange(layers * COLOURS).reshape(layers, COLOURS)
    rules = (is_still, kinds, kinds, np.zeros(kinds.shape, bool))
    found = [
        blobs_of(find_runs(frame, background, *rules, scenery_area)[0], rows, columns)
        for frame in frames
    ]
    return np.concatenate(found), np.repeat(np.arange(len(frames)), [len(each) for each in found])


@compiled()
def scenery_of(colours: np.ndarray, background: np.ndarray, area: int) -> np.ndarray:
    """The colours of a flash or a new level: they hide much of the background, far and wide."""
    rows, columns = colours.shape
    areas = np.zeros(COLOURS, np.int64)
    firsts = np.full(COLOURS, columns)
    lasts = np.zeros(COLOURS, np.int64)
    for y in range(0, rows, _ROWS_A_SAMPLE):
        for x in range(columns):
            colour = colours[y, x]
            if colour != background[y, x]:
                areas[colour] += _ROWS_A_SAMPLE
                firsts[colour] = min(firsts[colour], x)
                lasts[colour] = max(lasts[colour], x)
    return (areas > area) & (lasts - firsts > columns / 2)


@compiled()
def blobs_of(runs: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """An object for each group of runs, with no speed yet, as (objects, fields + 3)."""
    groups = _group_runs(runs, gap_in(rows, columns))
    count = min(groups.max() + 1, _MOST_OBJECTS) if len(runs) else 0
    objects = np.zeros((count, FIELDS + 3), np.float32)
    areas = np.zeros(count)
    moments = np.zeros((count, 2))
    lows = np.full((count, 2), max(rows, columns))
    highs = np.zeros((count, 2))
    for run, blob in enumerate(groups):
        if blob < count:
            _, y, first, last, kind, moves, variant = runs[run]
            length = last - first + 1
            objects[blob, KIND] = kind
            objects[blob, MOVES] = max(objects[blob, MOVES], moves)
            objects[blob, VARIANT] = max(objects[blob, VARIANT], variant, kind)
            areas[blob] += length
            for axis, low, high in ((0, first, last), (1, y, y)):
                moments[blob, axis] += length * (low + high) / 2
                lows[blob, axis] = min(lows[blob, axis], low)
                highs[blob, axis] = max(highs[blob, axis], high)

    for blob in range(count):
        objects[blob, PRESENT] = 1
        for axis, side, place, size, centroid in (
            (0, columns, X, WIDTH, CENTROID_X),
            (1, rows, Y, HEIGHT, CENTROID_Y),
        ):
            centre = moments[blob, axis] / areas[blob]
            objects[blob, place] = (2 * centre + 1) / side - 1
            objects[blob, size] = 2 * (highs[blob, axis] - lows[blob, axis] + 1) / side
            objects[blob, centroid] = (2 * centre - lows[blob, axis] - highs[blob, axis]) / side
    return objects


@compiled()
def _group_runs(runs: np.ndarray, gap: int) -> np.ndarray:
    """Number the groups of runs that are of one kind and within the gap, by union-find."""
    parents = np.arange(len(runs))
    for run in range(len(runs)):
        for other in range(run - 1, -1, -1):
            if runs[other, _LAYER] != runs[run, _LAYER]:
                break
            if runs[other, _ROW] < runs[run, _ROW] - gap:
                break
            between = max(runs[other, _FIRST], runs[run, _FIRST])
            between -= min(runs[other, _LAST], runs[run, _LAST])
            if between <= gap and runs[other, _RUN_KIND] == runs[run, _RUN_KIND]:
                one = _root(parents, run)
                another = _root(parents, other)
                parents[max(one, another)] = min(one, another)

    groups = np.empty_like(parents)
    count = 0
    for run, parent in enumerate(parents):  # a parent always comes before its children
        groups[run] = count if parent == run else groups[parent]
        count += parent == run
    return groups


@compiled(inline="always")
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run
