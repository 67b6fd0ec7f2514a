"""The worlds' Gymnasium ids."""

import gymnasium as gym

from ucf_envs._checks import unknown
from ucf_envs.worlds._base import World
from ucf_envs.worlds._catcher import Catcher
from ucf_envs.worlds._cyclic_gridworld import CyclicGridworld
from ucf_envs.worlds._quadruple_maze import QuadrupleMaze
from ucf_envs.worlds._random_maze import RandomMaze

WORLDS: dict[str, type[World]] = {
    "UCF/RandomMaze-v0": RandomMaze,
    "UCF/QuadrupleMaze-v0": QuadrupleMaze,
    "UCF/Catcher-v0": Catcher,
    "UCF/CyclicGridworld-v0": CyclicGridworld,
}
ENV_IDS = tuple(WORLDS)


def register_all() -> None:
    for env_id, world in WORLDS.items():
        gym.register(
            env_id,
            entry_point="ucf_envs._env:WorldEnv",
            vector_entry_point="ucf_envs._vector_env:WorldVectorEnv",
            max_episode_steps=world.step_limit,
            kwargs={"world": env_id},
        )


def world_class(env_id: str) -> type[World]:
    if env_id not in WORLDS:
        raise ValueError(unknown("world", env_id, WORLDS))
    return WORLDS[env_id]
