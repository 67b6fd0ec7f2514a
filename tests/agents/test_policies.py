"""Policies that remember, and those of Stable-Baselines3."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecTransposeImage

from ucf_agents import DDQN, collect, evaluate, load_agent, pretrain
from ucf_agents.integrations.sb3 import VecEnvAdapter

MAZE, CATCHER = "UCF/RandomMaze-v0", "UCF/Catcher-v0"


class Counting:
    """It counts the steps of each env's episode, and goes up five times and then right."""

    def __init__(self):
        self.steps, self.seen = 0, []

    def act(self, observations, episode_start=None):
        self.steps = np.where(episode_start, 0, self.steps + 1)
        self.seen.append(np.broadcast_to(self.steps, len(observations)))
        return np.where(self.seen[-1] < 5, 0, 3)


def test_evaluate_keeps_each_env_in_its_row_for_a_policy_that_remembers():
    policy, sizes = Counting(), []
    assert 0 < evaluate(policy, MAZE, 60, num_walls=2).success < 1
    assert {len(each) for each in policy.seen} == {60}
    evaluate(
        lambda frames: sizes.append(len(frames)) or [3] * len(frames),
        MAZE,
        9,
        random_key=True,
        num_walls=0,
        size=5,
    )
    assert sizes[0] == 9 > sizes[-1]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_collecting_tells_a_policy_when_an_episode_starts(mode):
    envs = gym.make_vec(MAZE, 2, max_episode_steps=7, autoreset_mode=mode)
    data = collect(envs, 28, policy=Counting().act)
    assert data.actions.tolist() == ([0] * 5 + [3] * 2) * 4


def test_evaluate_takes_a_model_of_stable_baselines3():
    model = PPO("MlpPolicy", gym.make(CATCHER), n_steps=8, batch_size=8, device="cpu")
    as_function = evaluate(lambda frames: model.predict(frames, deterministic=True)[0], CATCHER, 20)
    assert evaluate(model, CATCHER, 20) == as_function


@pytest.mark.parametrize("transposed", [False, True])
def test_a_stacked_agent_sees_the_same_under_vec_frame_stack(transposed, monkeypatch):
    env = gym.wrappers.FrameStackObservation(gym.make(CATCHER), 3, padding_type="zero")
    agent = DDQN(pretrain(collect(env, 20), steps=0), env.action_space)
    theirs = VecFrameStack(VecEnvAdapter(gym.make_vec(CATCHER, 1)), 3)
    theirs = VecTransposeImage(theirs) if transposed else theirs
    theirs.seed(0), theirs.reset(), env.reset(seed=0)
    monkeypatch.setattr(agent, "act", lambda frames, **_: frames)
    assert np.array_equal(agent.predict(theirs.step(np.array([1]))[0])[0][0], env.step(1)[0])


def test_the_adapter_hands_out_frames_that_stay_as_they_are():
    envs = VecEnvAdapter(gym.make_vec(CATCHER, 2, "sync", vector_kwargs={"copy": False}))
    frames = [envs.reset(), *(envs.step(np.zeros(2, int))[0] for _ in range(2))]
    assert len({each.tobytes() for each in frames}) == 3


class Curriculum(gym.Wrapper):
    stage = 0

    def action_masks(self):
        return [self.stage > 0, True]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_the_adapter_reaches_each_env(mode):
    inner = gym.make_vec(CATCHER, 2, mode, wrappers=[Curriculum])
    envs = VecEnvAdapter(inner)
    envs.set_attr("stage", 3, indices=[1])
    assert inner.get_attr("stage") == (0, 3) == tuple(envs.get_attr("stage"))
    assert (envs.has_attr("action_masks"), envs.has_attr("missing")) == (True, False)
    assert envs.env_method("action_masks") == [[False, True], [True, True]]
    envs.close()


def test_random_actions_can_be_mixed_into_an_evaluation():
    agent = load_agent("random-maze")
    greedy, noisy, random = (evaluate(agent, MAZE, 100, epsilon=each) for each in (0, 0.1, 1))
    assert greedy.mean_return > noisy.mean_return > -0.5 > -4 > random.mean_return


def test_models_print_what_they_are():
    assert repr(load_agent("catcher")).endswith("zc of 2 values, zu of 8, for UCF/Catcher-v0>>")


def test_an_agent_that_is_stuck_is_not_asked_about_the_same_frame_again(monkeypatch):
    agent, asked = load_agent("random-maze"), []
    always_left = torch.eye(4)[2]
    monkeypatch.setattr(
        agent,
        "_values",
        lambda frames: asked.append(len(frames)) or always_left.expand(len(frames), 4),
    )
    assert evaluate(agent, MAZE, 5).mean_return == pytest.approx(-5)
    assert asked == [5]
