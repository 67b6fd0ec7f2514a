"""Checking what an env returns, so that a fault is named where it starts."""

import contextlib
import copy
import re
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import OLD_GYM, is_single, single_spaces
from ucf_agents.data.wrappers import layers_of

_RESULTS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}
_SIGNS_OF_OLD_GYM = re.compile(
    r"reset\(\) got an unexpected keyword|`reset` method does not provide|`env.reset\(\)` was not"
    r"|values to unpack \(expected 5, got 4\)|inherit from the gymnasium.Env|`gym.Env` to"
)


def require_results(call: str, results: Any) -> Any:
    wanted = _RESULTS[call]
    if not isinstance(results, tuple | list) or len(results) != len(wanted):
        raise ValueError(f"The env's {call} must return ({', '.join(wanted)}). {OLD_GYM}")
    return results


@contextlib.contextmanager
def with_old_gym_explained() -> Iterator[None]:
    """Gymnasium's wrappers trip over such an env before any check of ours sees it."""
    try:
        yield
    except (TypeError, ValueError, AssertionError, gym.error.Error) as error:
        if OLD_GYM in str(error) or not _SIGNS_OF_OLD_GYM.search(str(error)):
            raise
        raise ValueError(f"The env raised {error!r}. {OLD_GYM}") from error


def checked_frames(env: Any, call: str, observations: Any) -> Any:
    """A copy with a row for each env, since an env may write into an array that it handed out."""
    space = single_spaces(env)[0]
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple) and not is_single(env):
        return copy.deepcopy(observations)  # no learner takes these, but the baselines play them
    frames = np.array(as_numpy(observations))
    frames = frames[None] if is_single(env) else frames
    if isinstance(space, gym.spaces.Box) and frames.shape[1:] != space.shape:
        raise ValueError(
            f"The env's {call} gave an observation of shape {frames.shape[1:]}, but its "
            f"observation_space says {space.shape}. Make the two agree."
        )
    if not is_single(env) and len(frames) != env.num_envs:
        raise ValueError(
            f"This vector env answers for {len(frames)} of its {env.num_envs} envs at a time. "
            "Make its batch_size equal to num_envs."
        )
    return frames


def checked_rewards(rewards: Any, count: int) -> np.ndarray:
    values = np.array(as_numpy(rewards))
    if values.size != count or values.dtype.kind not in "buif":
        raise ValueError(
            f"A reward must be one number for each env, not {rewards!r:.60}. Sum or choose among "
            "its parts with gymnasium.wrappers.TransformReward."
        )
    if not np.isfinite(values).all():
        raise ValueError(
            "A reward is NaN or infinite. Mend the env, or replace such rewards with "
            "gymnasium.wrappers.TransformReward."
        )
    return values.reshape(count)


def checked_flags(name: str, flags: Any, count: int) -> np.ndarray:
    values = as_numpy(flags).astype(bool)
    if values.size != count:
        raise ValueError(f"{name} must be one bool for each env, not {flags!r:.60}.")
    return values.reshape(count)


def warn_if_seed_is_ignored(env: Any) -> None:
    mark = "was_real_done"  # what EpisodicLifeEnv keeps, in Stable-Baselines3 and in its copies
    if isinstance(env.unwrapped, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        is_marked = any(env.unwrapped.call("has_wrapper_attr", mark))
    else:
        is_marked = any(hasattr(layer, mark) for layer in layers_of(env))
    if is_marked:
        warnings.warn(
            "Under EpisodicLifeEnv an episode is one life, and a reset may ignore its seed, so "
            "results do not repeat. For whole games, pass terminal_on_life_loss=False.",
            stacklevel=4,
        )


def forget_last_action(env: Any) -> None:
    """MinAtar's sticky actions reach back past a reset, so one seed could play in two ways."""
    if getattr(first_spec(env), "namespace", None) != "MinAtar":
        return
    core = env.unwrapped
    games = [core.game] if is_single(env) else core.get_attr("game")
    for game in games:
        game.last_action = 0
    if not is_single(env):
        core.set_attr("game", games)


def first_spec(env: Any) -> Any:
    """A vector env that was put together by hand has no spec, though its envs may."""
    if isinstance(env.unwrapped, gym.vector.SyncVectorEnv):
        return env.unwrapped.envs[0].spec
    if isinstance(env.unwrapped, gym.vector.AsyncVectorEnv) and env.spec is None:
        return env.unwrapped.get_attr("spec")[0]
    return env.spec
