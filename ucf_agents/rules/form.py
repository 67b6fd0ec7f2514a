"""The one form of a rule: a trigger, an anchor, preconditions, and outcomes with their chances."""

import enum
from collections.abc import Callable, Iterable
from typing import NamedTuple

WALK = 0
"""The verb of all actions that move the agent. Any other action is a verb of its own."""
TICK = -1
"""In place of a verb: a step of time passes for the anchor."""
CONTACT = -2
"""In place of a verb: the anchor runs into the agent."""
MOVED = -3
"""In place of a verb: the agent has moved onto the anchor, or pushed it."""

OUTSIDE = 0
"""The symbol of all that is not map: what lies beyond the image or is hidden, and a score bar."""
AGENT = 255
"""The symbol that objects see in the agent's cell."""
ANY = -1
"""The wildcard anchor, which matches every tile."""
ANYTHING = OUTSIDE
"""In place of a symbol that is carried, it counts all of them."""
START = OUTSIDE
"""In place of a symbol that is jumped to, it means the cell in which the episode began."""
MANY = 2**30

HERE = 0
"""The aim at the agent's own cell. A walk with this aim comes to nothing."""
AROUND, ALL_AROUND = -1, -2
"""The aims at whichever of four, or of eight, neighbours a rule applies to."""

LONGEST_TIMER = 30
NOT_YET = 99
"""The timer of an object that has not been seen to do anything."""

DIRECTIONS = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
"""Each heading as cells (down, right). The first is none, and the last four are diagonal."""
PLACES = ((0, 0), (1, 0), (2, 0), (1, -1), (1, 1), (0, -1), (0, 1), (-1, 0), (-1, -1), (-1, 1))
"""The cells that a rule can name, as steps forwards and to the right in its frame."""
OWN, AHEAD, BEYOND = range(3)


class Frame(enum.IntEnum):
    """Where "forwards" is for a rule."""

    HEADING = 0
    """The action's direction, or that of an object's last move."""
    ABSOLUTE = 1
    """Up."""
    TOWARDS_BY_ROWS = 2
    """Towards the agent along the larger gap, vertically in a tie. "Right" is the agent's side."""
    TOWARDS_BY_COLUMNS = 3
    """The same, but horizontally in a tie."""
    RANDOM_OF_4 = 4
    """A direction that is drawn anew at each tick."""
    RANDOM_OF_8 = 5
    FREE_OF_4 = 6
    """The same, among the directions that are free."""
    FREE_OF_8 = 7


class About(enum.IntEnum):
    """The numbers that a condition can ask for."""

    TILE = 0
    """The symbol at one of the PLACES."""
    CARRIED = 1
    """How many of a symbol the agent carries."""
    LEFT = 2
    """How many tiles of the map have a symbol."""
    NEAR = 3
    """How many of the eight tiles around the agent have a symbol."""
    AIM = 4
    ACTION = 5
    CLOCK = 6
    """The steps of the episode so far, modulo `which`."""
    FREE = 7
    """1 if the object can enter one of the PLACES, and no other object is there."""
    TIMER = 8
    """The ticks since the object last did anything."""
    GAP = 9
    """The cells to the agent: forwards, sideways, or both, for a `which` of 0, 1 or 2."""


class Precondition(NamedTuple):
    """It holds if a number lies between `least` and `most`. `which` is a place or a symbol."""

    about: int
    which: int
    least: int
    most: int


class Does(enum.IntEnum):
    STEP = 0
    """The agent moves to the cell ahead."""
    JUMP = 1
    """The agent lands on another tile, whose symbol is `value`."""
    PUT = 2
    """The tile at the place `which` gets the symbol `value`."""
    REPLACE = 3
    """All tiles with the symbol `which` get the symbol `value`."""
    COUNT = 4
    """The agent carries `value` more of the symbol `which`."""
    MOVE = 5
    """The object moves to the place `which`."""
    BECOME = 6
    """The object gets the symbol `value`."""
    VANISH = 7
    SPAWN = 8
    """An object of the symbol `value` appears at the place `which`."""
    SLIDE = 9
    """The agent walks in the direction `which`, or on if that is 0. With `value` it repeats."""
    PASS = 10
    """The push goes on to the next tile, so BEYOND is the first cell past a row of such tiles."""


_NAMES_A_SYMBOL = (Does.JUMP, Does.PUT, Does.REPLACE, Does.BECOME, Does.SPAWN)


class Effect(NamedTuple):
    does: int
    which: int = 0
    value: int = 0


