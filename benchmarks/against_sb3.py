"""Our two learners beside Stable-Baselines3's DQN and PPO: success against time and env steps.

Every run has one core, one thread, the same natively batched mazes and the same held-out test
mazes. Two run at once. The clock includes our collecting, pretraining and fitting, and stops during
evaluations.

    python benchmarks/against_sb3.py tune      # the candidates not yet tried, on a seed apart
    python benchmarks/against_sb3.py compare   # the best DQN, the best PPO and ours, three seeds
"""

import itertools
import sys
import time

import gymnasium as gym
import joblib
import torch
from recording import is_recorded, keep, recorded
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from ucf_agents import DDQN, GridPlanner, LatentPlanner, collect, evaluate, fit_grid_model, pretrain
from ucf_agents.integrations.sb3 import VecEnvAdapter

MAZE = "UCF/RandomMaze-v0"
TUNING_SEED, TUNING_SECONDS, SECONDS_BETWEEN_TESTS = 100, 100, 10
RACE_SECONDS, PRETRAINING_STEPS, GRID_STEPS = 240, 20_000, 5000


class TileCnn(BaseFeaturesExtractor):
    """A small CNN with the prior that our encoder has: a first layer aligned to the tiles."""

    def __init__(self, observation_space):
        super().__init__(observation_space, 256)
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 16, 6, stride=6), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 6 * 6, 256), nn.ReLU()),
        )

    def forward(self, images):
        return self.layers(images)


TILES = {"policy_kwargs": {"features_extractor_class": TileCnn}}
DQN_BASE = {
    "gamma": 0.9,
    "learning_rate": 5e-4,
    "batch_size": 64,
    "buffer_size": 200_000,
    "learning_starts": 2000,
    "train_freq": 1,
    "target_update_interval": 1000,
}
PPO_BASE = {"gamma": 0.95, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01}
FASTER, FASTEST = {"learning_rate": 1e-3}, {"learning_rate": 2e-3}
# Each is (algorithm, envs, random starts in training, arguments).
CANDIDATES = {
    "DQN, stock CNN": (DQN, 16, False, DQN_BASE),
    "DQN, stock CNN, random starts": (DQN, 16, True, DQN_BASE),
    "DQN, tile CNN": (DQN, 16, False, DQN_BASE | TILES),
    "DQN, tile CNN, random starts": (DQN, 16, True, DQN_BASE | TILES),
    "DQN, tile CNN, lr 1e-3, 32 envs": (DQN, 32, False, DQN_BASE | TILES | FASTER),
    "PPO, stock CNN": (PPO, 32, False, PPO_BASE),
    "PPO, tile CNN": (PPO, 32, False, PPO_BASE | TILES),
    "PPO, tile CNN, lr 1e-3": (PPO, 32, False, PPO_BASE | TILES | FASTER),
    "DQN, tile CNN, lr 2e-3, 32 envs": (DQN, 32, False, DQN_BASE | TILES | FASTEST),
    "DQN, tile CNN, lr 2e-3, 64 envs, batch 128": (
        DQN,
        64,
        False,
        DQN_BASE | TILES | FASTEST | {"batch_size": 128},
    ),
    "PPO, tile CNN, lr 2e-3": (PPO, 32, False, PPO_BASE | TILES | FASTEST),
    "PPO, tile CNN, lr 4e-3": (PPO, 32, False, PPO_BASE | TILES | {"learning_rate": 4e-3}),
}


class Curve:
    def __init__(self):
        self.points, self.start = [], time.perf_counter()

    @property
    def seconds(self):
        return time.perf_counter() - self.start

    def test(self, env_steps, **policies):
        seconds = self.seconds
        point = {"seconds": round(seconds, 1), "env_steps": env_steps}
        for prefix, policy in policies.items():
            score = evaluate(policy, MAZE, 1000)
            prefix = "" if prefix == "greedy" else f"{prefix}_"
            point |= {
                f"{prefix}success": score.success,
                f"{prefix}return": round(score.mean_return, 4),
            }
        self.points.append(point)
        self.start = time.perf_counter() - seconds


