"""Reading a frame as a view: a symbol for each tile, and the agent's cell and pose."""

import dataclasses
import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.lattice import Lattice

MAX_CELLS = 514 * 514  # the largest Moving AI maps, with a border
NO_TILE = 255
"""The prototype of a cell that cannot be read, or that only pads a small frame."""

_A_LITTLE = 1e-3

Cell = tuple[int, int]


class Classification(NamedTuple):
    """What some tiles show. Each array has the tiles' own leading axes."""

    symbols: np.ndarray
    agent_scores: np.ndarray
    """Above zero where a tile looks like the agent."""
    agent_prototypes: np.ndarray
    """Which of the agent's prototypes a tile would be."""
    misfits: np.ndarray
    """Above 1 where a tile looks like none that was seen."""
    counts: np.ndarray | None = None
    """What the status bar of each frame shows, if there is one."""


class TileClassifier(Protocol):
    """Nothing that it learned in a small world depends on where a tile lay there."""

    @property
    def error_rate(self) -> float:
        """The share of a symbol's tiles that it may misread."""

    @property
    def reads_tiles_alone(self) -> bool:
        """If not, it must be given whole frames."""

    @property
    def floor(self) -> int: ...

    @property
    def symbol_count(self) -> int: ...

    @property
    def agent_tiles(self) -> np.ndarray:
        """The agent's prototypes, (prototypes, values), in levels from 0 to 255."""

    def classify(self, tiles: np.ndarray, spaces: Spaces) -> Classification: ...

    def mean_misfit(self, tiles: np.ndarray, spaces: Spaces) -> float:
        """How far the tiles are from known ones, in levels, as far as it can tell."""

    def to_tree(self) -> dict[str, Any]: ...


class Camera(NamedTuple):
    follows: bool = False
    """Whether the view moves with the agent."""
    turns: bool = False
    """Whether it turns with the agent too. The agent's pose is then its heading."""
    pivot: Cell | None = None
    """The agent's cell in every view, if the agent is not known by its prototypes."""
    fog: tuple[int, int] = (0, 0)
    """The symbol of fog of war, and the squared distance within which it is a tile like others."""


class View(NamedTuple):
    """One frame as it was read, and how sure that is."""

    symbols: np.ndarray
    """(rows, columns). The agent's own cell has a guess at what it stands on."""
    cell: Cell
    pose: int
    agents: int
    """How many tiles look like the agent."""
    is_strange: np.ndarray
    """(rows, columns): the tiles that look like none that was seen."""
    carried: tuple[int, ...] | None = None
    """What a status bar shows, as the symbol of each count so many times."""

    @property
    def is_blank(self) -> bool:
        return not self.symbols.any()


