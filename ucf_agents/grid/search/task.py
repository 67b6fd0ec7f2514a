"""What a search is asked for, and what it answers."""

from typing import NamedTuple

from ucf_agents.grid.rules.rulebook import Belief, Outcome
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
    """An action of a plan, and how it is meant to turn out."""

    action: int
    aim: int
    next_pose: int
    outcome: Outcome | None
    """It is None where the action is tried to find out."""


class Route(NamedTuple):
    steps: list[Step]
    reachable: bool | None
    """It is None if the search gave up. Steps that do not get there still gather reward."""
    nodes: int = 0
