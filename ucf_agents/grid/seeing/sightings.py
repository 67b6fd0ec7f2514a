"""A dataset's frames as localised views, which the rules are learned from."""

import dataclasses
import functools
import itertools
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.steps import Steps
from ucf_agents.rules.form import AGENT, OUTSIDE
from ucf_agents.rules.situations import Situations

UNKNOWN = -1

SHIFTS = np.array(sorted(itertools.product((0, -1, 1, -2, 2), repeat=2), key=np.linalg.norm))
"""Every (down, right) of up to two cells along each axis. The shortest come first."""

_STEPS_OF_HINDSIGHT = 8
_STEPS_AT_ONCE = 2048
_FRAMES_FOR_COOCCURRENCE = 3000
_COOCCURRENCE_AT = 3  # cells
_WRAPS_ABOVE = 0.03  # the share of the steps at an edge that come out at the other


class Changes(NamedTuple):
    """A row for each tile that was seen to change."""

    when: np.ndarray
    cells: np.ndarray
    old: np.ndarray
    new: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Sightings:
    maps: np.ndarray
    """All that is known by each frame, (frames, rows, columns). The agent's cell means nothing."""
    in_sight: np.ndarray
    """The same, with OUTSIDE wherever a change from the last frame would mean nothing."""
    places: np.ndarray
    """The agent's row and column, (frames, 2)."""
    prototypes: np.ndarray
    """The agent's prototype in each frame, or UNKNOWN where it is not seen. Or else its heading."""
    wraps: tuple[bool, bool] = (False, False)
    misfits: np.ndarray | int = 0
    """How many tiles of each frame went against the map so far, where the view moves."""
    shown: np.ndarray | None = None
    """If anything moves by itself, `in_sight` with those things in it."""

    @functools.cached_property
    def wrapping(self) -> np.ndarray:
        return wrapping_of(self.maps, self.wraps)

    def wrapped(self, frames: np.ndarray, cells: np.ndarray) -> np.ndarray:
        if not any(self.wraps):
            return cells
        firsts, sizes = self.wrapping[frames, ::2], self.wrapping[frames, 1::2]
        return np.where(sizes > 0, firsts + (cells - firsts) % sizes.clip(1), cells)

    def at(self, frames: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The symbols in some cells, (..., 2), of some frames, (...)."""
        cells = self.wrapped(frames, cells)
        on_grid = cells.clip(0, np.subtract(self.maps.shape[1:], 1))
        symbols = self.maps[frames, on_grid[..., 0], on_grid[..., 1]]
        return np.where((cells == on_grid).all(axis=-1), symbols, OUTSIDE).astype(np.int64)

    def offsets(self, frames: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The shortest way from the agent to a cell in each of some frames."""
        offsets = cells - self.places[frames]
        sizes = self.wrapping[frames, 1::2]
        return np.where(sizes > 0, (offsets + sizes // 2) % sizes.clip(1) - sizes // 2, offsets)

    def shifts(self, steps: Steps) -> np.ndarray:
        """How far the agent went in each step, (steps, 2)."""
        return self.offsets(steps.before, self.places[steps.after])

    def changes(self, steps: Steps) -> Changes:
        """Of the cells that are in sight before and after, and that the agent does not hide."""
        parts = []
        for first in range(0, len(steps), _STEPS_AT_ONCE):
            before, after = (each[first:][:_STEPS_AT_ONCE] for each in (steps.before, steps.after))
            old, new = self.in_sight[before], self.in_sight[after]
            differs = (old != new) & (old != OUTSIDE) & (new != OUTSIDE)
            for frames in (before, after):
                differs[np.arange(len(frames)), *self.places[frames].T] = False
            at = np.unravel_index(np.flatnonzero(differs), differs.shape)
            parts.append((first + at[0], np.stack(at[1:], axis=1), old[at], new[at]))
        return Changes(*(np.concatenate(each).astype(int) for each in zip(*parts, strict=True)))

    def grounds(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """What the agent stands on before and after each step, as it shows once it has left."""
        moved = self.shifts(steps).any(axis=1)
        arrives = steps.starts | np.roll(moved, 1)
        stay = arrives.cumsum() - 1
        leaves = np.flatnonzero(
            moved & ~steps.terminated & (self.prototypes[steps.before] != UNKNOWN)
        )
        uncovered = np.full(stay[-1] + 1, UNKNOWN)
        episodes = steps.starts.cumsum()
        for wait in range(_STEPS_OF_HINDSIGHT):  # what lies behind the agent may be out of sight
            later = np.minimum(leaves + wait, len(steps) - 1)
            cells = self.places[steps.before[leaves]]
            symbols = self.in_sight[steps.after[later], *cells.T]
            may_show = (episodes[later] == episodes[leaves]) & ~steps.terminated[later]
            may_show &= (self.places[steps.after[later]] != cells).any(axis=1)
            shows = may_show & (symbols != OUTSIDE)
            uncovered[stay[leaves[shows]]] = symbols[shows]
            leaves = leaves[may_show & ~shows]
        before = uncovered[stay]
        is_last = np.roll(steps.starts, -1)
        arrived_on = np.where(is_last, UNKNOWN, np.roll(before, -1))
        return before, np.where(moved, arrived_on, before)

    def entered(self, steps: Steps) -> np.ndarray:
        """For each step, what the agent's cell showed before it got there, or OUTSIDE."""
        arrives = steps.starts | np.roll(self.shifts(steps).any(axis=1), 1)
        firsts = np.maximum.accumulate(np.arange(len(steps)) * arrives)
        symbols = self.at(steps.before[firsts - 1], self.places[steps.before])
        return np.where(steps.starts[firsts], OUTSIDE, symbols)

    def renamed(self, symbol_of: np.ndarray) -> "Sightings":
        maps = symbol_of[self.maps]
        in_sight = maps if self.in_sight is self.maps else symbol_of[self.in_sight]
        shown = None if self.shown is None else symbol_of[self.shown]
        return dataclasses.replace(self, maps=maps, in_sight=in_sight, shown=shown)

    def situations(
        self, steps: Steps, tries: np.ndarray, grounds: np.ndarray, symbol_count: int
    ) -> Situations:
        """In them nothing is carried yet, and no push is passed on."""
        frames = steps.before
        carried = np.zeros((len(steps), symbol_count), np.int64)
        of_steps = (frames, self.wrapping[frames], self.places[frames], grounds, carried)
        return Situations(self.maps, np.zeros(AGENT + 1, bool), *of_steps, steps.clocks, tries)

    def with_wraps(self, steps: Steps) -> "Sightings":
        """An axis wraps if the agent often goes from one of its ends straight to the other."""
        bounds = wrapping_of(self.maps, (True, True))[steps.before]
        firsts, sizes = bounds[:, ::2], bounds[:, 1::2]
        is_read = (self.prototypes[steps.after] != UNKNOWN) & ~steps.terminated
        places = self.places[steps.before]
        at_an_end = (places == firsts) | (places == firsts + sizes - 1)
        lengths = np.abs(self.shifts(steps))
        crosses = (lengths == sizes - 1) & (lengths[:, ::-1] == 0) & (sizes > 3)
        least = np.maximum(_WRAPS_ABOVE * at_an_end[is_read].sum(axis=0), 2)
        down, across = (crosses[is_read].sum(axis=0) > least).tolist()
        return dataclasses.replace(self, wraps=(down, across))


def wrapping_of(maps: np.ndarray, wraps: tuple[bool, bool]) -> np.ndarray:
    """The top and height, and the left and width, of each map along the axes that wrap."""
    wrapping = np.zeros((len(maps), 4), np.int64)
    for axis in np.flatnonzero(wraps).tolist():
        is_map = maps.any(axis=2 - axis)
        wrapping[:, 2 * axis] = is_map.argmax(axis=1)
        wrapping[:, 2 * axis + 1] = is_map.sum(axis=1)
    return wrapping


def cooccurrence_of(seen: Sightings, symbol_count: int) -> np.ndarray:
    """For each symbol, the share of each other one among the tiles a few cells away from it."""
    maps = seen.maps[:: len(seen.maps) // _FRAMES_FOR_COOCCURRENCE + 1].astype(np.int32)
    counts = np.zeros((symbol_count, symbol_count))
    for laid in (maps, maps.swapaxes(1, 2)):
        pairs = laid[:, _COOCCURRENCE_AT:] * symbol_count + laid[:, :-_COOCCURRENCE_AT]
        counts += np.bincount(pairs.ravel(), minlength=counts.size).reshape(counts.shape)
    counts = counts + counts.T
    counts[OUTSIDE] = counts[:, OUTSIDE] = 0
    # What is seldom seen says little about its company.
    return np.asarray(counts / (counts.sum(axis=1, keepdims=True) + _FRAMES_FOR_COOCCURRENCE / 10))


def commonest(groups: np.ndarray, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The commonest known value in each group. `otherwise` is that of each group that has none."""
    is_known = (groups != UNKNOWN) & (values != UNKNOWN)
    counts = np.zeros((len(otherwise), values.max(initial=0) + 1), int)
    np.add.at(counts, (groups[is_known], values[is_known]), 1)
    return np.where(counts.any(axis=1), counts.argmax(axis=1), otherwise)
