"""Whatever lies between an env and a score, the score is the env's own."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor

from ucf_agents import DDQN, AtariFrames, collect, evaluate
from ucf_agents.integrations.sb3 import VecEnvAdapter
from ucf_agents.runs import RunConfig


def atari(game, **options):
    return gym.make(f"ale_py:ALE/{game}-v5", frameskip=1, **options)


def test_wrappers_beneath_atari_frames_see_the_whole_score():
    env = AtariFrames(Monitor(atari("MsPacman", max_num_frames_per_episode=800)))
    _, info = env.reset(seed=0)
    assert info["episode_frame_number"] == env.unwrapped.ale.getEpisodeFrameNumber() > 0
    points, is_over = 0, False
    while not is_over:
        _, reward, terminated, truncated, info = env.step(3)
        points += reward
        is_over = terminated or truncated
    assert info["episode"]["r"] == points > 0


def test_atari_frames_can_be_copied_and_needs_single_frames():
    assert copy.deepcopy(AtariFrames(atari("Pong"))).reset(seed=0)[0].shape == (210, 160)
    with pytest.raises(ValueError, match="frameskip=1"):
        AtariFrames(type(atari("Pong").unwrapped)("pong"))


@pytest.mark.parametrize("options", [{"frameskip": 1}, {"obs_type": "grayscale"}, {}])
def test_no_option_drops_the_rules_of_atari_100k(options):
    config = RunConfig(env="ALE/Pong-v5", env_options=options | {"max_episode_steps": 3})
    env = config.env_config.with_history(2).make()
    first = env.reset(seed=0)[1]["episode_frame_number"]
    steps = [env.step(0) for _ in range(3)]
    assert [each[4]["episode_frame_number"] - first for each in steps] == [4, 8, 12]
    assert [each[3] for each in steps] == [False, False, True]


@pytest.mark.parametrize("options", [{"frameskip": 4}, {"obs_type": "rgb"}, {"mode": 1}])
def test_an_option_that_does_not_suit_the_game_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RunConfig(env="ALE/Breakout-v5", env_options=options).env_config.with_history(2).make()


def test_a_game_that_never_starts_is_cut_off():
    env = AtariFrames(atari("Breakout"))
    assert evaluate(lambda frames: np.zeros(len(frames), int), env, 1).mean_return == 0
    assert 4000 < env.unwrapped.ale.getEpisodeFrameNumber() < 4200


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_the_adapter_and_a_recorder_beneath_it_log_every_episode_rightly(mode):
    inner = gym.make_vec("CartPole-v1", 4, "sync", {"autoreset_mode": mode})
    recorder = gym.wrappers.vector.RecordEpisodeStatistics(inner)
    envs, rng = VecEnvAdapter(recorder), np.random.default_rng(0)
    envs.seed(0)
    envs.reset()
    totals, true, logged = np.zeros(4), [], []
    for _ in range(150):
        _, rewards, ended, infos = envs.step(rng.integers(2, size=4))
        totals += rewards
        true += totals[ended].tolist()
        logged += [infos[env]["episode"]["r"] for env in np.flatnonzero(ended)]
        totals[ended] = 0
    assert logged == true == list(recorder.return_queue)
    assert len(true) > 15


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_reset_infos_are_of_the_latest_reset(mode):
    inner = gym.make_vec("UCF/Sokoban-v0", 2, max_episode_steps=1, autoreset_mode=mode)
    envs = VecEnvAdapter(inner)
    envs.reset()
    envs.step(np.zeros(2, int))
    assert [each["level"] for each in envs.reset_infos] == inner.get_state()["level"].tolist()


class Corridor(gym.Env):
    """Three steps with these rewards, and then the end."""

    observation_space, action_space = (
        gym.spaces.Box(0, 255, (4, 4), np.uint8),
        gym.spaces.Discrete(2),
    )

    def __init__(self, rewards):
        self.rewards = rewards

    def reset(self, *, seed=None, options=None):
        self.left = list(self.rewards)
        return np.zeros((4, 4), np.uint8), {}

    def step(self, action):
        return np.zeros((4, 4), np.uint8), self.left.pop(0), not self.left, False, {}


@pytest.mark.parametrize(
    ("rewards", "success"),
    [
        ((-1, -1, -1), np.nan),
        ((-0.1, -0.1, 0), np.nan),
        ((-0.1, -0.1, 1), 1),
        ((-0.1, -0.1, -1), 0),
        ((0, 0, -1), 0),
        ((0, 0, 0), 0),
    ],
)
def test_success_is_not_given_where_the_only_prize_is_that_costs_end(rewards, success):
    assert evaluate("random", Corridor(rewards), 2).success == pytest.approx(success, nan_ok=True)


def test_a_loop_of_ones_own_stores_true_last_frames_under_same_step(maze_representation):
    def stored(mode):
        envs = gym.make_vec("UCF/RandomMaze-v0", 3, max_episode_steps=1, autoreset_mode=mode)
        agent = DDQN(maze_representation, envs.single_action_space)
        before, actions = envs.reset(seed=0)[0], np.arange(3)
        after, rewards, *ends_and_info = envs.step(actions)
        agent.observe(before, actions, rewards, after, *ends_and_info, autoreset_mode=mode)
        return agent.learner.replay.at(np.arange(3)).next_states

    assert stored("SameStep").equal(stored("NextStep"))


class OldReset(Corridor):
    def reset(self):
        return super().reset()[0]


class OldStep(Corridor):
    def step(self, action):
        frame, reward, terminated, _, info = super().step(action)
        return frame, reward, terminated, info


class NotGymnasium:
    metadata = {"render_modes": []}  # noqa: RUF012
    reset, step = OldReset.reset, OldStep.step

    def __init__(self, rewards):
        self.rewards = rewards


@pytest.mark.parametrize("kind", [OldReset, OldStep, NotGymnasium])
@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_an_env_of_the_old_gym_is_told_so(kind, checked):
    gym.register(
        "Old-v0",
        kind,
        max_episode_steps=9,
        disable_env_checker=not checked,
        kwargs={"rewards": [0]},
    )
    env_config = RunConfig(env="Old-v0").env_config
    for make in (lambda: kind([0]), env_config.make, lambda: env_config.make_batch(2)):
        with pytest.raises(ValueError, match="old Gym"):
            collect(make(), 5)


def test_an_idle_policy_in_an_env_without_a_limit_gets_a_score():
    with pytest.warns(UserWarning, match="cut off after 10,000 steps"):
        assert evaluate(lambda frames: [0], "MinAtar/Seaquest-v1", 1).mean_return == 0


def test_a_stall_is_noticed_in_a_batch_that_was_made_by_hand():
    def waiting(frames):
        calls.append(1)
        return [0]

    calls = []
    envs = gym.vector.SyncVectorEnv([lambda: gym.make("ale_py:ALE/Breakout-v5", frameskip=1)])
    assert evaluate(waiting, envs, 1).mean_return == 0
    assert len(calls) < 1500


def test_minatar_repeats_for_a_seed_whatever_was_played_before():
    envs = RunConfig(env="MinAtar/Breakout-v1").env_config.make_batch(30)
    first, second = (collect(envs, 90).frames for _ in range(2))
    assert np.array_equal(first, second)
