"""Tracklets: blobs linked from frame to frame by nearest neighbours."""

from typing import NamedTuple, Self

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.latent import HEIGHT, WIDTH, boxes_of
from ucf_agents.things.seeing import LONGEST_MOVE, distance_between

_FADING = 0.97  # a step. A tracklet may slip from one sprite to another where they touch.
_MOST_GROWTH = 6  # of a box's area in a step. Past that, one blob has gone and another has come.


class Tracklets(NamedTuple):
    """The blobs of one colour in all the frames, as rows in the order of the frames."""

    blobs: np.ndarray
    frames: np.ndarray
    scroll: np.ndarray
    """How far the world moves across the view after each frame."""
    earlier: np.ndarray
    """The row of the same blob a step before, or −1."""
    later: np.ndarray

    @classmethod
    def of(
        cls, blobs: np.ndarray, frames: np.ndarray, steps: np.ndarray, scroll: np.ndarray
    ) -> Self:
        """A step goes from each of the frames `steps` to the next."""
        bounds = np.searchsorted(frames, steps[:, None] + np.arange(3))
        return cls(blobs, frames, scroll, *_links(blobs, bounds))

    def moves(self, in_steps: int) -> np.ndarray:
        """How far each blob moves against the world, in the step that starts so many from now.

        Only what both edges of its box do counts, so one that grows or is partly hidden stays put.
        """
        rows = np.arange(len(self.blobs))
        for _ in range(abs(in_steps)):
            rows = np.where(rows < 0, -1, (self.later if in_steps > 0 else self.earlier)[rows])
        after = np.where(rows < 0, -1, self.later[rows])
        scroll = self.scroll[self.frames[rows]]
        first, last = (edges[after] - edges[rows] - scroll for edges in boxes_of(self.blobs))
        both = np.median([first, last, np.zeros_like(first)], axis=0)
        return np.where(after[:, None] < 0, 0, both)

    def around(self, values: np.ndarray) -> np.ndarray:
        """For each blob, the fading sum of the values of its earlier and its later selves."""
        rows = np.arange(len(values))
        past = _fading_sums(values, self.earlier, rows)
        return past + _fading_sums(values, self.later, rows[::-1].copy())


@compiled()
def _links(blobs: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two blobs are linked if each is the one most like the other, and near in place and size."""
    earlier = np.full(len(blobs), -1)
    later = np.full(len(blobs), -1)
    for first, middle, end in bounds:
        for row in range(first, middle):
            match = _most_like(blobs, row, middle, end)
            if match >= 0 and _most_like(blobs, match, first, middle) == row:
                later[row] = match
                earlier[match] = row
    return earlier, later


@compiled()
def _most_like(blobs: np.ndarray, row: int, first: int, end: int) -> int:
    best = -1
    least = LONGEST_MOVE
    area = blobs[row, WIDTH] * blobs[row, HEIGHT]
    for other in range(first, end):
        distance = distance_between(blobs[row], blobs[other])
        growth = blobs[other, WIDTH] * blobs[other, HEIGHT] / area
        if distance < least and 1 / _MOST_GROWTH < growth < _MOST_GROWTH:
            best = other
            least = distance
    return best


@compiled()
def _fading_sums(values: np.ndarray, sources: np.ndarray, order: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values))
    for row in order:
        if sources[row] >= 0:
            sums[row] = _FADING * (sums[sources[row]] + values[sources[row]])
    return sums
