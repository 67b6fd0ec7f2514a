"""Choosing the search that suits a belief, and keeping what it found."""

import functools
from typing import Any

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.rules.form import About
from ucf_agents.grid.rules.rulebook import Rulebook
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.best_first import BestFirst
from ucf_agents.grid.search.recipes import Cookbook
from ucf_agents.grid.search.still import Solution
from ucf_agents.grid.search.task import Advice, Route, Task
from ucf_agents.grid.steps import Kind

_KEPT_BYTES = 2**28
_KEPT_PLANS = 4096
_NODES_BEFORE_LOOKING = 5000
_BEARABLE_RISK = 0.01


class Course:
    """A route through a map that changes, and how far along it the agent is."""

    def __init__(self, rulebook: Rulebook, route: Route, position: int = 0) -> None:
        self._rulebook = rulebook
        self.route = route
        self._position = position

    def advice(self, belief: Belief) -> Advice:
        if self._position >= len(self.route.steps):
            return self._waiting(belief)
        tried, outcome = self.route.steps[self._position]
        expected = self._rulebook.after(belief, tried, outcome)
        advice = Advice(int(tried["action"]), expected, self.route.reachable)
        if belief.movers and (risk := self._chance_of_losing(belief, advice.action)):
            waiting = self._waiting(belief)
            if risk > self._chance_of_losing(belief, waiting.action) + _BEARABLE_RISK:
                return waiting
        return advice

    @property
    def is_looking(self) -> bool:
        return self.route.is_to_find_out

    def rest(self) -> "Course | None":
        """The course after a step that went as it should, unless a new search is due."""
        is_waiting = not self.route.steps and self.route.reachable is None
        if is_waiting or self._position + 1 < len(self.route.steps):
            return Course(self._rulebook, self.route, self._position + 1)
        return None

    def path(self, belief: Belief) -> tuple[list[int], np.ndarray]:
        """The actions and the cells from a belief on, if each step turns out as it is meant to."""
        steps = self.route.steps[self._position :] if self.route.reachable else []
        cells = self._rulebook.cells_along(self._rulebook.world(belief), belief.cell, steps)
        return [int(step.tried["action"]) for step in steps], np.array(cells)

    def _chance_of_losing(self, belief: Belief, action: int) -> float:
        least = max(self._rulebook.usual_reward, 0)
        successors = self._rulebook.next(belief, action)
        return sum(each.chance for each in successors if each.terminated and each.reward <= least)

    def _waiting(self, belief: Belief) -> Advice:
        """With nowhere to go, the agent does best to stay alive and to change nothing."""

        def harm(action: int) -> float:
            return sum(
                chance * (1000 * ends + 10 * (not belief.has_map(after.symbols)))
                + chance * ((after.cell != belief.cell) + (after.pose != belief.pose) / 2)
                for chance, after, _, ends in self._rulebook.next(belief, action)
            )

        action = min(range(len(self._rulebook.moves.verbs)), key=harm)
        expected = self._rulebook.next(belief, action)[-1].belief
        return Advice(action, expected, self.route.reachable)


class Solver:
    """Its answers depend on the belief and the task alone, so envs cannot affect each other."""

    def __init__(self, rulebook: Rulebook, config: GridConfig, sees_all: bool = True) -> None:
        self._rulebook = rulebook
        self._config = config
        self._sees_all = sees_all
        self._cookbook = Cookbook(rulebook) if rulebook.gauges else None
        self._kept: dict[Any, Solution | Course] = {}

    def solve(self, belief: Belief, task: Task) -> Solution | Course | Agenda:
        if self._cookbook:
            return Agenda(self._cookbook, belief)
        if not self._sees_all:
            return Course(self._rulebook, self._in_part(belief, task))
        if self.minds_movers(belief):
            return self._searched(belief, task)
        is_still = task.whole_map is None and not self._can_change(belief)
        key: Any = (belief.symbols.shape, belief.symbols.tobytes(), belief.carried, task)
        key = (key, self._rulebook.returns_to_start and (belief.start or belief.cell))
        key = key if is_still else (key, belief.cell, belief.pose)
        found = self._kept.pop(key, None)
        if found is None:
            if is_still:
                still = belief._replace(movers=())
                found = Solution(self._rulebook, still, task, self._config.discount)
            else:
                found = self._searched(belief, task)
            size = 24 * belief.symbols.size * len(self._rulebook.moves.aim_chances)
            while len(self._kept) > min(_KEPT_BYTES // size, _KEPT_PLANS):
                del self._kept[next(iter(self._kept))]
        self._kept[key] = found
        return found

    def minds_movers(self, belief: Belief) -> bool:
        """Whether anything in sight that moves by itself is more than scenery."""
        kinds = self._rulebook.kinds
        harmful = {each.symbol for each in self._rulebook.movers if any(each.harms)}
        return any(kinds[symbol] != Kind.FREE or symbol in harmful for *_, symbol in belief.movers)

    @functools.cached_property
    def best_first(self) -> BestFirst:
        return BestFirst(self._rulebook)

    def _searched(self, belief: Belief, task: Task) -> Course:
        return Course(
            self._rulebook, self.best_first.route(belief, task, self._config.search_limit)
        )

    def _in_part(self, belief: Belief, task: Task) -> Route:
        """Where the map so far has no clear way to the reward, the agent goes to see more of it."""
        limit = self._config.search_limit
        route = self.best_first.route(belief, task, min(_NODES_BEFORE_LOOKING, limit))
        if route.reachable:
            return route
        looking = self.best_first.to_unseen(belief, limit)
        if looking.reachable:
            return looking
        if route.reachable is None:
            route = self.best_first.route(belief, task, limit)
        return looking if looking.reachable is None and not route.steps else route

    def _can_change(self, belief: Belief) -> bool:
        if not self._rulebook.changes_maps:
            return False
        is_present = np.bincount(belief.symbols.ravel(), minlength=self._rulebook.symbol_count) > 0
        return any(
            is_present[rule.ahead]
            and rule.changes_map
            and set(rule.needs_some(About.CARRIED)) <= set(belief.carried)
            for rule in self._rulebook.rules
        )
