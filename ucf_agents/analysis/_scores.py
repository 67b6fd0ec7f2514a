"""All the measures that apply to a representation of one of our worlds."""

from typing import Any

import numpy as np

from ucf_agents.analysis import _measures as measures
from ucf_agents.analysis import _symmetry as symmetry
from ucf_agents.analysis._drawing import predicted_moves
from ucf_agents.analysis._measures import as_array
from ucf_agents.analysis._survey import Survey, survey_for
from ucf_agents.config._presets import GRIDWORLD, MAZE
from ucf_agents.pretraining._representation import Representation

_ROWS_FOR_FORESTS = 2000


def measure(representation: Representation, **options: Any) -> dict[str, float]:
    """Score a representation of a UCF world, made with `options`, against its true factors."""
    truth = survey_for(representation, options)
    latent = representation.encode(truth.frames)
    zc, zu = as_array(latent.controllable), as_array(latent.uncontrollable)
    scores = {
        "position_r2": measures.position_r2(zc, truth.controllable),
        "controllable_share": measures.share(zc, truth.controllable),
    }
    if truth.uncontrollable.size:
        scores["controllable_leak"] = measures.share(zc, truth.scene)
    if truth.uncontrollable.size and zu.size:
        scores["uncontrollable_share"] = measures.share(zu, truth.uncontrollable)
        scores["uncontrollable_leak"] = measures.leak(zu, truth.scene)
    if representation.env_id == MAZE and zu.size:
        scores["wall_accuracy"] = measures.wall_accuracy(zu, truth.uncontrollable[:, 1:-1, 1:-1])
    moves = np.concatenate(predicted_moves(representation, latent)[..., : zc.shape[1]])
    scores |= _step_accuracies(zc, moves, truth)
    if representation.env_id == MAZE:
        scores |= _dimension_scores(zc, truth.controllable)
    else:
        factors = np.hstack([truth.controllable, truth.uncontrollable])
        scores |= _dimension_scores(np.hstack([zc, zu]), factors)
    if representation.env_id == GRIDWORLD:
        scores |= symmetry.symmetry_scores(representation, zc, moves, truth)
    return scores


def _step_accuracies(zc: np.ndarray, moves: np.ndarray, truth: Survey) -> dict[str, float]:
    actions = range(len(truth.world.actions))
    after = np.concatenate([truth.after(action) for action in actions])
    blocked = (after == np.tile(truth.controllable, (len(actions), 1))).all(axis=1)
    subsets = {"step_accuracy": np.ones_like(blocked), "blocked_step_accuracy": blocked}
    return {
        name: measures.step_accuracy(moves[rows], after[rows], zc, truth.controllable)
        for name, rows in subsets.items()
        if rows.any()
    }


def _dimension_scores(latents: np.ndarray, factors: np.ndarray) -> dict[str, float]:
    rows = np.random.default_rng(0).permutation(len(latents))[:_ROWS_FOR_FORESTS]
    dci = measures.dci(latents[rows], factors[rows])
    named = {f"dci_{name}": value for name, value in dci._asdict().items()}
    return {"mig": measures.mig(latents, factors), **named}
