"""The map that a grid planner has put together, with its plan on it."""

from typing import Any

import numpy as np
from einops import rearrange
from matplotlib import colormaps
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.grid.legend import symbol_picture
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.phrases import listed
from ucf_agents.grid.planner import GridPlan, GridPlanner
from ucf_agents.inspection.drawing import PATH_COLOUR
from ucf_agents.rules.form import OUTSIDE, WALK

BELIEF_FIGURE = (8.5, 5)

_UNSEEN_COLOUR = (225, 228, 235)
AGENT_COLOUR = "#e69f00"


def plot_belief(planner: GridPlanner, row: int = 0) -> Figure:
    """Draw what a planner knew when it last acted: the map, the agent, what it carries, its plan.

    Cells that it has not seen are pale. In a view that turns, up is where the agent first faced.
    `row` chooses one env of a batch.
    """
    if not isinstance(planner, GridPlanner):
        raise ValueError("plot_belief takes a GridPlanner that has acted.")
    figure = new_figure(5.5, 5.5)
    draw_belief(figure.subplots(), planner, row)
    return figure


def draw_belief(axes: Any, planner: GridPlanner, row: int = 0) -> None:
    belief, plan = planner.last(row)
    model = planner.model
    rows, columns = belief.symbols.shape
    picture = map_picture(model, belief.with_movers())
    names = model.symbol_names
    carried = listed([names[symbol] for symbol in belief.carried] or ["nothing"])
    title = f"{_in_words(plan)}\nit carries {carried}"
    if model.rulebook.capacities:  # the frame shows what it carries
        title = f"the map so far\n{_in_words(plan).replace('the goal', 'its next subgoal')}"
    show_image(axes, picture, plain_text(title), extent=(0, columns, rows, 0))
    # A square frame keeps the picture from jumping about as the map grows.
    seen = np.argwhere(belief.symbols)
    side = np.ptp(seen, axis=0).max() + 3
    top, left = (seen.min(axis=0) + seen.max(axis=0) + 1 - side) / 2
    axes.set(xlim=(left, left + side), ylim=(top + side, top))
    axes.set_facecolor(np.divide(_UNSEEN_COLOUR, 255))
    for part in np.split(
        plan.cells, np.flatnonzero(np.abs(np.diff(plan.cells, axis=0)).max(axis=1) > 2) + 1
    ):
        axes.plot(*part.T[::-1] + 0.5, color=PATH_COLOUR, lw=2)
    axes.plot(*plan.cells[-1, ::-1] + 0.5, "*", color=PATH_COLOUR, mec="white", ms=11)
    moves = model.rulebook.moves
    aiming = (moves.verbs == WALK) != bool(model.rulebook.capacities and moves.verbs.any())
    down, right = moves.aim_chances[belief.pose, aiming].mean(axis=0) @ moves.aims
    marker = (3, 0, np.degrees(np.arctan2(-right, -down))) if np.hypot(down, right) > 0.5 else "o"
    style = {"color": AGENT_COLOUR, "mec": "white", "ms": min(260 / side, 24)}
    axes.plot(belief.cell[1] + 0.5, belief.cell[0] + 0.5, marker=marker, **style)


def map_picture(model: GridModel, symbols: np.ndarray) -> np.ndarray:
    return np.asarray(rearrange(_tiles(model)[symbols], "row col y x c -> (row y) (col x) c"))


def _in_words(plan: GridPlan) -> str:
    if not plan.reachable:
        return "the search gave up" if plan.gave_up else "no way to the reward"
    aim = "to look further" if plan.is_looking else "to the goal"
    return f"{len(plan.actions):,} step{'s' * (len(plan.actions) != 1)} {aim}"


def _tiles(model: GridModel) -> np.ndarray:
    """The picture of each symbol, (symbols, side, side, 3). Byte codes get a colour each."""
    side = model.reader.lattice.samples
    count = model.rulebook.symbol_count
    tiles = np.zeros((count, side, side, 3), np.uint8)
    for symbol in range(count):
        picture = (
            symbol_picture(model.reader, symbol)
            if side > 1
            else colormaps["tab20"]([[symbol % 20]])
        )
        picture = np.atleast_3d(picture)[..., :3]
        tiles[symbol] = picture if picture.dtype == np.uint8 else 255 * picture.clip(0, 1)
    if side == 1:
        tiles[model.reader.tiles.floor] = 255
    tiles[OUTSIDE] = _UNSEEN_COLOUR
    return tiles
