"""An affine light model with one parameter, and tile classification under its noise.

The light has one parameter, the darkness. A colour c shows as c + darkness · shade(c), where the
shade is an affine map that is learned. In the dark, a tile may also fade into grey noise.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.palette import MOST_PROTOTYPES, Palette
from ucf_agents.grid.seeing.reader import NO_TILE, as_levels, inside_margins, nearest

_TOLERANCE = 4.0  # in levels
_ROUNDING = 0.3  # the variance of a value that is as it should be
_CLEAR_BELOW = 1.2  # in levels, for most tiles of a frame
_WEIGHT_OF_HUE = 25.0  # the noise is grey, so the hue tells best how far a tile has faded
_SURE_FROM = 12.0  # in nats
_MOST_VARIANCE_OF_HUE = 12.0
_FEWEST_SURE = 0.2  # the share of a frame's tiles
_FAINTEST = 0.2  # the contrast that a tile must have kept
_FRAMES_FOR_THE_SHADE = 250
_ROUNDS = 10
_ROUGH_TOLERANCE = 11.0
_WEIGHT_OF_A_NOISY_FRAME = 0.01
_FEWEST_READ = 0.5  # the share of the frames
_DIMMING = -np.eye(4, 3)


class Reading(NamedTuple):
    """The cells of one frame that the light falls on."""

    prototypes: np.ndarray
    """NO_TILE where it is not sure."""
    misfits: np.ndarray
    """How far each tile is from its prototype, in levels, if nothing is put down to noise."""
    darkness: float

    @property
    def is_clear(self) -> bool:
        """Noise shows in tiles that fit neither well nor badly."""
        fits_well = np.count_nonzero(self.misfits < _CLEAR_BELOW)
        fits = np.count_nonzero(self.misfits < _TOLERANCE)
        return bool(fits_well > max(0.85 * fits, len(self.misfits) / 4))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class LitPalette(Palette):
    """Its prototypes are those of the brightest light. It reads whole frames only."""

    shade: np.ndarray
    """(4, 3): what red, green, blue and 1 each add to a colour, at a darkness of 1."""
    is_lit: np.ndarray
    """For each prototype, whether the light falls on it. It does not on a status bar."""

    @property
    def reads_tiles_alone(self) -> bool:
        return False

    def matched(self, tiles: np.ndarray, spaces: Spaces) -> tuple[np.ndarray, np.ndarray]:
        prototypes = np.empty(tiles.shape[:-1], np.uint8)
        distances = np.zeros(tiles.shape[:-1], np.float32)
        is_map = inside_margins(tiles.shape[-3:-1], self.margins)
        for frame in np.ndindex(tiles.shape[:-3]):
            levels = as_levels(tiles[frame], spaces)
            reading = self.read(levels[is_map])
            prototypes[frame][is_map] = reading.prototypes
            prototypes[frame][~is_map] = self.nearest(levels[~is_map])[0]
            distances[frame][is_map] = reading.misfits * reading.is_clear
        return prototypes, distances

    def following(
        self, tiles: np.ndarray, last_tiles: np.ndarray, last_prototypes: np.ndarray, spaces: Spaces
    ) -> tuple[Self, np.ndarray]:
        return self.along(tiles, spaces)

    def along(self, tiles: np.ndarray, spaces: Spaces) -> tuple[Self, np.ndarray]:
        prototypes = np.empty(tiles.shape[:-1], np.uint8)
        is_map = inside_margins(tiles.shape[-3:-1], self.margins)
        palette = self
        for frame in np.ndindex(tiles.shape[:-3]):
            levels = as_levels(tiles[frame], spaces)
            palette, reading = palette.having_read(levels[is_map])
            prototypes[frame][is_map] = reading.prototypes
            palette, prototypes[frame][~is_map] = palette.with_unlit(levels[~is_map])
        return palette, prototypes

    def having_read(self, tiles: np.ndarray) -> tuple[Self, Reading]:
        """A tile that fits no prototype gets a new one, but only in a frame that has no noise."""
        palette, reading = self, self.read(tiles)
        while reading.is_clear and reading.misfits.max() > self.tolerance and palette.has_room:
            light = np.eye(4, 3) + reading.darkness * self.shade
            shown = tiles[reading.misfits.argmax()].reshape(3, -1)
            prototype = np.linalg.lstsq(light[:3].T, shown - light[3][:, None])[0]
            palette = palette.with_prototype(prototype.ravel(), is_lit=True)
            reading = palette.read(tiles)
        return palette, reading

    def with_unlit(self, tiles: np.ndarray) -> tuple[Self, np.ndarray]:
        palette = self
        while True:
            prototypes, distances = palette.nearest(tiles)
            if not (distances.max(initial=0) > _ROUNDING and palette.has_room):
                return palette, prototypes
            palette = palette.with_prototype(tiles[distances.argmax()], is_lit=False)

    @property
    def has_room(self) -> bool:
        return len(self.prototypes) < NO_TILE - 1

    @property
    def is_overfull(self) -> bool:
        """It goes on with the prototypes that it has."""
        return False

    def with_prototype(self, prototype: np.ndarray, is_lit: bool) -> Self:
        prototypes = np.vstack([self.prototypes, prototype], dtype=np.float32)
        return dataclasses.replace(
            self, prototypes=prototypes, is_lit=np.append(self.is_lit, is_lit)
        )

    def read(self, tiles: np.ndarray) -> Reading:
        """`tiles` are those of one frame, in levels, (tiles, values)."""
        bright, shades = self._lit_prototypes
        tiles = tiles.astype(float)
        darkness = _darkness(tiles, bright, shades)
        lit = bright + darkness * shades
        chosen, misfits = nearest(tiles, lit)
        numbers = np.flatnonzero(self.is_lit)
        reading = Reading(numbers[chosen], misfits, darkness)
        if misfits.max() < _TOLERANCE or reading.is_clear:
            return reading
        chosen, is_sure = _through_noise(tiles, lit, black=darkness * self.shade[3, :, None])
        # A frame that no light explains, as one that was turned grey, is not read at all.
        is_sure &= is_sure.mean() > _FEWEST_SURE and misfits.min() < _TOLERANCE
        return reading._replace(prototypes=np.where(is_sure, numbers[chosen], NO_TILE))

    @functools.cached_property
    def _lit_prototypes(self) -> tuple[np.ndarray, np.ndarray]:
        bright = self.prototypes[self.is_lit].astype(float)
        shades = _with_ones(bright) @ self.shade
        return bright, shades.transpose(0, 2, 1).reshape(bright.shape)


def _with_ones(tiles: np.ndarray) -> np.ndarray:
    """The colours of some tiles, each with a 1 after it, (tiles, pixels, 4)."""
    colours = tiles.reshape(len(tiles), 3, tiles.shape[1] // 3).transpose(0, 2, 1)
    return np.concatenate([colours, np.ones_like(colours[..., :1])], axis=2)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("nv,nv->n", vectors, vectors))


def _darkness(tiles: np.ndarray, bright: np.ndarray, shades: np.ndarray) -> float:
    """The darkness that minimises the best tile's error. A faded tile would bias a mean."""
    along = tiles @ shades.T - np.einsum("kv,kv->k", bright, shades)
    darkness = along / (_squares(shades) + 1)
    apart = _squares(tiles)[:, None] - 2 * tiles @ bright.T + _squares(bright)
    left_over = apart - darkness * along
    return float(darkness.flat[left_over.argmin()])


