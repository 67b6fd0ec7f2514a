"""What the figures share. They are plain matplotlib Figures, made without pyplot or a display."""

import io
from typing import Any

import numpy as np
import torch
from einops import rearrange
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ucf_agents.analysis.measures import as_array
from ucf_agents.core.latent import Latent
from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.layers import to_images, to_tensor
from ucf_agents.pretraining.representation import Representation

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#666666", "#000000")
PATH_COLOUR = "#c1121f"

_MOST_FRAMES = 24
_COLUMNS = 6


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows the figure through this, even if pyplot was never imported."""
        return as_png(self)


def as_png(figure: Figure, dpi: int = 100) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Author": "ucf-gym"})
    return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    figure = _Figure((width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def frame_panels(count: int, spaces: Spaces) -> tuple[Figure, list[Any]]:
    """A figure with a panel for each of some observations, and room for a title."""
    if not 1 <= count <= _MOST_FRAMES:
        raise ValueError(f"This picture takes 1 to {_MOST_FRAMES} observations, not {count}.")
    columns = min(count, _COLUMNS)
    rows = -(-count // columns)
    side = 2 if columns > 2 else 4.5
    height, width, _ = spaces.image
    figure = new_figure(side * columns, side * rows * np.clip(height / width, 1, 1.5) + 0.4)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def pixels(figure: Figure) -> np.ndarray:
    canvas: Any = figure.canvas
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def viewable(frames: np.ndarray, spaces: Spaces, stacked: int = 1) -> np.ndarray:
    """Observations as grey or RGB bytes. Of a stack of whole frames, the last one is shown.

    `stacked` is the number of frames in the channels, where the shape does not tell.
    """
    images = to_images(to_tensor(frames, torch.device("cpu")), spaces).clamp(0, 1).numpy()
    stacked = spaces.shape[0] if len(spaces.shape) == 4 else stacked
    images = rearrange(images, "n (frame channel) y x -> frame n y x channel", frame=stacked)[-1]
    if images.shape[3] not in (1, 3):
        images = _hue_for_each_channel(images)
    as_bytes = (255 * images).round().astype(np.uint8)
    return as_bytes[..., 0] if images.shape[3] == 1 else as_bytes


def _hue_for_each_channel(images: np.ndarray) -> np.ndarray:
    """Where all channels agree, as in the still parts of a grey stack, the hues add up to grey."""
    hues = colormaps["hsv"](np.linspace(0, 1, images.shape[3], endpoint=False))[:, :3]
    mixed = images @ (hues / hues.sum(axis=0).clip(1e-9))
    brightness = images.max(axis=3, keepdims=True)
    return np.asarray(mixed * brightness / mixed.max(axis=3, keepdims=True).clip(1e-9))


def show_image(axes: Any, image: Any, title: str = "", **style: Any) -> None:
    axes.imshow(np.squeeze(image), **{"cmap": "gray", "interpolation": "nearest"} | style)
    axes.set(xticks=[], yticks=[], title=title)


def plain_text(text: str) -> str:
    """Keep matplotlib from reading a name as mathematics, or as a hidden label."""
    text = text.encode(errors="replace").decode()  # a folder's name need not be UTF-8
    return "\u200b" * text.startswith("_") + text.replace("$", r"\$")


def predicted_moves(representation: Representation, latent: Latent) -> np.ndarray:
    """The predicted next latent, zc then zu, for each action: (actions, states, n)."""
    spaces = representation.spaces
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
