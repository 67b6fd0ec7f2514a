"""Finding the grid of cells in some frames, and cutting frames into tiles along it."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks

from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions

_MOST_SAMPLES = 8
_MOST_PIXELS_COMPARED, _FEWEST_STEPS_COMPARED = 2**25, 600
_SMALLEST_CELL = 2
_REGULAR_ABOVE = 0.5


@dataclass(frozen=True)
class Lattice:
    """Square cells of `cell` pixels a side. The first has its corner at (`top`, `left`)."""

    cell: float
    top: float = 0.0
    left: float = 0.0

    @property
    def samples(self) -> int:
        """A tile is this many pixels of its cell a side."""
        return min(math.ceil(self.cell - 0.3), _MOST_SAMPLES)

    def grid(self, spaces: Spaces) -> tuple[int, int]:
        height, width, _ = spaces.image
        rows, columns = (int(px / self.cell + 0.3) for px in (height - self.top, width - self.left))
        return rows, columns

    def tiles(self, frames: np.ndarray, spaces: Spaces) -> np.ndarray:
        """Each cell's pixels, as (frames, rows, columns, channels · samples²)."""
        return frames.reshape(len(frames), -1).take(pixel_indices(self, spaces), axis=1)


@functools.lru_cache(maxsize=8)
def pixel_indices(lattice: Lattice, spaces: Spaces) -> np.ndarray:
    """For each value of each tile, its place in a flattened frame."""
    places = as_images(np.arange(math.prod(spaces.shape)).reshape(1, *spaces.shape), spaces)[0]
    (rows, columns), count = lattice.grid(spaces), lattice.samples
    down = _sampled(lattice.top, lattice.cell, rows, count).clip(0, places.shape[1] - 1)
    across = _sampled(lattice.left, lattice.cell, columns, count).clip(0, places.shape[2] - 1)
    picked = places[:, down][:, :, across].reshape(-1, rows, count, columns, count)
    return np.ascontiguousarray(picked.transpose(1, 3, 0, 2, 4)).reshape(rows, columns, -1)


def _sampled(start: float, cell: float, cells: int, count: int) -> np.ndarray:
    """`count` pixels from each cell along an axis, out of those whose centres lie in it."""
    firsts = np.ceil(start + cell * np.arange(cells + 1) - 0.5)
    spread = np.diff(firsts)[:, None] * (np.arange(count) + 0.5) / count
    return (firsts[:-1, None] + spread).astype(int).ravel()


def as_images(frames: np.ndarray, spaces: Spaces) -> np.ndarray:
    height, width, channels = spaces.image
    is_last = len(spaces.shape) > 2 and not spaces.channels_first
    return (np.moveaxis(frames, -1, -3) if is_last else frames).reshape(-1, channels, height, width)


def find_lattice(data: Transitions, cell: float | None) -> Lattice | None:
    """What changes in a step begins and ends at the same few places within a cell.

    So the edges of the changes repeat with the period of the lattice. The still scenery is no
    evidence, because its texture may repeat at any other period.
    """
    edges, (height, width, _) = _edges_of_changes(data), data.spaces.image
    if cell is None and (cell := _period(edges, height, width)) is None:
        return None
    top, left = (_offset(edges[axis], edges[axis + 1], cell) for axis in (0, 2))
    return Lattice(float(cell), top, left)


def _edges_of_changes(data: Transitions) -> list[np.ndarray]:
    """For each row, and then each column, how much a change starts there, and how much one ends."""
    starts = data.frame_index[~data.terminated]
    count = max(_MOST_PIXELS_COMPARED // data.frames[0].size, _FEWEST_STEPS_COMPARED)
    height, width, _ = data.spaces.image
    counts = [np.zeros(length + 1) for length in (height, height, width, width)]
    for part in np.array_split(starts[:: len(starts) // count + 1], 20):
        changed = as_images(data.frames[part] != data.frames[part + 1], data.spaces).any(axis=1)
        for axis in range(2):
            lines = np.any(changed, axis=2 - axis)
            jumps = np.diff(lines.astype(np.int8), prepend=0, append=0)
            counts[2 * axis] += (jumps > 0).sum(axis=0)
            counts[2 * axis + 1] += (jumps < 0).sum(axis=0)
    # The root keeps the cells around a fixed start from outvoting all others.
    return [np.sqrt(each) for each in counts]


def _phase(edges: np.ndarray, periods: np.ndarray | float) -> np.ndarray:
    """The edges' mean as points on a circle. Its length is 1 if all lie alike within a period."""
    turns = np.exp(2j * np.pi * np.divide.outer(np.arange(len(edges)), periods))
    return np.asarray(edges @ turns / max(edges.sum(), 1e-9))


def _period(edges: list[np.ndarray], height: int, width: int) -> float | None:
    # Along an axis on which nothing moves, every period fits.
    telling = [each for each in edges if np.count_nonzero(each) > 1]
    if not telling:
        return None

    def regularity(periods: np.ndarray | float) -> np.ndarray:
        return np.mean([np.abs(_phase(each, periods)) for each in telling], axis=0)

    longest = max(height, width)
    periods = 1 / np.arange(1 / longest, 1.02 / _SMALLEST_CELL, 1 / (16 * longest))
    scores = regularity(periods)
    peaks, _ = find_peaks(scores, height=_REGULAR_ABOVE, prominence=0.25)
    if not len(peaks):
        return None
    # A half or a third of the period fits as well as the period does.
    best = peaks[scores[peaks] > 0.75 * scores[peaks].max()][0]
    found = float(periods[best])
    whole, filling = float(round(found)), longest / round(longest / found)
    if whole == filling and regularity(whole) > scores[best] - 0.15:
        return whole
    tidy = max(whole, filling, key=lambda period: float(regularity(period)))
    return tidy if regularity(tidy) > scores[best] - 0.05 else found


def _offset(starts: np.ndarray, ends: np.ndarray, cell: float) -> float:
    """Where the first cell must begin for the changes to be centred in their cells."""
    start, end = (float(np.angle(_phase(each, cell))) / (2 * np.pi) for each in (starts, ends))
    gap = (start - end + 0.2) % 1 - 0.2  # between the changes in two neighbouring cells
    offset = (start - gap / 2 + 0.5) % 1 - 0.5
    cells = (len(starts) - 1) / cell
    if abs(cells - round(cells)) < 1e-6 and abs(offset) < 0.4:
        return 0.0
    pixels = (offset if offset > -0.15 else offset + 1) * cell
    return float(round(pixels)) if cell.is_integer() else pixels