def _through_noise(
    tiles: np.ndarray, lit: np.ndarray, black: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The maximum-likelihood prototype of each noisy tile, and whether it is sure.

    The grey of the noise is not known. So a first reading ignores how bright each tile is as a
    whole, and the grey that it implies is used for the second.
    """
    (shown, shown_hues), (prototypes, hues) = (
        _brightness_and_hue(each, black) for each in (tiles, lit)
    )
    shown_means, means = shown.mean(axis=1), prototypes.mean(axis=1)
    in_hue = _products(shown_hues, hues)
    in_pattern = _products(shown - shown_means[:, None], prototypes - means[:, None])
    chosen, contrast, _ = _faded_prototypes(in_pattern, in_hue, shown.shape[1])
    fading = 1 - contrast
    grey = fading @ (shown_means - contrast * means[chosen]) / (fading @ fading + 1e-9)
    chosen, _, is_sure = _faded_prototypes(
        _products(shown - grey, prototypes - grey), in_hue, shown.shape[1]
    )
    return chosen, is_sure


def _brightness_and_hue(tiles: np.ndarray, black: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    colours = tiles.reshape(len(tiles), 3, -1) - black
    brightness = colours.sum(axis=1) / 3
    return brightness, (colours - brightness[:, None]).reshape(tiles.shape)


class _Products(NamedTuple):
    """All that a comparison of each tile with each prototype needs."""

    of_tiles: np.ndarray
    of_pairs: np.ndarray
    of_prototypes: np.ndarray


def _products(tiles: np.ndarray, prototypes: np.ndarray) -> _Products:
    return _Products(_squares(tiles)[:, None], tiles @ prototypes.T, _squares(prototypes))


def _faded_prototypes(
    brightness: _Products, hue: _Products, pixels: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each tile's likeliest prototype, the contrast that it has kept, and whether it is sure."""
    together = brightness.of_pairs + _WEIGHT_OF_HUE * hue.of_pairs
    contrast = (
        together / (brightness.of_prototypes + _WEIGHT_OF_HUE * hue.of_prototypes + 1)
    ).clip(0, 1)
    variances = [
        (of_tiles - 2 * contrast * of_pairs + contrast**2 * of_prototypes) / pixels + _ROUNDING
        for of_tiles, of_pairs, of_prototypes in (brightness, hue)
    ]
    surprise = pixels * (np.log(variances[0]) / 2 + np.log(variances[1]))
    best, second = np.sort(np.pad(surprise, ((0, 0), (0, 1)), constant_values=np.inf))[:, :2].T
    chosen = surprise.argmin(axis=1)
    own = (np.arange(len(chosen)), chosen)
    fits = (contrast[own] > _FAINTEST) & (variances[1][own] < _MOST_VARIANCE_OF_HUE)
    return chosen, contrast[own], fits & (second - best > _SURE_FROM)


def find_lit_palette(runs: Sequence[np.ndarray], spaces: Spaces) -> LitPalette | None:
    """The palette of a run of frames, or None if no one light explains how their tiles change.

    It starts from the first frame's tiles and from the guess that the light only dims. Each round
    reads the frames that this explains, and learns a better shade from them.
    """
    tiles = runs[0]
    margins = _unlit_margins(tiles)
    if spaces.image[2] != 3 or len(runs) > 1 or margins is None:
        return None
    is_map = inside_margins(tiles.shape[1:3], margins)
    frames = as_levels(tiles[:: len(tiles) // _FRAMES_FOR_THE_SHADE + 1][:, is_map], spaces)
    shade = _DIMMING
    # At first a new prototype is dear, or it would hide that the shade is wrong about its colours.
    for tolerance in (*[_ROUGH_TOLERANCE] * _ROUNDS, _TOLERANCE):
        prototypes = Palette(frames[0, :0], _TOLERANCE).grown(frames[0])[0].prototypes
        is_lit = np.ones(len(prototypes), bool)
        palette = LitPalette(prototypes, tolerance, shade=shade, is_lit=is_lit, margins=margins)
        readings = []
        for frame in frames:
            palette, reading = palette.having_read(frame)
            readings.append(reading)
        is_clear = np.array([each.is_clear for each in readings])
        if not (is_clear.any() and len(palette.prototypes) <= MOST_PROTOTYPES):
            return None
        shade = _better_shade(palette, frames, readings)
        frames = frames[np.lexsort([np.array([each.darkness for each in readings]), ~is_clear])]
    is_read = np.mean([(each.prototypes != NO_TILE).mean() > 0.9 for each in readings])
    return palette if is_read > _FEWEST_READ and is_clear.mean() > _FEWEST_READ / 2 else None


def _better_shade(palette: LitPalette, frames: np.ndarray, readings: list[Reading]) -> np.ndarray:
    """The shade that best turns the prototypes into the tiles that fit them."""
    products, targets = np.eye(4), palette.shade.copy()
    for tiles, reading in zip(frames, readings, strict=True):
        prototypes, misfits, darkness = reading
        fits = misfits < (palette.tolerance if reading.is_clear else _TOLERANCE)
        fitting = np.flatnonzero(fits & (prototypes != NO_TILE))
        # Some frames have one tile many times, and it says no more for that.
        fitting = fitting[np.argsort(misfits[fitting])]
        fitting = fitting[np.unique(prototypes[fitting], return_index=True)[1]]
        bright = _with_ones(palette.prototypes[prototypes[fitting]])
        changes = (_with_ones(tiles[fitting]) - bright)[..., :3]
        weighted = darkness * bright * (1 if reading.is_clear else _WEIGHT_OF_A_NOISY_FRAME)
        products += darkness * np.einsum("tpi,tpj->ij", weighted, bright)
        targets += np.einsum("tpi,tpj->ij", weighted, changes)
    return np.linalg.solve(products, targets)


def _unlit_margins(tiles: np.ndarray) -> tuple[int, int, int, int] | None:
    """The strips at the edges that seldom change, where all other cells mostly do."""
    changes = (tiles[1:] != tiles[:-1]).any(axis=3).mean(axis=0)
    is_lit = changes > changes.max() / 2
    rows, columns = is_lit.any(axis=1), is_lit.any(axis=0)
    top, bottom, left, right = (int(a.argmax()) for a in (rows, rows[::-1], columns, columns[::-1]))
    is_whole = is_lit[inside_margins(is_lit.shape, (top, bottom, left, right))].all()
    return (top, bottom, left, right) if is_whole and is_lit.any() else None
