"""The rules in plain words. Rules that differ only in their symbols are told as one."""

import string
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.form import (
    AHEAD,
    ANYTHING,
    HERE,
    START,
    WALK,
    About,
    Condition,
    Does,
    Effect,
    Ending,
    Gauge,
    Mover,
    Outcome,
    Rule,
)
from ucf_agents.grid.rules.rulebook import Rulebook
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.seeing.shapes import symbol_names

_DIRECTIONS = (("up", "down"), ("left", "right"))
_BEHIND = ("behind", "behind on the left", "behind on the right")
_BESIDE = ("ahead on the left", "ahead on the right", "on the left", "on the right")
_PLACES = ("under the agent", "ahead", "beyond", *_BESIDE, *_BEHIND)


class Told(NamedTuple):
    """A rule that stands for all that are like it, and the words for them."""

    rule: Rule
    words: str


def rules_in_words(reader: Reader, rulebook: Rulebook) -> list[str]:
    names = symbol_names(reader)
    camera = reader.camera
    lines = [f"The view moves{' and turns' * camera.turns} with the agent."] * camera.follows
    for axis in np.flatnonzero(rulebook.wraps):
        lines.append(f"The map wraps around from {('top to bottom', 'side to side')[axis]}.")
    lines += [_action_in_words(reader, rulebook, action) for action in range(reader.spaces.actions)]
    lines += [f"- {each.words}" for each in told(reader, rulebook)]
    lines += [f"- {_mover_in_words(names, mover)}" for mover in rulebook.movers]
    lines += [f"- {_gauge_in_words(names, each)}" for each in rulebook.gauges if each.drains]
    walked_into = {rule.ahead for rule in rulebook.rules if rule.verb == WALK}
    blocking = [
        names[each]
        for each in range(1, len(names) - len(rulebook.gauges))
        if each not in walked_into
    ]
    if blocking:
        shown = listed(blocking, "or") if len(blocking) < 8 else f"the {len(blocking)} other tiles"
        lines.append(f"The agent cannot walk into {shown}.")
    lines.append(f"Otherwise nothing happens. A usual step pays {rulebook.usual_reward:.3g}.")
    return lines


def told(reader: Reader, rulebook: Rulebook) -> list[Told]:
    names = symbol_names(reader)
    # A reward that shrinks with time has another mean in each rule, which tells none apart.
    wins_vary = any(each.spread and each.ending for each in rulebook.outcomes)
    alike: dict[tuple, list[tuple[Rule, list[int]]]] = {}
    for rule in rulebook.rules:
        symbols = list(dict.fromkeys([ANYTHING, *rule.symbols()]))
        pattern = rule.renamed(symbols.index)
        is_fallback = not rule.conditions and len(rulebook.by_tile[rule[:2]]) > 1
        if rulebook.gauges:  # each recipe is told on its own, for all the tiles that it works on
            symbols, pattern = [rule.ahead], rule._replace(ahead=ANYTHING)
        outcomes = [
            (round(o.chance, 2), o.effects, o.ending, 0 if wins_vary and o.ending else o.reward)
            for o in pattern.outcomes
        ]
        alike.setdefault((is_fallback, *pattern[:3], *outcomes), []).append((rule, symbols))

    sentences = []
    for (is_fallback, *_), members in alike.items():
        rule = members[0][0]
        cases = np.array([symbols for _, symbols in members])
        varying = np.flatnonzero(np.ptp(cases, axis=0))
        if rulebook.gauges:
            tiles = listed([names[symbol] for symbol in cases[:, 0]], "or")
            on = "anything" if len(cases) == rulebook.gauges[0].symbol else tiles
            sentences.append(
                Told(rule, _rule_in_words(reader, rulebook, names, rule, is_fallback, on))
            )
            continue
        letters = string.ascii_uppercase[: len(varying)]
        own_names = list(names)
        for symbol, letter in zip(cases[0, varying], letters, strict=False):
            own_names[symbol] = letter
        words = _rule_in_words(reader, rulebook, own_names, rule, is_fallback)
        if letters:
            choices = [", ".join(names[symbol] for symbol in case) for case in cases[:, varying]]
            choices = choices if len(letters) == 1 else [f"({each})" for each in choices]
            subject = letters if len(letters) == 1 else f"({', '.join(letters)})"
            words += f" {subject} is {listed(choices, 'or')}."
        sentences.append(Told(rule, words))
    return sentences


