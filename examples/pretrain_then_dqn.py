"""Learn from pixels where the agent and the walls are, then solve mazes never seen before."""

from pathlib import Path
from typing import Literal

import gymnasium as gym
import torch
import tyro

from ucf_agents import DDQN, LatentPlanner, collect, evaluate, pretrain
from ucf_agents.analysis import measure, plot_latent, plot_learning_curve, record_gif
from ucf_envs import HELD_OUT_LEVEL

MAZE = "UCF/RandomMaze-v0"


def main(
    seed: int = 0,
    out: Path = Path("runs/demo"),
    preset: Literal["fast", "paper"] = "fast",
    quick: bool = False,
):
    """Pretrain, freeze, learn and plan in random mazes.

    Args:
        seed: Seed of everything.
        out: Folder for the agent and the pictures. Those of an earlier demo are replaced.
        preset: Minutes, or the published networks and numbers, which take hours.
        quick: A smoke run of under a minute, too short to learn well.
    """
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # these networks are too small to share out

    # 1. Wander at random, and learn a latent from the pixels and actions alone.
    transitions = 5_000 if quick else {"fast": 20_000, "paper": 50_000}[preset]
    data = collect(gym.make_vec(MAZE, num_envs=32, random_start=True), transitions, seed)
    updates = 200 if quick else None
    representation = pretrain(data, "ucf", seed, steps=updates, preset=preset, progress=True)

    # 2. Learn Q-values, and a model to plan with, on the frozen latent.
    envs = gym.make_vec(MAZE, num_envs=256)
    agent = DDQN(representation, envs.single_action_space, seed, preset=preset)
    agent.remember(data)  # the random walks already show where the reward is
    planner = LatentPlanner(agent)
    curve = []

    def test(record):
        if curve and record["env_steps"] < 2 * curve[-1]["env_steps"]:
            return  # the curve flattens, so ever fewer points will do
        policies = {"success": agent, "success with planning": planner}
        scores = {name: evaluate(each, MAZE, 100).success for name, each in policies.items()}
        curve.append({"env_steps": record["env_steps"], **scores})

    agent.learn(envs, steps=1_500 if quick else None, progress=True, callback=test)

    # 3. Save the agent, and pictures of what it learned.
    agent.save(out)
    env = gym.make(MAZE, start_level=HELD_OUT_LEVEL)
    env.reset(seed=seed)
    plot_learning_curve(curve).savefig(out / "learning_curve.png")
    plot_latent(representation, env).savefig(out / "latent.png")
    record_gif(planner, env, out / "planner.gif", frames=10 if quick else 20, seed=seed)
    print(f"\nThe agent and its pictures are in {out}\n")

    # 4. Score the latent and the policies on 1,000 held-out mazes.
    scores, untrained = (
        measure(representation),
        measure(pretrain(data, "ucf", seed, steps=0, preset=preset)),
    )
    print(f"{representation.diagnosis}\n\n{'the latent':<22}{'learned':>8}{'untrained':>11}")
    for name in ("position_r2", "wall_accuracy", "uncontrollable_leak", "step_accuracy"):
        print(f"{name:<22}{scores[name]:8.4f}{untrained[name]:11.4f}")
    print(f"\n{'1,000 unseen mazes':<22}{'success':>8}{'return':>11}")
    rows = {"random": "random", "DDQN": agent, "DDQN with planning": planner, "optimal": "optimal"}
    for name, policy in rows.items():
        score = evaluate(policy, MAZE, episodes=1000)
        print(f"{name:<22}{score.success:8.1%}{score.mean_return:11.3f}")


if __name__ == "__main__":
    tyro.cli(main)
