"""What a search is asked for, and what it answers."""

from typing import Any, NamedTuple

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.seeing.reader import Cell


class Task(NamedTuple):
    """With no cell to reach, the task is to get the most reward."""

    cell: Cell | None = None
    whole_map: bytes | None = None
    """The symbols that the map must then have."""
    avoided: tuple[Cell, ...] = ()


class Advice(NamedTuple):
    action: int
    expected: Belief
    """What the action is meant to lead to."""
    reachable: bool | None
    """Whether the task can be done. It is None if the search gave up."""


class Step(NamedTuple):
    """A try of a plan, and the numbers of the outcome and the cell that it is meant to lead to."""

    tried: Any
    outcome: int
    arrival: int


class Route(NamedTuple):
    steps: list[Step]
    reachable: bool | None
    """It is None if the search gave up. Steps that do not get there still gather reward."""
    nodes: int = 0
    is_to_find_out: bool = False
    """Whether it leads to something that has not been seen or tried."""
    avoided: tuple[int, ...] = ()
    """The numbers of the cells that it keeps out of."""
