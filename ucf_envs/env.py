"""The Gymnasium Env over any world."""

import inspect
import math
import operator
from typing import Any

import gymnasium as gym
import numpy as np

from ucf_envs.access import RENDER_MODES, WorldAccess
from ucf_envs.keys import actions_by_key

_ONLY_ENV = np.zeros(1, np.int64)


class WorldEnv(WorldAccess, gym.Env[np.ndarray, Any]):
    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012 (gym.make reads it from the class)
    _envs = 0

    def __init__(self, world: str, render_mode: str | None = None, **options: Any) -> None:
        self.observation_space, self.action_space = self._build(world, 1, render_mode, options)
        self._action_count = len(self.world.actions)
        self._terminated = False
        own_limit = self.world.own_step_limit
        self.keeps_own_limit = not _is_given_a_limit() if own_limit else None
        self._steps_left = self._limit = (self.keeps_own_limit and own_limit) or math.inf
        self.world.check_step_limit()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._simulation.seed([0], [seed])
        self._follow_np_random(seeded=seed is not None)
        self._simulation.reset(_ONLY_ENV, options)
        self._steps_left = self._limit
        return self._after_set_state()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        try:
            index = -1 if isinstance(action, bool) else operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < self._action_count:
            meanings = ", ".join(f"{i} {name}" for i, name in enumerate(self.world.actions))
            raise ValueError(f"The action must be an integer ({meanings}), not {action!r}.")
        if self._terminated:
            gym.logger.warn("step() was called after the episode terminated. Call reset() first.")
        reward, terminated = self.world.step(self._current(), 0, index)
        self._terminated = bool(terminated)
        observation, info = self._observe()
        self._steps_left -= 1
        return observation, float(reward), self._terminated, self._steps_left <= 0, info

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self.world.picture(self._current()[0])
        if self.render_mode == "human":
            self._show()
        return None

    def close(self) -> None:
        self._close_window()

    def get_keys_to_action(self) -> dict[tuple[int, ...], int]:
        """The key map that `gymnasium.utils.play` asks for."""
        return {(key,): action for key, action in actions_by_key(self).items()}

    def _after_set_state(self) -> tuple[np.ndarray, dict[str, Any]]:
        self._terminated = False
        return self._observe()

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        if self.render_mode == "human":
            self._show()
        frames, info = self._simulation.observe(0)
        return frames[0], info


def _is_given_a_limit() -> bool:
    """gym.make hands max_episode_steps to a wrapper and tells the env nothing, so look."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not gym.make.__code__:
        frame = frame.f_back
    arguments = frame.f_locals if frame else {}
    of_spec = getattr(arguments.get("id"), "max_episode_steps", None)
    return (arguments.get("max_episode_steps") or of_spec) is not None
