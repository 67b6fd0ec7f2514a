"""Record the GIFs in docs/images."""

from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio

from ucf_agents import LatentPlanner, load_agent
from ucf_agents.analysis import record_gif
from ucf_envs import HELD_OUT_LEVEL

IMAGES = Path(__file__).parent.parent / "docs" / "images"
WORLDS = {
    "random-maze": ("UCF/RandomMaze-v0", {}),
    "quadruple-maze": ("UCF/QuadrupleMaze-v0", {"max_episode_steps": 9}),
    "catcher": ("UCF/Catcher-v0", {}),
    "cyclic-gridworld": ("UCF/CyclicGridworld-v0", {"goal": (1, 8)}),
}

for name, (env_id, options) in WORLDS.items():
    env = gym.make(env_id, render_mode="rgb_array", **options)
    env.action_space.seed(0)
    policy = env.action_space.sample if name == "quadruple-maze" else env.unwrapped.optimal_action
    frames = []
    for seed in range(4):
        env.reset(seed=seed)
        frames.append(env.render())
        while not any(env.step(policy())[2:4]):
            frames.append(env.render())
        frames.append(env.render())
    imageio.imwrite(IMAGES / f"{name}.gif", frames, duration=200, loop=0)

maze = gym.make("UCF/RandomMaze-v0", start_level=HELD_OUT_LEVEL)
record_gif(LatentPlanner(load_agent("random-maze"), 9), maze, IMAGES / "watch.gif", frames=31)
