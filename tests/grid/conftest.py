import gymnasium as gym
import pytest

from ucf_agents import GridPlanner, collect, fit_grid_model


@pytest.fixture(scope="session")
def walks():
    return collect(gym.make_vec("UCF/RandomMaze-v0", 32, random_start=True), 5000, seed=0)


@pytest.fixture(scope="session")
def maze_model(walks):
    return fit_grid_model(walks, seed=0)


@pytest.fixture
def planner(maze_model):
    return GridPlanner(maze_model)
