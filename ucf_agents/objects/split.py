"""Which kinds of object are controllable, by permutation importance on held-out steps.

A tree may ask about the agent by accident. So a kind counts only if its moves are predicted worse
once the actions and the kinds that are controllable so far are shuffled between the steps.
"""

import numpy as np

from ucf_agents.objects.form import Does, Feature
from ucf_agents.objects.model import ObjectModel
from ucf_agents.objects.replay import Rows, predicted_moves
from ucf_agents.objects.simulation import LIKELIEST
from ucf_agents.objects.state import KIND, MOST_KINDS
from ucf_agents.objects.tracking import EVENT

_FEWEST_SPOILED = 2
_LEAST_SHARE = 0.003  # of a kind's moves
_SPOILED_FOR_EACH_MENDED = 2


def controllable_kinds(model: ObjectModel, held_out: Rows) -> tuple[int, ...]:
    """The agent must be the first row of each step. What its actions spawn is controllable too."""
    kinds = [model.agent_kind, *sorted(_spawned(model) - {model.agent_kind})]
    of_row = held_out.objects[:, KIND]
    as_it_was = _is_predicted(model, held_out)
    fewest = np.maximum(_LEAST_SHARE * np.bincount(of_row, minlength=MOST_KINDS), _FEWEST_SPOILED)
    while True:
        shuffled = _is_predicted(model, _shuffled(held_out, kinds))
        spoiled = np.bincount(of_row[as_it_was & ~shuffled], minlength=MOST_KINDS)
        mended = np.bincount(of_row[shuffled & ~as_it_was], minlength=MOST_KINDS)
        depends = spoiled >= fewest + _SPOILED_FOR_EACH_MENDED * mended
        if not (more := np.setdiff1d(np.flatnonzero(depends), kinds).tolist()):
            return tuple(kinds)
        kinds += more


def _spawned(model: ObjectModel) -> set[int]:
    return {
        effect.which
        for rule in model.rules
        if rule.anchor == model.agent_kind
        and any(each.about == Feature.ACTION for each in rule.conditions)
        for outcome in rule.outcomes
        for effect in outcome.effects
        if effect.does == Does.SPAWN_Y and outcome.chance > 0.5
    }


def _is_predicted(model: ObjectModel, rows: Rows) -> np.ndarray:
    moves = predicted_moves(model.program, rows, LIKELIEST)
    return np.asarray((moves == rows.did[:, :EVENT]).all(axis=1) & ~rows.is_gone)


def _shuffled(rows: Rows, kinds: list[int]) -> Rows:
    rng = np.random.default_rng(0)
    order = np.arange(len(rows.objects))
    for kind in kinds:
        own = rows.objects[:, KIND] == kind
        order[own] = rng.permutation(order[own])
    return Rows(rows.objects[order], rows.did[order], rows.starts, rng.permutation(rows.steps))
