"""What the rules say about how far a map is from its goal, and about its dead ends.

All of it is worked out in a relaxed map, where each tile may be anything that it could become.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ucf_agents.grid.rules.moves import HERE, WALK
from ucf_agents.grid.rules.rulebook import NOTHING, SAME, About, Belief, Ending, Rule, Rulebook
from ucf_agents.grid.seeing.reader import OUTSIDE


def usable_rules(rulebook: Rulebook, belief: Belief) -> list[Rule]:
    """The rules that could ever apply, with the symbols that are there and that they would make."""
    on_map = {*np.flatnonzero(np.bincount(belief.symbols.ravel())).tolist(), OUTSIDE}
    held = {NOTHING, *belief.carried}
    usable: list[Rule] = []
    while True:
        found = [
            rule
            for rule in rulebook.rules
            if on_map.issuperset([rule.ahead, *rule.needs(About.BEYOND)])
            and held.issuperset(rule.needs(About.HOLDS))
        ]
        if len(found) == len(usable):
            return usable
        usable = found
        for outcome in (outcome for rule in usable for outcome in rule.outcomes):
            on_map |= {outcome.ahead, outcome.beyond}
            held.add(outcome.takes)


def what_symbols_become(rules: Sequence[Rule], symbol_count: int) -> np.ndarray:
    """Whether a tile of each symbol can ever have each other, (symbols, symbols)."""
    becomes = np.eye(symbol_count, dtype=bool)
    for rule in rules:
        for outcome in rule.outcomes:
            if outcome.ahead != SAME:
                becomes[rule.ahead, outcome.ahead] = True
            if outcome.beyond != SAME:
                becomes[rule.needs(About.BEYOND) or slice(OUTSIDE + 1, None), outcome.beyond] = True
    becomes[OUTSIDE, OUTSIDE + 1 :] = False
    return np.isfinite(dijkstra(sparse.csr_array(becomes)))


def can_be_entered(rulebook: Rulebook) -> np.ndarray:
    """For each symbol, whether the agent may survive a step onto it."""
    is_enterable = np.zeros(rulebook.symbol_count, bool)
    for rule in rulebook.rules:
        is_enterable[rule.ahead] |= any(each.moves and not each.ending for each in rule.outcomes)
    is_enterable[OUTSIDE] = False
    return is_enterable


def winning_rules(rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in rules if any(each.ending == Ending.WIN for each in rule.outcomes)]


def symbols_to_clear(wins: list[Rule]) -> set[int]:
    """The symbols of which no tile may be left, whichever rule is to win."""
    of_each = [
        {*rule.needs(About.NONE_LEFT), *({rule.ahead} & {*rule.needs(About.ONE_LEFT)})}
        for rule in wins
    ]
    return set.intersection(*of_each) if of_each else set()


def symbols_that_pay(rulebook: Rulebook) -> set[int]:
    return {
        rule.ahead
        for rule in rulebook.rules
        for outcome in rule.outcomes
        if outcome.ahead != SAME and not outcome.ending and rulebook.is_wanted(outcome)
    }


class RelaxedMap:
    """`symbols` is a map with a border of OUTSIDE, and its cells are numbered row by row."""

    def __init__(
        self, rulebook: Rulebook, rules: list[Rule], symbols: np.ndarray, start: int
    ) -> None:
        self.rules = rules
        self._rulebook = rulebook
        self._strides = rulebook.moves.aims @ [symbols.shape[1], 1]
        self._may_be = what_symbols_become(rules, rulebook.symbol_count)[symbols.ravel()]
        self._cells = np.flatnonzero(symbols != OUTSIDE)
        is_open = (self._may_be & can_be_entered(rulebook)).any(axis=1)
        is_open[start] = True
        open_cells = np.flatnonzero(is_open)
        walks = self._strides[self._aims_of(WALK)]
        starts = open_cells.repeat(len(walks))
        ends = (open_cells[:, None] + walks).ravel()
        self._walks = self._graph(starts[is_open[ends]], ends[is_open[ends]])
        from_start = dijkstra(self._walks, indices=start, unweighted=True)
        self._is_reached = np.isfinite(from_start)
        self.span = int(from_start[self._is_reached].max())
        """The most steps to any cell."""

    def distances_to(self, cells: np.ndarray) -> np.ndarray:
        """The steps from each cell to one of these, or to a cell from which one can be touched."""
        beside = np.unique(cells[:, None] - self._strides)
        return np.asarray(dijkstra(self._walks.T, indices=beside, unweighted=True, min_only=True))

    def can_touch(self, symbol: int) -> bool:
        cells = np.flatnonzero(self._may_be[:, symbol])
        return symbol == OUTSIDE or bool(self._is_reached[cells[:, None] - self._strides].any())

    def changes_to_clear(self, symbol: int) -> np.ndarray:
        """For each cell, the fewest changes that rid the map of this symbol there."""
        gone = len(self._may_be)
        starts = [np.zeros(0, int)]
        ends = [np.zeros(0, int)]
        own_rules = [rule for rule in self.rules if rule.ahead == symbol]
        for rule in own_rules:
            aims = rule.needs(About.AIM) or self._aims_of(rule.verb)
            for outcome, stride in itertools.product(rule.outcomes, self._strides[aims]):
                if outcome.ahead == SAME and outcome.ending != Ending.WIN:
                    continue
                cells = self._cells[self._is_reached[self._cells - stride]]
                for beyond in rule.needs(About.BEYOND):
                    cells = cells[self._may_be[cells + stride, beyond]]
                starts.append(cells)
                ends.append(cells + stride if outcome.beyond == symbol else 0 * cells + gone)
        backwards = self._graph(np.concatenate(ends), np.concatenate(starts))
        return np.asarray(dijkstra(backwards, indices=gone, unweighted=True)[:gone])

    def _aims_of(self, verb: int) -> list[int]:
        moves = self._rulebook.moves
        aims = np.flatnonzero(moves.aim_chances[:, moves.verbs == verb].any(axis=(0, 1)))
        return [aim for aim in aims.tolist() if aim != HERE]

    def _graph(self, starts: np.ndarray, ends: np.ndarray) -> sparse.csr_array:
        """It has one more node than there are cells."""
        size = len(self._may_be) + 1
        return sparse.csr_array((np.ones(len(starts)), (starts, ends)), (size, size))
