"""A sequential test that gives up on an uncertain outcome, as at a door that is in fact locked."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.course import Course
from ucf_agents.grid.memory import Update
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.solver import Guide

_TOO_UNLIKELY = 1e-3


class Luck(NamedTuple):
    """How an episode's uncertain tries have gone."""

    likelihood: float = 1.0
    """That of the latest failures in a row."""
    given_up: frozenset[int] = frozenset()
    """The symbols on which tries have failed too often."""

    def after(self, guide: Guide, update: Update) -> "Luck":
        steps = guide.steps(update.belief)[:1] if isinstance(guide, Course) else []
        if update.is_as_planned or not steps or not isinstance(guide, Course):
            return Luck(1.0, self.given_up)
        rulebook, number = guide.rulebook, steps[0].outcome
        outcome = rulebook.outcomes[number]
        if outcome.chance == 1 or not outcome.changes_map:
            return self
        if (likelihood := self.likelihood * (1 - outcome.chance)) > _TOO_UNLIKELY:
            return Luck(likelihood, self.given_up)
        rule = rulebook.rules[rulebook.table.first_outcome.searchsorted(number, "right") - 2]
        return Luck(1.0, self.given_up | {rule.anchor})

    def without_given_up(self, rulebook: Rulebook, belief: Belief) -> Belief:
        """With those symbols as one that nothing can be done to, if the model has such."""
        usable = {rule.anchor for rule in rulebook.rules if any(o.effects for o in rule.outcomes)}
        for inert in sorted(set(range(1, rulebook.symbol_count)) - usable)[:1]:
            is_given_up = np.isin(belief.symbols, list(self.given_up))
            return belief._replace(symbols=np.where(is_given_up, np.uint8(inert), belief.symbols))
        return belief
