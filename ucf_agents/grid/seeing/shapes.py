"""The shapes and colours of symbols: which look alike, and what to call each."""

from collections import Counter

import numpy as np

from ucf_agents.grid.seeing.palette import PaletteClassifier
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.rules.names import colour_name

_TILES_OF_KINDS = ("floor", "a wall", "the reward", "a deadly tile", "a costly tile")
_SAME_SHAPE_ABOVE = 0.95


def families_of(reader: Reader) -> list[list[int]]:
    """Symbols that differ in colour alone. For byte codes, those that differ in one number."""
    if not isinstance(reader.tiles, PaletteClassifier):
        return []
    tiles = _tiles(reader, reader.tiles)
    floor = tiles.pop(reader.tiles.floor)
    if floor.shape[1] == 1:
        # The number that has most values among tiles that are otherwise the same is the colour.
        codes = np.array([each.ravel() for each in tiles.values()]).reshape(-1, len(floor))
        without = [np.delete(codes, channel, axis=1) for channel in range(len(floor))]
        shapes = min(without, key=lambda rest: len(np.unique(rest, axis=0)))
        is_alike = (shapes[:, None] == shapes).all(axis=2)
    else:
        marks = np.array([_marks(each, floor) for each in tiles.values()]).reshape(
            -1, floor.shape[1]
        )
        # Plain squares say nothing by their shape.
        marks -= marks.mean(axis=1, keepdims=True)
        marks /= np.linalg.norm(marks, axis=1, keepdims=True).clip(0.1)
        is_alike = marks @ marks.T > _SAME_SHAPE_ABOVE
    families = {tuple(np.compress(row, list(tiles)).tolist()) for row in is_alike}
    return [list(family) for family in sorted(families) if len(family) > 1]


def symbol_names(reader: Reader) -> list[str]:
    """A tile is named by its colour and shape, and by its number where that is not enough."""
    edge = "an unseen cell" if reader.camera.follows else "the edge"
    if not isinstance(reader.tiles, PaletteClassifier):
        return [edge, *_TILES_OF_KINDS]
    tiles = _tiles(reader, reader.tiles)
    floor = tiles[reader.tiles.floor]
    names = {symbol: _name(tile, floor, reader.lattice.samples) for symbol, tile in tiles.items()}
    names[reader.tiles.floor] = "floor"
    if bar := reader.tiles.bar:
        for number, symbol in enumerate(list(tiles)[-len(bar.cells) :], start=1):
            icon = tiles[symbol]
            weights = np.linalg.norm(icon - icon.min(axis=1, keepdims=True), axis=0)
            names[symbol] = f"{colour_name(np.average(icon, 1, weights + 1e-9))} count {number}"
    counts = Counter(names.values())
    return [edge, *(name + f" {n}" * (counts[name] > 1) for n, name in names.items())]


def _tiles(reader: Reader, classifier: PaletteClassifier) -> dict[int, np.ndarray]:
    """The pixels of each symbol, (channels, pixels)."""
    channels = reader.spaces.image[2]
    symbols = range(1, classifier.symbol_count)
    return {symbol: classifier.symbol_tile(symbol).reshape(channels, -1) for symbol in symbols}


def _marks(tile: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """How much each pixel stands out from the floor, from 0 to 1."""
    sizes = np.linalg.norm(tile - floor, axis=0)
    return np.asarray(sizes / max(sizes.max(), 1e-6))


def _name(tile: np.ndarray, floor: np.ndarray, side: int) -> str:
    if side == 1 and (tile.max() < 32 or len(tile) != 3):
        scale = 255 if set(tile.ravel()) <= {0, 255} else 1
        return "code " + "-".join(f"{value / scale:g}" for value in tile.ravel())
    marks = _marks(tile, floor)
    is_marked = (marks > 0.35).reshape(side, side)
    middle = is_marked[side // 3 : side - side // 3, side // 3 : side - side // 3]
    rows, columns = (is_marked.any(axis=axis).mean() for axis in (1, 0))
    if is_marked.mean() > 0.7 and middle.mean() > 0.5:
        shape = "square"
    elif min(rows, columns) < 0.65 * max(rows, columns):
        shape = "bar" if middle.any() else "stripe"
    elif middle.all():
        box = marks.reshape(side, side)[np.ix_(is_marked.any(axis=1), is_marked.any(axis=0))]
        shape = "block" if box.min() > 0.97 else "dot"
    else:
        shape = "frame" if min(rows, columns) > 0.85 else "figure"
    return f"{colour_name(np.average(tile, axis=1, weights=marks**4 + 1e-9))} {shape}"
