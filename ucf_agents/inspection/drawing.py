"""What the figures of latents and plans share."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.core.figures import new_figure
from ucf_agents.core.latent import Latent
from ucf_agents.core.spaces import Spaces
from ucf_agents.inspection.measures import as_array
from ucf_agents.pretraining.representation import Representation

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#666666", "#000000")
PATH_COLOUR = "#c1121f"
FORMATS = ("png", "pdf", "svg")

_MOST_FRAMES = 24
_COLUMNS = 6


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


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


def predicted_moves(representation: Representation, latent: Latent) -> np.ndarray:
    """The predicted next latent, zc then zu, for each action: (actions, states, n)."""
    spaces = representation.spaces
    inputs: np.ndarray = np.arange(spaces.actions)
    if spaces.is_continuous:  # each value at its two bounds, as `named_actions` lists them
        inputs = np.kron(np.eye(spaces.actions), [[-1], [1]])
    actions = spaces.from_inputs(inputs)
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
