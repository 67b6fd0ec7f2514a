"""The grid planner in our mazes: fitted at size 8, and tested on held-out mazes of every size.

    python benchmarks/grid_mazes.py success   # ten seeds, to the key and to goal frames
    python benchmarks/grid_mazes.py cost      # the time and memory of a plan, by size

Delete a stage's file in benchmarks/results to run it anew.
"""

import dataclasses
import functools
import itertools
import sys
import time
import tracemalloc
import warnings

import gymnasium as gym
import numpy as np
import torch
from recording import is_recorded, record

from ucf_agents import GridPlanner, GridWarning, collect, evaluate, fit_grid_model
from ucf_envs import HELD_OUT_LEVEL, World
from ucf_envs.worlds.maze_generation import UNREACHABLE, distances

MAZE, LARGE_MAZE = "UCF/RandomMaze-v0", "UCF/LargeMaze-v0"
SIZES, STYLES = (16, 32, 64, 128), ("scattered", "corridors")
SEEDS, STEPS, MAZES = range(10), 5000, 100
LOOKS_AT_EVERY_FRAME_UP_TO = 32


@functools.cache
def test_mazes(size, style, to_goal):
    """The world, its first states, the cell to reach in each, and the fewest steps to it."""
    options = {"size": size, "style": style, "random_key": True, "start_level": HELD_OUT_LEVEL}
    world = gym.make(LARGE_MAZE, **options).unwrapped.world
    states = world.start(World.derived_seeds(np.zeros(1, np.uint64), 2 * MAZES)[0])
    walls, each, rng = states["walls"].copy(), np.arange(len(states)), np.random.default_rng(0)
    if to_goal:  # the key ends an episode, so the way to another cell has to avoid it
        walls[each, *states["key"].T] = 1
    steps = distances(walls, states["agent"])
    can_be_goal = (steps > 0) & (steps < UNREACHABLE)
    drawn = (can_be_goal * rng.random(steps.shape)).reshape(len(states), -1).argmax(axis=1)
    targets = np.stack(np.divmod(drawn, size), axis=1) if to_goal else states["key"]
    kept = np.flatnonzero(can_be_goal[each, *targets.T])[:MAZES]
    return world, states[kept], targets[kept], steps[each, *targets.T][kept]


def played(choose, world, states, targets):
    """The share of the mazes in which `choose` reaches the target, and its steps in each."""
    states, running = states.copy(), np.arange(len(states))
    steps = np.full(len(states), np.nan)
    for step in range(world.size**2):
        _, ended = world.step(states, running, choose(states, running, step))
        arrived = (states["agent"][running] == targets[running]).all(axis=1)
        steps[running[arrived]] = step + 1
        if not len(running := running[~(arrived | ended)]):
            break
    return np.isfinite(steps).mean(), steps


def scores(planner, size, style, to_goal):
    world, starts, targets, fewest = test_mazes(size, style, to_goal)
    shown = starts.copy()
    shown["agent"] = targets

    def goals(rows):
        return world.draw(shown[rows]) if to_goal else None

    def by_each_frame(states, running, _):
        return planner.act(world.draw(states[running]), goal=goals(running))

    @functools.cache
    def first_plan(row):
        return planner.plan(world.draw(starts[[row]]), goal=goals([row]))[0].actions.tolist() or [0]

    def by_first_plan(_, running, step):
        return np.array(
            [plan[min(step, len(plan) - 1)] for plan in map(first_plan, running.tolist())]
        )

    choose = by_each_frame if size <= LOOKS_AT_EVERY_FRAME_UP_TO else by_first_plan
    success, steps = played(choose, world, starts, targets)
    excess = np.nansum(steps) / fewest[np.isfinite(steps)].sum() - 1
    return {"success": success, "excess_steps": excess, "shortest_path": fewest.mean()}


def fitted(seed, to_goal):
    data = collect(gym.make_vec(MAZE, 32, random_start=True), STEPS, seed)
    if to_goal:
        data = dataclasses.replace(data, rewards=np.zeros(len(data)))
    with warnings.catch_warnings(action="ignore", category=GridWarning):  # of the missing reward
        return GridPlanner(fit_grid_model(data, seed))


def success():
    rng = np.random.default_rng(0)
    for seed, to_goal in itertools.product(SEEDS, (False, True)):
        name = "grid-goals" if to_goal else "grid-mazes"
        if is_recorded(name, f"{SIZES[-1]}, {STYLES[-1]}", seed):
            continue
        planner = fitted(seed, to_goal)
        if not to_goal:
            played_by = {
                each: evaluate(each, MAZE, 2000) for each in (planner, "random", "optimal")
            }
            found, by_chance, best = played_by.values()
            fewest, steps = (11 - 10 * each.mean_return for each in (best, found))
            own = {"success": found.success, "excess_steps": steps / fewest - 1}
            record(name, "8", seed, **own, shortest_path=fewest, random_success=by_chance.success)
        for size, style in itertools.product(((8,) if to_goal else ()) + SIZES, STYLES):
            found = scores(planner, size, style, to_goal)
            if seed == 0:
                at_random = played(
                    lambda _, running, __: rng.integers(4, size=len(running)),
                    *test_mazes(size, style, to_goal)[:3],
                )
                found["random_success"] = at_random[0]
            record(name, f"{size}, {style}", seed, **found)


def milliseconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def cost():
    model = fitted(0, to_goal=False).model
    for size in SIZES:
        world, states = test_mazes(size, "corridors", False)[:2]
        times = []
        for row in range(20):
            state, planner = states[[row]], GridPlanner(model)
            first = world.draw(state)[0]
            world.step(state, np.arange(1), world.solve(state)[0])
            second = world.draw(state)[0]
            calls = ((planner.act, first), (planner.act, second), (model.read, second))
            times.append([milliseconds(*call) for call in calls])
        tracemalloc.start()
        GridPlanner(model).act(first)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        plan, later, reading = np.median(times, axis=0)
        record(
            "grid-cost",
            f"{size}×{size}",
            0,
            plan_ms=plan,
            plan_microseconds_a_cell=1000 * plan / size**2,
            peak_bytes_a_cell=peak / size**2,
            later_step_ms=later,
            finding_the_agent_ms=reading,
        )


if __name__ == "__main__":
    if sys.argv[1:] not in (["success"], ["cost"]):
        sys.exit(__doc__)
    torch.set_num_threads(1)
    {"success": success, "cost": cost}[sys.argv[1]]()
