"""From the lines of the rules file to the rules of a grid model."""

import dataclasses
import hashlib
from collections.abc import Iterator

from ucf_agents.grid.rule_file.schema import ANYWHERE, File, If, Line, Then, words_of
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.soundness import require_sound
from ucf_agents.rules.files import LineError, chances_of, validated
from ucf_agents.rules.form import (
    STEP,
    TELEPORT,
    WALK,
    About,
    Does,
    Effect,
    Outcome,
    Precondition,
    Rule,
)


def read_rules(text: str, blank: Rulebook, first_action: int) -> Rulebook:
    """`blank` has what the file does not hold: the moves, the counts and the number of symbols."""
    counts = (blank.symbol_count, len(blank.moves.verbs))
    file, names, lines = validated(text, File, counts, first_action, lambda n: words_of(n, blank))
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


def _rules(line: Line, usual_reward: float) -> Iterator[Rule]:
    if line.conditions.heading if line.when >= WALK else line.conditions.aim:
        raise ValueError("An action has an aim, and an object has a heading. Use the other key.")
    outcomes = tuple(
        Outcome(
            chance,
            usual_reward if each.reward is None else each.reward,
            tuple(Effect(*map(int, effect)) for effect in _effects(each)),
            each.ends,
            each.spread,
            each.once,
            each.lasts,
        )
        for each, chance in zip(line.then, chances_of(line.then), strict=True)
    )
    conditions = tuple(Precondition(*map(int, each)) for each in _conditions(line.conditions))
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
