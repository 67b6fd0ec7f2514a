"""The frames of a dataset as they were read, for the rules to be learned from."""

import itertools
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.seeing.reader import OUTSIDE
from ucf_agents.grid.steps import Steps

UNKNOWN = -1

SHIFTS = np.array(list(itertools.product((0, -1, 1, -2, 2), repeat=2)))
"""Every (down, right) of up to two cells along each axis. The first is no shift."""


class Sightings(NamedTuple):
    symbols: np.ndarray
    """(frames, rows, columns). That of the agent's own cell means nothing."""
    places: np.ndarray
    """The agent's row and column, (frames, 2)."""
    looks: np.ndarray
    """The agent's look in each frame, or UNKNOWN where it is not seen."""

    def at(self, frames: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The symbols in some cells, (..., 2), of some frames, (...)."""
        on_grid = cells.clip(0, np.subtract(self.symbols.shape[1:], 1))
        symbols = self.symbols[frames, on_grid[..., 0], on_grid[..., 1]]
        return np.where((cells == on_grid).all(axis=-1), symbols, OUTSIDE).astype(np.int64)

    def shifts(self, steps: Steps) -> np.ndarray:
        """How far the agent went in each step, (steps, 2)."""
        return np.asarray(self.places[steps.after] - self.places[steps.before])

    def changes(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """The step and the cell of each change, leaving out the cells that the agent hides."""
        differs = self.symbols[steps.before] != self.symbols[steps.after]
        for frames in (steps.before, steps.after):
            differs[np.arange(len(steps)), *self.places[frames].T] = False
        changes = np.stack(np.unravel_index(np.flatnonzero(differs), differs.shape), axis=1)
        return changes[:, 0], changes[:, 1:]

    def grounds(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """What the agent stands on before and after each step, as it shows once it has left."""
        moved = self.shifts(steps).any(axis=1)
        arrives = steps.starts | np.roll(moved, 1)
        stay = arrives.cumsum() - 1
        leaves = moved & ~steps.terminated & (self.looks[steps.before] != UNKNOWN)
        uncovered = np.full(stay[-1] + 1, UNKNOWN)
        uncovered[stay[leaves]] = self.at(steps.after[leaves], self.places[steps.before[leaves]])
        before = uncovered[stay]
        is_last = np.roll(steps.starts, -1)
        arrived_on = np.where(is_last, UNKNOWN, np.roll(before, -1))
        return before, np.where(moved, arrived_on, before)


def commonest(groups: np.ndarray, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The commonest known value in each group. `otherwise` is that of each group that has none."""
    is_known = (groups != UNKNOWN) & (values != UNKNOWN)
    counts = np.zeros((len(otherwise), values.max(initial=0) + 1), int)
    np.add.at(counts, (groups[is_known], values[is_known]), 1)
    return np.where(counts.any(axis=1), counts.argmax(axis=1), otherwise)
