"""Multi-object tracking of boxes: a constant-velocity forecast, and the Hungarian method."""

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.objects.form import NOTHING, UNCHANGED, Does
from ucf_agents.objects.state import (
    AGE,
    COLUMNS,
    KIND,
    MOST_OBJECTS,
    MOVE,
    PERIOD,
    PLACE,
    SIZE,
    SPEED,
    TIMER,
    advance,
    begin,
    gap_between,
)
from ucf_agents.rules.tracker import assignment

EVENT = 2
"""What an object did in a step is six numbers: its move, and from here on its event."""

_LONGEST_MOVE = 0.17  # of the frame's longer side. Anything longer is a jump.
_NEVER = 1e6


@compiled()
def tracked(
    objects: np.ndarray, boxes: np.ndarray, frame: tuple[int, int], first_identity: int
) -> tuple[np.ndarray, np.ndarray]:
    """Follow objects to the boxes of the next frame, which are (kind, top, left, height, width).

    It returns the objects of that frame, and what each of the earlier ones did.
    """
    count, reach = len(objects), max(int(_LONGEST_MOVE * max(frame)), 1)
    # Each object has one more column of its own, for having vanished.
    costs = np.full((count, len(boxes) + count), _NEVER)
    for row, own in enumerate(objects):
        costs[row, len(boxes) + row] = 3 * reach + 1
        is_alone = (objects[:, KIND] == own[KIND]).sum() == (boxes[:, 0] == own[KIND]).sum() == 1
        for column in np.flatnonzero(boxes[:, 0] == own[KIND]):
            costs[row, column] = _cost(own, boxes[column], frame, reach, is_alone)

    did = np.zeros((count, EVENT + 4), np.int32)
    after = np.zeros((count + len(boxes), COLUMNS), np.int32)
    is_new, total = np.ones(len(boxes), np.bool_), 0
    for row, column in enumerate(assignment(costs)):
        did[row, EVENT] = NOTHING if column < len(boxes) else Does.VANISH.value
        if column < len(boxes):
            is_new[column] = False
            after[total] = objects[row]
            _follow(after[total], boxes[column], reach, did[row])
            total += 1
    survivors = np.flatnonzero(did[:, EVENT] != Does.VANISH.value)
    for number, box in enumerate(boxes[is_new]):
        after[total, PLACE : SIZE + 2] = box[1:]
        begin(after[total], box[0], first_identity + number)
        _credit_parent(after[: len(survivors)], survivors, after[total], reach, did)
        total += 1
    return after[: min(total, MOST_OBJECTS)], did


@inlined
def _move_to(own: np.ndarray, box: np.ndarray, axis: int) -> int:
    """Where a box changes its size, one edge is cut off, and the other one shows the move."""
    of_start = box[1 + axis] - own[PLACE + axis]
    of_end = of_start + box[3 + axis] - own[SIZE + axis]
    short, long = (of_start, of_end) if abs(of_start) < abs(of_end) else (of_end, of_start)
    return int(short if short and short == own[MOVE + axis] else long)


@inlined
def _cost(
    own: np.ndarray, box: np.ndarray, frame: tuple[int, int], reach: int, is_alone: bool
) -> float:
    down, right = _move_to(own, box, 0), _move_to(own, box, 1)
    growth = abs(box[3] - own[SIZE]) + abs(box[4] - own[SIZE + 1])
    # The short way round, for what leaves at one border and enters at the other.
    down = down - frame[0] * np.sign(down) if abs(down) >= frame[0] - reach else down
    right = right - frame[1] * np.sign(right) if abs(right) >= frame[1] - reach else right
    if max(abs(down), abs(right)) <= reach:
        surprise = _surprise(own, down, 0) + _surprise(own, right, 1) + growth / 2
        may_swerve = is_alone or not own[AGE]
        return float(min(surprise, 2 * reach)) if may_swerve or surprise <= reach + 1 else _NEVER
    # An object that wraps around keeps its row or its column.
    return 3.0 * reach if is_alone or not (down and right) else _NEVER


@inlined
def _surprise(own: np.ndarray, move: int, axis: int) -> float:
    """A slow object rests between its moves, so it may well stop, or go on at its speed."""
    change = abs(move - own[MOVE + axis])
    is_slow = own[PERIOD] or own[TIMER]
    return float(change / 10 if is_slow and (move == 0 or move == own[SPEED + axis]) else change)


@inlined
def _follow(own: np.ndarray, box: np.ndarray, reach: int, did: np.ndarray) -> None:
    for axis in range(2):
        did[axis] = _move_to(own, box, axis)
    if max(abs(did[0]), abs(did[1])) > reach:
        did[EVENT] = Does.JUMP_Y.value
        for axis in range(2):
            is_changed = did[axis] != own[MOVE + axis] and did[axis]
            did[EVENT + 2 + axis] = box[1 + axis] if is_changed else UNCHANGED
            # The move before the jump was not seen. A slow object has most likely made one.
            did[axis] = own[(SPEED if is_changed and own[PERIOD] else MOVE) + axis]
    advance(own, did[0], did[1], box[1], box[2])
    own[SIZE], own[SIZE + 1] = box[3], box[4]


@inlined
def _credit_parent(
    survivors: np.ndarray, rows: np.ndarray, new: np.ndarray, reach: int, did: np.ndarray
) -> None:
    """A new object was spawned by the nearest older one of another kind, if that is close."""
    parent, least = -1, reach // 6 + 1
    for number, other in enumerate(survivors):
        gap = gap_between(new, other, PLACE)
        if other[KIND] != new[KIND] and gap < least and did[rows[number], EVENT] == NOTHING:
            parent, least = number, gap
    if parent >= 0:
        event = did[rows[parent], EVENT:]
        event[0], event[1] = Does.SPAWN_Y.value, new[KIND]
        for axis in range(2):
            event[2 + axis] = new[PLACE + axis] - survivors[parent, PLACE + axis]
