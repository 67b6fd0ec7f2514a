"""Reading each step's changes of the inventory off a status bar."""

import statistics
from collections import defaultdict

import numpy as np

from ucf_agents.grid.learning.evidence import Evidence, is_far, numbered_effects
from ucf_agents.grid.learning.resources import count_rules
from ucf_agents.grid.seeing.exogenous import remote_changes
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.rules.form import (
    AHEAD,
    CONTACT,
    MANY,
    OUTSIDE,
    STEP,
    WALK,
    About,
    Does,
    Effect,
    Ending,
    Precondition,
    achievement_of,
    falling_counts,
    vital_counts,
)

_UNSEEN_NEAR = Precondition(About.NEAR, OUTSIDE, 1, MANY)
_RAREST_PAY = 0.01  # the share of the times that an achievement was done
_TWICE_BY_MISTAKE = 0.1
_FAR_BY_MISTAKE = 0.2  # the share of a verb's tries on a symbol
_MOST_FLUKES = 3


def with_counts(evidence: Evidence, symbol_table: SymbolTable) -> Evidence:
    """Each count of the bar is a symbol that the agent carries."""
    steps, classifier = evidence.steps, symbol_table.classifier
    before, after = symbol_table.counts[steps.before], symbol_table.counts[steps.after]
    first = classifier.symbol_count - before.shape[1]
    evidence.set_carried(np.pad(before, ((0, 0), (first, 0))))
    is_plain = (evidence.effects == evidence.effect_lists.index((STEP,))) & ~steps.terminated
    of_counts, worths = count_rules(evidence, symbol_table, is_plain)
    symbols = range(first, classifier.symbol_count)
    is_vital, falls = (
        np.isin(symbols, [*own(of_counts)]) for own in (vital_counts, falling_counts)
    )
    top = int(after.max())

    # What time brings, whatever the agent does, is no effect of its action.
    changes = after - before
    changes *= ~(falls & (changes < 0) | is_vital & (changes <= steps.durations[:, None] + 1))
    effects = _tile_effects(evidence, symbol_table, np.abs(changes).sum(axis=1) > 0)
    ahead = np.where(_is_blind(evidence, effects, changes), OUTSIDE, evidence.ahead)
    groups = evidence.verbs * classifier.symbol_count + ahead
    is_hidden = _round_up(changes, np.maximum(before, after) >= top, groups)
    is_hidden |= (steps.durations == 0) | evidence.holds([_UNSEEN_NEAR])
    is_hidden |= symbol_table.is_murky[steps.before] | symbol_table.is_murky[steps.after]
    is_hidden |= _is_fluke(effects, groups, changes) | _is_mislocated(
        evidence, symbol_table, groups
    )
    for step, count in np.argwhere(changes).tolist():
        effects[step].add(Effect(int(Does.COUNT), first + count, int(changes[step, count])))
    _agree_on_tiles(effects, groups)
    numbers, lists = numbered_effects(effects, evidence.has(Does.STEP))

    is_worn_out = _is_worn_out(evidence, (after[:, is_vital] == 0).any(axis=1))
    rewards = steps.rewards - (after - before) @ worths
    evidence = evidence._replace(ahead=ahead, effects=numbers, effect_lists=lists)
    # Where life is a count, a contact costs some of that and ends nothing by itself.
    others = [rule for rule in evidence.other_rules if rule.verb != CONTACT or not is_vital.any()]
    rewards, once = _as_if_always_paid(evidence, rewards.round(4))
    return evidence._replace(
        steps=steps.with_payoffs(rewards, steps.terminated & ~is_worn_out),
        endings=np.where(is_worn_out, Ending.NONE, evidence.endings),
        is_clear=evidence.is_clear & ~is_hidden & ~is_worn_out,
        is_excused=evidence.is_excused | is_hidden | is_worn_out,
        has_stray_change=np.zeros(len(steps), bool),  # crops ripen, and trees burn
        other_rules=(*others, *of_counts),
        capacities=dict.fromkeys(symbols, top),
        paid_once=once,
    )


def _tile_effects(
    evidence: Evidence, symbol_table: SymbolTable, changes_counts: np.ndarray
) -> dict[int, set[Effect]]:
    """Those that are the agent's doing, among which is that a mover ahead is gone."""
    seen, steps = symbol_table.sightings, evidence.steps
    by_itself = set(zip(*remote_changes(seen, steps)[2:], strict=True))
    groups = evidence.verbs * symbol_table.classifier.symbol_count + evidence.ahead
    far, tries = (np.bincount(groups, each) for each in (evidence.reaches_far, evidence.is_clear))
    may_reach = (far > _FAR_BY_MISTAKE * tries + _MOST_FLUKES)[groups]
    is_mover = np.isin(evidence.ahead, symbol_table.movers)
    effects = defaultdict(set)
    for step in np.flatnonzero(
        evidence.has(Does.PUT, Does.REPLACE, Does.JUMP) & ~is_mover
    ).tolist():
        for effect in set(evidence.effect_lists[evidence.effects[step]]) - {STEP}:
            is_usual = (evidence.ahead[step], effect.value) in by_itself
            if may_reach[step] or (not is_far(effect) and (changes_counts[step] or not is_usual)):
                effects[step].add(effect)

    at_mover = np.isin(evidence.ahead, evidence.objects.lingering) & (evidence.verbs != WALK)
    is_gone = at_mover & np.isin(np.arange(len(steps)), evidence.objects.removals)
    # Some movers also go by themselves, whatever the action is.
    attack = np.bincount(evidence.verbs[is_gone], minlength=1).argmax()
    is_attack = at_mover & (evidence.verbs == attack)
    for step in np.flatnonzero(is_attack & (is_gone | changes_counts)).tolist():
        effects[step] = {Effect(int(Does.PUT), AHEAD, symbol_table.classifier.floor)}
    return effects


