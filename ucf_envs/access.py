"""What the single and the batched env share: construction, states, the solver, rendering."""

import math
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from ucf_envs import checks, user_states
from ucf_envs.registry import world_class
from ucf_envs.simulation import Simulation
from ucf_envs.world import States

if TYPE_CHECKING:
    from ucf_envs.window import Window

RENDER_MODES = ["rgb_array", "human"]
MAX_FRAME_BYTES = 2**30


class WorldAccess:
    """Methods for measuring, reached through `env.unwrapped`."""

    metadata: dict[str, Any]
    render_mode: str | None
    _window: "Window | None" = None
    _envs: Any
    _np_random: np.random.Generator | None
    _followed: np.random.Generator | None = None

    def _build(
        self, env_id: str, count: int, render_mode: str | None, options: dict[str, Any]
    ) -> tuple[gym.spaces.Box, gym.spaces.Discrete]:
        if render_mode not in (None, *RENDER_MODES):
            raise ValueError(checks.unknown("render_mode", render_mode, RENDER_MODES))
        checks.keywords("option", options, world_class(env_id))
        self.world = world = world_class(env_id)(**options)
        self.options = world.portable(options)
        shape = (*getattr(world, "shape", ()), 1)[:3]
        if len(shape) < 3 or shape[2] not in (1, 3) or not hasattr(world, "state_dtype"):
            raise ValueError(
                f"{type(world).__name__} must set state_dtype, and set shape to (height, width) "
                "or (height, width, 3)."
            )
        checks.integer("num_envs", count, 1, MAX_FRAME_BYTES // math.prod(shape))
        self._simulation = Simulation(world, count)
        self._title = env_id
        self.render_mode = render_mode
        self.metadata = {"render_modes": RENDER_MODES[:], "render_fps": world.frames_per_second}
        pixels = gym.spaces.Box(0, 255, shape, np.uint8)
        return pixels, gym.spaces.Discrete(len(world.actions))

    def get_state(self) -> Any:
        """A copy of the state: a NumPy record, or an array of them for a vector env."""
        return self._current().copy()[self._envs]

    def set_state(self, state: user_states.StateLike) -> tuple[np.ndarray, dict[str, Any]]:
        """Go on from a state, or change only the fields in a dict. Returns observation and info."""
        states = user_states.overwritten(self.world, self._current(), state)
        self._simulation.put(np.arange(len(states)), states)
        return self._after_set_state()

    def all_states(self) -> States:
        """Every state; in the random maze, every agent position in the (first) current maze."""
        if not self._simulation.started and not self.world.lists_one_episode:
            return self.world.all_states(self.world.start(np.zeros(1, np.uint64))[0])
        return self.world.all_states(self._current()[0])

    def draw(self, states: Any) -> np.ndarray:
        """The observations of a state or an array of states. The env does not change."""
        frames = self.world.draw(user_states.checked(self.world, states))
        return frames.reshape(np.shape(states) + frames.shape[1:])

    def optimal_action(self, states: Any = None) -> Any:
        """A best action in the current state, or in each of `states`."""
        return self._solve(states)[0]

    def optimal_return(self, states: Any = None) -> Any:
        """The best return still to be had, ignoring the step limit."""
        return self._solve(states)[1]

    def _solve(self, states: Any) -> list[Any]:
        if not self.world.has_reward:
            raise ValueError(f"{self._title} has no reward as made, so no action is optimal.")
        states = self.get_state() if states is None else states
        answers = self.world.solve(user_states.checked(self.world, states))
        return [answer.reshape(np.shape(states))[()] for answer in answers]

    def _follow_np_random(self, seeded: bool) -> None:
        """A generator that the user has put in `np_random` decides the episodes from here on."""
        if not seeded and self._np_random not in (None, self._followed):
            assert self._np_random
            envs = list(range(len(self._simulation.states)))
            self._simulation.seed(envs, self._np_random.integers(2**63, size=len(envs)).tolist())
        self._followed = self._np_random

    def _after_set_state(self) -> tuple[np.ndarray, dict[str, Any]]:
        raise NotImplementedError

    def _current(self) -> States:
        if not self._simulation.started:
            raise gym.error.ResetNeeded("Call reset() first.")
        return self._simulation.states

    def _show(self) -> None:
        from ucf_envs.window import Window

        picture = self.world.picture(self._current()[0])
        self._window = self._window or Window(self._title, picture.shape[:2])
        self._window.show(picture)
        self._window.wait(self.metadata["render_fps"])

    def _close_window(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}
