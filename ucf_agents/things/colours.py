"""Colour indices: the brightness, but with equal ones kept apart and blended edges sharpened."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_MOST_SOLID_COLOURS = 128
_BLENDED_ABOVE = 4  # colours for each solid one
_NOT_SOLID = -1


def brightness(frames: np.ndarray) -> np.ndarray:
    """Of (batch, channels, rows, columns), as (batch, rows, columns)."""
    weights = np.resize(_LUMA, frames.shape[1])
    return np.asarray(np.einsum("ncyx,c->nyx", frames, weights / weights.sum()).round(), np.uint8)


def _codes(frames: np.ndarray) -> np.ndarray:
    red, green, blue = frames.astype(np.int64).swapaxes(0, 1)
    return np.asarray(red << 16 | green << 8 | blue)


class Recolouring(NamedTuple):
    """The colours that fill some patch of a frame, and their indices. Others go by brightness."""

    codes: np.ndarray = np.zeros(0, np.int64)
    """Each colour as one number, in rising order."""
    indices: np.ndarray = np.zeros(0, np.uint8)
    is_blended: bool = False
    """Whether edges are blends of the colours beside them, as in a resized frame."""

    @classmethod
    def of(cls, frames: np.ndarray) -> Self:
        """From frames of bytes, (batch, channels, rows, columns)."""
        if frames.shape[1] != 3:
            return cls()
        coded = _codes(frames)
        corners = coded[:, 1:, 1:], coded[:, 1:, :-1], coded[:, :-1, 1:], coded[:, :-1, :-1]
        solid, counts = np.unique(corners[0][np.ptp(corners, axis=0) == 0], return_counts=True)
        if not 0 < len(solid) <= _MOST_SOLID_COLOURS:
            return cls()
        plain = brightness(_channels(solid)[..., None, None]).ravel()
        indices = _kept_apart(plain, counts)
        is_blended = len(np.unique(coded)) > _BLENDED_ABOVE * len(solid)
        return cls(solid, indices, is_blended) if is_blended or (indices != plain).any() else cls()

    def colours_of(self, frames: np.ndarray) -> np.ndarray:
        indices = brightness(frames)
        if not len(self.codes):
            return indices
        coded = _codes(frames)
        rows = self.codes.searchsorted(coded).clip(max=len(self.codes) - 1)
        rows[self.codes[rows] != coded] = _NOT_SOLID
        if self.is_blended:
            self._sharpen(rows, coded)
        return np.where(rows == _NOT_SOLID, indices, self.indices[rows])

    def _sharpen(self, rows: np.ndarray, coded: np.ndarray) -> None:
        """A pixel between solid colours goes to the most similar. A speck on one stays as it is."""
        blends = np.nonzero(rows == _NOT_SOLID)
        padded = np.pad(rows, ((0, 0), (1, 1), (1, 1)), constant_values=_NOT_SOLID)
        around = sliding_window_view(padded, (3, 3), axis=(1, 2))[blends].reshape(-1, 9)
        gaps = np.square(_channels(self.codes[around]) - _channels(coded[blends])[:, None]).sum(
            axis=2
        )
        nearest = around[np.arange(len(around)), np.where(around < 0, np.inf, gaps).argmin(axis=1)]
        is_between = ((around >= 0) & (around != nearest[:, None])).any(axis=1)
        rows[blends] = np.where(is_between, nearest, _NOT_SOLID)


def _channels(codes: np.ndarray) -> np.ndarray:
    return np.asarray(codes[..., None] >> [16, 8, 0] & 255)


def _kept_apart(plain: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of some colours with one brightness, the rarer ones get the nearest indices that are free."""
    indices = plain.copy()
    free = sorted(set(range(256)) - set(plain.tolist()))
    taken = set()
    for colour in np.argsort(-counts, kind="stable"):
        if plain[colour] in taken:
            indices[colour] = free.pop(np.abs(np.subtract(free, int(plain[colour]))).argmin())
        taken.add(plain[colour])
    return indices
