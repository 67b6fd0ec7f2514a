"""Compiled code checks no index and keeps a cache, and neither may reach a user."""

import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import DDQN, load_representation

LOOP = """
from constants import FACTOR
from ucf_agents.core.compiled import compiled

@compiled()
def scaled(value):
    return FACTOR * value

print(scaled(7), len(scaled.stats.cache_hits))
"""


def test_a_cache_that_is_stale_damaged_or_impossible_changes_no_result(tmp_path):
    def printed(factor, **variables):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
        return subprocess.check_output(
            [sys.executable, "-B", "loop.py"], cwd=tmp_path, env=env
        ).split()

    (tmp_path / "loop.py").write_text(LOOP)
    (blocked := tmp_path / "__pycache__").write_text("")
    assert printed(2, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == [b"14", b"0"]
    blocked.unlink()
    assert [printed(2), printed(3)] == [[b"14", b"0"], [b"21", b"0"]]
    for path in blocked.rglob("*.nb?"):
        path.write_bytes(b"")
    assert [printed(3), printed(3)] == [[b"21", b"0"], [b"21", b"1"]]


@pytest.mark.parametrize("name", ["pong", "paper-maze", "random-maze"])
@pytest.mark.parametrize("size", [(3, 3), (64, 64), (250, 160), (600, 600)])
def test_an_encoder_refuses_images_of_another_size(name, size):
    representation = load_representation(name, "cpu")
    with pytest.raises(ValueError, match="takes images of shape"):
        representation.encoder(torch.full((2, representation.spaces.image[2], *size), 0.5))


def test_a_busy_frame_loses_only_its_surplus():
    frames = np.zeros((3, 2, 210, 160), np.uint8)
    frames[0, :, :120, ::2] = 200
    frames[1:] = np.random.default_rng(0).integers(256, size=(2, 2, 210, 160))
    things = (
        load_representation("pong", "cpu").encode(frames).uncontrollable[:, :108].reshape(-1, 9)
    )
    present = things[things[:, 8] == 1]
    assert len(present) > 0
    assert ((present[:, 2:4] > 0) & (present[:, 2:4] <= 2)).all()


def test_a_wild_latent_of_things_is_read_within_its_tables():
    agent = DDQN(load_representation("pong", "cpu"), gym.spaces.Discrete(6))
    latents = torch.tensor([[1e30], [-1e30], [np.inf], [np.nan], [1]]).expand(-1, 441)
    assert agent.world_model.q_values(latents)[-1].isfinite().all()
