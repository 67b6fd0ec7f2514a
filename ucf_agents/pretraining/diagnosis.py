"""The verdict on a latent, without labels: was the agent found, and is the split clean?"""

import numpy as np
from torch import Tensor

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.scrolling import view_follows_agent
from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.pretraining.label_free import (
    Sample,
    TrackedSample,
    action_from_later_zc,
    motion_scores,
    scene_in_zu,
    track_scores,
)
from ucf_agents.pretraining.method import Method

_FEWEST_STEPS = 200
_COLLAPSED_BELOW = 0.003
_TRACKED_ABOVE = 0.02  # nats a step
_TELLS_ACTION_ABOVE = 0.08
_TELLS_LATER_ABOVE = 0.03
_FOLLOWS_ABOVE = 0.7
_MIXED_ABOVE = 0.25
_COPIES_ABOVE = 0.98
_PREDICTS_ABOVE = 0.1
_PUSHES_ABOVE = 0.03
_DISPLAY_ABOVE = 0.6
_EXOGENOUS_ABOVE = 0.3
_ZU_NOTED_ABOVE = 0.15
_ZU_LEAKS_ABOVE = 0.4
_SCENE_KEPT_ABOVE = 0.88
_NOT_FOUND = "The agent was not found:"
_NOT_CLEAN = "The split is not clean:"
_MOVING_VIEW = (
    "The view moves with the agent: an action shifts the whole picture. zc can hold a place in the "
    "image, and not one in the level, so no other seed or setting will help. Show the whole level "
    "from a fixed view, as RGBImgObsWrapper does in MiniGrid."
)
_ONLY_LATER = (
    "zc moves with the agent, but the split cannot be checked: an action shows only in later "
    "steps, as when it pushes a body. One frame holds no speed, so stack two or more with "
    "FrameStackObservation."
)
_NO_VELOCITY = (
    "Tc cannot predict the next zc. One frame holds no velocity, so stack two with gymnasium."
    "wrappers.FrameStackObservation(env, 2)."
)
_NO_PUSH = (
    f"{_NOT_FOUND} on held-out steps, Tc predicts zc as well from wrong actions as from the true "
    "ones. Check that the actions move something in the image, and hold each for longer."
)
_NO_EVIDENCE = (
    f"{_NOT_FOUND} neither the change of zc nor that of the pixels tells which action was taken. "
    "Check that the actions move something in the image within three steps, and that the data was "
    "collected with random actions."
)


class LatentWarning(UserWarning):
    """Pretraining ended with a latent in which `analysis.diagnose` finds a problem."""


class CollapseWarning(LatentWarning):
    """A part of the latent is nearly the same for every observation."""


