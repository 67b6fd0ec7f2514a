"""Crafting rules as operators with preconditions and effects, indexed for goal regression."""

import dataclasses
import functools
import math
from collections import Counter, defaultdict

import numpy as np

from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search.ways import BLOCKS, DEADLY, NOWHERE, Terrain
from ucf_agents.grid.steps import Kind
from ucf_agents.rules.engine import Conditions
from ucf_agents.rules.form import (
    AHEAD,
    MANY,
    OUTSIDE,
    STEP,
    TICK,
    WALK,
    About,
    Does,
    Ending,
    Outcome,
    Precondition,
    Rule,
    achievement_of,
    built_by,
    falling_counts,
    vital_counts,
)

_STEPS_TO_ENTER = {Kind.FREE: 1, Kind.REWARDS: 1, Kind.COSTS: 10, Kind.ENDS: DEADLY}
_STEPS_FOR_A_LOSS = 10  # for one of a vital count in each step
_SURE_FROM = 0.8


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """A verb on any of some symbols, what it needs, and what comes of it if it works."""

    verb: int
    aheads: np.ndarray
    """Whether it works on each symbol."""
    needs: dict[int, int]
    """The least of each count."""
    near: tuple[int, ...]
    outcome: Outcome
    achievement: tuple

    @functools.cached_property
    def changes(self) -> dict[int, int]:
        return {symbol: amount for _, symbol, amount in self.outcome.of_kind(Does.COUNT)}

    @functools.cached_property
    def uses_up(self) -> dict[int, int]:
        return {symbol: -amount for symbol, amount in self.changes.items() if amount < 0}

    def is_at_hand(self, counts: Counter[int]) -> bool:
        return all(counts[symbol] >= least for symbol, least in self.needs.items())


def needs_of(rule: Rule) -> dict[int, int]:
    asked = sorted(each for each in rule.conditions if each.about == About.CARRIED)
    return {symbol: least for _, symbol, least, _ in asked}


class Cookbook:
    def __init__(self, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        self.capacities = rulebook.capacities
        self.vital, self.falling = vital_counts(rulebook.stated), falling_counts(rulebook.stated)
        self.of_rules = _recipes(rulebook)
        """By the matcher's number of the rule."""
        self.recipes = list(dict.fromkeys(self.of_rules.values()))
        self.makers: dict[int, list[Recipe]] = defaultdict(list)
        self.builders: dict[int, list[Recipe]] = defaultdict(list)
        for recipe in self.recipes:
            for symbol in (each for each, amount in recipe.changes.items() if amount > 0):
                self.makers[symbol].append(recipe)
            if built := built_by(recipe.outcome.effects):
                self.builders[built].append(recipe)
        self.paying = [each for each in self.recipes if rulebook.is_wanted(each.outcome)]

        causes = [
            (about, which, -each.chance * fall.value)
            for rule in rulebook.stated
            if rule.verb == TICK and rule.anchor in self.vital
            for about, which, _, _ in rule.conditions
            for each in rule.outcomes
            for fall in each.of_kind(Does.COUNT)
        ]
        self.harms = {which: rate for about, which, rate in causes if about == About.NEAR}
        """What each symbol costs of a vital count in each step that it is near."""
        self.necessities = [which for about, which, _ in causes if about == About.CARRIED]
        """The counts without which a vital one falls."""

        poses, actions, _ = rulebook.moves.aim_chances.shape
        likeliest = [
            max(rulebook.tries_of(pose, action), key=lambda tried: tried["chance"])
            for pose, action in np.ndindex(poses, actions)
        ]
        self.tries = np.array(likeliest, rulebook.tries.dtype).reshape(poses, actions)
        self._terrains: dict[tuple, Terrain] = {}
        self._places: dict[tuple, Conditions] = {}

    def places_for(self, recipe: Recipe, near: tuple[int, ...]) -> Conditions:
        """The preconditions of a recipe that depend on where the agent is, with these near."""
        key = (recipe.verb, recipe.aheads.tobytes(), near)
        if key not in self._places:
            beside = tuple(Precondition(About.NEAR, symbol, 1, MANY) for symbol in near)
            anchors = np.flatnonzero(recipe.aheads).tolist()
            rules = [Rule(recipe.verb, anchor, beside, ()) for anchor in anchors]
            self._places[key] = self.rulebook.conditions_of(rules)
        return self._places[key]

    def terrain(self, counts: Counter[int]) -> Terrain:
        """What can be walked on, and what can be dug through with these counts."""
        digs = tuple(each for each in self._digs if each.is_at_hand(counts))
        if digs not in self._terrains:
            kinds = self.rulebook.kinds
            steps_to_enter = np.array([_STEPS_TO_ENTER.get(kind, BLOCKS) for kind in kinds])
            steps_to_enter[OUTSIDE] = DEADLY
            digging, steps_to_dig, danger = np.zeros((3, len(kinds)), np.int64)
            digging[:] = NOWHERE
            for recipe in digs:
                blocks = recipe.aheads & (kinds == Kind.BLOCKS)
                digging[blocks] = self.tries[0]["verb"].tolist().index(recipe.verb)
                steps_to_dig[blocks] = round(1 / recipe.outcome.chance)
            for symbol, rate in self.harms.items():
                danger[symbol] = math.ceil(_STEPS_FOR_A_LOSS * rate)
            self._terrains[digs] = Terrain(steps_to_enter, digging, steps_to_dig, danger)
        return self._terrains[digs]

    @functools.cached_property
    def _digs(self) -> list[Recipe]:
        return [
            each
            for each in self.recipes
            if each.outcome.chance > _SURE_FROM
            and not (each.near or built_by(each.outcome.effects))
            and self.rulebook.kinds[each.outcome.put_at(AHEAD) or OUTSIDE] == Kind.FREE
        ]


def _recipes(rulebook: Rulebook) -> dict[int, Recipe]:
    """Rules that differ only in the symbol ahead make one recipe."""
    recipes: dict[tuple, Recipe] = {}
    of_rules = {}
    for number, rule in enumerate(rulebook.rules, start=1):
        doing = [each for each in rule.outcomes if _does_something(rulebook, rule, each)]
        if doing:
            achievement = achievement_of(rule.verb, rule.anchor, doing[0].effects)
            aheads = np.zeros(rulebook.symbol_count, bool)
            near = tuple(sorted(rule.needs_some(About.NEAR)))
            new = Recipe(rule.verb, aheads, needs_of(rule), near, doing[0], achievement)
            key = (achievement, rule.conditions, doing[0].effects)
            of_rules[number] = recipes.setdefault(key, new)
            of_rules[number].aheads[rule.anchor] = True
    return of_rules


def _does_something(rulebook: Rulebook, rule: Rule, outcome: Outcome) -> bool:
    is_plain = not outcome.effects or (rule.verb == WALK and outcome.effects == (STEP,))
    return outcome.ending != Ending.LOSS and (not is_plain or rulebook.is_wanted(outcome))
