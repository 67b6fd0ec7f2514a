"""Judging a latent from pixels and actions alone, with no true factors."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from ucf_agents.core.compute import generator, seeded
from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.foreground import Foreground
from ucf_agents.pretraining.method import Method
from ucf_agents.pretraining.tracking import Track, fitted, track_player

_STRETCHES, _STRETCH_STEPS = 80, 50
_FEWEST_STEPS = 200
_COMPARED_CHANGES, _COMPARED_PIXELS = 1500, 4096
_COLLAPSED_BELOW = 0.003
# Trees read the action from a trace that would disturb nothing. Noise, in deviations, hides that.
_ZU_NOISE = 0.3
# Where one step's change plainly tells the action, there is no need to track the player.
_PLAIN_ABOVE = 0.5


class LatentWarning(UserWarning):
    """Pretraining ended with a latent in which `analysis.diagnose` finds a problem."""


class CollapseWarning(LatentWarning):
    """A part of the latent is nearly the same for every observation."""


@dataclass(frozen=True)
class Diagnosis:
    """What `analysis.diagnose` found. Printing it gives the verdict in words."""

    subject: ClassVar[str] = "The latent"

    problems: tuple[str, ...]
    """A sentence for each problem, with what to try."""
    scores: dict[str, float]
    """The numbers behind the verdict."""
    restarts: int = 0
    """How often pretraining started afresh before it got this latent."""

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    def __str__(self) -> str:
        after = f" after {self.restarts} restart{'s' * (self.restarts > 1)}" * bool(self.restarts)
        if self.ok:
            return f"{self.subject} passed its checks{after}."
        return "\n- ".join([f"{self.subject} did not pass its checks{after}:", *self.problems])


def examine(model: Method, data: Transitions, track: Track | None = None) -> tuple[Diagnosis, bool]:
    """The diagnosis, and whether training again from other weights could mend it."""
    steps = data.stretches(_STRETCHES, _STRETCH_STEPS)
    before = data.frame_index[steps]
    now, after = model.encode(data.frames[before]), model.encode(data.frames[before + 1])
    collapsed = collapses(model, now)
    if len(steps) < _FEWEST_STEPS:
        too_few = f"{len(steps)} steps are too few to check a latent on. Collect some thousands."
        return Diagnosis((*collapsed, too_few), {}), False

    actions, size = data.spaces.action_indices(data.actions[steps]), model.sizes.controllable
    with torch.no_grad():
        predicted = model.dynamics.next_controllable(now, torch.as_tensor(actions).to(now.device))
    zc, zu = np.split(now.cpu().double().numpy(), [size], axis=1)
    next_zc, next_zu = np.split(after.cpu().double().numpy(), [size], axis=1)
    changed, twins = _same_change(data.frames, before, episodes := before - steps)
    is_place = getattr(model, "finds_agent", False)  # then the values after it may be spare
    scores = {
        "action_from_pixels": _above_chance(actions[twins], actions[changed]),
        "action_from_zc": _action_from_change(zc, next_zc - zc, actions),
        "zc_scene_share": _scene_share(zc, episodes, changed, twins),
        "zc_correlation": _highest_correlation(zc[:, :2] if is_place else zc),
        "prediction_gain": _gain(predicted.cpu().numpy() - next_zc, zc - next_zc),
    }
    if zu.size:
        noise = _ZU_NOISE * zu.var(axis=0).mean() ** 0.5
        change = np.random.default_rng(0).normal(next_zu - zu, noise)
        scores["action_from_zu"] = _action_from_change(zc[:, :0], change, actions)
    if scores["action_from_pixels"] < _PLAIN_ABOVE:
        scores |= _against_track(model, data, track)
    problems, by_chance = _problems(scores)
    return Diagnosis((*collapsed, *problems), scores), by_chance


def collapses(model: Method, latents: torch.Tensor) -> list[str]:
    parts = latents.tensor_split([model.sizes.controllable], dim=1)
    return [
        f"The {name} latent is collapsing: its spread is {spread:.1e}. {model.collapse_advice}"
        for name, part in zip(("controllable", "uncontrollable"), parts, strict=True)
        if part.numel()
        and (spread := part.var(dim=0, correction=0).sum().sqrt()) < _COLLAPSED_BELOW
    ]


def warning_kind(problem: str) -> type[LatentWarning]:
    return CollapseWarning if "latent is collapsing" in problem else LatentWarning


def _problems(scores: dict[str, float]) -> tuple[list[str], bool]:
    """The problems, and whether any of them may be the bad luck of one seed."""
    is_tracked = scores.get("track_information", 0) > 0.02
    if max(scores["action_from_zc"], scores["action_from_pixels"]) < 0.08 and not is_tracked:
        return [
            "Neither the change of zc nor that of the pixels tells which action was taken. Check "
            "that the actions move something in the image, and that the data was collected with "
            "random actions."
        ], False
    of_zc = {
        "The change of zc does not tell which action was taken, so zc has not found the agent. "
        "Try more updates, more data or another seed.": (
            scores["action_from_zc"] < 0.08 and not is_tracked
        ),
        "The changes along one path through the image tell the actions, but zc does not follow "
        "that path, so it has not found the agent. Try more updates, more data or another seed.": (
            is_tracked and scores["zc_on_track"] < 0.7
        ),
        "zc follows the scene more than the agent's moves, so the same place gets a different zc "
        "in each episode. Try another seed, or a controllable_head that is guided by the "
        "actions: 'tracked' or 'evidence'.": (scores["zc_scene_share"] > 0.5),
        "Two dimensions of zc are copies of each other, so one direction of movement may be "
        "missing. Try another seed, or lower controllable_size if the agent moves along a line.": (
            scores["zc_correlation"] > 0.98
        ),
        "Tc predicts the next zc hardly better than assuming that nothing moves, so planning will "
        "not help. Try more dynamics_updates.": scores["prediction_gain"] < 0.1,
    }
    problems = [problem for problem, is_found in of_zc.items() if is_found]
    by_chance = bool(problems)
    if scores.get("action_from_zu", 0) > 0.15:
        problems.append(
            "The change of zu tells which action was taken, so zu holds part of what the agent "
            "controls, and plans may mislead. Try more updates, or a larger controllable_size."
        )
    return problems, by_chance


def _against_track(model: Method, data: Transitions, track: Track | None) -> dict[str, float]:
    if track is None:
        foreground = fitted(Foreground(model.spaces.image), data, model.spaces)
        with seeded(rng := generator(0, "diagnosis")):
            track = track_player(data, model.spaces, foreground, rng)
    some = slice(None, None, math.ceil(len(track.frames) / _STRETCHES / _STRETCH_STEPS))
    zc = model.encode(data.frames[track.frames[some]])[:, : model.sizes.controllable].cpu().numpy()
    places, weights = (each[some] for each in track.centres())
    guesses = LinearRegression().fit(zc, places, weights).predict(zc)
    r2 = r2_score(places, guesses, sample_weight=weights, multioutput="variance_weighted")
    return {"track_information": track.information, "zc_on_track": float(r2)}


def _action_from_change(known: np.ndarray, change: np.ndarray, actions: np.ndarray) -> float:
    """How much better trees guess the action with the change than without, from 0 to 1."""
    split = 2 * len(actions) // 3

    def guesses(inputs: np.ndarray) -> np.ndarray:
        trees = ExtraTreesClassifier(20, min_samples_leaf=4, max_features=0.7, random_state=0)
        scaled = inputs / (inputs.std(axis=0) + 1e-12)
        return trees.fit(scaled[:split], actions[:split]).predict(scaled[split:])

    # A policy that is not random gives its action away by where it is.
    without = (guesses(known) == actions[split:]).mean() if known.size else 0
    return _above_chance(guesses(np.hstack([known, change])), actions[split:], without)


def _above_chance(guesses: np.ndarray, actions: np.ndarray, chance: float = 0) -> float:
    if not len(actions):
        return 0.0
    chance = max(chance, np.bincount(actions).max() / len(actions))
    return float(max((guesses == actions).mean() - chance, 0) / max(1 - chance, 1e-9))


def _same_change(
    frames: np.ndarray, before: np.ndarray, episodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Steps at which pixels changed, and for each the step whose change looks most like it."""
    rows = np.arange(len(before))[:: math.ceil(len(before) / _COMPARED_CHANGES)]
    pixels = np.random.default_rng(0).permutation(frames[0].size)[:_COMPARED_PIXELS]
    now, after = (frames[before[rows] + gap].reshape(len(rows), -1)[:, pixels] for gap in (0, 1))
    changes = torch.as_tensor(after.astype(np.float32) - now.astype(np.float32))
    moved = changes.any(dim=1).numpy()
    if not moved.any():
        return rows[moved], rows[moved]
    rows, directions = rows[moved], torch.nn.functional.normalize(changes[moved])
    likeness = (directions @ directions.T).numpy()
    likeness -= 2 * (episodes[rows, None] == episodes[rows]) + 2 * np.eye(len(rows))
    return rows, rows[likeness.argmax(axis=1)]


