"""Where each action aims, and how it turns the agent."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.poses import merge_looks
from ucf_agents.grid.seeing.sightings import SHIFTS, UNKNOWN, Sightings
from ucf_agents.grid.steps import Kind, Steps

WALK = 0
"""The verb of all actions that move the agent. Any other action is a verb of its own."""
HERE = 0
"""The aim at the agent's own cell. A walk with this aim comes to nothing."""

NOISE_BELOW = 0.02

_ROUNDS = 60
_MOST_CHANGED_BY_AN_ACTION = 2  # cells


class Moves(NamedTuple):
    aims: np.ndarray
    """Each cell that some action aims at, as (down, right) from the agent, (aims, 2)."""
    aim_chances: np.ndarray
    """(poses, actions, aims)"""
    pose_chances: np.ndarray
    """The chance of each next pose, (poses, actions, poses)."""
    verbs: np.ndarray
    """The verb of each action."""


class Attempts(NamedTuple):
    """What the agent tried in each step."""

    aims: np.ndarray
    follows: np.ndarray
    """Whether the next frame shows the result. After a reward or an end it may show anything."""


def learn_moves(
    seen: Sightings, steps: Steps, agent_tiles: np.ndarray, sees_changes: bool
) -> tuple[Moves, np.ndarray, Attempts]:
    """The moves, the pose of each of the agent's looks, and what was tried in each step."""
    looks = seen.looks[steps.before]
    moved = seen.shifts(steps).any(axis=1)
    shown, follows = _shown_shifts(seen, steps, sees_changes)
    is_telling = (looks != UNKNOWN) & (shown > HERE) & (~moved | (steps.kinds == Kind.FREE))
    sizes = (len(agent_tiles), steps.action_count, len(SHIFTS))
    by_look = _counted(sizes, is_telling, looks, steps.actions, shown)
    next_looks = seen.looks[steps.after]
    is_turn_read = (looks != UNKNOWN) & (shown != UNKNOWN) & ~steps.terminated
    sizes = (len(agent_tiles), steps.action_count, len(agent_tiles))
    turns = _counted(sizes, is_turn_read, looks, steps.actions, next_looks)
    look_poses = merge_looks(agent_tiles, by_look, turns)
    pose_count = look_poses.max() + 1
    by_pose = np.stack([by_look[look_poses == pose].sum(axis=0) for pose in range(pose_count)])

    walks = np.bincount(steps.actions, is_telling & moved, steps.action_count)
    is_walk = walks > 0.2 * by_pose.sum(axis=(0, 2))
    is_walk &= walks > NOISE_BELOW * walks.max()
    verbs = np.where(is_walk, WALK, 1 + np.arange(steps.action_count))
    guess = _guessed_chances(by_pose, is_walk)
    occurs = guess.sum(axis=(0, 1)) > 0
    occurs[HERE] = True

    # A step's aim is the one that it shows. If it shows none that can be, it may be any.
    poses = look_poses[looks]
    is_shown = (shown[:, None] == np.arange(len(SHIFTS))) & (guess[poses, steps.actions] > 0)
    is_shown[:, HERE] = False
    follows &= is_shown.any(axis=1) | ~moved
    may_be = np.where(is_shown.any(axis=1, keepdims=True), is_shown, True)[:, occurs]
    aimed_at = seen.at(steps.before[:, None], seen.places[steps.before, None] + SHIFTS[occurs])
    results = np.where(steps.kinds == Kind.FREE, ~is_shown.any(axis=1), steps.kinds)
    is_read = (looks != UNKNOWN) & (follows | (steps.kinds != Kind.FREE))
    cases = _Cases(poses, steps.actions, verbs[steps.actions], aimed_at, may_be, results, is_read)
    entered = seen.at(steps.before[moved], seen.places[steps.after[moved]])
    floor = int(np.bincount(entered, minlength=1).argmax())
    aim_chances, aims = _likeliest_aims(cases, guess[..., occurs], floor)

    has_pose = np.eye(pose_count)[look_poses]
    between_poses = np.einsum("lp,laq->paq", has_pose, turns @ has_pose)
    pose_chances = _without_noise(between_poses, np.eye(pose_count)[:, None])
    moves = Moves(SHIFTS[occurs], aim_chances, pose_chances, verbs)
    return moves, look_poses, Attempts(aims, follows)


