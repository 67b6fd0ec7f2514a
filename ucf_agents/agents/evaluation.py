"""Greedy success and return, on episodes that training never saw."""

import contextlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from ucf_agents.core.compute import generator
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.policy import Exploration
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.spaces import AnyEnv, Spaces, is_single, single_spaces
from ucf_agents.data.envs import known_id
from ucf_agents.data.rollout import Rollout
from ucf_envs import World
from ucf_envs.checks import integer, unknown

MAX_EPISODE_STEPS = 108_000
"""Where an env states no longer limit. It is Atari's half an hour of frames."""


class Score(NamedTuple):
    """How well a policy played."""

    success: float
    """The fraction of episodes that succeeded, or NaN where that means nothing."""
    mean_return: float
    """The mean sum of an episode's rewards."""


class Episode(NamedTuple):
    """How one episode went, as the `success` function of `evaluate` gets it."""

    total_reward: float
    """The sum of its rewards."""
    last_reward: float
    """The reward of its last step."""
    steps: int
    """Its length."""
    terminated: bool
    """Whether it ended of itself, and was not cut off."""
    scored_on_the_way: bool
    """Whether any step before the last had a positive reward."""


def evaluate(
    policy: Any | Literal["random", "optimal"],
    env: str | AnyEnv,
    episodes: int = 1000,
    seed: int = 0,
    *,
    success: Callable[[Episode], bool] | None = None,
    epsilon: float = 0.0,
    **options: Any,
) -> Score:
    """Score a policy. The same seed gives every policy the same episodes.

    Args:
        policy: An agent, a planner, a function of batched observations, "random" or "optimal".
        env: An env, or an id. Given by id, the mazes use levels that training never sees.
        episodes: The number of episodes.
        seed: The seed of the episodes.
        success: A function that tells whether an `Episode` succeeded. By default one does if it
            terminates with a positive reward. That means nothing in a game that gives points on
            the way, so there `Score.success` is NaN.
        epsilon: The chance that a random action replaces the policy's own.
        options: The keyword arguments for making the env from its id.
    """
    episodes = integer("episodes", episodes, 1, 2**31)
    if not isinstance(env, str) and options:
        raise ValueError(f"Options such as {next(iter(options))!r} need an id, not a made env.")
    with contextlib.ExitStack() as made:
        envs = _make(env, episodes, options, policy, made) if isinstance(env, str) else env
        act, seeds = _actor(policy, envs, seed), generator(seed, "evaluate")
        if epsilon:
            act = _with_random_actions(act, epsilon, Spaces.of(envs), seed)
        limit = max(getattr(envs.spec, "max_episode_steps", 0) or 0, MAX_EPISODE_STEPS)
        played: list[Episode] = []
        while len(played) < episodes:
            played += _first_episodes(act, Rollout(envs, int(seeds.integers(2**31))), limit)
    played = played[:episodes]
    if success is None and any(each.scored_on_the_way for each in played):
        successes = [np.nan] * episodes
    else:
        successes = [bool((success or _ends_with_a_reward)(each)) for each in played]
    returns = [each.total_reward for each in played]
    return Score(*np.column_stack([successes, returns]).mean(axis=0).tolist())


def has_solver(env: AnyEnv) -> bool:
    world = getattr(env.unwrapped, "world", None)
    if isinstance(world, World):
        return world.has_reward and world.defines("solve")
    return hasattr(env.unwrapped, "optimal_action")


def envs_at_once(env_id: str, episodes: int, options: dict[str, Any]) -> int:
    most = profile_of(env_id).envs_at_once
    return min(episodes, most(options) if callable(most) else most)


def _ends_with_a_reward(episode: Episode) -> bool:
    return episode.terminated and episode.last_reward > 0


def _make(
    env_id: str, episodes: int, options: dict[str, Any], policy: Any, made: contextlib.ExitStack
) -> AnyEnv:
    options = {**profile_of(known_id(env_id)).held_out_options, **options}
    count = envs_at_once(env_id, episodes, options)
    envs = made.enter_context(contextlib.closing(gym.make_vec(env_id, count, **options)))
    try:
        getattr(policy, "require_fit", id)(envs)
    except ValueError:  # a library's own vector env, such as ALE's, may preprocess its frames
        options["vectorization_mode"] = "sync"
        envs = made.enter_context(contextlib.closing(gym.make_vec(env_id, count, **options)))
    return envs


def _actor(policy: Any, envs: Any, seed: int) -> Callable[[np.ndarray, np.ndarray], Any]:
    """A function from observations, and which of them still count, to actions for those."""
    if not isinstance(policy, str):
        if hasattr(policy, "require_fit"):
            policy.require_fit(envs)
        act = getattr(policy, "act", policy)
        return lambda seen, running: as_numpy(act(seen if running.all() else seen[running]))
    if policy == "random":
        actions = single_spaces(envs)[1]
        actions = actions if is_single(envs) else batch_space(actions, envs.num_envs)
        actions.seed(seed)
        choose = actions.sample
    elif policy != "optimal":
        raise ValueError(unknown("policy", policy, ["random", "optimal"]))
    elif has_solver(envs):
        choose = envs.unwrapped.optimal_action
    else:
        raise ValueError("This env does not know its optimal policy. It needs a reward and solve.")
    return lambda _, running: np.atleast_1d(choose())[running]


def _with_random_actions(act: Any, epsilon: float, spaces: Spaces, seed: int) -> Any:
    exploration = Exploration(generator(seed, "random actions"), epsilon)
    return lambda *seen: exploration.mixed_into(act(*seen), spaces)


def _first_episodes(
    act: Callable[[np.ndarray, np.ndarray], Any], rollout: Rollout, limit: int
) -> list[Episode]:
    """One episode an env: counting later ones too would favour the short."""
    running, (totals, lasts) = np.ones(rollout.count, bool), np.zeros((2, rollout.count))
    terminated, scored = np.zeros((2, rollout.count), bool)
    actions, steps = np.zeros((2, rollout.count), np.int64)
    for _ in range(limit):
        actions[running] = act(rollout.observations, running)
        step = rollout.step(actions)
        scored |= running & (lasts > 0)
        lasts[running], terminated[running] = step.rewards[running], step.terminated[running]
        totals += step.rewards * running
        steps += running
        running &= ~(step.terminated | step.truncated)
        if not running.any():
            columns = (each.tolist() for each in (totals, lasts, steps, terminated, scored))
            return [Episode(*row) for row in zip(*columns, strict=True)]
    raise ValueError(f"An episode ran past {limit:,} steps. Give the env a max_episode_steps.")