STEP = Effect(int(Does.STEP))
TELEPORT = Effect(int(Does.JUMP), 1)
"""The agent lands anywhere. No plan can count on that, so in a simulation it stays."""


class Ending(enum.IntEnum):
    NONE = 0
    WIN = 1
    LOSS = 2


class Outcome(NamedTuple):
    chance: float
    reward: float
    effects: tuple[Effect, ...] = ()
    ending: int = int(Ending.NONE)
    spread: float = 0.0
    """The standard deviation of the reward, where no condition explains its size."""
    pays_once: bool = False
    """Whether the reward comes only for the first achievement of this kind in an episode."""
    lasts: float = 1.0
    """The steps of the env that it takes, on average."""

    def of_kind(self, *kinds: Does) -> list[Effect]:
        return [effect for effect in self.effects if effect.does in kinds]

    def put_at(self, place: int) -> int | None:
        return next((each.value for each in self.of_kind(Does.PUT) if each.which == place), None)

    @property
    def moves(self) -> bool:
        return bool(self.of_kind(Does.STEP, Does.JUMP))

    @property
    def changes_map(self) -> bool:
        return bool(self.of_kind(Does.PUT, Does.REPLACE))


class Rule(NamedTuple):
    """What a trigger leads to, if these conditions hold and no earlier rule applies."""

    verb: int
    """An action's verb, or TICK, CONTACT or MOVED."""
    anchor: int
    """The symbol that an action aims at, or the one that the other triggers happen to."""
    conditions: tuple[Precondition, ...]
    outcomes: tuple[Outcome, ...]
    frame: int = int(Frame.HEADING)

    def effects(self, *kinds: Does) -> list[Effect]:
        return [effect for outcome in self.outcomes for effect in outcome.of_kind(*kinds)]

    def needs_at(self, place: int) -> list[int]:
        """The symbol that must lie at a place, if any must."""
        asked = [
            each for each in self.conditions if (each.about, each.which) == (About.TILE, place)
        ]
        return [self.anchor] if place == AHEAD else [each.least for each in asked]

    def needs_some(self, about: About) -> list[int]:
        """The symbols of which at least one must be carried, left or near."""
        return [each.which for each in self.conditions if each.about == about and each.least]

    @property
    def changes_map(self) -> bool:
        """Whether it may change a tile in an episode that goes on."""
        return any(outcome.changes_map and not outcome.ending for outcome in self.outcomes)

    def symbols(self) -> list[int]:
        """Those that it names, in the order of their first use."""
        named: dict[int, int] = {}
        self.renamed(lambda symbol: named.setdefault(symbol, symbol))
        return list(named)

    def renamed(self, new: Callable[[int], int]) -> "Rule":
        """The same rule about other symbols."""

        def of_condition(old: Precondition) -> Precondition:
            if old.about == About.TILE:
                symbol = new(old.least)
                return old._replace(least=symbol, most=symbol)
            return old if old.about >= About.AIM else old._replace(which=new(old.which))

        def of_effect(old: Effect) -> Effect:
            which = new(old.which) if old.does in (Does.REPLACE, Does.COUNT) else old.which
            value = new(old.value) if old.does in _NAMES_A_SYMBOL else old.value
            return Effect(old.does, which, value)

        anchor = new(self.anchor)
        conditions = tuple(map(of_condition, self.conditions))
        outcomes = [o._replace(effects=tuple(map(of_effect, o.effects))) for o in self.outcomes]
        return Rule(self.verb, anchor, conditions, tuple(outcomes), self.frame)


def built_by(effects: tuple[Effect, ...]) -> int | None:
    """The symbol that some effects put ahead, if they use something up for it."""
    uses_up = any(each.does == Does.COUNT and each.value < 0 for each in effects)
    return Outcome(1, 0, effects).put_at(AHEAD) if uses_up else None


def achievement_of(verb: int, ahead: int, effects: tuple[Effect, ...]) -> tuple:
    """What is done, wherever it is done: to build on sand is the same as to build on grass."""
    counted = tuple(each for each in effects if each.does == Does.COUNT)
    return (int(verb), counted or (int(ahead), *effects))


def falling_counts(rules: Iterable[Rule]) -> set[int]:
    """The resource counters that fall as time passes."""
    return {each.which for rule in rules if rule.verb == TICK for each in rule.effects(Does.COUNT)}


def vital_counts(rules: Iterable[Rule]) -> set[int]:
    """The resource counters at whose 0 the episode is lost."""
    return {rule.anchor for rule in rules if rule.verb == TICK and rule.outcomes[0].ending}
