"""The phrases that the rules of actions and those of objects share."""

from collections.abc import Sequence

from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import Condition, Ending, Outcome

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


def clock_in_words(condition: Condition) -> str:
    first, period = condition.least + 1, condition.which
    return f"it is step {first}, {first + period}, {first + 2 * period}, …"


def payoff_in_words(rulebook: Rulebook, outcome: Outcome) -> list[str]:
    words = []
    if rulebook.gain(outcome):
        words.append(f"the reward is {'about ' * bool(outcome.spread)}{outcome.reward:.3g}")
        words[-1] += " the first time" * outcome.pays_once
    if outcome.ending:
        words.append(f"the episode is {'won' if outcome.ending == Ending.WIN else 'lost'}")
    return words
