import gc
import os
import shutil

import filelock
import gymnasium as gym
import pytest
import torch
from hypothesis import settings

from ucf_agents import DDQN, collect, load_representation, pretrain

os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk through all of torch, Ray and the rest


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder that `make` has filled, in whichever of the workers asked for it first."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def folder(name, make):
        with filelock.FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)
                make(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def maze_data():
    return collect(gym.make_vec("UCF/RandomMaze-v0", 16, random_start=True), 6000, seed=0)


@pytest.fixture(scope="session")
def grid_data():
    return collect(gym.make_vec("UCF/CyclicGridworld-v0", 16), 4000, seed=0)


@pytest.fixture(scope="session")
def maze_representation(maze_data, made_once):
    return load_representation(made_once("maze", lambda out: pretrain(maze_data).save(out)))


@pytest.fixture(scope="session")
def young_agent(maze_representation):
    agent = DDQN(maze_representation, gym.spaces.Discrete(4), config={"transition_lr": 1e-3})
    agent.learn(gym.make_vec("UCF/RandomMaze-v0", 16), steps=2000)
    return agent
