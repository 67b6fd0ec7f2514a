"""Background subtraction, by the median frame."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad

from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.layers import to_images, to_tensor

_LARGEST_SIDE = 112
_LARGEST_CELL = 4
_FEWEST_CELLS = 12
_BACKGROUND_FRAMES = 250
_BACKGROUND_PIXELS = 2**24


class Foreground(nn.Module):
    """Images less their median, in units of the typical difference.

    The result is a whole number of cells, each of which covers `stride` pixels a side. Unless that
    is given, large images are shrunk, so that there are at most 28 cells a side.
    """

    background: Tensor
    scale: Tensor

    def __init__(self, spaces: Spaces, stride: int | None = None) -> None:
        super().__init__()
        self.spaces = spaces
        height, width, channels = spaces.image
        side = max(height, width)
        self.shrink = 1 if stride else math.ceil(side / _LARGEST_SIDE)
        self.cell = stride or min(math.ceil(side / _FEWEST_CELLS), _LARGEST_CELL)
        self.stride = self.shrink * self.cell
        size = (math.ceil(height / self.shrink), math.ceil(width / self.shrink))
        self.register_buffer("background", torch.zeros(channels, *size))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, frames: np.ndarray) -> Self:
        count = min(_BACKGROUND_FRAMES, _BACKGROUND_PIXELS // frames[0].size + 1)
        chosen = frames[np.linspace(0, len(frames) - 1, count).astype(int)]
        images = self._shrunk(to_images(to_tensor(chosen, self.scale.device), self.spaces))
        self.background.copy_(images.median(dim=0).values)
        differences = images - self.background
        if differing := differences.count_nonzero():
            self.scale.copy_((differing / differences.square().sum()).sqrt())
        return self

    def of_frames(self, frames: np.ndarray) -> Tensor:
        return self(to_images(to_tensor(frames, self.scale.device), self.spaces))

    def forward(self, images: Tensor) -> Tensor:
        differences = (self._shrunk(images) - self.background) * self.scale
        rows, columns = (-length % self.cell for length in differences.shape[2:])
        return pad(differences, (0, columns, 0, rows)) if rows or columns else differences

    def presence(self, images: Tensor) -> Tensor:
        """How clearly each cell holds something, from 0 to 1, as (batch, rows, columns)."""
        return max_pool2d(self(images).abs().amax(dim=1), self.cell).clamp(max=1)

    def _shrunk(self, images: Tensor) -> Tensor:
        return avg_pool2d(images, self.shrink, ceil_mode=True) if self.shrink > 1 else images
