"""All the measures that apply to a representation in some env."""

from typing import Any

import numpy as np

import ucf_agents.inspection.measures as measures
from ucf_agents.inspection.drawing import predicted_moves
from ucf_agents.inspection.measures import as_array
from ucf_agents.inspection.probes import Probe, given_or_made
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
    probe = given_or_made(representation, probe, options)
    is_play = probe.data is not None and not probe.has_short_episodes
    label_free = diagnose(representation, probe.data).scores if probe.data and is_play else {}
    return factor_scores(representation, probe) | label_free


def factor_scores(representation: Representation, probe: Probe) -> dict[str, float]:
    latent = representation.encode(probe.frames)
    zc = as_array(latent.controllable)
    zu = as_array(latent.uncontrollable)
    place, rest = (_varying(probe, name) for name in ("controllable", "uncontrollable"))
    scores = {"position_r2": measures.position_r2(zc, place)} if place.size else {}
    scores |= _shares(representation.model.places(zc), zu, place, probe) | probe.extra_scores(
        representation
    )
    walls = probe.factors.get("uncontrollable", place)
    if zu.size and walls.ndim == 3 and np.isin(walls, (0, 1)).all() and probe.has_many_episodes:
        scores["wall_accuracy"] = measures.wall_accuracy(zu, rest)
    if place.size and measures.is_discrete(place) and not representation.spaces.is_continuous:
        moves = predicted_moves(representation, latent)[..., : zc.shape[1]]
        scores |= _step_accuracies(zc, moves, probe)
    # A whole map is no list of factors, and a latent with no zu does not claim to hold the scene.
    if place.size and (rest.shape[1] > _MOST_FACTORS or not zu.size):
        scores |= _dimension_scores(zc, place)
    elif place.size:
        scores |= _dimension_scores(np.hstack([zc, zu]), np.hstack([place, rest]))
    return scores


def _shares(zc: np.ndarray, zu: np.ndarray, place: np.ndarray, probe: Probe) -> dict[str, float]:
    """A random walk stays near its start, so there a scene would seem to explain the agent's place.

    Unless the probe has every place in every scene, the place is therefore accounted for first.
    """

    def parts(latents: np.ndarray) -> tuple[float, np.ndarray]:
        """The share that the place leaves open, and the latents in which to look for the scene."""
        if not (probe.data and place.size and latents.var(axis=0).sum()):
            return 1.0, latents
        left = measures.unexplained(latents, place, probe.episodes)
        open_share = left.var(axis=0).sum() / latents.var(axis=0).sum()
        return (open_share, left) if open_share < 1 else (1.0, latents)

    scores = {}
    open_share, left = parts(zc)
    if place.size:
        scores["controllable_share"] = 1 - open_share if probe.data else measures.share(zc, place)
    if "uncontrollable" in probe.factors and probe.factors["uncontrollable"].size:
        scores["controllable_leak"] = open_share * measures.share(left, probe.scene())
        if zu.size:
            open_share, left = parts(zu)
            of_scene = open_share * measures.share(left, probe.factors["uncontrollable"])
            scores["uncontrollable_share"] = of_scene
            leak = 1 - open_share * (1 - measures.leak(left, probe.scene()))
            scores["uncontrollable_leak"] = leak
    return {name: float(value) for name, value in scores.items()}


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
