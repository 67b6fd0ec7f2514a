"""Asking the matcher about many recorded steps of the agent at once."""

from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.rules.engine import (
    Conditions,
    Table,
    World,
    agent_at,
    answer,
    arrival,
    cell_ahead,
    resolve,
    rule_of_action,
    world_values,
)


class Situations(NamedTuple):
    """Many moments, each with a try. All but the first two have a row for each of them."""

    maps: np.ndarray
    passes_pushes: np.ndarray
    frames: np.ndarray
    """The row of `maps`."""
    wrapping: np.ndarray
    places: np.ndarray
    grounds: np.ndarray
    carried: np.ndarray
    clocks: np.ndarray
    tries: np.ndarray

    def among(self, rows: np.ndarray) -> "Situations":
        return Situations(*self[:2], *(each[rows] for each in self[2:]))


@compiled()
def _world_in(situations: Situations, number: int) -> World:
    symbols = situations.maps[situations.frames[number]].copy()
    symbols[situations.places[number, 0], situations.places[number, 1]] = situations.grounds[number]
    carried = situations.carried[number]
    top, height, left, width = situations.wrapping[number]
    rows, columns = symbols.shape
    return World(
        world_values(symbols, carried),
        rows,
        columns,
        len(carried),
        0,
        (top, height, left, width),
        situations.clocks[number],
        situations.passes_pushes,
        np.zeros((0, 0), np.uint8),
    )


@compiled()
def answers_in(situations: Situations, asked: np.ndarray) -> np.ndarray:
    """For each situation, the number for each row (about, which) of `asked`."""
    answers = np.zeros((len(situations.tries), len(asked)), np.int16)
    for number, tried in enumerate(situations.tries):
        world = _world_in(situations, number)
        agent = agent_at(situations.places[number, 0], situations.places[number, 1], tried)
        for each in range(len(asked)):
            found = answer(world, agent, asked[each, 0], asked[each, 1])
            answers[number, each] = min(found, 2**15 - 1)
    return answers


@compiled()
def rules_in(situations: Situations, conditions: Conditions) -> np.ndarray:
    rules = np.zeros(len(situations.tries), np.int64)
    for number, tried in enumerate(situations.tries):
        agent = agent_at(situations.places[number, 0], situations.places[number, 1], tried)
        rules[number], _ = rule_of_action(conditions, _world_in(situations, number), agent)
    return rules


@compiled()
def slides_in(situations: Situations, table: Table, most: int) -> np.ndarray:
    """For each situation: its slides, the agent's cell and aim in the last, and its arrival."""
    slides = np.zeros((len(situations.tries), 6), np.int64)
    for number, tried in enumerate(situations.tries):
        world = _world_in(situations, number)
        agent = agent_at(situations.places[number, 0], situations.places[number, 1], tried)
        rule, agent, count = resolve(table, world, agent, most)
        arrived = arrival(world, agent, table.outcomes[table.first_outcome[rule]])
        slides[number] = (count, agent.row, agent.column, agent.down, agent.right, arrived)
    return slides


@compiled()
def what_holds(
    conditions: np.ndarray, world: World, row: int, column: int, tried: Any
) -> tuple[int, np.ndarray]:
    """The symbol ahead, and whether each of some conditions holds."""
    agent = agent_at(row, column, tried)
    holds = np.zeros(len(conditions), np.int64)
    for each, (about, which, least, most) in enumerate(conditions):
        holds[each] = least <= answer(world, agent, about, which) <= most
    return world.values[cell_ahead(world, agent)], holds
