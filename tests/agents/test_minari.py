import dataclasses

import gymnasium as gym
import minari
import numpy as np
import pytest

from ucf_agents import ControlFrames, collect
from ucf_agents.integrations.minari import from_minari, to_minari

MAZE = "UCF/RandomMaze-v0"


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.fixture(scope="module")
def data():
    return collect(gym.make_vec(MAZE, 3, size=6, random_start=True), 200)


@pytest.mark.parametrize("kind", [np.uint8, np.float32, np.float64, np.int64, np.uint16, bool])
def test_a_round_trip_loses_nothing(data, kind):
    data = dataclasses.replace(data, frames=data.frames.astype(kind))
    to_minari(data, "maze/random-v0")
    back = from_minari("maze/random-v0")
    assert (back.env_id, back.env_options, back.spaces) == (MAZE, data.env_options, data.spaces)
    for name in ("frames", "actions", "rewards", "terminated", "truncated", "episode_lengths"):
        assert np.array_equal(getattr(back, name), getattr(data, name))
        assert getattr(back, name).dtype == getattr(data, name).dtype


def test_minari_gets_an_end_on_every_episode_and_can_make_the_env(data):
    to_minari(data, "maze/random-v0")
    dataset = minari.load_dataset("maze/random-v0")
    assert all(each.terminations[-1] or each.truncations[-1] for each in dataset.iterate_episodes())
    assert dataset.recover_environment().observation_space.shape == (36, 36, 1)


def test_a_bad_or_taken_id_leaves_the_store_as_it_was(data):
    to_minari(data, "maze/random-v0")
    for name, message in (("maze/random", "version"), ("maze/random-v0", "already has")):
        with pytest.raises(ValueError, match=message):
            to_minari(data, name)
    assert list(minari.list_local_datasets()) == ["maze/random-v0"]


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and a link
def test_a_dataset_of_minaris_own_collector_knows_its_env():
    env = minari.DataCollector(gym.make(MAZE, size=6, max_episode_steps=2), jpeg_encoding=False)
    first, _ = env.reset(seed=0)
    for action in (0, 1):
        env.step(action)
    env.create_dataset("maze/theirs-v0")
    data = from_minari("maze/theirs-v0")
    assert (data.env_id, data.env_options["size"]) == (MAZE, 6)
    assert np.array_equal(data.frames[0], first)


def test_a_dict_with_one_image_is_read():
    from minigrid.wrappers import RGBImgObsWrapper

    room = RGBImgObsWrapper(gym.make("MiniGrid-Empty-5x5-v0", max_steps=5))
    env = minari.DataCollector(gym.wrappers.FilterObservation(room, ["image", "direction"]))
    env.reset(seed=0)
    for _ in range(5):
        env.step(0)
    env.create_dataset("room/turning-v0")
    assert from_minari("room/turning-v0").frames.shape == (6, 40, 40, 3)


def test_minari_recovers_the_env_that_gave_the_frames_or_none():
    game = gym.wrappers.AtariPreprocessing(gym.make("ale_py:ALE/Pong-v5", frameskip=1))
    to_minari(collect(game, 3), "pong/wrapped-v0")
    to_minari(collect(gym.make_vec("ALE/Pong-v5", 1), 3), "pong/batched-v0")
    recovered = minari.load_dataset("pong/wrapped-v0").recover_environment()
    assert recovered.observation_space == game.observation_space
    assert minari.load_dataset("pong/batched-v0").env_spec is None


def test_minari_recovers_the_wrappers_too():
    from minigrid.wrappers import ImgObsWrapper

    sparse = gym.wrappers.TimeLimit(gym.wrappers.ClipReward(gym.make(MAZE), 0, 1), 4)
    game = gym.make("ale_py:ALE/Pong-v5", frameskip=1)
    floats = gym.wrappers.AtariPreprocessing(game, scale_obs=True)
    for number, env in enumerate(
        [sparse, floats, ImgObsWrapper(gym.make("MiniGrid-Empty-5x5-v0"))]
    ):
        data = collect(env, 9)
        to_minari(data, f"wrapped/env-v{number}")
        dataset = minari.load_dataset(f"wrapped/env-v{number}")
        again = collect(recovered := dataset.recover_environment(), 9)
        assert recovered.observation_space == dataset.observation_space
        assert np.array_equal(again.rewards, data.rewards)
        assert np.array_equal(again.episode_lengths, data.episode_lengths)


def test_box_actions_seeds_and_the_algorithm_travel_along():
    def push(frame):
        return [0.5]

    env = ControlFrames(gym.make("Pendulum-v1", render_mode="rgb_array", max_episode_steps=4), 16)
    data = collect(env, 5, policy=push)
    to_minari(data, "pendulum/pushed-v0")
    back = from_minari("pendulum/pushed-v0")
    assert (back.spaces, back.episode_seeds) == (data.spaces, data.episode_seeds)
    assert back.actions.tolist() == [[0.5]] * 5
    assert minari.load_dataset("pendulum/pushed-v0").storage.metadata["algorithm_name"] == "push"


@pytest.mark.filterwarnings("ignore:`")  # Minari asks for an author and a link
def test_jpeg_frames_are_not_taken_for_the_envs_own():
    env = minari.DataCollector(gym.make("UCF/Sokoban-v0", max_episode_steps=1))
    env.reset(seed=0)
    env.step(0)
    env.create_dataset("sokoban/theirs-v0")
    with pytest.warns(UserWarning, match="JPEG"):
        assert from_minari("sokoban/theirs-v0").env_id is None


def test_a_full_disk_gives_one_error_and_leaves_nothing(data, tmp_path):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (data.frames.nbytes, before[1]))
    try:
        with pytest.raises(OSError, match="Cannot write"):
            to_minari(data, "maze/random-v0")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not [each for each in tmp_path.rglob("*") if each.is_file()]