def _is_blind(
    evidence: Evidence, effects: dict[int, set[Effect]], changes: np.ndarray
) -> np.ndarray:
    """Whether the step's verb uses things up, or lasts, and never changes the tile ahead."""
    verbs = evidence.verbs
    is_costly = (changes < 0).any(axis=1) | (evidence.steps.durations > 1)
    puts = np.zeros(len(verbs), bool)
    puts[[step for step, own in effects.items() if own]] = True
    costly, putting = (np.bincount(verbs, each) for each in (is_costly, is_costly & puts))
    gives = np.bincount(verbs, (changes > 0).any(axis=1))
    is_blind = (2 * putting < costly) & (2 * costly > gives)
    return np.asarray(is_blind[verbs] & (verbs != WALK))


def _round_up(changes: np.ndarray, are_full: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A count cannot pass its top. Round up the gains that it cut short, and tell which it hid."""
    is_hidden = np.zeros(len(changes), bool)
    for own, is_full in zip(changes.T, are_full.T, strict=True):
        for group in np.unique(groups[own > 0]):
            gains = (groups == group) & (own > 0)
            whole = own[gains & ~is_full]
            is_hidden |= (groups == group) & (own == 0) & is_full
            own[gains] = np.bincount(whole).argmax() if len(whole) else own[gains].max()
    return is_hidden


def _is_fluke(
    effects: dict[int, set[Effect]], groups: np.ndarray, changes: np.ndarray
) -> np.ndarray:
    """A tile that changed once, with no count to confirm it, may have been hit by a missile."""
    is_unconfirmed = np.zeros(len(groups), bool)
    is_unconfirmed[[step for step, own in effects.items() if own]] = True
    is_unconfirmed &= ~changes.any(axis=1)
    return np.asarray(is_unconfirmed & (np.bincount(groups, is_unconfirmed) == 1)[groups])


def _is_mislocated(evidence: Evidence, symbol_table: SymbolTable, groups: np.ndarray) -> np.ndarray:
    """On plain ground, a mover that blocks the way and then leaves can look like a step."""
    stepped = evidence.has(Does.STEP) & np.isin(evidence.ahead, list(symbol_table.movers))
    return np.asarray(stepped & (2 * np.bincount(groups, stepped) < np.bincount(groups))[groups])


def _agree_on_tiles(effects: dict[int, set[Effect]], groups: np.ndarray) -> None:
    """Counts are read more surely than tiles, so steps that agree on them get the same effects."""
    alike = defaultdict(list)
    for step, own in effects.items():
        if counted := frozenset(each for each in own if each.does == Does.COUNT):
            alike[groups[step], counted].append(step)
    for steps in alike.values():
        commonest = statistics.mode(frozenset(effects[step]) for step in steps)
        effects.update({step: set(commonest) for step in steps})


def _is_worn_out(evidence: Evidence, ran_out: np.ndarray) -> np.ndarray:
    """The ends that came as a vital count ran out, and not by walking into something deadly."""
    terminated = evidence.steps.terminated
    walks = (evidence.verbs == WALK) & ~np.isin(evidence.ahead, [*evidence.objects.passable])
    ends, tries = (np.bincount(evidence.ahead, walks & each) for each in (terminated, True))
    is_deadly = walks & (2 * ends > tries)[evidence.ahead]
    return np.asarray(terminated & ran_out & ~is_deadly)


def _as_if_always_paid(evidence: Evidence, rewards: np.ndarray) -> tuple[np.ndarray, frozenset]:
    """The rewards if each achievement paid every time, and those that pay only once an episode."""
    steps_of = defaultdict(list)
    for step in np.flatnonzero(evidence.effects > 0).tolist():
        effects = evidence.effect_lists[evidence.effects[step]]
        steps_of[achievement_of(evidence.verbs[step], evidence.ahead[step], effects)].append(step)
    always = np.where(evidence.steps.terminated, rewards, evidence.steps.usual_reward)
    once = set()
    for achievement, steps in steps_of.items():
        paid = [step for step in steps if rewards[step] > evidence.steps.usual_reward]
        if len(paid) > _RAREST_PAY * len(steps):
            always[steps] = np.quantile(rewards[paid], 0.5, method="nearest")
            if len(set(evidence.steps.episodes[paid])) >= (1 - _TWICE_BY_MISTAKE) * len(paid):
                once.add(achievement)
    return always, frozenset(once)
