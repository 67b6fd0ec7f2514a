"""The predicates and effects of rules in pixels. The form of a rule is that of `rules/form.py`.

A step has three phases. Every object moves, the agent first. Then each may have an event: it
vanishes, jumps or spawns. Last comes the reward, with the ending.
"""

import enum


class Trigger(enum.IntEnum):
    """It takes the place of a rule's verb."""

    DOWN = 0
    RIGHT = 1
    EVENT = 2
    REWARD = 3
    """Its anchor is the agent."""


class Feature(enum.IntEnum):
    """The number that a condition asks for. Those in pairs are for the rows and the columns.

    Boxes are taken where they will be after this step, unless the name says "now". From GAP on,
    `which` is a kind, and the feature is about its nearest object.
    """

    TOP = 0
    LEFT = 1
    BOTTOM = 2
    RIGHT = 3
    TOP_NOW = 4
    LEFT_NOW = 5
    ROOM_Y = 6
    """From the leading edge to the border of the frame that the object heads for."""
    ROOM_X = 7
    EXIT_Y = 8
    """The same from the trailing edge, so it is 0 or less once the object has left."""
    EXIT_X = 9
    MOVE_Y = 10
    MOVE_X = 11
    SPEED_Y = 12
    SPEED_X = 13
    CHANGE_Y = 14
    CHANGE_X = 15
    TIMER = 16
    OVERDUE = 17
    """The timer less the period."""
    AGE = 18
    ACTION = 19
    """1 if the action is `which`."""
    GAP = 20
    GAP_NOW = 21
    GAP_Y = 22
    GAP_X = 23
    OFFSET_Y = 24
    """From centre to centre."""
    OFFSET_X = 25
    AHEAD_Y = 26
    """The offset, counted in the direction in which this object heads."""
    AHEAD_X = 27
    ITS_MOVE_Y = 28
    ITS_MOVE_X = 29
    COUNT = 30
    GONE = 31
    """How many of the kind have vanished or jumped in this step."""


class Does(enum.IntEnum):
    """A move is linear: the term that is named here, plus the effect's `value`."""

    MOVE_BY = 0
    """No term."""
    KEEP_MOVING = 1
    """The last move, so the value is an acceleration."""
    GO_ON = 2
    """The speed."""
    REVERSE = 3
    """Minus the speed."""
    STOP_AT = 4
    """Minus the place, so the value is where its top or left edge ends up."""
    STOP_END_AT = 5
    """The same for its bottom or right edge."""
    STOP_ON = 6
    """The way to the nearest object of the kind `which`."""
    VANISH = 7
    JUMP_Y = 8
    """The top goes to `value`, and the object keeps its speed."""
    JUMP_X = 9
    SPAWN_Y = 10
    """An object of the kind `which` appears, `value` pixels below this one's top."""
    SPAWN_X = 11


ABSENT = 999
"""The value of a feature about a kind that is not there."""
NOTHING = -1
UNCHANGED = -9999
"""An event is four numbers: NOTHING, VANISH, JUMP_Y or SPAWN_Y, a kind, and a value for each axis.
This value stands for an axis along which a jump changes nothing."""
