"""DeepMind Control in front of a video, after 100,000 frames, beside two runs of plain SAC.

    python benchmarks/control.py ours     # `ucf train`, 3 seeds of each task
    python benchmarks/control.py state    # the same SAC on the true state, with no video
    python benchmarks/control.py pixels   # Stable-Baselines3's SAC from the same frames, 1 seed

Tasks may follow the arm. Without a screen, set MUJOCO_GL=osmesa.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
import time

import gymnasium as gym
import torch
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TransformObservation
from recording import ROOT, is_recorded, record

from ucf_agents import ControlFrames, SACConfig, evaluate
from ucf_agents.agents.sac import new_sac
from ucf_envs import VideoBackground

TASKS = ("cartpole-swingup", "reacher-easy", "finger-spin", "ball_in_cup-catch")
REPEAT = 4
STEPS = 100_000 // REPEAT
RANDOM_STEPS = 5000
EPISODES = 20


def ours(task, seed):
    folder = ROOT / "runs" / "control" / f"{task}-{seed}"
    command = [sys.executable, "-m", "ucf_agents", "train", "--env", f"dm_control/{task}-v0"]
    command += ["--wrappers", "VideoBackground", "--seed", str(seed), "--device", "cpu"]
    process = subprocess.Popen(
        [*command, "--out", folder, "--overwrite"], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    results = json.loads((folder / "results.json").read_text())
    assert results["env_steps"] == STEPS
    minutes = (usage.ru_utime + usage.ru_stime) / 60
    return results | {"cpu_minutes": minutes, "gigabytes": usage.ru_maxrss * 1024 / 1e9}


class Held(gym.Wrapper):
    def step(self, action):
        steps = [self.env.step(action) for _ in range(REPEAT)]  # episodes have 1,000 frames
        return steps[-1][0], sum(step[1] for step in steps), *steps[-1][2:]


def state(task, seed):
    def make(split):
        return FlattenObservation(Held(gym.make(f"shimmy:dm_control/{task}-v0")))

    return plain_sac(make, seed, SACConfig(warmup_steps=RANDOM_STEPS))


def pixels(task, seed):
    """Its updates are fewer and smaller, so that it takes about as long as `ours`."""

    def make(split):
        frames = ControlFrames(gym.make(f"shimmy:dm_control/{task}-v0"))
        stacked = FrameStackObservation(VideoBackground(frames, split=split), 2)
        space = gym.spaces.Box(0, 255, (6, 84, 84), "uint8")
        return TransformObservation(
            stacked, lambda pair: pair.transpose(0, 3, 1, 2).reshape(space.shape), space
        )

    changes = {"batch_size": 32, "steps_per_update": 4, "q_lr": 3e-4, "replay_size": STEPS}
    return plain_sac(make, seed, SACConfig(warmup_steps=RANDOM_STEPS, **changes), "CnnPolicy")


def plain_sac(make, seed, config, policy="MlpPolicy"):
    start = time.process_time()
    with contextlib.closing(make("train")) as env, contextlib.closing(make("test")) as unseen:
        spaces = (env.observation_space, env.action_space)
        model = new_sac(*spaces, config, env=env, policy=policy, seed=seed, device="cpu")
        score = evaluate(model.learn(STEPS), unseen, EPISODES)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    minutes = (time.process_time() - start) / 60
    return {"return": score.mean_return, "cpu_minutes": minutes, "gigabytes": gigabytes}


if __name__ == "__main__":
    arm, *tasks = sys.argv[1:]
    torch.set_num_threads(1)
    for seed in range(1 if arm == "pixels" else 3):
        for task in tasks or TASKS:
            if not is_recorded(f"control-{arm}", task, seed):
                play = {"ours": ours, "state": state, "pixels": pixels}[arm]
                record(f"control-{arm}", task, seed, **play(task, seed))
