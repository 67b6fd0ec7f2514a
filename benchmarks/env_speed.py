"""Steps per second of the worlds beside other envs, under random actions, resets included.

Needs the `benchmarks` extra, and Qt 5 for EnvPool.
Each figure is the best of five interleaved rounds.
"""

import time

import envpool
import gymnasium as gym
import numpy as np
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper
from recording import record

from ucf_envs import ENV_IDS

MAZE, BATCH, ROUNDS = "UCF/RandomMaze-v0", 1024, 5
rng = np.random.default_rng(0)


def single(env, steps):
    env.reset(seed=0)

    def run():
        for action in rng.integers(env.action_space.n, size=steps).tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run, steps


def batched(envs, count, actions, steps):
    envs.reset()

    def run():
        for batch in rng.integers(actions, size=(steps, count)):
            envs.step(batch)

    return run, steps * count


def copying(count, steps):
    frames, _ = gym.make_vec(MAZE, count).reset(seed=0)

    def run():
        for _ in range(steps):
            frames.copy()

    return run, steps * count


def main():
    room = RGBImgObsWrapper(gym.make("MiniGrid-Empty-8x8-v0"), tile_size=6)
    pool = envpool.make_gymnasium("MazeEasy-v0", num_envs=BATCH)
    cases = {env_id: single(gym.make(env_id), 30_000) for env_id in ENV_IDS} | {
        "FrozenLake8x8-v1": single(gym.make("FrozenLake8x8-v1"), 30_000),
        "MiniGrid": single(ImgObsWrapper(room), 1_000),
        "batch": batched(gym.make_vec(MAZE, BATCH), BATCH, 4, 1_000),
        "ten times the batch": batched(gym.make_vec(MAZE, 10 * BATCH), 10 * BATCH, 4, 200),
        "copy": copying(BATCH, 1_000),
        "copy of ten times the batch": copying(10 * BATCH, 200),
        "EnvPool": batched(pool, BATCH, pool.action_space.n, 5),
    }
    rates = dict.fromkeys(cases, 0)
    for _ in range(ROUNDS):
        for name, (run, steps) in cases.items():
            start = time.perf_counter()
            run()
            rates[name] = max(rates[name], round(steps / (time.perf_counter() - start)))
    for name, rate in rates.items():
        record("env-speed", name, 0, steps_a_second=rate)


if __name__ == "__main__":
    main()
