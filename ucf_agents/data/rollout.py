"""Stepping any env, single or batched and under any autoreset mode, in one way."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ucf_agents.core.spaces import AnyEnv


class Step(NamedTuple):
    """One row for each env. `next_observations` are the true ones, also at an episode's end."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    valid: np.ndarray
    """False where the env only reset, which is no transition."""


def autoreset_mode(env: AnyEnv) -> AutoresetMode:
    # Sync and async envs may share their metadata with other envs; the attribute is their own.
    declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))


class Rollout:
    def __init__(self, env: AnyEnv, seed: int) -> None:
        self.is_single = not isinstance(env, gym.vector.VectorEnv)
        self._env: Any = env
        self.count: int = getattr(env, "num_envs", 1)
        self._mode = autoreset_mode(env)
        self._resetting = np.zeros(self.count, bool)
        self.observations = self._rows(env.reset(seed=seed)[0])

    def step(self, actions: np.ndarray) -> Step:
        *results, info = self._env.step(int(actions[0]) if self.is_single else actions)
        after, rewards, terminated, truncated = (self._rows(each) for each in results)
        terminated, truncated = terminated.astype(bool), truncated.astype(bool)
        before, valid, ended = self.observations, ~self._resetting, terminated | truncated
        self.observations = after
        if self.is_single:
            if ended[0]:
                self.observations = self._rows(self._env.reset()[0])
        elif self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self._mode is AutoresetMode.SAME_STEP and ended.any():
            after = after.copy()
            after[ended] = np.stack(info["final_obs"][ended])
        elif ended.any():
            self.observations = self._rows(self._env.reset(options={"reset_mask": ended})[0])
        return Step(before, actions, rewards, after, terminated, truncated, valid)

    def _rows(self, values: Any) -> np.ndarray:
        """A copy, since other people's envs may write into the arrays they handed out."""
        return np.array([values] if self.is_single else values)
