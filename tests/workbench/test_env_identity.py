"""A stored env is the one that the data came from, or it says that it is not."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper
from stable_baselines3.common.monitor import Monitor

from ucf_agents import AtariFrames, analysis, collect, load_grid_model, load_transitions, pretrain

MAZE = "UCF/RandomMaze-v0"
SOKOBAN = "UCF/Sokoban-v0"


def pong():
    return gym.make("ale_py:ALE/Pong-v5", frameskip=1, obs_type="grayscale")


ENVS = {
    "clipped": lambda: wrappers.ClipReward(gym.make(MAZE), 0, 1),
    "sticky": lambda: wrappers.StickyAction(gym.make(MAZE, max_episode_steps=9), 0.5),
    "limit above a world's own": lambda: wrappers.TimeLimit(gym.make(SOKOBAN), 500),
    "limit in place of a world's own": lambda: gym.make(SOKOBAN, max_episode_steps=130),
    "no limit": lambda: gym.make(SOKOBAN, max_episode_steps=-1),
    "limit above Atari's frames": lambda: wrappers.TimeLimit(AtariFrames(pong()), 30),
    "MiniGrid": lambda: ImgObsWrapper(
        RGBImgPartialObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0"), tile_size=4)
    ),
}


@pytest.mark.parametrize("name", ENVS)
def test_a_stored_env_plays_as_the_first_did(name, tmp_path):
    data = collect(ENVS[name](), 140)
    data.save(tmp_path)
    again = collect(load_transitions(tmp_path).env_config.make(), 140)
    for column in ("frames", "rewards", "episode_lengths"):
        assert np.array_equal(getattr(again, column), getattr(data, column))


def test_a_batch_knows_the_wrappers_of_its_envs():
    data = collect(gym.vector.SyncVectorEnv([ENVS["clipped"]] * 2), 20)
    assert collect(data.env_config.make(), 20).rewards.min() == 0


class Forgetful(gym.RewardWrapper):
    def __init__(self, env, bonus):
        super().__init__(env)
        self.bonus, self.added = 0, bonus

    def reward(self, reward):
        return reward + self.added


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda env: wrappers.TransformAction(env, lambda a: 3 - a, None), "given a function"),
        (lambda env: Forgetful(env, 1), "play otherwise"),
    ],
)
def test_an_env_that_cannot_be_made_again_says_so_and_asks_for_one(wrap, cause, ucf, monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, sys.modules.get(__name__))
    representation = pretrain(collect(wrap(gym.make(MAZE, size=5)), 30), steps=0)
    assert representation.env_id == MAZE
    with pytest.raises(ValueError, match=cause):
        analysis.measure(representation)
    representation.save("model")
    status, _, errors = ucf("evaluate", "model")
    assert (status, cause in errors, "--env" in errors) == (1, True, True)
    assert ucf("watch", "model", "--env", MAZE, "--gif", "a.gif", "--frames", 1)[0] == 0


def test_a_wrapper_of_a_whole_batch_is_not_dropped():
    envs = wrappers.vector.ClipReward(gym.make_vec(MAZE, 2), 0, 1)
    with pytest.raises(ValueError, match="whole batch"):
        collect(envs, 10).env_config.make()


class Logging(gym.Wrapper):
    def __init__(self, env, path):
        super().__init__(env)
        self.path = path
        Path(path).write_text("")


@pytest.mark.parametrize("kind", [Logging, Monitor])
def test_making_an_env_again_writes_nothing(kind, ucf, tmp_path):
    log = tmp_path / "monitor.csv"
    env = kind(gym.make(MAZE, size=5), str(log))
    log.write_text("mine")
    collect(env, 3)
    wrapper = f"{kind.__module__}:{kind.__name__}({str(log)!r})"
    status, _, errors = ucf("collect", "--wrappers", wrapper, "--steps", 3, "--out", "data")
    assert (status, "left out" in errors) == ((0, True) if kind is Monitor else (1, False))
    assert log.read_text() == "mine"


def test_a_spec_keeps_a_limit_above_the_worlds_own():
    env = gym.make(gym.make(SOKOBAN, max_episode_steps=130).spec)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(130)].index(True) == 129


def test_another_process_finds_the_module_that_registers_an_id(tmp_path):
    (tmp_path / "dots.py").write_text("""
import gymnasium as gym, numpy as np
class Dots(gym.Env):
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, 255, (8, 8), "uint8")
    def reset(self, *, seed=None, options=None): return np.zeros((8, 8), "uint8"), {}
    def step(self, action): return self.reset()[0], 0, False, False, {}
gym.register("Dots-v0", Dots)
""")
    load_grid_model("crafter").save(tmp_path / "crafter")
    program = """
import sys, gymnasium as gym, ucf_agents as ucf
ucf.collect(gym.make("dots:Dots-v0"), 2).save("data")
del sys.modules["dots"], gym.registry["Dots-v0"]
ucf.load_transitions("data").env_config.make()
ucf.load_grid_model("crafter").env_config.make()
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=os.environ, check=True)
