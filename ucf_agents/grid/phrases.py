"""The phrases that the rules of actions and those of objects share."""

from collections.abc import Sequence

from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import MANY, Ending, Outcome, Precondition

_DIRECTIONS = (("up", "down"), ("left", "right"))


def listed(words: list[str], last_joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {last_joint} {last}" if first else last


def share_in_words(chance: float) -> str:
    return "" if chance == 1 else f" ({chance:.0%})" if 0.05 < chance < 0.95 else f" ({chance:.1%})"


def direction_in_words(offset: Sequence[int]) -> str:
    parts = [
        ("two " if abs(cells) == 2 else "") + words[bool(cells > 0)]
        for cells, words in zip(offset, _DIRECTIONS, strict=True)
        if cells
    ]
    return " and ".join(parts) or "nowhere"


def amount_in_words(condition: Precondition) -> str:
    *_, least, most = condition
    return (
        str(least)
        if least == most
        else f"{least} or more"
        if most >= MANY
        else f"{least} to {most}"
    )


def counted_in_words(condition: Precondition, name: str) -> str:
    usual = {(0, 0): f"no {name}", (1, 1): f"just one {name}", (1, MANY): name}
    return usual.get(condition[2:], f"{amount_in_words(condition)} of {name}")


def clock_in_words(condition: Precondition) -> str:
    _, period, least, most = condition
    steps = [step + 1 for step in range(3 * period) if least <= step % period <= most]
    return f"it is step {', '.join(map(str, steps))}, …"


def payoff_in_words(rulebook: Rulebook, outcome: Outcome) -> list[str]:
    words = []
    if rulebook.gain(outcome):
        words.append(f"the reward is {'about ' * bool(outcome.spread)}{outcome.reward:.3g}")
        words[-1] += " the first time" * outcome.pays_once
    if outcome.ending:
        words.append(f"the episode is {'won' if outcome.ending == Ending.WIN else 'lost'}")
    return words
