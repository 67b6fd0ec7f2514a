"""The object model and its planner in Gameworld 10k (Heins et al. 2025) and in MinAtar.

    make gridworlds                                             # also installs Gameworld
    .venv-gridworlds/bin/python benchmarks/arcade.py gameworld  # 10 games, 5 seeds
    .venv-gridworlds/bin/python benchmarks/arcade.py colours    # they change at step 5,000
    .venv-gridworlds/bin/python benchmarks/arcade.py shapes
    python benchmarks/arcade.py minatar

A game and a seed after the stage's name choose one run of it. Delete a stage's file in
benchmarks/results to run it anew.
"""

import functools
import sys
import time
import warnings

import gymnasium as gym
import numpy as np
import torch
from recording import record_stage

from ucf_agents import ObjectPlanner, evaluate, explore_objects
from ucf_agents.data.env_config import known_id

STEPS = 10_000
TUNED_ON = ("Bounce", "Explode", "Hunt", "Impact", "Jump")
GAMES = (*TUNED_ON, "Aviate", "Cross", "Drive", "Fruits", "Gold")
MINATAR = {"Asterix": 1000, "Breakout": 1000, "Freeway": 2500, "SpaceInvaders": 1000}
"""The step limit of each game in gymnax, which has no sticky actions."""
MINATAR_STEPS = 15_000


class Gameworld(gym.Env):
    """Its games take no seed, and draw from NumPy's global generator. This keeps their rewards."""

    def __init__(self, name, seed, perturb=None):
        from gameworld.envs import create_gameworld_env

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


def gameworld(name, seed, perturb=None):
    """A score is the sum of all rewards in 10,000 steps, exploring included."""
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


def minatar(name, seed):
    options = {"sticky_action_prob": 0.0, "max_episode_steps": MINATAR[name]}
    env = gym.make(known_id(f"MinAtar/{name}-v1"), **options)
    start = time.process_time()
    model = explore_objects(env, MINATAR_STEPS, seed)
    found = {"seconds": time.process_time() - start, "model_ok": int(model.diagnosis.ok)}
    episodes = 10_000 // MINATAR[name]
    for prefix, policy in (("", ObjectPlanner(model)), ("random_", "random")):
        found[f"{prefix}return"] = evaluate(policy, env, episodes, 1000 + seed).mean_return
    return found


STAGES = {
    "gameworld": (gameworld, GAMES, range(5)),
    "colours": (functools.partial(gameworld, perturb="color"), GAMES, [0]),
    "shapes": (functools.partial(gameworld, perturb="shape"), GAMES, [0]),
    "minatar": (minatar, MINATAR, range(3)),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # the verdicts are recorded instead
    record_stage("arcade", STAGES, *sys.argv[1:])
