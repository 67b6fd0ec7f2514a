"""The UCF paper's figures, from the runs of the commands in docs/results/ucf-paper.md.

    python benchmarks/paper_figures.py

Figure 4 comes from benchmarks/results. The others need the models of seed 0, which those commands
leave in runs/, and a figure whose models are missing is left as it is.
"""

from pathlib import Path

import gymnasium as gym
from make_tables import runs_by_arm

from ucf_agents import load_agent, load_representation
from ucf_agents.analysis import plot_catcher, plot_latent, plot_plans
from ucf_agents.analysis.curves import compared_curves
from ucf_envs import HELD_OUT_LEVEL

IMAGES = Path(__file__).parent.parent / "docs" / "images"
RUNS = Path("runs")
ARMS = {
    "frozen": "four-arms-paper/frozen",
    "planning": "four-arms-paper/planning",
    "inverse": "four-arms-paper/inverse",
    "end-to-end": "end-to-end-paper/default",
    "catcher-0": "catcher-paper/pretrain.adversarial_weight=0",
    "catcher-1": "catcher-paper/pretrain.adversarial_weight=1",
}


def finished(*arms):
    folders = {arm: RUNS / ARMS[arm] / "seed-0" for arm in arms}
    return {arm: folder for arm, folder in folders.items() if (folder / "results.json").exists()}


def curves_of(arm, runs):
    """The planning arm is tested with its planner, and the others have none."""
    prefix = "planner_" if arm == "planning" else ""
    return [
        [
            {"env_steps": point["env_steps"]}
            | {name: point[prefix + name] for name in ("success", "epsilon_return")}
            for point in run["curve"]
        ]
        for run in runs
    ]


maze = gym.make("UCF/RandomMaze-v0", start_level=HELD_OUT_LEVEL)
maze.reset(seed=0)

if folders := finished("frozen", "inverse", "end-to-end"):
    latents = {arm: load_representation(folder) for arm, folder in folders.items()}
    plot_latent(latents, maze).savefig(IMAGES / "paper-figure-3.png")

curves = {arm: curves_of(arm, runs) for arm, runs in runs_by_arm("four-arms-paper").items()}
compared_curves(curves).savefig(IMAGES / "paper-figure-4.png")

for folder in finished("planning").values():
    plot_plans(load_agent(folder), maze, depths=(3, 9)).savefig(IMAGES / "paper-figure-5.png")

for arm, folder in finished("catcher-0", "catcher-1").items():
    plot_catcher(load_representation(folder)).savefig(IMAGES / f"paper-{arm}.png")
