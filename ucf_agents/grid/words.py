"""The rules in plain words."""

import numpy as np

from ucf_agents.grid.rules.moves import HERE, WALK
from ucf_agents.grid.rules.rulebook import NOTHING, SAME, About, Ending, Outcome, Rule, Rulebook
from ucf_agents.grid.seeing.palette import PaletteJudge
from ucf_agents.grid.seeing.reader import Reader

_HUES = {0: "red", 30: "orange", 55: "yellow", 120: "green", 180: "teal", 225: "blue"}
_HUES |= {275: "purple", 320: "pink", 360: "red"}
_GREYS = ("black", "dark grey", "grey", "light grey", "white")
_TILES_OF_KINDS = ("floor", "a wall", "the reward", "a deadly tile", "a costly tile")
_DIRECTIONS = (("up", "down"), ("left", "right"))


def rules_in_words(reader: Reader, rulebook: Rulebook) -> list[str]:
    names = symbol_names(reader)
    lines = [_action_in_words(reader, rulebook, action) for action in range(reader.spaces.actions)]
    lines += [f"- {rule_in_words(reader, rulebook, rule)}" for rule in rulebook.rules]
    walked_into = {rule.ahead for rule in rulebook.rules if rule.verb == WALK}
    blocking = [names[each] for each in range(1, len(names)) if each not in walked_into]
    if blocking:
        lines.append(f"The agent cannot walk into {listed(blocking, 'or')}.")
    lines.append(f"Otherwise nothing happens. A usual step pays {rulebook.usual_reward:.3g}.")
    return lines


def symbol_names(reader: Reader) -> list[str]:
    """A tile is named by its number and by the colour in which it differs most from the floor."""
    if not isinstance(reader.tiles, PaletteJudge):
        return ["the edge", *_TILES_OF_KINDS]
    channels = reader.spaces.image[2]
    floor = reader.tiles.floor
    floor_pixels = reader.tiles.symbol_tile(floor).reshape(channels, -1)
    names = ["the edge"]
    for symbol in range(1, reader.tiles.symbol_count):
        pixels = reader.tiles.symbol_tile(symbol).reshape(channels, -1)
        if pixels.shape[1] == 1 and pixels.max() < 32:
            look = "code " + ", ".join(f"{value:g}" for value in pixels.ravel())
        else:
            weights = np.square(pixels - floor_pixels).sum(axis=0) + 1e-6
            look = _colour_name(np.average(pixels, axis=1, weights=weights))
        names.append("floor" if symbol == floor else f"tile {symbol} ({look})")
    return names


def rule_in_words(reader: Reader, rulebook: Rulebook, rule: Rule) -> str:
    names = symbol_names(reader)
    action = rule.verb - 1 + reader.spaces.first_action
    verb = "Walking into" if rule.verb == WALK else f"Action {action} on"
    conditions = [_fact_in_words(rulebook, names, *fact) for fact in rule.facts]
    is_first = rulebook.by_tile[rule.verb, rule.ahead][0] is rule
    when = f", if {listed(conditions)}" if conditions else "" if is_first else ", in other cases"
    results = []
    for outcome in rule.outcomes:
        chance = f" ({outcome.chance:.0%})" if outcome.chance < 1 else ""
        results.append(_outcome_in_words(rulebook, names, outcome) + chance)
    return f"{verb} {names[rule.ahead]}{when}: {'; or '.join(results)}."


def listed(words: list[str], last_joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {last_joint} {last}" if first else last


def _colour_name(colour: np.ndarray) -> str:
    if len(colour) != 3 or np.ptp(colour) < 30:
        return _GREYS[round(float(colour.mean()) / 255 * (len(_GREYS) - 1))]
    red, green, blue = colour
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)) % 360
    return _HUES[min(_HUES, key=lambda each: abs(each - hue))]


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
    by_pose = []
    for chances in aim_chances[:, action]:
        ways = [
            _direction(aims[aim]) + (f" ({chances[aim]:.0%})" if chances[aim] < 1 else "")
            for aim in np.flatnonzero(chances)
        ]
        by_pose.append(listed(ways, "or"))
    ways = list(dict.fromkeys(by_pose))
    return f"{name} walks {listed(ways, 'or')}" + (", by the agent's pose." if ways[1:] else ".")


def _fact_in_words(rulebook: Rulebook, names: list[str], about: int, value: int) -> str:
    if about == About.AIM:
        return f"the agent aims {_direction(rulebook.moves.aims[value])}"
    if about == About.HOLDS:
        return f"the agent carries {'nothing' if value == NOTHING else names[value]}"
    if about == About.BEYOND:
        return f"{names[value]} lies beyond it"
    return f"{'no' if about == About.NONE_LEFT else 'just one'} {names[value]} is left"


def _outcome_in_words(rulebook: Rulebook, names: list[str], outcome: Outcome) -> str:
    effects = {
        "the agent moves there": outcome.moves,
        f"it becomes {names[outcome.ahead]}": outcome.ahead != SAME,
        f"the tile beyond becomes {names[outcome.beyond]}": outcome.beyond != SAME,
        "the agent takes it": outcome.takes != NOTHING,
        f"the agent gives up {names[outcome.gives_up]}": outcome.gives_up != NOTHING,
        f"the reward is {outcome.reward:.3g}": rulebook.gain(outcome) != 0,
        "the episode is won": outcome.ending == Ending.WIN,
        "the episode is lost": outcome.ending == Ending.LOSS,
    }
    return listed([words for words, is_so in effects.items() if is_so] or ["nothing happens"])
