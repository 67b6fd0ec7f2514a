"""Where each action aims and how it turns the agent, by expectation maximisation."""

from typing import Any, NamedTuple

import numpy as np

from ucf_agents.grid.learning.jumps import find_jumps
from ucf_agents.grid.learning.poses import facings_of, merge_prototypes
from ucf_agents.grid.learning.underfoot import Grounds
from ucf_agents.grid.rulebook import Moves
from ucf_agents.grid.seeing.sightings import SHIFTS, UNKNOWN, Sightings
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.rules.engine import NO_JUMP
from ucf_agents.rules.form import AGENT, HERE, OUTSIDE, WALK

NOISE_BELOW = 0.02

_ROUNDS = 60
_RARE_GROUND_BELOW = 0.1  # as a share of the moves
_MAIN_AIM_ABOVE = 0.15
_SLIPS_ABOVE = 0.005  # as a share of all moves
_MOST_CHANGED_BY_AN_ACTION = 2  # cells


class Attempts(NamedTuple):
    """What the agent tried in each step."""

    aims: np.ndarray
    follows: np.ndarray
    """Whether the next frame shows the result. After a reward or an end it may show anything."""
    jumps: np.ndarray
    """The symbol that it jumped to, or NO_JUMP."""


def learn_moves(
    symbol_table: SymbolTable, steps: Steps, grounds: Grounds
) -> tuple[Moves, np.ndarray, Attempts]:
    """The moves, the pose of each of the agent's prototypes, and what was tried in each step."""
    seen = symbol_table.sightings
    agent_tiles = symbol_table.classifier.agent_tiles
    prototypes = seen.prototypes[steps.before]
    moved = seen.shifts(steps).any(axis=1)
    shown, follows = _shown_shifts(seen, steps)
    is_telling = (prototypes != UNKNOWN) & (shown > HERE) & (~moved | (steps.kinds == Kind.FREE))
    prototype_count = 4 if symbol_table.camera_model.camera.turns else len(agent_tiles)
    sizes = (prototype_count, steps.action_count, len(SHIFTS))
    by_prototype = _counted(sizes, is_telling, prototypes, steps.actions, shown)
    next_prototypes = seen.prototypes[steps.after]
    is_turn_read = (prototypes != UNKNOWN) & (shown != UNKNOWN) & ~steps.terminated
    sizes = (prototype_count, steps.action_count, prototype_count)
    turns = _counted(sizes, is_turn_read, prototypes, steps.actions, next_prototypes)
    sizes_of_arrivals = (prototype_count, len(SHIFTS))
    arrivals = _counted(
        sizes_of_arrivals,
        is_turn_read & moved & (next_prototypes != UNKNOWN),
        next_prototypes,
        shown,
    )
    facing, by_facing = facings_of(arrivals if symbol_table.counts.size else arrivals[:0])
    if symbol_table.camera_model.camera.turns:
        prototype_poses = np.arange(prototype_count)
    elif len(facing):
        prototype_poses = by_facing
    else:
        prototype_poses = merge_prototypes(agent_tiles, by_prototype, turns)
    pose_count = prototype_poses.max() + 1
    poses = prototype_poses[prototypes]

    sizes = (pose_count, steps.action_count, len(SHIFTS))
    usual = _counted(sizes, is_telling, poses, steps.actions, shown).argmax(axis=2)
    jumps = find_jumps(seen, steps, SHIFTS[usual[poses, steps.actions]])
    shown = np.where(jumps == NO_JUMP, shown, usual[poses, steps.actions])
    by_pose = _counted(sizes, is_telling, poses, steps.actions, shown)

    walks = np.bincount(steps.actions, is_telling & moved, steps.action_count)
    is_walk = walks > 0.2 * by_pose.sum(axis=(0, 2))
    is_walk &= walks > NOISE_BELOW * walks.max()
    verbs = np.where(is_walk, WALK, 1 + np.arange(steps.action_count))
    slips = _slips(by_pose, is_walk) & (not symbol_table.classifier.error_rate)
    guess = _guessed_chances(by_pose, is_walk, slips)
    if len(facing):  # the actions that are no walks work on what the agent faces
        guess[:, ~is_walk] = np.eye(len(SHIFTS))[facing, None]
    guess[:, grounds.actions] = np.eye(len(SHIFTS))[HERE]
    occurs = guess.sum(axis=(0, 1)) > 0
    occurs[HERE] = True

    # A step's aim is the one that it shows. If it shows none that can be, it may be any.
    is_shown = (shown[:, None] == np.arange(len(SHIFTS))) & (guess[poses, steps.actions] > 0)
    is_shown[:, HERE] = False
    follows &= is_shown.any(axis=1) | ~moved
    may_be = np.where(is_shown.any(axis=1, keepdims=True), is_shown, True)[:, occurs]
    aimed_cells = seen.places[steps.before, None] + SHIFTS[occurs]
    aimed_at = seen.at(steps.before[:, None], aimed_cells)
    results = np.where(steps.kinds == Kind.FREE, ~is_shown.any(axis=1), steps.kinds)
    is_read = (prototypes != UNKNOWN) & (follows | (steps.kinds != Kind.FREE))
    # Something that moves by itself may step into the way.
    is_barred = np.isin(seen.at(steps.after[:, None], aimed_cells), list(symbol_table.movers))
    is_read &= moved | ~(is_barred & (guess[poses, steps.actions][:, occurs] > 0)).any(axis=1)
    entered = seen.at(steps.before[moved], seen.places[steps.after[moved]])
    floor = int(np.bincount(entered, minlength=1).argmax())
    # A rare tile such as a doorway may stop a move off it, which says nothing of the aim.
    is_rare = np.bincount(entered, minlength=AGENT) < _RARE_GROUND_BELOW * len(entered)
    is_read &= ~is_rare[grounds.before] | (grounds.before == UNKNOWN)
    cases = _Cases(poses, steps.actions, verbs[steps.actions], aimed_at, may_be, results, is_read)
    aim_chances, aims = _likeliest_aims(cases, guess[..., occurs], slips[..., occurs], floor)

    has_pose = np.eye(pose_count)[prototype_poses]
    between_poses = np.einsum("lp,laq->paq", has_pose, turns @ has_pose)
    pose_chances = _without_noise(between_poses, np.eye(pose_count)[:, None])
    moves = Moves(SHIFTS[occurs], aim_chances, pose_chances, verbs)
    for action in np.flatnonzero(moves.reaches_around):
        _aim_at_targets(aims, aimed_at, steps.actions == action, is_shown.any(axis=1))
    return moves, prototype_poses, Attempts(aims, follows, jumps)


