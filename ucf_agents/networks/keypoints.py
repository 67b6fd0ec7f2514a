"""Keypoints by a spatial softmax over the foreground, with velocities where frames are stacked."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.colour_key import ColourKey
from ucf_agents.networks.layers import require_image_shape, to_images, to_tensor

_INPUT_SIDE = 42
_WIDTH = 24
_SHARPNESS = 3
_DIFFERS_ABOVE = 0.08
_BACKGROUND_FRAMES = 250
_EMPTY_CELL = 1e-4  # its mass, which leaves a keypoint somewhere when nothing is in sight


class KeypointEncoder(nn.Module):
    """A keypoint is a column and a row from −1 to 1. Each part lists places, then velocities."""

    background: Tensor
    grid: Tensor
    is_controllable: Tensor
    velocity_gain: Tensor

    def __init__(self, spaces: Spaces, count: int, is_keyed: bool) -> None:
        super().__init__()
        self.spaces = spaces
        height, width, channels = spaces.image
        self.channels = channels // spaces.stacked
        self.key = ColourKey(spaces) if is_keyed else None
        self._shrink = max(round(max(height, width) / _INPUT_SIDE), 1)
        self._cell = 2 * self._shrink
        self.side = math.ceil(max(height, width) / self._cell) * self._cell
        layers: list[nn.Module] = [nn.Conv2d(self.channels + 1, _WIDTH, 4, 2, 1), nn.ReLU()]
        for reach in (1, 2, 4):
            layers += [nn.Conv2d(_WIDTH, _WIDTH, 3, padding=reach, dilation=reach), nn.ReLU()]
        self.scores = nn.Sequential(*layers, nn.Conv2d(_WIDTH, count, 1))
        line = (2 * torch.arange(self.side) + 1) / self.side - 1
        grid = torch.stack(torch.meshgrid(line, line, indexing="xy"))
        self.register_buffer("grid", grid, persistent=False)
        self.register_buffer("background", torch.zeros(self.channels, height, width))
        self.register_buffer("is_controllable", torch.ones(count, dtype=torch.bool))
        self.register_buffer("velocity_gain", torch.ones(()))

    def fit_background(self, frames: np.ndarray) -> None:
        chosen = frames[np.linspace(0, len(frames) - 1, _BACKGROUND_FRAMES).astype(int)]
        images = to_images(to_tensor(chosen, self.grid.device), self.spaces)
        self.background.copy_(images[:, -self.channels :].median(dim=0).values)

    def foreground(self, frames: Tensor) -> Tensor:
        """Squares of keyed frames less the usual colour, and last whether each pixel stands out."""
        stands_out = (frames - self.background).abs().amax(dim=1, keepdim=True) > _DIFFERS_ABOVE
        if self.key:
            stands_out &= frames.amax(dim=1, keepdim=True) > 0
        usual = self.background[:, :: self._cell, :: self._cell].flatten(1).median(dim=1).values
        both = torch.cat([frames - usual[:, None, None], stands_out], dim=1)
        return pad(both, (0, self.side - both.shape[3], 0, self.side - both.shape[2]))

    def locate(self, foreground: Tensor) -> Tensor:
        """(batch, keypoints, 2). Each attends to cells, and takes the centroid of their pixels."""
        mass = foreground[:, -1:] + _EMPTY_CELL
        sums = avg_pool2d(torch.cat([mass * self.grid, mass], dim=1), self._cell).flatten(2)
        centroids = (sums[:, :2] / sums[:, 2:]).transpose(1, 2)
        inputs = 2 * avg_pool2d(foreground, self._shrink)
        scores = self.scores(inputs.contiguous(memory_format=torch.channels_last)).flatten(2)
        return (_SHARPNESS * scores + sums[:, 2:].log()).softmax(dim=2) @ centroids

    def places(self, images: Tensor, frames: int = 1) -> Tensor:
        """The keypoints of the last few frames of a stack, (batch, frames, keypoints, 2)."""
        require_image_shape(images.shape, self.spaces)
        last = images[:, -frames * self.channels :]
        seen = (self.key(last) if self.key else last).unflatten(1, (frames, -1))
        return self.locate(self.foreground(seen.flatten(0, 1))).unflatten(0, (-1, frames))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        places = self.places(images, min(self.spaces.stacked, 2))
        values = torch.cat([places[:, -1:], self.velocity_gain * places.diff(dim=1)], dim=1)
        is_own = self.is_controllable
        return values[:, :, is_own].flatten(1), values[:, :, ~is_own].flatten(1)
