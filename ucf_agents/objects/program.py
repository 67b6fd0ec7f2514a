"""Rules as arrays for compiled code. Each ordered list of rules becomes a decision tree again."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ucf_agents.objects.form import NOTHING, UNCHANGED, Does, Trigger
from ucf_agents.objects.state import MOST_KINDS
from ucf_agents.rules.form import Effect, Outcome, Precondition, Rule

_BY_DEFAULT = {
    Trigger.DOWN: Outcome(1, 0, (Effect(Does.KEEP_MOVING),)),
    Trigger.RIGHT: Outcome(1, 0, (Effect(Does.KEEP_MOVING),)),
    Trigger.EVENT: Outcome(1, 0),
    Trigger.REWARD: Outcome(1, 0),
}


class Program(NamedTuple):
    roots: np.ndarray
    """The first node of each kind and trigger. Below 0, `~node` is the number of a rule."""
    nodes: np.ndarray
    """A condition's four numbers, and the next node if it holds and if it does not."""
    first_outcomes: np.ndarray
    """Of each rule, and then their total. A rule's likeliest outcome comes first."""
    thresholds: np.ndarray
    """The chance of each outcome and those before it in its rule."""
    effects: np.ndarray
    """Of each outcome: what it does, `which`, and a value for each axis."""
    payoffs: np.ndarray
    """Of each rule: the mean reward, the chance of an ending, and that of one without a reward."""
    sizes: np.ndarray
    """The height and width that a spawned object of each kind has."""
    agent_kind: int
    frame: tuple[int, int]


def program_of(
    rules: Sequence[Rule], sizes: np.ndarray, agent_kind: int, frame: tuple[int, int]
) -> Program:
    defaults = [Rule(trigger, 0, (), (_BY_DEFAULT[trigger],)) for trigger in Trigger]
    listed = [*defaults, *rules]
    lists = defaultdict(list)
    for number, rule in enumerate(rules, len(defaults)):
        lists[rule.anchor, rule.verb].append((number, rule.conditions))
    nodes: list[tuple[int, ...]] = []
    roots = np.tile(~np.arange(len(Trigger), dtype=np.int32), (MOST_KINDS, 1))
    for place, own in lists.items():
        roots[place] = _first_node(own, roots[place], nodes)

    ordered = [sorted(rule.outcomes, key=lambda each: -each.chance) for rule in listed]
    return Program(
        roots,
        np.array(nodes, np.int32).reshape(-1, 6),
        np.cumsum([0, *map(len, ordered)], dtype=np.int32),
        np.concatenate([np.cumsum([each.chance for each in own]) for own in ordered]),
        np.array([_effect_row(each.effects) for own in ordered for each in own], np.int32),
        np.array([_payoff(own) for own in ordered]),
        np.asarray(sizes, np.int32),
        agent_kind,
        frame,
    )


def _first_node(
    rules: list[tuple[int, tuple[Precondition, ...]]], otherwise: int, nodes: list[tuple[int, ...]]
) -> int:
    """Rules in a row that begin with the same condition ask it once."""
    groups: list[tuple[Precondition, list]] = []
    for number, conditions in rules:
        if not conditions:
            otherwise = ~number
            break
        if not groups or groups[-1][0] != conditions[0]:
            groups.append((conditions[0], []))
        groups[-1][1].append((number, conditions[1:]))
    for condition, own in reversed(groups):
        nodes.append((*condition, _first_node(own, otherwise, nodes), otherwise))
        otherwise = len(nodes) - 1
    return otherwise


def _effect_row(effects: Sequence[Effect]) -> tuple[int, ...]:
    if not effects:
        return NOTHING, 0, 0, 0
    does, which, value = effects[0]
    if does < Does.JUMP_Y:
        return does, which, value, value
    values = {each.does & 1: each.value for each in effects}
    return does & ~1, which, values.get(0, UNCHANGED), values.get(1, UNCHANGED)


def effects_of(event: Sequence[int]) -> tuple[Effect, ...]:
    does, which, *values = map(int, event)
    if does < Does.JUMP_Y:
        return (Effect(does),) * (does != NOTHING)
    return tuple(
        Effect(does + axis, which, value) for axis, value in enumerate(values) if value != UNCHANGED
    )


def _payoff(outcomes: Sequence[Outcome]) -> tuple[float, float, float]:
    return (
        sum(each.chance * each.reward for each in outcomes),
        sum(each.chance for each in outcomes if each.ending),
        sum(each.chance for each in outcomes if each.ending and not each.reward),
    )
