"""Reading a status bar as counts, whose order is learned from how they change."""

import dataclasses

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

from ucf_agents.grid.seeing.reader import NO_TILE, inside_margins
from ucf_agents.grid.steps import Steps

_SAME_COLOUR = 2.0  # in levels
_FEWEST_AMOUNTS = 4


@dataclasses.dataclass(frozen=True, eq=False)
class StatusBar:
    """Each of its cells shows one count, as a digit in one ink, which may lie over an icon."""

    cells: np.ndarray
    """(counts, 2)"""
    icons: np.ndarray
    """The tile of each count without its digit, (counts, values)."""
    ink: np.ndarray
    """(channels,)"""
    area: np.ndarray
    """The pixels of a tile that digits take up."""
    glyphs: np.ndarray
    """The marks of each digit that was seen."""
    amounts: np.ndarray
    """What each of the glyphs stands for."""

    def read(self, tiles: np.ndarray) -> np.ndarray:
        """The amounts that some tiles show. They are in levels, (..., values)."""
        differences = _marks(tiles, self.ink, self.area)[..., None, :] != self.glyphs
        return np.asarray(self.amounts[differences.sum(axis=-1).argmin(axis=-1)])


def _marks(tiles: np.ndarray, ink: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Which pixels of the area have the ink, and last, whether the tile shows anything."""
    pixels = tiles.reshape(*tiles.shape[:-1], len(ink), len(area))
    has_ink = (np.abs(pixels[..., area] - ink[:, None]) < _SAME_COLOUR).all(axis=-2)
    shows = (pixels != pixels[..., :1]).any(axis=(-2, -1))
    return np.concatenate([has_ink, shows[..., None]], axis=-1)


def find_status_bar(
    tiles: np.ndarray, prototypes: np.ndarray, steps: Steps, margins: tuple[int, ...], channels: int
) -> StatusBar | None:
    """`tiles` has the pixels of each prototype, and `prototypes` is (frames, rows, columns)."""
    is_bar = ~inside_margins(prototypes.shape[1:], margins) & (prototypes != NO_TILE).all(axis=0)
    cells = np.argwhere(is_bar & (prototypes != prototypes[0]).any(axis=0))
    shown = prototypes[:, *cells.T]
    pixels = tiles.reshape(len(tiles), channels, -1)
    is_drawn = np.ptp(pixels, axis=2).any(axis=1)
    of_cells = [own[is_drawn[own]] for own in map(np.unique, shown.T)]
    if not any(len(own) > 1 for own in of_cells) or not all(map(len, of_cells)):
        return None

    # Wherever two prototypes of a cell differ, one of them has the ink.
    varies = [np.ptp(pixels[own], axis=0).max(axis=0) > _SAME_COLOUR for own in of_cells]
    colours = [
        np.unique(pixels[own, :, pixel].round(), axis=0)
        for own, differing in zip(of_cells, varies, strict=True)
        for pixel in np.flatnonzero(differing)
    ]
    inks, counts = np.unique(np.concatenate(colours), axis=0, return_counts=True)
    ink, area = inks[counts.argmax()], np.any(varies, axis=0)

    used, numbers = np.unique(shown, return_inverse=True)
    glyphs, of_prototypes = np.unique(_marks(tiles[used], ink, area), axis=0, return_inverse=True)
    digits = of_prototypes.ravel()[numbers.reshape(shown.shape)]
    # An empty cell is zero. Where there is none, most counts are taken to be zero most of the time.
    zero = int((np.bincount(digits.ravel()) + digits.size * ~glyphs[:, -1]).argmax())
    before, after = digits[steps.before], digits[steps.after]
    amounts = _amounts(before, after, len(glyphs), zero)
    if not (amounts[after] < amounts[before]).any():  # what only ever rises is a score
        return None
    # A digit that was never seen to change is read as the one that is most like it.
    glyphs, amounts = glyphs[np.isfinite(amounts)], amounts[np.isfinite(amounts)]
    if amounts.max() + 1 < _FEWEST_AMOUNTS:
        return None
    icons = np.stack([_icon(pixels[own], ink) for own in of_cells])
    return StatusBar(cells, icons, ink, area, glyphs, amounts.astype(np.int64))


def _icon(prototypes: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """What lies under the digits of a cell, from (prototypes, channels, pixels)."""
    has_ink = (np.abs(prototypes - ink[:, None]) < _SAME_COLOUR).all(axis=1)
    icon = prototypes[has_ink.argmin(axis=0), :, np.arange(prototypes.shape[2])]
    icon[has_ink.all(axis=0)] = icon.min(axis=0)
    return np.asarray(icon.T.ravel())


def _amounts(before: np.ndarray, after: np.ndarray, count: int, zero: int) -> np.ndarray:
    """Counts mostly change by one. So the commonest changes join the digits in their order."""
    changes = np.zeros((count, count))
    np.add.at(changes, (before, after), before != after)
    chain = minimum_spanning_tree(-(changes + changes.T))
    return np.asarray(shortest_path(abs(chain), directed=False, unweighted=True, indices=zero))
