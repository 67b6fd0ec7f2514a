"""Finding the fewest facts that explain why one verb on one symbol has several outcomes.

It grows a decision tree, and keeps a question only if the outcomes are then likelier by more than
the question costs. So chance is not "explained" by whatever happened to be carried.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ucf_agents.grid.rules.rulebook import About, Fact

_PRIOR_COUNT = 0.1  # a small one expects outcomes to be certain
_PRICES = {  # in nats
    About.BEYOND: 2.0,
    About.HOLDS: 2.1,
    About.AIM: 3.5,
    About.NONE_LEFT: 4.0,
    About.ONE_LEFT: 4.5,
}
_REBATE_FOR_THE_TILE_AHEAD = 1.0


class Leaf(NamedTuple):
    facts: tuple[Fact, ...]
    """The facts that hold on the way to it. Any that do not would have led to an earlier leaf."""
    rows: np.ndarray


class Group(NamedTuple):
    """The steps of one verb on one symbol. The arrays have a row for each of them."""

    verb: int
    ahead: int
    steps: np.ndarray
    outcomes: np.ndarray
    """A number that equal outcomes share."""
    gists: np.ndarray
    """The same, leaving out which symbols the changed tiles get."""
    is_event: np.ndarray
    """Whether anything happened."""


class Splitter:
    def __init__(self, group: Group, facts: np.ndarray) -> None:
        """`facts` tells which hold in each of the group's steps, (steps, About, values)."""
        prices = np.array([[_PRICES[about]] * facts.shape[2] for about in About])
        prices[About.ONE_LEFT, group.ahead] -= _REBATE_FOR_THE_TILE_AHEAD
        varies = facts.any(axis=0) & ~facts.all(axis=0)
        self._questions = np.argwhere(varies)
        self._answers = facts[:, varies]
        self._prices = prices[varies]
        self._outcomes = _one_hot(group.outcomes)
        self._gists = _one_hot(group.gists)
        self._is_event = group.is_event

    def leaves(self, rows: np.ndarray, facts: tuple[Fact, ...] = ()) -> tuple[list[Leaf], float]:
        """The leaves for some of the steps, and their log-likelihood less the price of the tree."""
        counts = self._outcomes[rows].sum(axis=0)
        question = self._best_question(rows) if np.count_nonzero(counts) > 1 else None
        if question is None:
            return [Leaf(facts, rows)], float(_log_likelihood(counts))
        about, value = self._questions[question].tolist()
        is_so = self._answers[rows, question]
        where_so, score = self.leaves(rows[is_so], (*facts, (about, value)))
        elsewhere, other_score = self.leaves(rows[~is_so], facts)
        return where_so + elsewhere, score + other_score - self._prices[question]

    def _best_question(self, rows: np.ndarray) -> int | None:
        answers = self._answers[rows]
        about = self._questions[:, 0]
        # The rest of the map may decide whether a box opens, but not what is in it. In small levels
        # the two go together too easily.
        gains = np.where(
            about < About.NONE_LEFT,
            _gains(answers, self._outcomes[rows]),
            _gains(answers, self._gists[rows]),
        )
        gains -= self._prices
        if not (gains > 0).any():
            return None
        # Name when something happens, so that in a case that was never seen nothing does.
        when_idle = answers[~self._is_event[rows]]
        is_enough = (about <= About.HOLDS) & ~when_idle.any(axis=0) & (gains > 0)
        if len(when_idle) and is_enough.any():
            gains *= is_enough
        return int(gains.argmax())


def _one_hot(numbers: np.ndarray) -> np.ndarray:
    return np.asarray(np.eye(numbers.max() + 1, dtype=np.float32)[numbers])


def _gains(answers: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """How much likelier the outcomes are, in nats, if they are told apart by each question."""
    counts = outcomes.sum(axis=0)
    where_so = answers.T @ outcomes
    apart = _log_likelihood(where_so) + _log_likelihood(counts - where_so)
    return np.asarray(apart - _log_likelihood(counts))


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    """Of a sequence with these counts of outcomes, whose chances have a Dirichlet prior."""
    counts = counts.astype(float)
    prior_total = _PRIOR_COUNT * counts.shape[-1]
    of_each = gammaln(counts + _PRIOR_COUNT) - gammaln(_PRIOR_COUNT)
    of_all = gammaln(counts.sum(axis=-1) + prior_total) - gammaln(prior_total)
    return np.asarray(of_each.sum(axis=-1) - of_all)
