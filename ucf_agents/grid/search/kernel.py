"""The inner loop of the best-first search, compiled by Numba.

A node is the world just after a change to the map. To expand it, a flood finds all that the agent
can reach without changing anything, and each change that it could then make is a child. A node
keeps only that change and its parent, so its size does not depend on the map's.

Cells are numbered row by row in a map with a border of OUTSIDE. A state is a pose and a cell.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ucf_agents.grid.rules.rulebook import NOTHING, SAME, About

DEAD = 10**9
"""The estimate for a symbol in a cell from which the goal can never be reached."""

TRY = np.dtype(
    [(name, np.int32) for name in ("action", "verb", "aim", "stride", "next_pose")]
    + [("cost", np.float32), ("is_worth_trying", np.bool_)],
    align=True,
)
OUTCOME = np.dtype(
    [(name, np.int32) for name in ("ahead", "beyond", "takes", "gives_up")]
    + [("cost", np.float32), ("gain", np.float32)]
    + [(name, np.bool_) for name in ("moves", "is_plain", "ends", "is_prize")],
    align=True,
)
_NODE = np.dtype(
    [(name, np.int32) for name in ("parent", "acted_in", "attempt", "outcome", "state")]
    + [("cost", np.float32), ("gain", np.float32)]
    + [(name, np.int64) for name in ("estimate", "world_hash", "stock_hash")],
    align=True,
)

_BEYOND, _HOLDS, _AIM, _NONE_LEFT, _ = (int(about) for about in About)
_UNTRIED = -1  # in place of an outcome
_TRIES_A_NODE = 250  # as much flooding as counts for one node towards the limit
_FOR_FINISHING = 1e9
_MORE_PATIENCE_FOR_REWARD = 30
_WEIGHT_OF_REPEATING = 6.0  # in steps, each time that the nodes of one sort double


class Tables(NamedTuple):
    """The rules as arrays. Each `first_…` says where a run of rows starts and the last one ends."""

    first_try: np.ndarray  # of each pose
    tries: np.ndarray
    first_rule: np.ndarray  # of each verb and symbol ahead
    first_fact: np.ndarray  # of each rule
    facts: np.ndarray
    first_outcome: np.ndarray  # of each rule, and at last of nothing happening
    outcomes: np.ndarray


class Goal(NamedTuple):
    wants_reward: bool
    must_win: bool
    """Whether a plan that only gathers rewards falls short."""
    cell: int
    """The cell to reach, or −1 for any."""
    must_clear: bool
    """Whether the estimates of all tiles must come to zero."""
    untried: np.ndarray
    """(verbs, symbols ahead, About, values). If it is not empty, the goal is to try one."""
    tile_estimates: np.ndarray
    """(symbols, cells): about how many steps of work are left on such a tile."""
    distances: np.ndarray
    """For each cell, about how far it is from the goal."""
    risks: np.ndarray
    """(poses, actions, cells): a cost in steps. If it is empty, there is none."""
    is_avoided: np.ndarray
    is_thing: np.ndarray
    """For each symbol, whether it stands in the way and can be changed."""
    price_without_end: float
    """What a step counts for in a plan that does not end the episode."""
    patience: float
    """For how many nodes it goes on to look for a better plan."""


class World(NamedTuple):
    symbols: np.ndarray
    counts: np.ndarray
    """How many tiles have each symbol."""
    carried: np.ndarray
    """How many of each symbol are carried. At NOTHING it has 1 minus the number of all."""


class _Flood(NamedTuple):
    """What a flood leaves behind for each state: its cost, and how it was reached."""

    costs: np.ndarray
    came_from: np.ndarray  # (states, 3): the state, the try and the outcome
    is_waiting: np.ndarray
    is_touched: np.ndarray  # for each cell


@njit(cache=True)
def search(
    tables: Tables, goal: Goal, start: World, state: int, limit: float
) -> tuple[Any, bool, bool, int]:
    """The best plan's steps, whether it finishes, whether the limit was hit, and the nodes made."""
    cells = len(start.symbols)
    states = (len(tables.first_try) - 1) * cells
    world = World(start.symbols.copy(), start.counts.copy(), start.carried.copy())
    flood = _Flood(
        np.full(states, np.inf, np.float32),
        np.zeros((states, 3), np.int32),
        np.zeros(states, np.bool_),
        np.zeros(cells, np.bool_),
    )
    nodes = np.zeros(256, _NODE)
    nodes[0].state = state
    for cell in range(cells):
        nodes[0].estimate += goal.tile_estimates[start.symbols[cell], cell]
    count = 1
    queue = [(np.float32(0), np.int32(0))]
    cheapest = {_key(nodes[0]): np.float32(0)}
    of_each_sort = {0: 0}
    best = 0
    best_worth = -np.inf
    is_finished = False
    work = 0.0
    deadline = limit

    while queue and work < deadline:
        number = int(heapq.heappop(queue)[1])
        if nodes[number].cost > cheapest[_key(nodes[number])]:
            continue
        if is_finished and nodes[best].estimate == 0 and nodes[number].cost >= nodes[best].cost:
            continue
        _restore(tables, nodes, number, start, world)
        options, tries, distance, touched_hash = _flood(tables, goal, world, nodes[number], flood)
        work += tries / _TRIES_A_NODE
        while count + len(options) > len(nodes):
            nodes = np.concatenate((nodes, np.zeros(len(nodes), _NODE)))

        for option in options:
            child = nodes[count]
            _fill_in(child, number, nodes[number], option, tables, goal, world)
            finishes, goes_on, worth = _judge(child, tables, goal, cells)
            is_best = worth > best_worth
            if is_best and finishes and (not is_finished or child.gain > nodes[best].gain):
                leaves_reward = goal.wants_reward and child.estimate > 0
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

    steps = _steps_to(tables, goal, nodes, best, start, world, flood)
    return steps, is_finished, len(queue) > 0 and not is_finished, count


