"""The models in the package are as good as the manual says."""

import gymnasium as gym
import pytest

from ucf_agents import AtariFrames, LatentPlanner, evaluate, load_agent, load_representation
from ucf_agents.analysis import measure
from ucf_agents.storage.trees import BUNDLED


def test_they_are_small():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 10.3e6


def test_the_maze_agent_solves_unseen_mazes():
    planned = evaluate(LatentPlanner(load_agent("random-maze"), 3), "UCF/RandomMaze-v0", 1000)
    assert planned.success >= 0.995
    assert planned.mean_return >= evaluate("optimal", "UCF/RandomMaze-v0", 1000).mean_return - 0.02


def test_the_catcher_agent_catches():
    agent = load_agent("catcher")
    alone, planned = (
        evaluate(each, "UCF/Catcher-v0").success for each in (agent, LatentPlanner(agent))
    )
    assert planned >= alone >= 0.99


def test_the_pong_agent_leads_after_a_minute_and_a_half():
    agent = load_agent("pong")
    game = gym.make(
        "ale_py:ALE/Pong-v5", frameskip=1, obs_type="grayscale", max_num_frames_per_episode=5400
    )
    env = gym.wrappers.FrameStackObservation(AtariFrames(game), 2)
    assert evaluate(agent, env, 1).mean_return > 0
    assert evaluate("random", env, 1).mean_return < -15


@pytest.mark.parametrize(
    ("name", "at_least", "at_most"),
    [
        (
            "random-maze",
            {"position_r2": 0.98, "wall_accuracy": 0.995, "step_accuracy": 0.99},
            {"uncontrollable_leak": 0.01},
        ),
        ("quadruple-maze", {"controllable_share": 0.95, "uncontrollable_share": 0.99}, {}),
        (
            "catcher",
            {"controllable_share": 0.95, "uncontrollable_share": 0.98},
            {"controllable_leak": 0.03},
        ),
        (
            "cyclic-gridworld",
            {"rollout_accuracy": 0.99},
            {"rotation_error": 1e-4, "determinant_drift": 1e-4},
        ),
    ],
)
def test_the_representations(name, at_least, at_most):
    scores = measure(load_representation(name))
    assert all(scores[each] >= bound for each, bound in at_least.items()), scores
    assert all(scores[each] <= bound for each, bound in at_most.items()), scores


def test_the_published_encoder_is_straight_keeps_the_walls_and_foresees_them():
    representation = load_representation("paper-maze")
    scores = measure(representation)
    assert (representation.config.stem, representation.diagnosis.ok) == ("paper", True)
    assert scores["position_r2"] >= 0.95
    assert scores["wall_accuracy"] >= 0.99
    assert scores["step_accuracy"] >= 0.96
