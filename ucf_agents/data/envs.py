"""Making envs from an id, and telling which id and options an env was made from."""

import importlib
import json
from typing import Any

import gymnasium as gym
import numpy as np

from ucf_agents.core.settings import OF_BATCHING, Changes
from ucf_agents.core.spaces import AnyEnv, single_spaces
from ucf_envs import World
from ucf_envs.checks import unknown


def without_module(name: str) -> str:
    """Import the module of a "module:name", which registers the name."""
    module, _, bare = name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise ValueError(f"Cannot import {module!r} for {name!r}: {error}.") from None
    return bare


def known_id(env_id: str) -> str:
    """The id as a run stores it. A mistyped one gets the nearest match."""
    if (name := without_module(env_id)) not in gym.registry:
        raise ValueError(unknown("env", name, gym.registry))
    return env_id.removeprefix("ucf_envs:")


def make_envs(env_id: str, count: int, options: Changes) -> AnyEnv:
    try:
        return gym.make_vec(known_id(env_id), count, **options)
    except TypeError as error:
        raise ValueError(f"Cannot make {env_id} with {options}: {error}") from None


def world_of(env: AnyEnv) -> World | None:
    """The world that draws this env's observations, if there is one."""
    world = getattr(env.unwrapped, "world", None)
    return world if isinstance(world, World) and origin(env)[0] else None


def origin(env: AnyEnv) -> tuple[str | None, dict[str, Any]]:
    """The id and options that make this env again. No id does once a wrapper changes the images."""
    core: Any = env.unwrapped
    if getattr(core, "envs", None):
        return origin(core.envs[0]) if single_spaces(env) == single_spaces(core) else (None, {})
    if core.spec is None or single_spaces(env)[0] != single_spaces(core)[0]:
        return None, {}
    is_world = isinstance(getattr(core, "world", None), World)
    options = core.options if is_world else core.spec.kwargs
    storable = {name: _as_json(value) for name, value in options.items() if name not in OF_BATCHING}
    return str(core.spec.id), {name: each for name, each in storable.items() if each is not None}


def _as_json(value: Any) -> Any:
    def plain(each: Any) -> Any:
        return each.tolist() if isinstance(each, np.ndarray | np.generic) else None

    return json.loads(json.dumps(value, default=plain, skipkeys=True))
