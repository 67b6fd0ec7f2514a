"""Writing the rules file, with a line for each rule."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ucf_agents.grid.rule_file.schema import ANYWHERE, Words, words_of
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.files import flow, header_lines, joined
from ucf_agents.rules.form import ANY, MANY, WALK, About, Does, Effect, Outcome, Precondition, Rule
from ucf_agents.rules.names import Names

_TITLE = "# The rules of a grid model. tiles.png shows its symbols. After an edit, run `ucf check`."
_DIGITS_OF_AN_ESTIMATE = 3
_DIGITS_OF_A_FLOAT32 = 7


def rules_text(rulebook: Rulebook, names: Names, first_action: int) -> str:
    words = words_of(names, rulebook)
    lines = [_TITLE, *header_lines(names, first_action)]
    lines.append(flow({"usual_reward": float(rulebook.usual_reward)})[1:-1])
    if any(rulebook.wraps):
        lines.append(
            f"wraps: {flow(list(itertools.compress(words['axis'].values(), rulebook.wraps)))}"
        )
    lines += ["passable:"] * bool(rulebook.passable)
    for kind, tiles in rulebook.passable.items():
        lines.append(f"  {flow({names.symbols[kind]: [names.symbols[n] for n in tiles]})[1:-1]}")
    lines.append("rules:  # of those with one trigger and anchor, the first that applies decides")
    for anchors, rule in _with_anchors(rulebook.stated):
        lines.append(f"- {flow(_line(rule, anchors, words, rulebook.usual_reward))}")
    return "\n".join(lines) + "\n"


def rounded(rulebook: Rulebook) -> Rulebook:
    """With no more digits than the data can tell, so that the file is short and still exact."""

    def of_outcomes(outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
        others = [_rounded(each.chance, _DIGITS_OF_AN_ESTIMATE) for each in outcomes[1:]]
        is_likeliest = outcomes[0].chance > 0.01
        chances = [1 - sum(others), *others] if is_likeliest else [o.chance for o in outcomes]
        for chance, each in zip(chances, outcomes, strict=True):
            is_mean = each.spread and each.reward != rulebook.usual_reward
            yield each._replace(
                chance=float(chance),
                reward=_rounded(
                    each.reward, _DIGITS_OF_AN_ESTIMATE if is_mean else _DIGITS_OF_A_FLOAT32
                ),
                spread=_rounded(each.spread, _DIGITS_OF_AN_ESTIMATE),
                lasts=_rounded(each.lasts, _DIGITS_OF_AN_ESTIMATE),
            )

    rules = [rule._replace(outcomes=tuple(of_outcomes(rule.outcomes))) for rule in rulebook.stated]
    usual_reward = _rounded(rulebook.usual_reward, _DIGITS_OF_A_FLOAT32)
    stated = tuple(rule._replace(conditions=_in_order(rule.conditions)) for rule in rules)
    return dataclasses.replace(rulebook, stated=stated, usual_reward=usual_reward)


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _in_order(conditions: Sequence[Precondition]) -> tuple[Precondition, ...]:
    return joined(sorted(conditions, key=lambda each: each.about))


def _with_anchors(rules: Sequence[Rule]) -> Iterator[tuple[list[int], Rule]]:
    """Anchors that have the same rules share their lines. No rule is moved past a wildcard."""
    for is_fixed, run in itertools.groupby(rules, lambda r: r.verb < WALK or r.anchor == ANY):
        if is_fixed:
            yield from (([rule.anchor], rule) for rule in run)
            continue
        of_anchors, alike = defaultdict(list), defaultdict(list)
        for rule in run:
            of_anchors[rule[:2]].append(rule._replace(anchor=ANY))
        for (_, anchor), own in of_anchors.items():
            alike[tuple(own)].append(anchor)
        yield from ((anchors, rule) for own, anchors in alike.items() for rule in own)


def _line(rule: Rule, anchors: list[int], words: Words, usual_reward: float) -> dict[str, Any]:
    line = {
        "when": words["trigger"][rule.verb],
        "at": _one_or_all([words["anchor"][n] for n in anchors]),
    }
    line |= {"frame": words["frame"][rule.frame]} if rule.frame else {}
    if rule.conditions:
        line["if"] = _merged([_condition(each, rule, words) for each in _in_order(rule.conditions)])
    outcomes = [_outcome(each, words, usual_reward) for each in rule.outcomes]
    if rule.outcomes[0].chance == 1 - sum(each.chance for each in rule.outcomes[1:]):
        del outcomes[0]["chance"]
    return line | {"then": _one_or_all(outcomes)}


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in (pair for part in parts for pair in part.items()):
        merged[key] = merged[key] | value if key in merged else value
    return merged


def _condition(condition: Precondition, rule: Rule, words: Words) -> dict[str, Any]:
    about, which, least, most = map(int, condition)
    amount = least if least == most else f"{least}+" if most >= MANY else f"{least}..{most}"
    if about == About.TILE:
        return {"tiles": {words["place"][which]: words["tile"][least]}}
    if about in (About.AIM, About.ACTION):
        key = "action" if about == About.ACTION else "aim" if rule.verb >= WALK else "heading"
        return {key: _one_or_all([words[key][n] for n in range(least, most + 1)])}
    if about == About.FREE:
        return {"free": {words["place"][which]: bool(least)}}
    if about == About.CLOCK:
        return {"clock": {which: amount}}
    if about == About.TIMER:
        return {"timer": amount}
    key, kind = {
        About.CARRIED: ("carries", "item"),
        About.LEFT: ("remaining", "symbol"),
        About.NEAR: ("near", "symbol"),
        About.GAP: ("gap", "gap"),
    }[About(about)]
    return {key: {words[kind][which]: amount}}


def _outcome(outcome: Outcome, words: Words, usual_reward: float) -> dict[str, Any]:
    payoff = {
        "reward": (float(outcome.reward), usual_reward),
        "spread": (float(outcome.spread), 0),
        "once": (bool(outcome.pays_once), False),
        "lasts": (float(outcome.lasts), 1),
        "ends": (words["ending"].get(outcome.ending), None),
    }
    unusual = {key: value for key, (value, usual) in payoff.items() if value != usual}
    effects = [_effect(each, words) for each in outcome.effects]
    return _merged([{"chance": float(outcome.chance)}, *effects, unusual])


def _effect(effect: Effect, words: Words) -> dict[str, Any]:
    does, which, value = map(int, effect)
    symbols, key = words["symbol"], Does(does).name.lower()
    match does:
        case Does.JUMP:
            return {key: words["landing"][ANYWHERE if which else value]}
        case Does.PUT | Does.SPAWN:
            return {key: {words["place"][which]: symbols[value]}}
        case Does.REPLACE:
            return {key: {symbols[which]: symbols[value]}}
        case Does.COUNT:
            return {key: {symbols[which]: value}}
        case Does.MOVE:
            return {key: words["place"][which]}
        case Does.BECOME:
            return {key: symbols[value]}
        case Does.SLIDE:
            return {key: words["way"][which]} | ({"repeats": True} if value else {})
    return {"passes" if does == Does.PASS else key: True}
