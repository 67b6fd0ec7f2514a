"""The network that tells the action from the change at one place."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ucf_agents.networks.layers import mlp

_CELLS_A_PATCH = 3
_MOST_PLACES = 32  # for each transition of a batch, on average


class Guesses(NamedTuple):
    """A row for each place that changed."""

    transitions: Tensor
    places: Tensor
    """Indices into the flattened map."""
    log_probabilities: Tensor
    """(changed places, actions)"""


class ActionReader(nn.Module):
    """Guesses the action from the patch around one cell, in two successive frames.

    All places share the network, so it cannot know where in the image a patch lies.
    """

    def __init__(self, channels: int, cell: int, actions: int) -> None:
        super().__init__()
        self.cell, self.side = cell, _CELLS_A_PATCH * cell
        self.layers = mlp([2 * channels * self.side**2, 64, 64, actions])

    def forward(self, now: Tensor, after: Tensor, rows: int, columns: int) -> Guesses:
        cell, change = self.cell, after - now
        edges = (0, columns * cell - now.shape[3], 0, rows * cell - now.shape[2])
        moved = pad(change.abs().sum(dim=1), edges).unflatten(1, (rows, cell)).sum(dim=2)
        changed = moved.unflatten(2, (columns, cell)).sum(dim=3).nonzero()
        if len(changed) > (most := _MOST_PLACES * len(now)):
            changed = changed[torch.randperm(len(changed))[:most]]
        pairs = pad(torch.cat([now, 2 * change], dim=1), [edge + cell for edge in edges])
        patches = pairs.unfold(2, self.side, cell).unfold(3, self.side, cell)
        transition, row, column = changed.unbind(dim=1)
        logits = self.layers(patches[transition, :, row, column].flatten(1))
        return Guesses(transition, row * columns + column, logits.log_softmax(dim=1))
