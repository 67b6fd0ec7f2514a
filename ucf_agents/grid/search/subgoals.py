"""Goal regression: working backwards from a recipe to the first subgoal."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.search.recipes import Cookbook, Recipe
from ucf_agents.grid.search.ways import NOWHERE, Ways

_STEPS_FOR_ONE_MORE = 4  # of a count, once the agent is where it comes from
_NEW_TILES_A_STEP = 3  # fewer than come into sight, since things of a kind lie together
_LONGEST_SEARCH = 200  # steps


class Subgoal(NamedTuple):
    """The first leg of the way to some recipe."""

    steps: float
    """Those of this leg."""
    later_steps: float = 0.0
    """A guess at all the others."""
    state: int = NOWHERE
    action: int = NOWHERE
    """What to do in that state. With none, the leg is to look for something."""
    recipe: Recipe | None = None
    """The one that this leg uses, or looks for a place to use."""

    @property
    def all_steps(self) -> float:
        return self.steps + self.later_steps

    def followed_by(self, steps: float) -> "Subgoal":
        return self._replace(later_steps=self.later_steps + steps)


IMPOSSIBLE = Subgoal(math.inf)


def quickest(subgoals: Iterable[Subgoal]) -> Subgoal:
    return min(subgoals, key=lambda each: each.all_steps, default=IMPOSSIBLE)


class Regression:
    """All that can be set about from one belief."""

    def __init__(self, cookbook: Cookbook, belief: Belief, given_up: set[tuple]) -> None:
        """`given_up` are the achievements that failed too often to count on them."""
        self.counts = Counter(belief.carried)
        terrain = cookbook.terrain(self.counts)
        self.ways = Ways(cookbook.rulebook, belief, terrain, cookbook.tries)
        self._cookbook = cookbook
        self._given_up = given_up
        self._for_counts: dict[int, Subgoal] = {}
        self._legs: dict[tuple, Subgoal] = {}

    def to_use(self, recipe: Recipe) -> Subgoal:
        """What must be near is either gone to or built, whichever is quicker."""
        if recipe.achievement in self._given_up:
            return IMPOSSIBLE
        choices = [
            [None] * bool(self.ways.is_on_map[symbol]) + self._cookbook.builders.get(symbol, [])
            for symbol in recipe.near
        ]
        return quickest(self._with(recipe, chosen) for chosen in itertools.product(*choices))

    def to_get(self, symbol: int) -> Subgoal:
        """For one more of a count."""
        if symbol not in self._for_counts:
            self._for_counts[symbol] = IMPOSSIBLE  # nothing may need itself
            self._for_counts[symbol] = quickest(map(self.to_use, self._cookbook.makers[symbol]))
        return self._for_counts[symbol]

    def to_find(self, symbols: np.ndarray) -> Subgoal:
        """Go where unseen cells are near, beside what these symbols were seen with before."""
        states, around = self.ways.frontier
        if not len(states):
            return IMPOSSIBLE
        shares = around @ (self._cookbook.rulebook.cooccurrence @ symbols)
        searches = 1 / (_NEW_TILES_A_STEP * shares + 1 / _LONGEST_SEARCH)
        steps = self.ways.costs[states] + searches
        return Subgoal(float(steps.min()), 0.0, int(states[steps.argmin()]))

    def _with(self, recipe: Recipe, builders: tuple[Recipe | None, ...]) -> Subgoal:
        """`builders` has an entry for each thing that must be near, and None if that is there."""
        to_build = [each for each in builders if each]
        if any(each.achievement in self._given_up or each.near for each in to_build):
            return IMPOSSIBLE
        needs = dict(recipe.needs)
        used_up = 0
        for builder in to_build:
            for symbol, least in builder.needs.items():
                spent = builder.uses_up.get(symbol, 0)
                needs[symbol] = max(needs.get(symbol, 0) + spent, least)
                used_up += spent
        there = tuple(s for s, builder in zip(recipe.near, builders, strict=True) if not builder)
        lacking = {
            s: least - self.counts[s] for s, least in needs.items() if least > self.counts[s]
        }
        if any(needs[symbol] > self._cookbook.capacities[symbol] for symbol in lacking):
            return IMPOSSIBLE
        gathering = [
            self.to_get(symbol).followed_by(_STEPS_FOR_ONE_MORE * (amount - 1))
            for symbol, amount in lacking.items()
        ]
        total = sum(each.all_steps for each in gathering)
        if math.isinf(total):
            return IMPOSSIBLE
        last = self._leg(to_build[0] if to_build else recipe, there)
        last = last.followed_by(2 * len(to_build) + _STEPS_FOR_ONE_MORE * used_up)
        first = min(gathering, key=lambda each: each.steps, default=last)
        total += last.all_steps
        return first._replace(later_steps=total - first.steps) if total < math.inf else IMPOSSIBLE

    def _leg(self, recipe: Recipe, near: tuple[int, ...]) -> Subgoal:
        """To where a recipe can be used, or to look for such a place, if that is likely quicker."""
        if (recipe, near) not in self._legs:
            state, action = NOWHERE, NOWHERE
            if (recipe.aheads & self.ways.is_on_map).any():
                state, action = self.ways.to_try(
                    recipe.verb, self._cookbook.places_for(recipe, near)
                )
            leg = IMPOSSIBLE
            if state != NOWHERE:
                doing = 1 / recipe.outcome.chance
                leg = Subgoal(self.ways.costs[state] + 1.0, doing - 1, state, action)
            if not near and leg.steps > 2 * _STEPS_FOR_ONE_MORE:
                looking = self.to_find(recipe.aheads)
                leg = looking if 2 * looking.steps < leg.steps else leg
            self._legs[recipe, near] = leg._replace(recipe=recipe)
        return self._legs[recipe, near]
