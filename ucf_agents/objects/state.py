"""The state of an arcade game: a table of objects in pixels, with the agent in its first row."""

import numpy as np

from ucf_agents.core.compiled import compiled, inlined

KIND, IDENTITY, AGE, TIMER, PERIOD = range(5)
"""TIMER counts the steps since the object last moved, and PERIOD those between its last moves."""
PLACE, SIZE, MOVE, SPEED, CHANGE, NEXT = range(5, 17, 2)
"""Each of these has two columns, for down and right. PLACE is the box's top left corner. MOVE is
the last displacement, and CHANGE is how that differed from the one before. SPEED outlasts a pause,
and a move that a contact cut short. NEXT is where the object is expected after this step."""
COLUMNS = 17

MOST_OBJECTS = 96
MOST_KINDS = 12
_LONGEST_TIMER = 30
_OLDEST = 15  # a greater age would pass for a cause wherever episodes begin alike


@inlined
def begin(own: np.ndarray, kind: int, identity: int) -> None:
    """Make a row that has its PLACE and SIZE a new object."""
    own[:PLACE] = 0
    own[MOVE:] = 0
    own[KIND], own[IDENTITY] = kind, identity
    own[NEXT], own[NEXT + 1] = own[PLACE], own[PLACE + 1]


@inlined
def advance(own: np.ndarray, down: int, right: int, top: int, left: int) -> None:
    """Let a step pass, in which an object has made this move and then come to this place."""
    for axis, move, place in ((0, down, top), (1, right, left)):
        last = own[MOVE + axis]
        if move:
            is_cut_short = move * last > 0 and abs(move) < abs(last)
            own[SPEED + axis] = last if is_cut_short else move
        own[CHANGE + axis] = move - last
        own[MOVE + axis] = move
        own[PLACE + axis] = place
        own[NEXT + axis] = place + move
    if down or right:
        own[PERIOD], own[TIMER] = own[TIMER], 0
    else:
        own[TIMER] = min(own[TIMER] + 1, _LONGEST_TIMER)
    own[AGE] = min(own[AGE] + 1, _OLDEST)


@inlined
def gap_along(own: np.ndarray, other: np.ndarray, corner: int, axis: int) -> int:
    """The pixels between two boxes, which is below 0 where they overlap along this axis."""
    ahead = other[corner + axis] - own[corner + axis]
    return int(max(ahead - own[SIZE + axis], -ahead - other[SIZE + axis]))


@inlined
def gap_between(own: np.ndarray, other: np.ndarray, corner: int) -> int:
    return int(max(gap_along(own, other, corner, 0), gap_along(own, other, corner, 1)))


@compiled()
def agent_first(objects: np.ndarray, agent_kind: int) -> np.ndarray:
    """The order of the rows in which the largest object of the agent's kind comes first."""
    order = np.arange(len(objects))
    areas = objects[:, SIZE] * objects[:, SIZE + 1] * (objects[:, KIND] == agent_kind)
    if areas.any():
        order[0], order[areas.argmax()] = areas.argmax(), 0
    return order
