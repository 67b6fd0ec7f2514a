"""The envs and the data that a run's settings name."""

import contextlib
from typing import Any

import gymnasium as gym

from ucf_agents.agents.evaluation import envs_at_once
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.collect import collect
from ucf_agents.data.envs import make_env, make_envs, world_of
from ucf_agents.data.transitions import Transitions
from ucf_agents.runs.config import RunConfig

_COLLECTING_ENVS = 32


def collect_for(config: RunConfig, steps: int, seed: int) -> Transitions:
    profile, count = profile_of(config.env), min(config.num_envs, _COLLECTING_ENVS)
    small = profile.small_options if config.learner == "grid" else None
    options = {**profile.collection_options, **(small or config.env_options)}
    with contextlib.closing(make_envs(config.env, count, options, config.wrappers)) as envs:
        return collect(envs, steps, seed, channels=config.channels)


def evaluation_envs(config: RunConfig, episodes: int) -> contextlib.closing[AnyEnv]:
    options = config.evaluation_options
    count = envs_at_once(config.env, episodes, options)
    return contextlib.closing(make_envs(config.env, count, options, config.wrappers))


def single_env(config: RunConfig) -> gym.Env[Any, Any] | None:
    """An env to evaluate in. Another library's own vector env may have no single one like it."""
    with evaluation_envs(config, 1) as envs:
        has_single = world_of(envs) or isinstance(envs, gym.vector.SyncVectorEnv)
    return make_env(config.env, config.evaluation_options, config.wrappers) if has_single else None
