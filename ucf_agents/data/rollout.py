"""Stepping any env, single or batched and under any autoreset mode, in one way."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ucf_agents.core.spaces import AnyEnv, is_single
from ucf_agents.data.env_checks import (
    checked_flags,
    checked_frames,
    checked_rewards,
    forget_last_action,
    require_results,
    warn_if_seed_is_ignored,
    with_old_gym_explained,
)
from ucf_agents.data.wrappers import layers_of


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


def final_observations(info: dict[str, Any], ended: np.ndarray) -> np.ndarray:
    if "final_obs" not in info:
        raise ValueError(
            'This vector env resets in the same step but gives no info["final_obs"], so the last '
            'frame of each episode is lost. Make it with autoreset_mode="NextStep".'
        )
    return np.stack(info["final_obs"][ended])


def reset_some(
    envs: Any, ended: np.ndarray, observations: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    """All observations, and the info, after resetting the envs that `ended`. Many cannot."""
    advice = (
        f"{envs.unwrapped.__class__.__name__}, as it is wrapped, cannot reset one env and leave "
        'the others. Make it with gym.make_vec(..., vectorization_mode="sync", wrappers=[...]), '
        "so that each env is wrapped on its own."
    )
    merged = np.array(observations)
    try:
        with _keeping_statistics(envs, ~ended):
            fresh, info = envs.reset(options={"reset_mask": ended.copy()})
    except (AssertionError, ValueError, TypeError, IndexError, NotImplementedError) as error:
        raise ValueError(f"{advice} It raised: {error!r}") from error
    is_whole = len(fresh) == len(merged)  # EnvPool returns only the rows that it reset
    if is_whole and not np.array_equal(fresh[~ended], merged[~ended]):
        raise ValueError(advice)
    merged[ended] = fresh[ended] if is_whole else fresh
    return merged, info


@contextlib.contextmanager
def _keeping_statistics(envs: Any, running: np.ndarray) -> Iterator[None]:
    """Gymnasium's envs take the mask out of the options, so its recorder forgets all episodes."""
    kept = [
        (layer, name, getattr(layer, name)[running])
        for layer in layers_of(envs)
        if isinstance(layer, gym.wrappers.vector.RecordEpisodeStatistics)
        for name in ("episode_returns", "episode_lengths", "episode_start_times")
    ]
    yield
    for layer, name, values in kept:
        getattr(layer, name)[running] = values


class Rollout:
    def __init__(
        self, env: Any, seed: int, has_frames: bool = True, seeds_each_episode: bool = False
    ) -> None:
        self.is_single = is_single(env)
        self.count: int = 1 if self.is_single else env.num_envs
        self._env = env
        self._has_frames = has_frames
        self._mode = autoreset_mode(env)
        self.is_resetting = np.zeros(self.count, bool)
        self.episode_starts = np.ones(self.count, bool)
        self.episode_seeds = [seed] if seeds_each_episode and self.is_single else []
        warn_if_seed_is_ignored(env)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "EnvPool seeds are fixed")  # when the pool is made
            self.observations = self._reset(seed=seed)

    def step(self, actions: np.ndarray) -> Step:
        first = actions[0] if actions.ndim > 1 else int(actions[0])
        results = self._call("step", first if self.is_single else actions)
        after, rewards, terminated, truncated, info = results
        after = checked_frames(self._env, "step", after) if self._has_frames else after
        rewards = checked_rewards(rewards, self.count)
        terminated = checked_flags("terminated", terminated, self.count)
        truncated = checked_flags("truncated", truncated, self.count)
        before = self.observations
        valid = ~self.is_resetting
        ended = terminated | truncated
        self.observations = after
        self.episode_starts = ended
        if self.is_single:
            if ended[0] and self.episode_seeds:
                self.episode_seeds.append(self.episode_seeds[-1] + 1)
                self.observations = self._reset(seed=self.episode_seeds[-1])
            elif ended[0]:
                self.observations = self._reset()
        elif self._mode is AutoresetMode.NEXT_STEP:
            self.episode_starts = self.is_resetting
            self.is_resetting = ended
        elif self._mode is AutoresetMode.SAME_STEP and ended.any():
            after = after.copy()
            after[ended] = final_observations(info, ended)
        elif ended.any():
            self.observations, _ = reset_some(self._env, ended, after)
        return Step(before, actions, rewards, after, terminated, truncated, valid)

    def _reset(self, **seed: int) -> np.ndarray:
        if seed:
            forget_last_action(self._env)
        observations, _ = self._call("reset", **seed)
        return (
            checked_frames(self._env, "reset", observations) if self._has_frames else observations
        )

    def _call(self, name: str, *actions: Any, **seed: int) -> Any:
        try:
            with with_old_gym_explained():
                return require_results(name, getattr(self._env, name)(*actions, **seed))
        except (ValueError, TypeError):
            # A sync vector env trips over such faults itself, in words that do not name them.
            if isinstance(self._env.unwrapped, gym.vector.SyncVectorEnv):
                for each in self._env.unwrapped.envs:
                    Rollout(each, seed=0).step(np.array([each.action_space.sample()]))
            raise
