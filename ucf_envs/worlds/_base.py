"""What a world has to define."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

States = np.ndarray
"""A one-dimensional structured array with a world's `state_dtype`."""

Envs = Any
"""Which states a rule applies to: an array of indices, or a plain 0 for a single env.

Rules only index and do arithmetic, so one text serves a batch with arrays and a single env with
scalars, which NumPy handles several times faster than arrays of length one.
"""

ROW_STEP = np.array([-1, 1, 0, 0])
COLUMN_STEP = np.array([0, 0, -1, 1])


class World(ABC):
    """Rules and drawing. A world holds its options and never any state."""

    actions: ClassVar[tuple[str, ...]] = ("up", "down", "left", "right")
    step_limit: ClassVar[int | None] = None
    waits_for_player: ClassVar[bool] = True
    frames_per_second: ClassVar[int] = 8

    side: int
    """Height and width of an observation, in pixels."""
    state_dtype: np.dtype
    has_reward: bool = False

    start: Callable[..., States]
    """`start(seeds, *, ...)`: a first state for each seed. Its keywords are the reset options."""

    @abstractmethod
    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        """Advance `states[envs]` in place; return the rewards and the terminated flags."""

    @abstractmethod
    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        """Draw what moves onto `frames[envs]`, which hold the backdrops."""

    @abstractmethod
    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        """The true factors, as new arrays."""

    @abstractmethod
    def picture(self, state: np.void) -> np.ndarray:
        """One state, enlarged and in colour."""

    @abstractmethod
    def check(self, states: States) -> None:
        """Raise ValueError if a state from a user cannot exist."""

    @abstractmethod
    def all_states(self, current: np.void) -> States:
        """Every state. Parts too numerous to list are copied from `current`."""

    def solve(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        """An optimal action and the best return still to be had. Needs `has_reward`."""
        raise NotImplementedError

    def backdrop(self, states: States) -> np.ndarray:
        """What stays still for a whole episode: a row for each state, for `new_frames` to read."""
        return np.zeros((len(states), 0))

    def new_frames(self, backdrops: np.ndarray) -> np.ndarray:
        """The backdrops as (n, side, side) pixels, in a new array."""
        return np.zeros((len(backdrops), self.side, self.side), np.uint8)

    def draw(self, states: States) -> np.ndarray:
        frames = self.new_frames(self.backdrop(states))
        self.paint(frames, states, np.arange(len(states)))
        return frames[..., None]


def sprite(brightness: int, *rows: str) -> np.ndarray:
    return np.array([[brightness * (mark == "#") for mark in row] for row in rows], np.uint8)
