"""Every way in which each action may turn out in each cell, while the map stays as it is."""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rules.engine import Table, World, arrival, first_rule
from ucf_agents.grid.rules.form import Ending
from ucf_agents.grid.rules.rulebook import Rulebook


class Branches(NamedTuple):
    """Each array is (poses, actions, branches, cells). Cells are numbered row by row."""

    chances: np.ndarray
    arrivals: np.ndarray
    """The cell that the agent is in afterwards."""
    outcomes: np.ndarray
    """The number of the outcome among the rulebook's."""
    next_poses: np.ndarray
    """It is the same in every cell, so its last axis has length 1."""


def branches_of(rulebook: Rulebook, belief: Belief) -> Branches:
    table = rulebook.table
    tries = rulebook.tries
    world = rulebook.world(belief)
    rules = _rules(table, world, tries)
    most_outcomes = int(np.diff(table.first_outcome)[rules].max())
    poses, actions, _ = rulebook.moves.aim_chances.shape
    of_action = tries["pose"] * actions + tries["action"]
    first_branches = most_outcomes * (np.arange(len(tries)) - of_action.searchsorted(of_action))

    shape = (poses, actions, first_branches.max() + most_outcomes, belief.symbols.size)
    arrivals = np.broadcast_to(np.arange(shape[3], dtype=np.int32), shape).copy()
    next_poses = np.zeros((*shape[:3], 1), np.int32)
    branches = Branches(np.zeros(shape), arrivals, np.zeros(shape, np.int16), next_poses)
    _fill_in(table, world, tries, rules, first_branches, branches)
    return branches


def risks_of(rulebook: Rulebook, branches: Branches) -> tuple[np.ndarray, np.ndarray]:
    """The chance of losing, and what that costs beside the prize, (poses, actions, cells)."""
    outcomes = rulebook.table.outcomes
    losses = (outcomes["ending"] == Ending.LOSS).take(branches.outcomes)
    stakes = outcomes["stake"].take(branches.outcomes)
    return (branches.chances * losses).sum(axis=2), (branches.chances * stakes).sum(axis=2)


@compiled()
def _rules(table: Table, world: World, tries: np.ndarray) -> np.ndarray:
    rules = np.zeros((len(tries), world.rows * world.columns), np.int32)
    for number, tried in enumerate(tries):
        for row, column in np.ndindex(world.rows, world.columns):
            rule = first_rule(table.conditions, world, row, column, tried)
            rules[number, row * world.columns + column] = rule
    return rules


@compiled()
def _fill_in(
    table: Table,
    world: World,
    tries: np.ndarray,
    rules: np.ndarray,
    first_branches: np.ndarray,
    branches: Branches,
) -> None:
    for number, tried in enumerate(tries):
        for cell, rule in enumerate(rules[number]):
            row, column = divmod(cell, world.columns)
            first = table.first_outcome[rule]
            for result in range(first, table.first_outcome[rule + 1]):
                outcome = table.outcomes[result]
                at = (tried.pose, tried.action, first_branches[number] + result - first, cell)
                branches.chances[at] = tried.chance * outcome.chance
                branches.arrivals[at] = arrival(world, row, column, tried, outcome)
                branches.outcomes[at] = result
                branches.next_poses[at[0], at[1], at[2], 0] = tried.next_pose
