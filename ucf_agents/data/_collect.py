"""Gathering transitions from an env."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ucf_agents._memory import require_memory
from ucf_agents._torch import generator
from ucf_agents.data._rollout import Rollout
from ucf_agents.data._spaces import AnyEnv, Spaces, single_spaces
from ucf_agents.data._transitions import Transitions
from ucf_envs._checks import integer


def collect(
    env: AnyEnv, steps: int, seed: int = 0, *, policy: Callable[[Any], Any] | None = None
) -> Transitions:
    """Take exactly `steps` transitions from an Env or a VectorEnv.

    Actions are uniformly random unless `policy` maps observations, as the env gives them, to
    actions.
    """
    spaces, steps = Spaces.of(env), integer("steps", steps, 1, 2**62)
    require_room(env, steps)
    rng = generator(seed, "collect")
    rollout = Rollout(env, int(rng.integers(2**31)))
    frames: list[np.ndarray] = []
    frame_envs: list[np.ndarray] = []
    rows: list[tuple[np.ndarray, ...]] = []
    starting = np.ones(rollout.count, bool)
    while steps:
        if policy is None:
            actions = rng.integers(spaces.actions, size=rollout.count)
        else:
            seen = rollout.observations[0] if rollout.is_single else rollout.observations
            actions = spaces.action_indices(policy(seen)).reshape(rollout.count)
        step = rollout.step(actions + spaces.first_action)
        envs = np.flatnonzero(step.valid)[:steps]
        starters = envs[starting[envs]]
        frames += [step.observations[starters], step.next_observations[envs]]
        frame_envs += [starters, envs]
        columns = (step.actions, step.rewards, step.terminated, step.truncated, starting)
        rows.append((envs, *(column[envs] for column in columns)))
        starting[envs] = (step.terminated | step.truncated)[envs]
        steps -= len(envs)

    envs, *joined = (np.concatenate(column) for column in zip(*rows, strict=True))
    order = envs.argsort(kind="stable")
    actions, rewards, terminated, truncated, starts = (column[order] for column in joined)
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    by_env = _sorted_by_env(frames, frame_envs)
    return Transitions(
        by_env,
        actions,
        rewards.astype(float),
        terminated,
        truncated,
        lengths,
        preset_id(env),
        spaces,
    )


def require_room(env: AnyEnv, steps: int) -> None:
    frame_bytes = math.prod(Spaces.of(env).shape) * np.dtype(single_spaces(env)[0].dtype).itemsize
    # Frames are held twice while they are sorted into episodes.
    require_memory(2.2 * steps * frame_bytes, f"Collecting {steps:,} steps", "Ask for fewer.")


def _sorted_by_env(chunks: list[np.ndarray], envs: list[np.ndarray]) -> np.ndarray:
    places = np.concatenate(envs).argsort(kind="stable").argsort()
    frames = np.empty((len(places), *chunks[0].shape[1:]), chunks[0].dtype)
    first = 0
    for chunk in chunks:
        frames[places[first : first + len(chunk)]] = chunk
        first += len(chunk)
    return frames


def preset_id(env: AnyEnv) -> str | None:
    """The id that chooses the presets, which do not fit once a wrapper changes the images."""
    core: Any = env.unwrapped
    if getattr(core, "envs", None):
        return preset_id(core.envs[0]) if single_spaces(env) == single_spaces(core) else None
    if core.spec is None or single_spaces(env)[0] != single_spaces(core)[0]:
        return None
    return str(core.spec.id)
