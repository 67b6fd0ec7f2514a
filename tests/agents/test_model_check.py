"""An agent knows when its model would mislead a planner."""

import warnings

import gymnasium as gym
import pytest

from ucf_agents import DDQN, LatentPlanner, PlanningWarning, load_agent

MAZE = "UCF/RandomMaze-v0"


def after_playing(agent):
    agent.learn(gym.make_vec(MAZE, 64), steps=6000)
    return agent


def test_a_new_agent_has_no_verdict_yet(maze_representation):
    assert DDQN(maze_representation, gym.spaces.Discrete(4)).diagnosis is None


def test_a_good_model_is_trusted():
    agent = after_playing(load_agent("random-maze"))
    assert agent.diagnosis.ok
    with warnings.catch_warnings(action="error"):
        LatentPlanner(agent)


def test_a_model_that_is_worse_than_the_q_values_makes_the_planner_warn():
    agent = load_agent("random-maze")
    for weights in agent.world_model.dynamics.controllable.parameters():
        weights.data.neg_()
    agent = after_playing(agent)
    with pytest.warns(PlanningWarning, match="Tc predicts zc badly"):
        LatentPlanner(agent)
    with warnings.catch_warnings(action="error"):
        LatentPlanner(agent, depth=0)


@pytest.mark.parametrize("foresees_the_ball", [False, True])
def test_noisy_q_values_do_not_hide_a_zu_that_the_model_cannot_foresee(foresees_the_ball):
    envs = gym.make_vec("UCF/Catcher-v0", 64)
    config = {"moving_uncontrollable": foresees_the_ball, "steps": 6000}
    agent = DDQN(load_agent("catcher").representation, envs.single_action_space, config=config)
    agent.learn(envs)
    assert (agent.diagnosis.scores["zu_error"] < 0.5) == foresees_the_ball
    with warnings.catch_warnings(record=True, action="always") as caught:
        LatentPlanner(agent)
    assert ["zu changes" in str(each.message) for each in caught] == [True] * (
        not foresees_the_ball
    )


def test_an_error_too_small_to_change_a_choice_is_no_cause_for_a_warning():
    agent = load_agent("random-maze")
    sums = agent.learner.model_check.sums
    sums |= {"count": 1000, "q": 1, "lookahead": 3, "standstill": 50, "gap": 100}
    assert agent.diagnosis.scores["lookahead_error"] == 3
    assert agent.diagnosis.ok
    sums["gap"] = 10
    assert not agent.diagnosis.ok
