"""Images to (zc, zu): a stem, and a head for each part. Features are (batch, rows, columns, C)."""

import math

import torch
from torch import Tensor, nn

from ucf_agents.config._training import PretrainConfig
from ucf_agents.data._spaces import Spaces
from ucf_agents.networks._layers import Resize, mlp, to_images

_CHANNELS = 16
_LARGEST_MAP = 16


class SplitEncoder(nn.Module):
    def __init__(self, spaces: Spaces, config: PretrainConfig, uncontrollable: bool = True) -> None:
        super().__init__()
        self.spaces = spaces
        self.stem = _stem(spaces, config)
        height, width, channels = spaces.image
        shape = self.stem(torch.zeros(1, channels, height, width)).shape[1:]
        self.controllable = _controllable_head(shape, config)
        self.uncontrollable = _uncontrollable_head(shape, config) if uncontrollable else None
        self.uncontrollable_shape: tuple[int, ...] = (0,)
        if self.uncontrollable:
            self.uncontrollable_shape = tuple(self.uncontrollable(torch.zeros(1, *shape)).shape[1:])
        self.map_margin = None
        if isinstance(self.controllable, Keypoints) and isinstance(self.uncontrollable, FeatureMap):
            self.map_margin = self.uncontrollable.margin if config.controllable_size > 1 else None

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(to_images(frames, self.spaces))
        controllable = self.controllable(features)
        if self.uncontrollable is None:
            return controllable, controllable[:, :0]
        return controllable, self.uncontrollable(features).flatten(1)


class TileStem(nn.Module):
    """One small network applied to each tile: a convolution whose stride is its size."""

    def __init__(self, channels: int, tile: int) -> None:
        super().__init__()
        self.tile = tile
        self.layers = mlp([channels * tile * tile, _CHANNELS, _CHANNELS])

    def forward(self, images: Tensor) -> Tensor:
        tiles = images.unfold(2, self.tile, self.tile).unfold(3, self.tile, self.tile)
        return self.layers(tiles.permute(0, 2, 3, 1, 4, 5).flatten(3)).relu()


class Convolutions(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        return super().forward(images).permute(0, 2, 3, 1)


class Keypoints(nn.Module):
    """Spatial soft-argmax: each pair of values is the mean (column, row) under a learned map.

    The map starts out on whatever is rare in the frame. From a random start it settles as often on
    the floor, where the agent shows only as a hole, and never finds its way from there.
    """

    grid: Tensor

    def __init__(self, shape: torch.Size, size: int) -> None:
        super().__init__()
        self.size = size
        self.scores = nn.Linear(shape[2], math.ceil(size / 2), bias=False)
        nn.init.uniform_(self.scores.weight, 0.1, 0.4)
        rows, columns = (torch.linspace(-1, 1, length) for length in shape[:2])
        self.register_buffer("grid", torch.cartesian_prod(rows, columns).flip(1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        rarity = (features - features.mean(dim=(1, 2), keepdim=True)).abs()
        attention = (4 * self.scores(rarity)).flatten(1, 2).transpose(1, 2).softmax(dim=2)
        return (attention @ self.grid).flatten(1)[:, : self.size]


class FeatureMap(nn.Module):
    """One value for each place, resized to `side`; without a side, the inner places as they are."""

    def __init__(self, shape: torch.Size, side: int | None) -> None:
        super().__init__()
        self.value = nn.Linear(shape[2], 1)
        self.resize = Resize(shape[:2], (side, side)) if side else None
        self.margin = 0.5 if side else 1.0
        # Averaging dilutes a small sprite by the area of a cell of the map.
        self.gain = max(shape[0] * shape[1] / side**2, 1) if side else 1

    def forward(self, features: Tensor) -> Tensor:
        values = self.value(features)[..., 0]
        return self.resize(values) * self.gain if self.resize else values[:, 1:-1, 1:-1]


class PaperFeatureMap(nn.Module):
    def __init__(self, shape: torch.Size, side: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(shape[2], 1, 4)
        # A single ReLU channel that starts below zero everywhere would never learn.
        nn.init.constant_(self.convolution.get_parameter("bias"), 0.1)
        self.pool = Resize((shape[0] - 3, shape[1] - 3), (side, side), smooth=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.pool(self.convolution(features.permute(0, 3, 1, 2)).relu()[:, 0])


def _stem(spaces: Spaces, config: PretrainConfig) -> nn.Module:
    height, width, channels = spaces.image
    if config.stem == "tiles":
        tile = config.tile_size
        if height % tile or width % tile or min(height, width) < 3 * tile:
            raise ValueError(
                f"{height}×{width} images are no grid of {tile}-pixel tiles. "
                "Change tile_size, or set stem to 'convolutions'."
            )
        return TileStem(channels, tile)
    if config.stem == "paper":
        if min(height, width) < 13:
            raise ValueError("The paper's stem needs 13 pixels a side. Use the fast preset.")
        return Convolutions(
            nn.Conv2d(channels, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU()
        )
    layers: list[nn.Module] = []
    for _ in range(math.ceil(math.log2(max(height, width) / _LARGEST_MAP))):
        layers += [nn.Conv2d(channels, _CHANNELS, 5, stride=2, padding=2), nn.ReLU()]
        channels = _CHANNELS
    return Convolutions(*layers, nn.Conv2d(channels, _CHANNELS, 3, padding=1), nn.ReLU())


def _dense(shape: torch.Size, *sizes: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), mlp([shape.numel(), *sizes], nn.Tanh), nn.Tanh())


def _controllable_head(shape: torch.Size, config: PretrainConfig) -> nn.Module:
    if config.controllable_head == "keypoint":
        return Keypoints(shape, config.controllable_size)
    hidden = [100] if config.controllable_head == "dense" else []
    return _dense(shape, *hidden, config.controllable_size)


def _uncontrollable_head(shape: torch.Size, config: PretrainConfig) -> nn.Module:
    head, size = config.uncontrollable_head, config.uncontrollable_size
    if head == "linear":
        return _dense(shape, size)
    if head == "tiles":
        return FeatureMap(shape, None)
    side = math.isqrt(size)
    if side * side != size:
        raise ValueError(
            f"A map cannot have {size} values. Make uncontrollable_size a square number, "
            "or set uncontrollable_head to 'linear'."
        )
    return FeatureMap(shape, side) if head == "map" else PaperFeatureMap(shape, side)
