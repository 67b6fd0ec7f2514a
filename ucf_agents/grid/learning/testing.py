"""Comparing what some rules say of each step with what happened."""

from typing import NamedTuple

import numpy as np
from scipy.stats import poisson

from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.steps import Kind
from ucf_agents.rules.form import TELEPORT, Does, Outcome
from ucf_agents.rules.situations import rules_in

_TOO_UNLIKELY = 1e-3
_CLEAR_TREND = 4.0  # in standard errors


class Predictions(NamedTuple):
    """For each step, what some rules say of it."""

    chances: np.ndarray
    """Of what happened, given where the action aimed."""
    promises_event: np.ndarray
    """Whether they are sure of a reward, a cost or an end."""
    rules: np.ndarray
    """The number of the rule that applies, as the engine counts them."""


def predictions(rulebook: Rulebook, evidence: Evidence) -> Predictions:
    # Where the action was not tried on a tile, nothing should happen.
    is_idle = ~evidence.is_tried & (evidence.steps.kinds == Kind.FREE)
    chances = (is_idle | evidence.is_excused).astype(float)
    promises_event = np.zeros(len(chances), bool)
    table = rulebook.table
    rules = rules_in(evidence.situations, table.conditions)
    for rule in np.unique(rules[evidence.is_clear]):
        rows = np.flatnonzero(evidence.is_clear & (rules == rule))
        outcomes = rulebook.outcomes[table.first_outcome[rule] : table.first_outcome[rule + 1]]
        promises_event[rows] = all(each.ending or rulebook.gain(each) for each in outcomes)
        for outcome in outcomes:
            chances[rows] += outcome.chance * _came_true(rulebook, outcome, evidence, rows)
    return Predictions(chances, promises_event, rules)


def _came_true(
    rulebook: Rulebook, outcome: Outcome, evidence: Evidence, rows: np.ndarray
) -> np.ndarray:
    is_so = evidence.endings[rows] == outcome.ending
    if outcome.ending:
        return np.asarray(is_so)
    shown = {each for each in outcome.effects if each.does != Does.COUNT or rulebook.capacities}
    is_so &= np.array([shown == set(each) for each in evidence.effect_lists])[
        evidence.effects[rows]
    ]
    gains = (evidence.steps.rewards[rows] - rulebook.usual_reward).round(6)
    return np.asarray(
        is_so & (bool(outcome.spread) | (np.sign(gains) == np.sign(rulebook.gain(outcome))))
    )


def _teleporting(rulebook: Rulebook) -> list[int]:
    """A hidden trap is no chance. But no plan counts on a teleport, whatever its cause."""
    rules = enumerate(rulebook.rules, start=1)
    return [number for number, rule in rules if TELEPORT in rule.effects(Does.JUMP)]


def follows_the_past(rulebook: Rulebook, evidence: Evidence, predicted: Predictions) -> bool:
    """Whether a chance grows or shrinks with the time, or the changes, since the episode began."""
    steps = evidence.steps
    first_step = np.flatnonzero(steps.starts)[steps.starts.cumsum() - 1]
    is_change = evidence.has(Does.PUT)
    changes = is_change.cumsum() - is_change
    pasts = (np.arange(len(steps)) - first_step, changes - changes[first_step])
    for number, rule in enumerate(rulebook.rules, start=1):
        rows = np.flatnonzero(evidence.is_clear & steps.is_fair & (predicted.rules == number))
        # Which symbol turns up, as from under a key, may well go with the time.
        kinds = {(each.ending, *(effect[:2] for effect in each.effects)) for each in rule.outcomes}
        if len(kinds) == 1 or not len(rows) or number in _teleporting(rulebook):
            continue
        is_likeliest = _came_true(rulebook, rule.outcomes[0], evidence, rows)
        for past in pasts:
            if np.ptp(past[rows]) and is_likeliest.std():
                correlation = np.corrcoef(past[rows], is_likeliest)[0, 1]
                if abs(correlation) * np.sqrt(len(rows)) > _CLEAR_TREND:
                    return True
    return False


def repeats_itself(
    rulebook: Rulebook,
    evidence: Evidence,
    predicted: Predictions,
    seen: Sightings,
    poses: np.ndarray,
) -> bool:
    """Whether an action that is repeated in one state of one episode varies less than it should."""
    steps = evidence.steps
    frames = steps.before
    aims = evidence.situations.tries["aim"]
    aim_chances = rulebook.moves.aim_chances[poses[frames], steps.actions, aims]
    is_idle = (seen.prototypes[frames] != UNKNOWN) & ~evidence.is_tried
    chances = predicted.chances * np.where((evidence.effects > 0) | is_idle, aim_chances, 1)
    chances[np.isin(predicted.rules, _teleporting(rulebook))] = 1
    if np.isin(chances, (0, 1)).all():
        return False
    episodes = steps.episodes
    earlier: dict[tuple, int] = {}
    expected_reversals = 0.0
    reversals = 0
    for step in np.flatnonzero((evidence.is_clear | is_idle) & steps.is_fair).tolist():
        shown = hash(seen.maps[frames[step]].tobytes())
        held = evidence.situations.carried[step].tobytes()
        place = seen.places[frames[step]].tobytes()
        state = (episodes[step], shown, held, place, poses[frames[step]], steps.actions[step])
        last = earlier.get(state)
        earlier[state] = step
        if last is not None and 0 < chances[last] < 1:
            expected_reversals += 1 - chances[last]
            results = (aims, evidence.effects, steps.kinds)
            reversals += any(each[last] != each[step] for each in results)
    is_unlikely = poisson.cdf(reversals, expected_reversals) < _TOO_UNLIKELY
    return bool(is_unlikely and 4 * reversals < expected_reversals)
