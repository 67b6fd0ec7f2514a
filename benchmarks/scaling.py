"""Peak memory and time of the data path at the usual transitions, and at ten times as many.

Each size runs in a new process. Memory is the peak above what the imports take.
"""

import multiprocessing
import resource
import tempfile
import time

import gymnasium as gym
import torch
from recording import record

from ucf_agents import DDQN, collect, load_transitions, pretrain

MAZE, USUAL = "ucf_envs:UCF/RandomMaze-v0", 20_000


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # kilobytes on Linux


def pipeline(transitions):
    torch.set_num_threads(1)
    envs = gym.make_vec(MAZE, 32, random_start=True)
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports much of torch
    baseline, start = peak_megabytes(), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        collect(envs, transitions).save(folder)
        data = load_transitions(folder)
    stored = time.perf_counter()
    agent = DDQN(pretrain(data, device="cpu"), envs.single_action_space)
    agent.remember(data)
    agent.learn(envs, 5000)
    return {
        "seconds to collect, save and load": round(stored - start, 2),
        "seconds in all": round(time.perf_counter() - start, 2),
        "peak megabytes": round(peak_megabytes() - baseline),
    }


if __name__ == "__main__":
    for count in (USUAL, 10 * USUAL):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            record("scaling", count, 0, **pool.apply(pipeline, [count]))
