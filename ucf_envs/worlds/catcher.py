"""Move a paddle under a falling ball."""

from typing import Any

import numpy as np

from ucf_envs import checks, drawing, hashing
from ucf_envs.world import Envs, States, World

CELLS = 15
TILE = 3
LAST = CELLS - 1
GRID = CELLS + 2  # a margin of one cell, which the sprites reach into
SIDE = GRID * TILE

_CENTRES = TILE * np.arange(1, CELLS + 1) + TILE // 2
_ROW_AFTER = np.minimum(np.arange(CELLS) + 1, LAST)
_PADDLE_BRIGHTNESS = 255
_BALL_BRIGHTNESS = 170


class Catcher(World):
    actions = ("left", "right")
    waits_for_player = False
    frames_per_second = 5
    shape = (SIDE, SIDE)
    state_dtype = np.dtype([("paddle", np.int64), ("ball", np.int64, (2,))])

    def __init__(
        self,
        paddle_step: int = 1,
        paddle_width: int = 9,
        paddle_height: int = 3,
        ball_size: int = 3,
    ) -> None:
        step = checks.integer("paddle_step", paddle_step, 1, LAST)
        self._paddle_after = np.clip(np.arange(CELLS)[:, None] + [-step, step], 0, LAST)
        self._paddle_width = _odd_size("paddle_width", paddle_width)
        self._paddle_height = checks.integer("paddle_height", paddle_height, 1, TILE)
        self._ball_size = _odd_size("ball_size", ball_size)
        paddle = np.zeros((TILE, self._paddle_width), bool)
        paddle[-self._paddle_height :] = True
        self._paddle_pixels = _pixels_in_each_cell(paddle)[LAST]
        self._ball_pixels = _pixels_in_each_cell(_disc(self._ball_size))

    def start(self, seeds: np.ndarray) -> States:
        paddle_seeds, ball_seeds = hashing.several(seeds, 2).T
        states = np.zeros(len(seeds), self.state_dtype)
        states["paddle"] = hashing.below(paddle_seeds, CELLS)
        states["ball"][:, 1] = 2 * hashing.below(ball_seeds, 8)
        return states

    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        paddles = states["paddle"]
        ball = states["ball"]
        paddles[envs] = paddle = self._paddle_after[paddles[envs], actions]
        ball[envs, 0] = row = _ROW_AFTER[ball[envs, 0]]
        reward = row // LAST * _outcome(paddle, ball[envs, 1])
        return reward + 0.0, row == LAST  # adding 0.0 turns -0.0 into 0.0

    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        pixels = frames.reshape(-1, SIDE * SIDE)
        each_env = np.asarray(envs)[..., None]
        ball = states["ball"]
        pixels[each_env, self._paddle_pixels[states["paddle"][envs]]] = _PADDLE_BRIGHTNESS
        pixels[each_env, self._ball_pixels[ball[envs, 0], ball[envs, 1]]] = _BALL_BRIGHTNESS

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        return {
            "controllable": states["paddle"][envs, None].copy(),
            "uncontrollable": states["ball"][envs].copy(),
        }

    def picture(self, state: np.void) -> np.ndarray:
        canvas = drawing.Canvas(GRID)
        canvas.box((GRID - 0.5, GRID / 2), (1, GRID), drawing.SLATE)
        height = 0.7 * (self._paddle_height / TILE)
        size = (height, self._paddle_width / TILE)
        centre = (GRID - 1 - height / 2, state["paddle"] + 1.5)
        canvas.box(centre, size, drawing.BLUE, min(0.3, min(size) / 2))
        canvas.disc(state["ball"] + (1.3, 1.5), self._ball_size / TILE / 2, drawing.GOLD)
        return canvas.pixels

    def check(self, states: States) -> None:
        checks.within("The paddle's column", states["paddle"], 0, LAST)
        checks.within("The ball's row and column", states["ball"], 0, LAST)

    def all_states(self, current: np.void) -> States:
        paddle, row, column = np.mgrid[:CELLS, :CELLS, :CELLS:2].reshape(3, -1)
        states = np.zeros(len(paddle), self.state_dtype)
        states["paddle"] = paddle
        states["ball"] = np.stack([row, column], axis=1)
        return states

    def solve(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        """A long step can skip the ball's column, so the way to it may lead past an edge."""
        values = np.zeros((CELLS, CELLS, 2, CELLS))  # by row, paddle, action and the ball's column
        best = _outcome(*np.indices((CELLS, CELLS)))
        for row in reversed(range(LAST)):
            values[row] = best[self._paddle_after]
            best = values[row].max(axis=1)
        rows, columns = states["ball"].T
        left, right = values[rows, states["paddle"], :, columns].T
        goes_right = np.where(left == right, columns > states["paddle"], right > left)
        return goes_right.astype(np.int64), np.maximum(left, right)


def _outcome(paddle: Any, ball_column: Any) -> Any:
    return np.sign(1.5 - abs(paddle - ball_column))


def _odd_size(name: str, value: int) -> int:
    if checks.integer(name, value, 1, 3 * TILE) % 2 == 0:
        raise ValueError(f"{name} must be odd, so that the sprite has a middle, not {value}.")
    return int(value)


def _disc(size: int) -> np.ndarray:
    return np.hypot(*np.indices((size, size)) - size // 2) <= size / 2


def _pixels_in_each_cell(mask: np.ndarray) -> np.ndarray:
    """The flat indices of the pixels that a sprite covers, as (row, column, pixel)."""
    down, across = (np.argwhere(mask) - np.array(mask.shape) // 2).T
    return SIDE * (_CENTRES[:, None, None] + down) + _CENTRES[:, None] + across
