"""Running the rules, compiled by Numba. Learning, checking, `next` and the searches all come here.

Cells are numbered row by row, and one more number stands for all that lie beyond the edge.
"""

from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.grid.rules.form import ANYTHING, HERE, PLACES, START, WALK, About, Does
from ucf_agents.grid.seeing.reader import OUTSIDE

NO_JUMP = -1

TRY = np.dtype(
    [(name, np.int32) for name in ("pose", "action", "verb", "aim", "down", "right", "next_pose")]
    + [("chance", np.float64)],
    align=True,
)
"""One way in which an action may be carried out, before any tile has its say."""
OUTCOME = np.dtype(
    [(name, np.int32) for name in ("first_effect", "last_effect", "jump", "ending")]
    + [(name, np.float64) for name in ("chance", "gain", "stake")]
    + [(name, np.bool_) for name in ("steps", "changes", "is_wanted")],
    align=True,
)

_TILE, _CARRIED, _LEFT, _NEAR, _AIM, _ = (int(about) for about in About)
_, _, _PUT, _REPLACE, _COUNT = (int(does) for does in Does)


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


class Conditions(NamedTuple):
    """Each `first_…` says where a run of rows starts, and where the last one ends."""

    first_rule: np.ndarray  # of each verb and symbol ahead
    first_condition: np.ndarray  # of each rule
    rows: np.ndarray


class Table(NamedTuple):
    """The rules as arrays. They are numbered from 1, and rule 0 is that nothing happens."""

    conditions: Conditions
    first_outcome: np.ndarray  # of each rule
    outcomes: np.ndarray
    effects: np.ndarray
    most_effects: int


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
def place_of(world: World, row: int, column: int, tried: Any, place: int) -> int:
    forwards, sideways = PLACES[place]
    down = forwards * tried.down + sideways * tried.right
    return cell_at(world, row + down, column + forwards * tried.right - sideways * tried.down)


@inlined
def answer(world: World, row: int, column: int, tried: Any, about: int, which: int) -> int:
    """The number that a condition asks for."""
    counts = world.rows * world.columns + 1
    number = 0
    if about == _TILE:
        number = world.values[place_of(world, row, column, tried, which)]
    elif about == _CARRIED:
        number = world.values[counts + which]
    elif about == _LEFT:
        number = world.values[counts + world.symbol_count + which]
    elif about == _NEAR:
        for around in (0, 1, 2, 3, 5, 6, 7, 8):
            cell = cell_at(world, row + around // 3 - 1, column + around % 3 - 1)
            number += world.values[cell] == which
    else:
        number = tried.aim if about == _AIM else tried.action
    return number


@inlined
def first_rule(conditions: Conditions, world: World, row: int, column: int, tried: Any) -> int:
    """The number of the first rule that applies, or 0."""
    ahead = world.values[cell_at(world, row + tried.down, column + tried.right)]
    group = tried.verb * world.symbol_count + ahead
    rule = conditions.first_rule[group]
    end = conditions.first_rule[group + 1] * (tried.verb != WALK or tried.aim != HERE)
    asked = conditions.first_condition[rule]
    while rule < end and asked < conditions.first_condition[rule + 1]:
        about = conditions.rows[asked, 0]
        number = answer(world, row, column, tried, about, conditions.rows[asked, 1])
        if conditions.rows[asked, 2] <= number <= conditions.rows[asked, 3]:
            asked += 1
        else:
            rule += 1
            asked = conditions.first_condition[rule]
    return rule + 1 if rule < end else 0


@inlined
def arrival(world: World, row: int, column: int, tried: Any, outcome: Any) -> int:
    """The agent's cell after an outcome. It cannot step off the map."""
    cell = row * world.columns + column
    if not outcome.steps and outcome.jump == NO_JUMP:
        return cell
    ahead = cell_at(world, row + tried.down, column + tried.right)
    cell = ahead if world.values[ahead] != OUTSIDE else cell
    if outcome.jump == START:
        return world.start
    for other in range(world.rows * world.columns * (outcome.jump != NO_JUMP)):
        if world.values[other] == outcome.jump and other != ahead:
            return other
    return cell


@compiled()
def room_for_changes(table: Table, world: World) -> np.ndarray:
    return np.empty(((world.rows * world.columns + 1) * table.most_effects, 2), np.int32)


@inlined
def list_changes(
    table: Table, world: World, row: int, column: int, tried: Any, outcome: Any, into: np.ndarray
) -> int:
    """List the index and the new number of each of the world's values that an outcome changes."""
    cells = world.rows * world.columns
    count = 0
    for effect in range(outcome.first_effect, outcome.last_effect):
        does = table.effects[effect, 0]
        which = table.effects[effect, 1]
        value = table.effects[effect, 2]
        first = last = 0
        if does == _PUT:
            first = place_of(world, row, column, tried, which)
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


@inlined
def carry_out(table: Table, world: World, cell: int, tried: Any, outcome: Any, room: Any) -> int:
    """Change the world by an outcome, and return the agent's cell."""
    row, column = divmod(cell, world.columns)
    arrived = arrival(world, row, column, tried, outcome)
    values = world.values
    counts = world.rows * world.columns + 1
    for change in range(list_changes(table, world, row, column, tried, outcome, room)):
        index = room[change, 0]
        new = room[change, 1]
        if index < counts:
            values[counts + world.symbol_count + values[index]] -= 1
            values[counts + world.symbol_count + new] += 1
        else:
            values[counts + ANYTHING] += new - values[index]
        values[index] = new
    return arrived


@compiled()
def what_holds(
    conditions: np.ndarray, world: World, row: int, column: int, tried: Any
) -> tuple[int, np.ndarray]:
    """The symbol ahead, and whether each of some conditions holds."""
    holds = np.zeros(len(conditions), np.int64)
    for each, (about, which, least, most) in enumerate(conditions):
        holds[each] = least <= answer(world, row, column, tried, about, which) <= most
    return world.values[cell_at(world, row + tried.down, column + tried.right)], holds


class Situations(NamedTuple):
    """Many moments, each with a try. All but `maps` have a row for each of them."""

    maps: np.ndarray
    frames: np.ndarray
    """The row of `maps`."""
    wrapping: np.ndarray
    places: np.ndarray
    grounds: np.ndarray
    carried: np.ndarray
    tries: np.ndarray


@compiled()
def _world_in(situations: Situations, number: int) -> World:
    symbols = situations.maps[situations.frames[number]].copy()
    symbols[situations.places[number, 0], situations.places[number, 1]] = situations.grounds[number]
    carried = situations.carried[number]
    top, height, left, width = situations.wrapping[number]
    rows, columns = symbols.shape
    values = world_values(symbols, carried)
    return World(values, rows, columns, len(carried), 0, (top, height, left, width))


@compiled()
def answers_in(situations: Situations, asked: np.ndarray) -> np.ndarray:
    """For each situation, the number for each row (about, which) of `asked`."""
    answers = np.zeros((len(situations.tries), len(asked)), np.int16)
    for number, tried in enumerate(situations.tries):
        world = _world_in(situations, number)
        row, column = situations.places[number]
        for each in range(len(asked)):
            found = answer(world, row, column, tried, asked[each, 0], asked[each, 1])
            answers[number, each] = min(found, 2**15 - 1)
    return answers


@compiled()
def rules_in(situations: Situations, conditions: Conditions) -> np.ndarray:
    rules = np.zeros(len(situations.tries), np.int64)
    for number, tried in enumerate(situations.tries):
        row, column = situations.places[number]
        rules[number] = first_rule(conditions, _world_in(situations, number), row, column, tried)
    return rules
