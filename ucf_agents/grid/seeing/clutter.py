"""Masks for the pixels that say nothing of their cell: text, and the neighbours' blur."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from einops import reduce, repeat
from scipy.ndimage import binary_propagation

from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.seeing.lattice import Box, Lattice, as_images, pixel_indices
from ucf_agents.grid.seeing.reader import as_levels

_SAMPLED_VALUES = 2**23
_COMPARED_STEPS = 400
_BUSY_ABOVE = 0.3  # the share of the steps in which a pixel changes
_LARGEST_DIGIT = 0.04  # as a share of the frame
_FEWEST_DIGITS = 8
_INK_ABOVE = 1.0  # in levels
_IN_LINE = ((0, 0, 0), (1, 1, 1), (0, 0, 0))
_WIDEST_BLUR = 3  # in pixels, which Lanczos's filter has
_FAINT_BELOW = 20.0  # in levels
_MOST_BLURRED_TILES = 2000


def last_digit(data: Transitions) -> Box | None:
    """A small box that changes at most steps, and in many ways, as a step counter does."""
    starts = data.frame_index[:_COMPARED_STEPS]
    now, after = (as_images(data.frames[starts + n], data.spaces) for n in (0, 1))
    changes = functools.reduce(np.logical_or, (now != after).swapaxes(0, 1))
    rates = changes.mean(axis=0)
    places = np.argwhere(rates > _BUSY_ABOVE)
    if not len(places):
        return None
    from_busiest = np.abs(places - np.unravel_index(rates.argmax(), rates.shape)).max(axis=1)
    places = places[from_busiest <= max(rates.shape) * np.sqrt(_LARGEST_DIGIT) / 2]
    if 2 * len(places) < len(from_busiest):
        return None
    (top, left), (bottom, right) = places.min(axis=0).tolist(), (places.max(axis=0) + 1).tolist()
    is_small = (bottom - top) * (right - left) < _LARGEST_DIGIT * changes[0].size
    mostly_changes = changes[:, top:bottom, left:right].any(axis=(1, 2)).mean() > 0.6
    has_digits = len(set(map(bytes, now[..., top:bottom, left:right]))) >= _FEWEST_DIGITS
    return (top, left, bottom, right) if is_small and mostly_changes and has_digits else None


def around_counter(data: Transitions) -> list[Box]:
    """A box that holds all the digits of a step counter, if there is one."""
    if not (digit := last_digit(data)):
        return []
    top, left, bottom, right = digit
    room = 2 * (bottom - top)
    return [(max(top - 2, 0), max(left - room, 0), bottom + 2, right + room)]


def covered_values(data: Transitions, lattice: Lattice, boxes: Sequence[Box]) -> np.ndarray | None:
    """Which values of each cell lie in some boxes or under a step counter, if any do."""
    covered = _within(boxes, data, lattice)
    if digit := last_digit(data):
        covered |= _text_around(_within([digit], data, lattice).max(axis=2), data, lattice)
    if covered.any(axis=2).all():
        raise ValueError("ignore reaches into every cell. Give the box around the text alone.")
    return covered if covered.any() else None


def without_bleeding(data: Transitions, lattice: Lattice, boxes: Sequence[Box]) -> Lattice:
    """With an inset, if that removes the many faint differences which resampling makes."""
    covered = covered_values(data, lattice, boxes)
    frames = data.frames[:: data.frames.size // _SAMPLED_VALUES + 1]

    def tiles_by(own: Lattice) -> np.ndarray:
        tiles = own.tiles(frames, data.spaces)
        shown = tiles if covered is None else tiles[:, ~covered.any(axis=2)]
        return shown.reshape(-1, tiles.shape[3])

    whole = tiles_by(lattice)
    distinct = list({bytes(tile): number for number, tile in enumerate(whole)}.values())
    levels = as_levels(whole[distinct[:_MOST_BLURRED_TILES]], data.spaces.scaled_to(frames))
    best, fewest = lattice, 0.8 * len(distinct) * (len(distinct) <= _MOST_BLURRED_TILES)
    for inset in range(1, min(int(min(lattice.cell, lattice.width) / 4), _WIDEST_BLUR) + 1):
        narrower = dataclasses.replace(lattice, inset=float(inset))
        alike = defaultdict(list)
        for tile, own in zip(tiles_by(narrower)[distinct], levels, strict=False):
            alike[bytes(tile)].append(own)
        # An open door differs from floor only at its edge too, but not faintly.
        spreads = (np.sqrt(np.square(np.ptp(own, axis=0)).mean()) for own in alike.values())
        if len(alike) <= fewest and max(spreads) < _FAINT_BELOW:
            best, fewest = narrower, len(alike)
    return best


def _within(boxes: Sequence[Box], data: Transitions, lattice: Lattice) -> np.ndarray:
    frame = np.zeros((1, *data.spaces.shape), bool)
    for top, left, bottom, right in boxes:
        as_images(frame, data.spaces)[..., top:bottom, left:right] = True
    return np.asarray(frame.ravel()[pixel_indices(lattice, data.spaces)])


def _text_around(is_digit: np.ndarray, data: Transitions, lattice: Lattice) -> np.ndarray:
    """A line of text goes on for as long as its cells have tiles that no other cell shows."""
    values = pixel_indices(lattice, data.spaces)
    frames = data.frames[: _SAMPLED_VALUES // values.size + _COMPARED_STEPS]
    tiles = lattice.tiles(frames, data.spaces)
    covered = np.zeros(values.shape, bool)
    cells_of = defaultdict(set)
    for place in np.ndindex(tiles.shape[:3]):
        cells_of[bytes(tiles[place])].add(place[1:])
    own_tiles = defaultdict(list)
    for tile, cells in cells_of.items():
        own_tiles[min(cells) if len(cells) == 1 else None].append(np.frombuffer(tile, tiles.dtype))
    counts = np.reshape(
        [len(own_tiles[cell]) for cell in np.ndindex(is_digit.shape)], is_digit.shape
    )
    is_digit &= (counts > 0) & bool(own_tiles[None])
    spaces = data.spaces.scaled_to(tiles)
    for row, column in np.argwhere(binary_propagation(is_digit, _IN_LINE, counts > 0)).tolist():
        own, shared = (as_levels(np.array(own_tiles[n]), spaces) for n in ((row, column), None))
        differences = np.abs(own[:, None] - shared) > _INK_ABOVE
        ink = differences[np.arange(len(own)), differences.sum(axis=2).argmin(axis=1)].any(axis=0)
        covered[row, column] = ink
    side = lattice.samples
    text = reduce(covered, "row col (c y x) -> (row y) (col x)", "max", y=side, x=side)
    for _ in range(side // 2):  # room for another digit
        text[:, 1:] |= text[:, :-1]
    channels = values.shape[2] // side**2
    return repeat(text, "(row y) (col x) -> row col (c y x)", y=side, x=side, c=channels)
