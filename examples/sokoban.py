"""Learn Sokoban's rules from pixels in small levels, print and draw them, and solve larger ones."""

from pathlib import Path

import gymnasium as gym
import tyro

from ucf_agents import GridPlanner, analysis, evaluate, explore_grid

SOKOBAN = "ucf_envs:UCF/Sokoban-v0"


def main(steps: int = 20_000, seed: int = 0, out: Path = Path("runs/sokoban-example")) -> None:
    model = explore_grid(gym.make(SOKOBAN, size=7, num_boxes=2), steps, seed)
    print(model)
    print(model.diagnosis)

    for name, policy in (("Random play", "random"), ("The planner", GridPlanner(model))):
        score = evaluate(policy, SOKOBAN, episodes=100)
        print(f"{name} solves {score.success:.0%} of unseen levels with four boxes.")

    out.mkdir(parents=True, exist_ok=True)
    analysis.plot_rules(model).savefig(out / "rules.png")
    print(f"The rules are drawn in {out / 'rules.png'}.")


if __name__ == "__main__":
    tyro.cli(main)
