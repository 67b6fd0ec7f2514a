"""Finding the grid of cells in some frames, and cutting frames into tiles along it."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from einops import rearrange
from scipy.ndimage import find_objects, generate_binary_structure, label
from scipy.signal import find_peaks

from ucf_agents.core.memory import require_memory
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions

_MOST_SAMPLES = 8
_MOST_PIXELS_COMPARED = 2**25
_FEWEST_STEPS_COMPARED = 600
_FRAMES_AT_ONCE = 64
_PIXELS_AT_ONCE = 2**22
_SMALLEST_CELL = 2
_REGULAR_ABOVE = 0.5
_CLEAR_ABOVE = 0.85
_MOST_OBLONG = 3
_STEPS_FOR_A_SCROLL = 300
_LINES_FOR_A_SCROLL = 16
_FEWEST_SCROLLS = 3
_LONGEST_SCROLL = 64
_FRAMES_FOR_REPEATS = 32
_REPEATS_BELOW = 0.9  # the distinct tiles of a lattice, as a share of those of a typical wrong one
_MOST_CODES_CHANGED = 3
_MOST_CODES_A_SIDE = 16

Box = tuple[int, int, int, int]
"""The top, left, bottom and right of some pixels, as slices take them."""


@dataclass(frozen=True)
class Lattice:
    """Cells that are `cell` pixels high. The first has its corner at (`top`, `left`)."""

    cell: float
    top: float = 0.0
    left: float = 0.0
    aspect: float = 1.0
    """A cell's width over its height."""
    inset: float = 0.0
    """The pixels along each side of a cell that are left out, since the next cell bleeds in."""

    @property
    def width(self) -> float:
        return round(self.cell * self.aspect, 9)

    @property
    def samples(self) -> int:
        """A tile is this many pixels of its cell a side."""
        return min(math.ceil(min(self.cell, self.width) - 2 * self.inset - 0.3), _MOST_SAMPLES)

    def grid(self, spaces: Spaces) -> tuple[int, int]:
        height, width, _ = spaces.image
        rows = int((height - self.top) / self.cell + 0.3)
        columns = int((width - self.left) / self.width + 0.3)
        return rows, columns

    def tiles(self, frames: np.ndarray, spaces: Spaces) -> np.ndarray:
        """Each cell's pixels, as (frames, rows, columns, channels · samples²)."""
        flat = frames.reshape(len(frames), math.prod(spaces.shape))
        return flat.take(pixel_indices(self, spaces), axis=1)

    def distinct_tiles(self, frames: np.ndarray, spaces: Spaces) -> tuple[np.ndarray, np.ndarray]:
        """The tiles of the frames that differ from the one before, and each frame's row of them."""
        is_new = np.ones(len(frames), bool)
        for first in range(0, len(frames) - 1, _FRAMES_AT_ONCE):
            part = frames[first : first + _FRAMES_AT_ONCE + 1]
            differences = (part[1:] != part[:-1]).reshape(len(part) - 1, -1)
            is_new[first + 1 : first + len(part)] = differences.any(axis=1)
        kept = np.flatnonzero(is_new)
        shape = (len(kept), *pixel_indices(self, spaces).shape)
        needed = math.prod(shape) * frames.itemsize
        require_memory(needed, f"Cutting {len(kept):,} frames into tiles", "Use fewer steps.")
        tiles = np.empty(shape, frames.dtype)
        for row, frame in enumerate(kept):
            tiles[row] = self.tiles(frames[frame : frame + 1], spaces)[0]
        return tiles, is_new.cumsum() - 1


@functools.lru_cache(maxsize=8)
def pixel_indices(lattice: Lattice, spaces: Spaces, samples: int | None = None) -> np.ndarray:
    """For each value of each tile, its place in a flattened frame."""
    numbered = np.arange(math.prod(spaces.shape)).reshape(1, *spaces.shape)
    places = as_images(numbered, spaces)[0]
    _, height, width = places.shape
    rows, columns = lattice.grid(spaces)
    samples = samples or lattice.samples
    down = _sampled(lattice.top, lattice.cell, lattice.inset, rows, samples).clip(0, height - 1)
    across = _sampled(lattice.left, lattice.width, lattice.inset, columns, samples).clip(
        0, width - 1
    )
    picked = places[:, down][:, :, across]
    by_tile = rearrange(picked, "c (row y) (col x) -> row col (c y x)", y=samples, x=samples)
    return np.ascontiguousarray(by_tile)


