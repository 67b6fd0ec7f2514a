"""The grid learner spends nothing on what is over, and distrusts data that tried too little."""

import gymnasium as gym
import numpy as np
import pytest
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

from ucf_agents import (
    GridPlanner,
    GridWarning,
    NoGridError,
    collect,
    evaluate,
    explore_grid,
    fit_grid_model,
    load_grid_model,
)
from ucf_agents.grid.solver import Solver


def test_no_plan_is_made_for_an_env_that_has_finished(monkeypatch):
    solve, solved = Solver.solve, []
    monkeypatch.setattr(Solver, "solve", lambda *given: solved.append(1) or solve(*given))
    planner = GridPlanner(load_grid_model("large-maze"))
    assert evaluate(planner, "UCF/LargeMaze-v0", 8, size=12, random_start=True).success == 1
    assert len(solved) == 8


class Mosaic(gym.Env):
    """A view that scrolls over tiles that never repeat."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Box(0, 255, (20, 20, 3), np.uint8)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.floor, self.at = self.np_random.integers(200, size=(13, 13, 3), dtype="B"), (4, 4)
        return self.step(0)[0], {}

    def step(self, action):
        self.steps += 1
        self.at = np.add(self.at, [(-1, 0), (1, 0), (0, -1), (0, 1)][action]).clip(0, 8)
        seen = self.floor[self.at[0] :, self.at[1] :][:5, :5].copy()
        seen[2, 2] = 255
        return seen.repeat(4, 0).repeat(4, 1), 0.0, False, self.steps % 60 == 0, {}


def test_exploring_refuses_after_its_first_random_steps():
    with pytest.raises(NoGridError, match="scrolls"):
        explore_grid(env := Mosaic(), cell=4)
    assert env.steps < 1600


def test_an_experts_play_cannot_show_that_a_door_needs_its_key():
    env = ImgObsWrapper(RGBImgObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0", highlight=False)))
    at_random = fit_grid_model(collect(env, 8000))
    assert at_random.diagnosis.ok
    with pytest.warns(GridWarning, match="cannot tell whether that is needed"):
        fit_grid_model(collect(env, 1200, policy=GridPlanner(at_random)))
