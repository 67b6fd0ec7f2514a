"""What the actions do: the chances of each move and of each next pose."""

import itertools
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.steps import Kind, Steps

# Every (down, right) of up to two cells along each axis. The first is no move.
_MOVES = np.array(list(itertools.product((0, -1, 1, -2, 2), repeat=2)))
_NOISE_BELOW = 0.02
_ROUNDS = 100
_COST_OF_A_FREE_STEP, _MOST_EXTRA_STEPS = 0.01, 200


class Rules(NamedTuple):
    moves: np.ndarray
    """The moves that occur, (moves, 2). The first is no move."""
    move_chances: np.ndarray
    """The chance that the agent tries each move, (poses, actions, moves)."""
    pose_chances: np.ndarray
    """The chance of each next pose, (poses, actions, poses)."""
    has_reward: bool
    reward_ends: bool
    extra_steps: float
    """How many steps of a detour a tile that costs is worth."""


def observed_moves(steps: Steps, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The moves that occur, and for each step its row of those.

    That is −1 after a jump, and after a reward or an end, which may put the agent anywhere.
    """
    shifts = places[steps.after] - places[steps.before]
    matches = (shifts[:, None] == _MOVES).all(axis=2) & (steps.outcomes == Kind.FREE)[:, None]
    counts = matches[~steps.held_out].sum(axis=0)
    occurs = (counts > _NOISE_BELOW / 2 * counts[1:].sum()) | ~_MOVES.any(axis=1)
    matches = matches[:, occurs]
    return _MOVES[occurs], np.where(matches.any(axis=1), matches.argmax(axis=1), -1)


def counted(shape: tuple[int, ...], chosen: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    counts = np.zeros(shape)
    np.add.at(counts, tuple(each[chosen] for each in indices), 1)
    return counts


def without_noise(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Chances along the last axis, in which what is rare enough to be a misreading has none."""
    kept = counts * (counts >= _NOISE_BELOW * counts.sum(axis=-1, keepdims=True))
    totals = kept.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, kept / totals.clip(1e-9), otherwise)


def likelihoods(kinds: np.ndarray, outcomes: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Whether trying each move would have led to what happened, (steps, moves).

    `kinds` are those of the tiles that the moves aim at. `seen` is the move that was made, or −1.
    """
    made = np.where(kinds == Kind.BLOCKS, 0, np.arange(kinds.shape[1]))
    is_plain = (kinds <= Kind.BLOCKS) & (made == seen[:, None])
    return np.where(outcomes[:, None] == Kind.FREE, is_plain, kinds == outcomes[:, None])


def likeliest_moves(counts: np.ndarray, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often each move was tried, (..., moves), and the log-likelihood of that account.

    A row of `patterns` marks the moves that would explain a step, and `counts`, (..., patterns),
    says how many steps had it. Expectation maximisation shares each step among its moves.
    """
    tried = np.ones((*counts.shape[:-1], patterns.shape[1]))
    for _ in range(_ROUNDS):
        chances = tried / tried.sum(axis=-1, keepdims=True).clip(1e-9)
        of_patterns = (chances @ patterns.T).clip(1e-12)
        tried = chances * ((counts / of_patterns) @ patterns)
    return tried, (counts * np.log(of_patterns)).sum(axis=-1)


def of_rewards(steps: Steps) -> tuple[bool, bool, float]:
    """The last three fields of Rules."""
    wins, costs = (steps.outcomes == kind for kind in (Kind.REWARDS, Kind.COSTS))
    usual, extra_steps = steps.usual_reward, 0.0
    if costs.any():
        a_step = -usual if usual < 0 else _COST_OF_A_FREE_STEP * np.abs(steps.rewards).max()
        extra_steps = min(float(usual - steps.rewards[costs].mean()) / a_step, _MOST_EXTRA_STEPS)
    return bool(wins.any()), bool(2 * steps.terminated[wins].sum() > wins.sum()), float(extra_steps)
