"""The tick rules of resource counters: what makes each fall, and which one is health."""

from collections.abc import Iterable

import numpy as np

from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.seeing.sightings import SHIFTS
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.rules.form import (
    MANY,
    TICK,
    About,
    Does,
    Effect,
    Ending,
    Outcome,
    Precondition,
    Rule,
)
from ucf_agents.rules.tree import DecisionTree, Leaf, Node

_FEWEST_FALLS = 3
_COST_OF_A_CAUSE = 3.0  # in nats
_CLEARLY_MORE = 3.0  # times as often


def count_rules(
    evidence: Evidence, symbol_table: SymbolTable, is_plain: np.ndarray
) -> tuple[list[Rule], np.ndarray]:
    """The rules, and the reward for each one that a count rises by.

    In the plain steps the agent only walks, so what changes in them does so by itself.
    """
    steps = evidence.steps
    before, after = symbol_table.counts[steps.before], symbol_table.counts[steps.after]
    first = symbol_table.classifier.symbol_count - before.shape[1]
    changes = after - before
    is_lost = steps.terminated & ~steps.is_win
    is_vital = (after[is_lost] == 0).sum(axis=0) > is_lost.sum() / 2
    is_vital &= (before > 0).all(axis=0)
    drifts = np.flatnonzero(is_vital | ((changes[is_plain] < 0).sum(axis=0) >= _FEWEST_FALLS))
    causes = possible_causes(evidence, symbol_table, first + drifts)

    rules, worths = [], np.zeros(len(is_vital))
    for count in drifts.tolist():
        symbol, own = first + count, changes[:, count]
        telling = is_plain & (own != 0)
        gains = (steps.rewards[telling] - steps.usual_reward) / own[telling]
        worths[count] = round(float(np.median(gains)), 4) if len(gains) else 0.0
        leaves = [Leaf((), np.flatnonzero(steps.durations == 1))]
        if is_vital[count]:
            lost = Outcome(1.0, steps.usual_reward, ending=int(Ending.LOSS))
            rules.append(Rule(TICK, symbol, (_run_out(symbol),), (lost,)))
            leaves, _ = _CauseTree(causes, own < 0).leaves(leaves[0], own < 0)
        for conditions, rows in leaves:
            outcomes = _falls(symbol, own[rows], worths[count], steps.usual_reward)
            rules.append(Rule(TICK, symbol, conditions, outcomes))
    return rules, worths


def possible_causes(
    evidence: Evidence, symbol_table: SymbolTable, drifting: Iterable[int]
) -> dict[Precondition, np.ndarray]:
    """What could make a count fall, and the steps in which each holds."""
    seen, after = symbol_table.sightings, evidence.steps.after
    around = seen.at(after[:, None], seen.places[after, None] + SHIFTS[np.abs(SHIFTS).max(1) == 1])
    causes = {}
    for kind in symbol_table.movers:  # it may come near and strike in one step
        near = Precondition(int(About.NEAR), kind, 1, MANY)
        causes[near] = evidence.holds([near]) | (around == kind).any(axis=1)
    return causes | {each: evidence.holds([each]) for each in map(_run_out, drifting)}


class _CauseTree(DecisionTree):
    """A decision list of the causes under which a count falls clearly more often."""

    def __init__(self, causes: dict[Precondition, np.ndarray], falls: np.ndarray) -> None:
        numbers = np.transpose([holds == (cause.least > 0) for cause, holds in causes.items()])
        columns = {cause[:2]: column for column, cause in enumerate(causes)}
        super().__init__(numbers, columns, dict.fromkeys(causes, _COST_OF_A_CAUSE))
        self._falls = falls
        self._is_calm = ~np.any(list(causes.values()), axis=0)

    def net_gains(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        net, costs = super().net_gains(node)
        falls, is_calm = self._falls[node.rows], self._is_calm[node.rows]
        usual = (falls[is_calm].sum() + 1) / (is_calm.sum() + 1)  # within a cause it is 1
        rates = node.answers[falls].sum(axis=0) / node.answers.sum(axis=0)
        return net * (rates > _CLEARLY_MORE * usual), costs


def _run_out(symbol: int) -> Precondition:
    return Precondition(int(About.CARRIED), int(symbol), 0, 0)


def _falls(symbol: int, changes: np.ndarray, worth: float, usual: float) -> tuple[Outcome, ...]:
    amount = round(float(changes[changes < 0].mean())) if (changes < 0).any() else -1
    chance = max(float(np.mean(changes < 0)), 1 / (len(changes) + 1) ** 2)
    falls = Outcome(
        chance, usual + float(amount * worth), (Effect(int(Does.COUNT), symbol, amount),)
    )
    return (Outcome(1 - chance, usual), falls) if chance < 1 else (falls,)
