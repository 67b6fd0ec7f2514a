"""Dijkstra's search from the agent over cells and poses, with costs for digging and danger.

A state is a cell and a pose, numbered row by row with the pose last.
"""

import functools
from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.engine import Conditions, World, agent_at, rule_of_action
from ucf_agents.rules.form import OUTSIDE, WALK

BLOCKS, DEADLY = 0, -1
NOWHERE = -1

_BORDER = 2  # of unseen cells, so that no step or glance leaves the array
_DEAREST = 1000
_ABOUT = 2  # the cells within which co-occurrence counts


class Terrain(NamedTuple):
    """Each array has a row for each symbol."""

    steps_to_enter: np.ndarray
    """Or BLOCKS or DEADLY."""
    digging: np.ndarray
    """The action that clears it, or NOWHERE."""
    steps_to_dig: np.ndarray
    danger: np.ndarray
    """How many steps it is worth to keep from being beside it."""


class Ways:
    def __init__(
        self, rulebook: Rulebook, belief: Belief, terrain: Terrain, tries: np.ndarray
    ) -> None:
        """`tries` are the likeliest of each pose and action, (poses, actions)."""
        (rows, columns), poses = belief.symbols.shape, len(tries)
        self.symbols = np.zeros((rows + 2 * _BORDER, columns + 2 * _BORDER), np.uint8)
        self.symbols[_BORDER:-_BORDER, _BORDER:-_BORDER] = belief.with_movers()
        self._world = rulebook.world(belief._replace(symbols=self.symbols, movers=()))
        self._tries = tries
        self._shape = (*self.symbols.shape, poses)
        row, column = np.add(belief.cell, _BORDER).tolist()
        start = (row * self._shape[1] + column) * poses + belief.pose
        is_useful = (tries["verb"] == WALK) | (tries["next_pose"] != tries["pose"])
        is_useful[:, terrain.digging[terrain.digging != NOWHERE]] = True
        useful = np.ascontiguousarray(tries[:, is_useful.any(axis=0)])
        self.costs, self._earlier, self._actions, self._order = _spread(
            self.symbols, start, useful, terrain
        )
        self.is_on_map = np.bincount(self.symbols.ravel(), minlength=len(terrain.danger)) > 0

    def to_try(self, verb: int, conditions: Conditions) -> tuple[int, int]:
        """The nearest state and the action there that tries a verb where some rule applies."""
        tries = np.ascontiguousarray(self._tries[:, self._tries["verb"][0] == verb])
        return _first(conditions, self._world, self._order, tries)

    @functools.cached_property
    def frontier(self) -> tuple[np.ndarray, np.ndarray]:
        """The states beside an unseen cell, and the share of each symbol around each."""
        return _frontier(self.symbols, self._order, self._shape[2], len(self.is_on_map))

    def path(self, state: int) -> tuple[list[int], np.ndarray]:
        """The actions that lead to a state, and the cells on the way, from the agent's own on."""
        states = [state]
        while self._earlier[states[-1]] != NOWHERE:
            states.append(self._earlier[states[-1]])
        states.reverse()
        cells = np.transpose(np.unravel_index(states, self._shape)[:2]) - _BORDER
        return self._actions[states[1:]].tolist(), cells


@compiled()
def _spread(symbols: np.ndarray, start: int, tries: np.ndarray, terrain: Terrain) -> tuple:
    """Dijkstra's search. Costs are whole steps, so the queue is a list for each cost."""
    poses, columns = len(tries), symbols.shape[1]
    tiles = symbols.ravel()
    danger = np.zeros(len(tiles), np.int64)
    for cell in np.flatnonzero(terrain.danger[tiles]):
        for beside in (cell - columns, cell - 1, cell + 1, cell + columns):
            danger[beside] += terrain.danger[tiles[cell]]
    costs = np.full(len(tiles) * poses, _DEAREST, np.int32)
    earlier = np.full(len(costs), NOWHERE, np.int32)
    actions = np.zeros(len(costs), np.int32)
    order = [start for _ in range(0)]
    queued = [(start, NOWHERE)]  # each state, and the entry before it that has the same cost
    latest = np.full(_DEAREST, NOWHERE)
    costs[start] = latest[0] = 0
    for cost in range(_DEAREST):
        entry = latest[cost]
        while entry != NOWHERE:
            state, entry = queued[entry]
            if costs[state] != cost:
                continue
            order.append(state)
            cell, pose = divmod(state, poses)
            for each in range(tries.shape[1]):
                tried = tries[pose, each]
                ahead = cell + tried.down * columns + tried.right
                symbol = tiles[ahead]
                arrival, price = cell, 1
                if tried.verb == WALK and terrain.steps_to_enter[symbol] == DEADLY:
                    continue
                if tried.verb == WALK and terrain.steps_to_enter[symbol] != BLOCKS:
                    arrival, price = ahead, terrain.steps_to_enter[symbol] + danger[ahead]
                elif tried.action == terrain.digging[symbol]:
                    arrival, price = ahead, terrain.steps_to_dig[symbol] + 1 + danger[ahead]
                after = arrival * poses + tried.next_pose
                if cost + price < costs[after]:
                    costs[after], earlier[after], actions[after] = cost + price, state, tried.action
                    queued.append((after, latest[cost + price]))
                    latest[cost + price] = len(queued) - 1
    return costs, earlier, actions, np.array(order)


@compiled()
def _first(
    conditions: Conditions, world: World, order: np.ndarray, tries: np.ndarray
) -> tuple[int, int]:
    for state in order:
        cell, pose = divmod(state, len(tries))
        row, column = divmod(cell, world.columns)
        for each in range(tries.shape[1]):
            if rule_of_action(conditions, world, agent_at(row, column, tries[pose, each]))[0]:
                return state, tries[pose, each].action
    return NOWHERE, NOWHERE


@compiled()
def _frontier(symbols: np.ndarray, order: np.ndarray, poses: int, symbol_count: int) -> tuple:
    columns = symbols.shape[1]
    tiles = symbols.ravel()
    is_listed = np.zeros(len(tiles), np.bool_)
    is_listed[order[0] // poses] = True
    states = []
    for state in order:
        cell = state // poses
        beside = min(tiles[cell - columns], tiles[cell - 1], tiles[cell + 1], tiles[cell + columns])
        if beside == OUTSIDE and not is_listed[cell]:
            is_listed[cell] = True
            states.append(state)
    shares = np.zeros((len(states), symbol_count))
    for number, state in enumerate(states):
        row, column = divmod(state // poses, columns)
        for down in range(-_ABOUT, _ABOUT + 1):
            for right in range(-_ABOUT, _ABOUT + 1):
                shares[number, symbols[row + down, column + right]] += 1
        shares[number, OUTSIDE] = 0
        shares[number] /= max(shares[number].sum(), 1)
    return np.array(states, np.int64), shares
