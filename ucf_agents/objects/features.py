"""The value of each feature and of each term of a move. Learning and planning share this code."""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import inlined
from ucf_agents.objects.form import ABSENT, Does, Feature
from ucf_agents.objects.state import (
    AGE,
    CHANGE,
    KIND,
    MOVE,
    NEXT,
    PERIOD,
    PLACE,
    SIZE,
    SPEED,
    TIMER,
    gap_along,
    gap_between,
)


class Scene(NamedTuple):
    """All that a rule can ask about."""

    objects: np.ndarray
    count: int
    """How many rows of the objects are in use."""
    action: int
    frame: tuple[int, int]
    """Its rows and columns."""
    gone: np.ndarray
    """For each kind, how many objects have vanished or jumped in this step."""


@inlined
def feature(scene: Scene, row: int, about: int, which: int) -> int:
    own, axis = scene.objects[row], about & 1
    if about >= Feature.GAP:
        return _about_a_kind(scene, row, about, which)
    if about == Feature.ACTION:
        return int(scene.action == which)
    start, size = own[NEXT + axis], own[SIZE + axis]
    if about <= Feature.RIGHT:
        return int(start + size * (about >= Feature.BOTTOM))
    if about <= Feature.LEFT_NOW:
        return int(own[PLACE + axis])
    if about <= Feature.EXIT_X:
        room = start if own[SPEED + axis] < 0 else scene.frame[axis] - start - size
        return int(room + size * (about >= Feature.EXIT_Y))
    if about <= Feature.MOVE_X:
        return int(own[MOVE + axis])
    if about <= Feature.SPEED_X:
        return int(own[SPEED + axis])
    if about <= Feature.CHANGE_X:
        return int(own[CHANGE + axis])
    if about <= Feature.OVERDUE:
        return int(own[TIMER] - own[PERIOD] * (about == Feature.OVERDUE))
    return int(own[AGE])


@inlined
def _about_a_kind(scene: Scene, row: int, about: int, kind: int) -> int:
    if about == Feature.GONE:
        return int(scene.gone[kind])
    if about == Feature.COUNT:
        total = 0
        for each in range(scene.count):
            total += scene.objects[each, KIND] == kind
        return total
    nearest = _nearest(scene, row, kind)
    if nearest < 0:
        return ABSENT
    own, other, axis = scene.objects[row], scene.objects[nearest], about & 1
    if about <= Feature.GAP_NOW:
        return int(gap_between(own, other, NEXT if about == Feature.GAP else PLACE))
    if about <= Feature.GAP_X:
        return int(gap_along(own, other, NEXT, axis))
    if about <= Feature.OFFSET_X:
        between_corners = other[NEXT + axis] - own[NEXT + axis]
        return int(between_corners + (other[SIZE + axis] - own[SIZE + axis]) // 2)
    return int(other[MOVE + axis])


@inlined
def _nearest(scene: Scene, row: int, kind: int) -> int:
    nearest, least = -1, 2 * ABSENT
    for each in range(scene.count):
        if scene.objects[each, KIND] == kind and each != row:
            gap = gap_between(scene.objects[row], scene.objects[each], NEXT)
            if gap < least:
                nearest, least = each, gap
    return nearest


@inlined
def term(scene: Scene, row: int, does: int, which: int, axis: int) -> int:
    """The move that an effect makes if its value is 0, or ABSENT if it has nothing to stop on."""
    own = scene.objects[row]
    if does == Does.KEEP_MOVING:
        return int(own[MOVE + axis])
    if does == Does.MOVE_BY:
        return 0
    if does <= Does.REVERSE:
        return int(own[SPEED + axis] if does == Does.GO_ON else -own[SPEED + axis])
    if does <= Does.STOP_END_AT:
        return int(-own[PLACE + axis] - own[SIZE + axis] * (does == Does.STOP_END_AT))
    nearest = _nearest(scene, row, which)
    if nearest < 0:
        return ABSENT
    other = scene.objects[nearest]
    ahead = other[NEXT + axis] - own[PLACE + axis]
    return int(ahead + other[SIZE + axis] if own[SPEED + axis] < 0 else ahead - own[SIZE + axis])