@njit(cache=True, inline="always")
def _judge(node: Any, tables: Tables, goal: Goal, cells: int) -> tuple[bool, bool, float]:
    """Whether a plan may finish here, whether it may go on, and what it is worth if it stops."""
    if node.outcome == _UNTRIED:
        return True, False, -float(node.cost)
    outcome = tables.outcomes[node.outcome]
    goes_on = not outcome.ends and node.estimate < DEAD
    if not goal.wants_reward:
        is_there = goal.cell < 0 or goal.cell == node.state % cells
        finishes = is_there and (node.estimate == 0 if goal.must_clear else goal.cell >= 0)
        return finishes, goes_on and not finishes, -float(node.cost) if finishes else -np.inf
    if outcome.is_prize:
        return True, False, _FOR_FINISHING + float(node.gain) - node.cost
    if node.gain > 0 and goes_on:
        return not goal.must_win, True, node.gain - goal.price_without_end * node.cost
    return False, goes_on, -np.inf


@njit(cache=True)
def _flood(
    tables: Tables, goal: Goal, world: World, node: Any, flood: _Flood
) -> tuple[Any, int, float, int]:
    """Walk everywhere from a node.

    It returns the options, each a state, a try, an outcome and a cost; the number of tries; the
    least distance from the goal that it came to; and a hash of the things that it could touch.
    """
    first_try, tries, first_rule, first_fact, facts, first_outcome, outcomes = tables
    symbols, counts, carried = world
    costs, came_from, is_waiting, is_touched = flood
    is_avoided = goal.is_avoided
    is_thing = goal.is_thing
    risks = goal.risks
    untried = goal.untried
    cells = len(symbols)
    options = [(0, 0, 0, 0.0)][:0]
    touched = [0][:0]
    reached = [int(node.state)]
    costs[node.state] = 0
    try_count = 0

    # A state is listed again if it is reached more cheaply. With equal costs none is.
    position = 0
    while position < len(reached):
        state = reached[position]
        position += 1
        is_waiting[state] = False
        pose, cell = divmod(state, cells)
        for attempt in range(first_try[pose], first_try[pose + 1]):
            tried = tries[attempt]
            try_count += 1
            ahead = symbols[cell + tried.stride]
            beyond = symbols[cell + 2 * tried.stride]
            cost = costs[state] + tried.cost
            if len(risks):
                cost += risks[pose, tried.action, cell]
            if is_thing[ahead] and not is_touched[cell + tried.stride]:
                is_touched[cell + tried.stride] = True
                touched.append(cell + tried.stride)
            if len(untried) and tried.is_worth_trying:  # noqa: SIM102 (the next test is dear)
                if _is_untried(untried[tried.verb, ahead], tried.aim, beyond, counts, carried):
                    options.append((state, attempt, _UNTRIED, float(cost)))

            rule = len(first_fact) - 1  # nothing happens
            group = tried.verb * len(counts) + ahead
            for candidate in range(first_rule[group], first_rule[group + 1]):
                applies = True
                for fact in range(first_fact[candidate], first_fact[candidate + 1]):
                    about = facts[fact, 0]
                    value = facts[fact, 1]
                    applies &= _holds(
                        about, value, tried.aim, beyond, counts[value], carried[value]
                    )
                if applies:
                    rule = candidate
                    break

            for result in range(first_outcome[rule], first_outcome[rule + 1]):
                outcome = outcomes[result]
                arrival = cell + tried.stride * outcome.moves
                if outcome.moves and is_avoided[arrival]:
                    continue
                total = cost + outcome.cost
                if not outcome.is_plain or (arrival == goal.cell and outcome.moves):
                    options.append((state, attempt, result, float(total)))
                next_state = tried.next_pose * cells + arrival
                if outcome.is_plain and total < costs[next_state]:
                    costs[next_state] = total
                    came_from[next_state, 0] = state
                    came_from[next_state, 1] = attempt
                    came_from[next_state, 2] = result
                    if not is_waiting[next_state]:
                        is_waiting[next_state] = True
                        reached.append(next_state)

    distance = np.inf
    for state in reached:
        distance = min(distance, goal.distances[state % cells])
        costs[state] = np.inf
    touched_hash = 0
    for cell in touched:
        touched_hash += _hash(-2, symbols[cell])
        is_touched[cell] = False
    return options, try_count, distance, touched_hash


