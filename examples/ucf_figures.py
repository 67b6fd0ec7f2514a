"""Draw the figures of the (un)controllable features paper."""

import copy
from pathlib import Path

import gymnasium as gym
import torch
import tyro

from ucf_agents import analysis, collect, load_agent, load_representation, pretrain
from ucf_envs import HELD_OUT_LEVEL


def main(out: Path = Path("runs/figures"), updates: int = 1000, seed: int = 0):
    """Two short pretrainings, and the bundled models for the rest."""
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    stages = {}

    def keep(representation, record):
        if record["update"] in (100, 300, updates):
            stages[f"{record['update']} updates"] = copy.deepcopy(representation)

    data = collect(gym.make_vec("UCF/QuadrupleMaze-v0", 32), 10_000, seed)
    pretrain(data, seed=seed, steps=updates, callback=keep, progress=True)
    analysis.plot_all_states(stages).savefig(out / "progress.png")
    analysis.plot_all_states(load_representation("quadruple-maze")).savefig(out / "all_states.png")
    analysis.plot_catcher(load_representation("catcher")).savefig(out / "catcher.png")

    env = gym.make("UCF/RandomMaze-v0", start_level=HELD_OUT_LEVEL)
    env.reset(seed=seed)
    analysis.plot_plans(load_agent("random-maze"), env, depths=(3, 9)).savefig(out / "plans.png")

    flat = {"controllable_size": 16, "uncontrollable_size": 16}
    flat |= {"controllable_head": "linear", "uncontrollable_head": "linear"}
    data = collect(gym.make_vec("UCF/RandomMaze-v0", 32, random_start=True), 10_000, seed)
    wide = pretrain(data, seed=seed, steps=updates, config=flat, progress=True)
    analysis.plot_trajectories(wide, data).savefig(out / "trajectories.png")
    print(f"The figures are in {out}")


if __name__ == "__main__":
    tyro.cli(main)
