"""The UCF paper's figures, from benchmarks/results alone.

    python benchmarks/paper_figures.py

To show a new run instead, delete its arm's line from sketches.jsonl there. What the figure needs is
then noted from the run's folder, which `FOLDERS` names.
"""

from pathlib import Path

import gymnasium as gym
import numpy as np
from make_tables import runs_by_arm
from recording import ROOT, is_recorded, keep, recorded

from ucf_agents import LatentPlanner, load_agent, load_representation
from ucf_agents.inspection.curves import compared_curves
from ucf_agents.inspection.panels import Scene
from ucf_agents.inspection.sketches import Sketch, sketch_rows
from ucf_agents.suite.ucf_figures import catcher_sketches
from ucf_envs import HELD_OUT_LEVEL

IMAGES = ROOT / "docs" / "images"
DEPTHS = (3, 9)
FIGURE_3 = ("frozen", "inverse", "end-to-end")
CATCHER = ("no-adversary", "adversarial", "one-dimension")
FOLDERS = {
    "inverse": "ablations-paper/inverse/seed-0",
    "end-to-end": "four-arms-paper/end-to-end/seed-0",
    "planning": "figure-5",
    **{arm: f"catcher-paper/{arm}/seed-0" for arm in CATCHER},
}


def note(arm, sketches, paths=()):
    def plain(value):
        return value if isinstance(value, list) else np.round(value, 4).tolist()

    rows = [{name: plain(value) for name, value in each._asdict().items()} for each in sketches]
    keep(
        "sketches", {"arm": arm, "seed": 0, "rows": rows, "paths": [plain(each) for each in paths]}
    )


def note_new_runs():
    maze = gym.make("UCF/RandomMaze-v0", start_level=HELD_OUT_LEVEL)
    maze.reset(seed=0)
    if not is_recorded("sketches", "frozen", 0):
        note("frozen", [Scene.of(load_representation("paper-maze"), maze).sketch()])
    for arm, name in FOLDERS.items():
        folder = Path("runs", name)
        if is_recorded("sketches", arm, 0):
            continue
        if arm in CATCHER:
            note(arm, catcher_sketches(load_representation(folder)))
        elif arm == "planning":
            agent = load_agent(folder)
            scene = Scene.of(agent.representation, maze)
            paths = [scene.imagined_path(LatentPlanner(agent, depth)) for depth in DEPTHS]
            note(arm, [scene.sketch()] * len(DEPTHS), paths)
        else:
            note(arm, [Scene.of(load_representation(folder), maze).sketch()])


def draw(name, arms, labels=()):
    noted = {run["arm"]: run for run in recorded("sketches")}
    rows = [row for arm in arms for row in noted[arm]["rows"]]
    sketches = [Sketch(**{key: np.array(value) for key, value in row.items()}) for row in rows]
    paths = [np.array(path) for arm in arms for path in noted[arm]["paths"]]
    figure = sketch_rows(sketches, paths)
    for axes, label in zip(figure.axes[::3], labels, strict=False):
        axes.set_ylabel(label, fontsize=13)
    figure.savefig(IMAGES / name)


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


if __name__ == "__main__":
    note_new_runs()
    draw("paper-figure-3.png", FIGURE_3, FIGURE_3)
    curves = {arm: curves_of(arm, runs) for arm, runs in runs_by_arm("four-arms-paper").items()}
    compared_curves(curves).savefig(IMAGES / "paper-figure-4.png")
    draw("paper-figure-5.png", ["planning"], [f"depth {depth}" for depth in DEPTHS])
    for arm in CATCHER:
        draw(f"paper-catcher-{arm}.png", [arm])
