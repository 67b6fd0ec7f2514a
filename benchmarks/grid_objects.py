"""The grid planner among objects that move by themselves, or that move the agent.

    python benchmarks/grid_objects.py games     # one mechanic each, with 10,000 steps at most
    python benchmarks/grid_objects.py mixed     # three games that mix them
    python benchmarks/grid_objects.py speed     # a hundred coins among patrols

Names of games may follow the stage.
"""

import functools
import itertools
import sys
import time
import warnings

import moving_games
import numpy as np
import torch
from grid_rules import at_random, episode, explored
from recording import is_recorded, record

from ucf_agents import GridPlanner

SEEDS = range(3, 6)  # the learner was tuned on the seeds 0 to 2 and those from 100 on
SIDE = 12
LEVELS = 40


@functools.cache
def winnable_levels(game):
    """Those that a search with the true rules wins, and the number on which it gave up."""
    env, levels, undecided = game(SIDE), [], 0
    for level in itertools.count(1000):
        env.reset(seed=level)
        is_won = env.can_be_won()
        levels += [level] * bool(is_won)
        undecided += is_won is None
        if len(levels) == LEVELS:
            break
    return levels, undecided


def small(results, games, names):
    for game, seed in itertools.product(games, SEEDS):
        name = game.__name__
        if is_recorded(results, name, seed) or (names and name not in names):
            continue
        model, found = explored(game(), seed, 10_000)
        env = game(SIDE)
        levels, found["undecided"] = winnable_levels(game)
        start = time.process_time()
        played = np.array([episode(env, GridPlanner(model).act, seed=each) for each in levels])
        found["ms_a_step"] = 1000 * (time.process_time() - start) / played[:, 2].sum()
        found["lines"] = len(str(model).splitlines())
        by_luck = np.mean([episode(env, at_random(env, each), seed=each)[1] for each in levels])
        record(results, name, seed, **found, success=played[:, 1].mean(), random_success=by_luck)


def speed(_):
    model, _ = explored(moving_games.Treasury(), SEEDS[0], 10_000)
    for side in (12, 30):
        env = moving_games.Treasury(side)
        env.step_limit = 3 * side**2
        episode(env, GridPlanner(model).act, seed=0)  # so that every loop is compiled
        planner, seconds = GridPlanner(model), []

        def timed(frame, planner=planner, seconds=seconds):
            start = time.process_time()
            action = planner.act(frame)
            seconds.append(time.process_time() - start)
            return action

        env.reset(seed=1)
        found = {"coins": int((env.map == "c").sum()), "patrols": len(env.objects)}
        found["won"] = sum(episode(env, timed, seed=level)[1] for level in range(1, 21))
        times = {"mean_ms": 1000 * np.mean(seconds), "longest_ms": 1000 * max(seconds)}
        record("objects-speed", f"{side}×{side}", 0, **found, levels=20, **times)


STAGES = {
    "games": functools.partial(small, "objects-games", moving_games.GAMES),
    "mixed": functools.partial(small, "objects-mixed", moving_games.MIXED),
    "speed": speed,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # whatever goes wrong counts as a failure anyway
    STAGES[sys.argv[1]](sys.argv[2:])
