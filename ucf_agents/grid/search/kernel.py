"""The inner loop of the best-first search, compiled by Numba.

A node is the world just after a change to the map. To expand it, a flood finds all that the agent
can reach without changing anything, and each change that it could then make is a child. A node
keeps only that change and its parent, so its size does not depend on the map's.
A state is a pose and a cell.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.rules.engine import (
    Actor,
    Conditions,
    Table,
    World,
    agent_at,
    arrival,
    cell_ahead,
    list_changes,
    resolve,
    room_for_changes,
    rule_at,
    rule_of_action,
    set_value,
)
from ucf_agents.rules.form import AROUND

DEAD = 10**9
"""The estimate for a symbol in a cell from which the goal can never be reached."""
UNTRIED = -1
"""In place of an outcome."""

WORTH = np.dtype(
    [("cost", np.float32), ("gain", np.float32), ("is_plain", np.bool_), ("is_prize", np.bool_)],
    align=True,
)
_NODE = np.dtype(
    [(name, np.int32) for name in ("parent", "next", "acted_in", "attempt", "outcome", "state")]
    + [("cost", np.float32), ("gain", np.float32)]
    + [(name, np.int64) for name in ("estimate", "world_hash", "stock_hash")],
    align=True,
)

_TRIES_A_NODE = 250  # as much flooding as counts for one node towards the limit
_FOR_FINISHING = 1e9
_MORE_PATIENCE_FOR_REWARD = 30
_WEIGHT_OF_REPEATING = 6.0  # in steps, each time that the nodes of one sort double


class Choices(NamedTuple):
    """The rules, with the tries that are worth making and what each outcome is worth."""

    table: Table
    first_try: np.ndarray  # of each pose, and where the last one's end
    tries: np.ndarray
    try_costs: np.ndarray
    worths: np.ndarray


class Goal(NamedTuple):
    wants_reward: bool
    must_win: bool
    """Whether a plan that only gathers rewards falls short."""
    best_prize: float
    """The most that any way of winning gains."""
    cell: int
    """The cell to reach, or −1 for any."""
    must_clear: bool
    """Whether the estimates of all tiles must come to zero."""
    untried: Conditions
    """If there are any of these situations, the goal is to try one."""
    cell_costs: np.ndarray
    """For each cell, a cost in steps for trying something from it."""
    tile_estimates: np.ndarray
    """(symbols, cells): about how many steps of work are left on such a tile."""
    distances: np.ndarray
    """For each cell, about how far it is from the goal."""
    risks: np.ndarray
    """(poses, actions, cells): a cost in steps. If it is empty, there is none."""
    is_avoided: np.ndarray
    is_thing: np.ndarray
    """For each symbol, whether it stands in the way and can be changed."""
    may_open: np.ndarray
    """If the agent can wall itself off: for each symbol, whether it may ever be entered."""
    is_required: np.ndarray
    """For each symbol, whether no tile of it may be left."""
    price_without_end: float
    """What a step counts for in a plan that does not end the episode."""
    patience: float
    """For how many nodes it goes on to look for a better plan."""


class _Flood(NamedTuple):
    """What a flood leaves behind for each state: its cost, and how it was reached."""

    where: np.ndarray  # (states, 4): the pose, cell, row and column
    costs: np.ndarray
    came_from: np.ndarray  # (states, 3): the state, the try and the outcome
    waiting: np.ndarray  # a ring of states
    is_waiting: np.ndarray
    reached: np.ndarray
    touched_by: np.ndarray  # the number of the last flood to touch each cell, and of all floods


@compiled()
def search(
    choices: Choices, goal: Goal, world: World, state: int, limit: float
) -> tuple[Any, bool, bool, int]:
    """The best plan's steps, whether it finishes, whether the limit was hit, and the nodes made."""
    cells = world.rows * world.columns
    states = (len(choices.first_try) - 1) * cells
    start = world.values.copy()
    room = room_for_changes(choices.table, world)
    flood = _new_flood(states, cells, world.columns)
    nodes = np.zeros(256, _NODE)
    nodes[0].state = state
    for cell in range(cells):
        nodes[0].estimate += goal.tile_estimates[start[cell], cell]
    count = 1
    queue = [(np.float32(0), np.int32(0))]
    cheapest = {_key(nodes[0]): np.float32(0)}
    of_each_sort = {0: 0}
    best = restored = 0
    best_worth = -np.inf
    is_finished = False
    leaves_reward = True
    work = 0.0
    deadline = limit

    while queue and work < deadline:
        number = int(heapq.heappop(queue)[1])
        if nodes[number].cost > cheapest[_key(nodes[number])]:
            continue
        if is_finished and not leaves_reward and nodes[number].cost >= nodes[best].cost:
            continue
        _restore(choices, nodes, number, restored, start, world, room)
        restored = number
        if len(goal.may_open) and _is_walled_off(choices, goal, world, nodes[number].state % cells):
            continue
        options, tries, distance, touched_hash = _flood(choices, goal, world, nodes[number], flood)
        work += tries / _TRIES_A_NODE
        while count + len(options) > len(nodes):
            nodes = np.concatenate((nodes, np.zeros(len(nodes), _NODE)))

        for option in options:
            child = nodes[count]
            _fill_in(child, number, nodes[number], option, choices, goal, world, room, flood.where)
            finishes, goes_on, worth = _judge(child, choices, goal, cells)
            is_best = worth > best_worth
            if is_best and goal.wants_reward:
                prize = choices.table.outcomes[child.outcome].gain
                leaves_reward = child.estimate > 0 or prize < goal.best_prize
            elif is_best:
                leaves_reward = False
            if is_best and finishes and (not is_finished or child.gain > nodes[best].gain):
                patience = goal.patience * (_MORE_PATIENCE_FOR_REWARD if leaves_reward else 1)
                deadline = min(work + patience, limit)
                is_finished = True
            if is_best:
                best = count
                best_worth = worth
            is_cheaper = goes_on and child.cost < cheapest.get(_key(child), np.float32(np.inf))
            if is_cheaper:
                cheapest[_key(child)] = child.cost
                # Dropping a key in one more place is nothing new, and has to wait.
                sort = child.stock_hash + touched_hash
                of_each_sort[sort] = of_each_sort.get(sort, 0) + 1
                repeating = _WEIGHT_OF_REPEATING * np.log2(of_each_sort[sort])
                priority = child.cost + child.estimate + distance + repeating
                heapq.heappush(queue, (np.float32(priority), np.int32(count)))
            if is_best or is_cheaper:
                count += 1
                work += is_cheaper

    # Each step is found by flooding again from the node before it.
    steps = [(0, 0, 0)][:0]
    for each in _lineage(nodes, best):
        parent = nodes[each].parent
        _restore(choices, nodes, parent, restored, start, world, room)
        restored = parent
        _flood(choices, goal, world, nodes[parent], flood)
        steps.extend(_walk_to(nodes[each], nodes[parent].state, flood.came_from))
    return steps, is_finished, len(queue) > 0 and not is_finished, count


