"""Which old steps the replay buffer keeps: a few clips for each outcome and near miss."""

import numpy as np

from ucf_agents.grid.checks import Fit
from ucf_agents.grid.learning.resources import possible_causes
from ucf_agents.rules.form import falling_counts

_OF_AN_OUTCOME = 4
_OF_A_SITUATION = 12  # whatever came of it, so that chances stay true
_OF_A_SYMBOL = 30
_OF_A_CAUSE = 120


def telling_steps(fit: Fit) -> np.ndarray:
    """The latest few with each outcome, near miss, symbol in sight, and cause of harm."""
    evidence, rulebook = fit.evidence, fit.rulebook
    steps = evidence.steps
    is_kept = np.zeros(len(steps), bool)

    def keep_latest(is_so: np.ndarray, count: int) -> None:
        is_kept[np.flatnonzero(is_so)[-count:]] = True

    is_paid = fit.steps.rewards > steps.rewards / 2
    for (verb, ahead), rules in rulebook.by_tile.items():
        own = np.flatnonzero(
            evidence.is_clear & (evidence.verbs == verb) & (evidence.ahead == ahead)
        )
        if len(own):
            conditions = sorted({each for rule in rules for each in rule.conditions})
            met = sum(evidence.holds([each])[own] << n for n, each in enumerate(conditions))
            outcomes = 2 * evidence.effects[own] + is_paid[own]
            for kinds, count in ((met + 0 * own, _OF_A_SITUATION), (outcomes, _OF_AN_OUTCOME)):
                for kind in np.unique(kinds):
                    is_kept[own[kinds == kind][-count:]] = True

    drifting = sorted(falling_counts(rulebook.stated))
    for holds in possible_causes(evidence, fit.symbol_table, drifting).values():
        keep_latest(holds, _OF_A_CAUSE)
    keep_latest(fit.steps.terminated, _OF_A_SITUATION)
    maps = fit.symbol_table.sightings.maps
    shown = np.zeros((len(maps), rulebook.symbol_count), bool)
    shown[np.arange(len(maps))[:, None], maps.reshape(len(maps), -1)] = True
    for in_sight in shown[steps.after].T:
        keep_latest(in_sight, _OF_A_SYMBOL)
    return is_kept
