"""Reading tiles with a network, in games whose tiles never repeat, as over a painted background.

Its symbols are the five kinds of tile, in the order of `Kind`, after OUTSIDE.
"""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.reader import Classification, as_levels, nearest
from ucf_agents.grid.steps import Kind
from ucf_agents.networks.layers import mlp

FIRST_KIND = 1  # the symbol of Kind.FREE

_WIDTH = 64
_COLOURS = 24
_COLOUR_GAIN = 3
_TILES_AT_ONCE = 2**13


class PixelBag(nn.Module):
    """Reads a tile by the colours in it, wherever they lie."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.channels = channels
        self.colours = mlp([channels, _COLOURS, _COLOURS])
        self.layers = mlp([2 * _COLOURS, _WIDTH, outputs])

    def forward(self, tiles: Tensor) -> Tensor:
        pixels = tiles.unflatten(-1, (self.channels, -1)).mT
        colours = self.colours(_COLOUR_GAIN * pixels)
        return self.layers(torch.cat([colours.amax(dim=-2), colours.relu().mean(dim=-2)], dim=-1))


def tile_network(size: int, lattice: Lattice) -> nn.Module:
    """From a tile's values to a score for the agent, and then one for each Kind.

    Where cells are not whole pixels, each cell shows other pixels of the same sprite.
    """
    if lattice.cell.is_integer():
        return mlp([size, _WIDTH, _WIDTH, 1 + len(Kind)])
    return PixelBag(size // lattice.samples**2, 1 + len(Kind))


def as_inputs(tiles: np.ndarray, spaces: Spaces) -> Tensor:
    """Tiles as the networks take them, from −1 to 1."""
    values = torch.from_numpy(tiles.astype(np.float32))
    return values.sub_((spaces.black + spaces.white) / 2).mul_(2 / (spaces.white - spaces.black))


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkClassifier:
    network: nn.Module
    agent_tiles: np.ndarray
    reads_tiles_alone = True
    error_rate = 0.3
    floor = FIRST_KIND
    symbol_count = FIRST_KIND + len(Kind)

    @torch.no_grad()
    def classify(self, tiles: np.ndarray, spaces: Spaces) -> Classification:
        flat = tiles.reshape(-1, tiles.shape[-1])
        symbols = np.empty(len(flat), np.uint8)
        scores = np.empty(len(flat), np.float32)
        prototypes = np.zeros(len(flat), np.uint8)
        for first in range(0, len(flat), _TILES_AT_ONCE):
            part = slice(first, first + _TILES_AT_ONCE)
            outputs = self.network(as_inputs(flat[part], spaces)).numpy()
            scores[part] = outputs[:, 0]
            symbols[part] = FIRST_KIND + outputs[:, 1:].argmax(axis=1)
            if len(self.agent_tiles) > 1:
                prototypes[part], _ = nearest(as_levels(flat[part], spaces), self.agent_tiles)
        misfits = np.zeros_like(scores)  # it cannot tell a new tile from a new background
        classified = (symbols, scores, prototypes, misfits)
        return Classification(*(each.reshape(tiles.shape[:-1]) for each in classified))

    def mean_misfit(self, tiles: np.ndarray, spaces: Spaces) -> float:
        return 0.0

    def to_tree(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "agent_tiles": self.agent_tiles}
