"""The belief state: the agent's cell, pose and inventory, which are zc, and the map, zu."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.seeing.reader import Cell
from ucf_agents.rules.form import NOT_YET
from ucf_agents.rules.ticks import GONE, OBJECT


class Belief(NamedTuple):
    """All that the rules need to know of a moment, also what no frame shows."""

    symbols: np.ndarray
    """The map, (rows, columns), with 0 for a cell that has not been seen.

    Under the agent, and under a thing that moves by itself, it has what they stand on.
    """
    cell: Cell
    """The agent's row and column."""
    pose: int
    """The number of the agent's pose."""
    carried: tuple[int, ...] = ()
    """The symbols that the agent carries, in rising order."""
    movers: tuple[tuple[int, int, int], ...] = ()
    """The row, the column and the symbol of each object that acts by itself, seen or tracked."""
    start: Cell | None = None
    """The cell in which the episode began, if that is not the agent's own."""
    ends: tuple[bool, ...] = (False,) * 4
    """Whether a view that scrolls has met the world's end at the top, bottom, left and right."""
    motions: tuple[tuple[int, int, int], ...] = ()
    """For each of the movers, if known: its heading, its timer, and above 0 if it is hidden."""
    clock: int = 0
    """The steps of the episode so far, as far as the rules tell them apart."""

    @property
    def place(self) -> int:
        """The number of the agent's cell, counted row by row."""
        return int(self.cell[0] * self.symbols.shape[1] + self.cell[1])

    def frozen(self) -> "Belief":
        """With the movers as tiles that stand still."""
        return self._replace(symbols=self.with_movers(), movers=(), motions=())

    def objects(self) -> np.ndarray:
        """The movers as the compiled rules take them."""
        columns = self.symbols.shape[1]
        is_known = len(self.motions) == len(self.movers)
        motions = self.motions if is_known else [(0, NOT_YET, 0)] * len(self.movers)
        pairs = zip(self.movers, motions, strict=True)
        return np.array([(r * columns + c, kind, *own, 1) for (r, c, kind), own in pairs], OBJECT)

    def with_objects(self, objects: np.ndarray) -> "Belief":
        kept = [each for each in objects.tolist() if each[1] != GONE]
        movers = tuple((*divmod(cell, self.symbols.shape[1]), kind) for cell, kind, *_ in kept)
        return self._replace(movers=movers, motions=tuple(each[2:5] for each in kept))

    def has_map(self, symbols: np.ndarray) -> bool:
        own = self.symbols
        return own is symbols or (own.shape == symbols.shape and own.tobytes() == symbols.tobytes())

    def has_news_for(self, expected: "Belief") -> bool:
        return self.ends != expected.ends or not self.has_map(expected.symbols)

    def with_movers(self) -> np.ndarray:
        """The map, with each thing that moves by itself where it is now."""
        symbols = self.symbols.copy() if self.movers else self.symbols
        for row, column, symbol in self.movers:
            symbols[row, column] = symbol
        return symbols


class Successor(NamedTuple):
    """One way in which an action may turn out."""

    chance: float
    """How likely it is."""
    belief: Belief
    """The belief after it. An object that may go several ways has gone the likeliest."""
    reward: float
    """Its reward."""
    terminated: bool
    """Whether it ends the episode."""
