"""The rules of a gridworld, and what they say will follow from an action."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ucf_agents.grid.belief import Belief, Successor
from ucf_agents.grid.rules import engine
from ucf_agents.grid.rules.form import START, WALK, Does, Ending, Gauge, Mover, Outcome, Rule
from ucf_agents.grid.rules.moves import Moves
from ucf_agents.grid.seeing.reader import Cell
from ucf_agents.grid.seeing.sightings import wrapping_of
from ucf_agents.grid.steps import Kind

_PRICE_OF_A_FREE_STEP = 1e-4  # as a share of the largest reward
_LEAST_PRIZE = 100  # in steps, when a loss is weighed against it


@dataclasses.dataclass(frozen=True, eq=False)
class Rulebook:
    moves: Moves
    rules: tuple[Rule, ...]
    """In the order of their verbs and symbols ahead. Where none applies, nothing happens."""
    usual_reward: float
    symbol_count: int
    movers: tuple[Mover, ...] = ()
    wraps: tuple[bool, bool] = (False, False)
    """Whether the bottom row borders on the top one, and the right column on the left one."""
    gauges: tuple[Gauge, ...] = ()
    company: np.ndarray | None = None
    """With gauges: for each symbol, the share of each other one among the tiles around it."""

    @functools.cached_property
    def by_tile(self) -> dict[tuple[int, int], list[Rule]]:
        """The rules of each verb and symbol ahead, in their order."""
        groups: dict[tuple[int, int], list[Rule]] = {}
        for rule in self.rules:
            groups.setdefault((rule.verb, rule.ahead), []).append(rule)
        return groups

    @functools.cached_property
    def outcomes(self) -> list[Outcome]:
        """Those of all rules, after the one that nothing happens."""
        return [Outcome(1.0, self.usual_reward), *(o for rule in self.rules for o in rule.outcomes)]

    @functools.cached_property
    def tries(self) -> np.ndarray:
        """Every way in which an action may be carried out, in the order of poses and actions."""
        aims, aim_chances, pose_chances, verbs = self.moves
        together = aim_chances[..., None] * pose_chances[:, :, None]
        rows = [
            (pose, action, verbs[action], aim, *aims[aim], next_pose, together[*at])
            for at in np.argwhere(together)
            for pose, action, aim, next_pose in [at]
        ]
        return np.array(rows, engine.TRY)

    @functools.cached_property
    def _tries_by_action(self) -> dict[tuple[int, int], list[Any]]:
        groups: dict[tuple[int, int], list[Any]] = {}
        for tried in self.tries:
            groups.setdefault((tried["pose"], tried["action"]), []).append(tried)
        return groups

    def tries_of(self, pose: int, action: int) -> list[Any]:
        return self._tries_by_action[pose, action]

    @functools.cached_property
    def table(self) -> engine.Table:
        prize = max(*map(self.gain, self.outcomes), _LEAST_PRIZE)
        rows = []
        effects: list[Any] = []
        for each in self.outcomes:
            jump = next((jump.value for jump in each.of_kind(Does.JUMP)), engine.NO_JUMP)
            stake = (each.ending == Ending.LOSS) * max(-self.gain(each), 0) / prize
            whole = (len(effects), len(effects) + len(each.effects), jump, each.ending)
            truths = (bool(each.of_kind(Does.STEP)), each.changes_map, self.is_wanted(each))
            rows.append((*whole, each.chance, self.gain(each), stake, *truths))
            effects += each.effects
        return engine.Table(
            self.conditions_of(self.rules),
            np.cumsum([0, 1, *(len(rule.outcomes) for rule in self.rules)]),
            np.array(rows, engine.OUTCOME),
            np.array(effects, np.int32).reshape(-1, 3),
            max(len(each.effects) for each in self.outcomes),
        )

    def conditions_of(self, rules: Sequence[Rule]) -> engine.Conditions:
        groups = [rule.verb * self.symbol_count + rule.ahead for rule in rules]
        group_count = (int(self.moves.verbs.max()) + 1) * self.symbol_count
        return engine.Conditions(
            np.searchsorted(groups, np.arange(group_count + 1)),
            np.cumsum([0, *(len(rule.conditions) for rule in rules)]),
            np.array([each for rule in rules for each in rule.conditions], np.int32).reshape(-1, 4),
        )

    @functools.cached_property
    def has_reward(self) -> bool:
        return any(map(self.is_wanted, self.outcomes))

    @functools.cached_property
    def changes_maps(self) -> bool:
        return any(rule.changes_map for rule in self.rules)

    @functools.cached_property
    def returns_to_start(self) -> bool:
        return bool((self.table.outcomes["jump"] == START).any())

    @functools.cached_property
    def step_price(self) -> float:
        """The reward that one step less is worth."""
        if self.usual_reward < 0:
            return -self.usual_reward
        return _PRICE_OF_A_FREE_STEP * (max(abs(each.reward) for each in self.outcomes) or 1)

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        """For each symbol, the `Kind` that it has at best for an agent that walks into it."""
        kinds = np.full(self.symbol_count, Kind.BLOCKS, np.int8)
        landings = {jump.value for each in self.outcomes for jump in each.of_kind(Does.JUMP)}
        kinds[list(landings - {START})] = Kind.FREE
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
        if outcome.ending:
            return outcome.ending == Ending.WIN
        # Where moving costs, a free bump pays more than a usual step, and is still no prize.
        return self.gain(outcome) > 0 and (outcome.reward > 0 or outcome.changes_map)

    def world(self, belief: Belief) -> engine.World:
        symbols = belief.with_movers()
        carried = np.bincount(belief.carried, minlength=self.symbol_count)
        rows, columns = symbols.shape
        row, column = belief.start or belief.cell
        wrapping: Any = (0, 0, 0, 0)
        if any(self.wraps):
            wrapping = tuple(wrapping_of(symbols[None], self.wraps)[0].tolist())
        values = engine.world_values(symbols, carried)
        start = row * columns + column
        return engine.World(values, rows, columns, self.symbol_count, start, wrapping)

    def next(self, belief: Belief, action: int) -> list[Successor]:
        table = self.table
        world = self.world(belief)
        successors = []
        for tried in self.tries_of(belief.pose, action):
            rule = engine.first_rule(table.conditions, world, *belief.cell, tried)
            for number in range(table.first_outcome[rule], table.first_outcome[rule + 1]):
                chance, reward, _, ending, *_ = self.outcomes[number]
                chance *= float(tried["chance"])
                after = self.after(belief, tried, number, world)
                for harm, mover in () if ending else self._threats(after):
                    successors.append(Successor(chance * harm, after, mover.reward, True))
                    chance *= 1 - harm
                successors.append(Successor(chance, after, reward, bool(ending)))
        return successors

    def after(
        self, belief: Belief, tried: Any, outcome: int, world: engine.World | None = None
    ) -> Belief:
        """The belief after a try that has the outcome of this number."""
        world = world or self.world(belief)
        pose = int(tried["next_pose"])
        row = self.table.outcomes[outcome]
        if all(effect.does <= Does.JUMP for effect in self.outcomes[outcome].effects):
            cell = engine.arrival(world, *belief.cell, tried, row)
            return belief._replace(cell=divmod(cell, world.columns), pose=pose)
        changed = world._replace(values=world.values.copy())
        _, last = self.cells_along(changed, belief.cell, [(tried, outcome)])
        symbols = belief.symbols.copy()
        cells = np.flatnonzero(changed.values[: symbols.size] != world.values[: symbols.size])
        symbols.ravel()[cells] = changed.values[cells]
        counts = changed.values[symbols.size + 2 :][: self.symbol_count - 1]
        carried = np.arange(1, self.symbol_count).repeat(counts)
        return belief._replace(
            symbols=symbols, cell=last, pose=pose, carried=tuple(carried.tolist())
        )

    def cells_along(self, world: engine.World, first: Cell, steps: Sequence[Any]) -> list[Cell]:
        """Change a world by some tries with their outcomes, and return the agent's cells."""
        table = self.table
        room = engine.room_for_changes(table, world)
        cells = [first[0] * world.columns + first[1]]
        for tried, number in steps:
            cells += [
                engine.carry_out(table, world, cells[-1], tried, table.outcomes[number], room)
            ]
        return [divmod(cell, world.columns) for cell in cells]

    def _threats(self, belief: Belief) -> list[tuple[float, Mover]]:
        """The chance that each thing which could move onto the agent ends the episode."""
        return [
            (harm, mover)
            for row, column, symbol in belief.movers
            for mover in self.movers
            for (down, right), harm in zip(mover.shifts, mover.harms, strict=True)
            if harm and mover.symbol == symbol and (row + down, column + right) == belief.cell
        ]
