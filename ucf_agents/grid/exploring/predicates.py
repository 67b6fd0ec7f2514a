"""Experiments where the frames show no inventory: each verb on each symbol, under one predicate.

With none left, the agent looks round, pushes two symbols together, clears the map of one, or goes
for the win.
"""

import itertools
import math
from collections import Counter

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.checks import Fit
from ucf_agents.grid.exploring.visits import VisitCounts
from ucf_agents.grid.memory import Update
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics
from ucf_agents.grid.search.task import Route, Task
from ucf_agents.grid.solver import Guide, Solver
from ucf_agents.rules import engine
from ucf_agents.rules.form import (
    AHEAD,
    ANYTHING,
    BEYOND,
    MANY,
    OUTSIDE,
    WALK,
    About,
    Does,
    Precondition,
    Rule,
)

_VISITS = 2
_NEARBY = 300  # nodes of a search for something new
_FAR = 30_000  # nodes of a search for a win
_MOST_GATHERED = 6


class SinglePredicates:
    def __init__(self, fit: Fit, solver: Solver, rng: np.random.Generator) -> None:
        self._rulebook = rulebook = fit.rulebook
        self._solver, self._rng = solver, rng
        self._sees_all = not fit.reader.camera.follows
        self._removable = _removable(rulebook)
        self._has_won = bool(heuristics.winning_rules(rulebook.rules))
        self._becomes = heuristics.what_symbols_become(rulebook.rules, rulebook.symbol_count)
        predicates, self._wanted = _wanted_visits(rulebook, self._removable)
        self._wanted[:, OUTSIDE] *= self._sees_all
        self._visits = VisitCounts(rulebook, predicates)
        rows = self._visits.of_steps(fit.evidence, fit.evidence.is_tried)
        for row, times in Counter(map(bytes, rows)).items():
            self._visits.add(row[0], row[1], np.frombuffer(row, bool, offset=2), times)
        self._is_destructive = np.zeros(self._wanted.shape[:2], bool)
        for rule in filter(_destroys, rulebook.rules):
            self._is_destructive[rule.verb, rule.anchor] = rule.anchor in self._removable
        # To break a box in ever new ways would leave none to try the other verbs on.
        self._wanted[self._is_destructive & self._visits.marginals.any(axis=2)] = 0

    def guide(self, belief: Belief, last: Guide | None, is_greedy: bool) -> Guide | None:
        if last:
            return last
        navigator, search = self._solver.navigator, self._solver.search_in(belief)
        has_reward = self._rulebook.has_reward
        frozen = navigator.frozen(belief)
        if is_greedy and has_reward:
            route = search.route(frozen, Task(), _FAR // 10)
        elif (route := self._to_untried(belief)).steps:
            frozen = belief.frozen()
        if not (route.steps or self._sees_all):
            route = search.to_unseen(frozen, _FAR // 10)
        if not route.steps and not self._has_won and (pairs := self._unmet(frozen)):
            pushed, beyond = self._rng.choice(pairs).tolist()
            route = search.to_meeting(frozen, pushed, beyond, _FAR // 10)
        clearable = [each for each in self._expendable() if each in frozen.symbols]
        if not route.steps and clearable and not self._has_won:
            route = search.to_clear(frozen, self._rng.choice(clearable), _FAR)
        if has_reward and not route.steps:
            route = search.route(frozen, Task(), _FAR)
        return navigator.follow(route, belief, frozen) if route.steps else None

    def note(
        self, belief: Belief, action: int, update: Update, reward: float, terminated: bool
    ) -> bool:
        """Count a step, and return whether it calls for a new fit."""
        for visit in self._visits.of_action(belief, action):
            self._visits.add(*visit)

        def is_usual(reward: float) -> bool:
            return math.isclose(reward, self._rulebook.usual_reward, abs_tol=1e-6)

        successors = self._rulebook.next(belief, action)
        foreseen = {(each.terminated, is_usual(each.reward)) for each in successors}
        is_surprise = update.is_surprise and not terminated
        return is_surprise or (terminated, is_usual(reward)) not in foreseen

    def _expendable(self) -> list[int]:
        """What is destroyed cannot be tried in other ways, so empty hands must have tried it."""
        is_open = (self._wanted > self._visits.marginals)[:, :, 0] & ~self._is_destructive
        return [each for each in self._removable if not is_open[:, each].any()]

    def _unmet(self, belief: Belief) -> list[tuple[int, int]]:
        """Each symbol of a map that can be pushed, with any that it was never pushed against."""
        present = np.unique(belief.symbols).tolist()
        rules = self._rulebook.rules
        pushed = {rule.anchor for rule in rules if rule.outcomes[0].put_at(BEYOND) == rule.anchor}
        visits = self._visits.marginals[WALK, :, -self._rulebook.symbol_count :]
        pairs = itertools.permutations(present, 2)
        return [pair for pair in pairs if pair[0] in pushed and not visits[pair]]

    def _to_untried(self, belief: Belief) -> Route:
        search = self._solver.search_in(belief)
        return search.to_untried(belief.frozen(), self._untried(belief), _NEARBY)

    def _untried(self, belief: Belief) -> engine.Conditions:
        """The visits that are yet to be made, less those that this map cannot have."""
        counts = np.bincount(
            [*belief.with_movers().ravel(), *belief.carried], minlength=len(self._becomes)
        )
        counts[OUTSIDE] += 1
        may_have = counts @ self._becomes
        predicates = self._visits.predicates
        about, which, least, _ = predicates.T
        is_tile, is_carried = about == About.TILE, about == About.CARRIED
        is_possible = may_have[is_tile * least + is_carried * which] >= is_tile + is_carried * least
        is_open = (self._wanted > self._visits.marginals) & is_possible
        is_precious = ~np.isin(np.arange(len(counts)), self._expendable())
        is_open[self._is_destructive & is_precious] = False
        groups, numbers = np.nonzero(is_open.reshape(-1, len(about)))
        first_rule = groups.searchsorted(np.arange(is_open[..., 0].size + 1))
        return engine.Conditions(first_rule, np.arange(len(groups) + 1), predicates[numbers])


def _removable(rulebook: Rulebook) -> list[int]:
    """The symbols that the agent can make fewer, other than by picking them up to put them down."""
    outcomes = [(rule, outcome) for rule in rulebook.rules for outcome in rule.outcomes]
    fewer = {
        rule.anchor
        for rule, each in outcomes
        if each.put_at(AHEAD) and each.put_at(BEYOND) != rule.anchor
    }
    comes_back = {each.put_at(AHEAD) for _, each in outcomes}
    return sorted(fewer - comes_back)


def _destroys(rule: Rule) -> bool:
    """Whether a verb other than walking always changes a tile."""
    changes = all(each.put_at(AHEAD) for each in rule.outcomes)
    return changes and rule.verb != WALK and not rule.conditions


def _wanted_visits(
    rulebook: Rulebook, removable: list[int]
) -> tuple[list[Precondition], np.ndarray]:
    """Some predicates, and how often each verb is to be tried on each symbol under each."""
    verbs = rulebook.moves.verbs
    symbols = range(rulebook.symbol_count)
    taken = {e.which for o in rulebook.outcomes for e in o.of_kind(Does.COUNT) if e.value > 0}
    gathered = [each for each in removable if (WALK, each) in rulebook.by_tile]
    # Each comes with its tries for walking, and for the other verbs.
    wanted: list[tuple[tuple, int, int]] = [
        ((About.CARRIED, ANYTHING, 0, 0), _VISITS, _VISITS),
        *(((About.CARRIED, each, 1, MANY), _VISITS, _VISITS) for each in sorted(taken)),
        *(
            ((About.CARRIED, each, n, n), 1, 0)
            for each in sorted(taken.intersection(gathered))
            for n in range(2, _MOST_GATHERED)
        ),
        *(((About.LEFT, each, 0, 0), 1, 1) for each in gathered),
        *(((About.ACTION, 0, a, a), _VISITS, 0) for a in np.flatnonzero(verbs == WALK)),
        *(((About.AIM, 0, a, a), _VISITS, 0) for a in range(len(rulebook.moves.aims))),
        *(((About.TILE, BEYOND, each, each), _VISITS, 0) for each in symbols),
    ]
    tries = np.zeros((verbs.max() + 1, len(symbols), len(wanted)), np.int64)
    tries[:] = [others for _, _, others in wanted]
    tries[WALK] = [walking for _, walking, _ in wanted]
    # What has once done something is likelier to do more.
    for verb, ahead in rulebook.by_tile:
        tries[verb, ahead, -len(symbols) :] = _VISITS
        tries[verb, ahead] *= 2
    # Objects that move are seldom where a search expects them.
    changed = {rule[:2] for rule in rulebook.rules if rule.changes_map}
    for case in set(itertools.product(range(len(tries)), rulebook.passable)) - changed:
        tries[*case, 1:] = 0
    tries[..., [each - len(symbols) for each in rulebook.passable]] = 0
    return [Precondition(*each) for each, _, _ in wanted], tries
