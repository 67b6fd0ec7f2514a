"""How a latent of things is laid out.

zc is the player, as one thing. zu is a row of slots with a thing in each, and then a coarse map of
what stands still. Lengths are in halves of the image, so a place runs from −1 to 1.
"""

from typing import Any, NamedTuple

X, Y, WIDTH, HEIGHT, SPEED_X, SPEED_Y, LEAN_X, LEAN_Y, PRESENT = range(9)
"""The fields of a thing. Its place is its centre of mass, and its lean is how far that lies from
the middle of its box, which tells where it faces or which arm is out."""
FIELDS = 9
MAP_SIDE = 18
MAP_CELLS = MAP_SIDE**2


class Parts(NamedTuple):
    """Views into a batch of latents, as arrays or as tensors."""

    player: Any
    """(batch, fields)"""
    things: Any
    """(batch, slots, fields)"""
    still: Any
    """(batch, rows, columns)"""


def parts_of(latents: Any) -> Parts:
    count = len(latents)
    slots = (latents.shape[1] - MAP_CELLS) // FIELDS - 1
    things = latents[:, FIELDS:-MAP_CELLS].reshape(count, slots, FIELDS)
    still = latents[:, -MAP_CELLS:].reshape(count, MAP_SIDE, MAP_SIDE)
    return Parts(latents[:, :FIELDS], things, still)


def boxes_of(things: Any) -> tuple[Any, Any]:
    """The top left and the bottom right corner of each thing, as (x, y)."""
    middles = things[..., [X, Y]] - things[..., [LEAN_X, LEAN_Y]]
    halves = things[..., [WIDTH, HEIGHT]] / 2
    return middles - halves, middles + halves
