"""Experiments where a status bar shows an inventory: each verb under conjunctions of predicates.

Preconditions are taken to be monotone: what failed with at least as much of everything, and with
at least the same things near, will fail now. All else is worth a try, on the way to the reward.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.checks import Fit
from ucf_agents.grid.exploring.retention import telling_steps
from ucf_agents.grid.exploring.visits import VisitCounts, context_of
from ucf_agents.grid.memory import Update
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.recipes import Recipe
from ucf_agents.grid.solver import Guide, Solver
from ucf_agents.grid.steps import Kind
from ucf_agents.rules.form import MANY, OUTSIDE, WALK, About, Outcome, Precondition

_AMOUNTS = (1, 2, 3, 5)  # the ones that are told apart
_TRIES_ON_A_MOVER = 25  # it may take many blows
_TRIES_ON_A_TILE = 2
_SURE_FROM = 0.8
_GUESS = Outcome(1.0, 0.0)


class Conjunctions:
    """It counts the visits that failed. A context has a bit for each amount and station."""

    def __init__(self, fit: Fit, solver: Solver, rng: np.random.Generator) -> None:
        assert solver.cookbook
        self.rulebook, self.cookbook = fit.rulebook, solver.cookbook
        recipes, counts = self.cookbook.recipes, self.rulebook.capacities
        self._floor = fit.reader.tiles.floor
        self._tiles = range(OUTSIDE + 1, min(counts))
        self._movers = self.rulebook.passable.keys()
        self._lingering = fit.evidence.objects.lingering
        self._recipes_of = {
            verb: [each for each in recipes if each.verb == verb]
            for verb in np.unique(self.rulebook.moves.verbs).tolist()
        }
        self._idle_verbs = [v for v, own in self._recipes_of.items() if v != WALK and not own]
        things = [each for each in counts if each not in self.cookbook.falling]
        gathering = [each for each in recipes if each.changes and not each.uses_up]
        self._materials = [s for s in things if any(s in each.changes for each in gathering)]
        self._stations = [
            symbol
            for symbol in self.cookbook.builders
            if not any(each.aheads[symbol] and each.outcome.changes_map for each in gathering)
        ]
        self._predicates = [
            *(Precondition(About.CARRIED, s, least, MANY) for s in things for least in _AMOUNTS),
            *(Precondition(About.NEAR, symbol, 1, MANY) for symbol in self._stations),
        ]
        self._matter = {verb: self._predicates_that_matter(verb) for verb in self._recipes_of}
        self._failures = VisitCounts(self.rulebook, self._predicates)
        self._experiments: dict[int, list[Recipe]] = {}
        self.is_telling = telling_steps(fit)
        """For each step of the fit, whether it must be kept for later fits."""
        evidence = fit.evidence
        failed = np.flatnonzero(evidence.is_clear & (evidence.effects == 0) & (evidence.ahead > 0))
        for step, row in zip(failed, self._failures.of_steps(evidence, failed), strict=True):
            self.is_telling[step] |= self._note_failure(int(row[0]), int(row[1]), row[2:])

    def guide(self, belief: Belief, last: Guide | None, is_greedy: bool) -> Agenda:
        agenda = last if isinstance(last, Agenda) else Agenda(self.cookbook, belief)
        return dataclasses.replace(agenda, experiments=self._untried(Counter(belief.carried)))

    def note(
        self, belief: Belief, action: int, update: Update, reward: float, terminated: bool
    ) -> bool:
        """Count a step, and return whether it calls for a new fit."""
        before = Agenda(self.cookbook, belief)
        verb, ahead = int(self.rulebook.moves.verbs[action]), before.ahead(action)
        if verb == WALK and self.rulebook.kinds[ahead] != Kind.BLOCKS:
            return False
        has_effect = update.is_away or before.has_effect(action, update.belief)
        if recipe := before.recipe_of(action):
            return not has_effect and recipe.outcome.chance > _SURE_FROM
        *_, holds = next(self._failures.of_action(belief, action))
        return self._note_failure(verb, ahead, holds) and (has_effect or verb == WALK)

    def _context(self, counts: Counter[int], near: Collection[int] = ()) -> int:
        return context_of(
            counts[which] >= least if about == About.CARRIED else which in near
            for about, which, least, _ in self._predicates
        )

    def _note_failure(self, verb: int, ahead: int, holds: np.ndarray) -> bool:
        """Return whether it was worth trying."""
        is_news = self._is_worth_trying(verb, ahead, context_of(holds))
        if is_news:
            self._failures.add(verb, ahead, holds)
            self._experiments.clear()
        return is_news

    def _untried(self, counts: Counter[int]) -> list[Recipe]:
        context = self._context(counts)
        if context not in self._experiments:
            kinds = (self._of_idle_verbs, self._on_other_tiles, self._without_a_tool)
            self._experiments[context] = [recipe for kind in kinds for recipe in kind(counts)]
        return self._experiments[context]

    def _of_idle_verbs(self, counts: Counter[int]) -> Iterator[Recipe]:
        """With what is in hand, with a stock of each material, and by one station or two."""
        recipes = self.cookbook.recipes
        held = [each for each in self._materials if counts[each]]
        stocks = [{}, *({s: _AMOUNTS[-1]} for s in held), *({s: 1} for s in self._materials)]
        useful = [s for s in self._materials if s in held or any(s in r.uses_up for r in recipes)]
        pairs = itertools.chain(*(itertools.combinations(self._stations, n) for n in (1, 2)))
        plans = [(each, ()) for each in stocks] + [(dict.fromkeys(useful, 1), n) for n in pairs]
        # What makes one thing may well make another.
        plans += [(each.needs, each.near) for each in recipes if each.near]
        for needs, near in plans:
            context = self._context(counts | Counter(needs), near)
            verbs = [v for v in self._idle_verbs if self._is_worth_trying(v, self._floor, context)]
            if verbs:
                yield self._recipe(verbs[0], [self._floor], needs, near)

    def _on_other_tiles(self, counts: Counter[int]) -> Iterator[Recipe]:
        """A verb that does something to one tile may do something to another."""
        context = self._context(counts)
        for verb, recipes in self._recipes_of.items():
            usable = [each.aheads for each in recipes if each.is_at_hand(counts)]
            spends = any(each.uses_up for each in recipes)
            if verb in self._idle_verbs or (spends and not usable):
                continue
            is_known = np.any([*usable, np.zeros(self.rulebook.symbol_count)], axis=0)
            for symbol in self._movers:
                is_known[symbol] |= spends or verb == WALK or symbol not in self._lingering
            if verb == WALK:
                is_known |= self.rulebook.kinds != Kind.BLOCKS
            aheads = [s for s in self._tiles if not is_known[s]]
            if aheads := [each for each in aheads if self._is_worth_trying(verb, each, context)]:
                yield self._recipe(verb, aheads, {}, ())

    def _without_a_tool(self, counts: Counter[int]) -> Iterator[Recipe]:
        """A need that came from one misread failure would never be doubted, since it is obeyed."""
        for recipe in self.cookbook.recipes:
            lacks_a_tool = any(not counts[s] for s in recipe.needs.keys() - recipe.uses_up.keys())
            if lacks_a_tool and recipe.aheads[OUTSIDE]:
                context = self._context(counts | Counter(recipe.uses_up))
                if self._is_worth_trying(recipe.verb, self._floor, context):
                    yield self._recipe(recipe.verb, [self._floor], recipe.uses_up, recipe.near)

    def _predicates_that_matter(self, verb: int) -> int:
        """What builds needs the same on any tile, and what gathers may need any tool."""
        if verb in self._idle_verbs:
            return -1
        needs = next((each.needs for each in self._recipes_of[verb] if each.uses_up), None)
        if needs:
            return self._context(Counter(needs))
        return context_of(
            verb != WALK and each[::2] == (About.CARRIED, 1) for each in self._predicates
        )

    def _is_worth_trying(self, verb: int, ahead: int, context: int) -> bool:
        tries = _TRIES_ON_A_MOVER if ahead in self._movers else _TRIES_ON_A_TILE
        if verb in self._idle_verbs:
            tries = int(ahead == self._floor)
        return self._failures.count(verb, ahead, context & self._matter[verb]) < tries

    def _recipe(self, verb: int, aheads: list[int], needs: dict, near: tuple) -> Recipe:
        is_ahead = np.zeros(self.rulebook.symbol_count, bool)
        is_ahead[aheads] = True
        return Recipe(verb, is_ahead, needs, near, _GUESS, ("trial", verb, *needs, *near))