def _scene_share(
    zc: np.ndarray, episodes: np.ndarray, changed: np.ndarray, twins: np.ndarray
) -> float:
    """The share of zc's variance that comes from the scene, as the lower of two upper bounds.

    What differs between episodes is the scene, or else an agent that does not get far in one. What
    differs between steps with the same change of pixels is the scene, or else a poor match.
    """
    if not len(changed) or not (variance := zc.var(axis=0).sum()):
        return 0.0
    groups = np.split(zc, np.flatnonzero(np.diff(episodes)) + 1)
    within = sum(len(group) * group.var(axis=0).sum() for group in groups) / len(zc)
    # Between unrelated normal points the median squared distance is about 1.3 variances.
    between_twins = np.median(np.square(zc[changed] - zc[twins]).sum(axis=1)) / 1.3
    return float(min(variance - within, between_twins) / variance)


def _highest_correlation(zc: np.ndarray) -> float:
    """Among the dimensions that move enough to matter."""
    active = zc[:, zc.std(axis=0) > 0.2 * zc.std(axis=0).max()]
    return float(np.abs(np.triu(np.corrcoef(active.T), 1)).max()) if active.shape[1] > 1 else 0.0


def _gain(errors: np.ndarray, errors_of_standing_still: np.ndarray) -> float:
    still = np.square(errors_of_standing_still).sum()
    return float(max(1 - np.square(errors).sum() / still, -1)) if still else 0.0
