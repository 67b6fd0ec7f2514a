"""Other libraries' envs and vector envs work, or are refused with the reason."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO

from ucf_agents import collect, evaluate
from ucf_agents.data.env_config import EnvConfig
from ucf_agents.integrations.sb3 import VecEnvAdapter

MAZE, PONG = "UCF/RandomMaze-v0", "ale_py:ALE/Pong-v5"


def pool(count=4, **options):
    envpool = pytest.importorskip("envpool")
    options |= {"num_threads": 1, "max_episode_steps": 6}
    return envpool.make_gymnasium("Pong-v5", num_envs=count, **options)


def test_envpool_is_collected_from_and_scored():
    data = collect(pool(), 48)
    assert (data.episode_lengths.tolist(), data.spaces.image) == ([6] * 8, (84, 84, 4))
    assert evaluate("random", pool(), 8).mean_return == 0


def test_ppo_learns_on_envpool_and_logs_its_episodes():
    ppo = PPO("CnnPolicy", VecEnvAdapter(pool()), n_steps=12, batch_size=48, n_epochs=1).learn(48)
    assert [episode["l"] for episode in ppo.ep_info_buffer] == [6] * 8


def test_an_asynchronous_pool_is_refused():
    with pytest.raises(ValueError, match="batch_size equal to num_envs"):
        collect(pool(batch_size=2), 8)


def test_ales_own_vector_env_is_collected_from():
    data = collect(gym.make_vec(PONG, 2, num_threads=1), 20)
    assert (len(data), data.spaces.image) == (20, (84, 84, 4))


def test_a_vector_env_that_cannot_reset_one_env_alone_is_refused():
    with pytest.raises(ValueError, match=r"cannot reset one env.*sync"):
        VecEnvAdapter(gym.make_vec("CartPole-v1", 3))


def test_a_vector_env_that_loses_its_last_frames_is_refused():
    class Forgetful(gym.vector.VectorWrapper):
        def step(self, actions):
            return *self.env.step(actions)[:4], {}

    envs = gym.make_vec(MAZE, 2, max_episode_steps=2, autoreset_mode=AutoresetMode.SAME_STEP)
    with pytest.raises(ValueError, match="final_obs"):
        collect(Forgetful(envs), 10)


def test_returns_reach_the_log_of_stable_baselines3():
    envs = VecEnvAdapter(gym.make_vec(MAZE, 2, max_episode_steps=4))
    ppo = PPO("CnnPolicy", envs, n_steps=8, batch_size=16, n_epochs=1).learn(16)
    assert [episode["r"] for episode in ppo.ep_info_buffer] == pytest.approx([-0.4] * 4)


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 2)])
def test_our_worlds_follow_a_generator_that_the_user_sets(make):
    def first_frames(seed):
        env = make(MAZE)
        env.reset(seed=99)
        env.np_random = np.random.default_rng(seed)
        return env.reset()[0]

    assert np.array_equal(first_frames(1), first_frames(1))
    assert not np.array_equal(first_frames(1), first_frames(2))


def test_success_is_the_users_to_define_in_a_game_of_points():
    def cart_pole(**how):
        return evaluate("random", "CartPole-v1", 20, **how).success

    assert np.isnan(cart_pole())
    assert cart_pole(success=lambda episode: episode.total_reward == episode.steps) == 1
    assert 0 < cart_pole(success=lambda episode: episode.total_reward > 20) < 1


def test_wrappers_are_named_in_text():
    names = ["resizeobservation((24, 24))", "FrameStackObservation(stack_size=3)"]
    assert EnvConfig(MAZE, {}, names).make().observation_space.shape[:3] == (3, 24, 24)
    for text, message in (
        ("FrameStak(3)", "Did you mean"),
        ("os.system('true')", "wrapper"),
        ("TimeLimit(len('a'))", "plain values"),
    ):
        with pytest.raises(ValueError, match=message):
            EnvConfig(MAZE, {}, [text]).make()
