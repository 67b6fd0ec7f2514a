"""The grid planner in other people's gridworlds, with nothing told to it. Three seeds each.

    python benchmarks/grid_elsewhere.py minigrid
    python benchmarks/grid_elsewhere.py frozenlake
    python benchmarks/grid_elsewhere.py procgen       # then procgen-ppo, which gets the same time

It needs the benchmarks extra. Delete a stage's file in benchmarks/results to run it anew.
"""

import itertools
import sys
import time
import warnings

import gymnasium as gym
import numpy as np
import torch
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from recording import is_recorded, record, recorded
from stable_baselines3 import PPO

from ucf_agents import GridPlanner, UnreachableWarning, collect, evaluate, fit_grid_model
from ucf_agents.integrations.sb3 import VecEnvAdapter

SEEDS = range(3)
ROOMS = ("LavaCrossingS11N5", "SimpleCrossingS11N5", "FourRooms")
PROCGEN_STEPS = {"MazeEasy-v0": 40_000, "MazeHard-v0": 100_000}
PROCGEN_LEVELS, TEST_SEED = 500, 10**6
LAKES, LAKE_STEP_LIMITS = 20, (100, 200)


def fitted(env, steps, seed):
    start = time.perf_counter()
    model = fit_grid_model(collect(env, steps, seed), seed)
    found = {"cell": model.cell, "poses": model.poses, "model_ok": float(model.diagnosis.ok)}
    return GridPlanner(model), found | {"seconds": time.perf_counter() - start}


def minigrid():
    from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

    def room(name):
        return ImgObsWrapper(RGBImgObsWrapper(gym.make(f"MiniGrid-{name}-v0")))

    for seed in SEEDS:
        if not is_recorded("grid-minigrid", ROOMS[-1], seed):
            planner, found = fitted(room("LavaGapS5"), 20_000, seed)
            for name in ROOMS:
                played = {"success": evaluate(planner, room(name), 200).success}
                if seed == 0:
                    played["random_success"] = evaluate("random", room(name), 50).success
                record("grid-minigrid", name, seed, **found, **played)


def lake(**options):
    env = gym.make("FrozenLake-v1", render_mode="rgb_array", **options)
    return gym.wrappers.AddRenderObservation(env)


def lake_success(env, limit, choose):
    """The exact chance of reaching the goal. `choose` gets (cells, last actions, actions)."""
    table = env.unwrapped.P
    chances, rewards = np.zeros((len(table), 4, len(table))), np.zeros((len(table), 4))
    for cell, action in itertools.product(table, range(4)):
        for chance, after, reward, ends in table[cell][action]:
            chances[cell, action, after] += chance * (not ends)
            rewards[cell, action] += chance * reward
    values = np.zeros((len(table), 4))
    for _ in range(limit):
        by_action = rewards + np.einsum("can,na->ca", chances, values)
        values = choose(by_action[:, None].repeat(4, axis=1))
    return values[0, 1]  # the elf starts out facing down


def lake_actions(env, planners):
    """Each planner's action on the frame of each cell and last action, which turns the elf."""
    core, actions = env.unwrapped, np.zeros((len(planners), 64, 4, 1), int)
    env.reset(seed=0)
    for cell, last in itertools.product(np.flatnonzero(np.isin(core.desc, [b"S", b"F"])), range(4)):
        core.s, core.lastaction = cell, last
        frame = env.render()
        actions[:, cell, last, 0] = [planner.act(frame) for planner in planners]
    return actions


def frozenlake():
    planners, found = zip(*(fitted(lake(), 4000, seed) for seed in SEEDS), strict=True)
    lakes = [lake(desc=generate_random_map(8, seed=seed)) for seed in range(LAKES)]
    actions = np.stack([lake_actions(env, planners) for env in lakes], axis=1)
    for limit, seed in itertools.product(LAKE_STEP_LIMITS, SEEDS):
        each = [
            [
                lake_success(env, limit, lambda q, a=chosen: np.take_along_axis(q, a, 2)[..., 0]),
                lake_success(env, limit, lambda q: q.max(axis=2)),
                lake_success(env, limit, lambda q: q.mean(axis=2)),
            ]
            for env, chosen in zip(lakes, actions[seed], strict=True)
        ]
        names = ("success", "optimal_success", "random_success")
        means = dict(zip(names, np.mean(each, axis=0), strict=True))
        record("grid-frozenlake", f"{limit} steps", seed, **found[seed], **means)


def pool(name, count, seed):
    import envpool

    return envpool.make_gymnasium(name, num_envs=count, seed=seed, num_threads=1)


def procgen_success(policy, name, levels=PROCGEN_LEVELS):
    return evaluate(policy, pool(name, levels, TEST_SEED), levels).success


def procgen():
    for (name, steps), seed in itertools.product(PROCGEN_STEPS.items(), SEEDS):
        if not is_recorded("grid-procgen", name, seed):
            # Many short walks see more levels than a few long ones. Each env takes the next seed.
            planner, found = fitted(pool(name, 500, 1000 * seed), steps, seed)
            if seed == 0:
                found["random_success"] = procgen_success("random", name)
            record("grid-procgen", name, seed, **found, success=procgen_success(planner, name))


def procgen_ppo():
    """Procgen's published settings for PPO, with shorter rollouts to suit the few minutes."""
    for run in sorted(recorded("grid-procgen"), key=lambda run: run["seed"]):
        name, seed = run["arm"], run["seed"]
        if is_recorded("grid-procgen-ppo", name, seed):
            continue
        end = time.perf_counter() + run["results"]["seconds"]
        settings = {"learning_rate": 5e-4, "gamma": 0.999, "ent_coef": 0.01, "n_epochs": 3}
        envs = VecEnvAdapter(pool(name, 32, 1000 * seed))
        ppo = PPO("CnnPolicy", envs, n_steps=64, batch_size=256, device="cpu", **settings)
        torch.manual_seed(seed)
        ppo.learn(10**9, lambda *_, end=end: time.perf_counter() < end)
        success = procgen_success(lambda frames, ppo=ppo: ppo.predict(frames)[0], name, 200)
        record("grid-procgen-ppo", name, seed, env_steps=ppo.num_timesteps, success=success)


STAGES = {
    each.__name__.replace("_", "-"): each for each in (minigrid, frozenlake, procgen, procgen_ppo)
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UnreachableWarning)  # it counts as a failure anyway
    STAGES[sys.argv[1]]()
