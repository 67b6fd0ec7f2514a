"""Move a paddle under a falling ball."""

from typing import Any

import numpy as np

from ucf_envs import checks, drawing, hashing
from ucf_envs.world import Envs, States, World, sprite

CELLS = 15
TILE = 3
LAST = CELLS - 1
GRID = CELLS + 2  # a margin of one cell, which the paddle's ends reach into

_PADDLE_AFTER = np.clip(np.arange(CELLS)[:, None] + [-1, 1], 0, LAST)
_ROW_AFTER = np.minimum(np.arange(CELLS) + 1, LAST)
_PADDLE_BRIGHTNESS = 255
_BALL = sprite(170, "###", "###", "###")


class Catcher(World):
    actions = ("left", "right")
    waits_for_player = False
    frames_per_second = 5
    shape = (GRID * TILE, GRID * TILE)
    state_dtype = np.dtype([("paddle", np.int64), ("ball", np.int64, (2,))])

    def start(self, seeds: np.ndarray) -> States:
        paddle_seeds, ball_seeds = hashing.several(seeds, 2).T
        states = np.zeros(len(seeds), self.state_dtype)
        states["paddle"] = hashing.below(paddle_seeds, CELLS)
        states["ball"][:, 1] = 2 * hashing.below(ball_seeds, 8)
        return states

    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        paddles = states["paddle"]
        ball = states["ball"]
        paddles[envs] = paddle = _PADDLE_AFTER[paddles[envs], actions]
        ball[envs, 0] = row = _ROW_AFTER[ball[envs, 0]]
        outcome = np.sign(1.5 - abs(paddle - ball[envs, 1]))
        return row // LAST * outcome + 0.0, row == LAST  # adding 0.0 turns -0.0 into 0.0

    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        tiles = frames.reshape(-1, GRID, TILE, GRID, TILE)
        paddle = states["paddle"][envs]
        ball = states["ball"]
        for part in range(3):
            tiles[envs, LAST + 1, :, paddle + part, :] = _PADDLE_BRIGHTNESS
        tiles[envs, ball[envs, 0] + 1, :, ball[envs, 1] + 1, :] = _BALL

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        return {
            "controllable": states["paddle"][envs, None].copy(),
            "uncontrollable": states["ball"][envs].copy(),
        }

    def picture(self, state: np.void) -> np.ndarray:
        canvas = drawing.Canvas(GRID)
        canvas.box((GRID - 0.5, GRID / 2), (1, GRID), drawing.SLATE)
        canvas.box((LAST + 1.65, state["paddle"] + 1.5), (0.7, 3), drawing.BLUE, 0.3)
        canvas.disc(state["ball"] + (1.3, 1.5), 0.5, drawing.GOLD)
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
        row, column = states["ball"].T
        gap = column - states["paddle"]
        in_reach = np.abs(gap) <= LAST - row + 1
        return (gap > 0).astype(np.int64), np.select([row == LAST, in_reach], [0.0, 1.0], -1.0)
