import json
import signal

import imageio.v3 as imageio
import numpy as np

from ucf_agents import GridPlanner, evaluate, load_grid_model
from ucf_agents.grid.explore import GridExploration

LARGE_MAZE = "UCF/LargeMaze-v0"


def test_the_grid_learner_is_swept_evaluated_and_reported(ucf, tmp_path):
    small = ("--env", LARGE_MAZE, "--env-options", "size=12", "--episodes", 10)
    assert ucf("train", "--learner", "grid", *small, "--out", "run")[1].startswith("The grid model")
    assert ucf("train", "--out", "run", "--resume")[0] == 0
    larger = ("--env-options", "size=20", "style=corridors", "--episodes", 5, "--json")
    results = json.loads(ucf("evaluate", "run", *larger)[1])
    assert (results["planner_success"], results["planner_return"]) == (1, results["optimal_return"])

    vary = ("--vary", "transitions=400,3000", "--seeds", 0, "--workers", 1)
    ucf("sweep", "--learner", "grid", *small, *vary, "--out", "sweep")
    runs = map(json.loads, (tmp_path / "sweep/runs.jsonl").read_text().splitlines())
    assert [run["results"]["model_ok"] == 1 for run in runs] == [False, True]

    assert ucf("report", "run", "--out", "page.html")[0] == 0
    assert "planner_success" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_settings_of_the_other_learner_are_refused(ucf):
    assert "--learner grid" in ucf("train", "--grid.cell", 6, "--out", "a")[2]
    assert (
        "no pretraining" in ucf("train", "--learner", "grid", "--agent.steps", 9, "--out", "a")[2]
    )


def test_the_bundled_grid_model_solves_large_mazes_and_can_be_watched(ucf):
    planner = GridPlanner(load_grid_model("large-maze"))
    assert evaluate(planner, LARGE_MAZE, 5, style="corridors", random_key=True).success == 1
    assert ucf("watch", "large-maze", "--gif", "play.gif", "--frames", 2)[0] == 0
    assert not np.array_equal(*imageio.imread("play.gif"))


def test_a_grid_run_explores_sokoban_and_draws_its_rules(ucf, tmp_path):
    small = ("--env", "UCF/Sokoban-v0", "--transitions", 4000, "--episodes", 10)
    assert ucf("train", "--learner", "grid", *small, "--out", "run")[0] == 0
    results = json.loads(ucf("evaluate", "run", "--episodes", 10, "--json")[1])
    assert (results["planner_success"], results["random_success"]) == (1, 0)
    assert imageio.imread(tmp_path / "run/figures/rules.png").std() > 10


def test_one_command_solves_a_level_file(ucf, tmp_path):
    (tmp_path / "mine.xsb").write_text("; 1\n######\n#@ $.#\n######\n; 2\n######\n#$@ .#\n######\n")
    assert ucf("solve", "mine.xsb")[1].splitlines() == [
        "Level 1: solved in 2 steps: rR",
        "Level 2: no solution by the model's rules",
        "Solved 1 of 2.",
    ]
    assert "1 to 2" in ucf("solve", "mine.xsb", "--levels", 3)[2]
    assert (
        ucf(
            "watch", "sokoban", "--env-options", "levels=mine.xsb", "--gif", "a.gif", "--frames", 2
        )[0]
        == 0
    )


def test_a_stopped_grid_run_goes_on_from_its_steps(ucf, monkeypatch):
    step, starts = GridExploration.step, []

    def stopped_once(exploration):
        starts.append(exploration.done)
        if len(starts) == 2:
            signal.raise_signal(signal.SIGTERM)
        return step(exploration)

    monkeypatch.setattr(GridExploration, "step", stopped_once)
    command = ("train", "--learner", "grid", "--transitions", 2000, "--episodes", 3, "--out", "run")
    assert "Saved" in ucf(*command)[2]
    assert ucf(*command, "--resume")[0] == 0
    assert starts == sorted(set(starts))
    assert json.loads(ucf("evaluate", "run", "--episodes", 3, "--json")[1])["planner_success"] == 1
