"""Movement, distractors and drawing that both mazes share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from ucf_envs import checks, drawing, hashing
from ucf_envs.world import COLUMN_STEP, ROW_STEP, Envs, States, World
from ucf_envs.worlds import tiles

MAX_DISTRACTORS = 16


class Maze(World):
    step_limit: ClassVar[int | None] = 50

    def __init__(self, size: int, distractors: int, fields: list[tuple[Any, ...]]) -> None:
        self.size = size
        self.grid = (size, size)
        self.shape = (size * tiles.TILE, size * tiles.TILE)
        self.distractors = checks.integer("distractors", distractors, 0, MAX_DISTRACTORS)
        fields = [("agent", np.int64, (2,)), *fields]
        if self.distractors:
            fields.append(("distractors", np.int64, (self.distractors, 2)))
            fields.append(("distractor_seeds", np.uint64, (self.distractors,)))
        self.state_dtype = np.dtype(fields, align=True)

    @abstractmethod
    def walls(self, states: States) -> np.ndarray:
        """The wall grids, (n, size, size), 1 for a wall."""

    def place_distractors(self, states: States, seeds: np.ndarray) -> None:
        if self.distractors:
            own_seeds = hashing.several(seeds, self.distractors)
            states["distractors"] = hashing.pick_cells(own_seeds, self.walls(states) == 0)
            states["distractor_seeds"] = own_seeds

    def move(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        """Move the agent and the distractors; return the agent's new row and column."""
        walls = self.walls(states)
        agent = states["agent"]
        row, column = _walk(walls, envs, agent[envs, 0], agent[envs, 1], actions)
        agent[envs, 0] = row
        agent[envs, 1] = column
        if self.distractors:
            seeds = hashing.derive(states["distractor_seeds"][envs], 0)
            states["distractor_seeds"][envs] = seeds
            cells = states["distractors"]
            owners = np.asarray(envs)[..., None]
            headings = hashing.below(seeds, 4)
            moved = _walk(walls, owners, cells[envs, :, 0], cells[envs, :, 1], headings)
            cells[envs, :, 0], cells[envs, :, 1] = moved
        return row, column

    def tile_kinds(self, states: States) -> np.ndarray:
        return self.walls(states) * tiles.WALL

    def backdrop(self, states: States) -> np.ndarray:
        return tiles.pack(self.tile_kinds(states))

    def new_frames(self, backdrops: np.ndarray) -> np.ndarray:
        return tiles.unpack(backdrops)

    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        for index in range(self.distractors):
            tiles.stamp(frames, envs, states["distractors"][:, index], tiles.DISTRACTOR)
        tiles.stamp(frames, envs, states["agent"], tiles.AGENT)

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        info = {"controllable": states["agent"][envs].copy()}
        if self.distractors:
            info["distractors"] = states["distractors"][envs].copy()
        return info

    def picture(self, state: np.void) -> np.ndarray:
        canvas = drawing.Canvas(self.size)
        for line in range(1, self.size):
            canvas.box((line, self.size / 2), (0.04, self.size), drawing.RULE)
            canvas.box((self.size / 2, line), (self.size, 0.04), drawing.RULE)
        canvas.cells(self.walls(np.array([state]))[0], drawing.SLATE)
        self.decorate(canvas, state)
        for index in range(self.distractors):
            canvas.box(state["distractors"][index] + 0.5, (0.56, 0.56), drawing.PINK, 0.12)
        canvas.disc(state["agent"] + 0.5, 0.36, drawing.BLUE)
        return canvas.pixels

    def decorate(self, canvas: drawing.Canvas, state: np.void) -> None:
        """Add to the picture what lies on the floor."""

    def check(self, states: States) -> None:
        self.check_on_floor(states, "agent")
        if self.distractors:
            checks.within("A distractor's row and column", states["distractors"], 1, self.size - 2)

    def check_on_floor(self, states: States, field: str) -> None:
        cells = states[field]
        checks.within(f"The {field}'s row and column", cells, 1, self.size - 2)
        on_wall = self.walls(states)[np.arange(len(states)), cells[:, 0], cells[:, 1]] != 0
        if on_wall.any():
            row, column = cells[on_wall][0]
            raise ValueError(f"The {field} at ({row}, {column}) is in a wall. Choose a free cell.")

    def with_agent_everywhere(self, mazes: States) -> States:
        maze, row, column = np.nonzero(self.walls(mazes) == 0)
        states = mazes[maze]
        states["agent"] = np.stack([row, column], axis=1)
        return states


def _walk(walls: np.ndarray, envs: Envs, row: Any, column: Any, heading: Any) -> tuple[Any, Any]:
    down = ROW_STEP[heading]
    right = COLUMN_STEP[heading]
    free = 1 - walls[envs, row + down, column + right]
    return row + down * free, column + right * free