@dataclasses.dataclass(frozen=True, eq=False)
class Reader:
    spaces: Spaces
    lattice: Lattice
    tiles: TileClassifier
    prototype_poses: np.ndarray
    """The pose that each of the agent's prototypes shows."""
    prototype_grounds: np.ndarray
    """The symbol that the agent most often stands on when it has each prototype."""
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The rows and columns that are not map: at the top, the bottom, the left and the right."""
    camera: Camera = Camera()  # noqa: RUF009 (it is a tuple)

    def spaces_for(self, shape: tuple[int, ...]) -> Spaces:
        own = self.spaces
        order: Any = "first" if own.channels_first else "last"
        spaces = dataclasses.replace(own, shape=shape, channels=order)
        if len(shape) != len(own.shape) or spaces.image[2] != own.image[2]:
            raise ValueError(
                f"The model was fitted on observations of shape {own.shape}. It takes other "
                f"heights and widths, but not shape {shape}. Use the same wrappers as for its data."
            )
        if self.camera.pivot and shape != own.shape:
            raise ValueError(
                f"The model's view moves with the agent and has shape {own.shape}, not {shape}. "
                "Use the same size of view and the same wrappers as for its data."
            )
        if getattr(self.tiles, "bar", None) and self.lattice.grid(spaces) != self.lattice.grid(own):
            raise ValueError(
                f"The model reads a status bar in frames of shape {own.shape}, not {shape}. Use "
                "the same size and wrappers as for its data, or fit a model to frames like these."
            )
        if not 1 <= math.prod(self.lattice.grid(spaces)) <= MAX_CELLS:
            raise ValueError(
                f"An image must have 1 to {MAX_CELLS:,} cells of {self.lattice.cell:.3g} pixels, "
                f"and one of shape {shape} does not."
            )
        return spaces

    def as_batch(self, observations: Any) -> tuple[np.ndarray, Spaces, bool]:
        """The frames, their spaces, and whether a single one was given."""
        array = as_numpy(observations)
        spaces = self.spaces_for(array.shape[-len(self.spaces.shape) :])
        frames, single = spaces.as_batch(array)
        return np.ascontiguousarray(frames), spaces, single

    def classify(self, frames: np.ndarray, spaces: Spaces) -> Classification:
        return self.tiles.classify(self.lattice.tiles(frames, spaces), spaces)

    def views(self, classified: Classification) -> list[View]:
        """The views in some frames, from the judgement of their tiles."""
        count, rows, columns = classified.symbols.shape
        is_map = inside_margins((rows, columns), self.margins)
        scores = np.where(is_map, classified.agent_scores, -np.inf)
        if self.camera.follows:  # an agent that cannot be made out is taken to be in the middle
            scores[:, *np.argwhere(is_map)[is_map.sum() // 2]] += _A_LITTLE
        if self.camera.pivot:
            scores[:] = -np.inf
            scores[:, *self.camera.pivot] = 1
        scores = scores.reshape(count, rows * columns)
        agent_rows, agent_columns = np.divmod(scores.argmax(axis=1), columns)
        at_agent = (np.arange(count), agent_rows, agent_columns)
        prototypes = classified.agent_prototypes[at_agent] * (not self.camera.pivot)
        agents = (scores > 0).sum(axis=1)
        symbols = classified.symbols * is_map
        symbols[at_agent] = np.where(agents, self.prototype_grounds[prototypes], symbols[at_agent])
        cells = zip(agent_rows.tolist(), agent_columns.tolist(), strict=True)
        poses = self.prototype_poses[prototypes].tolist()
        is_strange = (classified.misfits > 1) & is_map
        views = list(map(View, symbols, cells, poses, agents.tolist(), is_strange))
        if classified.counts is None:
            return views
        counted = np.arange(self.tiles.symbol_count)[-classified.counts.shape[1] :]
        carried = (tuple(counted.repeat(each).tolist()) for each in classified.counts)
        return [view._replace(carried=own) for view, own in zip(views, carried, strict=True)]


def inside_margins(grid: tuple[int, ...], margins: tuple[int, ...]) -> np.ndarray:
    top, bottom, left, right = margins
    is_map = np.zeros(grid, bool)
    is_map[top : grid[0] - bottom, left : grid[1] - right] = True
    return is_map


def as_levels(tiles: np.ndarray, spaces: Spaces) -> np.ndarray:
    """Tiles of any type as floats from 0 to 255."""
    levels = tiles.astype(np.float32)
    if (spaces.black, spaces.white) == (0, 255):
        return levels
    return (levels - spaces.black) * (255 / (spaces.white - spaces.black))


def nearest(tiles: np.ndarray, prototypes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest prototype of each tile, and the root mean squared difference."""
    centred = prototypes - 128  # small numbers keep the products exact
    similarity = (tiles - 128) @ centred.T - np.square(centred).sum(axis=1) / 2
    chosen = similarity.argmax(axis=-1)
    differences = tiles - prototypes[chosen]
    squares = np.einsum("...v,...v->...", differences, differences)
    return chosen, np.sqrt(squares / prototypes.shape[1])


def checked_cells(name: str, given: Any, grid: tuple[int, ...]) -> tuple[Cell, ...]:
    cells = np.atleast_2d(given)
    if not cells.size:
        return ()
    if cells.dtype.kind not in "iu" or cells.shape[1:] != (2,):
        raise ValueError(f"Each cell of {name} must be a (row, column) of integers.")
    for row, column in cells[((cells < 0) | (cells >= grid)).any(axis=1)]:
        raise ValueError(f"({row}, {column}) in {name} is outside the {grid[0]}×{grid[1]} cells.")
    return tuple((row, column) for row, column in cells.tolist())
