"""Pretrain on someone else's env, a MiniGrid room in RGB, and ask how well zc finds the agent."""

import gymnasium as gym
import numpy as np
import torch
import tyro
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

from ucf_agents import collect, pretrain
from ucf_agents.analysis import position_r2, share


def every_pose(env):
    """An observation for each position and heading. The truth is for measuring only."""
    room = env.unwrapped
    poses = [(x, y, heading) for x in range(1, 7) for y in range(1, 7) for heading in range(4)]
    frames = []
    for x, y, heading in poses:
        room.agent_pos, room.agent_dir = (x, y), heading
        frames.append(room.get_frame(highlight=room.highlight, tile_size=6))
    return np.array(frames), np.array(poses)


def main(steps: int = 10_000, updates: int = 1500, seed: int = 0):
    """Needs the minigrid extra."""
    torch.set_num_threads(1)
    # Without the lit field of view, which is a second, larger thing that the agent moves.
    room = gym.make("MiniGrid-Empty-8x8-v0", agent_start_pos=None, max_steps=50, highlight=False)
    env = ImgObsWrapper(RGBImgObsWrapper(room, tile_size=6))
    representation = pretrain(collect(env, steps, seed), seed=seed, steps=updates, progress=True)

    frames, poses = every_pose(env)
    zc = representation.encode(frames).controllable
    print(f"position R² of zc:      {position_r2(zc, poses[:, :2]):.3f}")
    print(f"position's share of zc: {share(zc, poses[:, :2]):.3f}")
    print(f"heading's share of zc:  {share(zc, poses[:, 2]):.3f}")


if __name__ == "__main__":
    tyro.cli(main)
