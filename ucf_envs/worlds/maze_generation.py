"""Turning a level id into walls, and finding shortest paths among them."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ucf_envs import hashing

HELD_OUT_LEVEL = 2**31
"""Levels from here on have wall patterns that no lower level has."""

MAX_LEVEL = 2**62
UNREACHABLE = np.iinfo(np.int32).max

_HELD_OUT_ONE_IN = 16
_FEWEST_PATTERNS_TO_HOLD_OUT = 10_000
_UNIFORM_DRAWS = 32
_LARGEST_FLOODED = 16
_REMEMBERED_CELLS = 2**24
_TURNS = list(itertools.permutations(range(4)))


def start_cell(size: int) -> tuple[int, int]:
    return size - 3, 1


def key_cell(size: int) -> tuple[int, int]:
    return 1, size - 2


def most_walls(size: int) -> int:
    """As many walls as leave only a shortest path open."""
    return (size - 2) ** 2 - (2 * size - 6)


def generate_walls(levels: np.ndarray, size: int, count: int) -> np.ndarray:
    """Place `count` walls uniformly, again and again until the key can be reached.

    A very full maze would need millions of draws, so after `_UNIFORM_DRAWS` blocked ones a random
    shortest path is kept clear.
    """
    walls = np.empty((len(levels), size, size), np.int8)
    level_seeds = hashing.derive(levels, 0)
    blocked_draws = np.zeros(len(levels), np.int64)
    holds_out = math.comb((size - 2) ** 2 - 2, count) >= _FEWEST_PATTERNS_TO_HOLD_OUT
    pending = np.arange(len(levels))
    for attempt in itertools.count():
        if not len(pending):
            break
        clear_a_path = blocked_draws[pending] >= _UNIFORM_DRAWS
        drawn = scatter(hashing.derive(level_seeds[pending], attempt), size, count, clear_a_path)
        accepted = np.ones(len(pending), bool)
        if holds_out:
            accepted = clear_a_path | (is_held_out(drawn) == (levels[pending] >= HELD_OUT_LEVEL))
        tried = np.flatnonzero(accepted)
        *_, cut_off = _flood(drawn[tried], np.array(key_cell(size)))
        blocked = cut_off[:, *start_cell(size)]
        accepted[tried[blocked]] = False
        blocked_draws[pending[tried[blocked]]] += 1
        walls[pending[accepted]] = drawn[accepted]
        pending = pending[~accepted]
    return walls


def generate_corridors(levels: np.ndarray, size: int) -> np.ndarray:
    """Long winding corridors, dug by a random walk that backs up at each dead end."""
    odd = size - 1 + size % 2
    lots = hashing.below(hashing.several(hashing.derive(levels, 1), odd * odd), len(_TURNS))
    walls = np.array([_dig(each.tolist(), odd) for each in lots], np.int8).reshape(-1, odd, odd)
    if odd < size:  # double one line of walls each way, to fill the picture
        lines = np.sort([*range(odd), odd // 4 * 2])
        walls = walls[:, lines][:, :, lines]
    walls[:, *start_cell(size)] = 0
    return walls


def _dig(lots: list[int], size: int) -> list[int]:
    """Rooms lie at odd rows and columns. Each tries its neighbours in the order of its lot."""
    walls = [1] * size**2
    trail = [size + 1]
    steps = (-size, size, -1, 1)
    rooms = {row * size + column for row in range(1, size, 2) for column in range(1, size, 2)}
    while trail:
        here = trail[-1]
        walls[here] = 0
        rooms.discard(here)
        ways = (steps[turn] for turn in _TURNS[lots[here]] if here + 2 * steps[turn] in rooms)
        if step := next(ways, 0):
            walls[here + step] = 0
            trail.append(here + 2 * step)
        else:
            trail.pop()
    return walls


def distances(walls: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Steps from every cell to its maze's target cell, or UNREACHABLE."""
    if (size := walls.shape[1]) > _LARGEST_FLOODED:
        cells = np.broadcast_to(targets @ [size, 1], len(walls)).tolist()
        pairs = zip(walls.astype(np.int8), cells, strict=True)
        search = _remembering_search(size)
        return np.reshape([search(each.tobytes(), size, at) for each, at in pairs], walls.shape)
    steps = np.zeros(walls.shape, np.int32)
    for unseen in _flood(walls, targets):
        steps += unseen
    steps[unseen | (walls != 0)] = UNREACHABLE
    return steps


@functools.lru_cache(maxsize=2)
def _remembering_search(size: int) -> Callable[[bytes, int, int], np.ndarray]:
    return functools.lru_cache(maxsize=min(_REMEMBERED_CELLS // size**2, 1024))(_search)


def _search(walls: bytes, size: int, target: int) -> np.ndarray:
    """Breadth first, in one large maze. A flood would pass over all its cells at every step."""
    steps = [UNREACHABLE] * len(walls)
    queue = [target]
    steps[target] = 0
    for here in queue:
        for there in (here - size, here + size, here - 1, here + 1):
            if not walls[there] and steps[there] == UNREACHABLE:
                steps[there] = steps[here] + 1
                queue.append(there)
    return np.array(steps, np.int32)


def _flood(walls: np.ndarray, targets: np.ndarray) -> Iterator[np.ndarray]:
    """The free cells not yet reached after 0, 1, 2... steps, in one array that is reused."""
    size = walls.shape[1]
    frontier = np.zeros(walls.shape, bool)
    frontier[np.arange(len(walls)), targets[..., 0], targets[..., 1]] = True
    unseen = np.ascontiguousarray((walls == 0) & ~frontier)
    # All mazes are searched as one flat array: their borders keep them apart.
    front = frontier.reshape(-1)
    left = unseen.reshape(-1)
    while True:
        yield unseen
        beside = front[size - 1 : -size - 1] | front[size + 1 : -size + 1]
        front[size:-size] = (beside | front[: -2 * size] | front[2 * size :]) & left[size:-size]
        if not front.any():
            return
        left ^= front


def scatter(seeds: np.ndarray, size: int, count: int, clear_a_path: np.ndarray) -> np.ndarray:
    """Make walls of the `count` inner cells that draw the lowest lots."""
    inner = size - 2
    never = np.iinfo(np.uint64).max
    lots = hashing.several(seeds, inner * inner).reshape(-1, inner, inner)
    for row, column in (start_cell(size), key_cell(size)):
        lots[:, row - 1, column - 1] = never
    if clear_a_path.any():
        rows, columns = _shortest_paths(hashing.derive(seeds[clear_a_path], inner * inner), size)
        lots[np.flatnonzero(clear_a_path)[:, None], rows - 1, columns - 1] = never
    lowest_spared = np.sort(lots.reshape(len(seeds), -1), axis=1)[:, count]
    walls = np.ones((len(seeds), size, size), np.int8)
    walls[:, 1:-1, 1:-1] = lots < lowest_spared[:, None, None]
    return walls


def _shortest_paths(seeds: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    start_row, start_column = start_cell(size)
    key_row, key_column = key_cell(size)
    ups = start_row - key_row
    rights = key_column - start_column
    goes_up = hashing.several(seeds, ups + rights).argsort(axis=1) < ups
    return start_row - goes_up.cumsum(axis=1), start_column + (~goes_up).cumsum(axis=1)


def is_held_out(walls: np.ndarray) -> np.ndarray:
    flat = walls.reshape(len(walls), -1).astype(np.uint64)
    fingerprints = flat @ hashing.derive(np.zeros(1), np.arange(flat.shape[1]))
    return hashing.below(hashing.derive(fingerprints, 0), _HELD_OUT_ONE_IN) == 0
