"""Heuristics and dead-end detection, derived from the rules.

All of it is worked out in a relaxed map, where each tile may be anything that it could become.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.sightings import wrapping_of
from ucf_agents.grid.steps import Kind
from ucf_agents.rules.form import (
    AHEAD,
    BEYOND,
    HERE,
    OUTSIDE,
    START,
    WALK,
    About,
    Does,
    Ending,
    Rule,
)

_COUNTED = (About.CARRIED, About.LEFT)


def usable_rules(
    rulebook: Rulebook, present: frozenset[int], carried: tuple[int, ...]
) -> list[Rule]:
    """The rules that could ever apply, with the symbols that are there and that they would make."""
    on_map = {*present, OUTSIDE}
    held = set(carried)
    usable: list[Rule] = []
    while True:
        found = [
            rule
            for rule in rulebook.rules
            if rule.anchor in on_map
            and on_map.issuperset(rule.needs_at(BEYOND))
            and held.issuperset(rule.needs_some(About.CARRIED))
        ]
        if len(found) == len(usable):
            return usable
        usable = found
        for outcome in (outcome for rule in usable for outcome in rule.outcomes):
            on_map |= {each.value for each in outcome.of_kind(Does.PUT, Does.REPLACE)}
            held |= {each.which for each in outcome.of_kind(Does.COUNT) if each.value > 0}


def what_symbols_become(rules: Sequence[Rule], symbol_count: int) -> np.ndarray:
    """Whether a tile of each symbol can ever have each other, (symbols, symbols)."""
    becomes = np.eye(symbol_count, dtype=bool)
    for rule in rules:
        for outcome in rule.outcomes:
            for does, which, new in outcome.of_kind(Does.PUT, Does.REPLACE):
                old = [which] if does == Does.REPLACE else rule.needs_at(which)
                becomes[old or slice(OUTSIDE + 1, None), new] = True
    becomes[OUTSIDE, OUTSIDE + 1 :] = False
    while (further := becomes @ becomes).sum() > becomes.sum():
        becomes = further
    return becomes


def can_be_entered(rulebook: Rulebook) -> np.ndarray:
    """For each symbol, whether the agent may survive a step onto it."""
    is_enterable = np.zeros(rulebook.symbol_count, bool)
    for rule in rulebook.rules:
        is_enterable[rule.anchor] |= any(each.moves and not each.ending for each in rule.outcomes)
    is_enterable[OUTSIDE] = False
    return is_enterable


def winning_rules(rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in rules if any(each.ending == Ending.WIN for each in rule.outcomes)]


def symbols_to_clear(wins: list[Rule]) -> set[int]:
    """The symbols of which no tile may be left, whichever rule is to win."""
    of_each = [
        {
            symbol
            for about, symbol, _, most in rule.conditions
            if about == About.LEFT and most <= (symbol == rule.anchor)
        }
        for rule in wins
    ]
    return set.intersection(*of_each) if of_each else set()


def symbols_that_pay(rulebook: Rulebook) -> set[int]:
    return {
        rule.anchor
        for rule in rulebook.rules
        for outcome in rule.outcomes
        if outcome.put_at(AHEAD) and not outcome.ending and rulebook.is_wanted(outcome)
    }


def terrain_outcomes(rulebook: Rulebook) -> np.ndarray:
    """For each outcome, whether it is a step through something like dirt, of which no rule asks."""
    asked = {c.which for r in rulebook.rules for c in r.conditions if c.about in _COUNTED}
    return np.array(
        [False]
        + [
            each.moves
            and not (each.ending or rulebook.gain(each) or each.of_kind(Does.PUT, Does.REPLACE)[1:])
            and rulebook.kinds[each.put_at(AHEAD) or OUTSIDE] == Kind.FREE
            and rule.anchor not in {*asked, *rulebook.passable}
            for rule in rulebook.rules
            for each in rule.outcomes
        ]
    )


class RelaxedMap:
    """Its cells are numbered row by row, and one more stands for all that lie beyond the edge."""

    def __init__(self, rulebook: Rulebook, rules: list[Rule], belief: Belief) -> None:
        self.rules = rules
        self._rulebook = rulebook
        self._symbols = symbols = np.append(belief.symbols, OUTSIDE)
        self._may_be = what_symbols_become(rules, rulebook.symbol_count)[symbols]
        self._ahead = cells_ahead(belief.symbols, rulebook.moves.aims, rulebook.wraps)
        self._behind = cells_ahead(belief.symbols, -rulebook.moves.aims, rulebook.wraps)
        own, first = (
            np.ravel_multi_index(cell, belief.symbols.shape)
            for cell in (belief.cell, belief.start or belief.cell)
        )
        is_open = (self._may_be & can_be_entered(rulebook)).any(axis=1)
        is_open[own] = True
        open_cells = np.flatnonzero(is_open)
        ends = self._ahead[self._aims_of(WALK)][:, open_cells]
        ways = [np.stack([np.broadcast_to(open_cells, ends.shape), ends])[:, is_open[ends]]]
        for rule in rules:
            for jump in (jump for each in rule.outcomes for jump in each.of_kind(Does.JUMP)):
                pads = self._behind[:, self._may_be[:, rule.anchor]].ravel()
                landings = [first] if jump.value == START else self._cells_of(jump.value)
                ways.append(np.reshape(np.meshgrid(pads, landings), (2, -1)))
        self._walks = self._graph(*np.concatenate(ways, axis=1))
        from_start = dijkstra(self._walks, indices=own, unweighted=True)
        self._is_reached = np.isfinite(from_start)
        self.span = int(from_start[self._is_reached].max())
        """The most steps to any cell."""

    def distances_to(self, cells: np.ndarray) -> np.ndarray:
        """The steps from each cell to one of these, or to a cell from which one can be touched."""
        beside = np.union1d(cells, self._behind[:, cells])
        return np.asarray(dijkstra(self._walks.T, indices=beside, unweighted=True, min_only=True))

    def can_touch(self, symbol: int) -> bool:
        beside = self._behind[:, self._may_be[:, symbol]]
        return symbol == OUTSIDE or bool(self._is_reached[beside].any())

    def changes_to_clear(self, symbol: int) -> np.ndarray:
        """For each cell, the fewest changes that rid the map of this symbol there.

        What the last change needs beyond may have to be brought there, which counts as a long walk.
        """
        gone = len(self._may_be) - 1
        costs = np.full(gone + 1, np.inf)
        pushes = [np.zeros((2, 0), int)]
        for rule in self.rules:
            if any(e.which == symbol for each in rule.outcomes for e in each.of_kind(Does.REPLACE)):
                return np.ones(gone)
            asked = [
                n
                for c in rule.conditions
                if c.about == About.AIM
                for n in range(c.least, c.most + 1)
            ]
            aims = (asked or self._aims_of(rule.verb)) if rule.anchor == symbol else []
            for outcome, aim in itertools.product(rule.outcomes, aims):
                if not outcome.put_at(AHEAD) and outcome.ending != Ending.WIN:
                    continue
                ahead = self._ahead[aim]
                is_possible, is_ready = self._is_reached[self._behind[aim]], np.ones(gone + 1, bool)
                for beyond in rule.needs_at(BEYOND):
                    is_possible &= self._may_be[ahead, beyond]
                    is_ready &= self._symbols[ahead] == beyond
                cells = np.flatnonzero(is_possible)
                if outcome.put_at(BEYOND) == symbol:
                    pushes.append(np.stack([ahead[cells], cells]))
                elif outcome.ending != Ending.LOSS:
                    costs[cells] = np.minimum(costs[cells], 1 + self.span * ~is_ready[cells])
        last = np.flatnonzero(np.isfinite(costs))
        backwards = self._graph(*np.concatenate(pushes, axis=1)).sign()
        backwards += sparse.csr_array(
            (costs[last], (np.full_like(last, gone), last)), backwards.shape
        )
        return np.asarray(dijkstra(backwards, indices=gone)[:gone])

    def _cells_of(self, symbol: int) -> np.ndarray:
        return np.flatnonzero(self._may_be[:, symbol])

    def _aims_of(self, verb: int) -> list[int]:
        moves = self._rulebook.moves
        aims = np.flatnonzero(moves.aim_chances[:, moves.verbs == verb].any(axis=(0, 1)))
        return [aim for aim in aims.tolist() if aim != HERE or verb != WALK]

    def _graph(self, starts: np.ndarray, ends: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(starts)), (starts, ends)), (len(self._may_be),) * 2)


def cells_ahead(symbols: np.ndarray, aims: np.ndarray, wraps: tuple[bool, bool]) -> np.ndarray:
    """The cell that each aim leads to from each cell, (aims, cells + 1)."""
    [wrapping] = wrapping_of(symbols[None], wraps)
    firsts, sizes = wrapping[::2], wrapping[1::2]
    cells = np.indices(symbols.shape).reshape(2, -1).T + aims[:, None]
    cells = np.where(sizes > 0, firsts + (cells - firsts) % sizes.clip(1), cells)
    is_inside = ((cells >= 0) & (cells < symbols.shape)).all(axis=2)
    numbers = np.full((len(aims), symbols.size + 1), symbols.size)
    numbers[:, :-1] = np.where(is_inside, cells @ [symbols.shape[1], 1], symbols.size)
    return numbers
