"""Weighted A* through time, to one subgoal among objects that move. Numba compiles it.

Chance is determinised: a harmful object takes its branch nearest the agent, and a contact with it
then costs in proportion to the likelihood of the branches that it took.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.grid.search.kernel import UNTRIED, hashed
from ucf_agents.rules.engine import Actor, Table, World, agent_at, arrival, rule_at
from ucf_agents.rules.form import Ending
from ucf_agents.rules.ticks import NEAREST, Dynamics, carry_out, paint, tick, unpaint

STEPS_FOR_A_SURE_LOSS = 200.0

_LOSS = int(Ending.LOSS)
_STEPS_TO_SURVIVE = 4  # after the subgoal
_WEIGHT = 1.2
_SURE_FROM = 0.95
_NODE = np.dtype(
    [(name, np.int32) for name in ("parent", "attempt", "outcome", "state", "depth", "left", "map")]
    + [("cost", np.float64), ("key", np.int64)],
    align=True,
)
"""`left` counts down the steps to survive, and is above them until the subgoal is reached."""


class Simulator(NamedTuple):
    table: Table
    dynamics: Dynamics
    tries: np.ndarray
    first_try: np.ndarray  # of each pose and action
    period: int
    side_costs: np.ndarray
    """In steps, for each outcome of an action that is not the subgoal."""
    contact_costs: np.ndarray


class Subgoal(NamedTuple):
    outcome: int
    """The outcome to bring about, or UNTRIED for any."""
    is_goal: np.ndarray
    """(poses, actions, cells): where that counts."""
    is_anywhere: bool
    distances: np.ndarray
    """The steps from each state to the subgoal, if nothing moved."""
    is_avoided: np.ndarray


@compiled()
def look_ahead(
    simulator: Simulator, goal: Subgoal, world: World, objects: np.ndarray, state: int, limit: int
) -> tuple[np.ndarray, int]:
    """The nodes of the best path after the root, and how many of them lead to the subgoal.

    If `limit` expansions find no path, that number is 0 and the path is the most promising one.
    """
    cells = world.rows * world.columns
    actions = goal.is_goal.shape[1]
    nodes = np.zeros(actions * limit + 1, _NODE)
    nodes[0].state = state
    nodes[0].left = _STEPS_TO_SURVIVE + goal.is_goal.any()
    maps, map_hashes, objects_of = [world.values], [0], [objects]
    cheapest = {0: 0.0}
    queue = [(0.0, 0, 0)]
    best, best_promise = 0, np.inf
    for _ in range(limit):
        if not queue:
            break
        number = heapq.heappop(queue)[2]
        node = nodes[number]
        if node.left == 0:
            best = number
            break
        pose, cell = divmod(node.state, cells)
        now = _moved_on(world, maps[node.map], (world.clock + node.depth) % simulator.period)
        for action in range(actions):
            before = objects_of[number]
            attempt, result, agent, risk = _act(
                simulator, now, before, pose * actions + action, cell
            )
            outcome = simulator.table.outcomes[result]
            is_goal = goal.is_goal[pose, action, cell] or goal.is_anywhere
            is_goal &= node.left > _STEPS_TO_SURVIVE and goal.outcome in (UNTRIED, result)
            cost = 1 + (
                0 if is_goal else simulator.side_costs[result] + STEPS_FOR_A_SURE_LOSS * risk
            )

            after = now
            changes = outcome.last_effect - outcome.first_effect > outcome.steps
            if changes:
                after = _moved_on(now, now.values.copy(), now.clock)
                is_object = simulator.dynamics.is_object
                arrived, before = carry_out(
                    simulator.table, is_object, after, before, agent, result
                )
            else:
                arrived = arrival(now, agent, outcome)
            if not outcome.ending:
                draws = np.zeros(0)
                before, contacts = tick(simulator.dynamics, after, before, arrived, NEAREST, draws)
                cost += (contacts * simulator.contact_costs).sum()
            if goal.is_avoided[arrived] and arrived != cell:
                continue

            child = nodes[len(objects_of)]
            child.parent, child.attempt, child.outcome = number, attempt, result
            child.state = simulator.tries[attempt].next_pose * cells + arrived
            child.depth, child.cost = node.depth + 1, node.cost + cost
            child.left = node.left - (is_goal or node.left <= _STEPS_TO_SURVIVE)
            child.left *= not outcome.ending
            child.map = len(maps) if changes else node.map
            if changes:
                maps.append(after.values)
                map_hashes.append(_hash_of(after.values))
            child.key = key_of(simulator.dynamics, before)
            # Uncertain objects follow the agent, so that no two paths would meet again.
            key = (child.key or hashed(-1, child.depth)) + map_hashes[child.map]
            key += hashed(-2 - child.state, child.left) + hashed(
                -1, -(child.depth % simulator.period)
            )
            is_lost = cost > _SURE_FROM * STEPS_FOR_A_SURE_LOSS
            if child.cost >= cheapest.get(key, np.inf) or (is_lost and number):
                continue
            cheapest[key] = child.cost
            distance = goal.distances[child.state] if child.left > _STEPS_TO_SURVIVE else 0.0
            promise = child.cost - child.depth + distance
            promise += STEPS_FOR_A_SURE_LOSS / 8 * max(_STEPS_TO_SURVIVE + 2 - child.depth, 0)
            if promise < best_promise:
                best, best_promise = len(objects_of), promise
            if not is_lost:
                priority = child.cost + _WEIGHT * (distance + min(child.left, _STEPS_TO_SURVIVE))
                heapq.heappush(queue, (priority, -child.depth, len(objects_of)))
            objects_of.append(before)

    path = np.zeros(nodes[best].depth, _NODE)
    number = best
    while number:
        path[nodes[number].depth - 1] = nodes[number]
        number = nodes[number].parent
    to_subgoal = (path["left"] > _STEPS_TO_SURVIVE).sum() + 1
    return path, to_subgoal * (nodes[best].left == 0 and nodes[0].left > _STEPS_TO_SURVIVE)


@compiled()
def _moved_on(world: World, values: np.ndarray, clock: int) -> World:
    """The same world with other values, at another time."""
    _, rows, columns, symbol_count, start, wrapping, _, passes_pushes, access = world
    return World(values, rows, columns, symbol_count, start, wrapping, clock, passes_pushes, access)


@compiled()
def _act(
    simulator: Simulator, world: World, objects: np.ndarray, group: int, cell: int
) -> tuple[int, int, Actor, float]:
    """An action's likeliest try and outcome that do not lose, and its risk of losing."""
    table, tries = simulator.table, simulator.tries
    under = np.empty(len(objects), np.int32)
    paint(world, objects, under)
    row, column = divmod(cell, world.columns)
    best, best_result, best_chance, risk = 0, 0, -np.inf, 0.0
    best_agent = agent_at(row, column, tries[0])
    for attempt in range(simulator.first_try[group], simulator.first_try[group + 1]):
        rule, agent = rule_at(table, world, row, column, tries[attempt])
        for result in range(table.first_outcome[rule], table.first_outcome[rule + 1]):
            chance = tries[attempt].chance * table.outcomes[result].chance
            loses = table.outcomes[result].ending == _LOSS
            risk += chance * loses
            if chance - loses > best_chance:
                best, best_result, best_chance, best_agent = attempt, result, chance - loses, agent
    unpaint(world, objects, under)
    return best, best_result, best_agent, risk


@compiled()
def key_of(dynamics: Dynamics, objects: Any) -> int:
    """A hash of some objects, or 0 if any of them took a branch by chance."""
    key = 1
    for own in objects:
        if own.likelihood < 1:
            return 0
        timer = min(own.timer, dynamics.longest_timer)
        key += hashed((np.int64(own.cell) * 16 + own.heading) * 128 + timer, own.kind)
    return key


@inlined
def _hash_of(values: np.ndarray) -> int:
    key = 0
    for index in range(len(values)):
        key += hashed(index, values[index])
    return key
