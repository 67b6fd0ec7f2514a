"""The pixels of a maze: its tiles, and fast ways to lay them."""

from functools import cache

import numpy as np

from ucf_envs.world import Envs, sprite

TILE = 6
FLOOR, WALL, KEY = range(3)

_WIDEST_TABLE = 8
# One pixel row of a tile as a single item, which NumPy moves far faster than six bytes.
_TILE_ROW = np.dtype((np.void, TILE))


def _tile(brightness: int, *rows: str) -> np.ndarray:
    return sprite(brightness, *rows).view(_TILE_ROW)[:, 0]


AGENT = _tile(255, "..##..", ".####.", "######", "######", ".####.", "..##..")
DISTRACTOR = _tile(190, "##..##", "##..##", "..##..", "..##..", "##..##", "##..##")
_STILL = np.stack(
    [
        _tile(0, *["......"] * TILE),
        _tile(110, *["######"] * TILE),
        _tile(200, "......", "###...", "#.####", "###.#.", "....#.", "......"),
    ]
)


def pack(kinds: np.ndarray) -> np.ndarray:
    """Grids of FLOOR, WALL and KEY in the form that `unpack` draws fastest.

    A narrow maze becomes one number for each row, an index into a table of every possible row.
    The table stays in the CPU's cache at any batch size, which stored frames do not.
    """
    size = kinds.shape[-1]
    if size > _WIDEST_TABLE:
        return _draw_rows(kinds)
    return kinds @ len(_STILL) ** np.arange(size)[::-1]


def unpack(packed: np.ndarray) -> np.ndarray:
    count, size = packed.shape[:2]
    rows = packed.copy() if size > _WIDEST_TABLE else _every_row(size).take(packed, axis=0)
    return rows.reshape(count, size * TILE, size * TILE)


def stamp(frames: np.ndarray, envs: Envs, cells: np.ndarray, tile: np.ndarray) -> None:
    size = frames.shape[-1] // TILE
    tiles = frames.view(_TILE_ROW).reshape(-1, size, TILE, size)
    tiles[envs, cells[envs, 0], :, cells[envs, 1]] = tile


@cache
def _every_row(size: int) -> np.ndarray:
    return _draw_rows(np.indices([len(_STILL)] * size).reshape(size, -1).T)


def _draw_rows(kinds: np.ndarray) -> np.ndarray:
    """(..., size) tile kinds as (..., TILE, size * TILE) pixels."""
    return _STILL.take(kinds, axis=0).swapaxes(-1, -2).copy().view(np.uint8)
