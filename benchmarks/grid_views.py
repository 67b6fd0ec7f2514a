"""The grid planner in views that move, and among things that move. It explores for 20,000 steps.

    python benchmarks/grid_views.py pixels      # MiniGrid's own partial view, as pixels
    python benchmarks/grid_views.py codes       # the same as its 7×7×3 codes, on one seed
    python benchmarks/grid_views.py whole       # BlockedUnlockPickup with the whole room in view
    python benchmarks/grid_views.py games       # small games that scroll or have enemies
    python benchmarks/grid_views.py others      # CliffWalking, and MinAtar if that is installed

Delete a stage's file in benchmarks/results to run it anew.
"""

import functools
import itertools
import sys
import warnings

import gymnasium as gym
import numpy as np
import small_games
import torch
from grid_rules import SEEDS, at_random, episode, explored
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper, RGBImgPartialObsWrapper
from recording import is_recorded, record

from ucf_agents import GridPlanner, evaluate

TARGETS = {
    ("DoorKey-5x5", "DoorKey-6x6"): ("DoorKey-16x16",),
    ("MultiRoom-N2-S4",): ("MultiRoom-N6",),
    ("KeyCorridorS3R1", "KeyCorridorS3R2"): ("KeyCorridorS6R3",),
    ("ObstructedMaze-1Dl", "ObstructedMaze-1Dlh", "ObstructedMaze-1Dlhb"): (
        "ObstructedMaze-2Dlhb-v1",
        "ObstructedMaze-Full-v1",
    ),
    ("LavaGapS5", "LavaCrossingS9N1"): ("LavaCrossingS11N5", "FourRooms"),
    ("Dynamic-Obstacles-5x5", "Dynamic-Obstacles-6x6"): ("Dynamic-Obstacles-8x8",),
}
BLOCKED = {("BlockedUnlockPickup",): ("BlockedUnlockPickup",)}
FURTHER = {("RedBlueDoors-6x6",): ("RedBlueDoors-8x8",), ("MemoryS7",): ("MemoryS13",)}
EPISODES = 200
FEWER_EPISODES = {"ObstructedMaze-Full-v1": 20, "MemoryS13": 50, "RedBlueDoors-8x8": 50}
RANDOM_EPISODES = 50
GAME_SIDES = {"Dungeon": 13, "Quarry": 9, "Catacombs": 10, "Wolves": 8}
GAME_LEVELS = 50


def room(name, view=lambda env: env):
    return ImgObsWrapper(view(gym.make(f"MiniGrid-{name}" + "-v0" * ("-v" not in name))))


def play_rooms(results, tasks, view, seeds, episodes=EPISODES):
    for seed, (small, large) in itertools.product(seeds, tasks.items()):
        if is_recorded(results, large[-1], seed):
            continue
        model, found = explored([room(name, view) for name in small], seed)
        found["rules"] = sum(line.startswith("- ") for line in str(model).splitlines())
        for name in large:
            count = FEWER_EPISODES.get(name, episodes)
            score = evaluate(GridPlanner(model), room(name, view), count, seed)
            played = {"episodes": count, **score._asdict()}
            if seed == 0:  # random play does not look, so it gets the view that is quickest
                played["random_success"] = evaluate("random", room(name), RANDOM_EPISODES).success
            record(results, name, seed, **found, **played)


def pixels():
    play_rooms("views-pixels", TARGETS | BLOCKED | FURTHER, RGBImgPartialObsWrapper, SEEDS)


def codes():
    tasks = {small: large[:1] for small, large in TARGETS.items()}
    play_rooms("views-codes", tasks, lambda env: env, [0], episodes=50)


def whole():
    play_rooms("views-whole", BLOCKED, RGBImgObsWrapper, SEEDS)


@functools.cache
def solvable_levels(name):
    """Where there are enemies, no exhaustive search can tell, so all levels count."""
    env = getattr(small_games, name)(GAME_SIDES[name])

    def can_be_won(level):
        env.reset(seed=level)
        return "e" in env.map or env.best_return() >= 1

    return list(filter(can_be_won, range(1000, 1000 + GAME_LEVELS)))


def games():
    for (name, side), seed in itertools.product(GAME_SIDES.items(), SEEDS):
        if is_recorded("views-games", name, seed):
            continue
        game = getattr(small_games, name)
        model, found = explored(game(), seed, steps=8000)
        env = game(side)
        wins = {"success": [], "random_success": []}
        for level in solvable_levels(name):
            wins["success"].append(episode(env, GridPlanner(model).act, seed=level)[1])
            wins["random_success"].append(episode(env, at_random(env, level), seed=level)[1])
        means = {measure: np.mean(each) for measure, each in wins.items()}
        record("views-games", name, seed, **found, levels=len(wins["success"]), **means)


def others():
    def cliff():
        env = gym.make("CliffWalking-v1", render_mode="rgb_array", max_episode_steps=100)
        return gym.wrappers.AddRenderObservation(env)

    def minatar(name):
        from minatar.gym import BaseEnv

        return gym.wrappers.TimeLimit(BaseEnv(name, use_minimal_action_set=True), 2500)

    makers = {"CliffWalking": cliff} | {
        f"MinAtar {name}": lambda name=name: minatar(name)
        for name in ("breakout", "freeway", "asterix", "space_invaders", "seaquest")
    }
    for name, make in makers.items():
        for seed in SEEDS if make is cliff else [0]:
            if not is_recorded("views-others", name, seed):
                model, found = explored(make(), seed, steps=3000)
                found["cell"] = model.cell
                if model.diagnosis.ok:
                    found["planner_return"] = evaluate(GridPlanner(model), make(), 10).mean_return
                    found["random_return"] = evaluate("random", make(), 10, seed).mean_return
                record("views-others", name, seed, **found)


STAGES = {each.__name__: each for each in (pixels, codes, whole, games, others)}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # whatever goes wrong counts as a failure anyway
    STAGES[sys.argv[1]]()
