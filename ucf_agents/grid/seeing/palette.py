"""A nearest-neighbour tile classifier over a palette of prototypes."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.reader import NO_TILE, Classification, as_levels, nearest
from ucf_agents.grid.seeing.status_bar import StatusBar

MOST_PROTOTYPES = 200

MOST_COVERED = 0.8
"""A cell that is covered more than this is taken to be black."""
_EXACT = 0.01  # in levels, as are all tolerances
_TOLERANCES = tuple(np.geomspace(1, 64, 13))
_ALMOST_THE_SAME = 8.0
_FEWEST_PROTOTYPES = 2
_FEW_PROTOTYPES = 24
_MOST_NOISY_PROTOTYPES = 100
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_WEIGHT_OF_HUE = 0.25
_SAMPLED_VALUES = 2**21
_TILES_AT_ONCE = 2**13
_TILES_COMPARED_AT_ONCE = 256


@dataclasses.dataclass(frozen=True, eq=False)
class Palette:
    """The tile prototypes. Tiles that differ by no more than `tolerance` share one."""

    prototypes: np.ndarray
    """(prototypes, values), in levels from 0 to 255."""
    tolerance: float
    favours_brightness: bool = False
    """Whether differences of hue count for less, because JPEG smears them."""
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The strips at a frame's edges that a changing light does not fall on."""

    covered: np.ndarray | None = None
    """Whether text or the like lies over each value of each cell, (rows, columns, values)."""

    @property
    def reads_tiles_alone(self) -> bool:
        """Whether a tile's prototype can be told without the rest of its frame."""
        return self.covered is None

    @property
    def is_noisy(self) -> bool:
        return self.tolerance >= _TOLERANCES[1]

    @property
    def is_overfull(self) -> bool:
        return len(self.prototypes) > MOST_PROTOTYPES

    def nearest(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest prototype of each tile, (tiles, values), and the distance to it."""
        if self.favours_brightness:
            return nearest(_paler(tiles), _paler(self.prototypes))
        return nearest(tiles, self.prototypes)

    def matched(self, tiles: np.ndarray, spaces: Spaces) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for tiles of any type and with any leading axes."""
        flat = self.uncovered(tiles, spaces).reshape(-1, tiles.shape[-1])
        prototypes = np.empty(len(flat), np.uint8)
        distances = np.empty(len(flat), np.float32)
        for first in range(0, len(flat), _TILES_AT_ONCE):
            part = slice(first, first + _TILES_AT_ONCE)
            prototypes[part], distances[part] = self.nearest(as_levels(flat[part], spaces))
        return prototypes.reshape(tiles.shape[:-1]), distances.reshape(tiles.shape[:-1])

    def uncovered(self, tiles: np.ndarray, spaces: Spaces) -> np.ndarray:
        """Whole frames, with what is covered filled in from the prototype that fits the rest."""
        if self.covered is None:
            return tiles
        tiles = tiles.copy()
        rows, columns = tiles.shape[-3:-1]
        for row, column in np.argwhere(self.covered[:rows, :columns].any(axis=2)).tolist():
            own, is_covered = tiles[..., row, column, :], self.covered[row, column]
            if is_covered.mean() > MOST_COVERED:
                own[:] = spaces.black
                continue
            chosen, _ = nearest(
                as_levels(own[..., ~is_covered], spaces), self.prototypes[:, ~is_covered]
            )
            values = spaces.black + self.prototypes[chosen] * ((spaces.white - spaces.black) / 255)
            own[..., is_covered] = values[..., is_covered]
        return tiles

    def grown(self, tiles: np.ndarray) -> tuple[Self, np.ndarray]:
        """The palette with a new prototype for each tile that fits none, and each tile's.

        It stops as soon as it has more than MOST_LOOKS, and is then of no use.
        """
        palette = self if len(self.prototypes) else self._with(tiles[:1])
        chosen = np.zeros(len(tiles), np.uint8)
        for first in range(0, len(tiles), _TILES_COMPARED_AT_ONCE):
            some = tiles[first : first + _TILES_COMPARED_AT_ONCE]
            chosen[first : first + len(some)], distances = palette.nearest(some)
            far = np.flatnonzero(distances > self.tolerance)
            while len(far):
                if len(palette.prototypes) > MOST_PROTOTYPES:
                    return palette, chosen
                new_prototype = some[far[:1]]
                chosen[first + far] = len(palette.prototypes)
                palette = self._with(np.concatenate([palette.prototypes, new_prototype]))
                _, distances = self._with(new_prototype).nearest(some[far])
                far = far[distances > self.tolerance]
        return palette, chosen

    def _with(self, prototypes: np.ndarray) -> Self:
        return dataclasses.replace(self, prototypes=prototypes)

    def following(
        self, tiles: np.ndarray, last_tiles: np.ndarray, last_prototypes: np.ndarray, spaces: Spaces
    ) -> tuple[Self, np.ndarray]:
        """As `grown`, for the tiles of frames that are much like some that were read before."""
        is_new = (tiles != last_tiles).any(axis=-1)
        prototypes = last_prototypes.copy()
        palette, prototypes[is_new] = self.grown(
            as_levels(self.uncovered(tiles, spaces)[is_new], spaces)
        )
        return palette, prototypes

    def along(self, tiles: np.ndarray, spaces: Spaces) -> tuple[Self, np.ndarray]:
        """As `grown`, for the tiles of successive frames, (frames, rows, columns, values)."""
        prototypes = np.empty(tiles.shape[:3], np.uint8)
        palette, prototypes[0] = self.following(tiles[0], np.array(np.nan), prototypes[0], spaces)
        for frame in range(1, len(tiles)):
            last = (tiles[frame - 1], prototypes[frame - 1])
            palette, prototypes[frame] = palette.following(tiles[frame], *last, spaces)
        return palette, prototypes

    def to_tree(self) -> dict[str, Any]:
        tree = dataclasses.asdict(self)
        return {"looks": tree.pop("prototypes")} | tree


def _paler(tiles: np.ndarray) -> np.ndarray:
    colours = tiles.reshape(len(tiles), 3, tiles.shape[1] // 3)
    brightness = (_LUMA @ colours)[:, None]
    return np.asarray(brightness + _WEIGHT_OF_HUE * (colours - brightness)).reshape(tiles.shape)


def find_palette(
    frames: Sequence[np.ndarray], spaces: Spaces, covered: np.ndarray | None = None
) -> Palette | None:
    """The palette of some runs of frames, or None if their tiles have no few clear prototypes."""
    if covered is not None:
        in_view = [
            each[:, ~_fitted(covered.max(axis=2), each.shape[1:3])][:, None] for each in frames
        ]
        palette = find_palette(in_view, spaces)
        return palette and dataclasses.replace(palette, covered=covered)
    sampled = [each[:: each.size * len(frames) // _SAMPLED_VALUES + 1] for each in frames]
    size = frames[0].shape[3]
    sample = as_levels(np.concatenate([each.reshape(-1, size) for each in sampled]), spaces)
    exact, chosen = Palette(sample[:0], _EXACT).grown(sample)
    count = len(exact.prototypes)
    is_colour = spaces.image[2] == 3
    seen_once = (np.bincount(chosen) == 1).sum()
    if count <= MOST_PROTOTYPES and 3 * seen_once <= max(count, 12):
        # JPEG repeats itself too, but gives each tile many prototypes that are almost the same.
        roughly, _ = Palette(sample[:0], _ALMOST_THE_SAME, is_colour).grown(exact.prototypes)
        are_codes = size == spaces.image[2]
        if count <= _FEW_PROTOTYPES or are_codes or 2 * len(roughly.prototypes) > count:
            return exact
    found = [_noisy_palette(sample, favours) for favours in sorted({False, is_colour})]
    return min(filter(None, found), key=lambda p: (-len(p.prototypes), p.tolerance), default=None)


def _fitted(mask: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    return np.pad(mask, [(0, side) for side in grid])[: grid[0], : grid[1]]


def _noisy_palette(sample: np.ndarray, favours_brightness: bool) -> Palette | None:
    """Between the size of the noise and that of true differences, the tolerance does not matter."""
    empty = (Palette(sample[:0], float(each), favours_brightness) for each in _TOLERANCES)
    for (finer, chosen), (coarser, _) in itertools.pairwise(each.grown(sample) for each in empty):
        if (
            _FEWEST_PROTOTYPES
            <= len(finer.prototypes)
            == len(coarser.prototypes)
            <= _MOST_NOISY_PROTOTYPES
        ):
            means = [
                sample[chosen == prototype].mean(axis=0)
                for prototype in range(len(finer.prototypes))
            ]
            return dataclasses.replace(coarser, prototypes=np.stack(means))
    return None


@dataclasses.dataclass(frozen=True, eq=False)
class PaletteClassifier:
    """Gives a tile the meaning of the most similar prototype."""

    palette: Palette
    symbols: np.ndarray
    """The symbol of each prototype. For a prototype of the agent it is that of the floor."""
    agent_prototypes: np.ndarray
    """For each prototype, its number among those of the agent, or −1."""
    bar: StatusBar | None = None
    """Its counts are the last of the symbols."""
    error_rate = 0.0

    @property
    def floor(self) -> int:
        return int(self.symbols[self.agent_prototypes.argmax()])

    @property
    def symbol_count(self) -> int:
        return int(self.symbols.max()) + 1 + (len(self.bar.cells) if self.bar else 0)

    @property
    def agent_tiles(self) -> np.ndarray:
        _, firsts = np.unique(self.agent_prototypes, return_index=True)
        return np.asarray(self.palette.prototypes[firsts[1:]])

    def symbol_tile(self, symbol: int) -> np.ndarray:
        """Its brightest prototype, so that under a moving light all symbols are shown lit."""
        if self.bar and symbol > self.symbols.max():
            return np.asarray(self.bar.icons[symbol - self.symbol_count])
        prototypes = self.palette.prototypes[(self.symbols == symbol) & (self.agent_prototypes < 0)]
        prototypes = (
            prototypes if len(prototypes) else self.palette.prototypes[self.symbols == symbol]
        )
        if self.bar and symbol != self.floor:  # a sprite is shown on the floor
            return np.asarray(
                prototypes[nearest(self.symbol_tile(self.floor)[None], prototypes)[0][0]]
            )
        return np.asarray(prototypes[prototypes.sum(axis=1).argmax()])

    @property
    def reads_tiles_alone(self) -> bool:
        return self.palette.reads_tiles_alone and not self.bar

    def classify(self, tiles: np.ndarray, spaces: Spaces) -> Classification:
        classified = self.of_prototypes(*self.palette.matched(tiles, spaces))
        if not self.bar:
            return classified
        shown = as_levels(tiles[..., *self.bar.cells.T, :], spaces)
        return classified._replace(counts=self.bar.read(shown))

    def of_prototypes(self, prototypes: np.ndarray, distances: np.ndarray) -> Classification:
        is_read = prototypes != NO_TILE
        symbols = self.symbols.take(prototypes, mode="clip") * is_read
        agent_prototypes = self.agent_prototypes.take(prototypes, mode="clip")
        agent_scores = np.where(is_read & (agent_prototypes >= 0), 1 / (1 + distances), -1)
        misfits = distances / self.palette.tolerance
        return Classification(symbols, agent_scores, agent_prototypes.clip(min=0), misfits)

    def mean_misfit(self, tiles: np.ndarray, spaces: Spaces) -> float:
        return float(self.classify(tiles, spaces).misfits.mean() * self.palette.tolerance)

    def to_tree(self) -> dict[str, Any]:
        tree = dataclasses.asdict(self) | {"palette": self.palette.to_tree()}
        return {"agent_looks": tree.pop("agent_prototypes")} | tree
