"""The camera model: the shift or quarter turn of the view under each action."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from ucf_agents.grid.seeing.reader import NO_TILE, Camera, Cell, inside_margins
from ucf_agents.grid.steps import Steps

_COMPARED_STEPS = 300
_MOST_VALUES_COMPARED = 2**24
_MOST_CHANGED_BY_THE_AGENT = 4  # cells
_SCROLLS_ABOVE = 0.3
_FEWEST_MOVES = 10
_TURNS_ABOVE = 0.4
_SHIFTS_ABOVE = 0.6
_RAREST_MOTION = 0.01
_LEAST_UNSEEN = 0.02  # as a share of all tiles
_LEAST_FOG = 0.1
_LIFTS_MORE_OFTEN = 5


class Motion(NamedTuple):
    """How the agent goes, as seen in the view: by some cells, or by quarter turns to the right."""

    down: int = 0
    right: int = 0
    turn: int = 0


Shifted = tuple[np.ndarray, np.ndarray, Motion]
"""The frames before and after some steps, and the shift between them."""


class CameraModel(NamedTuple):
    """How the view moves, before there are symbols. Prototype n stands in as symbol n + 1."""

    camera: Camera = Camera()
    motions: tuple[Motion, ...] = ()
    """That of each action, if nothing is in its way."""
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    agent_prototype: int | None = None
    unseen_prototypes: tuple[int, ...] = ()
    """The prototypes of a cell that is out of sight, as behind a wall."""
    turned_prototypes: tuple[tuple[int, int], ...] = ()
    """Each prototype that a turn of the view changes, with what it becomes."""


def view_moves(steps: Steps, tiles: np.ndarray) -> bool:
    """Whether the large changes of some action are shifts. `tiles` has a last axis of values."""

    def differing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray((first != second).any(axis=3).sum(axis=(1, 2)))

    candidates = np.flatnonzero((steps.before != steps.after) & ~steps.terminated)
    most_steps = max(_MOST_VALUES_COMPARED // tiles[0].size, _COMPARED_STEPS)
    chosen = candidates[:: len(candidates) // min(most_steps, 10 * _COMPARED_STEPS) + 1]
    now = tiles[steps.before[chosen]]
    after = tiles[steps.after[chosen]]
    in_place = differing(now, after)
    scrolls = np.zeros(len(chosen), bool)
    for one, other in ((now, after), (after, now)):
        scrolls |= 2 * differing(one[:, 1:], other[:, :-1]) < in_place
        scrolls |= 2 * differing(one[:, :, 1:], other[:, :, :-1]) < in_place
    # On a plain floor the agent's own two cells would pass for a shift of everything.
    is_large = in_place > _MOST_CHANGED_BY_THE_AGENT
    shifting, large = (
        np.bincount(steps.actions[chosen], n) for n in (scrolls & is_large, is_large)
    )
    return bool((shifting > np.maximum(_SCROLLS_ABOVE * large, _FEWEST_MOVES)).any())


def find_camera_model(
    steps: Steps, prototypes: np.ndarray, unlit: tuple[int, ...] = (0, 0, 0, 0)
) -> CameraModel:
    """`prototypes` is (frames, rows, columns). Any `unlit` margins are known not to be map."""
    grid = prototypes.shape[1:]
    prototypes = prototypes * inside_margins(grid, unlit)
    changes = (prototypes[steps.before] != prototypes[steps.after]).sum(
        axis=(1, 2)
    ) * ~steps.terminated
    # In the dark, tiles come and go as they can be read or not.
    is_unread = prototypes == NO_TILE
    changes *= (is_unread[steps.before] == is_unread[steps.after]).all(axis=(1, 2))
    if np.mean(changes > _MOST_CHANGED_BY_THE_AGENT) < _RAREST_MOTION:
        return CameraModel()
    compared = []
    for action in range(steps.action_count):
        # At the edge of a map the view may stand still, so large changes tell best.
        own = np.flatnonzero((changes > 0) & (steps.actions == action))
        large = own[changes[own] > _MOST_CHANGED_BY_THE_AGENT]
        own = large if len(large) >= _FEWEST_MOVES / 2 else own
        own = own[:: len(own) // _COMPARED_STEPS + 1]
        compared.append((prototypes[steps.before[own]], prototypes[steps.after[own]]))
    turns = [_best_turn(*frames) for frames in compared]
    pivots = [cell for _, cell in filter(None, turns)]
    middle = (grid[0] // 2, grid[1] // 2)
    pivot = max(pivots, key=pivots.count, default=None)
    varies = (prototypes != prototypes[0]).any(axis=0)  # a frame around the view does not go along
    varies[pivot or middle] = False
    motions = [
        turn[0] if turn else _best_shift(*frames, varies)
        for turn, frames in zip(turns, compared, strict=True)
    ]
    shifted = [
        (*frames, motion)
        for frames, motion in zip(compared, motions, strict=True)
        if any(motion[:2])
    ]
    scrolls = any(
        (now != after).sum() > _MOST_CHANGED_BY_THE_AGENT * len(now)
        and _agreement(now, after, motion, middle, varies) > _SHIFTS_ABOVE
        for now, after, motion in shifted
    )
    # What shifts in the same way whatever the action is no view.
    if (
        not (pivots or scrolls or view_moves(steps, prototypes[..., None]))
        or len(set(motions)) == 1
    ):
        return CameraModel()

    margins: Any = unlit if any(unlit) else _still_margins(shifted, grid)
    is_map = inside_margins(grid, margins)
    agent_prototype = None if pivot else _prototype_that_stays(shifted, is_map)
    pivot = pivot or (middle if agent_prototype is None else None)
    is_agent = prototypes == agent_prototype
    if pivot:
        is_agent[:, *pivot] = True
    turns_into = _turns_into(shifted, is_map, agent_prototype, pivot)
    unseen = _unseen_prototypes(prototypes, is_map, is_agent, turns_into)
    sight = max(down**2 + right**2 for down, right, _ in motions)
    camera = Camera(True, bool(pivots), pivot, (_fog(turns_into, unseen), sight))
    turning = [
        (*both, each) for both, each in zip(compared, motions, strict=True) if each.turn == 1
    ]
    by_turning = _turns_into(turning, is_map, None, pivot)
    by_turning[list(unseen)] = by_turning[:, list(unseen)] = 0
    usual = np.argwhere(by_turning > np.maximum(0.8 * by_turning.sum(axis=1, keepdims=True), 2))
    changed = {prototype: other for prototype, other in usual.tolist() if prototype != other}
    # What moves away as the view turns leaves a prototype behind that a turn does not change.
    turned_prototypes = tuple(pair for pair in changed.items() if pair[1] in changed)
    return CameraModel(camera, tuple(motions), margins, agent_prototype, unseen, turned_prototypes)


def turned(down: np.ndarray, right: np.ndarray, turns: int) -> tuple[np.ndarray, np.ndarray]:
    for _ in range(turns):
        down, right = right, -down
    return down, right


def _overlap(grid: tuple[int, ...], motion: Motion, pivot: Cell) -> tuple[np.ndarray, np.ndarray]:
    """The cells that were in the view before a motion too, and where they were, (2, cells)."""
    here = np.indices(grid).reshape(2, -1)
    down, right = turned(here[0] - pivot[0], here[1] - pivot[1], motion.turn)
    there = np.array([pivot[0] + motion.down + down, pivot[1] + motion.right + right])
    is_inside = ((there.T >= 0) & (grid > there.T)).all(axis=1)
    return here[:, is_inside], there[:, is_inside]


def _laid(
    now: np.ndarray, after: np.ndarray, motion: Motion, pivot: Cell, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of prototypes that a motion maps onto each other, (steps, cells)."""
    here, there = _overlap(counts.shape, motion, pivot)
    both = counts[*here] & counts[*there]
    return now[:, *there[:, both]], after[:, *here[:, both]]


