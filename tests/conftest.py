import os

import gymnasium as gym
import pytest
import torch
from hypothesis import settings

from ucf_agents import DDQN, collect, pretrain

os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def maze_data():
    return collect(gym.make_vec("UCF/RandomMaze-v0", 16, random_start=True), 6000, seed=0)


@pytest.fixture(scope="session")
def grid_data():
    return collect(gym.make_vec("UCF/CyclicGridworld-v0", 16), 4000, seed=0)


@pytest.fixture(scope="session")
def maze_representation(maze_data):
    return pretrain(maze_data, seed=0, steps=600)


@pytest.fixture(scope="session")
def young_agent(maze_representation):
    agent = DDQN(maze_representation, gym.spaces.Discrete(4), config={"transition_lr": 1e-3})
    agent.learn(gym.make_vec("UCF/RandomMaze-v0", 16), steps=2000)
    return agent
