"""The rules of an object model as a YAML file and as text, which use the same phrases."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field, FiniteFloat

from ucf_agents.objects.form import ABSENT, Does, Feature, Trigger
from ucf_agents.rules import files
from ucf_agents.rules.files import LineError, Several, Strict, word
from ucf_agents.rules.form import MANY, Effect, Ending, Outcome, Precondition, Rule
from ucf_agents.rules.names import Names

_TITLE = "# The rules of an object model, in pixels. After an edit, run `ucf check`."
_TRIGGERS = ("move y", "move x", "event", "reward")
_OF_A_KIND = {
    Feature.GAP: "gap to {}",
    Feature.GAP_NOW: "gap now to {}",
    Feature.GAP_Y: "gap y to {}",
    Feature.GAP_X: "gap x to {}",
    Feature.OFFSET_Y: "offset y of {}",
    Feature.OFFSET_X: "offset x of {}",
    Feature.AHEAD_Y: "ahead y of {}",
    Feature.AHEAD_X: "ahead x of {}",
    Feature.ITS_MOVE_Y: "move y of {}",
    Feature.ITS_MOVE_X: "move x of {}",
    Feature.COUNT: "count of {}",
    Feature.GONE: "gone of {}",
}
_WITH_A_KIND = {Does.STOP_ON: "stop on {}", Does.SPAWN_Y: "spawn {} y", Does.SPAWN_X: "spawn {} x"}
_SENTENCES = {
    Does.MOVE_BY: "moves by {1}",
    Does.KEEP_MOVING: "repeats its last move{2}",
    Does.GO_ON: "goes on at its speed{2}",
    Does.REVERSE: "reverses{2}",
    Does.STOP_AT: "stops at {1}",
    Does.STOP_END_AT: "stops with its far edge at {1}",
    Does.STOP_ON: "stops on {0}{2}",
    Does.VANISH: "vanishes",
    Does.JUMP_Y: "jumps to y = {1}",
    Does.JUMP_X: "jumps to x = {1}",
    Does.SPAWN_Y: "spawns {0} at y{1:+}",
    Does.SPAWN_X: "x{1:+}",
}


def _words_of(names: Names) -> dict[str, dict[Any, str]]:
    def phrases(members: Any, of_a_kind: dict[Any, str]) -> dict[Any, str]:
        plain = {(each, 0): each.name.lower().replace("_", " ") for each in members}
        pairs = itertools.product(of_a_kind.items(), enumerate(names.symbols))
        return plain | {(each, kind): text.format(name) for (each, text), (kind, name) in pairs}

    of_actions = {(Feature.ACTION, n): f"does {name}" for n, name in enumerate(names.actions)}
    return {
        "symbol": dict(enumerate(names.symbols)),
        "trigger": dict(enumerate(_TRIGGERS)),
        "feature": phrases(Feature, _OF_A_KIND) | of_actions,
        "effect": phrases(Does, _WITH_A_KIND),
        "ending": {Ending.WIN: "win", Ending.LOSS: "loss"},
    }


def _range(text: Any) -> tuple[int, int]:
    number = r"(-?\d{1,4})?"
    found = re.fullmatch(rf"{number}(\.\.{number})?", "".join(str(text).replace("−", "-").split()))
    if not found or not (found[1] or found[3]):
        raise ValueError(f"{text!r} is no range. Write it as 0, as ..-1, as 2.. or as 1..3.")
    return int(found[1] or -MANY), int((found[3] or MANY) if found[2] else found[1])


class _Then(Strict):
    chance: Annotated[float, Field(gt=0, le=1)] | None = None
    does: dict[
        Annotated[tuple[int, int], word("effect")],
        Annotated[int, Field(ge=-4 * ABSENT, le=4 * ABSENT)],
    ] = {}
    reward: FiniteFloat = 0.0
    ends: Annotated[int, word("ending")] = 0


class _Line(Strict):
    when: Annotated[int, word("trigger")]
    at: Annotated[int, word("symbol")]
    conditions: dict[
        Annotated[tuple[int, int], word("feature")],
        Annotated[tuple[int, int], BeforeValidator(_range)],
    ] = Field({}, alias="if")
    then: Annotated[Several[_Then], Field(min_length=1)] = [_Then()]

    @pydantic.model_validator(mode="after")
    def _with_fitting_effects(self) -> "_Line":
        for each in self.then:
            does = [does for does, _ in each.does]
            kinds = {kind for _, kind in each.does}
            is_a_move = len(does) == 1 and does[0] < Does.VANISH
            is_an_event = sorted(does) in ([], [Does.VANISH], [Does.SPAWN_Y, Does.SPAWN_X])
            is_an_event |= set(does) <= {Does.JUMP_Y, Does.JUMP_X}
            fits = (is_a_move, is_a_move, is_an_event and len(kinds) < 2, not does)[self.when]
            if not fits or ((each.reward or each.ends) and self.when != Trigger.REWARD):
                raise ValueError(
                    "A move takes one effect. An event is to vanish, to jump, or to spawn one kind "
                    "at a y and an x. Only `when: reward` pays or ends, and it does nothing else."
                )
        if abs(sum(chances := files.chances_of(self.then)) - 1) > 1e-6 or min(chances) <= 0:
            raise ValueError("The chances must add up to 1.")
        return self


class _File(Strict):
    symbols: Any
    actions: Any
    rules: list[_Line] = []


def read_rules(text: str, old: Names, first_action: int, agent_kind: int) -> tuple[Names, tuple]:
    counts = (len(old.symbols), len(old.actions))
    file, names, lines = files.validated(text, _File, counts, first_action, _words_of)
    rules = []
    for number, line in enumerate(file.rules):
        if line.when == Trigger.REWARD and line.at != agent_kind:
            fix = f"A reward's rule is at the agent, which is {names.symbols[agent_kind]}."
            raise LineError(lines["rules", number], fix)
        conditions = tuple(Precondition(*about, *span) for about, span in line.conditions.items())
        outcomes = tuple(
            Outcome(
                chance, o.reward, tuple(Effect(a, b, v) for (a, b), v in o.does.items()), o.ends
            )
            for o, chance in zip(line.then, files.chances_of(line.then), strict=True)
        )
        rules.append(Rule(line.when, line.at, conditions, outcomes))
    return names, tuple(rules)


def rules_text(rules: Sequence[Rule], names: Names, first_action: int) -> str:
    words = _words_of(names)
    lines = [_TITLE, *files.header_lines(names, first_action)]
    lines.append("rules:  # of those with one trigger and anchor, the first that applies decides")
    for rule in rules:
        line: dict[str, Any] = {"when": _TRIGGERS[rule.verb], "at": names.symbols[rule.anchor]}
        if conditions := files.joined(rule.conditions):
            line["if"] = {words["feature"][each[:2]]: _span(each) for each in conditions}
        then = [
            {
                "chance": float(each.chance) * bool(place),
                "does": {words["effect"][effect[:2]]: effect.value for effect in each.effects},
                "reward": float(each.reward),
                "ends": words["ending"].get(each.ending),
            }
            for place, each in enumerate(rule.outcomes)
        ]
        then = [{key: value for key, value in each.items() if value} for each in then]
        lines.append(f"- {files.flow(line | {'then': then if len(then) > 1 else then[0]})}")
    return "\n".join(lines) + "\n"


def _span(condition: Precondition) -> int | str:
    least, most = condition.least, condition.most
    if condition.about == Feature.ACTION or least == most:
        return max(least, 0) if condition.about == Feature.ACTION else least
    return f"{least if least > -MANY else ''}..{most if most < MANY else ''}"


def rules_in_words(rules: Sequence[Rule], names: Names) -> Iterator[str]:
    """A rule that only says that nothing happens is left out where it comes last."""
    features = _words_of(names)["feature"]
    for kind, own in itertools.groupby(rules, lambda rule: rule.anchor):
        yield f"{names.symbols[kind]}:"
        for rule in own:
            first = rule.outcomes[0]
            is_idle = first.effects in ((), (Effect(Does.MOVE_BY),)) and not first.reward
            if is_idle and first.chance == 1 and not (first.ending or rule.conditions):
                continue
            asked = [_asked(features[each[:2]], each) for each in files.joined(rule.conditions)]
            case = f", if {' and '.join(asked)}" if asked else ""
            outcomes = "; or ".join(_happens(each, names) for each in rule.outcomes)
            yield f"- {_TRIGGERS[rule.verb]}{case}: {outcomes}."


def _asked(phrase: str, condition: Precondition) -> str:
    _, _, least, most = condition
    if condition.about == Feature.ACTION:
        return f"the agent {phrase if least > 0 else phrase.replace('does', 'does not do', 1)}"
    if least == most or (least > -MANY and most < MANY):
        return f"{phrase} = {least}" if least == most else f"{least} ≤ {phrase} ≤ {most}"
    return f"{phrase} ≥ {least}" if least > -MANY else f"{phrase} ≤ {most}"


def _happens(outcome: Outcome, names: Names) -> str:
    parts = [
        _SENTENCES[Does(does)].format(names.symbols[kind], value, f", {value:+}" * bool(value))
        for does, kind, value in outcome.effects
    ]
    parts += [f"{outcome.reward:+g}"] * bool(outcome.reward)
    parts += ["the episode ends"] * bool(outcome.ending)
    return (" and ".join(parts) or "nothing") + f" ({outcome.chance:.1%})" * (outcome.chance < 1)
