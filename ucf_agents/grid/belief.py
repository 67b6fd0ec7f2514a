"""What is known of a moment: the agent's own part, which is zc, and the map, which is zu."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.seeing.reader import Cell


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
    """The row, the column and the symbol of each thing in sight that moves by itself."""
    start: Cell | None = None
    """The cell in which the episode began, if that is not the agent's own."""
    ends: tuple[bool, ...] = (False,) * 4
    """Whether a view that scrolls has met the world's end at the top, bottom, left and right."""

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
    """The belief after it, in which the things that move by themselves have not moved yet."""
    reward: float
    """Its reward."""
    terminated: bool
    """Whether it ends the episode."""
