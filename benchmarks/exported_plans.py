"""PDDL from pixels, solved by pyperplan and played in the real env, in 20 small levels each.

python benchmarks/exported_plans.py
"""

import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import torch
from grid_rules import SOKOBAN, at_random, episode, explored, room
from pyperplan import planner
from recording import ROOT, is_recorded, record

sys.path.append(str(ROOT / "examples"))
from course_game import Plate

LEVELS = range(1000, 1020)
GAMES = {
    "Sokoban": lambda: gym.make(SOKOBAN, size=7, num_boxes=2),
    "DoorKey-6x6": lambda: room("DoorKey-6x6"),
    "Pressure plate": Plate,
}


def solved(model, frame, folder):
    paths = [Path(folder, name) for name in ("domain.pddl", "problem.pddl")]
    for path, text in zip(paths, model.to_pddl(frame), strict=True):
        path.write_text(text)
    steps = planner.search_plan(*paths, planner.SEARCHES["gbf"], planner.HEURISTICS["hff"])
    return model.actions_from_pddl("\n".join(step.name for step in steps or ()))


def measure(env, folder):
    model, found = explored(env, 0, 10_000)
    model.save(folder)
    start, won = time.process_time(), 0
    for level in LEVELS:
        results = [env.step(action) for action in solved(model, env.reset(seed=level)[0], folder)]
        won += bool(results and results[-1][2] and results[-1][1] > 0)
    return found | {
        "lines": len(Path(folder, "rules.yaml").read_text().splitlines()),
        "won": won,
        "random_won": sum(int(episode(env, at_random(env, n), seed=n)[1]) for n in LEVELS),
        "seconds_a_level": (time.process_time() - start) / len(LEVELS),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, make in GAMES.items():
        if not is_recorded("pddl", name, 0):
            with tempfile.TemporaryDirectory() as folder:
                record("pddl", name, 0, **measure(make(), folder))
