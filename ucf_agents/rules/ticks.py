"""Simulating objects for one tick. All decide at once, after the agent has acted.

A world's values hold only what stands still. Objects are painted over them while rules are matched.
"""

from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.rules.engine import (
    BARRED,
    FREE,
    Actor,
    Table,
    World,
    arrival,
    cell_ahead,
    cell_at,
    first_rule,
    list_changes,
    offset_of,
    room_for_changes,
    set_value,
)
from ucf_agents.rules.form import (
    AGENT,
    DIRECTIONS,
    LONGEST_TIMER,
    NOT_YET,
    Does,
    Frame,
)

OF_TICKS, OF_CONTACTS = range(2)
"""The verbs of the table in `Dynamics`."""
GONE = 0
"""The kind of an object that has vanished."""
LIKELIEST, NEAREST, DRAWN = range(3)
"""Which branch an object takes: the likeliest, the one nearest the agent if it harms, or any."""

OBJECT = np.dtype(
    [(name, np.int32) for name in ("cell", "kind", "heading", "timer", "unseen")]
    + [("likelihood", np.float32)],
    align=True,
)
"""`unseen` grows while it is hidden. `likelihood` is that of the branches that a search gave it."""
BRANCH = np.dtype(
    [(name, np.int32) for name in ("cell", "kind", "heading", "timer", "spawn", "target")]
    + [("chance", np.float64)],
    align=True,
)
"""One way in which a tick may go for an object. `target` is where it, or what it spawns, heads."""

_MOVE, _BECOME, _VANISH, _SPAWN = map(int, (Does.MOVE, Does.BECOME, Does.VANISH, Does.SPAWN))
_HEADING, _, _BY_ROWS, _BY_COLUMNS, _OF_4, _OF_8, _FREE_OF_4, _FREE_OF_8 = map(int, Frame)
_UP, _DOWN, _LEFT, _RIGHT = range(1, 5)
_RAREST_THREAT = 0.03


class Dynamics(NamedTuple):
    """The rules of the objects. The arrays have a row for each symbol."""

    table: Table
    is_object: np.ndarray
    frames: np.ndarray
    offspring: np.ndarray
    """The kind that it spawns, if any."""
    is_harmful: np.ndarray
    longest_timer: int
    """No rule tells longer timers apart."""


@inlined
def paint(world: World, objects: np.ndarray, under: np.ndarray) -> None:
    for number in range(len(objects)):
        under[number] = world.values[objects[number].cell]
        set_value(world, objects[number].cell, objects[number].kind)


@inlined
def unpaint(world: World, objects: np.ndarray, under: np.ndarray) -> None:
    for number in range(len(objects) - 1, -1, -1):
        set_value(world, objects[number].cell, under[number])


@inlined
def heading_of(down: int, right: int) -> int:
    for heading in range(len(DIRECTIONS)):
        if DIRECTIONS[heading][0] == down and DIRECTIONS[heading][1] == right:
            return heading
    return 0


