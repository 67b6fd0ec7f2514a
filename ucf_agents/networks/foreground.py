"""What a frame shows beyond the usual picture."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad

_LARGEST_SIDE, _LARGEST_CELL, _FEWEST_CELLS = 112, 4, 12


class Foreground(nn.Module):
    """Images less their median, in units of the typical difference.

    The result is a whole number of cells, each of which covers `stride` pixels a side. Unless that
    is given, large images are shrunk, so that there are at most 28 cells a side.
    """

    background: Tensor
    scale: Tensor

    def __init__(self, image: tuple[int, int, int], stride: int | None = None) -> None:
        super().__init__()
        height, width, channels = image
        side = max(height, width)
        self.shrink = 1 if stride else math.ceil(side / _LARGEST_SIDE)
        self.cell = stride or min(math.ceil(side / _FEWEST_CELLS), _LARGEST_CELL)
        self.stride = self.shrink * self.cell
        size = (math.ceil(height / self.shrink), math.ceil(width / self.shrink))
        self.register_buffer("background", torch.zeros(channels, *size))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, images: Tensor) -> None:
        images = self._shrunk(images)
        self.background.copy_(images.median(dim=0).values)
        differences = images - self.background
        if count := differences.count_nonzero():
            self.scale.copy_((count / differences.square().sum()).sqrt())

    def forward(self, images: Tensor) -> Tensor:
        differences = (self._shrunk(images) - self.background) * self.scale
        rows, columns = (-length % self.cell for length in differences.shape[2:])
        return pad(differences, (0, columns, 0, rows)) if rows or columns else differences

    def presence(self, images: Tensor) -> Tensor:
        """How clearly each cell holds something, from 0 to 1, as (batch, rows, columns)."""
        return max_pool2d(self(images).abs().amax(dim=1), self.cell).clamp(max=1)

    def _shrunk(self, images: Tensor) -> Tensor:
        return avg_pool2d(images, self.shrink, ceil_mode=True) if self.shrink > 1 else images
