"""The rules in plain words. Rules that differ only in their symbols are told as one."""

import dataclasses
import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.object_words import others_in_words
from ucf_agents.grid.phrases import (
    amount_in_words,
    clock_in_words,
    counted_in_words,
    direction_in_words,
    listed,
    payoff_in_words,
    share_in_words,
)
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.seeing.shapes import symbol_names
from ucf_agents.rules.form import (
    AHEAD,
    ANY,
    ANYTHING,
    HERE,
    MANY,
    START,
    TELEPORT,
    WALK,
    About,
    Does,
    Effect,
    Outcome,
    Precondition,
    Rule,
    built_by,
    falling_counts,
)
from ucf_agents.rules.names import Names, first_names

_BEHIND = ("behind", "behind on the left", "behind on the right")
_BESIDE = ("ahead on the left", "ahead on the right", "on the left", "on the right")
_PLACES = ("under the agent", "ahead", "beyond", *_BESIDE, *_BEHIND)


class Told(NamedTuple):
    """A rule that stands for all that are like it, and the words for them."""

    rule: Rule
    words: str


def names_of(reader: Reader, rulebook: Rulebook) -> Names:
    return rulebook.names or first_names(symbol_names(reader), reader.spaces)


def rules_in_words(reader: Reader, rulebook: Rulebook) -> list[str]:
    names = list(names_of(reader, rulebook).symbols)
    camera = reader.camera
    lines = [f"The view moves{' and turns' * camera.turns} with the agent."] * camera.follows
    for axis in np.flatnonzero(rulebook.wraps):
        lines.append(f"The map wraps around from {('top to bottom', 'side to side')[axis]}.")
    lines += [_action_in_words(reader, rulebook, action) for action in range(reader.spaces.actions)]
    lines += [f"- {each.words}" for each in told(reader, rulebook)]
    lines += [f"- {each}" for each in others_in_words(rulebook, names)]
    walked_into = {rule.anchor for rule in rulebook.rules if rule.verb == WALK}
    blocking = [
        names[each]
        for each in range(1, len(names) - len(rulebook.capacities))
        if each not in walked_into
    ]
    if blocking:
        shown = listed(blocking, "or") if len(blocking) < 8 else f"the {len(blocking)} other tiles"
        lines.append(f"The agent cannot walk into {shown}.")
    lines.append(f"Otherwise nothing happens. A usual step pays {rulebook.usual_reward:.3g}.")
    for role, kinds in zip(
        ("Controllable", "Exogenous"), kinds_in_words(reader, rulebook), strict=True
    ):
        lines += [f"{role}: {listed(kinds)}."] if kinds else []
    return lines


def kinds_in_words(reader: Reader, rulebook: Rulebook) -> tuple[list[str], list[str]]:
    """The controllable kinds, whose rules depend on the action, and the exogenous ones."""
    names = list(names_of(reader, rulebook).symbols)
    changed = {
        each.which
        for r in rulebook.stated
        for each in r.effects(Does.REPLACE, Does.COUNT)
        if r.verb >= WALK
    }
    # To build on a ground is not to control that ground.
    changed |= {
        rule.anchor
        for rule in rulebook.rules
        if rule.changes_map and not built_by(tuple(rule.effects(*Does)))
    }
    changed -= {ANYTHING, reader.tiles.floor}
    by_themselves = {*rulebook.passable, *falling_counts(rulebook.stated)} - changed
    controllable, exogenous = ([names[n] for n in sorted(own)] for own in (changed, by_themselves))
    return ["the agent", *controllable], exogenous


def expectation_in_words(reader: Reader, rulebook: Rulebook, number: int) -> str:
    """Of a rule as the matcher numbers them."""
    if not number:
        return "The rules expected nothing to happen."
    return f"The rule was: {rule_in_words(reader, rulebook, rulebook.rules[number - 1])}"


def rule_in_words(reader: Reader, rulebook: Rulebook, rule: Rule) -> str:
    names = list(names_of(reader, rulebook).symbols)
    if rule.verb < WALK:
        return others_in_words(dataclasses.replace(rulebook, stated=(rule,)), names)[0]
    return _rule_in_words(reader, rulebook, names, rule, False)


def trigger_in_words(reader: Reader, rulebook: Rulebook, verb: int, on: int | str) -> str:
    symbols, actions = names_of(reader, rulebook)
    on = on if isinstance(on, str) else symbols[on]
    if verb == WALK:
        return f"Walking into {on}"
    number = verb - 1 + reader.spaces.first_action
    is_named = actions[verb - 1] != f"action {number}"
    return f'Using "{actions[verb - 1]}" on {on}' if is_named else f"Action {number} on {on}"


def conditions_in_words(
    reader: Reader, rulebook: Rulebook, names: Sequence[str], rule: Rule
) -> str:
    conditions = [_condition_in_words(reader, rulebook, names, each) for each in rule.conditions]
    return listed(_joined(conditions, "the agent carries "))


