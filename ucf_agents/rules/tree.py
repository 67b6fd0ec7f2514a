"""A decision tree, scored by Dirichlet marginal likelihood with a cost for each predicate.

A predicate stays only if the outcomes are then likelier by more than it costs. So chance is not
"explained" by whatever happened to be so.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ucf_agents.rules.form import About, Precondition

DEAR_FROM = 7.0
"""There are so many dear predicates that one always fits a little. So they are asked only where no
cheap one helps, and must then explain a good share of what is unexplained."""
PERIODS = range(2, 9)
ON_THE_CLOCK = {
    Precondition(int(About.CLOCK), period, phase, phase): DEAR_FROM + period / 10
    for period in PERIODS
    for phase in range(period)
}

_SHARE_FOR_A_DEAR_ONE = 0.25
_PRIOR_COUNT = 0.1  # a small one expects outcomes to be certain


class Leaf(NamedTuple):
    conditions: tuple[Precondition, ...]
    """Those that hold on the way to it. Any that do not would have led to an earlier leaf."""
    rows: np.ndarray


class Node(NamedTuple):
    """Some rows, and the predicates that tell them apart."""

    rows: np.ndarray
    asked: np.ndarray
    """The numbers of those predicates."""
    answers: np.ndarray
    """(rows, asked)"""
    outcomes: np.ndarray
    """(rows, outcomes), one-hot."""


class Split(NamedTuple):
    predicate: Precondition
    holds: np.ndarray
    """For each row of the node."""
    cost: float
    is_tentative: bool = False
    """Whether it gains too little alone, and stays only if later splits make up for that."""


class Tree(ABC):
    """Grows greedily. A subclass has the predicates, and a fast way to count their answers."""

    def leaves(self, leaf: Leaf, outcomes: np.ndarray) -> tuple[list[Leaf], float]:
        """A leaf split further, and the log-likelihood of that less the cost of the predicates.

        `outcomes` has a number for each row, which equal outcomes share.
        """
        classes, labels = np.unique(outcomes[leaf.rows], return_inverse=True)
        return self._leaves(leaf, labels, len(classes))

    @abstractmethod
    def best_split(self, rows: np.ndarray, labels: np.ndarray, classes: int) -> Split | None:
        """The predicate that gains most beyond its cost, if any does. Each row has a label."""

    def _leaves(self, leaf: Leaf, labels: np.ndarray, classes: int) -> tuple[list[Leaf], float]:
        conditions, rows = leaf
        counts = np.bincount(labels, minlength=classes)
        split = self.best_split(rows, labels, classes) if np.count_nonzero(counts) > 1 else None
        as_it_is = [leaf], float(log_likelihood(counts))
        if split is None:
            return as_it_is
        predicate, holds, cost, is_tentative = split
        where_so = Leaf((*conditions, predicate), rows[holds])
        first, score = self._leaves(where_so, labels[holds], classes)
        rest, other_score = self._leaves(Leaf(conditions, rows[~holds]), labels[~holds], classes)
        score += other_score - cost
        return as_it_is if is_tentative and score <= as_it_is[1] else (first + rest, score)


class DecisionTree(Tree):
    """Over a list of predicates."""

    def __init__(
        self,
        numbers: np.ndarray,
        columns: dict[tuple[int, int], int],
        costs: dict[Precondition, float],
    ) -> None:
        """`numbers` has a column for each (about, which), and `costs` are in nats."""
        self.numbers = numbers
        self._predicates = list(costs)
        self._columns = np.array([columns[each[:2]] for each in costs])
        self.costs = np.array(list(costs.values()))
        self.about, self.which, self.least, self.most = np.transpose(self._predicates)

    def net_gains(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        """What each predicate gains beyond its cost, and that cost. A learner may add priors."""
        costs = self.costs[node.asked]
        return worthwhile(gains(node.answers, node.outcomes) - costs, costs, node), costs

    def best_split(self, rows: np.ndarray, labels: np.ndarray, classes: int) -> Split | None:
        outcomes = one_hot(labels, np.arange(classes))
        # What goes by the clock also goes with much else, in episodes that begin alike.
        is_cheap = (self.costs < DEAR_FROM) | (self.about == About.CLOCK)
        for chosen in (is_cheap, ~is_cheap):
            node = self._node(rows, np.flatnonzero(chosen), outcomes)
            net, costs = self.net_gains(node)
            if (net > 0).any():
                best = net.argmax()
                return Split(self._predicates[node.asked[best]], node.answers[:, best], costs[best])
        return None

    def _node(self, rows: np.ndarray, asked: np.ndarray, outcomes: np.ndarray) -> Node:
        numbers = self.numbers[rows][:, self._columns[asked]]
        answers = (numbers >= self.least[asked]) & (numbers <= self.most[asked])
        varies = answers.any(axis=0) & ~answers.all(axis=0)
        return Node(rows, asked[varies], answers[:, varies], outcomes)


def one_hot(labels: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    return np.asarray(labels[:, None] == kinds, np.float32)


def gains(answers: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """How much likelier the outcomes are, in nats, if they are told apart by each predicate."""
    return gains_of(answers.T @ outcomes, outcomes.sum(axis=0))


def gains_of(where_so: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The same from the counts of outcomes: where each predicate holds, and in all rows."""
    apart = log_likelihood(where_so) + log_likelihood(counts - where_so)
    return np.asarray(apart - log_likelihood(counts))


def worthwhile(net: np.ndarray, costs: np.ndarray, node: Node) -> np.ndarray:
    unexplained = -log_likelihood(node.outcomes.sum(axis=0))
    return np.asarray(net * ((costs < DEAR_FROM) | (net > _SHARE_FOR_A_DEAR_ONE * unexplained)))


def log_likelihood(counts: np.ndarray) -> np.ndarray:
    """Of a sequence with these counts of outcomes, whose chances have a Dirichlet prior."""
    counts = counts.astype(float)
    prior_total = _PRIOR_COUNT * counts.shape[-1]
    of_each = gammaln(counts + _PRIOR_COUNT) - gammaln(_PRIOR_COUNT)
    of_all = gammaln(counts.sum(axis=-1) + prior_total) - gammaln(prior_total)
    return np.asarray(of_each.sum(axis=-1) - of_all)
