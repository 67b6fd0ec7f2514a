"""The one form of a rule: a verb on the symbol ahead, its conditions, and what may follow."""

import enum
from collections.abc import Callable
from typing import NamedTuple

from ucf_agents.grid.seeing.reader import OUTSIDE

WALK = 0
"""The verb of all actions that move the agent. Any other action is a verb of its own."""
HERE = 0
"""The aim at the agent's own cell. A walk with this aim comes to nothing."""
ANYTHING = OUTSIDE
"""In place of a symbol that is carried, it counts all of them."""
START = OUTSIDE
"""In place of a symbol that is jumped to, it means the cell in which the episode began."""
MANY = 2**30

_LINGERS_ABOVE = 0.35

PLACES = ((0, 0), (1, 0), (2, 0), (1, -1), (1, 1), (0, -1), (0, 1), (-1, 0), (-1, -1), (-1, 1))
"""The cells that a rule can name, as steps forwards and to the right for an agent that aims."""
OWN, AHEAD, BEYOND = range(3)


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


class Condition(NamedTuple):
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


class Effect(NamedTuple):
    does: int
    which: int = 0
    value: int = 0


STEP = Effect(int(Does.STEP))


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
    """Whether the reward comes only for the first deed of this kind in an episode."""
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
    """What a verb does to a symbol ahead, if these conditions hold and no earlier rule applies."""

    verb: int
    ahead: int
    conditions: tuple[Condition, ...]
    outcomes: tuple[Outcome, ...]

    def needs_at(self, place: int) -> list[int]:
        """The symbol that must lie at a place, if any must."""
        asked = [
            each for each in self.conditions if (each.about, each.which) == (About.TILE, place)
        ]
        return [self.ahead] if place == AHEAD else [each.least for each in asked]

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

        def of_condition(old: Condition) -> Condition:
            if old.about == About.TILE:
                symbol = new(old.least)
                return old._replace(least=symbol, most=symbol)
            return old if old.about >= About.AIM else old._replace(which=new(old.which))

        def of_effect(old: Effect) -> Effect:
            which = new(old.which) if old.does in (Does.REPLACE, Does.COUNT) else old.which
            value = old.value if old.does in (Does.STEP, Does.COUNT) else new(old.value)
            return Effect(old.does, which, value)

        ahead = new(self.ahead)
        conditions = tuple(map(of_condition, self.conditions))
        outcomes = [o._replace(effects=tuple(map(of_effect, o.effects))) for o in self.outcomes]
        return Rule(self.verb, ahead, conditions, tuple(outcomes))


def built_by(effects: tuple[Effect, ...]) -> int | None:
    """The symbol that some effects put ahead, if they use something up for it."""
    uses_up = any(each.does == Does.COUNT and each.value < 0 for each in effects)
    return Outcome(1, 0, effects).put_at(AHEAD) if uses_up else None


def deed_of(verb: int, ahead: int, effects: tuple[Effect, ...]) -> tuple:
    """What is done, wherever it is done. To build on sand is the same deed as to build on grass."""
    counted = tuple(each for each in effects if each.does == Does.COUNT)
    return (int(verb), counted or (int(ahead), *effects))


class Drain(NamedTuple):
    """How much a count falls in a step, on average, if these conditions hold."""

    conditions: tuple[Condition, ...]
    rate: float


class Gauge(NamedTuple):
    """A count that a status bar shows. To the rules it is a symbol that the agent carries."""

    symbol: int
    top: int
    is_vital: bool
    """Whether the episode is lost when it runs out."""
    worth: float
    """The reward for each one that it rises by."""
    drains: tuple[Drain, ...] = ()
    """If it falls by itself, the causes. The last is that time passes."""


class Mover(NamedTuple):
    """A symbol that moves by itself as time passes."""

    symbol: int
    shifts: tuple[tuple[int, int], ...]
    """The cells (down, right) that it may go by in a step."""
    chances: tuple[float, ...]
    harms: tuple[float, ...]
    """For each shift, the chance that the episode is lost if the agent stands there."""
    reward: float
    """That of such a loss."""

    @property
    def lingers(self) -> bool:
        """Whether it often stays where it is, which a missile does not."""
        return dict(zip(self.shifts, self.chances, strict=True)).get((0, 0), 0) > _LINGERS_ABOVE
