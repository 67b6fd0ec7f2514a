"""Learn the rules of small mazes from 5,000 random steps, then solve a maze of 128 by 128 cells."""

from pathlib import Path

import gymnasium as gym
import tyro

from ucf_agents import GridPlanner, collect, evaluate, fit_grid_model
from ucf_agents.analysis import plot_grid_plan

SMALL, LARGE = "ucf_envs:UCF/RandomMaze-v0", "ucf_envs:UCF/LargeMaze-v0"


def main(size: int = 128, seed: int = 0, out: Path = Path("runs/large-mazes")):
    """It takes about ten seconds. The model and the picture of an earlier run are replaced."""
    data = collect(gym.make_vec(SMALL, 32, random_start=True), 5000, seed)
    model = fit_grid_model(data, seed)
    model.save(out)
    print(model.diagnosis)
    print(f"A cell is {model.cell:g} pixels wide, and action 0 moves by {model.moves(0)}.")

    planner = GridPlanner(model)
    frame, _ = gym.make(LARGE, size=size, style="corridors").reset(seed=seed)
    plot_grid_plan(planner, frame).savefig(out / "plan.png")
    print(f"The way to the key has {len(planner.plan(frame).actions):,} steps: see {out}/plan.png")

    for name, policy in (("planner", planner), ("random", "random")):
        score = evaluate(policy, LARGE, 20, size=24, style="corridors")
        print(f"{name:<8} solves {score.success:.0%} of 20 unseen mazes of 24 by 24 cells")


if __name__ == "__main__":
    tyro.cli(main)
