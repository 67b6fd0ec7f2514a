"""Swing up Gymnasium's Pendulum from pixels, in front of a video, with SAC on frozen keypoints."""

from pathlib import Path

import gymnasium as gym
import torch
import tyro

from ucf_agents import SAC, ControlFrames, analysis, collect, evaluate, pretrain
from ucf_envs import VideoBackground


def make(split):
    frames = ControlFrames(gym.make("Pendulum-v1", render_mode="rgb_array"))
    # Two frames show a velocity.
    return gym.wrappers.FrameStackObservation(VideoBackground(frames, split=split), 2)


def main(seed: int = 0, steps: int = 5000, updates: int = 2000, out: Path = Path("runs/pendulum")):
    """Pretrain, freeze and learn, and then test in front of clips that training never saw.

    Args:
        seed: Seed of everything.
        steps: The random steps for pretraining. SAC takes as many again.
        updates: The updates of the encoder.
        out: Folder for the agent and a GIF.
    """
    torch.set_num_threads(1)
    env, unseen = make("train"), make("test")
    data = collect(env, steps, seed)
    representation = pretrain(data, seed=seed, steps=updates, progress=True)
    print(representation.diagnosis)
    print(analysis.factor_table(representation, analysis.probe(unseen, steps // 5)))

    agent = SAC(representation, env.action_space, seed, config={"steps_per_update": 1})
    agent.remember(data)
    agent.learn(env, steps, progress=True)
    agent.save(out)
    analysis.record_gif(agent, unseen, out / "pendulum.gif", frames=min(steps // 50, 60))
    for name, policy in (("random", "random"), ("SAC", agent)):
        print(f"{name} returns {evaluate(policy, unseen, max(steps // 250, 1)).mean_return:.0f}")


if __name__ == "__main__":
    tyro.cli(main)
