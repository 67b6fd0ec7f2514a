"""Turning rules into the arrays that the compiled matcher reads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ucf_agents.rules import engine
from ucf_agents.rules.form import (
    AGENT,
    CONTACT,
    DIRECTIONS,
    TELEPORT,
    TICK,
    About,
    Does,
    Ending,
    Outcome,
    Rule,
)
from ucf_agents.rules.ticks import OF_CONTACTS, OF_TICKS, Dynamics

_LEAST_PRIZE = 100  # in steps, when a loss is weighed against it
_SYMBOLS = AGENT + 1

Worth = Callable[[Outcome], tuple[float, bool]]
"""What an outcome gains, counted in steps, and whether it is wanted."""


def _nothing(_: Outcome) -> tuple[float, bool]:
    return 0.0, False


def conditions_of(rules: Sequence[Rule], verb_count: int, symbol_count: int) -> engine.Conditions:
    """The rules must be in the order of their verbs and anchors."""
    groups = [rule.verb * symbol_count + rule.anchor for rule in rules]
    return engine.Conditions(
        np.searchsorted(groups, np.arange(verb_count * symbol_count + 1)),
        np.cumsum([0, *(len(rule.conditions) for rule in rules)]),
        np.array([each for rule in rules for each in rule.conditions], np.int32).reshape(-1, 4),
    )


def table_of(
    rules: Sequence[Rule],
    verb_count: int,
    symbol_count: int,
    worth: Worth = _nothing,
    usual_reward: float = 0.0,
) -> engine.Table:
    outcomes = [Outcome(1.0, usual_reward), *(each for rule in rules for each in rule.outcomes)]
    prize = max(*(worth(each)[0] for each in outcomes), _LEAST_PRIZE)
    rows = []
    effects: list[Any] = []
    for each in outcomes:
        gain, is_wanted = worth(each)
        jump = next((jump.value for jump in each.of_kind(Does.JUMP)), engine.NO_JUMP)
        jump = engine.ANYWHERE if TELEPORT in each.effects else jump
        stake = (each.ending == Ending.LOSS) * max(-gain, 0) / prize
        may_slide = each.chance == 1 and not (each.changes_map or each.ending or is_wanted)
        whole = (len(effects), len(effects) + len(each.effects), jump, each.ending)
        truths = (bool(each.of_kind(Does.STEP)), each.changes_map, is_wanted, may_slide)
        rows.append((*whole, each.chance, gain, stake, *truths))
        effects += each.effects
    return engine.Table(
        conditions_of(rules, verb_count, symbol_count),
        np.cumsum([0, 1, *(len(rule.outcomes) for rule in rules)]),
        np.array(rows, engine.OUTCOME),
        np.array(effects, np.int32).reshape(-1, 3),
        max(len(each.effects) for each in outcomes),
        np.zeros(0, engine.SLIDE),
    )


def slides_of(rules: Iterable[Rule], aims: list[list[int]]) -> np.ndarray:
    """`aims` lists the directions that conditions know by their numbers."""
    slides = np.zeros(_SYMBOLS, engine.SLIDE)
    for rule in rules:
        for _, direction, repeats in rule.effects(Does.SLIDE):
            shift = list(DIRECTIONS[direction])
            aim = aims.index(shift) if shift in aims else len(aims)
            slides[rule.anchor] = (aim, *shift, True, rule.verb == TICK, repeats)
    return slides if slides["on_arriving"].any() else slides[:0]


def passing_pushes(rules: Iterable[Rule]) -> np.ndarray:
    return np.isin(np.arange(_SYMBOLS), [rule.anchor for rule in rules if rule.effects(Does.PASS)])


def access_of(passable: dict[int, tuple[int, ...]]) -> np.ndarray:
    """`passable` lists the tiles that each kind of object can enter."""
    access = np.full((max(passable, default=0) + 1, _SYMBOLS), engine.BARRED, np.uint8)
    for kind, tiles in passable.items():
        access[kind, [*tiles, AGENT]] = engine.FREE
    access[:, list(passable)] = engine.OCCUPIED
    return access


def dynamics_of(
    rules: Iterable[Rule], kinds: Iterable[int], symbol_count: int, worth: Worth = _nothing
) -> Dynamics:
    """Of some kinds of object. A kind may have no rules yet."""
    is_object = np.isin(np.arange(_SYMBOLS), list(kinds))
    verbs = {TICK: OF_TICKS, CONTACT: OF_CONTACTS}
    own = [r._replace(verb=verbs[r.verb]) for r in rules if r.verb in verbs and is_object[r.anchor]]
    own.sort(key=lambda rule: rule[:2])
    frames, offspring = np.zeros((2, _SYMBOLS), np.int64)
    is_harmful = np.zeros(_SYMBOLS, bool)
    for rule in own:
        if rule.verb == OF_TICKS:
            frames[rule.anchor] = rule.frame
        for spawn in rule.effects(Does.SPAWN):
            offspring[rule.anchor] = spawn.value
        harms = (each.ending == Ending.LOSS or worth(each)[0] < 0 for each in rule.outcomes)
        is_harmful[rule.anchor] |= rule.verb == OF_CONTACTS and any(harms)
    is_harmful |= is_harmful[offspring]
    timers = [each.least for rule in own for each in rule.conditions if each.about == About.TIMER]
    return Dynamics(
        table_of(own, len(verbs), symbol_count, worth),
        is_object,
        frames,
        offspring,
        is_harmful,
        max(timers, default=-1) + 1,
    )
