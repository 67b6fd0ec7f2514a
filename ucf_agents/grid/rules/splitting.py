"""Finding the fewest conditions that explain why one verb on one symbol has several outcomes.

It grows a decision tree, and keeps a question only if the outcomes are then likelier by more than
the question costs. So chance is not "explained" by whatever happened to be carried.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.form import (
    AHEAD,
    ANYTHING,
    BEYOND,
    MANY,
    WALK,
    About,
    Condition,
    Does,
    built_by,
)

_MOST_COUNTED = 9
_MOST_WALKS = 20
_PRICE_OF_A_PROVEN_ONE = 0.5
_PRIOR_COUNT = 0.1  # a small one expects outcomes to be certain
_REBATE_FOR_THE_TILE_AHEAD = 1.0
# There are so many dear questions that one always fits a little. So they are asked only where no
# cheap one helps, and must then explain a good share of what is unexplained.
_DEAR_FROM = 7.0
_SHARE_FOR_A_DEAR_ONE = 0.25
_SHARE_FOR_A_NEED = 0.1
_NEEDED_IN = 0.93  # the share of the steps in which something happened


class Leaf(NamedTuple):
    conditions: tuple[Condition, ...]
    """Those that hold on the way to it. Any that do not would have led to an earlier leaf."""
    steps: np.ndarray


class Labels(NamedTuple):
    """What is to be explained. Each array has a row for each step."""

    outcomes: np.ndarray
    """A number that equal outcomes share."""
    gists: np.ndarray
    """The same, leaving out which symbols the changed tiles get."""
    is_event: np.ndarray
    """Whether anything happened."""


def questions_of(evidence: Evidence) -> dict[Condition, float]:
    """Every condition that could be asked, with its price in nats."""
    if evidence.gauges:
        return _needs_of_recipes(evidence)
    count = evidence.situations.carried.shape[1]
    symbols = sorted(set(range(count)) - {mover.symbol for mover in evidence.movers})
    things = symbols[1:]
    most = evidence.situations.carried.max(axis=0).clip(max=_MOST_COUNTED)
    tries = evidence.situations.tries
    places = {which for about, which in evidence.columns if about == About.TILE} - {AHEAD, BEYOND}
    walks = np.unique(tries["action"][tries["verb"] == WALK])
    runs_of_actions = itertools.combinations_with_replacement(walks[:_MOST_WALKS], 2)
    priced = [
        *((About.TILE, BEYOND, symbol, symbol, 2.0) for symbol in symbols),
        (About.CARRIED, ANYTHING, 0, 0, 2.1),
        *(
            (About.CARRIED, thing, least, MANY, 2.1 if least == 1 else 3.0)
            for thing in things
            for least in range(1, most[thing] + 1)
        ),
        *((About.AIM, 0, aim, aim, 3.5) for aim in np.unique(tries["aim"])),
        *((About.LEFT, thing, left, left, 4 + left / 2) for thing in things for left in (0, 1)),
        *((About.ACTION, 0, first, last, 5.0) for first, last in runs_of_actions),
        *((About.NEAR, thing, 1, MANY, 7.0) for thing in things),
        *((About.TILE, place, each, each, 8.0) for place in sorted(places) for each in things),
    ]
    return {Condition(*map(int, condition)): price for *condition, price in priced}


def _needs_of_recipes(evidence: Evidence) -> dict[Condition, float]:
    """Where counts are shown, an action may need things in hand, and what was built nearby."""
    # A tool is a likelier need than a material that merely happened to be in hand.
    counted = [each for own in evidence.effect_lists for each in own if each.does == Does.COUNT]
    spent = {symbol for _, symbol, amount in counted if amount < 0}
    things = [gauge for gauge in evidence.gauges if not gauge.drains]
    priced = [
        (About.CARRIED, gauge.symbol, least, MANY, 2.1 + (gauge.symbol in spent) + 3 * (least > 1))
        for gauge in things
        for least in range(1, gauge.top + 1)
    ]
    built = {symbol for effects in evidence.effect_lists if (symbol := built_by(effects))}
    priced += [(About.NEAR, symbol, 1, MANY, 2.0) for symbol in sorted(built)]
    priced += [
        (About.CARRIED, each.symbol, 1, MANY, 6.0) for each in evidence.gauges if each.drains
    ]
    return {Condition(*map(int, condition)): price for *condition, price in priced}


class Splitter:
    def __init__(self, evidence: Evidence, proven: Iterable[Condition] = ()) -> None:
        questions = questions_of(evidence) | dict.fromkeys(proven, _PRICE_OF_A_PROVEN_ONE)
        self._evidence = evidence
        self._changes_counts = evidence.has(Does.COUNT)
        self._questions = list(questions)
        self._prices = np.array(list(questions.values()))
        self._about, self._which, self._least, self._most = np.transpose(self._questions)
        self._columns = np.array([evidence.columns[each[:2]] for each in questions])
        is_beyond = (self._about == About.TILE) & (self._which == BEYOND)
        self._is_at_hand = is_beyond | (self._about == About.CARRIED)

    def leaves(self, leaf: Leaf, labels: Labels) -> tuple[list[Leaf], float]:
        """A leaf split further, and the log-likelihood of that less the price of the questions."""
        kinds = np.unique(labels.outcomes[leaf.steps])
        return self._leaves(leaf, labels, kinds, np.unique(labels.gists[leaf.steps]))

    def _leaves(
        self, leaf: Leaf, labels: Labels, kinds: np.ndarray, kinds_of_gist: np.ndarray
    ) -> tuple[list[Leaf], float]:
        conditions, steps = leaf
        outcomes = (labels.outcomes[steps, None] == kinds).astype(np.float32)
        counts = outcomes.sum(axis=0)
        if np.count_nonzero(counts) > 1:
            gists = (labels.gists[steps, None] == kinds_of_gist).astype(np.float32)
            is_cheap = self._prices < _DEAR_FROM
            for asked in map(np.flatnonzero, (is_cheap, ~is_cheap)):
                if best := self._best(steps, asked, outcomes, gists, labels.is_event[steps]):
                    question, is_so, price = best
                    where_so = Leaf((*conditions, question), steps[is_so])
                    first, score = self._leaves(where_so, labels, kinds, kinds_of_gist)
                    elsewhere = Leaf(conditions, steps[~is_so])
                    rest, other_score = self._leaves(elsewhere, labels, kinds, kinds_of_gist)
                    return first + rest, score + other_score - price
        return [leaf], float(_log_likelihood(counts))

    def _best(
        self,
        steps: np.ndarray,
        asked: np.ndarray,
        outcomes: np.ndarray,
        gists: np.ndarray,
        is_event: np.ndarray,
    ) -> tuple[Condition, np.ndarray, float] | None:
        numbers = self._evidence.answers[steps][:, self._columns[asked]]
        answers = (numbers >= self._least[asked]) & (numbers <= self._most[asked])
        varies = answers.any(axis=0) & ~answers.all(axis=0)
        asked, answers = asked[varies], answers[:, varies]
        about = self._about[asked]
        is_last = (about == About.LEFT) & (self._least[asked] == 1)
        is_last &= self._which[asked] == self._evidence.ahead[steps[0]]
        prices = self._prices[asked] - _REBATE_FOR_THE_TILE_AHEAD * is_last
        # The rest of the map may decide whether a box opens, but not what is in it. In small levels
        # the two go together too easily.
        is_at_hand = self._is_at_hand[asked]
        may_name = is_at_hand | (about >= About.AIM) | bool(self._evidence.gauges)
        gains = np.where(may_name, _gains(answers, outcomes), _gains(answers, gists)) - prices
        unexplained = -_log_likelihood(outcomes.sum(axis=0))
        gains *= (prices < _DEAR_FROM) | (gains > _SHARE_FOR_A_DEAR_ONE * unexplained)
        if self._evidence.gauges:  # a recipe only has needs, and does not work without them
            gains *= answers[is_event].sum(axis=0) > _NEEDED_IN * is_event.sum()
            # Counts are never misread, so one gain without a thing shows that it is not needed.
            gains *= answers[self._changes_counts[steps]].all(axis=0) | (about != About.CARRIED)
            gains *= gains > _SHARE_FOR_A_NEED * unexplained
        if not (gains > 0).any():
            return None
        # Name when something happens, so that in a case that was never seen nothing does.
        when_idle = answers[~is_event]
        is_enough = is_at_hand & ~when_idle.any(axis=0) & (gains > 0)
        if len(when_idle) and is_enough.any() and not self._evidence.gauges:
            gains *= is_enough
        best = gains.argmax()
        return self._questions[asked[best]], answers[:, best], prices[best]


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