def _shown_shifts(
    seen: Sightings, steps: Steps, sees_changes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The row of SHIFTS that each step moved by, or else changed a tile at, and `follows`."""
    shifts = seen.shifts(steps)
    when, cells = seen.changes(steps)
    changes = np.bincount(when, minlength=len(steps))
    follows = seen.looks[steps.after] != UNKNOWN
    follows &= ~steps.terminated | (changes <= _MOST_CHANGED_BY_AN_ACTION)
    if sees_changes:
        offsets = cells - seen.places[steps.before[when]]
        is_beside = (np.abs(offsets).max(axis=1) == 1) & ~shifts[when].any(axis=1)
        shifts[when[is_beside]] = offsets[is_beside]
    matches = (shifts[:, None] == SHIFTS).all(axis=2) & follows[:, None]
    return np.where(matches.any(axis=1), matches.argmax(axis=1), UNKNOWN), follows


def _guessed_chances(shown: np.ndarray, is_walk: np.ndarray) -> np.ndarray:
    """An action that never showed an aim is taken to aim where the pose faces, if it does."""
    here = np.eye(len(SHIFTS))[HERE]
    walking = _without_noise(shown[:, is_walk].sum(axis=1, keepdims=True), here)
    facing = np.where((walking > 0).sum(axis=2, keepdims=True) == 1, walking, here)
    guess = _without_noise(shown, np.where(is_walk[:, None], here, facing))
    guess[:, is_walk, HERE] += 0.1  # a walk may also fail for no reason
    return guess


class _Cases(NamedTuple):
    """A row for each step. `aimed_at` and `may_be` have a column for each aim."""

    poses: np.ndarray
    actions: np.ndarray
    verbs: np.ndarray
    aimed_at: np.ndarray
    may_be: np.ndarray
    results: np.ndarray
    """A `Kind`. It is BLOCKS where nothing happened."""
    is_read: np.ndarray


def _likeliest_aims(cases: _Cases, guess: np.ndarray, floor: int) -> tuple[np.ndarray, np.ndarray]:
    """The chances of the aims, and the likeliest aim of each step, by expectation maximisation.

    A step against a wall hides where it aimed. So it is shared among the aims, by their chances and
    by how often the tile at each has that result.
    """
    distinct, case_of_step, repeats = np.unique(
        np.column_stack(cases), axis=0, return_inverse=True, return_counts=True
    )
    aim_count = guess.shape[2]
    poses, actions, verbs = distinct[:, :3].T
    aimed_at, may_be = np.split(distinct[:, 3:-2], 2, axis=1)
    results, is_read = distinct[:, -2:].T
    on_tile = (verbs[:, None], aimed_at, results[:, None])
    is_walk = verbs == WALK

    chances = guess
    result_chances = np.ones((verbs.max() + 1, max(aimed_at.max(), floor) + 1, len(Kind)))
    for _ in range(_ROUNDS):
        result_chances[WALK, floor, Kind.BLOCKS] = 0
        likelihoods = result_chances[on_tile] + 1e-9
        likelihoods[is_walk, HERE] = results[is_walk] == Kind.BLOCKS
        shares = chances[poses, actions] * may_be * likelihoods
        shares /= shares.sum(axis=1, keepdims=True).clip(1e-300)
        weights = shares * (repeats * is_read)[:, None]
        tried = np.zeros_like(guess)
        np.add.at(tried, (poses[:, None], actions[:, None], np.arange(aim_count)), weights)
        chances = _shares(tried, guess)
        met = np.zeros_like(result_chances)
        np.add.at(met, (on_tile[0], aimed_at[:, 1:], on_tile[2]), weights[:, 1:])
        result_chances = _shares(met, np.ones(len(Kind)))
    chances = _without_noise(chances, guess)
    aims = ((shares + 1e-12) * (chances[poses, actions] > 0)).argmax(axis=1)
    return chances, aims[case_of_step.ravel()]


def _counted(shape: tuple[int, ...], chosen: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    counts = np.zeros(shape)
    np.add.at(counts, tuple(each[chosen] for each in indices), 1)
    return counts


def _shares(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, counts / totals.clip(1e-300), otherwise)


def _without_noise(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Chances along the last axis, in which what is rare enough to be a misreading has none."""
    is_common = counts >= NOISE_BELOW * counts.sum(axis=-1, keepdims=True)
    return _shares(counts * is_common, otherwise)
