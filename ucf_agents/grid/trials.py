"""Exploring a world with counts: play for the reward, and try on the way what might yet work.

What failed with at least as much of everything in hand, and with at least the same things near,
will fail now. All else is worth a try.
"""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from ucf_agents.grid.checks import Fit
from ucf_agents.grid.curiosity import Watcher
from ucf_agents.grid.diary import Episode
from ucf_agents.grid.examples import telling_steps
from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.recipes import Cookbook, Recipe
from ucf_agents.grid.seeing.palette import Palette
from ucf_agents.grid.steps import Kind
from ucf_agents.rules.form import MANY, OUTSIDE, WALK, About, Condition, Outcome

_AMOUNTS = (1, 2, 3, 5)  # the ones that are told apart
_TRIES_ON_A_MOVER = 25  # it may take many blows
_TRIES_ON_A_TILE = 2
_RANDOM_SHARE = 0.01  # of the steps
_GUESS = Outcome(1.0, 0.0)

Case = tuple[int, int]
"""A verb, and the symbol ahead. For a verb that has never done anything, that is the floor."""


class Trials(Watcher):
    """The recipes so far, and the means with which each verb has failed.

    Means are the bits of an integer: one for each amount in hand, and one for each station near.
    """

    def __init__(self, fit: Fit, palette: Palette, rng: np.random.Generator) -> None:
        super().__init__(fit, palette, rng)
        self.cookbook = Cookbook(self.rulebook)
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
        self._means = [
            *(Condition(About.CARRIED, s, least, MANY) for s in things for least in _AMOUNTS),
            *(Condition(About.NEAR, symbol, 1, MANY) for symbol in self._stations),
        ]
        self._matter = {verb: self._means_that_matter(verb) for verb in self._recipes_of}
        self._failures: dict[Case, list[int]] = defaultdict(list)
        self._experiments: dict[int, list[Recipe]] = {}
        self.is_telling = telling_steps(fit)
        """For each step of the fit, whether it must be kept for later fits."""
        self._recall_failures(fit.evidence)

    def explorer(self, episode: Episode) -> "Forager":
        return Forager(self, episode)

    def means(self, counts: Counter[int], near: Collection[int] = ()) -> int:
        return _as_bits(
            counts[which] >= least if about == About.CARRIED else which in near
            for about, which, least, _ in self._means
        )

    def note_failure(self, verb: int, ahead: int, means: int) -> bool:
        """Return whether it was worth trying."""
        is_news = self._is_worth_trying(verb, ahead, means)
        if is_news:
            self._failures[verb, ahead].append(means)
            self._experiments.clear()
        return is_news

    def experiments(self, counts: Counter[int]) -> list[Recipe]:
        means = self.means(counts)
        if means not in self._experiments:
            kinds = (self._of_idle_verbs, self._on_other_tiles, self._without_a_tool)
            self._experiments[means] = [recipe for kind in kinds for recipe in kind(counts)]
        return self._experiments[means]

    def _recall_failures(self, evidence: Evidence) -> None:
        failed = np.flatnonzero(evidence.is_clear & (evidence.effects == 0) & (evidence.ahead > 0))
        holds = np.array([evidence.holds([each])[failed] for each in self._means], bool)
        bits = np.packbits(holds.reshape(-1, len(failed)).T, axis=1, bitorder="little")
        for step, own in zip(failed.tolist(), bits, strict=True):
            case = (evidence.verbs.item(step), evidence.ahead.item(step))
            self.is_telling[step] |= self.note_failure(*case, int.from_bytes(own, "little"))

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
            means = self.means(counts | Counter(needs), near)
            verbs = [v for v in self._idle_verbs if self._is_worth_trying(v, self._floor, means)]
            if verbs:
                yield self._recipe(verbs[0], [self._floor], needs, near)

    def _on_other_tiles(self, counts: Counter[int]) -> Iterator[Recipe]:
        """A verb that does something to one tile may do something to another."""
        means = self.means(counts)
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
            if aheads := [each for each in aheads if self._is_worth_trying(verb, each, means)]:
                yield self._recipe(verb, aheads, {}, ())

    def _without_a_tool(self, counts: Counter[int]) -> Iterator[Recipe]:
        """A need that came from one misread failure would never be doubted, since it is obeyed."""
        for recipe in self.cookbook.recipes:
            lacks_a_tool = any(not counts[s] for s in recipe.needs.keys() - recipe.uses_up.keys())
            if lacks_a_tool and recipe.aheads[OUTSIDE]:
                means = self.means(counts | Counter(recipe.uses_up))
                if self._is_worth_trying(recipe.verb, self._floor, means):
                    yield self._recipe(recipe.verb, [self._floor], recipe.uses_up, recipe.near)

    def _means_that_matter(self, verb: int) -> int:
        """What builds needs the same on any tile, and what gathers may need any tool."""
        if verb in self._idle_verbs:
            return -1
        needs = next((each.needs for each in self._recipes_of[verb] if each.uses_up), None)
        if needs:
            return self.means(Counter(needs))
        return _as_bits(verb != WALK and each[::2] == (About.CARRIED, 1) for each in self._means)

    def _is_worth_trying(self, verb: int, ahead: int, means: int) -> bool:
        tries = _TRIES_ON_A_MOVER if ahead in self._movers else _TRIES_ON_A_TILE
        if verb in self._idle_verbs:
            tries = int(ahead == self._floor)
        means &= self._matter[verb]
        return sum(not means & ~failed for failed in self._failures[verb, ahead]) < tries

    def _recipe(self, verb: int, aheads: list[int], needs: dict, near: tuple) -> Recipe:
        is_ahead = np.zeros(self.rulebook.symbol_count, bool)
        is_ahead[aheads] = True
        return Recipe(verb, is_ahead, needs, near, _GUESS, ("trial", verb, *needs, *near))


