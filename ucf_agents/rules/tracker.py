"""Multi-object tracking: an assignment by the rules' own forecast, solved by the Hungarian method.

An object that is not seen is kept if it is likely hidden: under another, or out of sight.
"""

from typing import Any

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.rules.engine import World, cell_at
from ucf_agents.rules.form import AGENT, DIRECTIONS, NOT_YET, OUTSIDE
from ucf_agents.rules.ticks import (
    GONE,
    OBJECT,
    Dynamics,
    gap_between,
    heading_of,
    list_branches,
    one_tick_older,
    paint,
    room_for_branches,
    unpaint,
)

_SURPRISE = 0.03  # the weight of the prior beside a forecast
_STAYS, _KEEPS_GOING, _TURNS, _CUTS_ACROSS = 0.3, 0.4, 0.08, 0.01
_COMES_OR_GOES = 0.003
_CHANGES_KIND = 0.02
_CAUGHT = 0.3  # that an object is gone whose cell the agent has entered
_HIDDEN_FROM = 0.5
_SURE_FROM = 0.9
_MOST_UNSURE_TICKS = 3
_NEVER = 1e6


@compiled()
def tracked(
    dynamics: Dynamics,
    world: World,
    objects: np.ndarray,
    agent: int,
    shown: np.ndarray,
    has_ticked: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Follow some objects through a tick, to a frame that shows a symbol or OUTSIDE in each cell.

    It returns each of them as it is now, perhaps GONE, and after them the new ones. For each of
    the first it also returns the kind that it spawned, if any.
    """
    count = len(objects)
    seen = np.flatnonzero(dynamics.is_object[shown])
    seen = seen[seen != agent]
    under = np.empty(count, np.int32)
    paint(world, objects, under)
    ground, world.values[agent] = world.values[agent], AGENT
    branches = room_for_branches(dynamics)
    # Each object has one more column of its own, for not being seen.
    costs = np.full((count, len(seen) + count), _NEVER)
    after = np.zeros(count + len(seen), OBJECT)
    for number in range(count):
        own = objects[number]
        has_rules = dynamics.table.conditions.first_rule[own.kind : own.kind + 2]
        listed = list_branches(dynamics, world, own, agent, branches)
        forecast = branches[: listed * (has_ticked and has_rules[1] > has_rules[0])]
        forecast["cell"][forecast["cell"] == agent] = own.cell  # it cannot enter the agent's cell
        for column, cell in enumerate(seen):
            chance = _chance_of_showing(world, own, forecast, cell, shown[cell])
            if chance:
                costs[number, column] = -np.log(chance / _COMES_OR_GOES)
        chance = _unseen(dynamics, own, forecast, agent, shown, after[number])
        costs[number, len(seen) + number] = -np.log(chance)
    world.values[agent] = ground
    unpaint(world, objects, under)

    is_new = np.ones(len(seen), np.bool_)
    for number, column in enumerate(assignment(costs)):
        if column < len(seen):
            is_new[column] = False
            _see(world, objects[number], seen[column], shown[seen[column]], after[number])
            if not has_ticked and after[number].timer:
                after[number].timer = objects[number].timer
    spawned = np.zeros(count, np.int32)
    total = count
    for cell in seen[is_new]:
        new = after[total]
        new.cell, new.kind, new.timer = cell, shown[cell], NOT_YET
        _find_parent(dynamics, world, after[:count], new, spawned)
        total += 1
    after["likelihood"][:] = 1
    return after[:total], spawned


@inlined
def _chance_of_showing(world: World, own: Any, forecast: np.ndarray, cell: int, kind: int) -> float:
    down, right = gap_between(world, own.cell, cell)
    if max(abs(down), abs(right)) > 1:
        return 0.0
    prior = _CUTS_ACROSS if down and right else _TURNS if down or right else _STAYS
    if own.heading and own.timer == 0 and heading_of(down, right) == own.heading:
        prior = _KEEPS_GOING
    prior *= 1.0 if kind == own.kind else _CHANGES_KIND
    chance = prior * (_SURPRISE if len(forecast) else 1.0)
    for branch in forecast:
        chance += branch.chance * (branch.cell == cell and branch.kind == kind)
    return chance


@inlined
def _unseen(
    dynamics: Dynamics, own: Any, forecast: np.ndarray, agent: int, shown: np.ndarray, after: Any
) -> float:
    """The chance that an object is not seen. `after` gets what has then likeliest become of it."""
    after.cell, after.kind = own.cell, GONE
    if own.cell == agent:
        return _CAUGHT
    chance = _COMES_OR_GOES
    for branch in forecast:
        is_covered = shown[branch.cell] == OUTSIDE or dynamics.is_object[shown[branch.cell]]
        # To be hidden under another must never beat being that other.
        chance += branch.chance * (1.0 if branch.kind == GONE else _STAYS * is_covered)
        unseen = max(own.unseen, 1) + (branch.chance < _SURE_FROM)
        if is_covered and branch.chance > _HIDDEN_FROM and unseen <= _MOST_UNSURE_TICKS:
            after.cell, after.kind, after.unseen = branch.cell, branch.kind, unseen
            after.heading, after.timer = branch.heading, branch.timer
    return chance


@inlined
def _see(world: World, own: Any, cell: int, kind: int, after: Any) -> None:
    down, right = gap_between(world, own.cell, cell)
    after.cell, after.kind, after.unseen = cell, kind, 0
    after.heading = heading_of(down, right) or own.heading
    after.timer = 0 if down or right or kind != own.kind else one_tick_older(own.timer)


@inlined
def _find_parent(
    dynamics: Dynamics, world: World, objects: np.ndarray, new: Any, spawned: np.ndarray
) -> None:
    """A new object beside one that spawns its kind heads away from that one."""
    row, column = divmod(new.cell, world.columns)
    for number in range(len(objects)):
        parent = objects[number]
        for heading in range(1, 5 * (dynamics.offspring[parent.kind] == new.kind)):
            down, right = DIRECTIONS[heading]
            if cell_at(world, row - down, column - right) == parent.cell and not spawned[number]:
                spawned[number] = new.kind
                new.heading = parent.heading = heading
                new.timer = parent.timer = 0
                return


@compiled()
def assignment(costs: np.ndarray) -> np.ndarray:
    """The column of each row in the cheapest assignment, by shortest augmenting paths.

    SciPy's cannot be called from compiled code, and a fit solves one for every step.
    """
    rows, columns = costs.shape
    row_prices, column_prices = np.zeros(rows), np.zeros(columns)
    column_of, row_of = np.full(rows, -1), np.full(columns, -1)
    came_from = np.zeros(columns, np.int64)
    for first in range(rows):
        distances = np.full(columns, np.inf)
        is_reached = np.zeros(columns, np.bool_)
        row, nearest, distance = first, 0, 0.0
        while row >= 0:
            base, distance = distance - row_prices[row], np.inf
            for column in range(columns):
                through = base + costs[row, column] - column_prices[column]
                if not is_reached[column] and through < distances[column]:
                    distances[column], came_from[column] = through, row
                if not is_reached[column] and distances[column] < distance:
                    nearest, distance = column, distances[column]
            is_reached[nearest] = True
            row = row_of[nearest]
        row_prices[first] += distance
        for column in range(columns):
            if is_reached[column] and row_of[column] >= 0:
                row_prices[row_of[column]] += distance - distances[column]
                column_prices[column] -= distance - distances[column]
        while nearest >= 0:
            row = row_of[nearest] = came_from[nearest]
            column_of[row], nearest = nearest, column_of[row]
    return column_of
