"""What the agent and the planner share as policies."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import AnyEnv, Spaces


@dataclass
class Exploration:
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
        at_random = self.rng.integers(spaces.actions, size=count) + spaces.first_action
        return at_random, self.rng.random(count) < self.epsilon

    def mixed_into(self, actions: np.ndarray, spaces: Spaces) -> np.ndarray:
        at_random, is_due = self.draw(len(actions), spaces)
        return np.where(is_due, at_random, actions)


class Policy:
    spaces: Spaces
    exploration: Exploration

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

    def act(self, observations: Any, explore: bool = False) -> Any:
        """Choose the best action, as an int for one observation or as an array for a batch.

        With `explore`, each action is instead random with the chance `epsilon`.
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
        """Act in the way that Stable-Baselines3 expects, also on its channels-first images."""
        frames = as_numpy(observation)
        shape = self.spaces.shape
        if len(shape) == 3 and frames.shape[-3:] == (shape[2], *shape[:2]) != shape:
            frames = np.moveaxis(frames, -3, -1)
        return np.asarray(self.act(frames, explore=not deterministic)), None
