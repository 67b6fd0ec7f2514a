"""Model predictive control by random shooting, warm-started from the last step's plan.

All candidates are scored on one draw of chance, and the best few on some more.
"""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.objects.features import Scene, begin_step, empty_scene, fill
from ucf_agents.objects.program import Program
from ucf_agents.objects.simulation import step
from ucf_agents.objects.state import MOST_OBJECTS, PLACE
from ucf_agents.objects.value import Value, value_of

_FINALISTS = 6
_DRAWS = 4
_CHANCES_OF_A_SWITCH = (0.05, 0.15, 0.4)  # from one action to another, in a step of a plan
_LONGEST_MUTATION = 10
_OVER_BELOW = 0.05  # the chance that the episode still goes on


class Objective(NamedTuple):
    discount: float
    value: Value
    cost_of_ending: float
    """Of an episode that ends without a reward."""
    bonuses: np.ndarray
    """What a step earns for exploring, by the agent's place in a coarse grid over the frame."""


@compiled()
def best_plan(
    program: Program,
    objective: Objective,
    objects: np.ndarray,
    last_plan: np.ndarray,
    actions: int,
    candidates: int,
    rng: np.random.Generator,
) -> np.ndarray:
    plans = _candidates(last_plan, actions, candidates, rng)
    draw = rng.integers(0, 2**30)
    returns = returns_of(program, objective, objects, plans, draw)
    returns[0] += 1e-6  # in a tie, keep to the plan
    order = np.argsort(-returns)[:_FINALISTS]
    if not (order == 0).any():
        order[-1] = 0
    finalists, returns = plans[order], returns[order]
    for more in range(1, _DRAWS):
        returns += returns_of(program, objective, objects, finalists, draw + more * len(last_plan))
    return np.asarray(finalists[returns.argmax()])


@compiled()
def _candidates(
    last_plan: np.ndarray, actions: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The last plan, a step on; each action, held; and by turns a mutation and a new plan."""
    horizon = len(last_plan)
    plans = np.empty((count + 1 + actions, horizon), np.int64)
    plans[0, :-1], plans[0, -1] = last_plan[1:], last_plan[-1]
    for action in range(actions):
        plans[1 + action] = action
    for number, plan in enumerate(plans[1 + actions :]):
        start = int(horizon * rng.random() ** 2) * (number % 4 > 1)
        end = start + 1 + int(_LONGEST_MUTATION * rng.random() ** 2) if number % 2 else horizon
        chance = _CHANCES_OF_A_SWITCH[int(len(_CHANCES_OF_A_SWITCH) * rng.random())]
        plan[:] = plans[0]
        while start < min(end, horizon):
            held = 1 + int(np.log(1 - rng.random()) / np.log(1 - chance))
            plan[start : min(start + held, end)] = int(actions * rng.random())
            start += held
    return plans


@compiled()
def returns_of(
    program: Program, objective: Objective, objects: np.ndarray, plans: np.ndarray, draw: int
) -> np.ndarray:
    """The discounted return of each plan, with the value of the state in which it ends."""
    scene, does = empty_scene(program.frame), np.zeros((MOST_OBJECTS, 3), np.int32)
    returns = np.zeros(len(plans))
    for number in range(len(plans)):
        fill(scene, objects)
        returns[number] = _return_of(program, objective, scene, plans[number], draw, does)
    return returns


@inlined
def _return_of(
    program: Program,
    objective: Objective,
    scene: Scene,
    plan: np.ndarray,
    draw: int,
    does: np.ndarray,
) -> float:
    agent, cells = scene.objects[0], len(objective.bonuses)
    total, weight, alive = 0.0, 1.0, 1.0
    for time in range(len(plan)):
        rule = step(program, scene, plan[time], does, draw + time)
        reward, ends, ends_unpaid = program.payoffs[rule]
        row = min(max(agent[PLACE] * cells // program.frame[0], 0), cells - 1)
        column = min(max(agent[PLACE + 1] * cells // program.frame[1], 0), cells - 1)
        reward += objective.bonuses[row, column] - objective.cost_of_ending * ends_unpaid
        total += weight * alive * reward
        weight *= objective.discount
        alive *= 1 - ends
        if alive < _OVER_BELOW:
            return total
    begin_step(scene, 0)
    return total + weight * alive * value_of(objective.value, scene)