def told(reader: Reader, rulebook: Rulebook) -> list[Told]:
    names = list(names_of(reader, rulebook).symbols)
    # A reward that shrinks with time has another mean in each rule, which tells none apart.
    wins_vary = any(each.spread and each.ending for each in rulebook.outcomes)
    alike: dict[tuple, list[tuple[Rule, list[int]]]] = {}
    own = sorted((rule for rule in rulebook.stated if rule.verb >= WALK), key=lambda r: r[:2])
    for rule in own:
        symbols = list(dict.fromkeys([ANYTHING, *rule.symbols()]))
        pattern = rule.renamed(symbols.index)
        is_fallback = not rule.conditions and sum(each[:2] == rule[:2] for each in own) > 1
        if (
            rulebook.capacities
        ):  # each recipe is told on its own, for all the tiles that it works on
            symbols, pattern = [rule.anchor], rule._replace(anchor=ANYTHING)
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
        if rulebook.capacities:
            on = listed([names[n] if n != ANY else "anything" for n in cases[:, 0]], "or")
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
    when = ", in other cases" * is_fallback
    if rule.conditions:
        when = f", if {conditions_in_words(reader, rulebook, names, rule)}"
    results = [
        outcome_in_words(rulebook, names, each) + share_in_words(each.chance)
        for each in rule.outcomes
    ]
    on = on or ("anything" if rule.anchor == ANY else names[rule.anchor])
    return f"{trigger_in_words(reader, rulebook, rule.verb, on)}{when}: {'; or '.join(results)}."


def _action_in_words(reader: Reader, rulebook: Rulebook, action: int) -> str:
    aims, aim_chances, pose_chances, verbs = rulebook.moves
    name = f"Action {action + reader.spaces.first_action}"
    own_name = names_of(reader, rulebook).actions[action]
    name += f" ({own_name})" * (own_name != name.lower())
    turns = (pose_chances[:, action].diagonal() < 1).any()
    if verbs[action] != WALK:
        does = ["turns the agent"] if turns else []
        if any(rule.verb == verbs[action] for rule in rulebook.rules):
            is_here = aim_chances[:, action, HERE].all()
            tile = "any neighbour" if rulebook.moves.reaches_around[action] else "the tile ahead"
            does.append("works on the tile underfoot" if is_here else f"works on {tile}")
        return f"{name} {listed(does or ['does nothing'])}."
    by_pose = [
        listed(
            [direction_in_words(aims[aim]) + share_in_words(of[aim]) for aim in np.flatnonzero(of)],
            "or",
        )
        for of in aim_chances[:, action]
    ]
    ways = list(dict.fromkeys(by_pose))
    return f"{name} walks {listed(ways, 'or')}" + (", by the agent's pose." if ways[1:] else ".")


def _condition_in_words(
    reader: Reader, rulebook: Rulebook, names: Sequence[str], condition: Precondition
) -> str:
    about, which, least, most = condition
    if about == About.TILE:
        return f"{names[least]} lies {_PLACES[which]}"
    if about == About.AIM:
        aims = rulebook.moves.aims[least : most + 1]
        lengths = tuple(abs(aims).sum(axis=1).tolist())
        of_four = {(1,) * 4: ["straight"], (2,) * 4: ["diagonally"]}
        ways = of_four.get(lengths, list(map(direction_in_words, aims)))
        return f"the agent aims {listed(ways, 'or')}"
    if about == About.ACTION:
        actions = names_of(reader, rulebook).actions[least : most + 1]
        return f"the action is {listed([each.removeprefix('action ') for each in actions], 'or')}"
    if about == About.CARRIED and most >= MANY and least and which != ANYTHING:
        return f"the agent carries {f'{least} or more of ' * (least > 1)}{names[which]}"
    if about == About.CARRIED:
        things = "things" if which == ANYTHING else f"of {names[which]}"
        is_empty = which == ANYTHING and not most
        return "the agent carries " + (
            "nothing" if is_empty else f"{amount_in_words(condition)} {things}"
        )
    if about == About.CLOCK:
        return clock_in_words(condition)
    if about == About.NEAR:
        return f"{counted_in_words(condition, names[which])} is near"
    return f"{counted_in_words(condition, names[which])} is left"


def _effect_in_words(names: Sequence[str], effect: Effect) -> str:
    does, which, value = effect
    if does == Does.STEP:
        return "the agent moves there"
    if effect == TELEPORT:
        return "the agent lands anywhere"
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


def outcome_in_words(rulebook: Rulebook, names: Sequence[str], outcome: Outcome) -> str:
    words = [_effect_in_words(names, effect) for effect in outcome.effects]
    words = _joined(words, "the agent gives up ")
    if outcome.lasts > 2:
        words.insert(0, f"about {outcome.lasts:.0f} steps pass")
    return listed(words + payoff_in_words(rulebook, outcome) or ["nothing happens"])
