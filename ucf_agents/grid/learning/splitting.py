"""The predicates and the priors of the decision trees for the agent's actions."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.rules import tree
from ucf_agents.rules.form import (
    AHEAD,
    ANYTHING,
    BEYOND,
    MANY,
    WALK,
    About,
    Does,
    Precondition,
    built_by,
    falling_counts,
)
from ucf_agents.rules.tree import DecisionTree, Leaf, Node

_MOST_COUNTED = 9
_MOST_WALKS = 20
_COST_OF_A_PROVEN_ONE = 0.5
_REBATE_FOR_THE_TILE_AHEAD = 1.0
_SHARE_FOR_A_PRECONDITION = 0.1
_NEEDED_IN = 0.93  # the share of the steps in which something happened


class Labels(NamedTuple):
    """What is to be explained. Each array has a row for each step."""

    outcomes: np.ndarray
    """A number that equal outcomes share."""
    gists: np.ndarray
    """The same, leaving out which symbols the changed tiles get."""
    is_event: np.ndarray
    """Whether anything happened."""


class ActionTree(DecisionTree):
    def __init__(self, evidence: Evidence, proven: Iterable[Precondition] = ()) -> None:
        costs = self._predicates_of(evidence) | dict.fromkeys(proven, _COST_OF_A_PROVEN_ONE)
        super().__init__(evidence.answers, evidence.columns, costs)
        self._evidence = evidence

    def split(self, leaf: Leaf, labels: Labels) -> tuple[list[Leaf], float]:
        self._labels = labels
        self._gists = np.unique(labels.gists[leaf.rows])
        return self.leaves(leaf, labels.outcomes)

    def net_gains(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        rows, asked, answers, outcomes = node
        about, which = self.about[asked], self.which[asked]
        is_last = (about == About.LEFT) & (self.least[asked] == 1)
        is_last &= which == self._evidence.ahead[rows[0]]
        costs = self.costs[asked] - _REBATE_FOR_THE_TILE_AHEAD * is_last
        # The rest of the map may decide whether a box opens, but not what is in it. In small levels
        # the two go together too easily.
        is_at_hand = (about == About.TILE) & (which == BEYOND) | (about == About.CARRIED)
        of_gists = tree.gains(answers, tree.one_hot(self._labels.gists[rows], self._gists))
        may_name = is_at_hand | (about >= About.AIM)
        net = np.where(may_name, tree.gains(answers, outcomes), of_gists) - costs
        net = tree.worthwhile(net, costs, node)
        # Name when something happens, so that in a case that was never seen nothing does.
        when_idle = answers[~self._labels.is_event[rows]]
        is_plain = is_at_hand & ((about == About.TILE) | (self.least[asked] < 2))
        is_enough = is_plain & ~when_idle.any(axis=0) & (net > 0)
        return net * is_enough if len(when_idle) and is_enough.any() else net, costs

    def _predicates_of(self, evidence: Evidence) -> dict[Precondition, float]:
        """Each with its cost in nats."""
        tiles = range(evidence.situations.carried.shape[1] - len(evidence.capacities))
        symbols = [each for each in tiles if each not in evidence.objects.passable]
        things = symbols[1:]
        most = evidence.situations.carried.max(axis=0).clip(max=_MOST_COUNTED)
        tries = evidence.situations.tries
        places = {which for about, which in evidence.columns if about == About.TILE} - {
            AHEAD,
            BEYOND,
        }
        lengths = np.abs(tries["down"]) + np.abs(tries["right"])
        straight = tries["aim"][(lengths == 1) & (tries["verb"] == WALK)]
        walks = np.unique(tries["action"][tries["verb"] == WALK])
        runs_of_actions = itertools.combinations_with_replacement(walks[:_MOST_WALKS], 2)
        costs = [
            *((About.TILE, BEYOND, each, each, 2.0 if each in symbols else 6.0) for each in tiles),
            (About.CARRIED, ANYTHING, 0, 0, 2.1),
            # Where every level has two coins, "none is left" carries over and "it holds two" not.
            *(
                (About.CARRIED, thing, least, MANY, 2.1 if least == 1 else 4.6)
                for thing in range(1, len(most))
                for least in range(1, most[thing] + 1)
            ),
            *((About.AIM, 0, aim, aim, 3.5) for aim in np.unique(tries["aim"])),
            (About.AIM, 0, straight.min(initial=MANY), straight.max(initial=0), 3.0),
            *(
                (About.LEFT, each, left, left, 4 + left / 2)
                for each in tiles[1:]
                for left in (0, 1)
            ),
            *((About.ACTION, 0, first, last, 5.0) for first, last in runs_of_actions),
            *((About.NEAR, thing, 1, MANY, 7.0) for thing in things),
            *((About.TILE, place, each, each, 8.0) for place in sorted(places) for each in things),
        ]
        return _as_conditions(costs) | tree.ON_THE_CLOCK


class RecipeTree(ActionTree):
    """A recipe needs all of its preconditions, which are things in hand and built things nearby."""

    def net_gains(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        rows, asked, answers, outcomes = node
        net, costs = DecisionTree.net_gains(self, node)
        is_event = self._labels.is_event[rows]
        net *= answers[is_event].sum(axis=0) > _NEEDED_IN * is_event.sum()
        # Counts are never misread, so one gain without a thing shows that it is not needed.
        had_always = answers[self._evidence.has(Does.COUNT)[rows]].all(axis=0)
        net *= had_always | (self.about[asked] != About.CARRIED)
        unexplained = -tree.log_likelihood(outcomes.sum(axis=0))
        return net * (net > _SHARE_FOR_A_PRECONDITION * unexplained), costs

    def _predicates_of(self, evidence: Evidence) -> dict[Precondition, float]:
        # A tool is a likelier precondition than a material that merely happened to be in hand.
        counted = [each for own in evidence.effect_lists for each in own if each.does == Does.COUNT]
        spent = {symbol for _, symbol, amount in counted if amount < 0}
        falling = falling_counts(evidence.other_rules)
        costs = [
            (About.CARRIED, symbol, least, MANY, 2.1 + (symbol in spent) + 3 * (least > 1))
            for symbol, top in evidence.capacities.items()
            if symbol not in falling
            for least in range(1, top + 1)
        ]
        built = {symbol for effects in evidence.effect_lists if (symbol := built_by(effects))}
        costs += [(About.NEAR, symbol, 1, MANY, 2.0) for symbol in sorted(built)]
        costs += [(About.CARRIED, symbol, 1, MANY, 6.0) for symbol in sorted(falling)]
        return _as_conditions(costs)


def _as_conditions(costs: Iterable[tuple]) -> dict[Precondition, float]:
    return {Precondition(*map(int, condition)): cost for *condition, cost in costs}
