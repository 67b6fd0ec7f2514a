"""The method "things" in a view that follows the player."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import collect, load_representation, pretrain
from ucf_agents.things.latent import PRESENT, SPEED_X, SPEED_Y, WIDTH, X, Y, parts_of

SIDE = 64
WORLD = 128
MOVES = ((0, 0), (3, 0), (-3, 0), (0, 2), (0, -2), (3, 2))


class Moor(gym.Env):
    """The player keeps the middle of a view of a wider world, under a lamp that is fixed to it.

    A bird flies over the world, and a coin lies in it.
    """

    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
    action_space = gym.spaces.Discrete(len(MOVES))

    def __init__(self, ground):
        draws = np.random.default_rng(0).random((WORLD // 4, WORLD // 4))
        self.world = np.full((WORLD, WORLD), 40, np.uint8)
        if ground == "pebbles":
            self.world[::4, ::4][draws < 0.3] = 90
        else:
            self.world[(draws < 0.4).repeat(4, 0).repeat(4, 1)] = 90
        self.is_a_band = ground == "a band"
        if self.is_a_band:
            self.world[:52] = 40
            self.action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.corner = self.np_random.integers(WORLD, size=2) * (1, not self.is_a_band)
        self.coin = self.corner + np.array([46, 16])
        self.bird = self.corner + np.array([10, 44])
        return self.frame(), {}

    def step(self, action):
        self.corner += MOVES[action]
        self.bird += (1, 0)
        return self.frame(), 0.0, False, self.np_random.random() < 0.03, {}

    def frame(self):
        frame = np.roll(self.world, -self.corner, (1, 0))[:SIDE, :SIDE]
        for place, width, shade in ((self.coin, 2, 160), (self.bird, 4, 200)):
            x, y = (place - self.corner) % WORLD
            frame[y : y + 2, x : x + width] = shade
        frame[29:35, 29:35] = 250
        frame[2:5, 2:5] = 120
        return frame


def stacked(env):
    return gym.wrappers.FrameStackObservation(env, 2)


@pytest.mark.parametrize("ground", ["patches", "pebbles", "a band"])
def test_the_scroll_is_the_players_speed_and_things_move_against_the_world(ground, tmp_path):
    env = stacked(Moor(ground))
    pretrain(collect(env, 1000), "things", steps=100).save(tmp_path)
    representation = load_representation(tmp_path)
    assert representation.diagnosis.problems == ()
    for action in range(env.action_space.n):
        env.reset(seed=action)
        latents = torch.cat(representation.encode(env.step(action)[0][None]), dim=1).numpy()
        [player], [things], _ = parts_of(latents * SIDE / 2)
        assert player[[X, Y, SPEED_X, SPEED_Y]] == pytest.approx([0, 0, *MOVES[action]], abs=1e-4)
        above_the_band = things[(things[:, PRESENT] > 0) & (things[:, Y] < 20)]
        coin, bird = sorted(above_the_band, key=lambda each: each[WIDTH])
        assert coin[[SPEED_X, SPEED_Y]] == pytest.approx([0, 0], abs=1e-4)
        assert bird[[SPEED_X, SPEED_Y]] == pytest.approx([1, 0], abs=1e-4)


def test_a_flock_that_flies_as_one_is_no_scroll():
    class Flock(Moor):
        def frame(self):
            frame = np.full((SIDE, SIDE), 40, np.uint8)
            frame[4:30:8, (self.bird[0] + np.arange(0, SIDE, 8)) % SIDE] = 200
            x = self.corner[0] % (SIDE - 4)
            frame[50:54, x : x + 4] = 250
            return frame

    env = stacked(Flock("a band"))
    representation = pretrain(collect(env, 1000), "things", steps=5)
    env.reset(seed=0)
    latents = torch.cat(representation.encode(env.step(0)[0][None]), dim=1).numpy()
    [player], [things], _ = parts_of(latents * SIDE / 2)
    assert player[[SPEED_X, PRESENT]] == pytest.approx([0, SIDE / 2])
    assert np.median(things[things[:, PRESENT] > 0, SPEED_X]) == pytest.approx(1)
    assert "scrolls" not in str(representation.diagnosis)
