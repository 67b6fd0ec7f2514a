"""Crafter from pixels: the score over all episodes of a run, its recipes, and what it costs.

    python benchmarks/crafter_score.py game 5 1000000    a seed, and its steps
    python benchmarks/crafter_score.py game 3 100000
    python benchmarks/crafter_score.py changed 3 100000  other actions, textures and recipes
    python benchmarks/crafter_score.py harder 0 100000
    python benchmarks/crafter_score.py random 0 100000
    .venv-gridworlds/bin/python benchmarks/crafter_score.py craftax 3 100000  # `make gridworlds`

A line goes to results/crafter.jsonl after every 100,000 steps. The settings were chosen on the
seeds 0 to 2 and those from 100 on. Only the measuring reads the game's state.
"""

import resource
import sys
import time
import warnings
from collections import Counter, defaultdict

import crafter
import gymnasium as gym
import numpy as np
import psutil
import torch
from other_gridworlds import Craftax
from recording import record

from ucf_agents import GridWarning, explore_grid
from ucf_agents.grid.search.recipes import Cookbook
from ucf_agents.integrations.crafter import achievement_rates, crafter_score
from ucf_agents.rules.form import AHEAD

ENV_ID = "ucf_agents.integrations.crafter:Crafter-v1"
RECORD_EVERY = 100_000
RECIPES = {
    # These take about as much gathering as the game's own.
    "changed": {
        "collect stone": {"require": {"wood_sword": 1}},
        "collect iron": {"require": {"stone_sword": 1}},
        "collect diamond": {"require": {"iron_sword": 1}},
        "place table": {"uses": {"wood": 3}},
        "place furnace": {"uses": {"stone": 3}},
        "make stone_pickaxe": {"uses": {"stone": 2}},
        "make iron_pickaxe": {"uses": {"stone": 1, "coal": 1, "iron": 1}},
    },
    # The chain of tools is longer, and a table cannot be built far from the grass.
    "harder": {
        "collect coal": {"require": {"stone_pickaxe": 1}},
        "collect iron": {"require": {"stone_sword": 1}},
        "place table": {"uses": {"wood": 1, "sapling": 1}},
        "place furnace": {"uses": {"stone": 2, "wood": 1}},
        "make wood_sword": {"uses": {"wood": 2}},
        "make stone_pickaxe": {"uses": {"stone": 3}},
        "make stone_sword": {"nearby": ["furnace"]},
        "make iron_pickaxe": {"uses": {"coal": 1, "iron": 1, "stone": 1}},
    },
}


class Measured(gym.Wrapper):
    def __init__(self, env, arm, seed):
        super().__init__(env)
        self.arm, self.seed = arm, seed
        self.episodes = []
        self.steps = 0
        self.game_seconds = 0.0
        self.start = time.process_time()

    def reset(self, **arguments):
        return self.timed(lambda: self.env.reset(**arguments))

    def step(self, action):
        *result, terminated, truncated, info = self.timed(lambda: self.env.step(action))
        if terminated or truncated:
            self.episodes.append(info["achievements"])
        self.steps += 1
        if self.steps % RECORD_EVERY == 0:
            record("crafter", f"{self.arm}, {self.steps:,} steps", self.seed, **self.results())
        return *result, terminated, truncated, info

    def timed(self, call):
        start = time.process_time()
        result = call()
        self.game_seconds += time.process_time() - start
        return result

    def results(self):
        seconds = time.process_time() - self.start
        return achievement_rates(self.episodes) | {
            "score": crafter_score(self.episodes),
            "episodes": len(self.episodes),
            "minutes": seconds / 60,
            "cost_beside_the_game": seconds / self.game_seconds - 1,
            "megabytes": psutil.Process().memory_info().rss / 2**20,
            "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10,
        }


def change_the_game(arm, seed):
    """Shuffle the actions, swap textures within their kinds, and change the recipes."""
    rng = np.random.default_rng(seed)
    constants = crafter.constants
    rng.shuffle(constants.actions)
    kinds = (constants.materials, list(constants.items), ["cow", "zombie", "skeleton"])
    # Stone, coal, iron and diamond are drawn alike on the map and in the bar.
    kinds = (kinds[0], [each for each in kinds[1] if each not in kinds[0]], kinds[2])
    swaps = {a: str(b) for kind in kinds for a, b in zip(kind, rng.permutation(kind), strict=True)}
    get = crafter.engine.Textures.get
    crafter.engine.Textures.get = lambda self, name, size: get(self, swaps.get(name, name), size)
    for name, changes in RECIPES[arm].items():
        kind, thing = name.split()
        getattr(constants, kind)[thing] |= changes


