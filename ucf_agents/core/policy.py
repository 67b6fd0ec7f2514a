"""The base class of policies, ε-greedy exploration, and an adapter for anybody's policy."""

import inspect
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import AnyEnv, Spaces


class UnreachableWarning(UserWarning):
    """A planner sees no way to the goal, and has chosen the safest or nearest action instead."""


@dataclass
class EpsilonGreedy:
    """Random actions, with a chance ε that falls from 1 to a half in `half_life` env steps."""

    rng: np.random.Generator
    floor: float
    half_life: float = 1
    env_steps: Any = math.inf
    decay: str = "exponential"

    @property
    def epsilon(self) -> float:
        half_lives = self.env_steps / self.half_life
        chance = 1 - half_lives / 2 if self.decay == "linear" else 0.5**half_lives
        return max(chance, self.floor)

    def draw(self, count: int, spaces: Spaces) -> tuple[np.ndarray, np.ndarray]:
        """Random actions, and whether each is to be taken."""
        return spaces.random_actions(self.rng, count), self.rng.random(count) < self.epsilon

    def mixed_into(self, actions: np.ndarray, spaces: Spaces) -> np.ndarray:
        at_random, is_due = self.draw(len(actions), spaces)
        return np.where(is_due, at_random.T, actions.T).T


class Policy:
    spaces: Spaces
    exploration: EpsilonGreedy
    remembers = False
    is_repeatable = True  # whether the same frame always gets the same action

    def _values(self, frames: np.ndarray) -> Tensor:
        raise NotImplementedError

    def require_fit(self, env: AnyEnv) -> None:
        self.spaces.require_same(env)

    @property
    def epsilon(self) -> float:
        """The chance of a random action when exploring."""
        return self.exploration.epsilon

    def q_values(self, observations: Any) -> Tensor:
        """Return the value of each action: (actions,) for one observation, or (batch, actions)."""
        frames, single = self.spaces.as_batch(observations)
        values = self._values(frames)
        return values[0] if single else values

    def act(self, observations: Any, explore: bool = False, *, episode_start: Any = None) -> Any:
        """Choose the best action, as an int for one observation or as an array for a batch.

        With `explore`, each action is instead random with the chance `epsilon`. This policy has no
        memory, so `episode_start` changes nothing.
        """
        frames, single = self.spaces.as_batch(observations)
        actions = self._values(frames).argmax(dim=1).cpu().numpy() + self.spaces.first_action
        if explore:
            actions = self.exploration.mixed_into(actions, self.spaces)
        return int(actions[0]) if single else actions

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """Act as Stable-Baselines3 expects, also on its transposed or stacked images."""
        frames = _from_stable_baselines(as_numpy(observation), self.spaces)
        return np.asarray(self.act(frames, explore=not deterministic)), None


class Actor:
    """Asks any policy for actions: one of ours, a function, or a model of Stable-Baselines3."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._state = None
        self._act = getattr(policy, "act", policy)
        if self._act is policy and hasattr(policy, "predict") and hasattr(policy, "action_space"):
            self._act = self._predict
        if not callable(self._act):
            raise ValueError(
                "A policy must be an agent, a planner, a model of Stable-Baselines3 or a function "
                f"of observations, not {policy!r:.80}."
            )
        owner = getattr(self._act, "__self__", None)
        self.remembers = _takes(self._act, "episode_start") and getattr(owner, "remembers", True)
        """If so, row i of every batch must be env i."""
        self._skips_rows = _takes(self._act, "active")
        is_ours = getattr(self._act, "__func__", None) is Policy.act
        self.is_repeatable = is_ours and getattr(owner, "is_repeatable", False)

    def __call__(
        self, observations: np.ndarray, episode_starts: Any, active: Any = None
    ) -> np.ndarray:
        """`active` marks the rows whose actions matter. The others show an episode's last frame."""
        if not self.remembers:
            return as_numpy(self._act(observations))
        rows = {"active": active} if self._skips_rows else {}
        return as_numpy(self._act(observations, episode_start=episode_starts, **rows))

    def _predict(self, observations: np.ndarray, episode_start: Any) -> Any:
        starts = np.atleast_1d(episode_start)
        actions, self._state = self._policy.predict(observations, self._state, starts, True)
        return actions


def _takes(function: Any, keyword: str) -> bool:
    try:
        return keyword in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False


def _from_stable_baselines(frames: np.ndarray, spaces: Spaces) -> np.ndarray:
    """It moves the channels of images to the front, and stacks frames along their channels."""
    shape = spaces.shape
    if frames.shape[-len(shape) :] == shape:
        return frames
    height, width, channels = spaces.image
    if frames.shape[-3:] == (height, width, channels):
        frames = np.moveaxis(frames, -1, -3)
    elif frames.shape[-3:] != (channels, height, width):
        return frames
    if len(shape) == 4:
        frames = frames.reshape(*frames.shape[:-3], shape[0], -1, height, width)
    if len(shape) == 2:
        return frames[..., 0, :, :]
    return frames if spaces.channels_first else np.moveaxis(frames, -3, -1)
