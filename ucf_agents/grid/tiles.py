"""Learning to read a tile: whether the agent is on it, and what it does to an agent that enters."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from ucf_agents.core.optimiser import minimise
from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.lattice import Lattice
from ucf_agents.grid.rules import likelihoods
from ucf_agents.grid.steps import Kind, Steps, as_inputs
from ucf_agents.networks.layers import mlp

_WIDTH, _RATE = 64, 5e-3
_COLOURS, _COLOUR_GAIN = 24, 3
_FRAMES, _STEPS = 6, 128
_MISREAD, _IDLE_ANYWAY = 1e-3, 0.02
_WIDENING_FROM, _WIDENING_WEIGHT = 0.3, 0.1
_SEEING_WEIGHT = 0.5
_TILES_AT_ONCE = 2**13


class PixelBag(nn.Module):
    """Reads a tile by the colours in it, wherever they lie."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.channels, self.colours = channels, mlp([channels, _COLOURS, _COLOURS])
        self.layers = mlp([2 * _COLOURS, _WIDTH, outputs])

    def forward(self, tiles: Tensor) -> Tensor:
        pixels = self.colours(_COLOUR_GAIN * tiles.unflatten(-1, (self.channels, -1)).mT)
        return self.layers(torch.cat([pixels.amax(dim=-2), pixels.relu().mean(dim=-2)], dim=-1))


def tile_network(size: int, lattice: Lattice) -> nn.Module:
    """From a tile's values to a score for the agent, and then one for each Kind.

    Where cells are not whole pixels, each cell shows other pixels of the same sprite.
    """
    if lattice.cell.is_integer():
        return mlp([size, _WIDTH, _WIDTH, 1 + len(Kind)])
    return PixelBag(size // lattice.samples**2, 1 + len(Kind))


@torch.no_grad()
def judge(network: nn.Module, tiles: np.ndarray, spaces: Spaces) -> tuple[np.ndarray, np.ndarray]:
    """How much each tile looks like the agent, which is above zero if it does, and its kind."""
    flat = tiles.reshape(-1, tiles.shape[-1])
    scores, kinds = np.empty(len(flat), np.float32), np.empty(len(flat), np.int8)
    for first in range(0, len(flat), _TILES_AT_ONCE):
        rows = slice(first, first + _TILES_AT_ONCE)
        outputs = network(as_inputs(flat[rows], spaces)).numpy()
        scores[rows], kinds[rows] = outputs[:, 0], outputs[:, 1:].argmax(axis=1)
    return scores.reshape(tiles.shape[:-1]), kinds.reshape(tiles.shape[:-1])


def neighbours(
    places: np.ndarray, moves: np.ndarray, grid: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """The row and the column that each move aims at, kept on the grid, and whether they were."""
    aimed = places[:, None] + moves
    kept = aimed.clip(0, np.subtract(grid, 1))
    return kept[..., 0], kept[..., 1], (aimed == kept).all(axis=2)


class TileTrainer:
    """A tile is judged alone, so nothing learned in a small world depends on where it lay there."""

    def __init__(
        self,
        steps: Steps,
        places: np.ndarray,
        moves: np.ndarray,
        seen: np.ndarray,
        chances: np.ndarray,
    ) -> None:
        """`seen` is each step's row of `moves` or −1, and `chances` is (steps, moves)."""
        self._steps, self._places, self._moves = steps, places, moves
        self._seen, self._chances = seen, torch.tensor(chances, dtype=torch.float32)
        self._chances[:, 0] += _IDLE_ANYWAY
        usable = ~steps.held_out & (chances[:, 0] < 1)
        usable &= (seen >= 0) | (steps.outcomes != Kind.FREE)
        # Rare outcomes are drawn more often than they happen.
        cases = np.where(seen == 0, Kind.BLOCKS, steps.outcomes)
        weights = usable / np.bincount(cases, usable).clip(1)[cases] ** 0.6
        self._ladder = weights.cumsum() / weights.sum()
        self._has_reward = bool((usable & (steps.outcomes == Kind.REWARDS)).any())
        self._frames = np.unique(steps.before[~steps.held_out & ((seen >= 0) | steps.terminated)])

    def train(self, updates: int, rng: np.random.Generator) -> nn.Module:
        network = tile_network(self._steps.tiles.shape[3], self._steps.lattice)

        def loss(update: int) -> Tensor:
            widens = self._has_reward and update > _WIDENING_FROM * updates
            return self._frame_loss(network, rng, widens) + self._kind_loss(network, rng)

        minimise(loss, network, _RATE, updates)
        return network.requires_grad_(False)

    def _frame_loss(self, network: nn.Module, rng: np.random.Generator, widens: bool) -> Tensor:
        frames, tiles = rng.choice(self._frames, _FRAMES), self._steps.tiles
        outputs = network(as_inputs(tiles[frames], self._steps.spaces)).flatten(1, 2)
        cells = torch.as_tensor(self._places[frames] @ [tiles.shape[2], 1])
        # The second and third terms make zero the line between the agent and all other tiles.
        scores = outputs[..., 0]
        own, others = scores.gather(1, cells[:, None]), scores.scatter(1, cells[:, None], 0)
        loss = cross_entropy(scores, cells) + _SEEING_WEIGHT * (
            softplus(-own).mean() + others.logsumexp(dim=1).mean()
        )
        if not widens:
            return loss
        # Random play reaches the reward in few levels, but sees it in most. So a frame's best
        # candidate is taken for one more example, unless it is too unlikely to be one.
        rewarding = outputs[..., 1:].softmax(dim=2)[..., Kind.REWARDS].scatter(1, cells[:, None], 0)
        return loss - _WIDENING_WEIGHT * (rewarding.amax(dim=1) + _MISREAD).log().mean()

    def _kind_loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        """The likelihood of each step's outcome, summed over the moves that it may have tried."""
        steps, places = self._steps, self._places
        chosen = self._ladder.searchsorted(rng.random(_STEPS) * self._ladder[-1], side="right")
        own, outcomes, seen = steps.before[chosen], steps.outcomes[chosen], self._seen[chosen]
        rows, columns, inside = neighbours(places[own], self._moves, steps.tiles.shape[1:3])
        # The map stands still, so a cell may be read from any frame of its episode. That teaches
        # looks that are never entered, such as a tile outside the agent's lit view.
        stretch = steps.stretches[chosen]
        other = steps.before[rng.integers(steps.firsts[stretch], steps.lasts[stretch] + 1)]
        is_covered = (rows == places[other, :1]) & (columns == places[other, 1:])
        may_vanish = (outcomes != Kind.FREE) & ~steps.terminated[chosen]
        frames = np.where(is_covered | may_vanish[:, None], own[:, None], other[:, None])

        logits = network(as_inputs(steps.tiles[frames, rows, columns], steps.spaces))[..., 1:]
        free, wall = torch.eye(len(Kind))[[Kind.FREE, Kind.BLOCKS]]
        kinds = torch.where(torch.as_tensor(inside)[..., None], logits.softmax(dim=2), wall)
        kinds = torch.cat([free.expand(_STEPS, 1, -1), kinds[:, 1:]], dim=1)
        every_kind = np.arange(len(Kind))
        explains = np.stack(
            [likelihoods(np.full(rows.shape, kind), outcomes, seen) for kind in every_kind], axis=2
        )
        chance = (self._chances[chosen] * (kinds * torch.as_tensor(explains)).sum(dim=2)).sum(dim=1)
        return -(chance + _MISREAD).log().mean()
