"""Making the envs that a run names."""

import contextlib
import importlib
from typing import Any

import gymnasium as gym

from ucf_agents.config._run import RunConfig
from ucf_agents.data._collect import collect
from ucf_agents.data._spaces import AnyEnv
from ucf_agents.data._transitions import Transitions
from ucf_envs import ENV_IDS
from ucf_envs._checks import unknown

_COLLECTING_ENVS = 32


def known_id(env_id: str) -> str:
    """The id as a run stores it. A mistyped one gets the nearest match."""
    module, _, name = env_id.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise ValueError(f"Cannot import {module!r} for {env_id!r}: {error}.") from None
    if name not in gym.registry:
        raise ValueError(unknown("env", name, gym.registry))
    return name if name in ENV_IDS else env_id


def make_envs(env_id: str, count: int, options: dict[str, Any]) -> AnyEnv:
    try:
        return gym.make_vec(known_id(env_id), count, **options)
    except TypeError as error:
        raise ValueError(f"Cannot make {env_id} with {options}: {error}") from None


def collect_for(config: RunConfig) -> Transitions:
    count = min(config.num_envs, _COLLECTING_ENVS)
    with contextlib.closing(make_envs(config.env, count, config.collection_options)) as envs:
        return collect(envs, config.transitions or 0, config.seed)