def _sampled(start: float, cell: float, inset: float, cells: int, count: int) -> np.ndarray:
    """`count` pixels from each cell along an axis, out of those whose centres lie in it."""
    firsts = np.ceil(start + cell * np.arange(cells + 1) - 0.5)
    spread = inset + (np.diff(firsts)[:, None] - 2 * inset) * (np.arange(count) + 0.5) / count
    return (firsts[:-1, None] + spread).astype(int).ravel()


def as_images(frames: np.ndarray, spaces: Spaces) -> np.ndarray:
    """Frames as (frames, channels, height, width)."""
    height, width, channels = spaces.image
    if len(spaces.shape) > 2 and not spaces.channels_first:
        frames = np.moveaxis(frames, -1, -3)
    return frames.reshape(-1, channels, height, width)


def find_lattice(
    datasets: Sequence[Transitions], cell: float | None, ignored: Sequence[Box] = ()
) -> Lattice | None:
    """What changes in a step begins and ends at the same few places within a cell.

    So the edges of the changes repeat with the period of the lattice. The still scenery is no
    evidence, because its texture may repeat at any other period.
    """
    height, width, _ = np.max([data.spaces.image for data in datasets], axis=0).tolist()
    changes = [_changed_pixels(data) for data in datasets]
    for changed, (top, left, bottom, right) in itertools.product(changes, ignored):
        changed[:, top:bottom, left:right] = False
        # A change that the box cuts through would get an edge where there is none.
        around = changed[:, max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
        changed[around.any(axis=(1, 2))] = False
    row_edges = _edges([np.any(changed, axis=2) for changed in changes], height)
    column_edges = _edges([np.any(changed, axis=1) for changed in changes], width)
    edges = [*row_edges, *column_edges]
    # In a small image whose changes begin at every pixel, each pixel is a cell.
    is_dense = any(((each[1:] > 0) & (each[:-1] > 0)).mean() > 0.5 for each in edges)
    period = _period(edges, max(height, width))
    # In cells of two or three pixels, a sprite's changes are as short as those of codes.
    is_tiny = period and period < _MOST_CODES_CHANGED + 1 and not period.is_integer()
    if cell is None and not is_tiny and _are_single_codes(changes[0]):
        return Lattice(1.0)
    if cell is None and (is_dense or not period) and max(height, width) <= _MOST_CODES_A_SIDE:
        return Lattice(1.0)
    high, wide = _clear_period(row_edges, height), _clear_period(column_edges, width)
    is_oblong = high and wide and _MOST_OBLONG > max(high / wide, wide / high) > 1.05
    # As the view scrolls, a texture may give an axis a period of its own.
    shift = _scrolled_by(datasets[0]) if is_oblong or not period else None
    if shift and cell in (None, shift) and (lattice := _where_tiles_repeat(datasets[0], shift)):
        return lattice
    if cell is None and high and wide and is_oblong:
        return Lattice(high, _offset(*row_edges, high), _offset(*column_edges, wide), wide / high)
    period = float(cell) if cell else period
    if period is None:
        return None
    return Lattice(period, _offset(*row_edges, period), _offset(*column_edges, period))


def _changed_pixels(data: Transitions) -> np.ndarray:
    """Which pixels change by more than noise in a sample of the steps, (steps, height, width)."""
    starts = data.frame_index[~data.terminated]
    count = max(_MOST_PIXELS_COMPARED // data.frames[0].size, _FEWEST_STEPS_COMPARED)
    starts = starts[:: len(starts) // count + 1]
    changed = np.empty((len(starts), *data.spaces.image[:2]), bool)
    parts = max(len(starts) * data.frames[0].size // _PIXELS_AT_ONCE, 20)
    for rows in np.array_split(np.arange(len(starts)), parts):
        some = starts[rows]
        now = as_images(data.frames[some], data.spaces).astype(np.float32)
        after = as_images(data.frames[some + 1], data.spaces)
        # NumPy is slow to reduce along a short last axis.
        sizes = functools.reduce(np.maximum, np.abs(after - now).swapaxes(0, 1))
        changed[rows] = sizes > _noise_level(sizes)
    return changed


def _noise_level(sizes: np.ndarray) -> float:
    """Noise and JPEG make many changes that are small beside those of the agent."""
    changes = sizes[sizes > 0]
    if not len(changes) or np.median(changes) > changes.max() / 6:
        return 0.0
    return float(changes.max() / 3)


def _are_single_codes(changed: np.ndarray) -> bool:
    """Whether a step changes short lines of pixels, as where each pixel is the code of a cell."""
    within_a_step = np.pad(generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    some = changed[: _PIXELS_AT_ONCE // changed[0].size + 1] if len(changed) else changed
    boxes = find_objects(label(some, within_a_step)[0]) if some.any() else []
    sizes = np.array([[each.stop - each.start for each in box[1:]] for box in boxes]).reshape(-1, 2)
    is_short = (sizes.min(axis=1) == 1) & (sizes.max(axis=1) <= _MOST_CODES_CHANGED)
    has_moved = is_short & (sizes.max(axis=1) > 1)
    return bool(
        sizes[is_short].prod(axis=1).sum() > 0.6 * some.sum() and has_moved.sum() > 0.2 * len(sizes)
    )


def _edges(changed_lines: list[Any], length: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row or column of pixels, how much a change starts there, and how much one ends."""
    starts = np.zeros(length + 1)
    ends = np.zeros(length + 1)
    for lines in changed_lines:
        jumps = np.diff(lines.astype(np.int8), prepend=0, append=0)
        starts[: jumps.shape[1]] += (jumps > 0).sum(axis=0)
        ends[: jumps.shape[1]] += (jumps < 0).sum(axis=0)
    # The root keeps the cells around a fixed start from outvoting all others.
    return np.sqrt(starts), np.sqrt(ends)


def _phase(edges: np.ndarray, periods: np.ndarray | float) -> np.ndarray:
    """The edges' mean as points on a circle. Its length is 1 if all lie alike within a period."""
    turns = np.exp(2j * np.pi * np.divide.outer(np.arange(len(edges)), periods))
    return np.asarray(edges @ turns / max(edges.sum(), 1e-9))


def _period(edges: list[np.ndarray], longest: int) -> float | None:
    # Along an axis on which nothing moves, every period fits.
    telling = [each for each in edges if np.count_nonzero(each) > 1]
    if not telling:
        return None

    def regularity(periods: np.ndarray | float) -> np.ndarray:
        return np.mean([np.abs(_phase(each, periods)) for each in telling], axis=0)

    frequencies = np.arange(1 / longest, 1.02 / _SMALLEST_CELL, 1 / (16 * longest))
    scores = regularity(1 / frequencies)
    peaks, _ = find_peaks(scores, height=_REGULAR_ABOVE, prominence=0.25)
    if not len(peaks):
        return None
    # A half or a third of the period fits as well as the period does.
    strong_peaks = peaks[scores[peaks] > 0.75 * scores[peaks].max()]
    found = float(1 / frequencies[strong_peaks[0]])
    score = scores[strong_peaks[0]]

    # Most cells are a whole number of pixels, or a whole number of them fills the image.
    whole = float(round(found))
    filling = longest / round(longest / found)
    if whole == filling and regularity(whole) > score - 0.15:
        return whole
    tidy = max(whole, filling, key=lambda period: float(regularity(period)))
    return tidy if regularity(tidy) > score - 0.05 else found


def _clear_period(edges: tuple[np.ndarray, np.ndarray], length: int) -> float | None:
    """That of one axis alone, if it leaves no doubt."""
    period = _period(list(edges), length) if min(map(np.count_nonzero, edges)) > 2 else None
    is_clear = period and np.mean([np.abs(_phase(each, period)) for each in edges]) > _CLEAR_ABOVE
    return period if is_clear else None


def _scrolled_by(data: Transitions) -> int | None:
    """Textures and sprites blur the edges of changes. But a view that scrolls does so by a cell.

    A lone sprite passes for a scroll too. If its cells are not square, the two axes disagree.
    """
    starts = data.frame_index[:: len(data) // _STEPS_FOR_A_SCROLL + 1]
    now, after = (as_images(data.frames[each], data.spaces) for each in (starts, starts + 1))
    now, after = (each.mean(axis=1, dtype=np.float32) for each in (now, after))
    least = np.ptp(now) / 20
    shifts = range(1, min(min(now.shape[1:]) // 4, _LONGEST_SCROLL) + 1)
    explained = np.zeros((2, len(shifts) + 1, len(starts)))
    for axis in (1, 2):
        stride = now.shape[3 - axis] // _LINES_FOR_A_SCROLL + 1
        was, is_now = (each.swapaxes(axis, 2)[:, ::stride].copy() for each in (now, after))
        has_changed = np.abs(is_now - was) > least
        changed = has_changed.sum(axis=(1, 2))
        for shift, sign in itertools.product(shifts, (-1, 1)):
            fits = (np.abs(is_now - np.roll(was, sign * shift, 2)) < least) & has_changed
            share = fits.sum(axis=(1, 2)) / changed.clip(1) * (changed > was[0].size / 50)
            explained[axis - 1, shift] = np.maximum(explained[axis - 1, shift], share)
    shares = explained.reshape(-1, len(starts))
    votes = np.bincount(shares.argmax(axis=0)[shares.max(axis=0) > 0.7], minlength=len(shares))
    down, across = votes.reshape(2, -1)
    if min(down.max(), across.max()) >= _FEWEST_SCROLLS and down.argmax() != across.argmax():
        return None
    cell = int((down + across).argmax())
    is_clear = down[cell] + across[cell] >= max(votes.sum() / 2, _FEWEST_SCROLLS)
    return cell if cell > 2 * _SMALLEST_CELL and is_clear else None


def _where_tiles_repeat(data: Transitions, cell: int) -> Lattice | None:
    """A cut in the wrong place mixes neighbouring tiles, so that a frame has more distinct ones."""
    images = as_images(data.frames[:: len(data.frames) // _FRAMES_FOR_REPEATS + 1], data.spaces)
    height, width = ((side + 1) // cell * cell - cell for side in images.shape[2:])

    @functools.cache
    def distinct(top: int, left: int) -> int:
        part = images[:, :, top : top + height, left : left + width]
        frames = rearrange(part, "n c (row y) (col x) -> n (row col) (c y x)", y=cell, x=cell)
        return sum(len(set(map(bytes, tiles))) for tiles in frames)

    top = left = 0
    for _ in range(2):  # by coordinate descent
        top = int(np.argmin([distinct(each, left) for each in range(cell)]))
        left = int(np.argmin([distinct(top, each) for each in range(cell)]))
    typical = np.median([distinct(each, (3 * each + 1) % cell) for each in range(cell)])
    is_clear = distinct(top, left) < _REPEATS_BELOW * typical
    return Lattice(float(cell), float(top), float(left)) if is_clear else None


def _offset(starts: np.ndarray, ends: np.ndarray, cell: float) -> float:
    """Where the first cell must begin for the changes to be centred in their cells."""
    start = float(np.angle(_phase(starts, cell))) / (2 * np.pi)
    end = float(np.angle(_phase(ends, cell))) / (2 * np.pi)
    gap = (start - end + 0.2) % 1 - 0.2  # between the changes in two neighbouring cells
    offset = (start - gap / 2 + 0.5) % 1 - 0.5
    cells = (len(starts) - 1) / cell
    fills_the_image = abs(cells - round(cells)) < 1e-6
    if fills_the_image and abs(offset) < 0.4:
        return 0.0
    pixels = (offset if offset > -0.15 else offset + 1) * cell
    return float(round(pixels)) if cell.is_integer() else pixels
