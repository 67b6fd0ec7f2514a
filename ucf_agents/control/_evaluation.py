"""Greedy success and return, on mazes that training never saw."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

import ucf_envs
from ucf_agents._torch import generator
from ucf_agents.config._presets import MAZE
from ucf_agents.data._rollout import Rollout
from ucf_agents.data._spaces import AnyEnv
from ucf_envs._checks import integer, unknown

MAX_EPISODE_STEPS = 10_000

_ENVS_AT_ONCE, _PLAIN_ENVS_AT_ONCE = 1000, 16


class Score(NamedTuple):
    success: float
    """The fraction of episodes that terminated with a positive reward."""
    mean_return: float


def evaluate(
    policy: Any | Literal["random", "optimal"],
    env: str | AnyEnv,
    episodes: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Score:
    """Score an agent, a planner, a function of batched observations, "random" or "optimal".

    `env` is an env, or an id that is made with `options`. By id, the random maze uses held-out
    levels. The same seed gives every policy the same episodes.
    """
    episodes = integer("episodes", episodes, 1, 2**31)
    if not isinstance(env, str) and options:
        raise ValueError(f"Options such as {next(iter(options))!r} need an id, not a made env.")
    envs = _make(env, episodes, options) if isinstance(env, str) else env
    try:
        act = _actor(policy, envs, seed)
        seeds = generator(seed, "evaluate")
        results: list[tuple[bool, float]] = []
        while len(results) < episodes:
            results += _first_episodes(act, Rollout(envs, int(seeds.integers(2**31))))
    finally:
        if isinstance(env, str):
            envs.close()
    return Score(*np.mean(results[:episodes], axis=0).tolist())


def held_out(env_id: str, options: dict[str, Any]) -> dict[str, Any]:
    return ({"start_level": ucf_envs.HELD_OUT_LEVEL} if env_id.endswith(MAZE) else {}) | options


def _make(env_id: str, episodes: int, options: dict[str, Any]) -> AnyEnv:
    is_batched = env_id.removeprefix("ucf_envs:") in ucf_envs.ENV_IDS
    count = min(episodes, _ENVS_AT_ONCE if is_batched else _PLAIN_ENVS_AT_ONCE)
    return gym.make_vec(env_id, count, **held_out(env_id, options))


def _actor(policy: Any, envs: AnyEnv, seed: int) -> Callable[[np.ndarray, np.ndarray], Any]:
    """A function from observations, and which of them still count, to actions for those."""
    if not isinstance(policy, str):
        if hasattr(policy, "_spaces"):
            policy._spaces.require_same(envs)
        act = getattr(policy, "act", policy)
        return lambda observations, running: act(observations[running])
    if policy == "random":
        envs.action_space.seed(seed)
        choose = envs.action_space.sample
    elif policy != "optimal":
        raise ValueError(unknown("policy", policy, ["random", "optimal"]))
    elif hasattr(envs.unwrapped, "optimal_action"):
        choose = envs.unwrapped.optimal_action
    else:
        raise ValueError("Only the UCF worlds know their optimal policy.")
    return lambda _, running: np.atleast_1d(choose())[running]


def _first_episodes(
    act: Callable[[np.ndarray, np.ndarray], Any], rollout: Rollout
) -> list[tuple[bool, float]]:
    """One episode an env: counting later ones too would favour the short."""
    running = np.ones(rollout.count, bool)
    returns, successes = np.zeros(rollout.count), np.zeros(rollout.count, bool)
    actions = np.zeros(rollout.count, np.int64)
    for _ in range(MAX_EPISODE_STEPS):
        actions[running] = act(rollout.observations, running)
        step = rollout.step(actions)
        returns += step.rewards * running
        successes |= running & step.terminated & (step.rewards > 0)
        running &= ~(step.terminated | step.truncated)
        if not running.any():
            return list(zip(successes, returns, strict=True))
    raise ValueError(
        f"An episode ran past {MAX_EPISODE_STEPS:,} steps. Give the env a max_episode_steps."
    )
