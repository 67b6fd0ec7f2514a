"""In plain words, the rules that no action triggers: those of ticks, contacts and being moved."""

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
from ucf_agents.rules.form import (
    CONTACT,
    DIRECTIONS,
    LONGEST_TIMER,
    NOT_YET,
    PLACES,
    TICK,
    WALK,
    About,
    Does,
    Effect,
    Frame,
    Outcome,
    Precondition,
    Rule,
)

_RELATIVE = (("back", "forwards"), ("left", "right"))
_TOWARDS = (("away from the agent", "towards the agent"), ("aside from it", "aside towards it"))


def others_in_words(rulebook: Rulebook, names: list[str]) -> list[str]:
    lines = []
    earlier = set()
    for rule in (each for each in rulebook.stated if each.verb < WALK):
        name = names[rule.anchor]
        if rule.effects(Does.PASS):
            lines.append(
                f"Pushing {name} pushes a whole row of such tiles. Beyond is past its end."
            )
        elif rule.effects(Does.SLIDE):
            lines.append(_slide_in_words(name, rule))
        elif rule.anchor in rulebook.capacities:
            lines.append(_count_in_words(rulebook, names, rule))
        else:
            when = _when(names, rule) or ", in other cases" * (rule[:2] in earlier)
            trigger = f"When {name} runs into the agent" if rule.verb == CONTACT else "At each tick"
            subject = "it" if rule.verb == CONTACT else name
            results = [_outcome_in_words(rulebook, names, subject, rule, o) for o in rule.outcomes]
            lines.append(f"{trigger}{when}: {'; or '.join(results)}.")
        earlier.add(rule[:2])
    for kind, tiles in rulebook.passable.items():
        enterable = listed([names[each] for each in tiles] or ["no tile"], "or")
        lines.append(f"To {names[kind]}, {enterable} is free.")
    return lines


def _slide_in_words(name: str, rule: Rule) -> str:
    [(_, direction, repeats)] = rule.effects(Does.SLIDE)
    when = f"At each tick on {name}" if rule.verb == TICK else f"Having moved onto {name}"
    way = direction_in_words(DIRECTIONS[direction]) if direction else "on"
    return f"{when}, the agent slides {way}{', and goes on from there' if repeats else ' once'}."


def _count_in_words(rulebook: Rulebook, names: list[str], rule: Rule) -> str:
    name = names[rule.anchor]
    if rule.outcomes[0].ending:
        return f"When {name} is 0, the episode is lost."
    outcome = rule.outcomes[-1]
    amount = -sum(each.value for each in outcome.of_kind(Does.COUNT))
    often = f"every {1 / outcome.chance:.0f} steps" if outcome.chance > 1e-4 else "hardly ever"
    results = listed([f"{name} falls by {amount} {often}", *payoff_in_words(rulebook, outcome)])
    return f"As time passes{_when(names, rule)}: {results}."


def _when(names: list[str], rule: Rule) -> str:
    conditions = [_condition_in_words(names, rule, each) for each in rule.conditions]
    return f", if {listed(conditions)}" if conditions else ""


def _place_in_words(rule: Rule, place: int) -> str:
    forwards, sideways = PLACES[place]
    is_unheaded = rule.frame == Frame.HEADING and any(c.least == NOT_YET for c in rule.conditions)
    if rule.frame == Frame.ABSOLUTE or is_unheaded:
        return direction_in_words((-forwards, sideways))
    if rule.frame >= Frame.RANDOM_OF_4:
        ways = 8 if rule.frame in (Frame.RANDOM_OF_8, Frame.FREE_OF_8) else 4
        return f"one of {ways} ways at random" + " that is free" * (rule.frame >= Frame.FREE_OF_4)
    axes = zip(
        (forwards, sideways), _RELATIVE if rule.frame == Frame.HEADING else _TOWARDS, strict=True
    )
    return " and ".join("two " * (cells == 2) + words[cells > 0] for cells, words in axes if cells)


def _condition_in_words(names: list[str], rule: Rule, condition: Precondition) -> str:
    about, which, least, most = condition
    if about in (About.FREE, About.TILE):
        tile = ("not free", "free")[least] if about == About.FREE else names[least]
        return f"the way {_place_in_words(rule, which)} is {tile}"
    if about == About.TIMER and least == NOT_YET:
        return "it has done nothing yet"
    if about == About.TIMER:
        ticks = f"{least} tick{'s' * (least != 1)}{' or more' * (most >= LONGEST_TIMER)}"
        ticks = f"{least} to {most} ticks" if least < most < LONGEST_TIMER else ticks
        return f"it has waited {ticks}" if most else "it has just moved"
    if about == About.GAP:
        gap = f"{amount_in_words(condition)} cells away" if least else f"within {most} cells"
        axis = (" forwards", " sideways", "")[which]
        return f"the agent is {gap}{axis}" if most or which != 1 else "the agent is in line"
    if about == About.CLOCK:
        return clock_in_words(condition)
    if about == About.AIM:
        return (
            f"it heads {listed(list(map(direction_in_words, DIRECTIONS[least : most + 1])), 'or')}"
        )
    if about == About.CARRIED:
        return f"{names[which]} is {amount_in_words(condition)}"
    where = "near" if about == About.NEAR else "left"
    return f"{counted_in_words(condition, names[which])} is {where}"


def _outcome_in_words(
    rulebook: Rulebook, names: list[str], subject: str, rule: Rule, outcome: Outcome
) -> str:
    effects = [_effect_in_words(names, rule, each) for each in outcome.effects]
    payoff = payoff_in_words(rulebook, outcome)
    does = [f"{subject} {listed(effects or ['stays'])}"] * bool(effects or not payoff)
    return listed(does + payoff) + share_in_words(outcome.chance)


def _effect_in_words(names: list[str], rule: Rule, effect: Effect) -> str:
    does, place, kind = effect
    if does == Does.MOVE:
        return f"moves {_place_in_words(rule, place)}"
    if does == Does.SPAWN:
        return f"sends {names[kind]} {_place_in_words(rule, place)}"
    return f"becomes {names[kind]}" if does == Does.BECOME else "vanishes"
