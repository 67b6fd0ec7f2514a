"""Move a disc on a torus."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ucf_envs import checks, drawing, hashing
from ucf_envs.world import COLUMN_STEP, ROW_STEP, Envs, States, World

SIDE = 64
RADIUS = 14
MAX_SIZE = 36  # neighbouring positions stay at least a pixel apart


class CyclicGridworld(World):
    step_limit = 100
    shape = (SIDE, SIDE)
    state_dtype = np.dtype([("agent", np.int64, (2,))])

    def __init__(
        self,
        *,
        size: int = 10,
        permutation_seed: int | None = None,
        goal: Sequence[int] | None = None,
    ) -> None:
        self.size = size = checks.integer("size", size, 2, MAX_SIZE)
        self.goal = None if goal is None else _checked_goal(goal, size)
        self.has_reward = goal is not None
        # For each axis, the drawn positions in the order in which moves visit them.
        order = np.tile(np.arange(size), (2, 1))
        if permutation_seed is not None:
            seed = checks.integer("permutation_seed", permutation_seed, 0, 2**63 - 1)
            order = hashing.several(np.array([seed]), 2 * size).reshape(2, size).argsort(axis=1)
        self.rank = order.argsort(axis=1)
        self.row_after = order[0, (self.rank[0, :, None] + ROW_STEP) % size]
        self.column_after = order[1, (self.rank[1, :, None] + COLUMN_STEP) % size]
        self.rewards = np.zeros((size, size))
        if self.goal:
            self.rewards[self.goal] = 1.0

    def start(self, seeds: np.ndarray) -> States:
        states = np.zeros(len(seeds), self.state_dtype)
        cells = np.argwhere(self.rewards == 0)
        states["agent"] = cells[hashing.below(seeds, len(cells))]
        return states

    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        agent = states["agent"]
        agent[envs, 0] = row = self.row_after[agent[envs, 0], actions]
        agent[envs, 1] = column = self.column_after[agent[envs, 1], actions]
        reward = self.rewards[row, column]
        return reward, reward > 0

    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        agent = states["agent"]
        frames[envs] = _disc_frames(self.size)[agent[envs, 0], agent[envs, 1]]

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        agent = states["agent"][envs].copy()
        return {"controllable": agent, "uncontrollable": agent[..., :0].copy()}

    def picture(self, state: np.void) -> np.ndarray:
        canvas = drawing.Canvas(SIDE)
        centres = _centres(self.size)
        for row in centres:
            for column in centres:
                canvas.disc((row, column), 0.45, drawing.RULE)
        canvas.disc(centres[state["agent"]], RADIUS, drawing.BLUE)
        if self.goal:
            canvas.disc((centres[self.goal[0]], centres[self.goal[1]]), 1.8, drawing.GOLD)
        canvas.disc(centres[state["agent"]], 0.8, drawing.PAPER)
        return canvas.pixels

    def check(self, states: States) -> None:
        checks.within("The agent's row and column", states["agent"], 0, self.size - 1)

    def all_states(self, current: np.void) -> States:
        states = np.zeros(self.size**2, self.state_dtype)
        states["agent"] = np.indices((self.size, self.size)).reshape(2, -1).T
        return states

    def solve(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        axes = np.arange(2)
        ahead = (self.rank[axes, self.goal] - self.rank[axes, states["agent"]]) % self.size
        axis = (ahead[:, 0] == 0).astype(np.int64)
        forwards = ahead[np.arange(len(states)), axis] <= self.size // 2
        return 2 * axis + forwards, ahead.any(axis=1).astype(float)


def _checked_goal(goal: Any, size: int) -> tuple[int, int]:
    if not isinstance(goal, tuple | list | np.ndarray) or len(goal) != 2:
        raise ValueError(f"goal must be a (row, column) pair, not {goal!r}.")
    row, column = (checks.integer("The goal's row and column", at, 0, size - 1) for at in goal)
    return row, column


def _centres(size: int) -> np.ndarray:
    return np.linspace(RADIUS, SIDE - RADIUS, size)


@functools.lru_cache(maxsize=8)
def _disc_frames(size: int) -> np.ndarray:
    squared = (np.arange(SIDE) + 0.5 - _centres(size)[:, None]) ** 2
    inside = squared[:, None, :, None] + squared[None, :, None, :] <= RADIUS**2
    return inside.astype(np.uint8) * np.uint8(255)