def listed(words: list[str], last_joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {last_joint} {last}" if first else last


def _joined(clauses: list[str], opening: str) -> list[str]:
    """The clauses, with all that have this opening made into one."""
    alike = [each for each in clauses if each.startswith(opening)]
    joined = opening + " + ".join(each.removeprefix(opening) for each in alike)
    return list(dict.fromkeys(joined if each in alike else each for each in clauses))


def _rule_in_words(
    reader: Reader,
    rulebook: Rulebook,
    names: list[str],
    rule: Rule,
    is_fallback: bool,
    on: str = "",
) -> str:
    action = rule.verb - 1 + reader.spaces.first_action
    verb = "Walking into" if rule.verb == WALK else f"Action {action} on"
    conditions = [_condition_in_words(reader, rulebook, names, each) for each in rule.conditions]
    conditions = _joined(conditions, "the agent carries ")
    when = f", if {listed(conditions)}" if conditions else ", in other cases" * is_fallback
    results = [
        _outcome_in_words(rulebook, names, each) + _share(each.chance) for each in rule.outcomes
    ]
    return f"{verb} {on or names[rule.ahead]}{when}: {'; or '.join(results)}."


def _share(chance: float) -> str:
    return "" if chance == 1 else f" ({chance:.0%})" if 0.05 < chance < 0.95 else f" ({chance:.1%})"


def _direction(offset: np.ndarray) -> str:
    parts = [
        ("two " if abs(cells) == 2 else "") + words[cells > 0]
        for cells, words in zip(offset.tolist(), _DIRECTIONS, strict=True)
        if cells
    ]
    return " and ".join(parts) or "nowhere"


def _action_in_words(reader: Reader, rulebook: Rulebook, action: int) -> str:
    aims, aim_chances, pose_chances, verbs = rulebook.moves
    name = f"Action {action + reader.spaces.first_action}"
    turns = (pose_chances[:, action].diagonal() < 1).any()
    if verbs[action] != WALK:
        does = ["turns the agent"] if turns else []
        if any(rule.verb == verbs[action] for rule in rulebook.rules):
            is_here = aim_chances[:, action, HERE].all()
            does.append("works on the agent's own tile" if is_here else "works on the tile ahead")
        return f"{name} {listed(does or ['does nothing'])}."
    by_pose = [
        listed([_direction(aims[aim]) + _share(of[aim]) for aim in np.flatnonzero(of)], "or")
        for of in aim_chances[:, action]
    ]
    ways = list(dict.fromkeys(by_pose))
    return f"{name} walks {listed(ways, 'or')}" + (", by the agent's pose." if ways[1:] else ".")


def _mover_in_words(names: list[str], mover: Mover) -> str:
    pairs = zip(mover.shifts, mover.chances, strict=True)
    ways = [_direction(np.array(shift)) + _share(chance) for shift, chance in pairs]
    harm = " If it gets to the agent, the episode is lost." * any(mover.harms)
    return f"As time passes, {names[mover.symbol]} moves {listed(ways, 'or')}.{harm}"


def _gauge_in_words(names: list[str], gauge: Gauge) -> str:
    ways = []
    for conditions, rate in gauge.drains:
        causes = [
            f" while {names[which]} is {'near' if about == About.NEAR else '0'}"
            for about, which, _, _ in conditions
        ]
        otherwise = " otherwise" * (len(gauge.drains) > 1)
        ways += [f"every {1 / rate:.0f} steps{''.join(causes) or otherwise}"] if rate else []
    words = f"As time passes, {names[gauge.symbol]} falls by one {listed(ways or ['seldom'])}."
    words += f" Each one of it is worth a reward of {gauge.worth:.3g}." * bool(gauge.worth)
    return words + " At 0 the episode is lost." * gauge.is_vital


def _condition_in_words(
    reader: Reader, rulebook: Rulebook, names: list[str], condition: Condition
) -> str:
    about, which, least, most = condition
    if about == About.TILE:
        return f"{names[least]} lies {_PLACES[which]}"
    if about == About.AIM:
        return f"the agent aims {_direction(rulebook.moves.aims[least])}"
    if about == About.ACTION:
        actions = range(least + reader.spaces.first_action, most + reader.spaces.first_action + 1)
        return f"the action is {listed([str(each) for each in actions], 'or')}"
    if about == About.CARRIED:
        things = names[which] if least == 1 else f"{least} or more of {names[which]}"
        return f"the agent carries {'nothing' if which == ANYTHING else things}"
    if about == About.NEAR:
        return f"{names[which]} is near"
    return f"{'just one' if least else 'no'} {names[which]} is left"


def _effect_in_words(names: list[str], effect: Effect) -> str:
    does, which, value = effect
    if does == Does.STEP:
        return "the agent moves there"
    if does == Does.JUMP:
        return "the agent lands " + (
            "at its start" if value == START else f"on {names[value]} elsewhere"
        )
    if does == Does.PUT:
        return f"{'it' if which == AHEAD else 'the tile ' + _PLACES[which]} becomes {names[value]}"
    if does == Does.REPLACE:
        return f"every {names[which]} becomes {names[value]}"
    amount = f"{abs(value)} of " * (abs(value) > 1)
    return f"the agent {'takes' if value > 0 else 'gives up'} {amount}{names[which]}"


def _outcome_in_words(rulebook: Rulebook, names: list[str], outcome: Outcome) -> str:
    words = [_effect_in_words(names, effect) for effect in outcome.effects]
    words = _joined(words, "the agent gives up ")
    if rulebook.gain(outcome):
        words.append(f"the reward is {'about ' * bool(outcome.spread)}{outcome.reward:.3g}")
        words[-1] += " the first time" * outcome.pays_once
    if outcome.lasts > 2:
        words.insert(0, f"about {outcome.lasts:.0f} steps pass")
    if outcome.ending:
        words.append(f"the episode is {'won' if outcome.ending == Ending.WIN else 'lost'}")
    return listed(words or ["nothing happens"])
