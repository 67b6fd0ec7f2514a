"""The figures of the (un)controllable features paper that belong to one world."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure
from ucf_agents.inspection.drawing import colour, joined, predicted_moves, strokes
from ucf_agents.inspection.panels import Scene
from ucf_agents.inspection.sketches import Sketch, sketch_rows
from ucf_agents.pretraining.representation import Representation
from ucf_agents.suite.presets import CATCHER, QUADRUPLE
from ucf_agents.suite.surveys import survey


def plot_all_states(representations: Representation | Mapping[str, Representation]) -> Figure:
    """Draw the quadruple maze's 119 states and their predicted moves in three dimensions.

    Several named representations, such as copies from `pretrain`'s callback, get a panel each.
    """
    named = representations if isinstance(representations, Mapping) else {"": representations}
    columns = min(len(named), 3)
    rows = -(-len(named) // columns)
    side = 4 if len(named) > 1 else 6
    figure = new_figure(side * columns, side * rows)
    for index, (title, representation) in enumerate(named.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, projection="3d")
        _draw_states(axes, representation)
        axes.set_title(title)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_catcher(representation: Representation) -> Figure:
    """Draw three states of Catcher. First only the ball moves, and then only the paddle."""
    return sketch_rows(catcher_sketches(representation))


def catcher_sketches(representation: Representation) -> list[Sketch]:
    env_config = representation.env_config
    env = gym.make(CATCHER, **(env_config.options if env_config else {}))
    sketches = []
    for paddle, ball in ((3, (2, 4)), (3, (9, 12)), (11, (9, 12))):
        env.reset(options={"state": {"paddle": paddle, "ball": ball}})
        sketches.append(Scene.of(representation, env).sketch())
    return sketches


def catcher_overview(representation: Representation, **_: Any) -> Figure:
    return plot_catcher(representation)


def quadruple_overview(representation: Representation, **_: Any) -> Figure | None:
    return plot_all_states(representation) if representation.sizes.latent == 3 else None


def _draw_states(axes: Any, representation: Representation) -> None:
    if representation.env_id != QUADRUPLE or representation.sizes.latent < 3:
        raise ValueError(f"This figure needs a latent of {QUADRUPLE} with 3 dimensions or more.")
    truth = survey(representation, {"distractors": 0})
    latent = representation.encode(truth.frames)
    size = representation.sizes.controllable
    shown = [0, 1, size if 2 <= size < representation.sizes.latent else 2]
    points = joined(latent)[:, shown]
    for ends in predicted_moves(representation, latent)[..., shown]:
        axes.plot(*strokes(points, ends), color="#999999", linewidth=0.8)
    for layout in range(4):
        own = points[truth.states["layout"] == layout]
        axes.scatter(*own.T, color=colour(layout), label=f"layout {layout}", depthshade=False)
    axes.set(xlabel="zc[0]", ylabel="zc[1]", zlabel="zu")
    axes.locator_params(nbins=4)
    axes.view_init(elev=9)
    axes.set_box_aspect(None, zoom=0.88)
