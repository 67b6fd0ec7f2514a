"""The value of each feature and of each term of a move. Learning and planning share this code."""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.objects.form import ABSENT, Does, Feature
from ucf_agents.objects.state import (
    AGE,
    CHANGE,
    COLUMNS,
    KIND,
    MOST_KINDS,
    MOST_OBJECTS,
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

IN_USE, TAKEN = range(2)


class Scene(NamedTuple):
    """All that a rule can ask about."""

    objects: np.ndarray
    now: np.ndarray
    """How many rows of the objects are IN_USE, and the action TAKEN."""
    frame: tuple[int, int]
    """Its rows and columns."""
    gone: np.ndarray
    """For each kind, how many objects have vanished or jumped in this step."""
    links: np.ndarray
    """Linked lists: for each row the next one of its kind, or −1, and then each kind's first."""


@compiled()
def empty_scene(frame: tuple[int, int]) -> Scene:
    objects = np.zeros((MOST_OBJECTS, COLUMNS), np.int32)
    links = np.zeros(MOST_OBJECTS + MOST_KINDS, np.int32)
    return Scene(objects, np.zeros(2, np.int64), frame, np.zeros(MOST_KINDS, np.int32), links)


@inlined
def fill(scene: Scene, objects: np.ndarray) -> None:
    scene.now[IN_USE] = len(objects)
    for row in range(len(objects)):
        for column in range(COLUMNS):
            scene.objects[row, column] = objects[row, column]


@inlined
def begin_step(scene: Scene, action: int) -> None:
    scene.now[TAKEN] = action
    for kind in range(MOST_KINDS):
        scene.gone[kind], scene.links[MOST_OBJECTS + kind] = 0, -1
    for row in range(scene.now[IN_USE]):
        first = MOST_OBJECTS + scene.objects[row, KIND]
        scene.links[row], scene.links[first] = scene.links[first], row


@inlined
def feature(scene: Scene, row: int, about: int, which: int) -> int:
    own, axis = scene.objects[row], about & 1
    if about >= Feature.GAP:
        return _about_a_kind(scene, row, about, which)
    if about == Feature.ACTION:
        return int(scene.now[TAKEN] == which)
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
        total, each = 0, scene.links[MOST_OBJECTS + kind]
        while each >= 0:
            total, each = total + 1, scene.links[each]
        return total
    nearest = _nearest(scene, row, kind)
    if nearest < 0:
        return ABSENT
    own, other, axis = scene.objects[row], scene.objects[nearest], about & 1
    if about <= Feature.GAP_NOW:
        return int(gap_between(own, other, NEXT if about == Feature.GAP else PLACE))
    if about <= Feature.GAP_X:
        return int(gap_along(own, other, NEXT, axis))
    if about <= Feature.AHEAD_X:
        between_corners = other[NEXT + axis] - own[NEXT + axis]
        offset = between_corners + (other[SIZE + axis] - own[SIZE + axis]) // 2
        return int(-offset if about >= Feature.AHEAD_Y and own[SPEED + axis] < 0 else offset)
    return int(other[MOVE + axis])


@inlined
def _nearest(scene: Scene, row: int, kind: int) -> int:
    nearest, least = -1, 2 * ABSENT
    each = scene.links[MOST_OBJECTS + kind]
    while each >= 0:
        gap = gap_between(scene.objects[row], scene.objects[each], NEXT)
        if gap < least and each != row:
            nearest, least = each, gap
        each = scene.links[each]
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
