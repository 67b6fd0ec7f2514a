"""What the agent and the planner share as policies."""

from typing import Any

import numpy as np
from torch import Tensor

from ucf_agents.data._spaces import Spaces


class Policy:
    _spaces: Spaces
    _rng: np.random.Generator

    @property
    def epsilon(self) -> float:
        """The chance of a random action when exploring."""
        raise NotImplementedError

    def _values(self, frames: np.ndarray) -> Tensor:
        raise NotImplementedError

    def q_values(self, observations: Any) -> Tensor:
        """The value of each action, for one observation or a batch."""
        frames, single = self._spaces.as_batch(observations)
        values = self._values(frames)
        return values[0] if single else values

    def act(self, observations: Any, explore: bool = False) -> Any:
        """An int for one observation, an array for a batch. Greedy, or else ε-greedy."""
        frames, single = self._spaces.as_batch(observations)
        actions = self._values(frames).argmax(dim=1).cpu().numpy()
        if explore:
            at_random = self._rng.integers(self._spaces.actions, size=len(actions))
            actions = np.where(self._rng.random(len(actions)) < self.epsilon, at_random, actions)
        actions = actions + self._spaces.first_action
        return int(actions[0]) if single else actions

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """`act` in the form that Stable-Baselines3 calls, also with its channels-first images."""
        frames = np.asarray(observation)
        shape = self._spaces.shape
        if len(shape) == 3 and frames.shape[-3:] == (shape[2], *shape[:2]) != shape:
            frames = np.moveaxis(frames, -3, -1)
        return np.asarray(self.act(frames, explore=not deterministic)), None
