"""Find the key in a maze that is drawn anew for each episode."""

import warnings
from typing import Any

import numpy as np

from ucf_envs import checks, drawing, hashing
from ucf_envs.world import COLUMN_STEP, ROW_STEP, Envs, States
from ucf_envs.worlds import maze_generation as generation
from ucf_envs.worlds import tiles
from ucf_envs.worlds.maze import Maze
from ucf_envs.worlds.maze_generation import HELD_OUT_LEVEL, MAX_LEVEL, UNREACHABLE
from ucf_envs.worlds.maze_layout import (
    MAX_LAYOUT_SIZE,
    MAX_SIZE,
    MIN_SIZE,
    LayoutSource,
    read_layout,
)

STEP_REWARD = -0.1
KEY_REWARD = 1.0
NO_LEVEL = -1
STYLES = ("scattered", "corridors")

_SAMPLED_MAZES = 16
_REWARDS = np.array([STEP_REWARD, KEY_REWARD])


class RandomMaze(Maze):
    lists_one_episode = True
    default_size = 8

    def __init__(
        self,
        *,
        size: int | None = None,
        num_walls: int | None = None,
        random_start: bool = False,
        num_levels: int = 0,
        start_level: int = 0,
        layout: LayoutSource | None = None,
        distractors: int = 0,
        random_key: bool = False,
        style: str = "scattered",
    ) -> None:
        if size is not None:
            size = checks.integer("size", size, MIN_SIZE, MAX_LAYOUT_SIZE if layout else MAX_SIZE)
        self.layout = None if layout is None else read_layout(layout, size)
        size = len(self.layout.walls) if self.layout else size or self.default_size
        if style not in STYLES:
            raise ValueError(checks.unknown("style", style, STYLES))
        if style == "corridors" and num_walls is not None:
            raise ValueError("Corridors have as many walls as they need. Leave out num_walls.")
        self.style = style
        self.random_key = checks.flag("random_key", random_key)
        if num_walls is None:
            num_walls = round((size - 2) ** 2 * 10 / 36)
        why = f" to leave a path in a maze of size {size}"
        self.num_walls = checks.integer("num_walls", num_walls, 0, generation.most_walls(size), why)
        self.random_start = checks.flag("random_start", random_start)
        self.start_level = checks.integer("start_level", start_level, 0, MAX_LEVEL // 2)
        num_levels = checks.integer("num_levels", num_levels, 0, MAX_LEVEL // 2)
        # "Unlimited" stops short of the held-out levels, unless it starts among them.
        self.num_levels = num_levels or HELD_OUT_LEVEL - self.start_level % HELD_OUT_LEVEL
        fields = [("key", np.int64, (2,)), ("level", np.int64), ("walls", np.int8, (size, size))]
        super().__init__(size, distractors, fields)

    def walls(self, states: States) -> np.ndarray:
        return states["walls"]

    def start(
        self, seeds: np.ndarray, *, level: int | None = None, layout: LayoutSource | None = None
    ) -> States:
        if level is not None and layout is not None:
            raise ValueError("A maze comes from a level or from a layout. Give only one of them.")
        level_seeds, agent_seeds, distractor_seeds, key_seeds = hashing.several(seeds, 4).T
        states = np.zeros(len(seeds), self.state_dtype)
        own = self.layout if layout is None else read_layout(layout, self.size)
        if own and level is None:
            states["walls"], states["agent"], states["key"] = own
            states["level"] = NO_LEVEL
        else:
            if level is None:
                states["level"] = self.start_level + hashing.below(level_seeds, self.num_levels)
            else:
                states["level"] = checks.integer("level", level, 0, MAX_LEVEL)
            states["walls"] = self._walls_of(states["level"])
            states["agent"] = generation.start_cell(self.size)
            states["key"] = generation.key_cell(self.size)
        if self.random_key and layout is None:
            states["key"] = _within_reach(states["walls"], states["agent"], key_seeds)
        if self.random_start and layout is None:
            states["agent"] = _within_reach(states["walls"], states["key"], agent_seeds)
        self.place_distractors(states, distractor_seeds)
        return states

    def _walls_of(self, levels: np.ndarray) -> np.ndarray:
        if self.style == "corridors":
            return generation.generate_corridors(levels, self.size)
        return generation.generate_walls(levels, self.size, self.num_walls)

    def check_step_limit(self) -> None:
        if not self.step_limit or (self.size - 2) ** 2 <= self.step_limit:
            return
        states = self.start(hashing.several(np.zeros(1, np.uint64), _SAMPLED_MAZES)[0])
        steps = generation.distances(states["walls"], states["key"])
        needed = steps[np.arange(len(states)), *states["agent"].T]
        if lost := (needed > self.step_limit).sum():
            warnings.warn(
                f"Unless max_episode_steps says otherwise, an episode stops after "
                f"{self.step_limit} steps, too few to win {lost} of {len(states)} mazes like "
                "these. UCF/LargeMaze-v0 has a limit that follows the size.",
                stacklevel=2,
            )

    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        row, column = self.move(states, envs, actions)
        key = states["key"]
        found = (row == key[envs, 0]) & (column == key[envs, 1])
        return _REWARDS.take(found), found

    def portable(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"layout": self.layout.text()} if self.layout else options

    def click(self, state: np.void, row: int, column: int) -> None:
        state["walls"][row, column] ^= 1

    def tile_kinds(self, states: States) -> np.ndarray:
        kinds = super().tile_kinds(states)
        kinds[np.arange(len(states)), *states["key"].T] = tiles.KEY
        return kinds

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        info = super().info(states, envs)
        info["uncontrollable"] = states["walls"].take(envs, axis=0)
        info["level"] = states["level"][envs]
        return info

    def decorate(self, canvas: drawing.Canvas, state: np.void) -> None:
        row, column = state["key"]
        canvas.box((row + 0.5, column + 0.6), (0.11, 0.56), drawing.GOLD, 0.04)
        for tooth in (0.66, 0.82):
            canvas.box((row + 0.6, column + tooth), (0.24, 0.1), drawing.GOLD, 0.03)
        canvas.disc((row + 0.5, column + 0.3), 0.2, drawing.GOLD)
        canvas.disc((row + 0.5, column + 0.3), 0.09, drawing.PAPER)

    def check(self, states: States) -> None:
        walls = states["walls"]
        checks.within("Each cell of walls", walls, 0, 1)
        if not (walls[:, [0, -1], :].all() and walls[:, :, [0, -1]].all()):
            raise ValueError("The border is open. Every outer cell of walls must be 1.")
        super().check(states)
        self.check_on_floor(states, "key")

    def all_states(self, current: np.void) -> States:
        return self.with_agent_everywhere(np.array([current]))

    def solve(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        steps = generation.distances(states["walls"], states["key"])
        envs = np.arange(len(states))
        row, column = states["agent"].T
        after = steps[envs[:, None], row[:, None] + ROW_STEP, column[:, None] + COLUMN_STEP]
        left = steps[envs, row, column]
        best = KEY_REWARD + STEP_REWARD * (left - 1)
        return after.argmin(axis=1), np.select([left == 0, left == UNREACHABLE], [0, -np.inf], best)


class LargeMaze(RandomMaze):
    """The same mazes, with a step for every cell before an episode is cut off."""

    step_limit = None
    default_size = 32

    @property
    def own_step_limit(self) -> int:
        return self.size**2


def _within_reach(walls: np.ndarray, cells: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """For each maze, any other cell that has a path to the given one."""
    steps = generation.distances(walls, cells)
    return hashing.pick_cells(seeds[:, None], (steps > 0) & (steps < UNREACHABLE))[:, 0]
