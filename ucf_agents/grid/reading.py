"""Reading frame after frame, and looking again only at the tiles that have changed."""

import functools
from typing import Any

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.lattice import Lattice, pixel_indices
from ucf_agents.grid.model import GridModel, GridState

_WORTH_IT_BELOW = 0.1  # the share of the pixels that changed


class FrameReader:
    """Gives what `GridModel.read` gives, always as a batch."""

    def __init__(self, model: GridModel) -> None:
        self._model = model
        self._last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def read(self, observations: Any) -> tuple[GridState, bool]:
        model = self._model
        frames, spaces, single = model.as_batch(observations)
        if not self._catch_up(frames, spaces):
            self._last = frames.copy(), *model.judge(model.lattice.tiles(frames, spaces))
        assert self._last
        tiles_at = functools.partial(self._tiles, frames, spaces)
        return model.state_of(*self._last[1:], tiles_at), single

    def maps_without_agent(self) -> dict[int, np.ndarray]:
        """By their rows in the last batch, the maps in which no tile looks like the agent."""
        assert self._last
        _, scores, kinds = self._last
        return {row: kinds[row] for row in np.flatnonzero(scores.max(axis=(1, 2)) < 0).tolist()}

    def _catch_up(self, frames: np.ndarray, spaces: Spaces) -> bool:
        if not self._last:
            return False
        (last, scores, kinds), lattice = self._last, self._model.lattice
        if (last.shape, last.dtype) != (frames.shape, frames.dtype):
            return False
        changed = np.flatnonzero(frames != last)
        if len(changed) > _WORTH_IT_BELOW * frames.size:
            return False
        last.ravel()[changed] = frames.ravel()[changed]
        which, pixels = np.divmod(changed, frames[0].size)
        cells = _cell_of_each_pixel(lattice, spaces)[pixels]
        which, cells = np.divmod(
            np.unique((which * scores[0].size + cells)[cells >= 0]), scores[0].size
        )
        at = (which, *np.divmod(cells, scores.shape[2]))
        scores[at], kinds[at] = self._model.judge(self._tiles(frames, spaces, *at))
        return True

    def _tiles(self, frames: np.ndarray, spaces: Spaces, *at: np.ndarray) -> np.ndarray:
        pixels = pixel_indices(self._model.lattice, spaces)[at[1:]]
        return frames.reshape(len(frames), -1)[at[0][:, None], pixels]


@functools.lru_cache(maxsize=8)
def _cell_of_each_pixel(lattice: Lattice, spaces: Spaces) -> np.ndarray:
    """It is −1 for a pixel that no tile samples."""
    indices, cells = pixel_indices(lattice, spaces), np.full(np.prod(spaces.shape), -1)
    cells[indices] = np.arange(indices[..., 0].size).reshape(*indices.shape[:2], 1)
    return cells
