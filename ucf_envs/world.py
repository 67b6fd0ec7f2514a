"""What a world has to define."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from ucf_envs import drawing, hashing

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
    """The rules and the drawing of a world, written once for a whole batch.

    A world holds its options and never any state. A subclass sets `shape` and `state_dtype`, and
    defines `start`, `step` and `paint`. The other members are optional. `states` is always a
    structured array with a row for each env. `envs` says which rows are meant: it is an array of
    indices in a vector env, and a plain 0 in a single env.
    """

    actions: ClassVar[tuple[str, ...]] = ("up", "down", "left", "right")
    """The names of the actions. These four also get the arrow keys."""
    step_limit: ClassVar[int | None] = None
    """The number of steps after which an episode is truncated."""
    waits_for_player: ClassVar[bool] = True
    """If this is false, the world moves on in real time while a person plays it."""
    frames_per_second: ClassVar[int] = 8
    """The speed at which a window shows the world."""
    lists_one_episode: ClassVar[bool] = False
    """Whether `all_states` depends on the present episode, and so needs a reset first."""

    shape: tuple[int, ...]
    """The size of a frame in pixels: (height, width) in grey, or (height, width, 3) in colour."""
    state_dtype: np.dtype
    """The NumPy record type of one state."""
    has_reward: bool = True
    """If this is false, `ucf train` refuses the world, since an agent has nothing to learn."""
    background: int | tuple[int, int, int] = 0
    """The grey level or the colour that `VideoBackground` replaces."""
    grid: tuple[int, int] | None = None
    """The rows and columns, if `info["controllable"]` is a cell of a grid over the picture."""

    @property
    def own_step_limit(self) -> int | None:
        """A limit that depends on the options. A user's own `max_episode_steps` replaces it."""
        return None

    @abstractmethod
    def start(self, seeds: np.ndarray) -> States:
        """Return a first state for each seed. Any further keywords become reset options."""

    @abstractmethod
    def step(self, states: States, envs: Envs, actions: Any) -> tuple[Any, Any]:
        """Advance `states[envs]` in place, and return the rewards and the terminated flags."""

    @abstractmethod
    def paint(self, frames: np.ndarray, states: States, envs: Envs) -> None:
        """Draw `states[envs]` onto `frames[envs]`. The frames are uint8, `(batch, *shape)`."""

    def info(self, states: States, envs: Envs) -> dict[str, Any]:
        """Return the true factors as new arrays, under "controllable" and "uncontrollable"."""
        return {}

    def picture(self, state: np.void) -> np.ndarray:
        """Return one state as a large RGB picture. By default it is the enlarged observation."""
        frame = self.draw(np.array([state]))[0]
        times = max(drawing.SIDE // max(frame.shape), 1)
        return np.broadcast_to(frame, (*frame.shape[:2], 3)).repeat(times, 0).repeat(times, 1)

    def check(self, states: States) -> None:  # noqa: B027 (by default every state can exist)
        """Raise ValueError if a state that a user gave cannot exist."""

    def check_step_limit(self) -> None:  # noqa: B027 (by default there is nothing to say)
        """Warn if `step_limit` is too low for these options."""

    def all_states(self, current: np.void) -> States:
        """Return every state. Parts that are too numerous to list are copied from `current`."""
        raise NotImplementedError(f"{type(self).__name__} does not list its states.")

    def solve(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        """Return an optimal action, and the best return still to be had, for each state."""
        raise NotImplementedError(f"{type(self).__name__} does not know its optimal policy.")

    def click(self, state: np.void, row: int, column: int) -> None:
        """Change a state in place when a cell of `grid` is clicked in `ucf watch`."""
        raise NotImplementedError(f"{type(self).__name__} takes no clicks.")

    def portable(self, options: dict[str, Any]) -> dict[str, Any]:
        """Return the options in a form that makes the same world on any machine."""
        return options

    def defines(self, method: str) -> bool:
        """Tell whether this world has its own `all_states`, `solve` or `click`."""
        return getattr(type(self), method) is not getattr(World, method)

    def backdrop(self, states: States) -> np.ndarray:
        """Return what stays still in an episode, a row for each state, for `new_frames` to read."""
        return np.zeros((len(states), 0))

    def new_frames(self, backdrops: np.ndarray) -> np.ndarray:
        """Return new frames for `paint` to draw on. By default they are black."""
        return np.zeros((len(backdrops), *self.shape), np.uint8)

    def draw(self, states: States) -> np.ndarray:
        """Return the observations of some states, (batch, height, width, channels)."""
        frames = self.new_frames(self.backdrop(states))
        self.paint(frames, states, np.arange(len(states)))
        return with_channels(frames)

    @staticmethod
    def derived_seeds(seeds: np.ndarray, count: int) -> np.ndarray:
        """Return `count` random 64-bit numbers for each seed, as (seeds, count).

        Take them modulo n for a random choice. They depend on the seed alone, so an env in a batch
        behaves like the same env on its own.
        """
        return hashing.several(seeds, count)


def with_channels(frames: np.ndarray) -> np.ndarray:
    return frames[..., None] if frames.ndim == 3 else frames


def sprite(brightness: int, *rows: str) -> np.ndarray:
    return np.array([[brightness * (mark == "#") for mark in row] for row in rows], np.uint8)
