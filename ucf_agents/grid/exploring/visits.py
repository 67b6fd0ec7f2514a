"""The visit counts of exploration, over a verb, the symbol ahead, and the predicates that held.

A context is a conjunction of predicates, written as the bits of an integer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import AROUND, DIRECTIONS, Precondition
from ucf_agents.rules.situations import what_holds

Visit = tuple[int, int, np.ndarray]
"""A verb, the symbol ahead, and whether each predicate held."""


class VisitCounts:
    def __init__(self, rulebook: Rulebook, predicates: Sequence[Precondition]) -> None:
        self._rulebook = rulebook
        self.predicates = np.array(predicates, np.int32).reshape(-1, 4)
        shape = (rulebook.moves.verbs.max() + 1, rulebook.symbol_count, len(predicates))
        self.marginals = np.zeros(shape, np.int64)
        """For each verb, symbol and predicate, the visits in which that one held."""
        self._contexts: dict[tuple[int, int], Counter[int]] = defaultdict(Counter)

    def add(self, verb: int, ahead: int, holds: np.ndarray, times: int = 1) -> None:
        self.marginals[verb, ahead] += times * holds.astype(np.int64)
        self._contexts[verb, ahead][context_of(holds)] += times

    def count(self, verb: int, ahead: int, context: int) -> int:
        """The visits in which at least the whole context held."""
        seen = self._contexts[verb, ahead]
        return sum(times for held, times in seen.items() if not context & ~held)

    def of_action(self, belief: Belief, action: int) -> Iterator[Visit]:
        world = self._rulebook.world(belief)
        for tried in self._rulebook.tries_of(belief.pose, action):
            for aimed in _at_each_neighbour(tried) if tried["aim"] <= AROUND else [tried]:
                ahead, holds = what_holds(self.predicates, world, *belief.cell, aimed)
                yield int(tried["verb"]), ahead, holds

    def of_steps(self, evidence: Evidence, steps: np.ndarray) -> np.ndarray:
        """A row for each of some steps: its verb, its symbol ahead, and whether each holds."""
        columns = [evidence.columns[about, which] for about, which, _, _ in self.predicates]
        numbers = evidence.answers[steps][:, columns]
        holds = (numbers >= self.predicates[:, 2]) & (numbers <= self.predicates[:, 3])
        rows = np.column_stack([evidence.verbs[steps], evidence.ahead[steps], holds])
        return np.ascontiguousarray(rows, np.uint8)


def _at_each_neighbour(tried: Any) -> np.ndarray:
    tries = np.full(-4 * tried["aim"], tried)
    tries["down"], tries["right"] = np.transpose(DIRECTIONS[1 : len(tries) + 1])
    return tries


def context_of(holds: Iterable[bool] | np.ndarray) -> int:
    bits = holds if isinstance(holds, np.ndarray) else list(holds)
    return int.from_bytes(np.packbits(np.asarray(bits, bool), bitorder="little"), "little")