@compiled()
def _new_flood(states: int, cells: int, columns: int) -> _Flood:
    where = np.zeros((states, 4), np.int32)
    for state in range(states):
        pose, cell = divmod(state, cells)
        where[state, 0], where[state, 1] = pose, cell
        where[state, 2], where[state, 3] = divmod(cell, columns)
    return _Flood(
        where,
        np.full(states, np.inf, np.float32),
        np.zeros((states, 3), np.int32),
        np.zeros(states + 1, np.int32),
        np.zeros(states, np.bool_),
        np.zeros(states + 1, np.int32),
        np.zeros(cells + 2, np.int64),
    )


@compiled()
def _is_walled_off(choices: Choices, goal: Goal, world: World, start: int) -> bool:
    """Whether a tile that must go can never be touched again, which makes a node a dead end."""
    cells = world.rows * world.columns
    is_touched = np.zeros(cells + 1, np.bool_)
    waiting = [start]
    while waiting:
        row, column = divmod(waiting.pop(), world.columns)
        for tried in choices.tries:
            ahead = cell_ahead(world, agent_at(row, column, tried))
            if not is_touched[ahead] and goal.may_open[world.values[ahead]]:
                waiting.append(ahead)
            is_touched[ahead] = True
    return bool((goal.is_required[world.values[:cells]] & ~is_touched[:cells]).any())


