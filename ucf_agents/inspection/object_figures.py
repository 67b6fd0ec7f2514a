"""An arcade game with the path that an object model predicts for each object."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.networks.viewing import viewable
from ucf_agents.objects.planner import ObjectPlanner

OBJECT_FIGURE = (4.4, 5.2)

_COLOURS = {"controllable": "#ff28c8", "exogenous": "#00c8e6"}


def plot_object_plan(planner: ObjectPlanner, observation: Any) -> Figure:
    """Draw the observation that the planner has just acted on, with each object's imagined path."""
    figure = new_figure(*OBJECT_FIGURE)
    draw_object_plan(figure.subplots(), planner, observation)
    return figure


def draw_object_plan(axes: Any, planner: ObjectPlanner, observation: Any) -> None:
    model = planner.model
    [image] = viewable(np.asarray(observation)[None], model.spaces, model.detector.layout.frames)
    rows, columns = model.frame
    show_image(axes, image, extent=(0, columns, rows, 0))
    kinds = dict(zip(_COLOURS, (model.controllable, model.exogenous), strict=True))
    for name, boxes in planner.imagined_paths():
        colour = _COLOURS["controllable" if name in model.controllable else "exogenous"]
        top, left, height, width = boxes[0]
        axes.add_patch(Rectangle((left, top), width, height, fill=False, color=colour, lw=1.5))
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        axes.plot(centres[:, 1], centres[:, 0], ".", color=colour, markersize=3)
    title = f"imagined paths, {planner.config.horizon_in(planner.model.frame)} steps ahead"
    axes.set(xlim=(0, columns), ylim=(rows, 0), title=title)
    handles = [
        Line2D([], [], color=_COLOURS[part], label=plain_text(f"{part}: {', '.join(own)}"[:60]))
        for part, own in kinds.items()
        if own
    ]
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)
