"""All the measures that apply to a representation in some env."""

from typing import Any

import numpy as np

import ucf_agents.analysis.measures as measures
from ucf_agents.analysis.drawing import predicted_moves
from ucf_agents.analysis.measures import as_array
from ucf_agents.analysis.probes import Probe, probe_of
from ucf_agents.pretraining.representation import Representation, diagnose

_ROWS_FOR_FORESTS = 2000
_MOST_FACTORS = 8


def measure(
    representation: Representation, probe: Probe | None = None, **options: Any
) -> dict[str, float]:
    """Score a representation by every measure that the probe's factors allow.

    A probe of random play also gives the scores of `diagnose`, which need no factors. Without a
    probe, the representation's own env is made again, with any `options` changed. Our worlds are
    then measured at every state, and the random maze at every cell of 400 unseen mazes.
    """
    if probe is None:
        probe = probe_of(representation, options)
    elif not isinstance(probe, Probe) or options:
        raise ValueError("Pass either a probe from analysis.probe(env), or options for the env.")
    label_free = diagnose(representation, probe.data).scores if probe.data else {}
    return factor_scores(representation, probe) | label_free


def factor_scores(representation: Representation, probe: Probe) -> dict[str, float]:
    latent = representation.encode(probe.frames)
    zc = as_array(latent.controllable)
    zu = as_array(latent.uncontrollable)
    place, rest = (_varying(probe, name) for name in ("controllable", "uncontrollable"))
    scores = {}
    if place.size:
        scores["position_r2"] = measures.position_r2(zc, place)
        scores["controllable_share"] = measures.share(zc, place)
    if probe.factors.get("uncontrollable", rest).size:
        scores["controllable_leak"] = measures.share(zc, probe.scene())
        if zu.size:
            scores["uncontrollable_share"] = measures.share(zu, probe.factors["uncontrollable"])
            scores["uncontrollable_leak"] = measures.leak(zu, probe.scene())
    scores |= probe.extra_scores(representation)
    if place.size and measures.is_discrete(place):
        moves = predicted_moves(representation, latent)[..., : zc.shape[1]]
        scores |= _step_accuracies(zc, moves, probe)
    # A whole map is no list of factors, and a latent with no zu does not claim to hold the scene.
    if place.size and (rest.shape[1] > _MOST_FACTORS or not zu.size):
        scores |= _dimension_scores(zc, place)
    elif place.size:
        scores |= _dimension_scores(np.hstack([zc, zu]), np.hstack([place, rest]))
    return scores


def _varying(probe: Probe, name: str) -> np.ndarray:
    count = len(probe.frames)
    columns = probe.factors.get(name, np.zeros(count)).reshape(count, -1)
    return columns.compress(np.ptp(columns, axis=0) > 0, axis=1)


def _step_accuracies(zc: np.ndarray, moves: np.ndarray, probe: Probe) -> dict[str, float]:
    starts, actions, after = probe.moves()
    places = probe.factors["controllable"]
    predicted = moves[actions, starts]
    blocked = (after == places[starts]).reshape(len(after), -1).all(axis=1)
    subsets = {"step_accuracy": np.ones_like(blocked), "blocked_step_accuracy": blocked}
    return {
        name: measures.step_accuracy(predicted[rows], after[rows], zc, places)
        for name, rows in subsets.items()
        if rows.any()
    }


def _dimension_scores(latents: np.ndarray, factors: np.ndarray) -> dict[str, float]:
    rows = np.random.default_rng(0).permutation(len(latents))[:_ROWS_FOR_FORESTS]
    dci = measures.dci(latents[rows], factors[rows])
    named = {f"dci_{name}": value for name, value in dci._asdict().items()}
    return {"mig": measures.mig(latents, factors), **named}
