"""Memory limits, clusters, terminals and torch's global switches."""

import os
import subprocess
import sys
import types

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import DDQN, Transitions, collect, pretrain
from ucf_agents.core import memory
from ucf_agents.runs import RunConfig, sweep

VERSION_2 = "0::/slurm/job/step", "slurm/job", "memory.max", "memory.current"
VERSION_1 = (
    "4:memory:/slurm/job/step",
    "memory/slurm/job",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
)


@pytest.fixture
def limit_memory(tmp_path, monkeypatch):
    def limit(most, used, kind=VERSION_2):
        group = tmp_path / "sys/fs/cgroup" / kind[1]
        files = {group / kind[2]: most, group / kind[3]: used, group / "memory.stat": ""}
        for path, text in (files | {tmp_path / "proc/self/cgroup": kind[0]}).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        monkeypatch.setattr(memory, "ROOT", tmp_path)

    return limit


@pytest.mark.parametrize("kind", [VERSION_1, VERSION_2])
def test_a_limit_on_a_group_above_ours_counts_with_what_is_in_use(limit_memory, kind):
    envs = gym.make_vec("UCF/RandomMaze-v0", 16)
    limit_memory(10**9, 0, kind)
    assert len(collect(envs, 1000)) == 1000
    limit_memory(10**9, 10**9 - 10**6, kind)
    with pytest.raises(ValueError, match="Collecting 1,000 steps needs"):
        collect(envs, 1000)


def test_a_replay_on_a_gpu_is_checked_against_that_gpu(monkeypatch):
    for name, value in (
        ("mem_get_info", (10**9, 0)),
        ("memory_reserved", 0),
        ("memory_allocated", 0),
    ):
        monkeypatch.setattr(torch.cuda, name, lambda _, value=value: value)
    with pytest.raises(ValueError, match=r"2\.0 GB of GPU memory and 1\.0 GB is free"):
        memory.require_memory(2e9, "The replay", "", "cuda:0")


def test_a_replay_that_cannot_fit_is_refused(maze_representation, limit_memory):
    limit_memory(10**9, 0)
    with pytest.raises(ValueError, match="replay_size"):
        DDQN(maze_representation, gym.spaces.Discrete(4), config={"replay_size": 10**7}).learn(
            gym.make("UCF/RandomMaze-v0"), 1
        )


@pytest.mark.parametrize(("stem", "channels"), [("convolutions", 1), ("foreground", 3)])
def test_an_update_on_huge_images_is_refused_up_front(limit_memory, stem, channels):
    frames = np.random.default_rng(0).integers(256, size=(5, 1024, 1024, channels), dtype=np.uint8)
    steps = {"actions": [0, 1, 0, 1], "rewards": [0] * 4, "terminated": [False] * 4}
    episode = {"observations": frames, "truncated": [False] * 4, **steps}
    data = Transitions.from_episodes([episode], gym.spaces.Discrete(2))
    limit_memory(10**9, 0)
    with pytest.raises(ValueError, match=r"1024, 1024.*Lower batch_size"):
        pretrain(data, steps=1, config={"stem": stem})


class FakeRay(types.SimpleNamespace):
    """A cluster with a GPU on another node. It notes what each task asks for, and runs nothing."""

    def __init__(self):
        super().__init__(asked=[], max_calls=None, running=0, most_running=0)
        self.is_initialized, self.cluster_resources = lambda: True, lambda: {"GPU": 1}
        self.get, self.cancel = lambda _: ("not run", ()), lambda _: None

    def __call__(self, function):
        return self

    def remote(self, *arguments, max_calls=None):
        self.max_calls = max_calls or self.max_calls
        if arguments:
            self.running += 1
            self.most_running = max(self.most_running, self.running)
        return self

    def options(self, num_cpus, num_gpus):
        self.asked.append(num_gpus)
        return self

    def wait(self, futures, num_returns, timeout=None):
        self.running = len(futures) - num_returns
        return futures[:num_returns], futures[num_returns:]


@pytest.mark.parametrize(("device", "gpus"), [("auto", 1), ("cuda", 1), ("cuda:0", 1), ("cpu", 0)])
def test_on_ray_a_run_asks_for_its_gpu_and_workers_is_a_limit(device, gpus, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", cluster := FakeRay())
    sweep({"a": RunConfig(device=device)}, range(5), tmp_path, workers=2, ray=True)
    assert (cluster.asked, cluster.most_running) == ([gpus] * 5, 2)
    assert cluster.max_calls == 1


def test_the_newer_precision_switch_is_respected_and_restored(maze_representation, monkeypatch):
    frame = gym.make("UCF/RandomMaze-v0").reset(seed=0)[0]
    expected = maze_representation.encode(frame)[0]
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)

    def switches():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cudnn.deterministic

    before = switches()
    assert torch.allclose(maze_representation.encode(frame)[0], expected)
    assert switches() == before


def test_help_on_a_terminal_that_knows_few_characters():
    command = [sys.executable, "-m", "ucf_agents", "train", "--help"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (done.returncode, b"--agent.discount" in done.stdout) == (0, True)
