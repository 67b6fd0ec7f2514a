"""The step that a grid model got wrong, as a picture."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.grid.model import GridModel
from ucf_agents.inspection.belief_figures import AGENT_COLOUR, map_picture

_CAPTION_WIDTH = 90


def plot_mistake(model: GridModel) -> Figure:
    """Draw a step that made a grid model fail its checks: the map before and after, as it was read.

    The agent is the orange dot. The title says what the rules expected.
    """
    if not isinstance(model, GridModel) or model.mistake is None:
        raise ValueError("plot_mistake takes a grid model whose checks found a wrong step.")
    before, after, cell, next_cell, words = model.mistake
    figure = new_figure(8, 4.8)
    figure.suptitle(plain_text(textwrap.fill(words, _CAPTION_WIDTH)), fontsize=10)
    panels = zip(figure.subplots(1, 2), (before, after), (cell, next_cell), strict=True)
    for title, (axes, symbols, (row, column)) in zip(("before", "after"), panels, strict=True):
        rows, columns = symbols.shape
        show_image(axes, map_picture(model, symbols), title, extent=(0, columns, rows, 0))
        seen = np.argwhere(symbols).reshape(-1, 2).tolist()
        (top, left), (bottom, right) = (
            each([*seen, [row, column]], 0) for each in (np.min, np.max)
        )
        axes.set(xlim=(left, right + 1), ylim=(bottom + 1, top))
        axes.plot(column + 0.5, row + 0.5, "o", color=AGENT_COLOUR, mec="white", ms=12)
    return figure
