"""The rules of a gridworld, and what they say will follow from an action."""

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.moves import HERE, WALK, Moves
from ucf_agents.grid.seeing.reader import OUTSIDE, Cell
from ucf_agents.grid.steps import Kind

SAME = -1
"""In place of a tile's new symbol, where it keeps its old one."""
NOTHING = OUTSIDE
"""In place of a symbol that is held, taken or given up."""

_PRICE_OF_A_FREE_STEP = 1e-4  # as a share of the largest reward


class About(enum.IntEnum):
    """What a fact can be about."""

    BEYOND = 0
    """The tile beyond the one ahead has this symbol."""
    HOLDS = 1
    """The agent carries this symbol, or NOTHING at all."""
    AIM = 2
    NONE_LEFT = 3
    """No tile of the map has this symbol."""
    ONE_LEFT = 4


Fact = tuple[int, int]
"""What it is `About`, and a symbol or an aim."""


class Ending(enum.IntEnum):
    NONE = 0
    WIN = 1
    LOSS = 2


class Outcome(NamedTuple):
    chance: float
    reward: float
    moves: bool = False
    ahead: int = SAME
    """The new symbol of the tile ahead. If the agent moves, that is what it then stands on."""
    beyond: int = SAME
    takes: int = NOTHING
    gives_up: int = NOTHING
    ending: int = Ending.NONE

    @property
    def changes_map(self) -> bool:
        return self.ahead != SAME or self.beyond != SAME


class Rule(NamedTuple):
    """What a verb does to a symbol ahead, if these facts hold and no earlier rule applies."""

    verb: int
    ahead: int
    facts: tuple[Fact, ...]
    outcomes: tuple[Outcome, ...]

    def needs(self, about: About) -> list[int]:
        return [value for subject, value in self.facts if subject == about]


class Belief(NamedTuple):
    """All that the rules need to know of a moment, also what no frame shows."""

    symbols: np.ndarray
    """The map, (rows, columns), with what the agent stands on in the agent's own cell."""
    cell: Cell
    """The agent's row and column."""
    pose: int
    """The number of the agent's pose."""
    carried: tuple[int, ...] = ()
    """The symbols that the agent carries, in rising order."""

    def is_like(self, other: "Belief") -> bool:
        return self[1:] == other[1:] and self.has_map(other.symbols)

    def has_map(self, symbols: np.ndarray) -> bool:
        own = self.symbols
        return own is symbols or (own.shape == symbols.shape and own.tobytes() == symbols.tobytes())

    def symbol_at(self, cell: Cell) -> int:
        rows, columns = self.symbols.shape
        is_inside = 0 <= cell[0] < rows and 0 <= cell[1] < columns
        return self.symbols.item(cell) if is_inside else OUTSIDE

    def knows(self, about: int, symbol: int) -> bool:
        """Whether a fact holds that is about what is carried or about the whole map."""
        if about == About.HOLDS:
            return symbol in self.carried if symbol != NOTHING else not self.carried
        left = np.count_nonzero(self.symbols == symbol)
        return bool(left == (0 if about == About.NONE_LEFT else 1))


class Successor(NamedTuple):
    """One way in which an action may turn out."""

    chance: float
    """How likely it is."""
    belief: Belief
    """The belief after it."""
    reward: float
    """Its reward."""
    terminated: bool
    """Whether it ends the episode."""


class Try(NamedTuple):
    """One way in which an action may be carried out, before any tile has its say."""

    chance: float
    verb: int
    aim: int
    next_pose: int