def examine(model: Method, given: Transitions, first_step: int) -> tuple[Diagnosis, bool]:
    """The diagnosis of the steps from one on, and whether training afresh could mend it."""
    data = model.as_seen(given)
    collapsed = collapses(model, model.encode(data.frames[:: len(data.frames) // 1000 + 1]))
    first_problems = [*(model.problems(data) if len(data) >= _FEWEST_STEPS else ()), *collapsed]
    if len(data) - first_step < _FEWEST_STEPS:
        too_few = f"{len(data)} steps are too few to check a latent on. Collect some thousands."
        return Diagnosis((*first_problems, too_few), {}), False

    if data.spaces.is_continuous:
        return _without_track(model, data, first_step, first_problems), False
    track = model.track(data)
    sample = TrackedSample(model, data, track, first_step)
    scores = {"action_from_pixels": track.explained, "track_information": track.information}
    scores |= track_scores(sample, place_size=2 if model.finds_agent else None)
    scores |= motion_scores(model, sample)
    if model.sizes.uncontrollable and (kept := scene_in_zu(model, data)) is not None:
        scores["scene_in_zu"] = kept
    if not model.follows_scroll() and view_follows_agent(given):
        return Diagnosis((*first_problems, _MOVING_VIEW), scores, found_agent=False), False
    if track.information < _TRACKED_ABOVE and scores["action_from_zc"] < _TELLS_ACTION_ABOVE:
        scores["action_from_later_zc"] = action_from_later_zc(model, data)
        if scores["action_from_later_zc"] > _TELLS_LATER_ABOVE:
            return Diagnosis((*first_problems, _ONLY_LATER), scores, found_agent=True), False
        return Diagnosis((*first_problems, _NO_EVIDENCE), scores, found_agent=False), False

    of_zc = _problems_of_zc(model, scores, _axes_of_motion(sample, track.information))
    of_zu, notes = _problems_and_notes_of_zu(model, scores)
    found_agent = not any(each.startswith(_NOT_FOUND) for each in of_zc)
    problems = (*first_problems, *of_zc, *of_zu)
    return Diagnosis(problems, scores, notes=notes, found_agent=found_agent), bool(of_zc)


def _without_track(
    model: Method, data: Transitions, first_step: int, found: list[str]
) -> Diagnosis:
    scores = motion_scores(model, Sample(model, data, np.arange(first_step, len(data))))
    if scores["prediction_gain"] < _PREDICTS_ABOVE and data.spaces.stacked == 1:
        return Diagnosis((*found, _NO_VELOCITY), scores)
    problems = _problems_of_motion(scores)
    if scores["action_from_zc"] < _PUSHES_ABOVE:
        problems = [_NO_PUSH]
    found_agent = not any(each.startswith(_NOT_FOUND) for each in problems)
    return Diagnosis((*found, *problems), scores, found_agent=found_agent)


def _problems_of_motion(scores: dict[str, float]) -> list[str]:
    if scores.get("zc_action_display", 0) > _DISPLAY_ABOVE:
        return [
            f"{_NOT_FOUND} the last action alone gives {scores['zc_action_display']:.0%} of zc, so "
            "zc holds a display of the action, such as an arrow, and not what the action moves. "
            "Hide that display, or use the method 'keypoints', which follows all that moves."
        ]
    if scores["prediction_gain"] < _PREDICTS_ABOVE:
        return [
            "On held-out steps, Tc predicts the next zc hardly better than assuming that nothing "
            "moves, so planning will not help. Try more data, or more dynamics_updates."
        ]
    if scores.get("zc_exogenous_share", 0) > _EXOGENOUS_ABOVE:
        return [
            f"{_NOT_CLEAN} {scores['zc_exogenous_share']:.0%} of zc's variance moves alike "
            "whatever the actions are, so zc holds something exogenous. Try another seed or method."
        ]
    return []


def collapses(model: Method, latents: Tensor) -> list[str]:
    parts = latents.tensor_split([model.sizes.controllable], dim=1)
    return [
        f"The {name} latent is collapsing: its spread is {spread:.1e}. {model.collapse_advice}"
        for name, part in zip(("controllable", "uncontrollable"), parts, strict=True)
        if part.numel()
        and (spread := part.var(dim=0, correction=0).sum().sqrt()) < _COLLAPSED_BELOW
    ]


def warning_kind(problem: str) -> type[LatentWarning]:
    return CollapseWarning if "latent is collapsing" in problem else LatentWarning


def _axes_of_motion(sample: TrackedSample, information: float) -> int:
    """Along how many axes of the image the track moves. With 0 there is no track to go by."""
    variances = np.linalg.eigvalsh(np.cov(sample.places.T, aweights=sample.sureness))
    is_moving = variances > max(0.1 * variances.max(), 0.1)
    return int(is_moving.sum()) if information >= _TRACKED_ABOVE else 0


def _problems_of_zc(model: Method, scores: dict[str, float], axes: int) -> list[str]:
    is_straight = scores["zc_on_track"] >= _FOLLOWS_ABOVE
    keeps_apart = scores["zc_keeps_apart"] >= _FOLLOWS_ABOVE
    # A dimension to spare leaves room for a curve, such as the circle of a world that wraps round.
    may_curve = model.sizes.controllable > axes and not model.finds_agent
    is_map = not axes or is_straight or (may_curve and keeps_apart)

    def with_advice(fault: str, on_training: str) -> str:
        has_weights = any(True for _ in model.encoder.parameters())
        return f"{fault} {on_training if has_weights else model.collapse_advice}"

    problems = []
    if not (is_map or keeps_apart or scores["action_from_zc"] >= _TELLS_ACTION_ABOVE):
        fault = (
            f"{_NOT_FOUND} the changes along one path through the image tell the actions, but zc "
            "does not follow that path."
        )
        problems.append(with_advice(fault, "Try more updates, more data or another seed."))
    elif axes and scores["zc_scene_share"] > _MIXED_ABOVE:
        fault = (
            f"{_NOT_CLEAN} zc follows the scene as well as the agent, so the same place gets a "
            "different zc in each episode."
        )
        # Only a method that follows the track gains from those heads.
        can_follow = model.can_follow_track and not model.finds_agent
        advice = _if_taken(model, "controllable_head", "'tracked'") * can_follow
        problems.append(with_advice(fault, f"Try more updates or another seed{advice}."))
    elif scores["zc_correlation"] > _COPIES_ABOVE:
        fault = (
            "Two dimensions of zc are copies of each other, so one direction of movement may be "
            "missing."
        )
        advice = _if_taken(model, "controllable_size", "1 if the agent moves along a line")
        problems.append(with_advice(fault, f"Try another seed{advice}."))
    elif not is_map:
        fault = (
            "zc moves with the agent, but is a folded or partial map of its place: places that lie "
            "far apart get nearly the same zc."
        )
        problems.append(with_advice(fault, "Try another seed, or a higher encoder_lr."))
    return problems + _problems_of_motion(scores)


def _problems_and_notes_of_zu(
    model: Method, scores: dict[str, float]
) -> tuple[list[str], tuple[str, ...]]:
    problems = []
    if scores.get("scene_in_zu", 1) < _SCENE_KEPT_ABOVE:
        advice = _if_taken(model, "uncontrollable_size", "a larger value")
        problems.append(
            f"{_NOT_CLEAN} zu has lost {1 - scores['scene_in_zu']:.0%} of what stands still in an "
            f"episode and differs between episodes, such as walls. Try another seed{advice}."
        )
    leak = scores.get("action_from_zu", 0)
    tells_action = f"{_NOT_CLEAN} the change of zu tells which action was taken"
    # Under a tracked head zu is trained to leave the agent out, and to show all else that changes.
    if leak > _ZU_LEAKS_ABOVE and not model.hides_agent_from_zu:
        advice = _if_taken(model, "controllable_size", "a larger value")
        problems.append(
            f"{tells_action}, so zu holds part of what the agent controls, and plans may mislead. "
            f"Try more updates{advice}."
        )
    elif leak > _ZU_NOTED_ABOVE:
        note = f"{tells_action}, as when the agent moves other things. Plans cannot foresee that."
        return problems, (note,)
    return problems, ()


def _if_taken(model: Method, setting: str, value: str) -> str:
    """Advice on the encoder, which is of use only if the method makes it and has that setting."""
    applies = hasattr(model.config, setting) and isinstance(model.encoder, SplitEncoder)
    applies &= not model.has_own_encoder
    return f", or set {setting} to {value}" if applies else ""
