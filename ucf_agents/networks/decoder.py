"""A decoder for any latent, which draws an image patch by patch."""

import math

from einops import rearrange
from torch import Tensor, nn

from ucf_agents.core.latent import Sizes
from ucf_agents.networks.layers import mlp

_FEATURES_A_PATCH = 8
_LARGE_SIDE = 96  # in pixels


class PatchDecoder(nn.Module):
    """One small network draws every patch, so a sprite that is learned in one place suits all.

    A patch's features are linear in zu, which is why a wall is drawn right in an unseen layout. A
    place in zc can light one patch alone only through hidden layers.
    """

    def __init__(self, image: tuple[int, int, int], sizes: Sizes) -> None:
        super().__init__()
        self._height, self._width, self._channels = image
        self._controllable_size = sizes.controllable
        longest = max(self._height, self._width)
        self._patch = math.ceil(longest / (8 if longest <= _LARGE_SIDE else 16))
        self._rows = math.ceil(self._height / self._patch)
        features = self._rows * math.ceil(self._width / self._patch) * _FEATURES_A_PATCH
        self.of_controllable = mlp([sizes.controllable, 128, 128, features])
        self.of_latent = nn.Linear(sizes.latent, features)
        self.pixels = mlp([_FEATURES_A_PATCH, 48, self._channels * self._patch**2])

    def forward(self, latents: Tensor) -> Tensor:
        """From standardised latents to images, (batch, channels, height, width), near 0..1."""
        controllable = latents[:, : self._controllable_size]
        features = self.of_controllable(3 * controllable) + self.of_latent(latents)
        patches = self.pixels(features.unflatten(1, (self._rows, -1, _FEATURES_A_PATCH)))
        pattern = "n row col (channel y x) -> n channel (row y) (col x)"
        images = rearrange(patches, pattern, y=self._patch, x=self._patch)
        return images[:, :, : self._height, : self._width]
