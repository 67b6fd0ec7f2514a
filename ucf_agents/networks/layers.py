"""Small parts that several networks share."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.spaces import Spaces


def mlp(sizes: Sequence[int], activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def to_tensor(frames: np.ndarray | Tensor, device: torch.device) -> Tensor:
    if isinstance(frames, np.ndarray):
        dtype = np.uint8 if frames.dtype == np.uint8 else np.float32
        frames = torch.from_numpy(np.require(frames, dtype, ["C", "W"]))
    return frames.to(device)


def to_images(frames: Tensor, spaces: Spaces) -> Tensor:
    """An env's observations as (batch, channels, height, width), black 0 and white 1."""
    images = frames.to(torch.float32, copy=True)
    images.sub_(spaces.black).mul_(1 / (spaces.white - spaces.black))
    return with_channels_first(images, spaces)


def require_image_shape(shape: Sequence[int], spaces: Spaces) -> None:
    height, width, channels = spaces.image
    if tuple(shape[1:]) != (channels, height, width):
        raise ValueError(
            f"This encoder takes images of shape (batch, {channels}, {height}, {width}), "
            f"not {tuple(shape)}. Give it images of the size that it was made for."
        )


def with_channels_first(images: Tensor, spaces: Spaces) -> Tensor:
    if images.dim() == 3:
        return images[:, None]
    images = images if spaces.channels_first else images.movedim(-1, -3)
    return images.flatten(1, 2) if images.dim() == 5 else images


def to_frames(images: Tensor, spaces: Spaces) -> Tensor:
    """The reverse of `to_images`, left as floats."""
    images = images.unflatten(1, (spaces.shape[0], -1)) if len(spaces.shape) == 4 else images
    frames = images if spaces.channels_first else images.movedim(-3, -1)
    return frames.reshape(-1, *spaces.shape) * (spaces.white - spaces.black) + spaces.black


class Resize(nn.Module):
    """Resampling of the last two axes by two matrix products.

    Unlike torch's own pooling, this has a repeatable gradient on CUDA and takes any size on MPS.
    """

    rows: Tensor
    columns: Tensor

    def __init__(self, source: Sequence[int], target: Sequence[int], smooth: bool = True) -> None:
        super().__init__()
        for name, old, new in zip(("rows", "columns"), source, target, strict=True):
            identity = torch.eye(old)[None, None]
            if smooth:
                weights = nn.functional.interpolate(
                    identity, (old, new), mode="bilinear", antialias=True
                )
            else:
                weights = nn.functional.adaptive_avg_pool2d(identity, (old, new))
            self.register_buffer(name, weights[0, 0], persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return ((maps @ self.columns).transpose(-1, -2) @ self.rows).transpose(-1, -2)
