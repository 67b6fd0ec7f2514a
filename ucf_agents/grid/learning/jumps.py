"""Finding the tiles that send the agent elsewhere: to the start, to some symbol, or anywhere."""

import numpy as np

from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.rules.engine import ANYWHERE, NO_JUMP
from ucf_agents.rules.form import START

_FEWEST_JUMPS = 2
_FEWEST_SCATTERED = 4  # different shifts
_JUMPS_ABOVE = 0.3  # the share of the moves at a symbol that land elsewhere
_EXPLAINED_ABOVE = 0.8


def find_jumps(seen: Sightings, steps: Steps, aims: np.ndarray) -> np.ndarray:
    """The symbol that each step jumped to, or NO_JUMP. `aims` are the actions' usual ones."""
    places = seen.places[steps.before]
    landings = seen.places[steps.after]
    shifts = seen.shifts(steps)
    ahead = seen.at(steps.before, places + aims)
    is_read = (seen.prototypes[steps.before] != UNKNOWN) & (seen.prototypes[steps.after] != UNKNOWN)
    is_read &= aims.any(axis=1) & ~steps.terminated
    moved = is_read & shifts.any(axis=1)
    is_odd = moved & (shifts != aims).any(axis=1)
    jumps = np.full(len(steps), NO_JUMP)
    for symbol in np.unique(ahead[is_odd]):
        odd = np.flatnonzero(is_odd & (ahead == symbol))
        if len(odd) < max(_FEWEST_JUMPS, _JUMPS_ABOVE * (moved & (ahead == symbol)).sum()):
            continue
        grounds, _ = seen.grounds(steps)
        landed_on = np.where(moved, seen.at(steps.before, landings), grounds)
        target = int(np.bincount(landed_on[odd]).argmax())
        others = (seen.maps[steps.before[odd]] == target).sum(axis=(1, 2)) - (symbol == target)
        starts = places[steps.starts][steps.starts.cumsum() - 1]
        explains = {
            target: (landed_on == target) & bool(np.mean(others == 1) > _EXPLAINED_ABOVE),
            START: (landings == starts).all(axis=1),
        }
        for target, fits in explains.items():
            if fits[odd].mean() > _EXPLAINED_ABOVE:
                # A jump may also end where it began.
                is_back = fits | ((landed_on == UNKNOWN) & explains[START])
                jumps[is_read & (ahead == symbol) & is_back & (is_odd | ~moved)] = target
                break
    is_unexplained = is_odd & (jumps == NO_JUMP) & (steps.kinds == Kind.FREE)
    # A slip lands beside the agent, and a slide in line with it.
    is_scattered = shifts.all(axis=1) & (np.ptp(np.abs(shifts), axis=1) > 0)
    for symbol in np.unique(ahead[is_unexplained & is_scattered]):
        own = is_unexplained & (ahead == symbol)
        is_common = is_scattered[own].mean() > _JUMPS_ABOVE / 2
        if is_common and len(np.unique(shifts[own], axis=0)) >= _FEWEST_SCATTERED:
            jumps[own] = ANYWHERE
    return jumps
