"""Push every box onto a target."""

from typing import Any

import numpy as np

from ucf_envs import checks, drawing, hashing
from ucf_envs.world import COLUMN_STEP, ROW_STEP, Envs, States, World
from ucf_envs.worlds.maze_generation import HELD_OUT_LEVEL, MAX_LEVEL
from ucf_envs.worlds.sokoban_generation import generate_level
from ucf_envs.worlds.sokoban_levels import Level, LevelSource, Unplayable, read_levels

STEP_REWARD = -0.1
BOX_REWARD = 1.0
SOLVED_REWARD = 10.0

_BOXOBANS_STEP_LIMIT = 120
_STEPS_A_BOX_AND_CELL = 10
_CELL = 8
_PICTURE_CELL = 48
_GREEN = (0, 158, 115)

# A tile's number is the sum of what is on it. A wall has a number of its own.
_TARGET, _BOX, _AGENT, _WALL = 1, 2, 4, 6


def _tile(number: int, side: int) -> np.ndarray:
    canvas = drawing.Canvas(1, drawing.SLATE if number == _WALL else drawing.PAPER)
    middle = (0.5, 0.5)
    if number != _WALL:
        if number & _TARGET:
            canvas.box(middle, (0.88, 0.88), drawing.PINK, 0.1)
            canvas.box(middle, (0.62, 0.62), drawing.PAPER, 0.05)
        if number & _BOX:
            canvas.box(middle, (0.8, 0.8), _GREEN if number & _TARGET else drawing.GOLD, 0.1)
        if number & _AGENT:
            canvas.disc(middle, 0.34, drawing.BLUE)
    blocks = canvas.pixels.reshape(side, drawing.SIDE // side, side, -1, 3)
    return np.asarray(blocks.mean(axis=(1, 3)).round(), np.uint8)


class Sokoban(World):
    lists_one_episode = True
    background = drawing.PAPER

    def __init__(
        self,
        *,
        levels: LevelSource | None = None,
        size: int | None = None,
        num_boxes: int | None = None,
        num_levels: int = 0,
        start_level: int = 0,
    ) -> None:
        self.levels = None if levels is None else read_levels(levels)
        if self.levels and (size, num_boxes) != (None, None):
            raise ValueError("A file's levels have their own size and boxes. Leave those out.")
        self.size = checks.integer("size", 10 if size is None else size, 6, 16)
        most_boxes = self.size - 3
        num_boxes = min(4, most_boxes) if num_boxes is None else num_boxes
        why = f" in a level of size {self.size}"
        self.num_boxes = checks.integer("num_boxes", num_boxes, 1, most_boxes, why)
        self.start_level = checks.integer("start_level", start_level, 0, MAX_LEVEL // 2)
        num_levels = checks.integer("num_levels", num_levels, 0, MAX_LEVEL // 2)
        # "Unlimited" stops short of the held-out levels, unless it starts among them.
        self.num_levels = num_levels or HELD_OUT_LEVEL - self.start_level % HELD_OUT_LEVEL

        self._playable = {
            n: each for n, each in enumerate(self.levels or ()) if isinstance(each, Level)
        }
        if self.levels:
            chosen = self.start_level + np.arange(min(self.num_levels, len(self.levels)))
            self._drawn_from = [n for n in chosen % len(self.levels) if n in self._playable]
            if not self._drawn_from:
                raise ValueError("start_level and num_levels choose only levels that are left out.")

        shapes = [each.walls.shape for each in self._playable.values()] or [(self.size, self.size)]
        rows, columns = np.max(shapes, axis=0).tolist()
        self.grid = (rows, columns)
        self.shape = (rows * _CELL, columns * _CELL, 3)
        masks = [(name, np.int8, self.grid) for name in ("walls", "targets", "boxes")]
        self.state_dtype = np.dtype([("agent", np.int64, (2,)), ("level", np.int64), *masks])
        self._tiles = np.stack([_tile(number, _CELL) for number in range(_WALL + 1)])
        self._large_tiles: np.ndarray | None = None

    @property
    def own_step_limit(self) -> int:
        """A file's levels may take thousands of steps, so they get a limit that is to spare."""
        work = (each.boxes.sum() * (~each.walls).sum() for each in self._playable.values())
        return max(_BOXOBANS_STEP_LIMIT, _STEPS_A_BOX_AND_CELL * int(max(work, default=0)))

    def start(self, seeds: np.ndarray, *, level: int | None = None) -> States:
        states = np.zeros(len(seeds), self.state_dtype)
        if level is not None:
            last = len(self.levels) - 1 if self.levels else MAX_LEVEL
            states["level"] = checks.integer("level", level, 0, last)
        else:
            drawn = hashing.below(hashing.derive(seeds, 0), self.num_levels)
            if self.levels:
                states["level"] = np.take(self._drawn_from, drawn % len(self._drawn_from))
            else:
                states["level"] = (self.start_level + drawn) % MAX_LEVEL
        states["walls"] = 1
        for state in states:
            chosen = self._level(int(state["level"]))
            rows, columns = chosen.walls.shape
            state["agent"] = chosen.agent
            for name in ("walls", "targets", "boxes"):
                state[name][:rows, :columns] = getattr(chosen, name)
        return states

    def _level(self, number: int) -> Level:
        if not self.levels:
            return generate_level(number, self.size, self.num_boxes)
        level = self.levels[number]
        if isinstance(level, Unplayable):
            raise ValueError(f"This level cannot be played: it {level.reason}.")
        return level

    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        walls = states["walls"]
        targets = states["targets"]
        boxes = states["boxes"]
        down = ROW_STEP[actions]
        right = COLUMN_STEP[actions]
        row = states["agent"][envs, 0] + down
        column = states["agent"][envs, 1] + right
        ahead = (envs, row, column)
        meets_box = boxes[ahead]
        # Only a box has something beyond it, since a wall may be the map's last cell.
        beyond = (envs, row + down * meets_box, column + right * meets_box)
        moves = 1 - (walls[beyond] | boxes[beyond])
        pushes = moves * meets_box

        states["agent"][envs, 0] += down * moves
        states["agent"][envs, 1] += right * moves
        boxes[ahead] -= pushes
        boxes[beyond] += pushes
        placed = pushes * (targets[beyond] - targets[ahead])
        solved = (boxes[envs] == targets[envs]).all(axis=(-2, -1))
        return STEP_REWARD + BOX_REWARD * placed + SOLVED_REWARD * solved, solved

    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        envs = np.atleast_1d(envs)
        frames[envs] = _laid_out(self._tiles, states[envs])

    def picture(self, state: np.void) -> np.ndarray:
        if self._large_tiles is None:
            self._large_tiles = np.stack([_tile(each, _PICTURE_CELL) for each in range(_WALL + 1)])
        large = _laid_out(self._large_tiles, np.array([state]))[0]
        stride = max(large.shape) / drawing.SIDE
        rows = np.arange(stride / 2, large.shape[0], stride).astype(int)
        columns = np.arange(stride / 2, large.shape[1], stride).astype(int)
        return np.asarray(large[rows][:, columns])

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        return {
            "controllable": states["agent"].take(envs, axis=0),
            "uncontrollable": states["walls"].take(envs, axis=0),
            "level": states["level"][envs],
        }

    def check(self, states: States) -> None:
        walls = states["walls"]
        for name in ("walls", "targets", "boxes"):
            checks.within(f"Each cell of {name}", states[name], 0, 1)
        if not (walls[:, [0, -1], :].all() and walls[:, :, [0, -1]].all()):
            raise ValueError("The border is open. Every outer cell of walls must be 1.")
        if (walls & (states["boxes"] | states["targets"])).any():
            raise ValueError("A box or a target is inside a wall.")
        checks.within("The agent's row", states["agent"][:, 0], 0, walls.shape[1] - 1)
        checks.within("The agent's column", states["agent"][:, 1], 0, walls.shape[2] - 1)
        if (walls | states["boxes"])[np.arange(len(states)), *states["agent"].T].any():
            raise ValueError("The agent is inside a wall or a box.")

    def all_states(self, current: np.void) -> States:
        free_cells = np.argwhere((current["walls"] | current["boxes"]) == 0)
        states = np.array([current]).repeat(len(free_cells))
        states["agent"] = free_cells
        return states

    def click(self, state: np.void, row: int, column: int) -> None:
        state["walls"][row, column] ^= 1

    def portable(self, options: dict[str, Any]) -> dict[str, Any]:
        if not self.levels:
            return options
        return options | {"levels": "\n".join(level.text() for level in self.levels)}


def _laid_out(tiles: np.ndarray, states: States) -> np.ndarray:
    numbers = _WALL * states["walls"] + _TARGET * states["targets"] + _BOX * states["boxes"]
    numbers[np.arange(len(states)), *states["agent"].T] += _AGENT
    count, rows, columns = numbers.shape
    side = tiles.shape[1]
    by_row_of_pixels = tiles[numbers].swapaxes(2, 3)
    return by_row_of_pixels.reshape(count, rows * side, columns * side, 3)
