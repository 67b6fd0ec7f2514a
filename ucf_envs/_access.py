"""What the single and the batched env share: construction, states, the solver, rendering."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from ucf_envs import _checks, _states
from ucf_envs._registry import world_class
from ucf_envs._simulation import Simulation
from ucf_envs.worlds._base import States

if TYPE_CHECKING:
    from ucf_envs._window import Window

RENDER_MODES = ["rgb_array", "human"]
MAX_FRAME_BYTES = 2**30


class WorldAccess:
    """Methods for measuring, reached through `env.unwrapped`."""

    metadata: dict[str, Any]
    render_mode: str | None
    _window: "Window | None" = None
    _envs: Any

    def _build(
        self, env_id: str, count: int, render_mode: str | None, options: dict[str, Any]
    ) -> tuple[gym.spaces.Box, gym.spaces.Discrete]:
        if render_mode not in (None, *RENDER_MODES):
            raise ValueError(_checks.unknown("render_mode", render_mode, RENDER_MODES))
        _checks.keywords("option", options, world_class(env_id))
        self._world = world = world_class(env_id)(**options)
        _checks.integer("num_envs", count, 1, MAX_FRAME_BYTES // world.side**2)
        self._simulation = Simulation(world, count)
        self._title = env_id
        self.render_mode = render_mode
        self.metadata = {"render_modes": RENDER_MODES[:], "render_fps": world.frames_per_second}
        pixels = gym.spaces.Box(0, 255, (world.side, world.side, 1), np.uint8)
        return pixels, gym.spaces.Discrete(len(world.actions))

    def get_state(self) -> Any:
        """A copy of the state: a NumPy record, or an array of them for a vector env."""
        return self._current().copy()[self._envs]

    def set_state(self, state: _states.StateLike) -> tuple[np.ndarray, dict[str, Any]]:
        """Go on from a state, or change only the fields in a dict. Returns observation and info."""
        states = _states.overwritten(self._world, self._current(), state)
        self._simulation.put(np.arange(len(states)), states)
        return self._after_set_state()

    def all_states(self) -> States:
        """Every state; in the random maze, every agent position in the (first) current maze."""
        if not self._simulation.started and "walls" not in (self._world.state_dtype.names or ()):
            return self._world.all_states(self._world.start(np.zeros(1, np.uint64))[0])
        return self._world.all_states(self._current()[0])

    def draw(self, states: Any) -> np.ndarray:
        """The observations of a state or an array of states. The env does not change."""
        frames = self._world.draw(_states.checked(self._world, states))
        return frames.reshape(np.shape(states) + frames.shape[1:])

    def optimal_action(self, states: Any = None) -> Any:
        """A best action in the current state, or in each of `states`."""
        return self._solve(states)[0]

    def optimal_return(self, states: Any = None) -> Any:
        """The best return still to be had, ignoring the step limit."""
        return self._solve(states)[1]

    def _solve(self, states: Any) -> list[Any]:
        if not self._world.has_reward:
            raise ValueError(f"{self._title} has no reward as made, so no action is optimal.")
        states = self.get_state() if states is None else states
        answers = self._world.solve(_states.checked(self._world, states))
        return [answer.reshape(np.shape(states))[()] for answer in answers]

    def _after_set_state(self) -> tuple[np.ndarray, dict[str, Any]]:
        raise NotImplementedError

    def _current(self) -> States:
        if not self._simulation.started:
            raise gym.error.ResetNeeded("Call reset() first.")
        return self._simulation.states

    def _show(self) -> None:
        from ucf_envs._window import Window

        picture = self._world.picture(self._current()[0])
        self._window = self._window or Window(self._title, picture.shape[:2])
        self._window.show(picture)
        self._window.wait(self.metadata["render_fps"])

    def _close_window(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}
