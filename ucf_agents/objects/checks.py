"""The verdict on an object model, from steps of its own play that the rules have not seen."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.objects.learning import find_agent
from ucf_agents.objects.model import SUBJECT, ObjectModel
from ucf_agents.objects.replay import Rows, predicted_moves, with_agent_first
from ucf_agents.objects.shooting import Objective, returns_of
from ucf_agents.objects.split import controllable_kinds
from ucf_agents.objects.state import KIND
from ucf_agents.objects.tracking import EVENT
from ucf_agents.objects.value import Value

_AGENT_ABOVE = 0.02  # nats a step
_DRAWS = 8
_MOVES_ABOVE = 0.9
_FORESEEN_ABOVE = 0.5
_STEPS_AHEAD = 3
_FEWEST_PAYOFFS = 8
_ADVICE = "Try pretrain with the method 'things', and DDQN."


class ObjectWarning(UserWarning):
    """An object model failed a check."""


def payoff_of(rewards: np.ndarray, terminated: np.ndarray) -> list[float]:
    """The mean reward of a step, and the share of steps that end an episode without one."""
    return [float(rewards.mean()), float(np.mean(terminated & (rewards == 0)))]


def checked(model: ObjectModel, held_out: Rows, by_luck: Sequence[float]) -> ObjectModel:
    """`held_out` is the planner's play, and `by_luck` is the `payoff_of` random play."""
    rows = with_agent_first(held_out, model.agent_kind)
    return dataclasses.replace(
        model,
        diagnosis=_diagnosed(model, rows, by_luck),
        controllable_kinds=controllable_kinds(model, rows),
    )


def _diagnosed(model: ObjectModel, rows: Rows, by_luck: Sequence[float]) -> Diagnosis:
    is_agent = rows.objects[:, KIND] == model.agent_kind
    # A move by chance, as after a sticky action, is right if some draw has it.
    moves = np.array([predicted_moves(model.program, rows, draw) for draw in range(_DRAWS)])
    errors = np.abs(moves - rows.did[:, :EVENT]).max(axis=2).min(axis=0)
    is_right = (errors <= max(model.frame) // 100)[~rows.is_gone]
    # As for the planner, an ending without a reward costs as much as a usual reward pays.
    rewards = rows.steps["reward"]
    payoffs = rewards - model.reward_scale * (rows.steps["terminated"] & (rewards == 0))
    foreseen = _foreseen(model, rows, payoffs)
    scores = {
        "agent_seen": is_agent[rows.starts[:-1]].mean(),
        "agent_move_accuracy": _mean(is_right[is_agent[~rows.is_gone]]),
        "move_accuracy": _mean(is_right),
        "rewards_foreseen": _mean(foreseen),
        "reward_a_step": payoffs.mean(),
        "random_reward_a_step": by_luck[0] - model.reward_scale * by_luck[1],
    }
    scores = {name: float(value) for name, value in scores.items()}
    kind, nats = find_agent(rows, model.spaces.actions)
    found_agent = kind == model.agent_kind and nats > _AGENT_ABOVE and scores["agent_seen"] > 0.5
    problems = [] if found_agent else ["No object was found that the actions steer."]
    if min(scores["agent_move_accuracy"], scores["move_accuracy"]) < _MOVES_ABOVE:
        problems.append(
            f"The rules predict only {scores['agent_move_accuracy']:.0%} of the agent's moves, "
            f"and {scores['move_accuracy']:.0%} of all moves."
        )
    if len(foreseen) >= _FEWEST_PAYOFFS and foreseen.mean() < _FORESEEN_ABOVE:
        problems.append(
            f"The rules foresee only {foreseen.mean():.0%} of the rewards and endings, "
            f"{_STEPS_AHEAD} steps ahead."
        )
    earned, at_random = scores["reward_a_step"], scores["random_reward_a_step"]
    if earned - at_random <= 2 * payoffs.std() / np.sqrt(len(payoffs)):
        problems.append(
            f"The planner earns {earned:.2g} a step, which is no clear gain on the {at_random:.2g} "
            "of random play."
        )
    problems[-1:] = [f"{each} {_ADVICE}" for each in problems[-1:]]
    return Diagnosis(tuple(problems), scores, found_agent=found_agent, subject=SUBJECT)


def _foreseen(model: ObjectModel, rows: Rows, payoffs: np.ndarray) -> np.ndarray:
    """For each payoff, whether the rules expect it from some steps before, given the actions."""
    objective = Objective(1.0, Value(), model.reward_scale, np.zeros((1, 1)))
    found = []
    for last in np.flatnonzero(payoffs):
        own = np.flatnonzero(rows.steps["env"][: last + 1] == rows.steps["env"][last])
        first = (own := own[-_STEPS_AHEAD:])[0]
        objects = rows.objects[rows.starts[first] : rows.starts[first + 1]]
        if objects[0, KIND] == model.agent_kind and not rows.steps["ended"][own[:-1]].any():
            # A step late is still foreseen.
            plan = rows.steps["action"][None, [*own, last]].copy()
            draws = [
                returns_of(model.program, objective, objects, plan, 9 * n) for n in range(_DRAWS)
            ]
            found.append(np.mean(draws) / payoffs[last] > 0.25)
    return np.array(found)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
