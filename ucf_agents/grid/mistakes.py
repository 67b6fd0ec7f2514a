"""One step that a model got wrong, kept so that a failed check can be looked at."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.seeing.reader import Cell


class Mistake(NamedTuple):
    """The maps before and after a step, as symbols, with the agent's cell in each."""

    before: np.ndarray
    after: np.ndarray
    cell: Cell
    next_cell: Cell
    words: str