@njit(cache=True, inline="always")
def _holds(about: int, value: int, aim: int, beyond: int, left: int, carried: int) -> bool:
    if about == _BEYOND:
        return beyond == value
    if about == _HOLDS:
        return carried > 0
    if about == _AIM:
        return aim == value
    return left == (0 if about == _NONE_LEFT else 1)


@njit(cache=True)
def _is_untried(
    untried: np.ndarray, aim: int, beyond: int, counts: np.ndarray, carried: np.ndarray
) -> bool:
    for value in range(len(counts)):
        if carried[value] > 0 and untried[_HOLDS, value]:
            return True
        if counts[value] == 0 and untried[_NONE_LEFT, value]:
            return True
    return bool(untried[_BEYOND, beyond] or untried[_AIM, aim])


@njit(cache=True, inline="always")
def _fill_in(
    child: Any, number: int, parent: Any, option: Any, tables: Tables, goal: Goal, world: World
) -> None:
    child.parent = number
    child.acted_in, child.attempt, child.outcome, cost = option
    child.cost = parent.cost + cost
    child.gain = parent.gain
    child.estimate = parent.estimate
    child.world_hash = parent.world_hash
    child.stock_hash = parent.stock_hash
    if child.outcome == _UNTRIED:
        return
    tried = tables.tries[child.attempt]
    outcome = tables.outcomes[child.outcome]
    cells = len(world.symbols)
    cell = child.acted_in % cells
    child.state = tried.next_pose * cells + cell + tried.stride * outcome.moves
    child.gain += outcome.gain
    for distance, new in ((1, outcome.ahead), (2, outcome.beyond)):
        changed = cell + distance * tried.stride
        old = world.symbols[changed]
        if new != SAME and old != NOTHING:
            child.estimate += goal.tile_estimates[new, changed] - goal.tile_estimates[old, changed]
            child.world_hash += _hash(changed, new) - _hash(changed, old)
            child.stock_hash += _hash(-3, new) - _hash(-3, old)
    for symbol, sign in ((outcome.takes, 1), (outcome.gives_up, -1)):
        if symbol != NOTHING and (sign > 0 or world.carried[symbol] > 0):
            child.world_hash += sign * _hash(-1, symbol)
            child.stock_hash += sign * _hash(-1, symbol)


@njit(cache=True)
def _restore(tables: Tables, nodes: np.ndarray, number: int, start: World, world: World) -> None:
    """Make `world` that of a node, by making all changes that led to it."""
    symbols, counts, carried = world
    for own, first in ((counts, start.counts), (carried, start.carried)):
        for symbol in range(len(own)):
            own[symbol] = first[symbol]
    for cell, symbol in enumerate(start.symbols):
        symbols[cell] = symbol
    for each in _lineage(nodes, number):
        stride = tables.tries[nodes[each].attempt].stride
        outcome = tables.outcomes[nodes[each].outcome]
        for distance, new in ((1, outcome.ahead), (2, outcome.beyond)):
            changed = nodes[each].acted_in % len(symbols) + distance * stride
            if new != SAME and symbols[changed] != NOTHING:
                counts[symbols[changed]] -= 1
                counts[new] += 1
                symbols[changed] = new
        for thing, sign in ((outcome.gives_up, -1), (outcome.takes, 1)):
            if thing != NOTHING and (sign > 0 or carried[thing] > 0):
                carried[thing] += sign
                carried[NOTHING] -= sign


@njit(cache=True)
def _lineage(nodes: np.ndarray, number: int) -> Any:
    """The nodes from the root's child down to this one."""
    lineage = [0][:0]
    while number:
        lineage.append(number)
        number = nodes[number].parent
    lineage.reverse()
    return lineage


@njit(cache=True)
def _steps_to(
    tables: Tables,
    goal: Goal,
    nodes: np.ndarray,
    number: int,
    start: World,
    world: World,
    flood: _Flood,
) -> Any:
    """The try and the outcome of each step, found by flooding again from each node on the way."""
    steps = [(0, 0)][:0]
    for each in _lineage(nodes, number):
        parent = nodes[each].parent
        _restore(tables, nodes, parent, start, world)
        _flood(tables, goal, world, nodes[parent], flood)
        walk: Any = [(np.int64(nodes[each].attempt), np.int64(nodes[each].outcome))]
        state = nodes[each].acted_in
        while state != nodes[parent].state:
            state, attempt, outcome = flood.came_from[state]
            walk.append((np.int64(attempt), np.int64(outcome)))
        steps.extend(walk[::-1])
    return steps


@njit(cache=True, inline="always")
def _key(node: Any) -> int:
    return node.world_hash + _hash(node.state, 256)


@njit(cache=True, inline="always")
def _hash(place: int, symbol: int) -> int:
    """A number that looks random. Sums of these tell worlds apart, and can be kept up to date."""
    bits = (np.int64(place) * 512 + symbol) * 0x2545F4914F6CDD1D
    bits = (bits ^ (bits >> 29)) * 0x369DEA0F31A53F85
    return int(bits ^ (bits >> 32))