@inlined
def _judge(node: Any, choices: Choices, goal: Goal, cells: int) -> tuple[bool, bool, float]:
    """Whether a plan may finish here, whether it may go on, and what it is worth if it stops."""
    if node.outcome == UNTRIED:
        return True, False, -float(node.cost)
    goes_on = not choices.table.outcomes[node.outcome].ending and node.estimate < DEAD
    if not goal.wants_reward:
        is_there = goal.cell < 0 or goal.cell == node.state % cells
        finishes = is_there and (node.estimate == 0 if goal.must_clear else goal.cell >= 0)
        return finishes, goes_on and not finishes, -float(node.cost) if finishes else -np.inf
    if choices.worths[node.outcome].is_prize:
        return True, False, _FOR_FINISHING + float(node.gain) - node.cost
    if node.gain > 0 and goes_on:
        return not goal.must_win, True, node.gain - goal.price_without_end * node.cost
    return False, goes_on, -np.inf


@compiled()
def _flood(
    choices: Choices, goal: Goal, world: World, node: Any, flood: _Flood
) -> tuple[Any, int, float, int]:
    """Walk everywhere from a node.

    It returns the options, each a state, a try, an outcome and a cost; the number of tries; the
    least distance from the goal that it came to; and a hash of the things that it could touch.
    """
    table, first_try, tries, try_costs, worths = choices
    first_outcome, outcomes = table.first_outcome, table.outcomes
    where, costs, came_from, waiting, is_waiting, reached, touched_by = flood
    stamp = touched_by[-1] = touched_by[-1] + 1
    distances = goal.distances
    values = world.values
    is_avoided = goal.is_avoided
    is_thing = goal.is_thing
    risks = goal.risks
    untried = goal.untried
    cell_costs = goal.cell_costs
    is_curious = len(untried.first_condition) > 1
    cells = world.rows * world.columns
    options = [(0, 0, 0, 0.0)][:0]
    costs[node.state] = 0
    waiting[0] = reached[0] = node.state
    first, last, reached_count = 0, 1, 1
    try_count = touched_hash = 0
    distance = np.inf

    # A state waits again if it is reached more cheaply. With equal costs none does.
    while first != last:
        state = waiting[first]
        first = first + 1 if first + 1 < len(waiting) else 0
        is_waiting[state] = False
        pose, cell, row, column = where[state, 0], where[state, 1], where[state, 2], where[state, 3]
        distance = min(distance, distances[cell])
        for attempt in range(first_try[pose], first_try[pose + 1]):
            tried = tries[attempt]
            try_count += 1
            cost = costs[state] + try_costs[attempt]
            if len(risks):
                cost += risks[pose, tried.action, cell]
            agent = agent_at(row, column, tried)
            ahead = cell_ahead(world, agent)
            if is_thing[values[ahead]] and touched_by[ahead] != stamp:
                touched_by[ahead] = stamp
                touched_hash += hashed(-2, values[ahead])
            if (
                is_curious
                and cell_costs[cell] < np.inf
                and rule_of_action(untried, world, agent)[0]
            ):
                options.append((state, attempt, UNTRIED, float(cost + cell_costs[cell])))

            rule, agent, slides = resolve(table, world, agent)
            if not (rule or slides) and tried.next_pose == pose:
                continue
            for result in range(first_outcome[rule], first_outcome[rule + 1]):
                arrived = arrival(world, agent, outcomes[result])
                worth = worths[result]
                total = np.inf if is_avoided[arrived] and arrived != cell else cost + worth.cost
                if total < np.inf and (not worth.is_plain or goal.cell == arrived != cell):
                    options.append((state, attempt, result, float(total)))
                next_state = tried.next_pose * cells + arrived
                if worth.is_plain and np.float32(total) < costs[next_state]:
                    reached[reached_count] = next_state
                    reached_count += costs[next_state] == np.inf
                    costs[next_state] = total
                    came_from[next_state, 0] = state
                    came_from[next_state, 1] = attempt
                    came_from[next_state, 2] = result
                    if not is_waiting[next_state]:
                        is_waiting[next_state] = True
                        waiting[last] = next_state
                        last = last + 1 if last + 1 < len(waiting) else 0

    for each in range(reached_count):
        costs[reached[each]] = np.inf
    return options, try_count, distance, touched_hash


