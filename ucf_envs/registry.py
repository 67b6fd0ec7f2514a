"""Giving a world a Gymnasium id."""

import inspect

import gymnasium as gym

from ucf_envs.checks import unknown
from ucf_envs.world import World

_WORLDS: dict[str, type[World]] = {}


def register_world(env_id: str, world: type[World]) -> None:
    """Make a `World` subclass available to `gym.make`, `gym.make_vec` and `ucf play`.

    The keyword arguments of the class become the options of the env.
    """
    if not (isinstance(world, type) and issubclass(world, World)):
        raise ValueError(f"register_world takes a subclass of ucf_envs.World, not {world!r}.")
    if inspect.isabstract(world):
        missing = ", ".join(sorted(world.__abstractmethods__))
        raise ValueError(f"{world.__name__} is not a whole world yet. Define {missing}.")
    gym.register(
        env_id,
        entry_point="ucf_envs.env:WorldEnv",
        vector_entry_point="ucf_envs.vector_env:WorldVectorEnv",
        max_episode_steps=world.step_limit,
        kwargs={"world": env_id},
    )
    _WORLDS[env_id] = world


def world_class(env_id: str) -> type[World]:
    if env_id not in _WORLDS:
        raise ValueError(unknown("world", env_id, _WORLDS))
    return _WORLDS[env_id]
