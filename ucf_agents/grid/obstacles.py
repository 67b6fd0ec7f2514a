"""Explaining an unreachable goal, by the shortest path through the fewest blocking tiles."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.phrases import listed
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics
from ucf_agents.grid.search.task import Task
from ucf_agents.grid.seeing.reader import Cell, Reader
from ucf_agents.grid.words import conditions_in_words, names_of
from ucf_agents.rules.form import WALK, About, Does, Ending, Rule

_STEPS_FOR_A_CHANGE = 1e3
_STEPS_FOR_A_WALL = 1e6
_MOST_CAUSES = 3


class Obstacles:
    def __init__(self, reader: Reader, rulebook: Rulebook, belief: Belief, task: Task) -> None:
        self._reader, self._rulebook, self._task = reader, rulebook, task
        self._belief = belief._replace(movers=(), motions=())
        self._map = belief.symbols
        self._names = names_of(reader, rulebook).symbols

    def __str__(self) -> str:
        rulebook = self._rulebook
        paying = [rule for rule in rulebook.rules if any(map(rulebook.is_wanted, rule.outcomes))]
        wanted = [] if self._task.cell else heuristics.winning_rules(paying) or paying
        anchors = sorted({rule.anchor for rule in wanted})
        is_goal = np.isin(self._map, anchors)
        if self._task.cell:
            is_goal[self._task.cell] = True
        if not is_goal.any():
            missing = listed([self._names[each] for each in anchors], "or")
            return f"There is no way. The map shows no {missing}."
        is_blocked = self._is_blocked() & ~(is_goal & bool(wanted))
        causes = [
            self._blocking(cell) for cell in self._way(is_blocked, is_goal) if is_blocked[cell]
        ]
        return " ".join(["There is no way.", *(causes or list(self._unmet(wanted)))[:_MOST_CAUSES]])

    def _is_blocked(self) -> np.ndarray:
        is_open = np.zeros(self._rulebook.symbol_count, bool)
        for rule in (each for each in self._rulebook.rules if each.verb == WALK):
            needs_more = rule.changes_map and rule.conditions
            outcome = rule.outcomes[0]
            is_open[rule.anchor] |= (
                outcome.moves and outcome.ending != Ending.LOSS and not needs_more
            )
        is_blocked = ~is_open[self._map]
        for cell in self._task.avoided:
            is_blocked[cell] = True
        return np.asarray(is_blocked)

    def _way(self, is_blocked: np.ndarray, is_goal: np.ndarray) -> list[Cell]:
        rulebook, cells = self._rulebook, self._map.size
        becomes = heuristics.what_symbols_become(rulebook.rules, rulebook.symbol_count)
        costs_of_entry = np.where(becomes.sum(axis=1) > 1, _STEPS_FOR_A_CHANGE, _STEPS_FOR_A_WALL)
        costs_of_entry += np.bincount(
            self._map.ravel(), minlength=len(costs_of_entry)
        )  # gates are rare
        costs = np.append(1 + is_blocked * costs_of_entry[self._map], np.inf)
        ends = heuristics.cells_ahead(self._map, rulebook.moves.aims, rulebook.wraps)
        starts = np.broadcast_to(np.arange(cells + 1), ends.shape)
        graph = sparse.csr_array((costs[ends].ravel(), (starts.ravel(), ends.ravel())))
        distances, came_from = dijkstra(graph, indices=self._belief.place, return_predecessors=True)
        way = [np.flatnonzero(is_goal)[distances[:cells][is_goal.ravel()].argmin()]]
        while came_from[way[-1]] >= 0:
            way.append(came_from[way[-1]])
        return [divmod(int(each), self._map.shape[1]) for each in way[-2::-1]]

    def _blocking(self, cell: Cell) -> str:
        if cell in self._task.avoided:
            return f"It would lead through {cell}, which is to be avoided."
        symbol = int(self._map[cell])
        blocks = f"At {cell}, {self._names[symbol]} blocks."
        for rule in self._rulebook.rules:
            if any(each.which == symbol for each in rule.effects(Does.REPLACE)):
                return f"{blocks} {self._lack_of(rule.anchor)}"
            if rule.anchor == symbol and rule.changes_map and rule.conditions:
                for item in set(rule.needs_some(About.CARRIED)) - set(self._belief.carried):
                    return f"{blocks} {self._lack_of(item)}"
                return f"{blocks} It gives way only if {self._conditions(rule)}."
        return blocks

    def _lack_of(self, symbol: int) -> str:
        why = "is out of reach" if symbol in self._map else "the map does not show"
        return f"That takes {self._names[symbol]}, which {why}."

    def _conditions(self, rule: Rule) -> str:
        return conditions_in_words(self._reader, self._rulebook, self._names, rule)

    def _unmet(self, wanted: list[Rule]) -> Iterator[str]:
        """Where the goal can be touched, and its conditions cannot be met."""
        rulebook, belief = self._rulebook, self._belief
        usable = heuristics.usable_rules(rulebook, frozenset(self._map.flat), belief.carried)
        relaxed = heuristics.RelaxedMap(rulebook, usable, belief)
        for symbol in sorted(heuristics.symbols_to_clear(wanted)):
            is_stuck = np.isinf(relaxed.changes_to_clear(symbol)).reshape(self._map.shape)
            for row, column in np.argwhere(is_stuck & (self._map == symbol)).tolist():
                yield f"At {(row, column)}, {self._names[symbol]} must go, and never can."
        for rule in (each for each in wanted[:1] if each.conditions):
            yield f"No plan gets to {self._names[rule.anchor]} when {self._conditions(rule)}."
