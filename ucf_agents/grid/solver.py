"""Choosing the search that suits a belief, and keeping what it found."""

import functools
import itertools
from typing import Any

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.course import Course, Navigator, Pursuit
from ucf_agents.grid.memory import Update
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.best_first import BestFirst
from ucf_agents.grid.search.recipes import Cookbook
from ucf_agents.grid.search.still import Solution
from ucf_agents.grid.search.task import Advice, Route, Task
from ucf_agents.rules.form import About

_KEPT_BYTES = 2**28
_KEPT_PLANS = 4096
_NODES_BEFORE_LOOKING = 5000
_PHASES = 8

Guide = Solution | Course | Pursuit | Agenda


class Solver:
    """Its answers depend on the belief and the task alone, so envs cannot affect each other."""

    def __init__(self, rulebook: Rulebook, config: GridConfig, sees_all: bool = True) -> None:
        self._rulebook = rulebook
        self._config = config
        self._sees_all = sees_all
        self.cookbook = Cookbook(rulebook) if rulebook.is_for_survival else None
        self.navigator = Navigator(rulebook)
        self._searches = functools.cache(functools.partial(BestFirst, rulebook))
        self._to_clear = heuristics.symbols_to_clear(heuristics.winning_rules(rulebook.rules))
        self._kept: dict[Any, Solution | Course] = {}

    def solve(self, belief: Belief, task: Task) -> Guide:
        if agenda := self.agenda(belief):
            return agenda
        if self.navigator.is_dynamic(belief):
            return self._among_objects(belief, task)
        belief = belief._replace(movers=())
        if not self._sees_all:
            return Course(self._rulebook, self._route(self.search_in(belief), belief, task))
        is_still = task.whole_map is None and not self._can_change(belief)
        key: Any = (belief.symbols.shape, belief.symbols.tobytes(), belief.carried, task)
        key = (key, self._rulebook.returns_to_start and (belief.start or belief.cell))
        key = key if is_still else (key, belief.cell, belief.pose)
        found = self._kept.pop(key, None)
        if found is None:
            if is_still:
                found = Solution(self._rulebook, belief, task, self._config.discount)
            else:
                found = Course(self._rulebook, self._route(self.search_in(belief), belief, task))
            size = 24 * belief.symbols.size * len(self._rulebook.moves.aim_chances)
            while len(self._kept) > min(_KEPT_BYTES // size, _KEPT_PLANS):
                del self._kept[next(iter(self._kept))]
        self._kept[key] = found
        return found

    def agenda(self, belief: Belief) -> Agenda | None:
        """The guide of a world in which the task is to live and to achieve things."""
        return Agenda(self.cookbook, belief) if self.cookbook else None

    def continued(
        self, guide: Guide, before: Belief, advice: Advice, update: Update
    ) -> Guide | None:
        """A guide after a step, unless a new search is due."""
        belief = update.belief
        if isinstance(guide, Agenda):
            return None if update.is_start else guide.after(advice.action, belief)
        if update.is_start or self.navigator.is_dynamic(belief) != isinstance(guide, Pursuit):
            return None
        if isinstance(guide, Solution):
            is_same = belief.has_map(before.symbols) and belief.carried == before.carried
            return guide if is_same else None
        has_news = belief.has_news_for(advice.expected)
        return guide.rest(belief) if update.is_as_planned and not has_news else None

    def search_in(self, belief: Belief) -> BestFirst:
        return self._searches(self.navigator.is_dynamic(belief))

    def _among_objects(self, belief: Belief, task: Task) -> Course | Pursuit:
        """What lies at rest may yet move, and what the clock shuts may yet open."""
        clocks = (belief.clock + np.arange(self._rulebook.period)[:_PHASES]) % self._rulebook.period
        for with_resting, clock in itertools.product((True, False), clocks.tolist()):
            frozen = self.navigator.frozen(belief, with_resting)._replace(clock=clock)
            route = self._route(self._searches(True), frozen, task)
            if route.reachable is not False:
                break
        return self.navigator.follow(route, belief, frozen)

    def _route(self, search: BestFirst, belief: Belief, task: Task) -> Route:
        """Where the map so far has no clear way to the reward, the agent goes to see more of it."""
        limit = self._config.search_limit
        if self._sees_all:
            return search.route(belief, task, limit)
        route = search.route(belief, task, min(_NODES_BEFORE_LOOKING, limit))
        # If none of some symbol may be left, those in sight come first and then the unseen cells.
        is_premature = self._to_clear and not np.isin(belief.symbols, [*self._to_clear]).any()
        if route.reachable and not is_premature:
            outcomes = self._rulebook.table.outcomes[[step.outcome for step in route.steps]]
            changes = np.flatnonzero(outcomes["changes"] & bool(self._to_clear))
            return route._replace(steps=route.steps[: changes[-1] + 1]) if len(changes) else route
        looking = search.to_unseen(belief, limit)
        if looking.reachable:
            return looking
        if route.reachable is None:
            route = search.route(belief, task, limit)
        return looking if looking.reachable is None and not route.steps else route

    def _can_change(self, belief: Belief) -> bool:
        if not self._rulebook.changes_maps:
            return False
        is_present = np.bincount(belief.symbols.ravel(), minlength=self._rulebook.symbol_count) > 0
        return any(
            is_present[rule.anchor]
            and rule.changes_map
            and set(rule.needs_some(About.CARRIED)) <= set(belief.carried)
            for rule in self._rulebook.rules
        )
