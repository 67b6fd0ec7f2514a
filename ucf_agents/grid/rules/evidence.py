"""Each step as a situation and its outcome."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.moves import HERE, WALK, Attempts, Moves
from ucf_agents.grid.rules.rulebook import SAME, About, Ending
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings, commonest
from ucf_agents.grid.steps import Kind, Steps

_FRAMES_AT_ONCE = 512


class Evidence(NamedTuple):
    """Each array has a row for each step."""

    steps: Steps
    verbs: np.ndarray
    aims: np.ndarray
    ahead: np.ndarray
    beyond: np.ndarray
    facts: np.ndarray
    """Which facts hold, (steps, About, values). Those about what is carried are filled in later."""
    moved: np.ndarray
    new_ahead: np.ndarray
    new_beyond: np.ndarray
    endings: np.ndarray
    is_tried: np.ndarray
    """Whether the agent was seen, and tried something on a tile."""
    is_clear: np.ndarray
    """Whether the outcome, too, is one that a rule could give."""


def gather_evidence(
    seen: Sightings,
    steps: Steps,
    moves: Moves,
    attempts: Attempts,
    look_grounds: np.ndarray,
    symbol_count: int,
) -> Evidence:
    verbs = moves.verbs[steps.actions]
    places = seen.places[steps.before]
    looks = seen.looks[steps.before]
    ground, next_ground = seen.grounds(steps)
    ground = np.where(ground == UNKNOWN, look_grounds[looks], ground)
    offsets = moves.aims[attempts.aims]
    is_here = attempts.aims == HERE
    ahead = np.where(is_here, ground, seen.at(steps.before, places + offsets))
    beyond = np.where(is_here, ground, seen.at(steps.before, places + 2 * offsets))

    # Where the agent never left a tile again, it became what such tiles mostly become.
    went = attempts.follows & seen.shifts(steps).any(axis=1)
    entered = np.where(went, ahead, UNKNOWN)
    usual_ground = commonest(entered, next_ground, np.arange(symbol_count))
    next_ground = np.where(next_ground == UNKNOWN, usual_ground[ahead], next_ground)
    new_ahead = np.where(went, next_ground, seen.at(steps.after, places + offsets))
    new_beyond = seen.at(steps.after, places + 2 * offsets)
    shows_change = attempts.follows & ~is_here

    facts = np.zeros((len(steps), len(About), max(symbol_count, len(moves.aims))), bool)
    every = np.arange(len(steps))
    facts[every, About.BEYOND, beyond] = True
    facts[every, About.AIM, attempts.aims] = True
    left = _symbols_left(seen, steps, ground, symbol_count)
    facts[:, About.NONE_LEFT, 1:symbol_count] = left[:, 1:] == 0
    facts[:, About.ONE_LEFT, 1:symbol_count] = left[:, 1:] == 1

    is_tried = (looks != UNKNOWN) & ~(is_here & (verbs == WALK))
    return Evidence(
        steps,
        verbs,
        attempts.aims,
        ahead,
        beyond,
        facts,
        moved=np.where(attempts.follows, went, verbs == WALK),
        new_ahead=np.where(shows_change & (new_ahead != ahead), new_ahead, SAME),
        new_beyond=np.where(shows_change & (new_beyond != beyond), new_beyond, SAME),
        endings=np.select([steps.is_win, steps.terminated], [Ending.WIN, Ending.LOSS]),
        is_tried=is_tried,
        is_clear=is_tried & (attempts.follows | (steps.kinds != Kind.FREE)),
    )


def _symbols_left(seen: Sightings, steps: Steps, ground: np.ndarray, count: int) -> np.ndarray:
    """How many tiles have each symbol before each step, also under the agent, (steps, symbols)."""
    parts = []
    for first in range(0, len(steps), _FRAMES_AT_ONCE):
        frames = steps.before[first : first + _FRAMES_AT_ONCE]
        numbers = np.arange(len(frames))
        symbols = seen.symbols[frames]
        symbols[numbers, *seen.places[frames].T] = ground[first : first + _FRAMES_AT_ONCE]
        in_own_range = symbols + count * numbers[:, None, None]
        parts.append(np.bincount(in_own_range.ravel(), minlength=count * len(frames)))
    return np.concatenate(parts).reshape(len(steps), count)
