import tracemalloc
import warnings

import gymnasium as gym
import numpy as np
import pytest

MAZE, LARGE_MAZE = "ucf_envs:UCF/RandomMaze-v0", "ucf_envs:UCF/LargeMaze-v0"


def steps_until_the_end(env, seed, choose):
    env.reset(seed=seed)
    steps = 1
    while not any((result := env.step(choose()))[2:4]):
        steps += 1
    return steps, result[2]


def test_the_random_maze_warns_when_its_limit_is_too_short_to_win():
    with pytest.warns(UserWarning, match="too few to win.*LargeMaze"):
        gym.make(MAZE, size=29).reset(seed=0)
    with warnings.catch_warnings(action="error"):
        gym.make(MAZE).reset(seed=0)
        gym.make(LARGE_MAZE, size=29).reset(seed=0)


@pytest.mark.parametrize(("env_id", "limit"), [(MAZE, 50), (LARGE_MAZE, 144)])
def test_only_the_large_mazes_limit_follows_the_size(env_id, limit):
    assert steps_until_the_end(gym.make(env_id, size=12), 0, lambda: 0) == (limit, False)


def test_corridors_can_be_won_and_are_longer_than_scattered_mazes():
    lengths = {}
    for style in ("scattered", "corridors"):
        env = gym.make(LARGE_MAZE, size=21, style=style)
        played = [steps_until_the_end(env, seed, env.unwrapped.optimal_action) for seed in range(8)]
        assert all(won for _, won in played)
        lengths[style] = sum(steps for steps, _ in played)
    assert lengths["corridors"] > 1.5 * lengths["scattered"]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(("limit", "cut"), [({}, 25), (40, 40), (9, 9), (-1, None)])
def test_max_episode_steps_replaces_the_limit_that_follows_the_size(make, limit, cut):
    env = make("UCF/LargeMaze-v0", size=5, **({"max_episode_steps": limit} if limit else {}))
    env.reset(seed=0)
    left = 2 if make is gym.make else np.array([2])
    assert next((step for step in range(1, 60) if np.any(env.step(left)[3])), None) == cut


def test_a_batch_of_large_mazes_takes_little_more_than_its_frames():
    tracemalloc.start()
    frames, _ = gym.make_vec("UCF/LargeMaze-v0", 16, size=128).reset(seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * frames.nbytes
