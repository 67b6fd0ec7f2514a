"""The rule matcher, compiled by Numba. Learning, checking, `next` and every search come here.

Cells are numbered row by row, and one more number stands for all that lie beyond the edge.
"""

from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.rules.form import (
    ANYTHING,
    AROUND,
    BEYOND,
    DIRECTIONS,
    HERE,
    OUTSIDE,
    PLACES,
    START,
    WALK,
    About,
    Does,
)

NO_JUMP, ANYWHERE = -1, -2
BARRED, OCCUPIED, FREE = range(3)
"""What a cell is to an object that would enter it."""

TRY = np.dtype(
    [(name, np.int32) for name in ("pose", "action", "verb", "aim", "down", "right", "next_pose")]
    + [("chance", np.float64)],
    align=True,
)
"""One way in which an action may be carried out, before any tile has its say."""
OUTCOME = np.dtype(
    [(name, np.int32) for name in ("first_effect", "last_effect", "jump", "ending")]
    + [(name, np.float64) for name in ("chance", "gain", "stake")]
    + [(name, np.bool_) for name in ("steps", "changes", "is_wanted", "may_slide")],
    align=True,
)
SLIDE = np.dtype(
    [(name, np.int32) for name in ("aim", "down", "right")]
    + [(name, np.bool_) for name in ("on_arriving", "on_staying", "repeats")],
    align=True,
)
"""How a tile moves the agent on. With no direction, it keeps the agent's."""

_TILE, _CARRIED, _LEFT, _NEAR, _AIM, _ACTION, _CLOCK, _FREE, _TIMER, _GAP = map(int, About)
_PUT, _REPLACE, _COUNT = map(int, (Does.PUT, Does.REPLACE, Does.COUNT))
_LONGEST_SLIDE = 512  # conveyors may run in a circle


class World(NamedTuple):
    values: np.ndarray
    """The symbol of each cell, then how many of each symbol are carried, and how many are left."""
    rows: int
    columns: int
    symbol_count: int
    start: int
    """The cell in which the episode began."""
    wrapping: tuple[int, int, int, int]
    """The top and height, and the left and width, within which the map wraps. Either may be 0."""
    clock: int
    passes_pushes: np.ndarray
    """For each symbol, whether a push goes through it."""
    access: np.ndarray
    """For each kind of object and each symbol: BARRED, OCCUPIED or FREE."""


class Actor(NamedTuple):
    """The agent or an object as a rule sees it: its cell, its frame, and what it is doing."""

    row: int
    column: int
    down: int
    right: int
    side: int
    """It is −1 where left and right are swapped."""
    verb: int
    aim: int
    action: int
    kind: int
    timer: int
    gap_down: int
    gap_right: int


class Conditions(NamedTuple):
    """Each `first_…` says where a run of rows starts, and where the last one ends."""

    first_rule: np.ndarray  # of each verb and anchor
    first_condition: np.ndarray  # of each rule
    rows: np.ndarray


class Table(NamedTuple):
    """Some rules as arrays. They are numbered from 1, and rule 0 is that nothing happens."""

    conditions: Conditions
    first_outcome: np.ndarray  # of each rule
    outcomes: np.ndarray
    effects: np.ndarray
    most_effects: int
    slides: np.ndarray
    """For each symbol, or empty if no tile moves the agent."""