def _agreement(
    now: np.ndarray, after: np.ndarray, motion: Motion, pivot: Cell, counts: np.ndarray
) -> float:
    """It is 0 if a motion lays frames on the next no better than on others, and 1 if exactly."""
    was, is_now = _laid(now, after, motion, pivot, counts)
    by_luck = (np.roll(was, len(now) // 2, axis=0) == is_now).sum()
    return float(((was == is_now).sum() - by_luck) / (was.size - by_luck + len(now) / 4))


def _best_turn(now: np.ndarray, after: np.ndarray) -> tuple[Motion, Cell] | None:
    """A quarter turn about a cell that keeps its prototype, if one lays each frame on the next."""
    if len(now) < _FEWEST_MOVES:
        return None
    every = np.ones(now.shape[1:], bool)
    steady = np.argwhere((now == after).mean(axis=0) > 0.98)
    pivots = steady[(steady == np.array(every.shape) // 2).any(axis=1)].tolist()
    turns = [(Motion(turn=turn), (row, column)) for turn in (1, 3) for row, column in pivots]
    scores = [_agreement(now, after, *turn, every) for turn in turns]
    least = max(_agreement(now, after, Motion(), (0, 0), every), 0) + _TURNS_ABOVE
    return turns[np.argmax(scores)] if max(scores, default=0) > least else None


def _best_shift(now: np.ndarray, after: np.ndarray, counts: np.ndarray) -> Motion:
    def misfit(shift: Motion) -> float:
        was, is_now = _laid(now, after, shift, (0, 0), counts)
        return float(((was != is_now).sum() + _FEWEST_MOVES * any(shift)) / (was.size + 1))

    return min((Motion(*shift) for shift in itertools.product((0, -1, 1), repeat=2)), key=misfit)


def _still_margins(shifted: list[Shifted], grid: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The strips at the edges that do not scroll, as a score bar."""
    standing, moving = np.zeros((2, *grid))  # how often each is wrong about a cell
    for now, after, motion in shifted:
        here, there = _overlap(grid, motion, (0, 0))
        standing += (now != after).sum(axis=0)
        moving[*here] += (now[:, *there] != after[:, *here]).sum(axis=0)
    still_rows, still_columns = (10 * (standing.sum(n) + 2) < moving.sum(n) for n in (1, 0))
    lines = (still_rows, still_rows[::-1], still_columns, still_columns[::-1])
    top, bottom, left, right = (int(each.argmin()) for each in lines)
    return top, bottom, left, right


def _prototype_that_stays(shifted: list[Shifted], is_map: np.ndarray) -> int | None:
    """The agent is what does not go along as the view shifts, and rather keeps its cell."""
    shown, scores = np.zeros((2, 256))
    is_single = np.ones(256, bool)
    for now, after, motion in shifted:
        here, there = _overlap(is_map.shape, motion, (0, 0))
        here, there = (each[:, is_map[*here] & is_map[*there]] for each in (here, there))
        was = now[:, *there]
        shown += np.bincount(was.ravel(), minlength=256)
        in_frame = np.apply_along_axis(np.bincount, 1, was, minlength=256)
        is_single &= (in_frame > 1).sum(axis=0) <= len(was) / 10
        np.add.at(scores, was, (was != after[:, *here]) * (1 + (was == after[:, *there])))
    # An enemy at its heels may keep its cell too, but not as often.
    scores *= is_single & (scores > 0.8 * (shown + _FEWEST_MOVES / 2))
    return int(scores.argmax()) if scores.any() else None


def _turns_into(
    shifted: list[Shifted], is_map: np.ndarray, agent_prototype: int | None, pivot: Cell | None
) -> np.ndarray:
    """How often a cell of the world had one prototype and then another, as the view went on.

    The last column counts the times that the agent came onto a prototype.
    """
    counts = np.zeros((NO_TILE + 1, NO_TILE + 1), int)
    is_pivot = np.zeros_like(is_map)
    is_pivot[*(pivot or (0, 0))] = bool(pivot)
    for now, after, motion in shifted:
        was, is_now = _laid(now, after, motion, pivot or (0, 0), is_map)
        has_moved = (was != is_now).sum(axis=1) < (now != after).sum(axis=(1, 2))
        was_agent, is_agent = (is_pivot | (each == agent_prototype) for each in (now, after))
        left, entered = _laid(was_agent, is_agent, motion, pivot or (0, 0), is_map)
        is_used = has_moved[:, None] & ~left & (was != NO_TILE) & (is_now != NO_TILE)
        np.add.at(counts, (was[is_used], np.where(entered, NO_TILE, is_now)[is_used]), 1)
    return counts


def _unseen_prototypes(
    prototypes: np.ndarray, is_map: np.ndarray, is_agent: np.ndarray, turns_into: np.ndarray
) -> tuple[int, ...]:
    """Of those that never lie beside the agent: the commonest, and any that come and go."""
    is_beside = binary_dilation(is_agent, [[[0, 1, 0], [1, 1, 1], [0, 1, 0]]])
    # The agent's other prototypes never share a frame with this one.
    counts = np.bincount(
        prototypes[is_agent.any(axis=(1, 2))][:, is_map].ravel(), minlength=NO_TILE + 1
    )
    is_unseen = counts > _LEAST_UNSEEN * counts.sum()
    counts[prototypes[is_beside]] = counts[NO_TILE:] = 0
    is_unseen &= counts == counts.max()
    stays = turns_into.diagonal()
    is_unseen |= turns_into.sum(axis=0) - stays > np.maximum(stays * _LEAST_UNSEEN, _FEWEST_MOVES)
    return tuple(np.flatnonzero(is_unseen & (counts > 0)).tolist())


def _fog(turns_into: np.ndarray, unseen: tuple[int, ...]) -> int:
    """The symbol of a common prototype that gives way to others, and hardly ever comes back."""
    stays = turns_into.diagonal()
    changes = turns_into - np.diag(stays)
    changes[:, [*unseen, NO_TILE]] = 0
    lifts, falls = changes.sum(axis=1), changes.sum(axis=0)
    is_fog = (lifts > _LIFTS_MORE_OFTEN * falls + _FEWEST_MOVES) & (
        stays > _LEAST_FOG * stays.sum()
    )
    is_fog &= _LIFTS_MORE_OFTEN * turns_into[:, NO_TILE] < lifts  # and it is no ground
    is_fog[list(unseen)] = False
    return int(1 + (lifts * is_fog).argmax()) if is_fog.any() else 0
