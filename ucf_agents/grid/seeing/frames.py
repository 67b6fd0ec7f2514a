"""Reading frame after frame, and looking again only at the tiles that have changed."""

import functools
from typing import Any

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.lattice import Lattice, pixel_indices
from ucf_agents.grid.seeing.reader import Classification, Reader, View

_WORTH_IT_BELOW = 0.1  # the share of the pixels that changed


class FrameReader:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._frames = np.empty(0)
        self._classified: Classification | None = None

    def read(self, observations: Any) -> tuple[list[View], bool]:
        """The view of each observation, and whether a single one was given."""
        frames, spaces, single = self._reader.as_batch(observations)
        if self._classified is None or not self._catch_up(self._classified, frames, spaces):
            self._frames = frames.copy()
            self._classified = self._reader.classify(frames, spaces)
        return self._reader.views(self._classified), single

    def _catch_up(self, classified: Classification, frames: np.ndarray, spaces: Spaces) -> bool:
        if (self._frames.shape, self._frames.dtype) != (frames.shape, frames.dtype):
            return False
        if not self._reader.tiles.reads_tiles_alone:
            return False
        changed = np.flatnonzero(frames != self._frames)
        if len(changed) > _WORTH_IT_BELOW * frames.size:
            return False
        self._frames.ravel()[changed] = frames.ravel()[changed]

        lattice = self._reader.lattice
        frame_numbers, pixels = np.divmod(changed, np.prod(spaces.shape))
        cells = _cell_of_each_pixel(lattice, spaces)[pixels]
        tile_numbers = frame_numbers * np.prod(classified.symbols.shape[1:]) + cells
        stale = np.unravel_index(np.unique(tile_numbers[cells >= 0]), classified.symbols.shape)
        stale_frames, rows, columns = stale
        flat = frames.reshape(len(frames), np.prod(spaces.shape))
        tiles = flat[stale_frames[:, None], pixel_indices(lattice, spaces)[rows, columns]]
        for kept, fresh in zip(classified, self._reader.tiles.classify(tiles, spaces), strict=True):
            if kept is not None:
                kept[stale] = fresh
        return True


@functools.lru_cache(maxsize=8)
def _cell_of_each_pixel(lattice: Lattice, spaces: Spaces) -> np.ndarray:
    """It is −1 for a pixel that no tile samples."""
    indices = pixel_indices(lattice, spaces)
    rows, columns, _ = indices.shape
    cells = np.full(np.prod(spaces.shape), -1)
    cells[indices] = np.arange(rows * columns).reshape(rows, columns, 1)
    return cells
