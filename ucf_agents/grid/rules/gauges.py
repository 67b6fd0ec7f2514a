"""What the counts of a status bar do as time passes, and what they mean for the episode."""

from collections.abc import Iterable

import numpy as np
from scipy.stats import binom

from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.form import MANY, About, Condition, Drain, Gauge
from ucf_agents.grid.seeing.sightings import SHIFTS
from ucf_agents.grid.seeing.symbols import Meanings

_FEWEST_FALLS = 3
_TOO_UNLIKELY = 3e-3
_CLEARLY_MORE = 3.0  # times as often


def find_gauges(evidence: Evidence, meanings: Meanings, is_plain: np.ndarray) -> tuple[Gauge, ...]:
    """In the plain steps the agent only walks, so what changes in them does so by itself."""
    steps = evidence.steps
    before, after = meanings.counts[steps.before], meanings.counts[steps.after]
    first = meanings.judge.symbol_count - before.shape[1]
    changes = after - before
    is_lost = steps.terminated & ~steps.is_win
    is_vital = (after[is_lost] == 0).sum(axis=0) > is_lost.sum() / 2
    is_vital &= (before > 0).all(axis=0)
    drifts = is_vital | ((changes[is_plain] < 0).sum(axis=0) >= _FEWEST_FALLS)
    causes = possible_causes(evidence, meanings, first + np.flatnonzero(drifts))

    gauges = []
    for count, own in enumerate(changes.T):
        telling = is_plain & (own != 0)
        gains = (steps.rewards[telling] - steps.usual_reward) / own[telling]
        worth = round(float(np.median(gains)), 4) if drifts[count] and len(gains) else 0.0
        drains = _drains(evidence, -own.clip(max=0), causes if is_vital[count] else {})
        gauge = Gauge(first + count, int(after.max()), bool(is_vital[count]), worth)
        gauges.append(gauge._replace(drains=drains) if drifts[count] else gauge)
    return tuple(gauges)


def possible_causes(
    evidence: Evidence, meanings: Meanings, drifting: Iterable[int]
) -> dict[Condition, np.ndarray]:
    """What could make a count fall, and the steps in which each holds."""
    seen, after = meanings.sightings, evidence.steps.after
    around = seen.at(after[:, None], seen.places[after, None] + SHIFTS[np.abs(SHIFTS).max(1) == 1])
    causes = {}
    for mover in evidence.movers:  # it may come near and strike in one step
        near = Condition(int(About.NEAR), mover.symbol, 1, MANY)
        causes[near] = evidence.holds([near]) | (around == mover.symbol).any(axis=1)
    for symbol in drifting:
        run_out = Condition(int(About.CARRIED), int(symbol), 0, 0)
        causes[run_out] = evidence.holds([run_out])
    return causes


def _drains(
    evidence: Evidence, losses: np.ndarray, causes: dict[Condition, np.ndarray]
) -> tuple[Drain, ...]:
    """Take out the cause under which a count falls most clearly, and then look for the next."""
    is_left = evidence.steps.durations == 1
    holds = dict(causes)
    drains = []
    calm = losses[is_left & ~np.any([~is_left, *causes.values()], axis=0)] > 0
    usual = _CLEARLY_MORE * (calm.sum() + 1) / (len(calm) + 1)

    def by_luck(cause: Condition) -> float:
        falls = losses[is_left & holds[cause]] > 0
        return float(binom.sf(falls.sum() - 1, len(falls), min(usual, 1)))

    while holds and by_luck(cause := min(holds, key=by_luck)) < _TOO_UNLIKELY:
        drains.append(Drain((cause,), float(losses[is_left & holds[cause]].mean())))
        is_left &= ~holds.pop(cause)
    return (*drains, Drain((), float(losses[is_left].mean())))
