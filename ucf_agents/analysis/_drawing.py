"""What the figures share. They are plain matplotlib Figures, made without pyplot or a display."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ucf_agents.analysis._measures import as_array
from ucf_agents.pretraining._representation import Latent, Representation

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#666666", "#000000")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def new_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def pixels(figure: Figure) -> np.ndarray:
    canvas: Any = figure.canvas
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def show_image(axes: Any, image: Any, title: str = "", **style: Any) -> None:
    axes.imshow(np.squeeze(image), **{"cmap": "gray", "interpolation": "nearest"} | style)
    axes.set(xticks=[], yticks=[], title=title)


def plain_text(text: str) -> str:
    """Keep matplotlib from reading a name as mathematics, or as a hidden label."""
    return "\u200b" * text.startswith("_") + text.replace("$", r"\$")


def predicted_moves(representation: Representation, latent: Latent) -> np.ndarray:
    """The predicted next latent, zc then zu, for each action: (actions, states, n)."""
    spaces = representation._spaces
    actions = range(spaces.first_action, spaces.first_action + spaces.actions)
    return np.stack([joined(representation.predict(latent, action)) for action in actions])


def strokes(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Separate segments as the coordinates of one line, which breaks at each NaN."""
    return (
        np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1).reshape(-1, ends.shape[1]).T
    )


def joined(latent: Latent) -> np.ndarray:
    return np.concatenate([as_array(part) for part in latent], axis=-1)


def first_plane(values: np.ndarray, size: int) -> np.ndarray:
    """The first two of the `size` dimensions of zc. A single one is drawn on a line."""
    return values[..., :2] if size > 1 else np.stack([values[..., 0], 0 * values[..., 0]], axis=-1)
