"""The two policies that every other is compared with: random play, and the env's own solver."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

from ucf_agents.core.spaces import AnyEnv, is_single, single_spaces
from ucf_envs import World
from ucf_envs.checks import unknown


def has_solver(env: AnyEnv) -> bool:
    world = getattr(env.unwrapped, "world", None)
    if isinstance(world, World):
        return world.has_reward and world.defines("solve")
    return hasattr(env.unwrapped, "optimal_action")


def baseline(name: str, env: Any, seed: int) -> Callable[[object, np.ndarray], np.ndarray]:
    if name == "random":
        actions = single_spaces(env)[1]
        actions = actions if is_single(env) else batch_space(actions, env.num_envs)
        actions.seed(seed)
        return lambda _, running: np.atleast_1d(actions.sample())[running]
    if name != "optimal":
        raise ValueError(unknown("policy", name, ["random", "optimal"]))
    if not has_solver(env):
        raise ValueError("This env does not know its optimal policy. It needs a reward and solve.")
    return lambda _, running: np.atleast_1d(env.unwrapped.optimal_action())[running]
