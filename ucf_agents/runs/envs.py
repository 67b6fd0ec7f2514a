"""The envs and the data that a run's settings name."""

import contextlib
from typing import Any

import gymnasium as gym

from ucf_agents.core.profiles import profile_of
from ucf_agents.data.collect import collect
from ucf_agents.data.envs import make_envs, world_of
from ucf_agents.data.transitions import Transitions
from ucf_agents.runs.config import RunConfig

_COLLECTING_ENVS = 32


def collect_for(config: RunConfig, steps: int, seed: int) -> Transitions:
    options = {**profile_of(config.env).collection_options, **config.env_options}
    count = min(config.num_envs, _COLLECTING_ENVS)
    with contextlib.closing(make_envs(config.env, count, options)) as envs:
        return collect(envs, steps, seed)


def single_env(config: RunConfig) -> gym.Env[Any, Any] | None:
    """An env to evaluate in. Another library's own vector env may have no single one like it."""
    with contextlib.closing(make_envs(config.env, 1, config.evaluation_options)) as envs:
        has_single = world_of(envs) or isinstance(envs, gym.vector.SyncVectorEnv)
    return gym.make(config.env, **config.evaluation_options) if has_single else None
