"""An observation and its latent as plain arrays, which can be drawn without the model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.inspection.drawing import PATH_COLOUR, colour, first_plane, strokes


class Sketch(NamedTuple):
    actions: Sequence[str]
    places: np.ndarray
    """The zc of other places that the agent could be in, (places, n)."""
    moves: np.ndarray
    """Where each action is predicted to lead from each, (actions, places, n)."""
    here: np.ndarray
    """The observation's own zc."""
    zu: np.ndarray
    largest: float
    """The size of the largest value in any of those latents."""
    image: np.ndarray

    def draw_controllable(self, axes: Any, path: np.ndarray | None = None) -> None:
        size = self.here.size
        points = first_plane(self.places, size)
        moves = first_plane(self.moves, size)
        for index, (name, ends) in enumerate(zip(self.actions, moves, strict=True)):
            # Less than half of each move, so that opposite moves do not cover each other.
            tips = points + 0.42 * (ends - points)
            axes.plot(*strokes(points, tips), color=colour(index), lw=2, label=plain_text(name))
        axes.scatter(*points.T, color="#555555", s=12, zorder=3)
        if path is not None:
            axes.plot(*first_plane(path, size).T, "o-", color=PATH_COLOUR, ms=5, zorder=4)
        axes.scatter(*first_plane(self.here, size), color="black", s=90, zorder=5)
        axes.set(title="zc and predicted moves", xlabel="", box_aspect=1)
        axes.set_aspect("equal", adjustable="datalim")
        axes.yaxis.set_inverted(True)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=5)
        if len(self.actions) <= 8:
            below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.07), "frameon": False}
            axes.legend(ncols=4, fontsize=8, handlelength=1, columnspacing=1, **below)

    def draw_uncontrollable(self, axes: Any) -> None:
        zu = self.zu
        if zu.ndim == 2:
            show_image(axes, zu, "zu", cmap="viridis")
            return
        values = zu if zu.size else self.here
        axes.bar(range(len(values)), values, color=colour(0))
        limit = 1.1 * max(float(self.largest), 1e-6)
        axes.set(title="zu" if zu.size else "whole latent", ylim=(-limit, limit), box_aspect=1)
        axes.set(xticks=range(len(values))[:: len(values) // 8 + 1], xlim=(-1, len(values)))

    def draw_observation(self, axes: Any) -> None:
        show_image(axes, self.image, "observation", vmin=0, vmax=255)


def sketch_rows(sketches: Sequence[Sketch], paths: Sequence[np.ndarray] = ()) -> Figure:
    figure = new_figure(10, 4 * len(sketches))
    for index, row in enumerate(figure.subplots(len(sketches), 3, squeeze=False)):
        sketches[index].draw_controllable(row[0], paths[index] if paths else None)
        sketches[index].draw_uncontrollable(row[1])
        sketches[index].draw_observation(row[2])
    return figure
