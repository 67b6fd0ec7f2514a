"""Comparing what some rules say of each step with what happened."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import poisson

from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.moves import HERE, WALK
from ucf_agents.grid.rules.rulebook import SAME, About, Outcome, Rulebook
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.steps import Kind, Steps

_TOO_UNLIKELY = 1e-3
_CLEAR_TREND = 4.0  # in standard errors


class Predictions(NamedTuple):
    """For each step, what some rules say of it."""

    chances: np.ndarray
    """Of what happened, given where the action aimed."""
    promises_event: np.ndarray
    """Whether they are sure of a reward, a cost or an end."""


def predictions(rulebook: Rulebook, evidence: Evidence) -> Predictions:
    # Where the action was not tried on a tile, nothing should happen.
    chances = (~evidence.is_tried & (evidence.steps.kinds == Kind.FREE)).astype(float)
    promises_event = np.zeros(len(chances), bool)
    for outcomes, rows in _cases(rulebook, evidence):
        promises_event[rows] = all(each.ending or rulebook.gain(each) for each in outcomes)
        for outcome in outcomes:
            chances[rows] += outcome.chance * _came_true(rulebook, outcome, evidence, rows)
    return Predictions(chances, promises_event)


def _cases(
    rulebook: Rulebook, evidence: Evidence
) -> Iterator[tuple[tuple[Outcome, ...], np.ndarray]]:
    """The outcomes of each rule and then of no rule, with the steps that they are for."""
    is_open = evidence.is_clear.copy()
    for rule in rulebook.rules:
        applies = is_open & (evidence.verbs == rule.verb) & (evidence.ahead == rule.ahead)
        for about, value in rule.facts:
            applies &= evidence.facts[:, about, value]
        is_open &= ~applies
        yield rule.outcomes, np.flatnonzero(applies)
    yield (rulebook.nothing_happens,), np.flatnonzero(is_open)


def _came_true(
    rulebook: Rulebook, outcome: Outcome, evidence: Evidence, rows: np.ndarray
) -> np.ndarray:
    steps = evidence.steps
    is_so = evidence.endings[rows] == outcome.ending
    if outcome.ending:
        return np.asarray(is_so)
    is_so &= steps.is_gain[rows] == (rulebook.gain(outcome) > 0)
    is_so &= (steps.kinds[rows] == Kind.COSTS) == (rulebook.gain(outcome) < 0)
    is_so &= evidence.moved[rows] == outcome.moves
    is_so &= evidence.new_ahead[rows] == outcome.ahead
    return np.asarray(is_so & (evidence.new_beyond[rows] == outcome.beyond))


def follows_the_past(rulebook: Rulebook, evidence: Evidence) -> bool:
    """Whether a chance grows or shrinks with the time, or the changes, since the episode began."""
    steps = evidence.steps
    first_step = np.flatnonzero(steps.starts)[steps.starts.cumsum() - 1]
    is_change = evidence.new_ahead != SAME
    changes = is_change.cumsum() - is_change
    pasts = (np.arange(len(steps)) - first_step, changes - changes[first_step])
    for outcomes, rows in _cases(rulebook, evidence):
        if len(outcomes) == 1:
            continue
        is_likeliest = _came_true(rulebook, outcomes[0], evidence, rows)
        for past in pasts:
            if np.ptp(past[rows]) and is_likeliest.std():
                correlation = np.corrcoef(past[rows], is_likeliest)[0, 1]
                if abs(correlation) * np.sqrt(len(rows)) > _CLEAR_TREND:
                    return True
    return False


def repeats_itself(
    rulebook: Rulebook, seen: Sightings, evidence: Evidence, poses: np.ndarray
) -> bool:
    """Whether an action that is repeated in one state of one episode varies less than it should."""
    steps = evidence.steps
    frames = steps.before
    aim_chances = rulebook.moves.aim_chances[poses[frames], steps.actions]
    is_idle = (seen.looks[frames] != UNKNOWN) & ~evidence.is_tried
    is_aim_sure = evidence.moved | (evidence.new_ahead != SAME) | is_idle
    of_aim = np.where(is_aim_sure, aim_chances[np.arange(len(steps)), evidence.aims], 1)
    chances = predictions(rulebook, evidence).chances * of_aim
    episodes = steps.starts.cumsum()
    earlier: dict[tuple, int] = {}
    expected_reversals = 0.0
    reversals = 0
    for step in np.flatnonzero(evidence.is_clear | is_idle).tolist():
        shown = hash(seen.symbols[frames[step]].tobytes())
        held = evidence.facts[step, About.HOLDS].tobytes()
        place = seen.places[frames[step]].tobytes()
        state = (episodes[step], shown, held, place, poses[frames[step]], steps.actions[step])
        last = earlier.get(state)
        earlier[state] = step
        if last is not None and 0 < chances[last] < 1:
            expected_reversals += 1 - chances[last]
            results = (evidence.aims, evidence.moved, evidence.new_ahead, steps.kinds)
            reversals += any(each[last] != each[step] for each in results)
    is_unlikely = poisson.cdf(reversals, expected_reversals) < _TOO_UNLIKELY
    return bool(is_unlikely and 4 * reversals < expected_reversals)


def self_changes(rulebook: Rulebook, seen: Sightings, evidence: Evidence) -> np.ndarray:
    """For each stretch, whether a tile changes that the agent did not aim at.

    A new reward may appear anywhere, since the planner plans again when it does.
    """
    steps = evidence.steps
    when, cells = seen.changes(steps)
    offsets = cells - seen.places[steps.before[when]]
    aims = rulebook.moves.aims[evidence.aims[when]]
    is_aimed_at = (offsets == aims).all(axis=1) | (offsets == 2 * aims).all(axis=1)
    is_reward = rulebook.kinds[seen.at(steps.after[when], cells)] == Kind.REWARDS
    is_own = ~is_aimed_at & ~is_reward & evidence.is_clear[when] & ~steps.terminated[when]
    return np.bincount(steps.stretches[when[is_own]], minlength=len(steps.firsts)) > 0


def changed_walls(rulebook: Rulebook, seen: Sightings, evidence: Evidence) -> np.ndarray:
    """For each stretch, whether it ends with other walls than it began with."""
    steps = evidence.steps
    firsts = steps.before[steps.firsts]
    lasts = steps.before[steps.lasts]
    is_wall = rulebook.kinds == Kind.BLOCKS
    differs = is_wall[seen.symbols[firsts]] != is_wall[seen.symbols[lasts]]
    for frames in (firsts, lasts):
        differs[np.arange(len(frames)), *seen.places[frames].T] = False
    return np.asarray(differs.any(axis=(1, 2)))


def bumped_tiles(
    rulebook: Rulebook, seen: Sightings, steps: Steps, tiles: np.ndarray
) -> np.ndarray:
    """For each stretch, whether a tile beside the agent changes while the agent's own does not.

    A network may take a door for floor that is entered only at times, but its pixels tell.
    """
    places = seen.places[steps.before]
    aimed = (places[:, None] + rulebook.moves.aims).clip(0, np.subtract(tiles.shape[1:3], 1))
    now = tiles[steps.before[:, None], aimed[..., 0], aimed[..., 1]]
    after = tiles[steps.after[:, None], aimed[..., 0], aimed[..., 1]]
    has_changed = (now != after).any(axis=2)
    is_bump = has_changed.any(axis=1) & ~has_changed[:, HERE] & (steps.kinds == Kind.FREE)
    is_bump &= rulebook.moves.verbs[steps.actions] == WALK
    return np.bincount(steps.stretches, is_bump) > 0
