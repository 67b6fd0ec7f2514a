"""Pixels are read as they were meant, or refused."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import TransformObservation
from gymnasium.wrappers.vector import TransformReward
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from ucf_agents import DDQN, LatentPlanner, Transitions, collect, evaluate, pretrain
from ucf_agents.integrations.sb3 import FrozenEncoder, VecEnvAdapter

MAZE = "UCF/RandomMaze-v0"


def shown_as(change, space=None):
    env = gym.make(MAZE)
    return TransformObservation(env, change, space or env.observation_space)


def as_floats():
    return shown_as(lambda frame: np.float32(frame / 255), gym.spaces.Box(0, 1, (48, 48, 1)))


@pytest.mark.parametrize(
    "use",
    [
        lambda agent, env: agent.act(env.reset()[0]),
        lambda agent, env: LatentPlanner(agent).act(env.reset()[0]),
        lambda agent, env: agent.representation.encode(env.reset()[0]),
        lambda agent, env: evaluate(agent, env, 1),
        lambda agent, env: DDQN(agent.representation, env.action_space).learn(env, 5),
        lambda agent, env: DDQN(agent.representation, env.action_space).remember(collect(env, 5)),
    ],
)
def test_floats_up_to_one_are_refused_by_a_model_of_bytes(young_agent, use):
    with pytest.raises(ValueError, match="255"):
        use(young_agent, as_floats())


def test_episodes_on_two_scales_are_refused():
    episodes = [next(iter(collect(env, 5).episodes())) for env in (gym.make(MAZE), as_floats())]
    with pytest.raises(ValueError, match="scale"):
        Transitions.from_episodes(episodes, gym.spaces.Discrete(4))


def test_normalised_frames_are_refused_by_the_frozen_encoder(maze_representation):
    envs = VecNormalize(VecEnvAdapter(gym.make_vec(MAZE, 2)))
    kwargs = FrozenEncoder.policy_kwargs(maze_representation)
    with pytest.raises(ValueError, match="one scale"):
        PPO("CnnPolicy", envs, policy_kwargs=kwargs, n_steps=8, batch_size=8).learn(8)


def test_nan_pixels_and_whole_reset_results_are_named(young_agent):
    with pytest.raises(ValueError, match="NaN"):
        young_agent.act(np.full((48, 48, 1), np.nan))
    with pytest.raises(ValueError, match="obs, info = "):
        young_agent.act(gym.make(MAZE).reset())


def test_tensors_with_gradients_or_few_bits_are_read(young_agent):
    frames, _ = gym.make_vec(MAZE, 8, random_start=True).reset(seed=0)
    floats = torch.tensor(frames).float()
    for given in (floats.clone().requires_grad_(), floats.bfloat16()):
        assert np.array_equal(young_agent.act(given), young_agent.act(frames))


@pytest.mark.parametrize(("channels", "image"), [("last", (12, 14, 16)), ("first", (14, 16, 12))])
def test_the_user_may_state_where_the_channels_are(channels, image):
    space = gym.spaces.Box(0, 255, (12, 14, 16), np.uint8)
    data = collect(shown_as(lambda _: space.sample(), space), 40, channels=channels)
    assert pretrain(data, steps=0).spaces.image == image


class Inverted(gym.Wrapper):
    def reset(self, **arguments):
        frame, info = self.env.reset(**arguments)
        return 255 - frame, info

    def step(self, action):
        frame, *rest = self.env.step(action)
        return 255 - frame, *rest


@pytest.mark.parametrize(
    "make",
    [
        lambda: shown_as(lambda frame: 255 - frame),
        lambda: Inverted(gym.make(MAZE)),
        lambda: gym.make_vec(MAZE, 2, "sync", wrappers=[Inverted]),
        lambda: gym.make_vec(MAZE, 2, "async", wrappers=[Inverted]),
    ],
)
def test_a_wrapper_that_changes_only_the_pixels_makes_another_env(make):
    env = make()
    assert collect(env, 10).env_id is None
    env.close()


def test_observe_is_told_which_rows_only_reset(maze_representation):
    envs = TransformReward(gym.make_vec(MAZE, 4, max_episode_steps=3), lambda reward: reward + 1)
    agent = DDQN(maze_representation, envs.single_action_space)
    obs, _ = envs.reset(seed=0)
    for actions in np.zeros((20, 4), int):
        after, *outcome, _ = envs.step(actions)
        mode = AutoresetMode.NEXT_STEP
        agent.observe(obs, actions, outcome[0], after, *outcome[1:], autoreset_mode=mode)
        obs = after
    assert agent.env_steps == 60
