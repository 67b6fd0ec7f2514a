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


class Splitter:
    def __init__(
        self, facts: np.ndarray, outcomes: np.ndarray, is_event: np.ndarray, ahead: int
    ) -> None:
        """For each step, `facts` is (About, values), and `outcomes` numbers what happened."""
        prices = np.array([[_PRICES[about]] * facts.shape[2] for about in About])
        prices[About.ONE_LEFT, ahead] -= _REBATE_FOR_THE_TILE_AHEAD
        varies = facts.any(axis=0) & ~facts.all(axis=0)
        self._questions = np.argwhere(varies)
        self._answers = facts[:, varies]
        self._prices = prices[varies]
        self._outcomes = np.eye(outcomes.max() + 1, dtype=np.float32)[outcomes]
        self._is_event = is_event

    def leaves(self, rows: np.ndarray, facts: tuple[Fact, ...] = ()) -> tuple[list[Leaf], float]:
        """The leaves for some of the steps, and their log-likelihood less the price of the tree."""
        counts = self._outcomes[rows].sum(axis=0)
        question = self._best_question(rows, counts)
        if question is None:
            return [Leaf(facts, rows)], float(_log_likelihood(counts))
        about, value = self._questions[question].tolist()
        is_so = self._answers[rows, question]
        where_so, score = self.leaves(rows[is_so], (*facts, (about, value)))
        elsewhere, other_score = self.leaves(rows[~is_so], facts)
        return where_so + elsewhere, score + other_score - self._prices[question]

    def _best_question(self, rows: np.ndarray, counts: np.ndarray) -> int | None:
        if np.count_nonzero(counts) < 2:
            return None
        answers = self._answers[rows]
        where_so = answers.T @ self._outcomes[rows]
        apart = _log_likelihood(where_so) + _log_likelihood(counts - where_so)
        gains = apart - _log_likelihood(counts) - self._prices
        if not (gains > 0).any():
            return None
        # Name when something happens, so that in a case that was never seen nothing does.
        is_local = self._questions[:, 0] <= About.HOLDS
        is_enough = is_local & ~answers[~self._is_event[rows]].any(axis=0) & (gains > 0)
        is_preferred = is_enough & ~self._is_event[rows].all()
        return int(np.where(is_preferred | ~is_preferred.any(), gains, 0).argmax())


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    """Of a sequence with these counts of outcomes, whose chances have a Dirichlet prior."""
    counts = counts.astype(float)
    prior_total = _PRIOR_COUNT * counts.shape[-1]
    of_each = gammaln(counts + _PRIOR_COUNT) - gammaln(_PRIOR_COUNT)
    of_all = gammaln(counts.sum(axis=-1) + prior_total) - gammaln(prior_total)
    return np.asarray(of_each.sum(axis=-1) - of_all)