def _aim_at_targets(
    aims: np.ndarray, aimed_at: np.ndarray, is_own: np.ndarray, has_worked: np.ndarray
) -> None:
    """An action for any neighbour that did nothing has failed on a tile that it once worked on."""
    targets = aimed_at[is_own & has_worked, aims[is_own & has_worked]]
    is_target = np.isin(aimed_at, targets) & (np.arange(aimed_at.shape[1]) != HERE)
    has_failed = is_own & ~has_worked & is_target.any(axis=1)
    aims[has_failed] = is_target[has_failed].argmax(axis=1)


def _shown_shifts(seen: Sightings, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """The row of SHIFTS that each step moved by, or else changed a tile at, and `follows`."""
    shifts = seen.shifts(steps)
    follows = seen.prototypes[steps.after] != UNKNOWN
    ends = np.flatnonzero(steps.terminated)
    old, new = seen.in_sight[steps.before[ends]], seen.in_sight[steps.after[ends]]
    differs = (old != new) & (old != OUTSIDE) & (new != OUTSIDE)
    for frames in (steps.before, steps.after):
        differs[np.arange(len(ends)), *seen.places[frames[ends]].T] = False
    follows[ends] &= new.any(axis=(1, 2)) & (differs.sum(axis=(1, 2)) <= _MOST_CHANGED_BY_AN_ACTION)

    when, cells, _, _ = seen.changes(steps)
    offsets = seen.offsets(steps.before[when], cells)
    is_beside = (np.abs(offsets).max(axis=1) == 1) & ~shifts[when].any(axis=1)
    shifts[when[is_beside]] = offsets[is_beside]
    matches = (shifts[:, None] == SHIFTS).all(axis=2) & follows[:, None]
    return np.where(matches.any(axis=1), matches.argmax(axis=1), UNKNOWN), follows


def _slips(shown: np.ndarray, is_walk: np.ndarray) -> np.ndarray:
    """The aims that are rare for an action but usual for another, if they add up to enough."""
    shown = shown * is_walk[:, None]
    is_main = shown > _MAIN_AIM_ABOVE * shown.sum(axis=2, keepdims=True)
    slips = (shown > 0) & ~is_main & is_main.any(axis=(0, 1))
    return np.asarray(slips & (shown[slips].sum() > max(_SLIPS_ABOVE * shown.sum(), 4)))


def _guessed_chances(shown: np.ndarray, is_walk: np.ndarray, slips: np.ndarray) -> np.ndarray:
    """An action that never showed an aim is taken to aim where the pose faces, if it does."""
    here = np.eye(len(SHIFTS))[HERE]
    walking = _without_noise(shown[:, is_walk].sum(axis=1, keepdims=True), here)
    facing = np.where((walking > 0).sum(axis=2, keepdims=True) == 1, walking, here)
    guess = _without_noise(shown, np.where(is_walk[:, None], here, facing), slips)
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


def _likeliest_aims(
    cases: _Cases, guess: np.ndarray, slips: np.ndarray, floor: int
) -> tuple[np.ndarray, np.ndarray]:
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
        result_chances = _shares(met, np.full(len(Kind), 1 / len(Kind)))
    chances = _without_noise(chances, guess, slips)
    aims = ((shares + 1e-12) * (chances[poses, actions] > 0)).argmax(axis=1)
    return chances, aims[case_of_step.ravel()]


def _counted(shape: tuple[int, ...], chosen: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    counts = np.zeros(shape)
    np.add.at(counts, tuple(each[chosen] for each in indices), 1)
    return counts


def _shares(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, counts / totals.clip(1e-300), otherwise)


def _without_noise(counts: np.ndarray, otherwise: np.ndarray, kept: Any = False) -> np.ndarray:
    """Chances along the last axis, in which what is rare enough to be a misreading has none."""
    is_common = counts >= NOISE_BELOW * counts.sum(axis=-1, keepdims=True)
    return _shares(counts * (is_common | kept), otherwise)
