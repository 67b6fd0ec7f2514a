"""Other people's gridworlds, from pixels, with 20,000 steps at most and the default settings.

    make gridworlds                                   # installs them into a venv of their own
    .venv-gridworlds/bin/python benchmarks/gridworlds.py            # all, and then the table
    .venv-gridworlds/bin/python benchmarks/gridworlds.py Zelda KeyRoom-S5

Griddly needs Vulkan, as from Debian's mesa-vulkan-drivers. Delete a game's lines in
benchmarks/results/gridworlds.jsonl to run it anew.
"""

import itertools
import math
import sys
import time
import warnings

import numpy as np
import torch
from grid_rules import SEEDS, at_random, explored
from make_tables import gridworlds
from other_gridworlds import Griddly, MiniHack
from recording import is_recorded, record
from tabulate import tabulate

from ucf_agents import GridPlanner, NoGridError

GRIDDLY = (
    *("Sokoban", "Labyrinth", "Bait", "Zen Puzzle"),
    *("Zelda", "Butterflies", "Cook Me Pasta", "Clusters"),
)
MINIHACK = (
    *("Room-Random-5x5", "Room-Trap-5x5", "MazeWalk-9x9", "KeyRoom-S5"),
    *("Corridor-R2", "Room-Monster-5x5", "River-Narrow"),
)
HELD_OUT = (
    "Room-Dark-15x15",
    "Room-Ultimate-15x15",
    "MazeWalk-15x15",
    "KeyRoom-Dark-S5",
    "Corridor-R3",
)
EPISODES = 50
SEARCH_LIMIT = 1_000_000
SECONDS_OF_PLAY = 60  # for all episodes of a game. Those that are left then count as lost.


def envs_of(name):
    """Those to explore, and those to play an episode in. Of Griddly it explores the first half."""
    if name not in GRIDDLY:
        return [MiniHack(name)], [MiniHack(name)] * EPISODES
    file = name.replace(" ", "").lower()
    levels = [Griddly(file, n) for n in range(Griddly(file, 0).game.gdy.get_level_count())]
    return levels[: (len(levels) + 1) // 2], levels


def is_won(env, act, seed, deadline=math.inf):
    frame, _ = env.reset(seed=seed)
    for step in itertools.takewhile(lambda _: time.process_time() < deadline, itertools.count()):
        frame, reward, terminated, truncated, _ = env.step(act(frame, episode_start=not step))
        if terminated or truncated:
            return bool(terminated and reward > 0)
    return False


def measure(name, seed):
    to_explore, to_play = envs_of(name)
    episodes = list(enumerate(to_play, start=1000 * (seed + 1)))
    wins = [False] * len(episodes)
    try:
        model, found = explored(to_explore, seed)
    except NoGridError:
        found = {"model_ok": 0.0}
    else:
        print(model, model.diagnosis, sep="\n")
        if model.rulebook.has_reward:
            planner = GridPlanner(model, search_limit=SEARCH_LIMIT)
            deadline = time.process_time() + SECONDS_OF_PLAY
            wins = [is_won(env, planner.act, n, deadline) for n, env in episodes]
    randomly = at_random(to_play[0], seed)
    by_luck = [is_won(env, lambda frame, **_: randomly(frame), n) for n, env in episodes]
    unseen = [won for won, env in zip(wins, to_play, strict=True) if env not in to_explore]
    shares = {"success": wins, "unseen_success": unseen, "random_success": by_luck}
    return found | {key: float(np.mean(each)) for key, each in shares.items()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # whatever goes wrong counts as a failure anyway
    for seed, name in itertools.product(SEEDS, sys.argv[1:] or GRIDDLY + MINIHACK + HELD_OUT):
        if not is_recorded("gridworlds", name, seed):
            record("gridworlds", name, seed, **measure(name, seed))
    print(tabulate(gridworlds(), headers="firstrow"))