@inlined
def _fill_in(
    child: Any,
    number: int,
    parent: Any,
    option: Any,
    choices: Choices,
    goal: Goal,
    world: World,
    room: np.ndarray,
    where: np.ndarray,
) -> None:
    child.parent = number
    child.acted_in, child.attempt, child.outcome, cost = option
    child.cost = parent.cost + cost
    child.gain = parent.gain
    child.estimate = parent.estimate
    child.world_hash = parent.world_hash
    child.stock_hash = parent.stock_hash
    child.state = child.acted_in
    if child.outcome == UNTRIED:
        return
    tried = choices.tries[child.attempt]
    outcome = choices.table.outcomes[child.outcome]
    cells = world.rows * world.columns
    row, column = where[child.acted_in, 2], where[child.acted_in, 3]
    agent = _last_move(choices.table, world, row, column, tried)
    child.state = tried.next_pose * cells + arrival(world, agent, outcome)
    child.gain += choices.worths[child.outcome].gain
    for change in range(list_changes(choices.table, world, agent, outcome, room)):
        index = room[change, 0]
        old, new = world.values[index], room[change, 1]
        child.world_hash += hashed(index, new) - hashed(index, old)
        anywhere = index if index >= cells else -3
        child.stock_hash += hashed(anywhere, new) - hashed(anywhere, old)
        if index < cells:
            child.estimate += goal.tile_estimates[new, index] - goal.tile_estimates[old, index]


@inlined
def _restore(
    choices: Choices, nodes: Any, number: int, now: int, start: Any, world: World, room: Any
) -> None:
    """Turn the world of the node `now` into that of another, by the changes that led to it."""
    depth = 0
    ancestor = number
    while ancestor not in (now, 0):
        nodes[nodes[ancestor].parent].next = ancestor
        ancestor = nodes[ancestor].parent
        depth += 1
    if ancestor != now:
        for index in range(len(start)):
            world.values[index] = start[index]
    each = ancestor
    for _ in range(depth):
        each = nodes[each].next
        node = nodes[each]
        row, column = divmod(node.acted_in % (world.rows * world.columns), world.columns)
        agent = _last_move(choices.table, world, row, column, choices.tries[node.attempt])
        outcome = choices.table.outcomes[node.outcome]
        for change in range(list_changes(choices.table, world, agent, outcome, room)):
            set_value(world, room[change, 0], room[change, 1])


@inlined
def _last_move(table: Table, world: World, row: int, column: int, tried: Any) -> Actor:
    """Most tries are their own last move, and then need no rule to be matched again."""
    if len(table.slides) or tried.aim <= AROUND:
        return rule_at(table, world, np.intp(row), np.intp(column), tried)[1]
    return agent_at(row, column, tried)


@compiled()
def _lineage(nodes: np.ndarray, number: int) -> Any:
    """The nodes from the root's child down to this one."""
    lineage = [0][:0]
    while number:
        lineage.append(number)
        number = nodes[number].parent
    lineage.reverse()
    return lineage


@compiled()
def _walk_to(node: Any, first_state: int, came_from: np.ndarray) -> Any:
    """The try, the outcome and the next state of each step from its parent's state to a node."""
    walk: Any = [(np.int64(node.attempt), np.int64(node.outcome), np.int64(node.state))]
    state = node.acted_in
    while state != first_state:
        earlier, attempt, outcome = came_from[state]
        walk.append((np.int64(attempt), np.int64(outcome), np.int64(state)))
        state = earlier
    return walk[::-1]


@inlined
def _key(node: Any) -> int:
    return node.world_hash + hashed(node.state, 256)


@inlined
def hashed(place: int, symbol: int) -> int:
    """A number that looks random. Sums of these tell worlds apart, and can be kept up to date."""
    bits = (np.int64(place) * 512 + symbol) * 0x2545F4914F6CDD1D
    bits = (bits ^ (bits >> 29)) * 0x369DEA0F31A53F85
    return int(bits ^ (bits >> 32))