@dataclasses.dataclass(frozen=True, eq=False)
class Rulebook:
    moves: Moves
    rules: tuple[Rule, ...]
    """Where no rule applies, nothing happens."""
    usual_reward: float
    symbol_count: int

    @functools.cached_property
    def by_tile(self) -> dict[tuple[int, int], list[Rule]]:
        """The rules of each verb and symbol ahead, in their order."""
        groups: dict[tuple[int, int], list[Rule]] = {}
        for rule in self.rules:
            groups.setdefault((rule.verb, rule.ahead), []).append(rule)
        return groups

    @functools.cached_property
    def tries(self) -> list[list[list[Try]]]:
        """For each pose and action, the ways in which it may be carried out."""
        _, aim_chances, pose_chances, verbs = self.moves
        together = aim_chances[..., None] * pose_chances[:, :, None]
        return [
            [
                [Try(chances[*at].item(), verb, *at) for at in np.argwhere(chances).tolist()]
                for verb, chances in zip(verbs.tolist(), of_pose, strict=True)
            ]
            for of_pose in together
        ]

    @functools.cached_property
    def nothing_happens(self) -> Outcome:
        return Outcome(1.0, self.usual_reward)

    @functools.cached_property
    def has_reward(self) -> bool:
        return any(self.is_wanted(outcome) for rule in self.rules for outcome in rule.outcomes)

    @functools.cached_property
    def changes_maps(self) -> bool:
        return any(map(changes_the_map, self.rules))

    @functools.cached_property
    def step_price(self) -> float:
        """The reward that one step less is worth."""
        if self.usual_reward < 0:
            return -self.usual_reward
        rewards = [abs(outcome.reward) for rule in self.rules for outcome in rule.outcomes]
        return _PRICE_OF_A_FREE_STEP * (max(rewards, default=0) or 1)

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        """For each symbol, the `Kind` that it has at best for an agent that walks into it."""
        kinds = np.full(self.symbol_count, Kind.BLOCKS, np.int8)
        for rule in self.rules:
            outcome = rule.outcomes[0]
            if rule.verb != WALK or kinds[rule.ahead] == Kind.REWARDS:
                continue
            if self.is_wanted(outcome):
                kinds[rule.ahead] = Kind.REWARDS
            elif outcome.ending:
                kinds[rule.ahead] = Kind.ENDS
            elif outcome.moves:
                kinds[rule.ahead] = Kind.COSTS if self.gain(outcome) < 0 else Kind.FREE
        return kinds

    def gain(self, outcome: Outcome) -> float:
        """How much more than a usual step an outcome pays, counted in steps."""
        return (outcome.reward - self.usual_reward) / self.step_price

    def is_wanted(self, outcome: Outcome) -> bool:
        return outcome.ending == Ending.WIN or (not outcome.ending and self.gain(outcome) > 0)

    def outcomes(
        self, verb: int, aim: int, ahead: int, beyond: int, knows: Callable[[int, int], bool]
    ) -> tuple[Outcome, ...]:
        """`knows` tells which facts about what is carried and about the whole map hold."""

        def holds(about: int, value: int) -> bool:
            if about == About.BEYOND:
                return value == beyond
            return value == aim if about == About.AIM else knows(about, value)

        if (verb, aim) != (WALK, HERE):
            for rule in self.by_tile.get((verb, ahead), ()):
                if all(holds(*fact) for fact in rule.facts):
                    return rule.outcomes
        return (self.nothing_happens,)

    def aimed_cells(self, cell: Cell, aim: int) -> tuple[Cell, Cell]:
        """The cell ahead, and the one beyond it."""
        row, column = cell
        down, right = self.moves.aims[aim].tolist()
        return (row + down, column + right), (row + 2 * down, column + 2 * right)

    def next(self, belief: Belief, action: int) -> list[Successor]:
        successors = []
        for chance, verb, aim, next_pose in self.tries[belief.pose][action]:
            ahead, beyond = map(belief.symbol_at, self.aimed_cells(belief.cell, aim))
            for outcome in self.outcomes(verb, aim, ahead, beyond, belief.knows):
                after = self.after(belief, aim, next_pose, outcome)
                ends = bool(outcome.ending)
                successors.append(Successor(chance * outcome.chance, after, outcome.reward, ends))
        return successors

    def after(self, belief: Belief, aim: int, next_pose: int, outcome: Outcome) -> Belief:
        ahead, beyond = self.aimed_cells(belief.cell, aim)
        symbols = belief.symbols.copy() if outcome.changes_map else belief.symbols
        for cell, symbol in ((ahead, outcome.ahead), (beyond, outcome.beyond)):
            if symbol != SAME and belief.symbol_at(cell) != OUTSIDE:
                symbols[cell] = symbol
        moves = outcome.moves and belief.symbol_at(ahead) != OUTSIDE
        carried = carried_after(belief.carried, outcome.takes, outcome.gives_up)
        return Belief(symbols, ahead if moves else belief.cell, next_pose, carried)


def changes_the_map(rule: Rule) -> bool:
    """Whether the rule may change a tile in an episode that goes on."""
    return any(outcome.changes_map and not outcome.ending for outcome in rule.outcomes)


def carried_after(carried: tuple[int, ...], takes: int, gives_up: int) -> tuple[int, ...]:
    things = list(carried)
    if gives_up in things:
        things.remove(gives_up)
    if takes != NOTHING:
        things.append(takes)
    return tuple(sorted(things))
