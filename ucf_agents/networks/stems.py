"""An encoder's first layers, from images to features of shape (batch, rows, columns, channels)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import linear

from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.distinct import once_per_window
from ucf_agents.networks.foreground import Foreground
from ucf_agents.networks.layers import mlp
from ucf_agents.networks.lookup import Lookup, laid_out

_CHANNELS = 16
_LARGEST_MAP = 16
_FOREGROUND_CHANNELS = 24


class GreyMap(NamedTuple):
    """Grey levels from 0 to 255, and the input that each becomes. Straight lines join them."""

    levels: tuple[float, ...] = ()
    inputs: tuple[float, ...] = ()

    def apply(self, images: Tensor) -> Tensor:
        if not self.levels:
            return images
        greys = 255 * images
        slopes = np.diff(self.inputs) / np.diff(self.levels)
        mapped = torch.full_like(images, self.inputs[0])
        for low, high, slope in zip(self.levels, self.levels[1:], slopes, strict=False):
            mapped = mapped + slope * (greys.clamp(low, high) - low)
        return mapped


class TileStem(nn.Module):
    """One small network applied to each tile: a convolution whose stride is its size."""

    def __init__(self, channels: int, tile: int) -> None:
        super().__init__()
        self.stride = tile
        self.first_centre = tile // 2
        self.layers = mlp([channels * tile * tile, _CHANNELS, _CHANNELS])

    def forward(self, images: Tensor) -> Tensor:
        tiles = images.unfold(2, self.stride, self.stride).unfold(3, self.stride, self.stride)
        pixels = rearrange(tiles, "n colour row col y x -> n row col (colour y x)")
        return self.layers(pixels).relu()


class Convolutions(nn.Sequential):
    first_centre = 0
    """The pixel, along each axis, on which the first feature is centred."""

    @property
    def stride(self) -> int:
        return math.prod(layer.stride[0] for layer in self if isinstance(layer, nn.Conv2d))

    def forward(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        return super().forward(images).permute(0, 2, 3, 1)


class PaperStem(Convolutions):
    """The paper's two convolutions, which together see 7×7 pixels."""

    first_centre = 3

    def __init__(self, channels: int, greys: GreyMap) -> None:
        super().__init__(nn.Conv2d(channels, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU())
        self.greys = greys

    def forward(self, images: Tensor) -> Tensor:
        return laid_out(self.distinct(images))

    def distinct(self, images: Tensor) -> Tensor | Lookup:
        return once_per_window(self._convolved, images, size=7, stride=self.stride)

    def _convolved(self, images: Tensor) -> Tensor:
        pixels = self.greys.apply(images)
        if pixels.shape[2:] != (7, 7):
            return super().forward(pixels)
        # Torch prepares a convolution anew for each size of batch, and the number of distinct
        # windows varies. On a single window, two matrix products give the same.
        first, second = (layer for layer in self if isinstance(layer, nn.Conv2d))
        patches = rearrange(
            pixels.unfold(2, 3, 2).unfold(3, 3, 2), "n colour row col y x -> n row col (colour y x)"
        )
        hidden = linear(patches, first.weight.flatten(1), first.bias).relu()
        kernels = rearrange(second.weight, "out channel row col -> out (row col channel)")
        return linear(hidden.flatten(1), kernels, second.bias).relu()[:, None, None]


class ForegroundStem(nn.Module):
    """Two convolutions on what differs from the median frame."""

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.foreground = Foreground(spaces)
        self.stride = self.foreground.stride
        self.first_centre = self.stride // 2
        cell = self.foreground.cell
        width = _FOREGROUND_CHANNELS
        overlap = math.ceil(cell / 2)
        self.layers = Convolutions(
            nn.Conv2d(spaces.image[2], width, cell + 2 * overlap, cell, overlap),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(inplace=True),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(self.foreground(images))


def make_stem(
    kind: str, spaces: Spaces, tile: int, greys: GreyMap
) -> TileStem | Convolutions | ForegroundStem:
    height, width, channels = spaces.image
    if kind == "foreground":
        return ForegroundStem(spaces)
    if kind == "tiles":
        if height % tile or width % tile or min(height, width) < 3 * tile:
            raise ValueError(
                f"{height}×{width} images are no grid of {tile}-pixel tiles. "
                "Change tile_size, or set stem to 'convolutions'."
            )
        return TileStem(channels, tile)
    if kind == "paper":
        if min(height, width) < 13:
            raise ValueError("The paper's stem needs 13 pixels a side. Use the fast preset.")
        return PaperStem(channels, greys)
    layers: list[nn.Module] = []
    for _ in range(math.ceil(math.log2(max(height, width) / _LARGEST_MAP))):
        layers += [nn.Conv2d(channels, _CHANNELS, 5, stride=2, padding=2), nn.ReLU()]
        channels = _CHANNELS
    return Convolutions(*layers, nn.Conv2d(channels, _CHANNELS, 3, padding=1), nn.ReLU())
