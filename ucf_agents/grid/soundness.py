"""Whether a rule from a file can be run. Compiled code checks no index, so no file may set one."""

import math
from collections.abc import Iterator
from typing import Any

from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import (
    ANY,
    CONTACT,
    DIRECTIONS,
    MOVED,
    PLACES,
    TICK,
    WALK,
    About,
    Does,
    Ending,
    Frame,
    Rule,
)
from ucf_agents.rules.tree import PERIODS

_OF_ACTIONS = (Does.STEP, Does.JUMP, Does.PUT, Does.REPLACE, Does.COUNT)
_OF_OBJECTS = (Does.MOVE, Does.BECOME, Does.VANISH, Does.SPAWN)


def require_sound(rule: Rule, rulebook: Rulebook) -> Rule:
    if not all(number in allowed for number, allowed in _numbers(rule, rulebook)):
        raise ValueError(
            "A rule names a symbol, a place or an action that the model does not have."
        )
    chances = [each.chance for each in rule.outcomes]
    if not (math.isclose(sum(chances), 1, abs_tol=1e-5) and min(chances) > 0):
        raise ValueError("The chances of a rule must be above 0, and add up to 1.")
    if not all(math.isfinite(each.reward + each.spread + each.lasts) for each in rule.outcomes):
        raise ValueError("A rule has a reward that is no number.")
    who, effects, questions = _role(rule, rulebook)
    for effect in (each for each in rule.effects(*Does) if each.does not in effects):
        fix = " List the symbol under passable to make it an object." * (effect.does in _OF_OBJECTS)
        raise ValueError(f"The rule of {who} cannot {Does(effect.does).name.lower()}.{fix}")
    for about, which, _, _ in rule.conditions:
        asks_for_a_count = about == About.NEAR or which in rulebook.capacities
        if about not in questions or (who == "a count" and not asks_for_a_count):
            raise ValueError(f"The rule of {who} cannot have this condition. Take it out.")
        if about == About.CLOCK and which not in PERIODS:
            raise ValueError(f"A clock's period must be from {PERIODS[0]} to {PERIODS[-1]}.")
    if not {each.value for each in rule.effects(Does.BECOME, Does.SPAWN)} <= {*rulebook.passable}:
        raise ValueError("A rule makes an object of a new kind. List that symbol under passable.")
    if who == "a tile" and not len(rule.outcomes) == len(rule.effects(*Does)) == 1:
        raise ValueError("The rule of a tile has one outcome: it slides, or it passes a push on.")
    return rule


def _role(rule: Rule, rulebook: Rulebook) -> tuple[str, tuple[Does, ...], Any]:
    """Whose rule it is, the effects that it may have, and what it may ask about."""
    if rule.verb >= WALK:
        return "an action", _OF_ACTIONS, range(About.FREE)
    if rule.verb != MOVED and rule.anchor in rulebook.passable:
        return (
            "an object",
            (Does.VANISH,) if rule.verb == CONTACT else _OF_OBJECTS,
            range(len(About)),
        )
    if rule.verb == TICK and rule.anchor in rulebook.capacities:
        return "a count", (Does.COUNT,), (About.CARRIED, About.NEAR)
    return "a tile", (Does.SLIDE, Does.PASS) * (rule.verb != CONTACT), ()


def _numbers(rule: Rule, rulebook: Rulebook) -> Iterator[tuple[int, range]]:
    is_wildcard = rule.anchor == ANY and rule.verb >= WALK
    for symbol in rule._replace(anchor=0 if is_wildcard else rule.anchor).symbols():
        yield symbol, range(rulebook.symbol_count)
    yield rule.verb, range(MOVED, rulebook.moves.verbs.max() + 1)
    yield rule.frame, range(len(Frame))
    aims = rulebook.moves.aims if rule.verb >= WALK else DIRECTIONS
    for about, which, least, most in rule.conditions:
        if about in (About.TILE, About.FREE):
            yield which, range(len(PLACES))
        if about == About.AIM:
            yield from ((each, range(len(aims))) for each in (least, most))
    for outcome in rule.outcomes:
        yield outcome.ending, range(len(Ending))
        for does, which, value in outcome.effects:
            yield does, range(len(Does))
            if does in (Does.PUT, Does.MOVE, Does.SPAWN, Does.SLIDE):
                yield which, range(len(DIRECTIONS if does == Does.SLIDE else PLACES))
            yield value, range(-255, 256)
