"""Frames with a box on each object that the method "things" has found."""

from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from ucf_agents.core.figures import show_image
from ucf_agents.networks.viewing import viewable
from ucf_agents.things.encoder import ObjectEncoder
from ucf_agents.things.latent import PRESENT, SPEED_X, SPEED_Y, X, Y, boxes_of, parts_of
from ucf_agents.things.seeing import ANY_KIND

_PLAYER_COLOUR = "#ff28c8"
_ANY_KIND_COLOUR = "#ffffff"
_KIND_COLOURS = ("#00e5ff", "#ffd600", "#00e676", "#ff6d00", "#8c9eff", "#c6ff00")
_STEPS_OF_A_TAIL = 3
_MARGIN = 0.015  # so that a box does not hide a small object
_WHOLE_IMAGE = (-1, 1, 1, -1)


def draw_objects(axes: Any, encoder: ObjectEncoder, frame: np.ndarray) -> None:
    height, width, _ = encoder.spaces.image
    [image] = viewable(frame[None], encoder.spaces, encoder.layout.frames)
    placing: Any = {"extent": _WHOLE_IMAGE, "aspect": height / width, "vmin": 0}
    show_image(axes, image, vmax=max(image.max(), 1), **placing)
    [player], [objects], [still] = parts_of(encoder.of_frames(frame[None]).numpy())
    axes.imshow(still != 0, cmap="winter_r", alpha=0.25 * (still != 0), vmax=1, **placing)
    for sprite, kind in zip(objects, encoder.appearance.slot_kinds, strict=True):
        of_kind = _KIND_COLOURS[(kind - 1) % len(_KIND_COLOURS)]
        _draw_obj(axes, sprite, _ANY_KIND_COLOUR if kind == ANY_KIND else of_kind)
    _draw_obj(axes, player, _PLAYER_COLOUR)
    axes.set(xlim=(-1, 1), ylim=(1, -1))


def _draw_obj(axes: Any, sprite: np.ndarray, colour: str) -> None:
    if not sprite[PRESENT]:
        return
    corner, far_corner = boxes_of(sprite)
    width, height = far_corner - corner + 2 * _MARGIN
    axes.add_patch(Rectangle(corner - _MARGIN, width, height, fill=False, color=colour, lw=1.5))
    later = sprite[[X, Y]] + _STEPS_OF_A_TAIL * sprite[[SPEED_X, SPEED_Y]]
    axes.plot([sprite[X], later[0]], [sprite[Y], later[1]], color=colour, lw=1.2)
