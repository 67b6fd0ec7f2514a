"""Solving the levels of a Sokoban file with a grid model."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium as gym

from ucf_agents.grid.planner import GridPlanner
from ucf_agents.storage.files import PathLike
from ucf_agents.suite.presets import SOKOBAN
from ucf_envs.checks import integer


class Attempt(NamedTuple):
    number: int
    """The level's place in the file, counted from 1."""
    moves: str
    """A letter of "udlr" for each step, and a capital one where it pushes a box."""
    verdict: str


def solve_levels(
    planner: GridPlanner, path: PathLike, numbers: Sequence[int] = ()
) -> Iterator[Attempt]:
    """Plan from each level's first frame, and play the plan to see that it wins."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some levels are left out")  # their verdicts say so
        env: Any = gym.make(SOKOBAN, levels=path, max_episode_steps=-1).unwrapped
    planner.require_fit(env)
    count = len(env.world.levels)
    numbers = [integer("A level's number", number, 1, count) for number in numbers]
    for number in numbers or range(1, count + 1):
        if reason := getattr(env.world.levels[number - 1], "reason", None):
            yield Attempt(number, "", f"left out, since it {reason}")
            continue
        frame, _ = env.reset(options={"level": number - 1})
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The search gave up")  # the verdict says so
            plan = planner.plan(frame)
        moves, is_won = _played(env, plan.actions)
        if is_won:
            verdict = "solved"
        elif plan.gave_up:
            verdict = "gave up"
        else:
            verdict = "the plan fails" if plan.reachable else "no solution by the model's rules"
        yield Attempt(number, moves, verdict)


def _played(env: Any, actions: Sequence[int]) -> tuple[str, bool]:
    moves = ""
    is_won = False
    for action in actions:
        boxes = env.get_state()["boxes"].copy()
        _, _, is_won, _, _ = env.step(action)
        letter = env.world.actions[action][0]
        moves += letter.upper() if (env.get_state()["boxes"] != boxes).any() else letter
    return moves, is_won
