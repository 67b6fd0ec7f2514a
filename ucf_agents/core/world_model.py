"""What the planner asks of a model."""

from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
from torch import Tensor


@runtime_checkable
class WorldModel(Protocol):
    """Any object with these members can be given to `LatentPlanner`.

    A model may also have a `resolution`: a number, or one for each latent dimension. In a large
    tree, the planner then merges latents that differ by less than that.
    """

    observation_space: gym.spaces.Box
    """The space of one observation."""
    action_space: gym.spaces.Discrete
    """The space of one action."""

    def encode(self, observations: Any) -> Tensor:
        """Turn a batch of observations, as the env gives them, into latents, (batch, n)."""

    def imagine(self, latents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Predict what follows each action: the next latents, the rewards and the discounts.

        The latents are (batch, actions, n), and the other two are (batch, actions). A discount is
        zero where the episode ends.
        """

    def q_values(self, latents: Tensor) -> Tensor:
        """Return the value of each action, (batch, actions)."""
