"""The grid planner among objects that move by themselves, or that move the agent.

    python benchmarks/grid_objects.py games     # one mechanic each, with 10,000 steps at most
    python benchmarks/grid_objects.py mixed     # three games that mix them
    python benchmarks/grid_objects.py griddly   # eight of Griddly's, with 20,000 steps at most
    python benchmarks/grid_objects.py speed     # a hundred coins among patrols

Names of games may follow the stage. docs/results/objects.md says how to install Griddly.
"""

import collections
import functools
import itertools
import sys
import time
import warnings

import gymnasium as gym
import moving_games
import numpy as np
import torch
from grid_rules import SEEDS, at_random, episode, explored
from recording import is_recorded, record

from ucf_agents import GridPlanner, NoGridError

SIDE = 12
LEVELS = 40
GRIDDLY = {
    "Sokoban": "sokoban",
    "Labyrinth": "labyrinth",
    "Bait": "bait",
    "Zen Puzzle": "zenpuzzle",
    "Zelda": "zelda",
    "Butterflies": "butterflies",
    "Cook Me Pasta": "cookmepasta",
    "Clusters": "clusters",
}
GRIDDLY_STEP_LIMIT = 500
GRIDDLY_CELL = 24
GRIDDLY_SEARCH_LIMIT = 1_000_000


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
    model, _ = explored(moving_games.Treasury(), 0, 4000)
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


class Griddly(gym.Env):
    """One level, with its sprites, one list of actions, and a last reward of ±1 for its result.

    Griddly tells a win only in `info`, which no learner sees.
    """

    def __init__(self, file, level):
        from griddly import GymWrapper, gd

        sprites = gd.ObserverType.SPRITE_2D
        self.game = GymWrapper(
            f"Single-Player/GVGAI/{file}.yaml",
            level=level,
            player_observer_type=sprites,
            global_observer_type=gd.ObserverType.NONE,
        )
        self.game._get_observation = lambda seen, _: np.asarray(seen)  # noqa: SLF001 (for NumPy 2)
        self.game.reset()
        self.player = self.game._players[0]  # noqa: SLF001 (to step without drawing)
        self.tiles, self.shown = {}, None
        self.observation_space = gym.spaces.Box(0, 255, self.frame(anew=True).shape, np.uint8)
        space = self.game.action_space
        sizes = space.nvec if hasattr(space, "nvec") else [space.n]
        self.actions = list(itertools.product(*map(range, sizes)))
        self.action_space = gym.spaces.Discrete(len(self.actions))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.game.game.seed(int(self.np_random.integers(2**31)))
        self.steps = 0
        self.game.game.reset()
        return self.frame(anew=True), {}

    def step(self, action):
        self.steps += 1
        chosen = np.array([self.actions[action]], np.int32)
        reward, is_over, info = self.player.step_multi(chosen, True)
        if is_over:
            reward = 1 if info["PlayerResults"]["1"] == "Win" else -1
        return self.frame(anew=is_over), reward, is_over, self.steps >= GRIDDLY_STEP_LIMIT, {}

    def frame(self, anew):
        """Without a GPU, drawing takes most of the time. So each cell's pictures are kept."""
        shown = collections.defaultdict(frozenset)
        for each in self.game.get_state()["Objects"]:
            shown[*each["Location"]] |= {(each["Name"], each["Orientation"], each["RenderTileId"])}
        changed = [] if anew else [c for c in {*shown, *self.shown} if shown[c] != self.shown[c]]
        if anew or any((cell, shown[cell]) not in self.tiles for cell in changed):
            self.picture = np.array(self.player.observe()).T.copy()
        for cell in changed:
            columns, rows = (slice(n * GRIDDLY_CELL, (n + 1) * GRIDDLY_CELL) for n in cell)
            tile = self.picture[rows, columns]
            tile[:] = self.tiles.setdefault((cell, shown[cell]), tile.copy())
        self.shown = shown
        return self.picture.copy()


def griddly(names):
    for seed, (name, file) in itertools.product(SEEDS, GRIDDLY.items()):
        if is_recorded("objects-griddly", name, seed) or (names and name not in names):
            continue
        count = Griddly(file, 0).game.gdy.get_level_count()
        levels = [Griddly(file, level) for level in range(count)]
        wins, first_half = [False] * count, (count + 1) // 2
        try:
            model, found = explored(levels[:first_half], seed)
            print(model, model.diagnosis, sep="\n")
        except NoGridError:
            found = {"model_ok": 0.0}
        else:
            for level, env in enumerate(levels if model.rulebook.has_reward else []):
                planner = GridPlanner(model, search_limit=GRIDDLY_SEARCH_LIMIT)
                wins[level] = episode(env, planner.act, seed=seed)[1]
        by_luck = sum(episode(env, at_random(env, seed), seed=seed)[1] for env in levels)
        found |= {"won": sum(wins), "levels": count, "random_won": by_luck}
        found |= {"won_unseen": sum(wins[first_half:]), "unseen": count - first_half}
        record("objects-griddly", name, seed, **found)


STAGES = {
    "games": functools.partial(small, "objects-games", moving_games.GAMES),
    "mixed": functools.partial(small, "objects-mixed", moving_games.MIXED),
    "griddly": griddly,
    "speed": speed,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # whatever goes wrong counts as a failure anyway
    STAGES[sys.argv[1]](sys.argv[2:])