@compiled()
def world_values(symbols: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """`carried` says how many there are of each symbol."""
    cells = symbols.size
    values = np.zeros(cells + 1 + 2 * len(carried), np.int32)
    for cell, symbol in enumerate(symbols.flat):
        values[cell] = symbol
        values[cells + 1 + len(carried) + symbol] += 1
    for symbol in range(ANYTHING + 1, len(carried)):
        values[cells + 1 + symbol] = carried[symbol]
        values[cells + 1 + ANYTHING] += carried[symbol]
    return values


@inlined
def set_value(world: World, index: int, new: int) -> None:
    """Change a tile or a count, and keep the sums right."""
    values = world.values
    counts = world.rows * world.columns + 1
    if index < counts:
        values[counts + world.symbol_count + values[index]] -= 1
        values[counts + world.symbol_count + new] += 1
    else:
        values[counts + ANYTHING] += new - values[index]
    values[index] = new


@inlined
def cell_at(world: World, row: int, column: int) -> int:
    top, height, left, width = world.wrapping
    if height:
        row = top + (row - top) % height
    if width:
        column = left + (column - left) % width
    if 0 <= row < world.rows and 0 <= column < world.columns:
        return row * world.columns + column
    return world.rows * world.columns


@inlined
def cell_ahead(world: World, actor: Actor, steps: int = 1) -> int:
    return cell_at(world, actor.row + steps * actor.down, actor.column + steps * actor.right)


@inlined
def offset_of(actor: Actor, place: int) -> tuple[int, int]:
    forwards, sideways = PLACES[place]
    sideways *= actor.side
    down = forwards * actor.down + sideways * actor.right
    return down, forwards * actor.right - sideways * actor.down


@inlined
def place_of(world: World, actor: Actor, place: int) -> int:
    if place != BEYOND:
        down, right = offset_of(actor, place)
        return cell_at(world, actor.row + down, actor.column + right)
    steps = 1
    while world.passes_pushes[world.values[cell_ahead(world, actor, steps)]]:
        steps += 1
        if steps > world.rows + world.columns:  # the row goes all round a map that wraps
            break
    return cell_ahead(world, actor, max(steps, 2))


@inlined
def answer(world: World, actor: Actor, about: int, which: int) -> int:
    """The number that a condition asks for."""
    counts = world.rows * world.columns + 1
    number = 0
    if about in (_TILE, _FREE):
        number = world.values[place_of(world, actor, which)]
        if about == _FREE:
            number = world.access[actor.kind, number] == FREE
    elif about == _CARRIED:
        number = world.values[counts + which]
    elif about == _LEFT:
        number = world.values[counts + world.symbol_count + which]
    elif about == _NEAR:
        for down, right in DIRECTIONS[1:]:
            number += world.values[cell_at(world, actor.row + down, actor.column + right)] == which
    elif about == _CLOCK:
        number = world.clock % which
    elif about == _GAP:
        forwards = abs(actor.gap_down * actor.down + actor.gap_right * actor.right)
        sideways = abs(actor.gap_down * actor.right - actor.gap_right * actor.down)
        number = forwards * (which != 1) + sideways * (which != 0)
    else:
        number = actor.aim if about == _AIM else actor.action if about == _ACTION else actor.timer
    return number


@inlined
def first_rule(conditions: Conditions, verb: int, anchor: int, world: World, actor: Actor) -> int:
    """The number of the first rule of a verb and an anchor that applies, or 0."""
    group = verb * world.symbol_count + anchor
    rule = conditions.first_rule[group]
    end = conditions.first_rule[group + 1]
    asked = conditions.first_condition[rule]
    while rule < end and asked < conditions.first_condition[rule + 1]:
        number = answer(world, actor, conditions.rows[asked, 0], conditions.rows[asked, 1])
        if conditions.rows[asked, 2] <= number <= conditions.rows[asked, 3]:
            asked += 1
        else:
            rule += 1
            asked = conditions.first_condition[rule]
    return rule + 1 if rule < end else 0


@inlined
def _agent(row: int, column: int, down: int, right: int, verb: int, aim: int, action: int) -> Actor:
    """Numba needs every actor to have the same types."""
    cell = (np.intp(row), np.intp(column))
    forwards = (np.intp(down), np.intp(right))
    doing = (np.intp(verb), np.intp(aim), np.intp(action))
    return Actor(*cell, *forwards, 1, *doing, 0, 0, 0, 0)  # type: ignore[arg-type]


@inlined
def agent_at(row: int, column: int, tried: Any) -> Actor:
    return _agent(row, column, tried.down, tried.right, tried.verb, tried.aim, tried.action)


@inlined
def rule_of_action(conditions: Conditions, world: World, agent: Actor) -> tuple[int, Actor]:
    """The rule that applies to the tile that the agent aims at, and the agent as it aims there."""
    if agent.verb == WALK and agent.aim == HERE:
        return 0, agent
    direction = rule = 0
    while not rule and direction < (4 * -agent.aim if agent.aim <= AROUND else 1):
        direction += 1
        if agent.aim <= AROUND:
            down, right = DIRECTIONS[direction]
            agent = _agent(
                agent.row, agent.column, down, right, agent.verb, agent.aim, agent.action
            )
        ahead = world.values[cell_ahead(world, agent)]
        rule = first_rule(conditions, agent.verb, ahead, world, agent)
    return rule, agent


@inlined
def arrival(world: World, agent: Actor, outcome: Any) -> int:
    """The agent's cell after an outcome. It cannot step off the map."""
    cell = agent.row * world.columns + agent.column
    if outcome.jump == ANYWHERE or (not outcome.steps and outcome.jump == NO_JUMP):
        return cell
    ahead = cell_ahead(world, agent)
    cell = ahead if world.values[ahead] != OUTSIDE else cell
    if outcome.jump == START:
        return world.start
    for other in range(world.rows * world.columns * (outcome.jump != NO_JUMP)):
        if world.values[other] == outcome.jump and other != ahead:
            return other
    return cell


@inlined
def resolve(table: Table, world: World, agent: Actor, most: int = _LONGEST_SLIDE) -> tuple:
    """Follow an action through any slides, to its last move.

    It returns the rule that decides that move, the agent as it makes it, and the number of slides.
    """
    slides = 0
    may_slide = len(table.slides) > 0
    while True:
        rule, agent = rule_of_action(table.conditions, world, agent)
        if not may_slide or slides == most:
            break
        outcome = table.outcomes[table.first_outcome[rule]]
        cell = arrival(world, agent, outcome)
        slide = table.slides[world.values[cell]]
        has_moved = cell != agent.row * world.columns + agent.column
        is_due = slide.on_arriving if has_moved else slide.on_staying and not slides
        if not (outcome.may_slide and is_due):
            break
        row, column = divmod(cell, world.columns)
        if slide.down or slide.right:
            agent = _agent(row, column, slide.down, slide.right, WALK, slide.aim, agent.action)
        else:
            agent = _agent(row, column, agent.down, agent.right, WALK, agent.aim, agent.action)
        may_slide = slide.repeats
        slides += 1
    return rule, agent, slides


@compiled()
def rule_at(table: Table, world: World, row: int, column: int, tried: Any) -> tuple[int, Actor]:
    """`resolve` as a call of its own, for code that is not hot."""
    rule, agent, _ = resolve(table, world, agent_at(row, column, tried))
    return rule, agent


@compiled()
def room_for_changes(table: Table, world: World) -> np.ndarray:
    return np.empty(((world.rows * world.columns + 1) * table.most_effects, 2), np.int32)


@inlined
def list_changes(table: Table, world: World, agent: Actor, outcome: Any, into: np.ndarray) -> int:
    """List the index and the new number of each of the world's values that an outcome changes."""
    cells = world.rows * world.columns
    count = 0
    for effect in range(outcome.first_effect, outcome.last_effect):
        does = table.effects[effect, 0]
        which = table.effects[effect, 1]
        value = table.effects[effect, 2]
        first = last = 0
        if does == _PUT:
            first = place_of(world, agent, which)
            last = first + (world.values[first] != OUTSIDE)
        elif does == _REPLACE:
            last = cells
        elif does == _COUNT:
            first = cells + 1 + which
            last = first + 1
            value = max(world.values[first] + value, 0)
        for index in range(first, last):
            if does != _REPLACE or world.values[index] == which:
                into[count, 0] = index
                into[count, 1] = value
                count += 1
    return count