class OnTheClock(BaseCallback):
    """Ends training on time, and lets ε and the learning rate follow the clock too."""

    def __init__(self, curve, seconds):
        super().__init__()
        self.curve, self.limit = curve, seconds

    def _on_step(self):
        if self.curve.seconds >= (len(self.curve.points) + 1) * SECONDS_BETWEEN_TESTS:
            self.curve.test(self.num_timesteps, greedy=self.act)
        return len(self.curve.points) * SECONDS_BETWEEN_TESTS < self.limit

    def act(self, observations):
        return self.model.predict(observations, deterministic=True)[0]


def theirs(name, seed, seconds):
    torch.set_num_threads(1)
    algorithm, count, random_start, arguments = CANDIDATES[name]
    curve, rate = Curve(), arguments.get("learning_rate", 3e-4)
    decaying = {"learning_rate": lambda _: rate * max(1 - curve.seconds / seconds, 0.05)}
    envs = VecEnvAdapter(gym.make_vec(MAZE, count, random_start=random_start))
    model = algorithm("CnnPolicy", envs, seed=seed, device="cpu", **arguments | decaying)
    if algorithm is DQN:
        model.exploration_schedule = lambda _: max(1 - curve.seconds / 20, 0.1)
    model.learn(10**9, OnTheClock(curve, seconds))
    return {"arm": name, "seed": seed, "curve": curve.points}


def ours(seed):
    torch.set_num_threads(1)
    curve = Curve()
    data = collect(gym.make_vec(MAZE, 32, random_start=True), PRETRAINING_STEPS, seed)
    envs = gym.make_vec(MAZE, 256)
    agent = DDQN(pretrain(data, seed=seed, device="cpu"), envs.single_action_space, seed)
    agent.remember(data)

    def test(record):
        if agent.env_steps < 30_000 or agent.env_steps // 5000 % 4 == 0:
            curve.test(len(data) + agent.env_steps, greedy=agent, planner=LatentPlanner(agent))

    agent.learn(envs, callback=test)
    return {"arm": "DDQN with planning", "seed": seed, "curve": curve.points}


def grid(seed):
    torch.set_num_threads(1)
    curve = Curve()
    data = collect(gym.make_vec(MAZE, 32, random_start=True), GRID_STEPS, seed)
    curve.test(len(data), greedy=GridPlanner(fit_grid_model(data, seed)))
    return {"arm": "grid planner", "seed": seed, "curve": curve.points}


def best_tuned(algorithm):
    runs = [run for run in recorded("sb3-tuning") if run["arm"].startswith(algorithm)]
    return max(runs, key=lambda run: sum(point["success"] for point in run["curve"][-6:]))["arm"]


def run_all(results, jobs):
    for run in joblib.Parallel(2, return_as="generator")(jobs):
        print(run["arm"], run["seed"], run["curve"][-1], flush=True)
        keep(results, run)


def main(stage):
    baseline = joblib.delayed(theirs)
    if stage == "tune":
        names = [name for name in CANDIDATES if not is_recorded("sb3-tuning", name, TUNING_SEED)]
        run_all("sb3-tuning", (baseline(name, TUNING_SEED, TUNING_SECONDS) for name in names))
    else:
        run_all("sb3", (joblib.delayed(each)(seed) for each in (grid, ours) for seed in range(3)))
        best = itertools.product([best_tuned("PPO"), best_tuned("DQN")], range(3))
        run_all("sb3", (baseline(name, seed, RACE_SECONDS) for name, seed in best))


if __name__ == "__main__":
    if sys.argv[1:] not in (["tune"], ["compare"]):
        sys.exit(__doc__)
    main(sys.argv[1])
