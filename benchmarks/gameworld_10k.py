"""Gameworld 10k (Heins et al. 2025): the sum of all rewards in 10,000 steps, exploring included.

    make gridworlds                                            # also installs Gameworld
    .venv-gridworlds/bin/python benchmarks/gameworld_10k.py games           # 10 games, 5 seeds
    .venv-gridworlds/bin/python benchmarks/gameworld_10k.py colours Hunt 0  # one run of a stage

The stages `colours` and `shapes` change those at step 5,000. Delete a stage's file in
benchmarks/results to run it anew.
"""

import itertools
import sys
import time
import warnings

import gymnasium as gym
import numpy as np
import torch
from gameworld.envs import GAME_NAMES, create_gameworld_env
from recording import is_recorded, record

from ucf_agents import explore_objects

STEPS = 10_000
# A stage has Gameworld's perturbation and its seeds.
STAGES = {"games": (None, range(5)), "colours": ("color", [0]), "shapes": ("shape", [0])}


class Gameworld(gym.Env):
    """Its games take no seed, and draw from NumPy's global generator. This keeps their rewards."""

    def __init__(self, name, seed, perturb=None):
        np.random.seed(seed)  # noqa: NPY002
        self.game = create_gameworld_env(name, perturb=perturb)
        self.observation_space = self.game.observation_space
        self.action_space = self.game.action_space
        self.rewards = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.game.reset()

    def step(self, action):
        results = self.game.step(action)
        self.rewards.append(results[1])
        return results


def random_return(name, seed, perturb):
    env = Gameworld(name, seed, perturb)
    env.reset()
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=STEPS):
        if env.step(action)[2]:
            env.reset()
    return float(np.sum(env.rewards))


def measure(name, seed, perturb):
    env = Gameworld(name, seed, perturb)
    start = time.process_time()
    model = explore_objects(env, STEPS, seed)
    rewards = np.array(env.rewards, float)
    assert len(rewards) == STEPS
    return {
        "return": rewards.sum(),
        "second_half": rewards[STEPS // 2 :].sum(),
        "gains": int((rewards > 0).sum()),
        "seconds": time.process_time() - start,
        "model_ok": int(model.diagnosis.ok),
        "random_return": random_return(name, seed, perturb),
    }


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # the verdicts are recorded instead
    _, stage, *chosen = sys.argv
    perturb, seeds = STAGES[stage]
    runs = [(int(chosen[1]), chosen[0])] if chosen else itertools.product(seeds, GAME_NAMES)
    for seed, name in runs:
        if not is_recorded(f"gameworld-{stage}", name, seed):
            record(f"gameworld-{stage}", name, seed, **measure(name, seed, perturb))
