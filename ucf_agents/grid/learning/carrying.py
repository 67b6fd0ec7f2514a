"""Inferring a hidden inventory, by greedy search over hypotheses of what is picked up.

A symbol that vanishes from the tile ahead is carried until it reappears there. That guess is then
mended wherever another one explains the steps better: some things are just gone, and some are used
up.
"""

import itertools
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.rules.form import AHEAD, ANYTHING, BEYOND, WALK, Does, Effect, Outcome

_CLEARLY_BETTER = 1.0  # in nats
_MOST_USES_TRIED = 40

Change = tuple[int, int, int]
"""A verb, the symbol ahead, and the number of the effects that it had."""


class Carrying(NamedTuple):
    """The symbol that the agent gets, and that it loses, with each change."""

    takes: dict[Change, int]
    gives_up: dict[Change, int]

    def effects(self, change: Change) -> tuple[Effect, ...]:
        amounts = ((self.takes.get(change), 1), (self.gives_up.get(change), -1))
        if amounts[0][0] == amounts[1][0]:
            return ()
        return tuple(Effect(int(Does.COUNT), symbol, n) for symbol, n in amounts if symbol)


class Takings:
    """The steps that change the tile ahead."""

    def __init__(self, evidence: Evidence, grounds: list[int]) -> None:
        """A thing has vanished if it leaves a commoner one of the `grounds` behind."""
        steps = evidence.steps
        self._grounds = grounds
        self._shape = evidence.situations.carried.shape
        self._episodes = steps.starts.cumsum()
        self._episode_ends = np.append(np.flatnonzero(steps.starts), len(steps))
        outcomes = [Outcome(1, 0, effects) for effects in evidence.effect_lists]
        self._new_ahead = [each.put_at(AHEAD) for each in outcomes]
        self._new_beyond = [each.put_at(BEYOND) for each in outcomes]
        is_change = evidence.is_clear & np.array(self._new_ahead, bool)[evidence.effects]
        self._when = np.flatnonzero(is_change).tolist()
        columns = np.transpose((evidence.verbs, evidence.ahead, evidence.effects))
        self._changes: list[Change] = list(map(tuple, columns[is_change].tolist()))
        self._distinct = sorted(set(self._changes))

    def carried(self, carrying: Carrying) -> np.ndarray:
        """How many of each symbol, and of ANYTHING, are carried before each step."""
        carried = np.zeros(self._shape, np.int16)
        effects = {change: carrying.effects(change) for change in self._distinct}
        for step, change in zip(self._when, self._changes, strict=True):
            for _, symbol, amount in effects[change]:
                rest_of_episode = slice(step + 1, self._episode_ends[self._episodes[step]])
                carried[rest_of_episode, symbol] = max(carried[step, symbol] + amount, 0)
        carried[:, ANYTHING] = carried.sum(axis=1)
        return carried

    def best_carrying(self, explain: Callable[[np.ndarray], tuple[float, set[int]]]) -> Carrying:
        """`explain` scores what is carried, and names the symbols that seem to be used up."""
        vanishings = {each for each in self._distinct if self._vanishes(each)}
        best = self._carrying(vanishings)
        if not vanishings:
            return best
        best_score, doubtful = explain(self.carried(best))

        def is_adopted(candidate: Carrying, margin: float = _CLEARLY_BETTER) -> bool:
            nonlocal best, best_score, doubtful
            score, its_doubtful = explain(self.carried(candidate))
            if score < best_score + margin:
                return False
            best, best_score, doubtful = candidate, score, its_doubtful
            return True

        for way in dict.fromkeys(map(_way_of_taking, sorted(vanishings))):
            fewer = {each for each in vanishings if _way_of_taking(each) != way}
            if is_adopted(self._carrying(fewer)):
                vanishings = fewer
        uses = [(change, symbol) for symbol in sorted(doubtful) for change in self._distinct]
        guessed = [
            change
            for change, symbol in uses[:_MOST_USES_TRIED]
            if change not in best.gives_up
            and is_adopted(best._replace(gives_up=best.gives_up | {change: symbol}))
        ]
        for change in guessed[:-1]:  # a later guess may have made it needless
            rest = {other: symbol for other, symbol in best.gives_up.items() if other != change}
            is_adopted(best._replace(gives_up=rest), -_CLEARLY_BETTER)
        return best

    def _vanishes(self, change: Change) -> bool:
        _, ahead, effects = change
        commoner = itertools.takewhile(lambda ground: ground != ahead, self._grounds)
        return self._new_ahead[effects] in list(commoner) and not self._new_beyond[effects]

    def _carrying(self, vanishings: set[Change]) -> Carrying:
        takes = {change: change[1] for change in vanishings}
        can_take = {(verb, ahead) for verb, ahead, _ in vanishings}
        portable = set(takes.values())
        gives_up = {}
        for change in self._distinct:
            verb, ahead, effects = change
            is_swap = (verb, ahead) in can_take
            new = self._new_ahead[effects]
            if new and new in portable and (is_swap or ahead in self._grounds):
                gives_up[change] = new
                takes |= {change: ahead} if is_swap else {}
        return Carrying(takes, gives_up)


def _way_of_taking(change: Change) -> Hashable:
    """An action that picks things up does so with all. Walking takes some and destroys others."""
    verb, ahead, _ = change
    return (WALK, ahead) if verb == WALK else verb
