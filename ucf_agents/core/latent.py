"""The two parts of a latent, and how large they are."""

import math
from typing import NamedTuple

from torch import Tensor


class Latent(NamedTuple):
    """A latent in its two parts. Each is (n,) for one observation, or (batch, n) for a batch."""

    controllable: Tensor
    """zc, the part that the actions change."""
    uncontrollable: Tensor
    """zu, the rest of the scene. It has no values if the method makes no such split."""


class Sizes(NamedTuple):
    """How many values the parts of a latent have. `uncontrollable` and `latent` count them flat."""

    controllable: int
    """The number of values in zc."""
    uncontrollable_shape: tuple[int, ...]
    """The shape of zu: (rows, columns) if it is a map of the image, and (n,) if not."""
    actions: int
    """The number of Discrete actions, or of the values in a Box action."""
    map_margin: float | None = None
    """If zc is a place on zu's map, this is how many cells past the outer ones its ±1 lies."""
    is_continuous: bool = False
    """Whether the actions are a Box."""

    @property
    def uncontrollable(self) -> int:
        return math.prod(self.uncontrollable_shape)

    @property
    def latent(self) -> int:
        return self.controllable + self.uncontrollable


def split(latents: Tensor, controllable: int) -> Latent:
    """Inside the package a latent travels as one tensor, with zc and zu side by side."""
    return Latent(latents[..., :controllable], latents[..., controllable:])
