"""Wander in one of four fixed mazes."""

from typing import Any

import numpy as np

from ucf_envs import checks, hashing
from ucf_envs.world import Envs, States
from ucf_envs.worlds.maze import Maze


def _four_layouts() -> np.ndarray:
    walls = np.ones((4, 8, 8), np.int8)
    walls[:, 1:-1, 1:-1] = 0
    walls[1, :, 3:5] = walls[2, 4, :] = walls[3, 3:5, :] = 1
    walls[1, 4, 3:5] = walls[2, 4, 4] = walls[3, 3:5, 4] = 0
    return walls


_LAYOUTS = _four_layouts()


class QuadrupleMaze(Maze):
    has_reward = False

    def __init__(self, *, layout: int | None = None, distractors: int = 0) -> None:
        self.layout = None if layout is None else checks.integer("layout", layout, 0, 3)
        super().__init__(8, distractors, [("layout", np.int64)])

    def walls(self, states: States) -> np.ndarray:
        return _LAYOUTS.take(states["layout"], axis=0)

    def start(self, seeds: np.ndarray, *, layout: int | None = None) -> States:
        layout = self.layout if layout is None else checks.integer("layout", layout, 0, 3)
        layout_seeds, agent_seeds, distractor_seeds = hashing.several(seeds, 3).T
        states = np.zeros(len(seeds), self.state_dtype)
        states["layout"] = hashing.below(layout_seeds, 4) if layout is None else layout
        states["agent"] = hashing.pick_cells(agent_seeds[:, None], self.walls(states) == 0)[:, 0]
        self.place_distractors(states, distractor_seeds)
        return states

    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        self.move(states, envs, actions)
        return 0.0, False

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        info = super().info(states, envs)
        info["uncontrollable"] = states["layout"][envs, None].copy()
        return info

    def check(self, states: States) -> None:
        checks.within("layout", states["layout"], 0, 3)
        super().check(states)

    def all_states(self, current: np.void) -> States:
        layouts = range(4) if self.layout is None else [self.layout]
        mazes = np.array([current]).repeat(len(layouts))
        mazes["layout"] = layouts
        return self.with_agent_everywhere(mazes)
