"""Every way in which each action may turn out in each cell, while the map stays as it is."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.moves import HERE, WALK
from ucf_agents.grid.rules.rulebook import About, Belief, Ending, Rulebook
from ucf_agents.grid.seeing.reader import OUTSIDE


class Branches(NamedTuple):
    """Each array is (poses, actions, branches, cells). Cells are numbered row by row."""

    chances: np.ndarray
    arrivals: np.ndarray
    """The cell that the agent is in afterwards."""
    outcomes: np.ndarray
    """The number of the outcome in `OutcomeTable`."""
    next_poses: np.ndarray
    """It is the same in every cell, so its last axis has length 1."""


class OutcomeTable:
    """The rules' outcomes as arrays. Number 0 is that nothing happens."""

    def __init__(self, rulebook: Rulebook) -> None:
        self.outcomes = [rulebook.nothing_happens]
        self.outcomes += [outcome for rule in rulebook.rules for outcome in rule.outcomes]
        counts = [len(rule.outcomes) for rule in rulebook.rules]
        self.firsts = np.cumsum([0, 1, *counts])
        """Where the outcomes of no rule begin, then those of each rule, and where they end."""
        self.chances = np.array([each.chance for each in self.outcomes])
        self.moves = np.array([each.moves for each in self.outcomes])
        self.gains = np.array([rulebook.gain(each) for each in self.outcomes])
        self.endings = np.array([each.ending for each in self.outcomes])
        self.is_wanted = np.array([rulebook.is_wanted(each) for each in self.outcomes])


def branches_of(rulebook: Rulebook, table: OutcomeTable, belief: Belief) -> Branches:
    tries = rulebook.tries
    ways = {(each.verb, each.aim) for of_pose in tries for some in of_pose for each in some}
    rules = {way: _rule_numbers(rulebook, belief, *way) for way in ways}
    counts = np.diff(table.firsts)
    most_outcomes = max(int(counts[numbers].max()) for numbers in rules.values())
    most_tries = max(len(some) for of_pose in tries for some in of_pose)

    cells = np.arange(belief.symbols.size, dtype=np.int32)
    shape = (len(tries), len(tries[0]), most_tries * most_outcomes, len(cells))
    chances = np.zeros(shape)
    arrivals = np.broadcast_to(cells, shape).copy()
    outcomes = np.zeros(shape, np.int16)
    next_poses = np.zeros((*shape[:3], 1), np.int32)
    for pose, action, branch in np.ndindex(shape[:3]):
        try_number, rank = divmod(branch, most_outcomes)
        if try_number >= len(tries[pose][action]):
            continue
        chance, verb, aim, next_pose = tries[pose][action][try_number]
        exists = rank < counts
        outcome_of_rule = np.where(exists, table.firsts[:-1] + rank, 0)
        stride = rulebook.moves.aims[aim] @ [belief.symbols.shape[1], 1]
        at = (pose, action, branch)
        outcomes[at] = outcome_of_rule.take(rules[verb, aim])
        chances[at] = (chance * exists * table.chances[outcome_of_rule]).take(rules[verb, aim])
        arrivals[at] += (stride * table.moves[outcome_of_rule]).take(rules[verb, aim])
        next_poses[at] = next_pose
    # A rule may let the agent step off the map. It is then taken to stay.
    np.copyto(arrivals, cells, where=(arrivals < 0) | (arrivals >= len(cells)))
    return Branches(chances, arrivals, outcomes, next_poses)


def chances_of_losing(table: OutcomeTable, branches: Branches) -> np.ndarray:
    """(poses, actions, cells)"""
    is_loss = table.endings[branches.outcomes] == Ending.LOSS
    return np.asarray((branches.chances * is_loss).sum(axis=2))


def _rule_numbers(rulebook: Rulebook, belief: Belief, verb: int, aim: int) -> np.ndarray:
    """In each cell, the number of the rule that applies, counted from 1, or 0 if none does."""
    offset = rulebook.moves.aims[aim]
    ahead = _shifted(belief.symbols, offset)
    numbers = np.zeros(len(ahead), np.intp)
    for number, rule in reversed(list(enumerate(rulebook.rules, start=1))):
        if rule.verb != verb or (verb, aim) == (WALK, HERE):
            continue
        applies = ahead == rule.ahead
        for about, value in rule.facts:
            if about == About.BEYOND:
                applies &= _shifted(belief.symbols, 2 * offset) == value
            else:
                applies &= value == aim if about == About.AIM else belief.knows(about, value)
        np.putmask(numbers, applies, number)
    return numbers


def _shifted(symbols: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """For each cell, the symbol that lies `offset` from it."""
    rows, columns = symbols.shape
    reach = int(np.abs(offset).max())
    padded = np.full((rows + 2 * reach, columns + 2 * reach), OUTSIDE, symbols.dtype)
    padded[reach : reach + rows, reach : reach + columns] = symbols
    top, left = offset + reach
    return padded[top : top + rows, left : left + columns].ravel()
