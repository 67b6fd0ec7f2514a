"""Guessing what the agent carries, which no frame shows.

A symbol that vanishes from the tile ahead is carried until it reappears there. That guess is then
mended wherever another one explains the steps better: some things are just gone, and some are used
up.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.moves import WALK
from ucf_agents.grid.rules.rulebook import NOTHING, SAME, carried_after

_CLEARLY_BETTER = 1.0  # in nats
_MOST_USES_TRIED = 40


class Change(NamedTuple):
    verb: int
    ahead: int
    new_ahead: int
    new_beyond: int


class Carrying(NamedTuple):
    """The symbol that the agent gets, and that it loses, with each change."""

    takes: dict[Change, int]
    gives_up: dict[Change, int]


class Changes:
    """The steps that change the tile ahead."""

    def __init__(self, evidence: Evidence, grounds: set[int]) -> None:
        """A thing has vanished if it leaves one of the `grounds` behind."""
        steps = evidence.steps
        self._grounds = grounds
        self._width = evidence.facts.shape[2]
        self._step_count = len(steps)
        self._episodes = steps.starts.cumsum()
        self._episode_ends = np.append(np.flatnonzero(steps.starts), len(steps))
        is_change = evidence.is_clear & (evidence.new_ahead != SAME)
        self._when = np.flatnonzero(is_change).tolist()
        columns = (evidence.verbs, evidence.ahead, evidence.new_ahead, evidence.new_beyond)
        self._changes = [Change(*row) for row in np.transpose(columns)[is_change].tolist()]
        self._distinct = sorted(set(self._changes))

    def holdings(self, carrying: Carrying) -> np.ndarray:
        """Whether each symbol, or NOTHING, is held before each step, (steps, values)."""
        holds = np.zeros((self._step_count, self._width), bool)
        holds[:, NOTHING] = True
        carried: tuple[int, ...] = ()
        last_episode = 0
        for step, change in zip(self._when, self._changes, strict=True):
            takes = carrying.takes.get(change, NOTHING)
            gives_up = carrying.gives_up.get(change, NOTHING)
            if takes == gives_up == NOTHING:
                continue
            episode = self._episodes[step]
            carried = carried_after(carried if episode == last_episode else (), takes, gives_up)
            last_episode = episode
            rest_of_episode = holds[step + 1 : self._episode_ends[episode]]
            rest_of_episode[:, gives_up] = gives_up in carried
            rest_of_episode[:, takes] = True
            rest_of_episode[:, NOTHING] = not carried
        return holds

    def best_carrying(self, explain: Callable[[np.ndarray], tuple[float, set[int]]]) -> Carrying:
        """`explain` scores some holdings, and names the symbols whose holding does not suffice."""
        vanishings = {each for each in self._distinct if self._vanishes(each)}
        best = self._carrying(vanishings)
        best_score, doubtful = explain(self.holdings(best))

        def is_adopted(candidate: Carrying) -> bool:
            nonlocal best, best_score, doubtful
            score, its_doubtful = explain(self.holdings(candidate))
            if score < best_score + _CLEARLY_BETTER:
                return False
            best, best_score, doubtful = candidate, score, its_doubtful
            return True

        for way in dict.fromkeys(map(_way_of_taking, sorted(vanishings))):
            fewer = {each for each in vanishings if _way_of_taking(each) != way}
            if is_adopted(self._carrying(fewer)):
                vanishings = fewer
        uses = [(change, symbol) for symbol in sorted(doubtful) for change in self._distinct]
        for change, symbol in uses[:_MOST_USES_TRIED]:
            if change not in best.gives_up:
                is_adopted(best._replace(gives_up=best.gives_up | {change: symbol}))
        return best

    def _vanishes(self, change: Change) -> bool:
        leaves_ground = change.new_ahead in self._grounds and change.new_beyond == SAME
        return leaves_ground and change.ahead not in self._grounds

    def _carrying(self, vanishings: set[Change]) -> Carrying:
        takes = {change: change.ahead for change in vanishings}
        can_take = {(change.verb, change.ahead) for change in vanishings}
        portable = set(takes.values())
        gives_up = {}
        for change in self._distinct:
            is_swap = (change.verb, change.ahead) in can_take
            if change.new_ahead in portable and (is_swap or change.ahead in self._grounds):
                gives_up[change] = change.new_ahead
                takes |= {change: change.ahead} if is_swap else {}
        return Carrying(takes, gives_up)


def _way_of_taking(change: Change) -> Hashable:
    """An action that picks things up does so with all. Walking takes some and destroys others."""
    return (WALK, change.ahead) if change.verb == WALK else change.verb
