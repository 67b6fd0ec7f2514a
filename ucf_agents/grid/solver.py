"""Choosing the search that suits a map, and keeping what it found."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.rules.rulebook import NOTHING, About, Belief, Rulebook, changes_the_map
from ucf_agents.grid.search.branches import OutcomeTable
from ucf_agents.grid.search.still import Solution
from ucf_agents.grid.search.task import Advice, Route, Task

if TYPE_CHECKING:
    from ucf_agents.grid.search.best_first import BestFirst

_KEPT_BYTES = 2**28
_KEPT_PLANS = 4096


class Course:
    """A route through a map that changes, and how far along it the agent is."""

    def __init__(self, rulebook: Rulebook, route: Route, position: int = 0) -> None:
        self._rulebook = rulebook
        self._route = route
        self._position = position

    def advice(self, belief: Belief) -> Advice:
        if self._position >= len(self._route.steps):
            return self._waiting(belief)
        action, aim, next_pose, outcome = self._route.steps[self._position]
        outcome = outcome or self._rulebook.nothing_happens
        expected = self._rulebook.after(belief, aim, next_pose, outcome)
        return Advice(action, expected, self._route.reachable)

    def rest(self) -> "Course | None":
        """The course after a step that went as it should, unless a new search is due."""
        is_waiting = not self._route.steps and self._route.reachable is None
        if is_waiting or self._position + 1 < len(self._route.steps):
            return Course(self._rulebook, self._route, self._position + 1)
        return None

    def path(self, belief: Belief) -> tuple[list[int], np.ndarray]:
        """The actions and the cells from a belief on, if each step turns out as it is meant to."""
        steps = self._route.steps[self._position :] if self._route.reachable else []
        aims = self._rulebook.moves.aims
        shifts = [aims[step.aim] * bool(step.outcome and step.outcome.moves) for step in steps]
        return [step.action for step in steps], np.cumsum([belief.cell, *shifts], axis=0)

    def _waiting(self, belief: Belief) -> Advice:
        """With nowhere to go, the agent does best to stay alive and to change nothing."""

        def harm(action: int) -> float:
            return sum(
                chance * (100 * ends + 10 * (not belief.has_map(after.symbols)))
                + chance * (not after.is_like(belief))
                for chance, after, _, ends in self._rulebook.next(belief, action)
            )

        action = min(range(len(self._rulebook.moves.verbs)), key=harm)
        expected = self._rulebook.next(belief, action)[0].belief
        return Advice(action, expected, self._route.reachable)


class Solver:
    """Its answers depend on the belief and the task alone, so envs cannot affect each other."""

    def __init__(self, rulebook: Rulebook, config: GridConfig) -> None:
        self._rulebook = rulebook
        self._config = config
        self._table = OutcomeTable(rulebook)
        self._best_first: BestFirst | None = None
        self._kept: dict[Any, Solution | Course] = {}

    def solve(self, belief: Belief, task: Task) -> Solution | Course:
        is_still = task.whole_map is None and not self._can_change(belief)
        key: Any = (belief.symbols.shape, belief.symbols.tobytes(), belief.carried, task)
        key = key if is_still else (key, belief.cell, belief.pose)
        found = self._kept.pop(key, None)
        if found is None:
            if is_still:
                found = Solution(self._rulebook, self._table, belief, task, self._config.discount)
            else:
                route = self.best_first.route(belief, task, self._config.search_limit)
                found = Course(self._rulebook, route)
            size = 24 * belief.symbols.size * len(self._rulebook.tries)
            while len(self._kept) > min(_KEPT_BYTES // size, _KEPT_PLANS):
                del self._kept[next(iter(self._kept))]
        self._kept[key] = found
        return found

    @property
    def best_first(self) -> "BestFirst":
        if self._best_first is None:
            from ucf_agents.grid.search.best_first import BestFirst  # still maps need no Numba

            self._best_first = BestFirst(self._rulebook, self._table)
        return self._best_first

    def _can_change(self, belief: Belief) -> bool:
        if not self._rulebook.changes_maps:
            return False
        is_present = np.bincount(belief.symbols.ravel(), minlength=self._rulebook.symbol_count) > 0
        return any(
            is_present[rule.ahead]
            and changes_the_map(rule)
            and set(rule.needs(About.HOLDS)) <= {NOTHING, *belief.carried}
            for rule in self._rulebook.rules
        )
