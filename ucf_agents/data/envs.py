"""Making envs from an id, and telling which id and options an env was made from."""

import contextlib
import functools
import importlib
import importlib.util
import json
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ucf_agents.core.settings import OF_BATCHING, Changes
from ucf_agents.core.spaces import AnyEnv, single_spaces
from ucf_agents.data.wrappers import read_wrapper
from ucf_envs import World
from ucf_envs.checks import unknown

# The ids of these libraries are registered only once the library is imported.
_FAMILIES = {"ALE/": ("ale_py", "atari"), "MiniGrid-": ("minigrid", "minigrid")}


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
    name = without_module(env_id)
    for prefix, (module, extra) in _FAMILIES.items():
        if name.startswith(prefix):
            if not importlib.util.find_spec(module):
                raise ValueError(f"{name} needs {module}. Install ucf-gym with its {extra} extra.")
            importlib.import_module(module)
    if name not in gym.registry:
        raise ValueError(unknown("env", name, gym.registry))
    return env_id.removeprefix("ucf_envs:")


def make_env(env_id: str, options: Changes, wrappers: Sequence[str] = ()) -> gym.Env[Any, Any]:
    with _explained(env_id, options):
        env = gym.make(known_id(env_id), **options)
        return functools.reduce(lambda env, text: read_wrapper(text)(env), wrappers, env)


def make_envs(env_id: str, count: int, options: Changes, wrappers: Sequence[str] = ()) -> AnyEnv:
    with _explained(env_id, options):
        each: Any = {"vectorization_mode": "sync", "wrappers": list(map(read_wrapper, wrappers))}
        return gym.make_vec(known_id(env_id), count, **(each if wrappers else {}), **options)


@contextlib.contextmanager
def _explained(env_id: str, options: Changes) -> Iterator[None]:
    try:
        yield
    except (TypeError, AssertionError, AttributeError) as error:
        raise ValueError(f"Cannot make or wrap {env_id} with {options}: {error}") from None


def world_of(env: AnyEnv) -> World | None:
    """The world that draws this env's observations, if there is one."""
    world = getattr(env.unwrapped, "world", None)
    return world if isinstance(world, World) and origin(env)[0] else None


def origin(env: AnyEnv, seen: np.ndarray | None = None) -> tuple[str | None, dict[str, Any]]:
    """The id and options that make this env again. No id does once a wrapper changes the images.

    `seen` is the present observation of the first env. It gives away any wrapper of a world.
    """
    core: Any = env.unwrapped
    if _changes_images(env) or single_spaces(env)[0] != single_spaces(core)[0]:
        return None, {}
    if isinstance(core, gym.vector.SyncVectorEnv):
        return origin(core.envs[0], seen)
    if isinstance(core, gym.vector.AsyncVectorEnv):
        with contextlib.closing(core.env_fns[0]()) as like_the_first:
            return origin(like_the_first, like_the_first.reset(seed=0)[0])
    if not isinstance(core.spec, EnvSpec):
        return None, {}
    is_world = isinstance(getattr(core, "world", None), World)
    if is_world and seen is not None:
        drawn = core.draw(np.atleast_1d(core.get_state())[0])
        if not np.array_equal(seen, drawn):
            return None, {}
    return str(core.spec.id), storable(core.options if is_world else core.spec.kwargs)


def storable(options: Changes) -> dict[str, Any]:
    plain = {name: _as_json(value) for name, value in options.items() if name not in OF_BATCHING}
    return {name: value for name, value in plain.items() if value is not None}


def _changes_images(env: Any) -> bool:
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        if isinstance(env, gym.ObservationWrapper | gym.vector.VectorObservationWrapper):
            return True
        env = env.env
    return False


def _as_json(value: Any) -> Any:
    def plain(each: Any) -> Any:
        return each.tolist() if isinstance(each, np.ndarray | np.generic) else None

    return json.loads(json.dumps(value, default=plain, skipkeys=True))
