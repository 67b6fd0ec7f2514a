"""Greedy success and return, on episodes that training never saw."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from ucf_agents.core.compute import generator
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.rollout import Rollout
from ucf_envs import World
from ucf_envs.checks import integer, unknown

MAX_EPISODE_STEPS = 10_000


class Score(NamedTuple):
    """How well a policy played."""

    success: float
    """The fraction of episodes that terminated with a positive reward."""
    mean_return: float
    """The mean sum of an episode's rewards."""


def evaluate(
    policy: Any | Literal["random", "optimal"],
    env: str | AnyEnv,
    episodes: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Score:
    """Score an agent, a planner, a function of batched observations, "random" or "optimal".

    `env` is an env, or an id that is made with `options`. Given by id, the random maze
    uses levels that training never sees. The same seed gives every policy the same episodes.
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


def has_solver(env: AnyEnv) -> bool:
    world = getattr(env.unwrapped, "world", None)
    return (
        world.defines("solve")
        if isinstance(world, World)
        else hasattr(env.unwrapped, "optimal_action")
    )


def _make(env_id: str, episodes: int, options: dict[str, Any]) -> AnyEnv:
    profile = profile_of(env_id)
    count = min(episodes, profile.envs_at_once)
    return gym.make_vec(env_id, count, **{**profile.held_out_options, **options})


def _actor(policy: Any, envs: AnyEnv, seed: int) -> Callable[[np.ndarray, np.ndarray], Any]:
    """A function from observations, and which of them still count, to actions for those."""
    if not isinstance(policy, str):
        if hasattr(policy, "spaces"):
            policy.spaces.require_same(envs)
        act = getattr(policy, "act", policy)
        return lambda observations, running: act(observations[running])
    if policy == "random":
        envs.action_space.seed(seed)
        choose = envs.action_space.sample
    elif policy != "optimal":
        raise ValueError(unknown("policy", policy, ["random", "optimal"]))
    elif has_solver(envs):
        choose = envs.unwrapped.optimal_action  # type: ignore[union-attr]
    else:
        raise ValueError("This env does not know its optimal policy. Only a World with solve does.")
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
