"""What an env or a method returns is checked, and wrappers are never bypassed."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformAction, TransformObservation, TransformReward
from stable_baselines3.common.atari_wrappers import AtariWrapper

from ucf_agents import (
    Method,
    Transitions,
    analysis,
    collect,
    evaluate,
    fit_grid_model,
    load_agent,
    pretrain,
    register_method,
)
from ucf_agents.cli import main

MAZE = "UCF/RandomMaze-v0"


class OldGym(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, info


FAULTS = {
    "shape \\(40, 48, 1\\), but": lambda env: TransformObservation(
        env, lambda frame: frame[8:], None
    ),
    "reward must be one number": lambda env: TransformReward(env, lambda each: np.array([each, 0])),
    "reward is NaN": lambda env: TransformReward(env, lambda _: np.nan),
    "step must return": OldGym,
}


@pytest.mark.parametrize("message", FAULTS)
@pytest.mark.parametrize("is_batch", [False, True])
def test_a_faulty_env_is_named_at_its_first_step(message, is_batch):
    for use in (lambda env: collect(env, 2), lambda env: evaluate("random", env, 1)):
        wrapper = FAULTS[message]
        env = (
            gym.make_vec(MAZE, 2, "sync", wrappers=[wrapper])
            if is_batch
            else wrapper(gym.make(MAZE))
        )
        with pytest.raises(ValueError, match=message):
            use(env)


def test_nan_rewards_in_data_are_refused_by_the_learner_that_reads_them(maze_data):
    with pytest.raises(ValueError, match="reward is NaN"):
        fit_grid_model(dataclasses.replace(maze_data, rewards=np.nan * maze_data.rewards))


def test_the_optimal_policy_goes_through_action_wrappers():
    order = np.array([2, 1, 3, 0])
    single = TransformAction(
        gym.make(MAZE), lambda a: order[a - 7], gym.spaces.Discrete(4, start=7)
    )
    batch = gym.wrappers.vector.TransformAction(gym.make_vec(MAZE, 5), lambda a: order[a])
    assert [evaluate("optimal", env, 10).success for env in (single, batch)] == [1, 1]


def test_the_optimal_policy_refuses_a_wrapper_that_it_cannot_see_through():
    class Mirrored(gym.Wrapper):
        def step(self, action):
            return self.env.step(3 - action)

    with pytest.raises(ValueError, match="wrapper changes the actions"):
        evaluate("optimal", Mirrored(gym.make(MAZE)), 5)


def test_a_seed_that_an_env_ignores_is_pointed_out():
    with pytest.warns(UserWarning, match="may ignore its seed"):
        collect(AtariWrapper(gym.make("ale_py:BreakoutNoFrameskip-v4")), 2)


def test_another_first_action_is_named():
    env = TransformAction(gym.make(MAZE), lambda a: a - 7, gym.spaces.Discrete(4, start=7))
    with pytest.raises(ValueError, match="start at 7, and the model's at 0"):
        evaluate(load_agent("random-maze"), env, 1)


def test_a_path_for_a_module_is_named(capsys, tmp_path):
    assert main(["collect", "--out", str(tmp_path), "--env", "./mine:Id-v0"]) == 1
    assert "Name a module, not a path" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        (lambda zc: zc.mean(), "dict of named losses"),
        (lambda zc: {"wide": zc.square()}, "'wide' of Slip.losses must be one number"),
        (lambda zc: {"fine": zc.mean(), "plain": 0}, None),
    ],
)
def test_a_methods_losses_are_checked(losses, message):
    class Slip(Method):
        def losses(self, batch, update):
            return losses(self.encoder(batch.images(batch.now))[0])

    register_method("slip", Slip)
    data, config = collect(gym.make(MAZE), 30), {"updates": 1, "dynamics_updates": 0}
    if message is None:
        assert pretrain(data, "slip", config=config).diagnosis
    else:
        with pytest.raises(ValueError, match=message):
            pretrain(data, "slip", config=config)


def test_advice_names_only_settings_that_the_method_takes(maze_data):
    verdict = pretrain(maze_data, "autoencoder", steps=60).diagnosis
    assert not verdict.ok
    assert "controllable_head" not in str(verdict)


@pytest.mark.parametrize("channels", [2, 4, 10])
def test_the_attention_picture_shows_every_channel(channels):
    frames = np.zeros((channels, 12, 12, channels), bool)
    frames[np.arange(channels), 5, 5, np.arange(channels)] = True
    episode = {"observations": frames, "actions": [0] * (channels - 1)}
    data = Transitions.from_episodes([episode], gym.spaces.Discrete(2), channels="last")

    class Corner(torch.nn.Module):
        def forward(self, images):
            return images[:, :2, 0, 0], images[:, :0, 0, 0]

    figure = analysis.plot_attention(pretrain(data, steps=0, encoder=Corner()), frames)
    colours = {tuple(axes.images[0].get_array()[5, 5]) for axes in figure.axes}
    assert len(colours) == channels
    assert min(map(max, colours)) > 200
