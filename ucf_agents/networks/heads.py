"""Reading zc or zu off a stem's features, which are (batch, rows, columns, channels)."""

import math

import torch
from torch import Tensor, nn

from ucf_agents.networks.layers import Resize, mlp
from ucf_agents.networks.lookup import Lookup

_SHARPNESS = 4
_HAUNTS_PACE = 10


class Place(nn.Module):
    """A head whose first two values are a column and a row of the image, each from −1 to 1."""

    grid: Tensor

    def __init__(self, shape: torch.Size, size: int, maps: int) -> None:
        super().__init__()
        self.size = size
        self.scores = nn.Linear(shape[2], maps, bias=False)
        rows, columns = (torch.linspace(-1, 1, length) for length in shape[:2])
        self.register_buffer("grid", torch.cartesian_prod(rows, columns).flip(1), persistent=False)

    def heat(self, features: Tensor) -> Tensor:
        """The weight of each place, (batch, rows, columns)."""
        raise NotImplementedError


class HeatMap(Place):
    """The mean place under a heat map. Any further values are read from the features there."""

    def __init__(self, shape: torch.Size, size: int) -> None:
        super().__init__(shape, size, maps=1)
        self.pose = nn.Linear(shape[2], size - 2) if size > 2 else None

    def log_chances(self, features: Tensor) -> Tensor:
        """Of the agent's being at each place, (batch, places)."""
        return (_SHARPNESS * self.scores(features)).flatten(1).log_softmax(dim=1)

    def log_heat(self, features: Tensor) -> Tensor:
        return self.log_chances(features)

    def heat(self, features: Tensor) -> Tensor:
        return self.log_heat(features).exp().view(features.shape[:3])

    def forward(self, features: Tensor) -> Tensor:
        heat = self.log_heat(features).exp()
        place = (heat @ self.grid)[:, : self.size]
        if self.pose is None:
            return place
        there = (heat[:, None] @ features.flatten(1, 2))[:, 0]
        return torch.cat([place, self.pose(there).tanh()], dim=1)


class TrackedHeatMap(HeatMap):
    """A heat map that also learns where the player tends to be, which tells it from its twin."""

    def __init__(self, shape: torch.Size, size: int) -> None:
        super().__init__(shape, size)
        self.haunts = nn.Parameter(torch.zeros(shape[0] * shape[1]))

    def log_chances(self, features: Tensor) -> Tensor:
        scores = _SHARPNESS * self.scores(features).flatten(1) + _HAUNTS_PACE * self.haunts
        return scores.log_softmax(dim=1)

    def log_heat(self, features: Tensor) -> Tensor:
        # The chances keep some doubt on look-alikes, which would pull the mean off the player.
        return (2 * self.log_chances(features)).log_softmax(dim=1)


class Keypoints(Place):
    """Each pair of values is the mean place under a map that starts on what is rare in the frame.

    That start is a guess at the agent, and nothing holds the map there if the guess is wrong.
    """

    def __init__(self, shape: torch.Size, size: int) -> None:
        super().__init__(shape, size, maps=math.ceil(size / 2))
        nn.init.uniform_(self.scores.weight, 0.1, 0.4)

    def heat(self, features: Tensor) -> Tensor:
        return self._maps(features).mean(dim=1).view(features.shape[:3])

    def forward(self, features: Tensor) -> Tensor:
        return (self._maps(features) @ self.grid).flatten(1)[:, : self.size]

    def _maps(self, features: Tensor) -> Tensor:
        rarity = (features - features.mean(dim=(1, 2), keepdim=True)).abs()
        return (_SHARPNESS * self.scores(rarity)).flatten(1, 2).transpose(1, 2).softmax(dim=2)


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

    def forward(self, features: Tensor | Lookup) -> Tensor:
        if isinstance(features, Lookup):
            kernel, bias = self.convolution.parameters()
            sums = features.convolved(kernel[0]) + bias
        else:
            sums = self.convolution(features.movedim(3, 1))[:, 0]
        return self.pool(sums.relu())


class Dense(nn.Sequential):
    """Tanh layers on the features of all places."""

    def __init__(self, shape: torch.Size, *sizes: int) -> None:
        super().__init__(nn.Flatten(), mlp([shape.numel(), *sizes], nn.Tanh), nn.Tanh())
        # The same values, in the order of memory that a `Lookup` reads fastest.
        weights = next(self.parameters())
        weights.data = weights.data.T.contiguous().T

    def forward(self, features: Tensor | Lookup) -> Tensor:
        if not isinstance(features, Lookup):
            return super().forward(features)
        _, hidden, last = self.children()
        first, *others = hidden.children()
        weights, bias = first.parameters()
        values = features.linear(weights) + bias
        for layer in (*others, last):
            values = layer(values)
        return values


def controllable_head(shape: torch.Size, kind: str, size: int) -> nn.Module:
    if kind == "tracked":
        return TrackedHeatMap(shape, size)
    if kind == "evidence":
        return HeatMap(shape, size)
    if kind == "keypoint":
        return Keypoints(shape, size)
    return Dense(shape, 100, size) if kind == "dense" else Dense(shape, size)


def uncontrollable_head(shape: torch.Size, kind: str, size: int) -> nn.Module:
    if kind == "linear":
        return Dense(shape, size)
    if kind == "tiles":
        return FeatureMap(shape, None)
    side = math.isqrt(size)
    if side * side != size:
        raise ValueError(
            f"A map cannot have {size} values. Make uncontrollable_size a square number, "
            "or set uncontrollable_head to 'linear'."
        )
    return FeatureMap(shape, side) if kind == "map" else PaperFeatureMap(shape, side)
