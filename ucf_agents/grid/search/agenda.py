"""Subgoal selection with resource counters, by fixed priorities: threats, needs, achievements."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.search.recipes import Cookbook, Recipe
from ucf_agents.grid.search.subgoals import IMPOSSIBLE, Regression, Subgoal
from ucf_agents.grid.search.task import Advice
from ucf_agents.grid.search.ways import NOWHERE
from ucf_agents.rules import engine
from ucf_agents.rules.form import AHEAD, OUTSIDE

_PATIENCE = 6.0  # times the tries that a recipe should need
_WEIGHT_OF_LATER_STEPS = 0.2
_STEPS_FOR_KEEPING_AT_IT = 3
_STEPS_FOR_A_STOCK = 14
_STEPS_FOR_A_REFILL = 0.25  # times the square of what is missing
_NEARLY_OUT = 1
_LAST = 10_000.0


@dataclasses.dataclass(frozen=True, eq=False)
class Agenda:
    """A moment of an episode, with what has been done in it so far."""

    cookbook: Cookbook
    belief: Belief
    done: frozenset[tuple] = frozenset()
    """The achievements that have been done."""
    failures: tuple[Recipe, ...] = ()
    """Each try that came to nothing since its recipe last worked."""
    last_aim: object = None
    experiments: Sequence[Recipe] = ()
    """What an explorer wants tried."""

    def after(self, action: int, belief: Belief) -> "Agenda":
        """The agenda after an action that led to a belief."""
        done, failures = self.done, self.failures
        if recipe := self.recipe_of(action):
            if self.has_effect(action, belief):
                done |= {recipe.achievement}
                failures = tuple(
                    each for each in failures if each.achievement != recipe.achievement
                )
            else:
                failures += (recipe,)
        # Steps that are only gone through again have no choice worked out.
        aim = self._choice[0] if "_choice" in vars(self) else None
        return Agenda(self.cookbook, belief, done, failures, aim)

    def recipe_of(self, action: int) -> Recipe | None:
        """The recipe that an action would use now."""
        rulebook, belief = self.cookbook.rulebook, self.belief
        tried = self.cookbook.tries[belief.pose, action]
        rule, _ = engine.rule_at(rulebook.table, rulebook.world(belief), *belief.cell, tried)
        return self.cookbook.of_rules.get(rule)

    def has_effect(self, action: int, after: Belief) -> bool:
        """Whether an action changed a count, other than as time does, or the tile ahead."""
        counts = Counter(after.carried)
        counts.subtract(self.belief.carried)
        for symbol, change in counts.items():
            is_vital, falls = symbol in self.cookbook.vital, symbol in self.cookbook.falling
            if change > is_vital or (change < 0 and not falls):
                return True
        ahead = self.ahead(action)
        offset = self.cookbook.tries[self.belief.pose, action][["down", "right"]].tolist()
        row, column = np.add(after.cell, offset)
        if any(ahead == symbol for *_, symbol in self.belief.movers):
            gaps = (abs(r - row) + abs(c - column) for r, c, s in after.movers if s == ahead)
            return min(gaps, default=math.inf) > 1
        return _around(after)[1 + offset[0], 1 + offset[1]] not in (ahead, OUTSIDE)

    def ahead(self, action: int) -> int:
        tried = self.cookbook.tries[self.belief.pose, action]
        return int(self._around[1 + tried["down"], 1 + tried["right"]])

    @property
    def subgoal(self) -> Subgoal:
        return self._choice[1]

    @property
    def is_looking(self) -> bool:
        return self.subgoal.action == NOWHERE

    @property
    def is_idle(self) -> bool:
        return not self.path(self.belief)[0]

    def advice(self, belief: Belief) -> Advice:
        actions, _ = self.path(belief)
        # With nowhere to go, it turns about, which may show more.
        action = actions[0] if actions else int(self.cookbook.tries[belief.pose]["verb"].argmin())
        return Advice(action, self.cookbook.rulebook.successors(belief, action)[0].belief, True)

    def path(self, belief: Belief) -> tuple[list[int], np.ndarray]:
        """The first leg. A tile that is dug through counts as one action."""
        if self.subgoal.state == NOWHERE:
            return [], np.array([belief.cell])
        actions, cells = self.regression.ways.path(self.subgoal.state)
        if self.is_looking:
            return actions, cells
        return [*actions, self.subgoal.action], np.vstack([cells, cells[-1]])

    @functools.cached_property
    def regression(self) -> Regression:
        tries = Counter(self.failures)
        given_up = {
            each.achievement for each in tries if tries[each] * each.outcome.chance > _PATIENCE
        }
        return Regression(self.cookbook, self.belief, given_up)

    @functools.cached_property
    def _around(self) -> np.ndarray:
        return _around(self.belief)

    @functools.cached_property
    def _choice(self) -> tuple[object, Subgoal]:
        """The aim and the subgoal. Each kind of aim comes before the next."""
        for kind in (self._fights, self._refills, self._pursuits):
            options = [each for each in kind() if each[2].steps < math.inf]
            if options:
                _, aim, subgoal = min(options, key=self._with_persistence)
                return aim, subgoal
        anything = np.ones(self.cookbook.rulebook.symbol_count)
        return None, self.regression.to_find(anything)

    def _with_persistence(self, option: tuple[float, object, Subgoal]) -> float:
        price, aim, _ = option
        return price - _STEPS_FOR_KEEPING_AT_IT * (aim == self.last_aim)

    def _fights(self) -> Iterator[tuple[float, object, Subgoal]]:
        """Whatever harms the agent, and is about to reach it, is best removed."""
        for enemy in self._enemies:
            for recipe in self.cookbook.recipes:
                if recipe.aheads[enemy] and recipe.outcome.put_at(AHEAD):
                    subgoal = self.regression.to_use(recipe)
                    is_at_it = subgoal.recipe is recipe and subgoal.action != NOWHERE
                    if is_at_it and len(self.regression.ways.path(subgoal.state)[0]) < 2:
                        yield subgoal.steps, recipe.achievement, subgoal

    def _refills(self) -> Iterator[tuple[float, object, Subgoal]]:
        """The emptier a count that life depends on, the further the agent goes for it."""
        for symbol in self.cookbook.necessities:
            missing = self.cookbook.capacities[symbol] - self.regression.counts[symbol]
            subgoal = self.regression.to_get(symbol) if missing else IMPOSSIBLE
            gain = subgoal.recipe.changes.get(symbol, 1) if subgoal.recipe else 1
            worth = max(_STEPS_FOR_A_REFILL * missing**2, 1) * min(missing / gain, 1)
            worth = _LAST if self.regression.counts[symbol] <= _NEARLY_OUT else worth
            subgoal = subgoal.followed_by(subgoal.recipe.outcome.lasts - 1 if subgoal.recipe else 0)
            if subgoal.all_steps <= worth and self._is_safe(subgoal):
                yield subgoal.all_steps + self.regression.counts[symbol], symbol, subgoal

    def _pursuits(self) -> Iterator[tuple[float, object, Subgoal]]:
        """The achievements that still pay, the experiments, and stocking up for them on the way."""
        regression = self.regression
        wanted = [
            each
            for each in self.cookbook.paying
            if not (each.outcome.pays_once and each.achievement in self.done)
            and not self._is_moot(each)
        ]
        for recipe in (*wanted, *self.experiments):
            subgoal = regression.to_use(recipe)
            is_trial = recipe in self.experiments
            is_only_looking = subgoal.recipe is recipe and subgoal.action == NOWHERE
            if self._is_safe(subgoal) and not (is_trial and is_only_looking):
                price = subgoal.steps + _WEIGHT_OF_LATER_STEPS * subgoal.later_steps
                # A trial goes before what uses its means up, and a win after all else.
                yield (
                    price - is_trial + _LAST * bool(recipe.outcome.ending),
                    recipe.achievement,
                    subgoal,
                )
        for symbol, amount in self._stock_for(wanted).items():
            if regression.counts[symbol] < min(amount, self.cookbook.capacities[symbol]):
                subgoal = regression.to_get(symbol)
                if subgoal.all_steps < _STEPS_FOR_A_STOCK:
                    yield subgoal.all_steps, symbol, subgoal

    def _stock_for(self, recipes: list[Recipe]) -> Counter[int]:
        """What some recipes use up, and what it takes to build anew what they need near."""
        by_achievement = {each.achievement: each for each in recipes}.values()
        near = {symbol for each in by_achievement for symbol in each.near}
        builders = [b for symbol in near for b in self.cookbook.builders.get(symbol, [])[:1]]
        stock: Counter[int] = Counter()
        for recipe in (*by_achievement, *builders):
            stock.update(recipe.uses_up)
        return stock

    def _is_moot(self, recipe: Recipe) -> bool:
        """Whether all that it does is to fill counts that are full."""
        tops, counts = self.cookbook.capacities, self.regression.counts
        is_full = [counts[s] >= tops[s] and n > 0 for s, n in recipe.changes.items()]
        return bool(is_full) and all(is_full) and not recipe.outcome.changes_map

    def _is_safe(self, subgoal: Subgoal) -> bool:
        """Nothing that lasts is begun in sight of an enemy."""
        return not (subgoal.recipe and subgoal.recipe.outcome.lasts > 2 and self._enemies)

    @functools.cached_property
    def _enemies(self) -> set[int]:
        return {symbol for *_, symbol in self.belief.movers if symbol in self.cookbook.harms}


def _around(belief: Belief) -> np.ndarray:
    """The nine tiles about the agent."""
    row, column = belief.cell
    if min(row, column) and (np.add(belief.cell, 1) < belief.symbols.shape).all():
        return belief.with_movers()[row - 1 : row + 2, column - 1 : column + 2]
    return np.pad(belief.with_movers(), 1)[row : row + 3, column : column + 3]
