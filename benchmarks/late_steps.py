"""Whether the demo's DDQN slows down as it learns, as it would on subnormal floats.

    python benchmarks/late_steps.py

A young agent and a copy that is 200,000 steps older take turns, so both meet the same machine.
"""

import time

import gymnasium as gym
import torch
from recording import record

from ucf_agents import DDQN, collect, pretrain

MAZE = "ucf_envs:UCF/RandomMaze-v0"
LATE, TURNS, STEPS_A_TURN = 200_000, 10, 2400


def seconds_of_a_turn(agent, envs):
    start = time.process_time()
    agent.learn(envs, STEPS_A_TURN)
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    data = collect(gym.make_vec(MAZE, 32, random_start=True), 20_000)
    representation = pretrain(data)
    envs = gym.make_vec(MAZE, 256)
    young, old = (DDQN(representation, envs.single_action_space) for _ in range(2))
    for agent, steps in ((young, STEPS_A_TURN), (old, LATE)):
        agent.remember(data)
        agent.learn(envs, steps)
    turns = [[seconds_of_a_turn(each, envs) for each in (young, old)] for _ in range(TURNS)]
    early_ms, late_ms = (
        1000 * sum(each) / TURNS / STEPS_A_TURN for each in zip(*turns, strict=True)
    )
    record("late-steps", "demo", 0, early_ms=early_ms, late_ms=late_ms, ratio=late_ms / early_ms)
