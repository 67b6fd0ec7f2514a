"""Finding the actions that work on the tile underfoot, whose change shows only once it is left."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings, commonest
from ucf_agents.grid.steps import Steps
from ucf_agents.rules.form import OUTSIDE

_FEWEST_CHANGES = 2
_NEARLY_ALWAYS = 0.9
_BY_LUCK_BELOW = 0.01
_WALKS_ABOVE = 0.05  # the share of an action's steps in which the agent moves


class Grounds(NamedTuple):
    """What the agent stands on before and after each step, or UNKNOWN."""

    before: np.ndarray
    after: np.ndarray
    actions: list[int]
    """Those that change it."""


def find_grounds(seen: Sightings, steps: Steps) -> Grounds:
    """A change is put down to the action that every stay with it had, and other stays had not."""
    before, after = seen.grounds(steps)
    moved = seen.shifts(steps).any(axis=1)
    firsts = np.flatnonzero(steps.starts | np.roll(moved, 1))
    stay_of = np.searchsorted(firsts, np.arange(len(steps)), side="right") - 1
    entered = seen.entered(steps)[firsts]
    left = before[firsts]
    is_known = (entered != OUTSIDE) & (left != UNKNOWN)

    tries, moves = (np.bincount(steps.actions, n, steps.action_count) for n in (None, moved))
    has_done = np.zeros((len(firsts), steps.action_count), bool)
    has_done[stay_of, steps.actions] = True
    has_done &= moves < _WALKS_ABOVE * tries
    actions = set()
    for old in np.unique(entered[is_known & (entered != left)]).tolist():
        is_changed, is_same = (
            is_known & (entered == old) & each for each in (left != old, left == old)
        )
        by_luck = ((has_done[is_same].sum(axis=0) + 1) / (is_same.sum() + 1)) ** is_changed.sum()
        by_luck[has_done[is_changed].mean(axis=0) < _NEARLY_ALWAYS] = 1
        if is_changed.sum() < _FEWEST_CHANGES or by_luck.min() > _BY_LUCK_BELOW:
            continue
        action = int(by_luck.argmin())
        actions.add(action)
        for first in firsts[(entered == old) & has_done[:, action] & (left != old)].tolist():
            done = first + int(np.argmax(steps.actions[first:] == action))
            before[first : done + 1] = after[first - 1 : done] = old
    # A tile that the agent never left is as it was, if such tiles mostly stay so.
    stays = commonest(entered, left, np.full(entered.max() + 1, UNKNOWN))[entered] == entered
    before = np.where((before == UNKNOWN) & stays[stay_of], entered[stay_of], before)
    return Grounds(before, after, sorted(actions))
