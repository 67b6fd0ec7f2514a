"""Latents of every quality, each with its true position R² and the verdict of the diagnosis.

    python benchmarks/flawed_latents.py young    # the published encoder early in its training
    python benchmarks/flawed_latents.py unfit    # methods and settings that do not suit the maze

Delete the runs in benchmarks/results/flawed-latents.jsonl to make them anew.
"""

import sys
import warnings

import gymnasium as gym
import torch
from recording import is_recorded, record, verdict_of

from ucf_agents import analysis, collect, pretrain

MAZE, SEEDS = "ucf_envs:UCF/RandomMaze-v0", range(3)
AGES = (2000, 4000, 5000, 6000, 8000, 10_000)
FLAT = {"controllable_head": "linear", "uncontrollable_head": "linear"}
UNFIT = {
    "autoencoder": ("autoencoder", {"updates": 500, "dynamics_updates": 300}, {}),
    "flat": ("ucf", FLAT | {"controllable_size": 16, "uncontrollable_size": 16}, {}),
    "dense head": ("ucf", {"controllable_head": "dense"}, {}),
    "unguided, distractors": ("ucf", {"controllable_head": "keypoint"}, {"distractors": 2}),
}


def random_play(steps, seed, **options):
    return collect(gym.make_vec(MAZE, 32, random_start=True, **options), steps, seed)


def judge(arm, seed, representation, data):
    measures = analysis.measure(representation)
    true = {name: measures[name] for name in ("position_r2", "controllable_leak")}
    record(
        "flawed-latents", arm, seed, **true, **verdict_of(analysis.diagnose(representation, data))
    )


def young():
    for seed in SEEDS:
        data = random_play(50_000, seed)

        def at_each_age(representation, losses, seed=seed, data=data):
            if losses["update"] in AGES:
                judge(f"published, {losses['update']:,} updates", seed, representation, data)

        if not is_recorded("flawed-latents", f"published, {AGES[-1]:,} updates", seed):
            config = {"updates": AGES[-1], "dynamics_updates": 0}
            pretrain(data, seed=seed, preset="paper", config=config, callback=at_each_age)


def unfit():
    for seed in SEEDS:
        for arm, (method, config, options) in UNFIT.items():
            if not is_recorded("flawed-latents", arm, seed):
                data = random_play(10_000, seed, **options)
                judge(
                    arm, seed, pretrain(data, method, seed, config=config | {"restarts": 0}), data
                )


if __name__ == "__main__":
    if sys.argv[1:] not in (["young"], ["unfit"]):
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # the verdicts are recorded instead
    {"young": young, "unfit": unfit}[sys.argv[1]]()
