"""Drawing a belief as a frame, which is the reverse of reading one."""

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.seeing.lattice import as_images
from ucf_agents.grid.seeing.palette import PaletteClassifier
from ucf_agents.grid.seeing.reader import Reader, as_levels
from ucf_agents.rules.form import OUTSIDE


class Painter:
    """Paints the frames of one episode over its first, so what is not map stays as it was."""

    def __init__(self, reader: Reader, first_frame: np.ndarray, first_belief: Belief) -> None:
        self._reader = reader
        self._spaces = reader.spaces_for(first_frame.shape)
        self._first_frame = first_frame
        self._first_belief = first_belief
        lattice = reader.lattice
        first_tiles = as_levels(lattice.tiles(first_frame[None], self._spaces)[0], self._spaces)
        self._tiles = np.zeros((reader.tiles.symbol_count, first_tiles.shape[2]), np.float32)
        if isinstance(reader.tiles, PaletteClassifier):
            for symbol in range(OUTSIDE + 1, len(self._tiles)):
                self._tiles[symbol] = reader.tiles.symbol_tile(symbol)
        else:  # a network keeps no pictures, so each symbol gets one of its tiles in the frame
            is_shown = np.ones(first_belief.symbols.shape, bool)
            is_shown[first_belief.cell] = False
            self._tiles[first_belief.symbols[is_shown]] = first_tiles[is_shown]

    def frame(self, belief: Belief) -> np.ndarray:
        frame = self._first_frame.copy()
        images = as_images(frame[None], self._spaces)[0].copy()
        symbols = belief.with_movers()
        has_changed = symbols != self._first_belief.with_movers()
        has_changed[self._first_belief.cell] = True
        for row, column in np.argwhere(has_changed).tolist():
            self._paint(images, row, column, self._tiles[symbols[row, column]])
        self._paint(images, *belief.cell, self._agent_tile(belief))
        places = as_images(np.arange(frame.size).reshape(1, *frame.shape), self._spaces)[0]
        np.put(frame, places, images)
        return frame

    def _agent_tile(self, belief: Belief) -> np.ndarray:
        has_pose = self._reader.prototype_poses == belief.pose
        has_ground = self._reader.prototype_grounds == belief.symbols[belief.cell]
        prototype = (2 * has_pose + has_ground).argmax()
        return np.asarray(self._reader.tiles.agent_tiles[prototype])

    def _paint(self, images: np.ndarray, row: int, column: int, tile: np.ndarray) -> None:
        lattice = self._reader.lattice
        side = lattice.samples
        pixels = []
        samples = []
        axes = ((row, lattice.top, lattice.cell, 1), (column, lattice.left, lattice.width, 2))
        for cell, start, size, length in axes:
            edges = np.ceil(start + size * np.array([cell, cell + 1]) - 0.5)
            edges += (lattice.inset, -lattice.inset)
            inside = np.arange(*edges.clip(0, images.shape[length]).astype(int))
            pixels.append(inside)
            samples.append(((np.arange(len(inside)) + 0.5) * side / len(inside)).astype(int))
        spaces = self._spaces
        values = spaces.black + tile.reshape(-1, side, side) * (spaces.white - spaces.black) / 255
        values = values.round().clip(0, 255) if images.dtype == np.uint8 else values
        images[:, pixels[0][:, None], pixels[1]] = values[:, samples[0][:, None], samples[1]]
