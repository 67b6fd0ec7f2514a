import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecTransposeImage

from ucf_agents import LatentPlanner, collect, load_agent, load_representation
from ucf_agents.integrations.sb3 import FrozenEncoder, LatentObservation, VecEnvAdapter

MAZE = "UCF/RandomMaze-v0"


@pytest.mark.parametrize(
    ("algorithm", "arguments"),
    [
        (PPO, {"n_steps": 16, "batch_size": 32, "n_epochs": 2}),
        (DQN, {"buffer_size": 200, "learning_starts": 16, "target_update_interval": 8, "tau": 0.3}),
    ],
)
def test_the_encoder_stays_bit_identical(maze_representation, algorithm, arguments, tmp_path):
    obs, _ = gym.make_vec(MAZE, 5, random_start=True).reset(seed=0)
    expected = maze_representation.model.dynamics.scaler(maze_representation.model.encode(obs))

    def check(model):
        extractors = [each for each in model.policy.modules() if isinstance(each, FrozenEncoder)]
        assert len(extractors) == (2 if algorithm is DQN else 1)
        for extractor in extractors:
            assert torch.allclose(
                extractor(model.policy.obs_to_tensor(obs)[0] / 255), expected, atol=1e-5
            )
            for name, weight in extractor.representation.state_dict().items():
                assert torch.equal(weight, maze_representation.state_dict()[name])

    maze_representation.save(tmp_path / "encoder")
    kwargs = FrozenEncoder.policy_kwargs(load_representation(tmp_path / "encoder"))
    model = algorithm(
        "CnnPolicy", VecEnvAdapter(gym.make_vec(MAZE, 4)), policy_kwargs=kwargs, **arguments
    )
    check(model)
    untrained = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()
    check(model.learn(128))
    assert not torch.equal(
        untrained, torch.nn.utils.parameters_to_vector(model.policy.parameters())
    )
    model.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "encoder")
    reloaded = algorithm.load(tmp_path / "model")
    check(reloaded)
    assert np.array_equal(*(each.predict(obs, deterministic=True)[0] for each in (model, reloaded)))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_adapter_behaves_like_sb3s_own_vec_env(mode):
    options = {"size": 5, "max_episode_steps": 6}
    ours = VecEnvAdapter(gym.make_vec(MAZE, 3, autoreset_mode=mode, **options))
    theirs = DummyVecEnv([lambda: gym.make(MAZE, **options)] * 3)
    for envs in (ours, theirs):
        envs.seed(5)
    assert np.array_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).integers(4, size=(150, 3)):
        (*results, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        assert all(np.array_equal(a, b) for a, b in zip(results, expected, strict=True))
        for info, other, done in zip(infos, expected_infos, results[2], strict=True):
            names = ["controllable", *(["terminal_observation", "TimeLimit.truncated"] * int(done))]
            assert all(np.array_equal(info[name], other[name]) for name in names)
            endings.add(info.get("TimeLimit.truncated"))
    assert endings == {None, True, False}


def test_the_wrapper_gives_latents_that_an_mlp_policy_takes(maze_representation):
    env = LatentObservation(gym.make(MAZE), maze_representation)
    before, after = env.reset(options={"level": 0})[0], env.step(env.unwrapped.optimal_action())[0]
    assert env.observation_space.contains(after)
    assert np.abs(after - before)[:2].max() > 0.4 > np.abs(after - before)[2:].max()
    assert PPO("MlpPolicy", env, n_steps=8, batch_size=8, device="cpu").learn(8).num_timesteps == 8


@pytest.mark.parametrize("wrap", [lambda envs: envs, VecTransposeImage])
def test_evaluate_policy_takes_our_agent_and_planner(wrap):
    agent = load_agent("catcher")
    for policy in (agent, LatentPlanner(agent)):
        envs = wrap(DummyVecEnv([lambda: Monitor(gym.make("UCF/Catcher-v0"))] * 2))
        assert evaluate_policy(policy, envs, n_eval_episodes=6)[0] == 1


def test_a_frozen_encoder_takes_a_representation_with_a_decoder():
    representation = load_representation("catcher")
    env = gym.make("UCF/Catcher-v0")
    representation.fit_decoder(collect(env, 20), updates=1)
    arguments = FrozenEncoder.policy_kwargs(representation)["features_extractor_kwargs"]
    assert FrozenEncoder(env.observation_space, **arguments).features_dim == 10
