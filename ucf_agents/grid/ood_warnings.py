"""Out-of-distribution warnings: unknown tiles, another cell size, a step against the rules."""

import math

import numpy as np

from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.lattice import Lattice, pixel_indices
from ucf_agents.grid.seeing.reader import MAX_CELLS, Reader, View, as_levels, nearest

SURPRISE = (
    "A frame goes against the model's rules, so the planner plans again. If a new episode began, "
    "pass episode_start. If the action that it chose was taken, this env has rules that the model "
    "never saw: add the env to those of explore_grid."
)

_MOSTLY_STRANGE = (
    "Most tiles of the {what} look like none that the model saw. Use the same env and wrappers as "
    "for its data, or fit a model to frames like it."
)
_SCALES = (2, 3, 4, 1 / 2, 1 / 3, 1 / 4, 3 / 2, 2 / 3, 4 / 3, 3 / 4, 5 / 4, 5, 6, 8)
_MOST_STRANGE_FOR_A_NEW_TILE = 0.5


def gave_up(limit: int) -> str:
    return (
        f"The search gave up at its limit of {limit:,} changed maps, so there may be a way or not. "
        "Give GridPlanner a higher search_limit."
    )


def is_unread(view: View) -> bool:
    return view.is_blank or bool(view.is_strange.mean() > _MOST_STRANGE_FOR_A_NEW_TILE)


class Detector:
    def __init__(self, reader: Reader, what: str) -> None:
        """`what` names the frames in the messages."""
        self._reader = reader
        self._what = what
        self._better_cell_sizes: dict[tuple, float | None] = {}

    def about(self, view: View, frame: np.ndarray, is_start: bool = True) -> str | None:
        # Later in an episode, a status bar alone may show that the agent sleeps.
        if is_start and view.is_blank and view.carried is not None:
            return _MOSTLY_STRANGE.format(what=self._what)
        # An agent looks a little new when it stands on some tile for the first time.
        is_excused = view.agents > 0 and view.is_strange.item(view.cell)
        # In the dark the agent may not be made out, and the view tells where it is.
        is_found = view.agents == 1 or (view.carried is not None and not view.agents)
        if is_found and np.count_nonzero(view.is_strange) == is_excused:
            return None
        is_strange = view.is_strange.copy()
        is_strange[view.cell] &= not is_excused
        # Trying other sizes is slow, and frames with the same trouble get the same answer.
        trouble = (frame.shape, view.agents, round(float(is_strange.mean()), 1))
        if trouble not in self._better_cell_sizes:
            # A status bar has its places in the frame, so no other lattice can be tried.
            is_drawn = not self._reader.camera.pivot and view.carried is None
            self._better_cell_sizes[trouble] = (
                _better_cell_size(self._reader, frame) if is_drawn else None
            )
        if cell := self._better_cell_sizes[trouble]:
            return (
                f"The {self._what} seems to have cells of {cell:g} pixels, and the model reads "
                f"cells of {self._reader.lattice.cell:g}. Draw it at that size, or fit a model to "
                "frames like it."
            )
        return _trouble_in_words(view, is_strange, self._what)


def _trouble_in_words(view: View, is_strange: np.ndarray, what: str) -> str:
    if is_strange.mean() > _MOST_STRANGE_FOR_A_NEW_TILE:
        return _MOSTLY_STRANGE.format(what=what)
    if is_strange.any():
        row, column = np.argwhere(is_strange)[0]
        return (
            f"The {what} has tiles that the model never saw, the first at ({row}, {column}). It "
            "takes each for the most similar that it knows. Add a level with them to the envs of "
            "explore_grid, or pass their cells as avoid."
        )
    if view.agents:
        return (
            f"The {what} shows {view.agents} agents, and the model knows of one. It takes the one "
            f"at {view.cell}. Give it frames with one agent."
        )
    return (
        f"The {what} shows no agent. The planner can guess its cell only from the frame before. "
        "Give it frames that show the agent."
    )


def _better_cell_size(reader: Reader, frame: np.ndarray) -> float | None:
    """Another size of cell at which the frame has one agent and fits the known tiles far better."""
    spaces = reader.spaces_for(frame.shape)
    own = reader.lattice
    misfits = {}
    for scale in _SCALES:
        lattice = Lattice(
            own.cell * scale, own.top * scale, own.left * scale, own.aspect, own.inset * scale
        )
        cells = np.divide(spaces.image[:2], (lattice.cell, lattice.width))
        fills_the_frame = (own.top, own.left) != (0, 0) or np.allclose(cells, cells.round())
        if (
            fills_the_frame
            and lattice.cell >= 1
            and 1 < math.prod(lattice.grid(spaces)) <= MAX_CELLS
        ):
            agents, misfit = _read_with(reader, frame, spaces, lattice)
            misfits[lattice.cell] = misfit if agents == 1 else np.inf
    best = min(misfits, key=lambda cell: misfits[cell], default=None)
    _, own_misfit = _read_with(reader, frame, spaces, own)
    return best if best and misfits[best] <= own_misfit / 2 else None


def _read_with(
    reader: Reader, frame: np.ndarray, spaces: Spaces, lattice: Lattice
) -> tuple[int, float]:
    """The number of agents, and how far the tiles are from known ones, in levels."""
    tiles = frame.ravel()[pixel_indices(lattice, spaces, reader.lattice.samples)]
    scores = reader.tiles.classify(tiles, spaces).agent_scores
    agent_tile = tiles[np.unravel_index(scores.argmax(), scores.shape)]
    _, misfit = nearest(as_levels(agent_tile[None], spaces), reader.tiles.agent_tiles)
    return int((scores > 0).sum()), float(misfit[0] + reader.tiles.mean_misfit(tiles, spaces))
