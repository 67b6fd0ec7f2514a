"""How a latent of objects is laid out.

zc is the player, as one object. zu is a row of slots with an object in each, and then a coarse map
of what stands still. Lengths are in halves of the image, so a place runs from −1 to 1.
"""

from typing import Any, NamedTuple

import numpy as np

X, Y, WIDTH, HEIGHT, SPEED_X, SPEED_Y, CENTROID_X, CENTROID_Y, PRESENT = range(9)
"""The fields of an object. Its place is its centre of mass, and its lean is how far that lies from
the middle of its box, which tells where it faces or which arm is out."""
FIELDS = 9
MAP_SIDE = 18
MAP_CELLS = MAP_SIDE**2


class Parts(NamedTuple):
    """Views into a batch of latents, as arrays or as tensors."""

    player: Any
    """(batch, fields)"""
    objects: Any
    """(batch, slots, fields)"""
    still: Any
    """(batch, rows, columns)"""


def parts_of(latents: Any) -> Parts:
    count = len(latents)
    slots = (latents.shape[1] - MAP_CELLS) // FIELDS - 1
    objects = latents[:, FIELDS:-MAP_CELLS].reshape(count, slots, FIELDS)
    still = latents[:, -MAP_CELLS:].reshape(count, MAP_SIDE, MAP_SIDE)
    return Parts(latents[:, :FIELDS], objects, still)


def boxes_of(objects: Any) -> tuple[Any, Any]:
    """The top left and the bottom right corner of each object, as (x, y)."""
    middles = objects[..., [X, Y]] - objects[..., [CENTROID_X, CENTROID_Y]]
    halves = objects[..., [WIDTH, HEIGHT]] / 2
    return middles - halves, middles + halves


def pixel_boxes(objects: np.ndarray, frame: tuple[int, ...]) -> np.ndarray:
    """The (top, left, height, width) of each object, in a frame of so many rows and columns."""
    starts, ends = ((each[:, ::-1] + 1) / 2 * frame for each in boxes_of(objects))
    return np.asarray(np.rint(np.hstack([starts, ends - starts])))