@inlined
def gap_between(world: World, cell: int, other: int) -> tuple[int, int]:
    """The shortest way from one cell to another, as cells (down, right)."""
    down = other // world.columns - cell // world.columns
    right = other % world.columns - cell % world.columns
    _, height, _, width = world.wrapping
    down = (down + height // 2) % height - height // 2 if height else down
    return down, (right + width // 2) % width - width // 2 if width else right


@inlined
def one_tick_older(timer: int) -> int:
    return timer + (timer < LONGEST_TIMER)


@inlined
def directions_in(frame: int) -> int:
    return 4 if frame in (_OF_4, _FREE_OF_4) else 8 if frame in (_OF_8, _FREE_OF_8) else 1


@inlined
def object_at(world: World, own: Any, agent: int, frame: int, direction: int) -> Actor:
    """An object in a frame. A random frame has one for each `direction`, from 0 on."""
    gap_down, gap_right = gap_between(world, own.cell, agent)
    heading, side = _UP + direction, 1
    if frame == _HEADING and own.heading:
        heading = own.heading
    elif frame in (_BY_ROWS, _BY_COLUMNS):
        if abs(gap_down) + (frame == _BY_ROWS) > abs(gap_right):
            heading = _DOWN if gap_down > 0 else _UP
        else:
            heading = _RIGHT if gap_right > 0 else _LEFT
        side = -1 if gap_down * DIRECTIONS[heading][1] < gap_right * DIRECTIONS[heading][0] else 1
    down, right = DIRECTIONS[heading]
    row, column = divmod(np.intp(own.cell), world.columns)
    state = (np.intp(own.kind), np.intp(own.timer))
    return Actor(row, column, down, right, side, 0, heading, 0, *state, gap_down, gap_right)  # type: ignore[arg-type]


@compiled()
def room_for_branches(dynamics: Dynamics) -> np.ndarray:
    return np.zeros(len(DIRECTIONS) * len(dynamics.table.outcomes), BRANCH)


@compiled(_nrt=False)
def list_branches(dynamics: Dynamics, world: World, own: Any, agent: int, into: np.ndarray) -> int:
    """List how a tick may go for an object, in a world with the objects and the agent painted."""
    table = dynamics.table
    frame = dynamics.frames[own.kind]
    directions = directions_in(frame)
    count = choices = 0
    for direction in range(directions):
        actor = object_at(world, own, agent, frame, direction)
        is_free = world.access[own.kind, world.values[cell_ahead(world, actor)]] == FREE
        if frame >= _FREE_OF_4 and not is_free and (choices or direction < directions - 1):
            continue
        choices += 1
        rule = first_rule(table.conditions, OF_TICKS, own.kind, world, actor)
        for number in range(table.first_outcome[rule], table.first_outcome[rule + 1]):
            outcome = table.outcomes[number]
            branch = into[count]
            branch.chance = outcome.chance
            branch.cell = branch.target = own.cell
            branch.kind, branch.heading, branch.spawn = own.kind, own.heading, GONE
            branch.timer = one_tick_older(own.timer)
            for effect in range(outcome.first_effect, outcome.last_effect):
                _apply(world, actor, table.effects[effect], directions > 1, branch)
            count += 1
    for number in range(count):
        into[number].chance /= choices
    return count


@inlined
def _apply(world: World, actor: Actor, effect: np.ndarray, needs_room: bool, branch: Any) -> None:
    """A move is an attempt, which a tile that the object cannot enter brings to nothing."""
    does, place, kind = effect[0], effect[1], effect[2]
    if does in (_BECOME, _VANISH):
        branch.kind, branch.timer = kind if does == _BECOME else GONE, 0
        return
    down, right = offset_of(actor, place)
    target = cell_at(world, actor.row + down, actor.column + right)
    access = world.access[actor.kind, world.values[target]]
    if access == FREE or (access != BARRED and not needs_room):
        branch.target, branch.heading, branch.timer = target, heading_of(down, right), 0
        branch.cell = target if does == _MOVE else branch.cell
        branch.spawn = kind if does == _SPAWN else GONE


@compiled(_nrt=False)
def rule_of_contact(dynamics: Dynamics, world: World, own: Any, agent: int, branch: Any) -> int:
    """For a branch whose target is the agent."""
    actor = object_at(world, own, agent, _BY_ROWS, 0)
    kind = branch.spawn or own.kind
    return first_rule(dynamics.table.conditions, OF_CONTACTS, kind, world, actor)


@compiled()
def tick(
    dynamics: Dynamics, world: World, objects: np.ndarray, agent: int, mode: int, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The objects after a tick, and the chance of each outcome of a contact with the agent.

    An object that runs into the agent stays where it is, or vanishes. `draws` has a number from 0
    to 1 for each object, if the mode is DRAWN.
    """
    table = dynamics.table
    under = np.empty(len(objects), np.int32)
    paint(world, objects, under)
    ground, world.values[agent] = world.values[agent], AGENT
    branches = room_for_branches(dynamics)
    after = np.zeros(2 * len(objects), OBJECT)
    contacts = np.zeros(len(table.outcomes))
    count = 0
    for number in range(len(objects)):
        own = objects[number]
        listed = branches[: list_branches(dynamics, world, own, agent, branches)]
        if mode == DRAWN:
            chosen = min(np.searchsorted(listed["chance"].cumsum(), draws[number]), len(listed) - 1)
            listed = listed[chosen : chosen + 1]
            listed[0].chance = 1
        for each in range(len(listed)):
            if listed[each].target == agent != own.cell:
                _meet_agent(dynamics, world, own, agent, listed[each], contacts)
        is_threat = mode == NEAREST and dynamics.is_harmful[own.kind]
        chosen, chance = _chosen(world, listed, agent, is_threat)
        branch = listed[chosen]
        # An object that cannot harm is taken to wait, unless it is clear where it goes.
        if mode == NEAREST and not is_threat and chance < 0.5:
            branch.cell, branch.kind, branch.spawn = own.cell, own.kind, GONE
        for kind, cell in ((branch.kind, branch.cell), (branch.spawn, branch.target)):
            if kind != GONE:
                new = after[count]
                new.cell, new.kind, new.heading, new.timer = (
                    cell,
                    kind,
                    branch.heading,
                    branch.timer,
                )
                new.likelihood = own.likelihood * chance if mode == NEAREST else 1
                count += 1
    world.values[agent] = ground
    unpaint(world, objects, under)
    return after[:count], contacts


@inlined
def _meet_agent(
    dynamics: Dynamics, world: World, own: Any, agent: int, branch: Any, contacts: np.ndarray
) -> None:
    table = dynamics.table
    rule = rule_of_contact(dynamics, world, own, agent, branch)
    first = table.first_outcome[rule]
    for number in range(first, table.first_outcome[rule + 1]):
        contacts[number] += own.likelihood * branch.chance * table.outcomes[number].chance
    if not branch.spawn:
        vanishes = table.outcomes[first].last_effect > table.outcomes[first].first_effect
        branch.kind, branch.timer = GONE if vanishes else own.kind, one_tick_older(own.timer)
    branch.cell, branch.target, branch.spawn = own.cell, own.cell, GONE


@inlined
def _chosen(world: World, branches: np.ndarray, agent: int, is_threat: bool) -> tuple[int, float]:
    """The number of a branch, and the chance of all that end alike."""
    best, best_chance, best_score = 0, 0.0, -np.inf
    for number in range(len(branches)):
        own = branches[number]
        chance = 0.0
        for other in branches:
            is_alike = other.cell == own.cell and other.target == own.target
            chance += other.chance * (is_alike and other.kind == own.kind)
        score = chance
        if is_threat and chance > _RAREST_THREAT and own.kind != GONE:
            down, right = gap_between(world, own.target, agent)
            score += 2 * (world.rows + world.columns - abs(down) - abs(right))
        if score > best_score:
            best, best_chance, best_score = number, chance, score
    return best, best_chance


@compiled()
def carry_out(
    table: Table,
    is_object: np.ndarray,
    world: World,
    objects: np.ndarray,
    agent: Actor,
    number: int,
) -> tuple[int, np.ndarray]:
    """Change a world by an outcome of the agent's, and return its cell and the objects."""
    under = np.empty(len(objects), np.int32)
    room = room_for_changes(table, world)
    paint(world, objects, under)
    arrived = arrival(world, agent, table.outcomes[number])
    changes = room[: list_changes(table, world, agent, table.outcomes[number], room)]
    unpaint(world, objects, under)
    for index, new in changes:
        is_there = objects["cell"] == index
        objects = objects[~is_there]
        if index < world.rows * world.columns and is_object[new]:
            objects = np.concatenate((objects, np.zeros(1, OBJECT)))
            placed = objects[-1]
            placed.cell, placed.kind, placed.likelihood = index, new, 1
            placed.heading, placed.timer = heading_of(agent.down, agent.right), NOT_YET
        elif not is_there.any():
            set_value(world, index, new)
    return arrived, objects
