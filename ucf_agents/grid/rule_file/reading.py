"""Reading the rules file. A mistake in it is reported with its line."""

import dataclasses
import hashlib
from collections.abc import Iterator
from typing import Any

import pydantic
import yaml

from ucf_agents.grid.names import Names, checked_names, key_of
from ucf_agents.grid.rule_file.schema import ANYWHERE, File, Header, If, Line, Then, words_of
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.soundness import require_sound
from ucf_agents.rules.form import (
    STEP,
    TELEPORT,
    WALK,
    About,
    Condition,
    Does,
    Effect,
    Outcome,
    Rule,
)

MOST_BYTES = 2**20
_DEEPEST = 8

Path = tuple[int | str, ...]


class LineError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


def read_rules(text: str, blank: Rulebook, first_action: int) -> Rulebook:
    """`blank` has what the file does not hold: the moves, the counts and the number of symbols."""
    lines: dict[Path, int] = {}
    content = _plain(_composed(text), (), lines, set())
    try:
        header = Header.model_validate({key_of(key): value for key, value in content.items()})
        symbols = _names(header.symbols, "symbol", range(blank.symbol_count), lines)
        numbers = range(first_action, first_action + len(blank.moves.verbs))
        names = Names(symbols, _names(header.actions, "action", numbers, lines))
        file = File.model_validate(content, context=words_of(names, blank))
    except pydantic.ValidationError as error:
        raise _first_mistake(error, lines) from None
    wraps = (0 in file.wraps, 1 in file.wraps)
    passable = {kind: tuple(tiles) for kind, tiles in file.passable.items()}
    rulebook = dataclasses.replace(
        blank, usual_reward=file.usual_reward, wraps=wraps, passable=passable, names=names
    )
    rules = []
    for number, line in enumerate(file.rules):
        try:
            rules += [require_sound(rule, rulebook) for rule in _rules(line, file.usual_reward)]
        except ValueError as error:
            raise LineError(lines["rules", number], str(error)) from None
    return dataclasses.replace(rulebook, stated=tuple(rules))


def digest_of(rulebook: Rulebook) -> str:
    """It changes with what the rules say, and not with their names."""
    said = (rulebook.stated, rulebook.usual_reward, rulebook.wraps, rulebook.passable)
    return hashlib.sha256(repr(said).encode()).hexdigest()


def _composed(text: str) -> yaml.Node:
    """Only nodes are made, so that no tag can build an object, and `no` stays a name."""
    try:
        node = yaml.compose(text.expandtabs(2).replace("\xa0", " "), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "flow" in str(error.context) else error.problem_mark
        fix = "Close each { and [, and put a name that has , or : in quotes."
        raise LineError(
            mark.line + 1 if mark else 1, f"This is no YAML: {error.problem}. {fix}"
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise LineError(1, "This is no YAML text. Save the file as UTF-8.") from None
    if not isinstance(node, yaml.MappingNode):
        raise LineError(1, "The file must have symbols, actions, usual_reward and rules.")
    return node


def _plain(node: yaml.Node, path: Path, lines: dict[Path, int], seen: set[int]) -> Any:
    line = lines.setdefault(path, node.start_mark.line + 1)
    if id(node) in seen or len(path) > _DEEPEST:
        raise LineError(line, "Write this out plainly, with no alias and no deep nesting.")
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each, (*path, n), lines, seen) for n, each in enumerate(node.value)]
    plain = {}
    for key, value in node.value:
        own = (*path, key_of(key.value))
        if own in lines or not isinstance(key, yaml.ScalarNode):
            raise LineError(key.start_mark.line + 1, "Give each key once, as plain text.")
        lines[own] = key.start_mark.line + 1
        plain[key.value] = _plain(value, own, lines, seen)
    return plain


def _first_mistake(error: pydantic.ValidationError, lines: dict[Path, int]) -> LineError:
    [fault, *_] = error.errors()
    path = tuple(each if isinstance(each, int) else key_of(each) for each in fault["loc"])
    line = next(lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in lines)
    if fault["type"] == "missing":
        return LineError(line, f"{path[-1]} is missing. Add it.")
    if fault["type"] == "value_error":
        return LineError(line, str(fault["ctx"]["error"]))
    key = next(each for each in reversed(path) if isinstance(each, str))
    return LineError(line, f"{key} cannot be {fault['input']!r}. {fault['msg']}.")


def _names(given: dict[int, str], what: str, numbers: range, lines: dict[Path, int]) -> tuple:
    if sorted(given) != list(numbers):
        fix = f"Name the {what}s {numbers[0]} to {numbers[-1]}, which the model has, and no others."
        raise LineError(lines[(f"{what}s",)], fix)
    names: tuple[str, ...] = ()
    for number in numbers:
        try:
            names = checked_names([*names, given[number]], what)
        except ValueError as error:
            line = lines.get((f"{what}s", str(number)), lines[(f"{what}s",)])
            raise LineError(line, str(error)) from None
    return names


def _rules(line: Line, usual_reward: float) -> Iterator[Rule]:
    chances = [each.chance for each in line.then if each.chance]
    if len(line.then) > len(chances) + 1:
        raise ValueError("Give a chance to all outcomes but one, which takes the rest.")
    if line.conditions.heading if line.when >= WALK else line.conditions.aim:
        raise ValueError("An action has an aim, and an object has a heading. Use the other key.")
    outcomes = tuple(
        Outcome(
            float(each.chance or 1 - sum(chances)),
            usual_reward if each.reward is None else each.reward,
            tuple(Effect(*map(int, effect)) for effect in _effects(each)),
            each.ends,
            each.spread,
            each.once,
            each.lasts,
        )
        for each in line.then
    )
    conditions = tuple(Condition(*map(int, each)) for each in _conditions(line.conditions))
    return (Rule(line.when, anchor, conditions, outcomes, line.frame) for anchor in line.at)


def _conditions(asked: If) -> Iterator[tuple]:
    yield from ((About.TILE, place, tile, tile) for place, tile in asked.tiles.items())
    counted = {About.CARRIED: asked.carries, About.LEFT: asked.remaining, About.NEAR: asked.near}
    for about, amounts in counted.items():
        yield from ((about, symbol, *amount) for symbol, amount in amounts.items())
    spans = ((About.AIM, asked.aim or asked.heading), (About.ACTION, asked.action))
    yield from ((about, 0, *span) for about, span in spans if span)
    yield from ((About.CLOCK, period, *phases) for period, phases in asked.clock.items())
    yield from ((About.FREE, place, is_so, is_so) for place, is_so in asked.free.items())
    yield from [(About.TIMER, 0, *asked.timer)] if asked.timer else []
    yield from ((About.GAP, axis, *cells) for axis, cells in asked.gap.items())


def _effects(then: Then) -> Iterator[tuple]:
    yield from [STEP] * then.step
    if then.jump is not None:
        yield TELEPORT if then.jump == ANYWHERE else (Does.JUMP, 0, then.jump)
    pairs = {Does.PUT: then.put, Does.REPLACE: then.replace, Does.COUNT: then.count}
    for does, own in (pairs | {Does.SPAWN: then.spawn}).items():
        yield from ((does, *pair) for pair in own.items())
    yield from [(Does.MOVE, then.move, 0)] * (then.move is not None)
    yield from [(Does.BECOME, 0, then.become)] * (then.become is not None)
    yield from [(Does.VANISH, 0, 0)] * then.vanish
    yield from [(Does.SLIDE, then.slide, then.repeats)] * (then.slide is not None)
    yield from [(Does.PASS, 0, 0)] * then.passes
