"""The transition table of a still map: each outcome of each action in each cell and pose."""

from typing import NamedTuple

import numpy as np
from einops import rearrange
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ucf_agents.core.compiled import compiled
from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.engine import Table, World, agent_at, arrival, resolve
from ucf_agents.rules.form import Ending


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
    rules, cells = _outcomes(table, world, tries, int(np.diff(table.first_outcome).max()))
    most_outcomes = int(np.diff(table.first_outcome)[rules].max())
    poses, actions, _ = rulebook.moves.aim_chances.shape
    of_action = tries["pose"] * actions + tries["action"]
    first_branches = most_outcomes * (np.arange(len(tries)) - of_action.searchsorted(of_action))

    shape = (poses, actions, first_branches.max() + most_outcomes, belief.symbols.size)
    arrivals = np.broadcast_to(np.arange(shape[3], dtype=np.int32), shape).copy()
    next_poses = np.zeros((*shape[:3], 1), np.int32)
    branches = Branches(np.zeros(shape), arrivals, np.zeros(shape, np.int16), next_poses)
    _fill_in(table, tries, rules, cells, first_branches, branches)
    return branches


def risks_of(rulebook: Rulebook, branches: Branches) -> tuple[np.ndarray, np.ndarray]:
    """The chance of losing, and what that costs beside the prize, (poses, actions, cells)."""
    outcomes = rulebook.table.outcomes
    losses = (outcomes["ending"] == Ending.LOSS).take(branches.outcomes)
    stakes = outcomes["stake"].take(branches.outcomes)
    return (branches.chances * losses).sum(axis=2), (branches.chances * stakes).sum(axis=2)


def costs_to(states: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Dijkstra's search back from the goal, where each branch leads to a state at a cost.

    States are numbered pose by pose and row by row. After them come the goal, and a dead end.
    """
    goal = len(states) * states.shape[3]
    by_state = "pose action branch cell -> pose cell (action branch)"
    ends, costs = (rearrange(each, by_state).ravel() for each in (states, costs))
    first_edges = np.arange(goal + 3).clip(max=goal) * (len(ends) // goal)
    # As columns, each state's edges point back at it.
    graph = sparse.csc_array((costs, ends, first_edges.astype(ends.dtype)), (goal + 2,) * 2)
    return np.asarray(dijkstra(graph.tocsr(), indices=goal))


@compiled()
def _outcomes(table: Table, world: World, tries: np.ndarray, most: int) -> tuple:
    """The rule of each try in each cell, and the agent's cell after each of its outcomes."""
    rules = np.zeros((len(tries), world.rows * world.columns), np.int32)
    cells = np.zeros((*rules.shape, most), np.int32)
    for number, tried in enumerate(tries):
        for row, column in np.ndindex(world.rows, world.columns):
            rule, agent, _ = resolve(table, world, agent_at(row, column, tried))
            cell, first = row * world.columns + column, table.first_outcome[rule]
            rules[number, cell] = rule
            for result in range(first, table.first_outcome[rule + 1]):
                cells[number, cell, result - first] = arrival(world, agent, table.outcomes[result])
    return rules, cells


@compiled()
def _fill_in(
    table: Table,
    tries: np.ndarray,
    rules: np.ndarray,
    cells: np.ndarray,
    first_branches: np.ndarray,
    branches: Branches,
) -> None:
    for number, tried in enumerate(tries):
        for cell, rule in enumerate(rules[number]):
            first = table.first_outcome[rule]
            for result in range(first, table.first_outcome[rule + 1]):
                outcome = table.outcomes[result]
                at = (tried.pose, tried.action, first_branches[number] + result - first, cell)
                branches.chances[at] = tried.chance * outcome.chance
                branches.arrivals[at] = cells[number, cell, result - first]
                branches.outcomes[at] = result
                branches.next_poses[at[0], at[1], at[2], 0] = tried.next_pose
