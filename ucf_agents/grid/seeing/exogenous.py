"""Detecting exogenous changes: objects that move about, and animations in place."""

import numpy as np

from ucf_agents.grid.seeing.sightings import SHIFTS, UNKNOWN, Changes, Sightings
from ucf_agents.grid.steps import Steps

FEWEST_CHANGES = 3

_REACH = 2  # a change further from the agent than this is not its doing
_GROUND_ABOVE = 0.1  # the share of the tiles that the agent stands on
_SCENERY_ABOVE = 0.25  # the share of all tiles, or of those that the agent enters
_RAREST_MOVES = 0.003  # as a share of the times that a symbol is shown
_RAREST_IN_A_MOVING_VIEW = 0.02  # a frame that is laid in the wrong place moves everything
_CLEARLY_MORE = 4
_EXPECTED_ENTRIES = 10
_SYMBOLS = 256


def usual_grounds(seen: Sightings, steps: Steps) -> list[int]:
    """The symbols that the agent often stands on, the commonest first."""
    grounds, _ = seen.grounds(steps)
    counts = np.bincount(grounds[grounds != UNKNOWN], minlength=1)
    # A trail that the agent leaves, and cannot enter again, is no ground.
    is_entered = np.isin(np.arange(len(counts)), seen.entered(steps))
    counts *= is_entered | (not counts[is_entered].any())
    often = max(np.count_nonzero(counts > _GROUND_ABOVE * counts.sum()), 1)
    return list(np.argsort(-counts, kind="stable")[:often].tolist())


def remote_changes(seen: Sightings, steps: Steps, reach: int = _REACH) -> Changes:
    changes = seen.changes(steps)
    offsets = seen.offsets(steps.before[changes.when], changes.cells)
    is_remote = (np.abs(offsets).max(axis=1) > reach) & ~steps.terminated[changes.when]
    if reach:  # a push may be passed on along a row of boxes
        shifts = seen.shifts(steps)[changes.when]
        is_remote &= (np.sign(offsets) != shifts).any(axis=1)
    return Changes(*(each[is_remote] for each in changes))


def moving_symbols(seen: Sightings, steps: Steps, grounds: list[int]) -> list[int]:
    """The symbols that mostly leave a cell just as something turns up in a neighbouring one."""
    when, cells, old, new = remote_changes(seen, steps, reach=0)
    shown = np.bincount(seen.in_sight[steps.before].ravel(), minlength=_SYMBOLS)
    is_scenery = shown > _SCENERY_ABOVE * shown[1:].sum()
    moving = seen.shifts(steps).any(axis=1) & ~steps.terminated
    entered = seen.at(steps.before[moving], seen.places[steps.after[moving]])
    is_scenery |= np.bincount(entered, minlength=_SYMBOLS) > _SCENERY_ABOVE * len(entered)
    is_scenery[grounds] = True
    leaves = np.flatnonzero(~is_scenery[old] & is_scenery[new])
    places = np.column_stack([when, cells + 2]) @ [2**22, 2**11, 1]
    arrivals = places[is_scenery[old] & ~is_scenery[new]]
    beside = places[leaves, None] + SHIFTS[np.abs(SHIFTS).max(axis=1) == 1] @ [2**11, 1]
    went, by_luck = (np.isin(beside + later * 2**22, arrivals).any(axis=1) for later in (0, 1))
    is_far = np.abs(seen.offsets(steps.before[when], cells)).max(axis=1)[leaves] > 1
    rarest = _RAREST_IN_A_MOVING_VIEW if np.any(seen.misfits) else _RAREST_MOVES
    movers = []
    for symbol in np.unique(old[leaves]).tolist():
        is_own = old[leaves] == symbol
        moves = is_own & went
        # What the agent kicks goes only from beside it, and seldom.
        is_by_itself = (moves & is_far).sum() >= FEWEST_CHANGES or moves.sum() > shown[symbol] / 4
        # A shot may mostly hit something at once, and still fly on far more often than luck has it.
        lucky = max(_CLEARLY_MORE * ((is_own & by_luck).sum() + FEWEST_CHANGES), is_own.sum() / 20)
        if is_by_itself and moves.sum() > max(min(is_own.sum() / 2, lucky), rarest * shown[symbol]):
            movers.append(symbol)
    return movers


def joined_with_animated(seen: Sightings, steps: Steps, floor: int) -> np.ndarray:
    """For each symbol, the one that it is a passing prototype of, as in an animation, or itself."""
    when, _, old, new = remote_changes(seen, steps)
    turns_into = np.zeros((_SYMBOLS, _SYMBOLS), int)
    np.add.at(turns_into, (old, new), 1)
    # A change that comes only as the agent enters one kind of tile is the work of a switch.
    entered = seen.at(steps.before[when], seen.places[steps.after[when]])
    for switch in np.setdiff1d(entered, [0, floor]):
        at_switch = np.zeros_like(turns_into)
        np.add.at(at_switch, (old, new), entered == switch)
        turns_into[at_switch > 0.9 * turns_into] = 0
    swaps = (turns_into + turns_into.T) * ~_behave_apart(seen, steps)
    shown = np.bincount(seen.in_sight.ravel(), minlength=_SYMBOLS)
    comes_and_goes = np.minimum(turns_into.sum(axis=0), turns_into.sum(axis=1)) >= FEWEST_CHANGES

    joined = np.arange(_SYMBOLS)
    calmest_first = np.argsort(swaps.sum(axis=1) / shown.clip(1), kind="stable")
    for rank, symbol in enumerate(calmest_first):
        calmer = calmest_first[:rank]
        if not rank or swaps[symbol, calmer].max() < FEWEST_CHANGES:
            continue
        partner = joined[calmer[swaps[symbol, calmer].argmax()]]
        # What only appears on the floor, or only vanishes from it, is a thing of its own.
        if comes_and_goes[symbol] or joined[floor] not in (symbol, partner):
            joined[symbol] = partner
    return joined


def _behave_apart(seen: Sightings, steps: Steps) -> np.ndarray:
    """For each two symbols, whether the agent enters one and never the other, though it could."""
    places = seen.places[steps.before, None] + SHIFTS[1:5]
    beside = np.bincount(seen.at(steps.before[:, None], places).ravel(), minlength=_SYMBOLS)
    moved = seen.shifts(steps).any(axis=1) & ~steps.terminated
    entered = seen.at(steps.before[moved], seen.places[steps.after[moved]])
    rates = np.bincount(entered, minlength=_SYMBOLS) / beside.clip(1)
    is_apart = (rates == 0)[:, None] & (beside[:, None] * rates > _EXPECTED_ENTRIES)
    return np.asarray(is_apart | is_apart.T)
