"""The verdict on an object model, from steps of its own play that the rules have not seen."""

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.objects.learning import find_agent
from ucf_agents.objects.model import SUBJECT, ObjectModel
from ucf_agents.objects.replay import Rows, predicted_moves, with_agent_first
from ucf_agents.objects.shooting import Objective, returns_of
from ucf_agents.objects.state import KIND
from ucf_agents.objects.tracking import EVENT
from ucf_agents.objects.value import Value

_AGENT_ABOVE = 0.02  # nats a step
_MOVES_ABOVE = 0.8
_FORESEEN_ABOVE = 0.5
_STEPS_AHEAD = 3
_FEWEST_PAYOFFS = 8
_ADVICE = "Try pretrain with the method 'things', and DDQN."


class ObjectWarning(UserWarning):
    """An object model failed a check."""


def payoffs_of(steps: np.ndarray, reward_scale: float) -> np.ndarray:
    """The rewards as the planner counts them, with a cost for an ending that has none."""
    is_unpaid = steps["terminated"] & (steps["reward"] == 0)
    return np.asarray(steps["reward"] - reward_scale * is_unpaid)


def diagnosed(model: ObjectModel, held_out: Rows, at_random: np.ndarray) -> Diagnosis:
    """`held_out` is the planner's play, and `at_random` has the steps of random play."""
    rows = with_agent_first(held_out, model.agent_kind)
    is_agent = rows.objects[:, KIND] == model.agent_kind
    errors = np.abs(predicted_moves(model.program, rows) - rows.did[:, :EVENT]).max(axis=1)
    is_right = (errors <= max(model.frame) // 100)[~rows.is_gone]
    payoffs = payoffs_of(rows.steps, model.reward_scale)
    foreseen = _foreseen(model, rows, payoffs)
    scores = {
        "agent_seen": is_agent[rows.starts[:-1]].mean(),
        "agent_move_accuracy": _mean(is_right[is_agent[~rows.is_gone]]),
        "move_accuracy": _mean(is_right),
        "rewards_foreseen": _mean(foreseen),
        "reward_a_step": payoffs.mean(),
        "random_reward_a_step": payoffs_of(at_random, model.reward_scale).mean(),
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
    earned, by_luck = scores["reward_a_step"], scores["random_reward_a_step"]
    if earned - by_luck <= 2 * payoffs.std() / np.sqrt(len(payoffs)):
        problems.append(
            f"The planner earns {earned:.2g} a step, which is no clear gain on the {by_luck:.2g} "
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
            draws = [returns_of(model.program, objective, objects, plan, 9 * n) for n in range(8)]
            found.append(np.mean(draws) / payoffs[last] > 0.25)
    return np.array(found)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
