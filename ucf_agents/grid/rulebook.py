"""The rules of a gridworld, and what they say will follow from an action."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.grid.belief import Belief, Successor
from ucf_agents.grid.seeing.sightings import wrapping_of
from ucf_agents.grid.steps import Kind
from ucf_agents.rules import engine, tables, ticks
from ucf_agents.rules.form import (
    ALL_AROUND,
    ANY,
    AROUND,
    CONTACT,
    START,
    TELEPORT,
    TICK,
    WALK,
    About,
    Does,
    Ending,
    Outcome,
    Rule,
)
from ucf_agents.rules.names import Names

_PRICE_OF_A_FREE_STEP = 1e-4  # as a share of the largest reward


class Moves(NamedTuple):
    aims: np.ndarray
    """Each cell that some action aims at, as (down, right) from the agent, (aims, 2)."""
    aim_chances: np.ndarray
    """(poses, actions, aims)"""
    pose_chances: np.ndarray
    """The chance of each next pose, (poses, actions, poses)."""
    verbs: np.ndarray
    """The verb of each action."""

    @property
    def is_slippery(self) -> bool:
        return bool((self.aim_chances[:, ~self.reaches_around].max(axis=2) < 1).any())

    @property
    def reaches_around(self) -> np.ndarray:
        """For each action, whether it works on any neighbour, and so has shown several."""
        is_beside = np.abs(self.aims).max(axis=1) == 1
        aims_beside = np.count_nonzero(self.aim_chances[..., is_beside], axis=2).min(axis=0)
        return np.asarray((self.verbs != WALK) & (aims_beside > 1))


@dataclasses.dataclass(frozen=True, eq=False)
class Rulebook:
    moves: Moves
    stated: tuple[Rule, ...]
    """Of those of one trigger and anchor, the first that applies decides, or nothing happens."""
    usual_reward: float
    symbol_count: int
    passable: dict[int, tuple[int, ...]] = dataclasses.field(default_factory=dict)
    """Each kind of object that acts by itself, with the tiles that it can enter."""
    wraps: tuple[bool, bool] = (False, False)
    """Whether the bottom row borders on the top one, and the right column on the left one."""
    capacities: dict[int, int] = dataclasses.field(default_factory=dict)
    """The top of each count that a status bar shows. They are the last of the symbols."""
    cooccurrence: np.ndarray | None = None
    """With counts: for each symbol, the share of each other one among the tiles around it."""
    names: Names | None = None

    @functools.cached_property
    def rules(self) -> tuple[Rule, ...]:
        """Those of the actions, by verb and anchor, with a copy of each wildcard for every tile."""
        tiles = range(self.symbol_count - len(self.capacities))
        grounded = (
            rule._replace(anchor=anchor)
            for rule in self.stated
            if rule.verb >= WALK
            for anchor in (tiles if rule.anchor == ANY else [rule.anchor])
        )
        return tuple(sorted(grounded, key=lambda rule: rule[:2]))

    @functools.cached_property
    def by_tile(self) -> dict[tuple[int, int], list[Rule]]:
        """The rules of each verb and symbol ahead, in their order."""
        groups: dict[tuple[int, int], list[Rule]] = {}
        for rule in self.rules:
            groups.setdefault((rule.verb, rule.anchor), []).append(rule)
        return groups

    @functools.cached_property
    def outcomes(self) -> list[Outcome]:
        """Those of all actions' rules, after the one that nothing happens."""
        return [Outcome(1.0, self.usual_reward), *(o for rule in self.rules for o in rule.outcomes)]

    @functools.cached_property
    def tries(self) -> np.ndarray:
        """Every way in which an action may be carried out, in the order of poses and actions."""
        aims, aim_chances, pose_chances, verbs = self.moves
        rows = []
        for pose, action, next_pose in np.argwhere(pose_chances):
            chances = aim_chances[pose, action]
            ways = [(aim, *aims[aim], chances[aim]) for aim in np.flatnonzero(chances)]
            if self.moves.reaches_around[action]:
                ways = [(ALL_AROUND if aims[chances > 0].all(axis=1).any() else AROUND, 0, 0, 1.0)]
            turn = pose_chances[pose, action, next_pose]
            rows += [
                (pose, action, verbs[action], *way[:3], next_pose, way[3] * turn) for way in ways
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
        sizes = (int(self.moves.verbs.max()) + 1, self.symbol_count)
        table = tables.table_of(self.rules, *sizes, self._worth, self.usual_reward)
        return table._replace(slides=tables.slides_of(self.stated, self.moves.aims.tolist()))

    @functools.cached_property
    def dynamics(self) -> ticks.Dynamics:
        return tables.dynamics_of(self.stated, self.passable, self.symbol_count, self._worth)

    def conditions_of(self, rules: Sequence[Rule]) -> engine.Conditions:
        return tables.conditions_of(rules, int(self.moves.verbs.max()) + 1, self.symbol_count)

    @functools.cached_property
    def period(self) -> int:
        """The steps after which all that the rules ask of the clock repeats."""
        conditions = (each for rule in self.stated for each in rule.conditions)
        return math.lcm(*(each.which for each in conditions if each.about == About.CLOCK))

    @functools.cached_property
    def has_reward(self) -> bool:
        return any(map(self.is_wanted, self.outcomes))

    @functools.cached_property
    def is_for_survival(self) -> bool:
        """Whether it has resource counters and no win, so that an episode is a life."""
        return bool(self.capacities) and all(each.ending != Ending.WIN for each in self.outcomes)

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
            if rule.verb != WALK or kinds[rule.anchor] == Kind.REWARDS:
                continue
            if self.is_wanted(outcome):
                kinds[rule.anchor] = Kind.REWARDS
            elif outcome.ending:
                kinds[rule.anchor] = Kind.ENDS
            elif outcome.moves and TELEPORT not in outcome.effects:
                kinds[rule.anchor] = Kind.COSTS if self.gain(outcome) < 0 else Kind.FREE
        return kinds

    def gain(self, outcome: Outcome) -> float:
        """How much more than a usual step an outcome pays, counted in steps."""
        return (outcome.reward - self.usual_reward) / self.step_price

    def is_wanted(self, outcome: Outcome) -> bool:
        if outcome.ending:
            return outcome.ending == Ending.WIN
        # Where moving costs, a free bump pays more than a usual step, and is still no prize.
        return self.gain(outcome) > 0 and (outcome.reward > 0 or outcome.changes_map)

    def world(self, belief: Belief, with_objects: bool = True) -> engine.World:
        symbols = belief.with_movers() if with_objects else belief.symbols
        carried = np.bincount(belief.carried, minlength=self.symbol_count)
        rows, columns = symbols.shape
        row, column = belief.start or belief.cell
        wrapping: Any = (0, 0, 0, 0)
        if any(self.wraps):
            wrapping = tuple(wrapping_of(symbols[None], self.wraps)[0].tolist())
        values = engine.world_values(symbols, carried)
        sizes = (rows, columns, self.symbol_count)
        start = row * columns + column
        return engine.World(values, *sizes, start, wrapping, belief.clock, *self._traits)

    def successors(self, belief: Belief, action: int) -> list[Successor]:
        """How an action may turn out, before any object has had its tick."""
        table = self.table
        world = self.world(belief)
        successors = []
        for tried in self.tries_of(belief.pose, action):
            rule, agent = engine.rule_at(table, world, *belief.cell, tried)
            for number in range(table.first_outcome[rule], table.first_outcome[rule + 1]):
                chance, reward, _, ending, *_ = self.outcomes[number]
                after = self._after(belief, world, agent, int(tried["next_pose"]), number)
                successors.append(
                    Successor(chance * float(tried["chance"]), after, reward, ending > 0)
                )
        return successors

    def next(
        self, belief: Belief, action: int, rng: np.random.Generator | None = None
    ) -> list[Successor]:
        """With the tick, in which each object takes its likeliest branch, or one that is drawn."""
        successors = self.successors(belief, action)
        if not self.passable:
            return successors
        return [each for own in successors for each in self._with_tick(own, belief.clock, rng)]

    def may_teleport(self, belief: Belief, action: int) -> bool:
        world, table = self.world(belief), self.table
        tries = self.tries_of(belief.pose, action)
        rules = (engine.rule_at(table, world, *belief.cell, tried)[0] for tried in tries)
        return any(rule and TELEPORT in self.rules[rule - 1].effects(Does.JUMP) for rule in rules)

    def after(self, belief: Belief, tried: Any, outcome: int) -> Belief:
        """The belief after a try that has the outcome of this number, and before the tick."""
        world = self.world(belief)
        _, agent = engine.rule_at(self.table, world, *belief.cell, tried)
        return self._after(belief, world, agent, int(tried["next_pose"]), outcome)

    def aimed_at(self, belief: Belief, tried: Any) -> int:
        """The number of the cell that decides a try, after any slides."""
        world = self.world(belief)
        return int(
            engine.cell_ahead(world, engine.rule_at(self.table, world, *belief.cell, tried)[1], 1)
        )

    def ticked(
        self, belief: Belief, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The objects after a tick, and the chance of each outcome of a contact."""
        objects = belief.objects()
        mode, draws = (ticks.DRAWN, rng.random(len(objects))) if rng else (ticks.LIKELIEST, [])
        world = self.world(belief, with_objects=False)
        return ticks.tick(self.dynamics, world, objects, belief.place, mode, np.array(draws))

    def _with_tick(self, own: Successor, clock: int, rng: Any) -> list[Successor]:
        if own.terminated or not own.belief.movers:
            return [own]
        objects, contacts = self.ticked(own.belief._replace(clock=clock), rng)
        after = own.belief.with_objects(objects)
        left = own.chance
        successors = []
        for number in np.flatnonzero(contacts):
            _, reward, _, ending, *_ = self._object_outcomes[number]
            if ending or reward != self.usual_reward:
                chance = left * min(float(contacts[number]), 1)
                successors.append(Successor(chance, after, reward, ending > 0))
                left -= chance
        return successors + [own._replace(chance=left, belief=after)] * (left > 0)

    def _after(
        self, belief: Belief, world: engine.World, agent: engine.Actor, pose: int, outcome: int
    ) -> Belief:
        clock = (belief.clock + 1) % self.period
        if all(effect.does <= Does.JUMP for effect in self.outcomes[outcome].effects):
            cell = engine.arrival(world, agent, self.table.outcomes[outcome])
            return belief._replace(cell=divmod(cell, world.columns), pose=pose, clock=clock)
        world = self.world(belief, with_objects=False)
        is_object = self.dynamics.is_object
        cell, objects = ticks.carry_out(
            self.table, is_object, world, belief.objects(), agent, outcome
        )
        cells = belief.symbols.size
        counts = world.values[cells + 2 :][: self.symbol_count - 1]
        return belief.with_objects(objects)._replace(
            symbols=world.values[:cells].astype(np.uint8).reshape(belief.symbols.shape),
            cell=divmod(cell, world.columns),
            pose=pose,
            carried=tuple(np.arange(1, self.symbol_count).repeat(counts).tolist()),
            clock=clock,
        )

    def _worth(self, outcome: Outcome) -> tuple[float, bool]:
        return self.gain(outcome), self.is_wanted(outcome)

    @functools.cached_property
    def _traits(self) -> tuple[np.ndarray, np.ndarray]:
        return tables.passing_pushes(self.stated), tables.access_of(self.passable)

    @functools.cached_property
    def _object_outcomes(self) -> list[Outcome]:
        """In the order of the table of the dynamics."""
        own = [r for r in self.stated if r.verb in (TICK, CONTACT) and r.anchor in self.passable]
        own.sort(key=lambda rule: (-rule.verb, rule.anchor))
        return [self.outcomes[0], *(each for rule in own for each in rule.outcomes)]
