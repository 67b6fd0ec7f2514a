"""The two policies that every other is compared with: random play, and the env's own solver."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from ucf_agents.core.spaces import AnyEnv, is_single, single_spaces
from ucf_agents.data.wrappers import layers_of
from ucf_envs import World
from ucf_envs.checks import unknown

_CANNOT_STEER = (
    "A wrapper changes the actions in a way that the optimal policy cannot undo, for instance by "
    "repeating them. Score 'optimal' in the env without that wrapper."
)


def has_solver(env: AnyEnv) -> bool:
    world = getattr(env.unwrapped, "world", None)
    if isinstance(world, World):
        return world.has_reward and world.defines("solve")
    return hasattr(env.unwrapped, "optimal_action")


def baseline(name: str, env: Any, seed: int) -> Callable[[Any, np.ndarray], np.ndarray]:
    if name == "random":
        actions = single_spaces(env)[1]
        actions = actions if is_single(env) else batch_space(actions, env.num_envs)
        actions.seed(seed)
        return lambda _, running: np.array(
            [actions.sample()] if is_single(env) else actions.sample()
        )[running]
    if name != "optimal":
        raise ValueError(unknown("policy", name, ["random", "optimal"]))
    if not has_solver(env):
        raise ValueError("This env does not know its optimal policy. It needs a reward and solve.")
    return _Solver(env)


class _Solver:
    """The solver sits under all wrappers, so its action is looked for among those they take."""

    def __init__(self, env: Any) -> None:
        self._core = env.unwrapped
        self._count = 1 if is_single(env) else env.num_envs
        of_actions = (gym.ActionWrapper, gym.vector.VectorActionWrapper)
        self._wrappers = [layer for layer in layers_of(env) if isinstance(layer, of_actions)]
        self._space = single_spaces(env)[1]
        is_world = isinstance(getattr(self._core, "world", None), World)
        self._is_checked = is_world and env is not self._core
        self._expected: np.ndarray | None = None

    def __call__(self, rollout: Any, running: np.ndarray) -> np.ndarray:
        best = np.atleast_1d(self._core.optimal_action())
        if self._is_checked:
            self._check_last_step(best, running & ~rollout.episode_starts)
        return (self._as_wrappers_take(best) if self._wrappers else best)[running]

    def _as_wrappers_take(self, best: np.ndarray) -> np.ndarray:
        if not isinstance(self._space, gym.spaces.Discrete):
            raise ValueError(_CANNOT_STEER)
        offered = self._space.start + np.arange(self._space.n)
        leads_to_best = np.array([self._arriving(action) == best for action in offered])
        if not leads_to_best.any(axis=0).all():
            raise ValueError(_CANNOT_STEER)
        return offered[leads_to_best.argmax(axis=0)]

    def _arriving(self, action: int) -> np.ndarray:
        is_batch = isinstance(self._wrappers[0], gym.vector.VectorActionWrapper)
        passed: Any = np.full(self._count, action) if is_batch else int(action)
        for wrapper in self._wrappers:
            passed = (wrapper.actions if is_batch else wrapper.action)(passed)  # type: ignore[union-attr]
        return np.array(passed, ndmin=1)

    def _check_last_step(self, best: np.ndarray, stepped: np.ndarray) -> None:
        """Any wrapper may change an action unseen, and the world then ends up in another state."""
        states = np.array(self._core.get_state(), ndmin=1)
        if self._expected is not None and (states != self._expected)[stepped].any():
            raise ValueError(_CANNOT_STEER)
        self._core.world.step(states, np.arange(self._count), best)
        self._expected = states