def _as_bits(truths: Iterable[bool]) -> int:
    return sum(1 << number for number, is_so in enumerate(truths) if is_so)


class Forager:
    """Explores one episode, some of which may already have been."""

    idle_steps = 0

    def __init__(self, trials: Trials, episode: Episode) -> None:
        self._trials = trials
        first, *later = episode.looks
        self._agenda = Agenda(trials.cookbook, trials.memory.at_start(trials.view(first)).belief)
        for self._action, looks in zip(episode.actions, later, strict=True):
            self._go_on(looks)
        self._is_away = episode.is_away

    def choose(self) -> int:
        trials, belief = self._trials, self._agenda.belief
        if self._is_away:
            return self._action
        experiments = trials.experiments(Counter(belief.carried))
        self._agenda = dataclasses.replace(self._agenda, experiments=experiments)
        actions, _ = self._agenda.path(belief)
        is_random = not actions or trials.rng.random() < _RANDOM_SHARE
        action_count = len(trials.rulebook.moves.verbs)
        self._action = int(trials.rng.integers(action_count)) if is_random else actions[0]
        return self._action

    def observe(self, looks: np.ndarray, reward: float, terminated: bool) -> None:
        trials, before, action = self._trials, self._agenda, self._action
        was_away = self._is_away
        self._is_away = self._go_on(looks)
        if was_away:
            return
        verb = int(trials.rulebook.moves.verbs[action])
        recipe = before.recipe_of(action)
        has_effect = self._is_away or before.has_effect(action, self._agenda.belief)
        if verb == WALK and trials.rulebook.kinds[before.ahead(action)] != Kind.BLOCKS:
            return
        if recipe:
            trials.has_news |= not has_effect and recipe.outcome.chance > 0.8
        else:
            means = trials.means(Counter(before.belief.carried), before.near)
            is_new = trials.note_failure(verb, before.ahead(action), means)
            trials.has_news |= is_new and (has_effect or verb == WALK)

    def _go_on(self, looks: np.ndarray) -> bool:
        """Return whether the frame is blank."""
        belief, view = self._agenda.belief, self._trials.view(looks)
        expected = self._trials.rulebook.successors(belief, self._action)[0].belief
        update = self._trials.memory.updated(belief, self._action, expected, view, goes_on=True)
        self._agenda = self._agenda.after(self._action, update.belief)
        return view.is_blank
