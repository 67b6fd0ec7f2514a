"""Gathering transitions from an env."""

import dataclasses
import math
from typing import Any

import numpy as np

from ucf_agents.core.compute import generator
from ucf_agents.core.memory import require_memory
from ucf_agents.core.policy import Actor
from ucf_agents.core.spaces import AnyEnv, Channels, Spaces, single_spaces
from ucf_agents.data.origin import origin
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import Transitions
from ucf_envs.checks import integer
from ucf_envs.keys import action_names


def collect(
    env: AnyEnv,
    steps: int,
    seed: int = 0,
    *,
    policy: Any = None,
    channels: Channels = None,
) -> Transitions:
    """Take exactly `steps` transitions from an Env or a VectorEnv.

    Actions are uniformly random unless there is a `policy`: an agent, a planner, or a function from
    observations, as the env gives them, to actions. One that remembers is told when each episode
    starts, and in a single env each of its episodes gets a seed of its own. `channels` says whether
    they come "first" or "last" in an observation. By default they come last, unless the last axis
    is longer than 4 and than the first, and the image is not square that way.
    """
    spaces = Spaces.of(env, channels).require_images()
    steps = integer("steps", steps, 1, 2**62)
    require_room(env, steps)
    actor = None if policy is None else Actor(policy)
    rng = generator(seed, "collect")
    first_seed = int(rng.integers(2**31))
    rollout = Rollout(env, first_seed, seeds_each_episode=actor is not None)
    shelves = _Shelves(rollout.observations, steps)
    rows: list[tuple[np.ndarray, ...]] = []
    starting = np.ones(rollout.count, bool)
    while steps:
        if actor is None:
            actions = spaces.random_actions(rng, rollout.count)
        else:
            shown = 0 if rollout.is_single else slice(None)
            is_active = ~rollout.is_resetting[shown]
            chosen = actor(rollout.observations[shown], rollout.episode_starts[shown], is_active)
            actions = spaces.from_inputs(spaces.to_inputs(chosen))
        step = rollout.step(actions.reshape(rollout.count, *spaces.action_shape))
        envs = np.flatnonzero(step.valid)[:steps]
        shelves.add(envs[starting[envs]], step.observations)
        shelves.add(envs, step.next_observations)
        columns = (step.actions, step.rewards, step.terminated, step.truncated, starting)
        rows.append((envs, *(column[envs] for column in columns)))
        starting[envs] = (step.terminated | step.truncated)[envs]
        steps -= len(envs)

    envs, *joined = (np.concatenate(column) for column in zip(*rows, strict=True))
    order = envs.argsort(kind="stable")
    actions, rewards, terminated, truncated, starts = (column[order] for column in joined)
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    data = Transitions(
        shelves.end_to_end(),
        actions,
        rewards.astype(float),
        terminated,
        truncated,
        lengths,
        spaces,
        episode_seeds=tuple(rollout.episode_seeds[: len(lengths)]),
        metadata={"algorithm": _name_of(policy), "action_names": action_names(env)},
    )
    env_config = origin(env, rollout.observations[0], first_seed, next(data.episodes()))
    return dataclasses.replace(
        data, env_config=env_config and dataclasses.replace(env_config, channels=channels)
    )


def _name_of(policy: Any) -> str:
    return "random" if policy is None else getattr(policy, "__name__", type(policy).__name__)


def require_room(env: AnyEnv, steps: int) -> None:
    frame_bytes = math.prod(Spaces.of(env).shape) * np.dtype(single_spaces(env)[0].dtype).itemsize
    # Episodes' first frames, and closing the gaps between the envs' rows, take the rest.
    require_memory(2 * steps * frame_bytes, f"Collecting {steps:,} steps", "Ask for fewer.")


class _Shelves:
    """A row of frames for each env. Room that is never written to takes no memory."""

    def __init__(self, first_frames: np.ndarray, steps: int) -> None:
        count, *shape = first_frames.shape
        self._room = 2 * (steps // count) + 6  # enough even if every episode is one step long
        self._frames = np.empty((count * self._room, *shape), first_frames.dtype)
        self._filled = np.zeros(count, np.int64)

    def add(self, envs: np.ndarray, frames: np.ndarray) -> None:
        self._frames[envs * self._room + self._filled[envs]] = frames[envs]
        self._filled[envs] += 1

    def end_to_end(self) -> np.ndarray:
        """Close the gaps in place, and give back the room left over."""
        end = self._filled[0]
        for env, filled in enumerate(self._filled[1:], start=1):
            self._frames[end : end + filled] = self._frames[env * self._room :][:filled]
            end += filled
        self._frames.resize((end, *self._frames.shape[1:]), refcheck=False)
        return self._frames