def true_recipes():
    """Each as its action, the tiles that it works on, its needs, what is near and its results."""
    constants = crafter.constants
    recipes = {}
    for tile, rule in constants.collect.items():
        leaves = rule["leaves"] if rule["leaves"] != tile else None
        recipes[f"collect {tile}"] = ("do", {tile}, rule["require"], set(), rule["receive"], leaves)
    for name, rule in constants.place.items():
        changes = {item: -amount for item, amount in rule["uses"].items()}
        recipes[f"place {name}"] = (
            f"place_{name}",
            {*rule["where"]},
            rule["uses"],
            set(),
            changes,
            name,
        )
    for name, rule in constants.make.items():
        changes = {item: -amount for item, amount in rule["uses"].items()} | {name: rule["gives"]}
        recipes[f"make {name}"] = (
            f"make_{name}",
            None,
            rule["uses"],
            {*rule["nearby"]},
            changes,
            None,
        )
    return recipes


def names_of_symbols(model):
    """Show the model one thing after another in the game's own drawing, and see what it reads."""
    game = crafter.Env(seed=0)
    game.reset()
    world, player = game._world, game._player  # noqa: SLF001
    ahead = player.pos + np.array([1, 0])
    names = {}
    for name in [*crafter.constants.materials, "plant"]:
        world[ahead] = "grass" if name == "plant" else name
        if name == "plant":
            world.add(crafter.objects.Plant(world, ahead))
        belief = model.believe(game.render())
        names.setdefault(int(belief.symbols[belief.cell[0], belief.cell[1] + 1]), name)
    for name in crafter.constants.items:
        before = Counter(model.believe(game.render()).carried)
        player.inventory[name] += 1 if player.inventory[name] == 0 else -1
        after = Counter(model.believe(game.render()).carried)
        names |= dict.fromkeys((before - after) + (after - before), name)
    return defaultdict(lambda: "other", names)


def checked_recipes(model):
    """Which of the game's recipes the model has rightly, and which of its own are wrong."""
    names, truth = names_of_symbols(model), true_recipes()
    right, wrong = set(), []
    for recipe in Cookbook(model.rulebook).recipes:
        tiles = {names[each] for each in np.flatnonzero(recipe.aheads)}
        action = ["walk", *crafter.constants.actions][recipe.verb]
        if action == "sleep" or tiles <= {"other"}:  # the table has no rules for creatures
            continue
        leaves = recipe.outcome.put_at(AHEAD)
        learned = (
            {names[symbol]: least for symbol, least in recipe.needs.items()},
            {names[symbol] for symbol in recipe.near},
            {names[symbol]: amount for symbol, amount in recipe.changes.items()},
            leaves and names[leaves],
        )
        matches = [
            name
            for name, (its_action, where, *rest) in truth.items()
            if its_action == action and tiles <= (where or tiles) and tuple(rest) == learned
        ]
        right.update(matches)
        wrong += [] if matches else [f"{action} on {sorted(tiles)}: {learned}"]
    return right, wrong


def main(arm, seed, steps):
    torch.set_num_threads(1)
    if arm in RECIPES:
        change_the_game(arm, seed)
    env = Measured(Craftax() if arm == "craftax" else gym.make(ENV_ID), arm, seed)
    if arm == "random":
        env.reset(seed=seed)
        for action in np.random.default_rng(seed).integers(env.action_space.n, size=steps):
            if any(env.step(action)[2:4]):
                env.reset()
        return
    with warnings.catch_warnings(action="ignore", category=GridWarning):
        model = explore_grid(env, steps, seed)
    if arm == "craftax":  # its recipes are not Crafter's
        print(model, model.diagnosis, sep="\n")
        return
    right, wrong = checked_recipes(model)
    print(model, model.diagnosis, env.results(), *wrong, sep="\n")
    model.save(f"runs/crafter-{arm}-{seed}")
    verdict = {"model_ok": int(model.diagnosis.ok), "right": len(right), "wrong": len(wrong)}
    record("crafter-recipes", f"{arm}, {steps:,} steps", seed, **verdict)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
