"""Reading tiles by a palette, in games that draw the same few tiles again and again."""

import dataclasses
import itertools
from typing import Any, Self

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.reader import Judgement, as_levels, nearest

MOST_LOOKS = 200
NO_TILE = 255
"""The look of the cells that fill a small frame up to the size of the largest."""

_EXACT = 0.01  # in levels, as are all tolerances
_TOLERANCES = tuple(np.geomspace(1, 64, 13))
_MOST_NOISY_LOOKS = 100
_SAMPLED_VALUES = 2**21
_TILES_AT_ONCE = 2**13


@dataclasses.dataclass(frozen=True, eq=False)
class Palette:
    """The looks that tiles have. Tiles that differ by no more than `tolerance` have one look."""

    looks: np.ndarray
    """(looks, values), in levels from 0 to 255."""
    tolerance: float

    def grown(self, tiles: np.ndarray) -> tuple[Self, np.ndarray]:
        """The palette with a new look for each tile that fits none, and each tile's look."""
        looks = self.looks if len(self.looks) else tiles[:1]
        chosen, distances = nearest(tiles, looks)
        while len(looks) <= MOST_LOOKS and len(far := np.flatnonzero(distances > self.tolerance)):
            looks = np.concatenate([looks, tiles[far[:1]]])
            chosen[far] = len(looks) - 1
            _, distances[far] = nearest(tiles[far], looks[-1:])
        return dataclasses.replace(self, looks=looks), chosen.astype(np.uint8)

    def following(
        self, tiles: np.ndarray, last_tiles: np.ndarray, last_looks: np.ndarray, spaces: Spaces
    ) -> tuple[Self, np.ndarray]:
        """As `grown`, for the tiles of frames that are much like some that were read before."""
        is_new = (tiles != last_tiles).any(axis=-1)
        looks = last_looks.copy()
        palette, looks[is_new] = self.grown(as_levels(tiles[is_new], spaces))
        return palette, looks

    def along(self, tiles: np.ndarray, spaces: Spaces) -> tuple[Self, np.ndarray]:
        """As `grown`, for the tiles of successive frames, (frames, rows, columns, values)."""
        looks = np.empty(tiles.shape[:3], np.uint8)
        palette, first = self.grown(as_levels(tiles[0].reshape(-1, tiles.shape[3]), spaces))
        looks[0] = first.reshape(tiles.shape[1:3])
        for frame in range(1, len(tiles)):
            last = (tiles[frame - 1], looks[frame - 1])
            palette, looks[frame] = palette.following(tiles[frame], *last, spaces)
        return palette, looks


def find_palette(tiles: np.ndarray, spaces: Spaces) -> Palette | None:
    """The palette of some frames' tiles, or None if they do not fall into a few clear looks."""
    is_sampled = slice(None, None, tiles.size // _SAMPLED_VALUES + 1)
    sample = as_levels(tiles[is_sampled].reshape(-1, tiles.shape[3]), spaces)
    exact, chosen = Palette(sample[:0], _EXACT).grown(sample)
    seen_once = (np.bincount(chosen) == 1).sum()
    if len(exact.looks) <= MOST_LOOKS and 3 * seen_once <= max(len(exact.looks), 12):
        return exact
    return _noisy_palette(sample)


def _noisy_palette(sample: np.ndarray) -> Palette | None:
    """Between the size of the noise and that of true differences, the tolerance does not matter."""
    groupings = (Palette(sample[:0], tolerance).grown(sample) for tolerance in _TOLERANCES)
    for (finer, chosen), (coarser, _) in itertools.pairwise(groupings):
        if len(finer.looks) == len(coarser.looks) <= _MOST_NOISY_LOOKS:
            means = [sample[chosen == look].mean(axis=0) for look in range(len(finer.looks))]
            return Palette(np.stack(means), float(coarser.tolerance))
    return None


@dataclasses.dataclass(frozen=True, eq=False)
class PaletteJudge:
    """Gives a tile the meaning of the most similar look."""

    palette: Palette
    symbols: np.ndarray
    """The symbol of each look. For a look of the agent it is that of the floor."""
    agent_looks: np.ndarray
    """For each look, its number among those of the agent, or −1."""
    is_exact = True

    @property
    def floor(self) -> int:
        return int(self.symbols[self.agent_looks.argmax()])

    @property
    def symbol_count(self) -> int:
        return int(self.symbols.max()) + 1

    @property
    def agent_tiles(self) -> np.ndarray:
        _, firsts = np.unique(self.agent_looks, return_index=True)
        return np.asarray(self.palette.looks[firsts[1:]])

    def symbol_tile(self, symbol: int) -> np.ndarray:
        looks = self.palette.looks[(self.symbols == symbol) & (self.agent_looks < 0)]
        return np.asarray(looks[0])

    def judge(self, tiles: np.ndarray, spaces: Spaces) -> Judgement:
        flat = tiles.reshape(-1, tiles.shape[-1])
        looks = np.empty(len(flat), np.uint8)
        distances = np.empty(len(flat), np.float32)
        for first in range(0, len(flat), _TILES_AT_ONCE):
            part = slice(first, first + _TILES_AT_ONCE)
            looks[part], distances[part] = nearest(
                as_levels(flat[part], spaces), self.palette.looks
            )
        shape = tiles.shape[:-1]
        return self.of_looks(looks.reshape(shape), distances.reshape(shape))

    def of_looks(self, looks: np.ndarray, distances: np.ndarray) -> Judgement:
        agent_looks = self.agent_looks.take(looks)
        agent_scores = np.where(agent_looks >= 0, 1 / (1 + distances), -1)
        misfits = distances / self.palette.tolerance
        return Judgement(self.symbols.take(looks), agent_scores, agent_looks.clip(min=0), misfits)

    def mean_misfit(self, tiles: np.ndarray, spaces: Spaces) -> float:
        return float(self.judge(tiles, spaces).misfits.mean() * self.palette.tolerance)

    def to_tree(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
