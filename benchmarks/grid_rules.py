"""The grid planner where the agent changes the map. It explores for 20,000 steps at most.

    python benchmarks/grid_rules.py sokoban FOLDER   # then sokoban-controls FOLDER
    python benchmarks/grid_rules.py search FOLDER    # its speed, beside a breadth-first search
    python benchmarks/grid_rules.py minigrid         # then minigrid-controls
    python benchmarks/grid_rules.py games            # two games that it was not designed on
    python benchmarks/grid_rules.py unfit            # Taxi, and Procgen's Miner, which needs Qt 5

FOLDER has the files that LEVEL_FILES names. docs/results/rules.md says where to get them. Delete a
stage's file in benchmarks/results to run it anew.
"""

import itertools
import sys
import time
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import small_games
import torch
from recording import is_recorded, record, recorded
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from ucf_agents import GridPlanner, NoGridError, evaluate, explore_grid
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.search.best_first import BestFirst
from ucf_agents.grid.search.task import Task

SEEDS = range(3)
SOKOBAN = "UCF/Sokoban-v0"
TRAINING_FILE = "boxoban-unfiltered-train.txt"
LEVEL_FILES = {
    "Boxoban test": "boxoban-unfiltered-test.txt",
    "Boxoban hard": "boxoban-hard.txt",
    "Microban": "microban.xsb",
}
SECONDS_A_LEVEL = 60
ROOMS = {
    ("DoorKey-5x5", "DoorKey-6x6"): ("DoorKey-16x16",),
    ("MultiRoom-N2-S4",): ("MultiRoom-N6",),
    ("KeyCorridorS3R1", "KeyCorridorS3R2"): ("KeyCorridorS6R3",),
    ("ObstructedMaze-1Dl", "ObstructedMaze-1Dlh", "ObstructedMaze-1Dlhb"): (
        "ObstructedMaze-2Dlh",
        "ObstructedMaze-2Dlhb",
        "ObstructedMaze-Full",
    ),
}
ROOM_EPISODES = 200
CONTROL_EPISODES = 10
GAMES = ("Lumberjack", "ThinIce")
GAME_SIDE = 6
GAME_LEVELS = 50
UNFIT_STEPS = {"Miner": 6000, "Taxi": 2000}


def explored(envs, seed, steps=20_000):
    start = time.process_time()
    model = explore_grid(envs, steps, seed)
    found = {"seconds": time.process_time() - start, "model_ok": float(model.diagnosis.ok)}
    return model, found | {"env_steps": model.diagnosis.scores["env_steps"]}


def trained_ppo(make_env, seconds, seed):
    """Stable-Baselines3's settings for Atari, since its defaults are not meant for pixels."""
    settings = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01}
    envs = DummyVecEnv([make_env] * 8)
    ppo = PPO("CnnPolicy", envs, learning_rate=2.5e-4, seed=seed, device="cpu", **settings)
    end = time.process_time() + seconds
    return ppo.learn(10**9, lambda *_: time.process_time() < end)


def sampling(ppo):
    """A policy that is hardly trained does better with its own randomness than without."""
    return lambda frame: int(ppo.predict(frame)[0])


def at_random(env, seed=0):
    rng = np.random.default_rng(seed)
    return lambda frame: int(rng.integers(env.action_space.n))


def episode(env, policy, **reset):
    """The return, whether it ended with a reward, and its steps."""
    frame, _ = env.reset(**reset)
    total = 0.0
    for step in itertools.count(1):
        frame, reward, terminated, truncated, _ = env.step(policy(frame))
        total += reward
        if terminated or truncated:
            return total, terminated and reward > 0, step
    return None


def levels_of(folder, name):
    limit = 10**9 if name == "Microban" else 120
    env = gym.make(SOKOBAN, levels=Path(folder, LEVEL_FILES[name]), max_episode_steps=limit)
    return env, range(len(env.unwrapped.world.levels))


def sokoban(folder):
    for seed in SEEDS:
        if is_recorded("rules-sokoban", "Microban", seed):
            continue
        model, found = explored(gym.make(SOKOBAN, levels=Path(folder, TRAINING_FILE)), seed)
        for name in LEVEL_FILES:
            env, levels = levels_of(folder, name)
            seconds, lengths = [], []
            for level in levels:
                planner = GridPlanner(model)
                start = time.process_time()
                plan = planner.plan(env.reset(options={"level": level})[0])
                seconds.append(time.process_time() - start)
                if plan.reachable and seconds[-1] <= SECONDS_A_LEVEL:
                    _, is_won, steps = episode(env, planner.act, options={"level": level})
                    lengths += [steps] * bool(is_won)
            played = {"solved": len(lengths), "levels": len(levels), "steps": np.mean(lengths)}
            timed = {
                "median_plan_seconds": np.median(seconds),
                "longest_plan_seconds": max(seconds),
            }
            record("rules-sokoban", name, seed, **found, **played, **timed)


def sokoban_controls(folder):
    """Both get 120 steps in each of the first 200 levels. For Microban, PPO trains in those."""
    for run in recorded("rules-sokoban"):
        name, seed = run["arm"], run["seed"]
        if is_recorded("rules-sokoban-controls", name, seed):
            continue
        env = gym.make(SOKOBAN, levels=Path(folder, LEVEL_FILES[name]))
        levels = range(min(len(env.unwrapped.world.levels), 200))
        policies = {"random": at_random(env, seed)}
        training = TRAINING_FILE if name != "Microban" else LEVEL_FILES[name]
        ppo = trained_ppo(
            lambda file=training: gym.make(SOKOBAN, levels=Path(folder, file)),
            run["results"]["seconds"],
            seed,
        )
        policies["ppo"] = sampling(ppo)
        solved = {
            f"{who}_solved": sum(
                bool(episode(env, policy, options={"level": n})[1]) for n in levels
            )
            for who, policy in policies.items()
        }
        steps = {"levels": len(levels), "ppo_env_steps": ppo.num_timesteps}
        record("rules-sokoban-controls", name, seed, **solved, **steps)


def breadth_first(level):
    """The number of positions that a plain search with the true rules makes before it wins."""
    width = level.walls.shape[1]
    walls, targets, boxes = (frozenset(np.flatnonzero(each).tolist()) for each in level[:3])
    waiting = [(level.agent[0] * width + level.agent[1], boxes)]
    seen = set(waiting)
    for agent, boxes in waiting:
        for stride in (-width, width, -1, 1):
            ahead, beyond, moved = agent + stride, agent + 2 * stride, boxes
            if ahead in walls or (ahead in boxes and (beyond in walls or beyond in boxes)):
                continue
            if ahead in boxes:
                moved = boxes - {ahead} | {beyond}
            if moved == targets:
                return len(seen)
            if (ahead, moved) not in seen:
                seen.add((ahead, moved))
                waiting.append((ahead, moved))
    return len(seen)


def search(folder):
    model, _ = explored(gym.make(SOKOBAN, levels=Path(folder, TRAINING_FILE)), 0)
    env, _ = levels_of(folder, "Boxoban hard")
    best_first = BestFirst(model.rulebook)

    def by_learned_rules(level):
        belief = model.believe(env.reset(options={"level": level})[0])
        return best_first.route(belief, Task(), GridConfig.search_limit).nodes

    searches = {
        "best first, learned rules": by_learned_rules,
        "breadth first, true rules": lambda level: breadth_first(env.unwrapped.world.levels[level]),
    }
    for name, states_in in searches.items():
        start = time.process_time()
        states = sum(map(states_in, range(30)))
        seconds = time.process_time() - start
        speed = {"states_a_second": states / seconds, "seconds_a_level": seconds / 30}
        record("rules-search", name, 0, states_a_level=states / 30, **speed)


def room(name):
    from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

    return ImgObsWrapper(RGBImgObsWrapper(gym.make(f"MiniGrid-{name}-v0")))


def minigrid():
    for seed, (small, large) in itertools.product(SEEDS, ROOMS.items()):
        if not is_recorded("rules-minigrid", large[-1], seed):
            model, found = explored([room(name) for name in small], seed)
            for name in large:
                score = evaluate(GridPlanner(model), room(name), ROOM_EPISODES, seed)
                record("rules-minigrid", name, seed, **found, **score._asdict())


def minigrid_controls():
    """PPO's network takes one size of image, so it trains in the very task that it is tested in."""
    for run in recorded("rules-minigrid"):
        name, seed = run["arm"], run["seed"]
        if is_recorded("rules-minigrid-controls", name, seed):
            continue
        env = room(name)
        ppo = trained_ppo(lambda name=name: room(name), run["results"]["seconds"], seed)
        seeds = range(1000 * seed, 1000 * seed + CONTROL_EPISODES)
        successes = {
            f"{who}_success": np.mean([episode(env, policy, seed=each)[1] for each in seeds])
            for who, policy in (("random", at_random(env, seed)), ("ppo", sampling(ppo)))
        }
        record("rules-minigrid-controls", name, seed, **successes, ppo_env_steps=ppo.num_timesteps)


def games():
    """PPO trains at the size of the test, in frames that are enlarged to suit its network."""
    for name, seed in itertools.product(GAMES, SEEDS):
        if is_recorded("rules-games", name, seed):
            continue
        game = getattr(small_games, name)

        def enlarged(game=game):
            return gym.wrappers.ResizeObservation(game(GAME_SIDE), (48, 48))

        model, found = explored(game(), seed)
        planner = GridPlanner(model)
        ppo = trained_ppo(enlarged, found["seconds"], seed)
        env = game(GAME_SIDE)
        returns = {"best": [], "planner": [], "random": [], "ppo": []}
        for level in range(1000, 1000 + GAME_LEVELS):
            env.reset(seed=level)
            if (best := env.best_return()) > 0:
                returns["best"].append(best)
                returns["planner"].append(episode(env, planner.act, seed=level)[0])
                returns["random"].append(episode(env, at_random(env, level), seed=level)[0])
                returns["ppo"].append(episode(enlarged(), sampling(ppo), seed=level)[0])
        means = {f"{who}_return": np.mean(each) for who, each in returns.items()}
        record("rules-games", name, seed, **found, levels=len(returns["best"]), **means)


def unfit():
    import envpool

    def taxi(seed):
        return gym.wrappers.AddRenderObservation(gym.make("Taxi-v4", render_mode="rgb_array"))

    def miner(seed):
        return envpool.make_gymnasium("MinerEasy-v0", num_envs=50, seed=seed, num_threads=1)

    for make_env, seed in itertools.product((miner, taxi), SEEDS):
        name = make_env.__name__.title()
        if is_recorded("rules-unfit", name, seed):
            continue
        start = time.process_time()
        results = {"model_ok": 0.0}
        try:
            model = explore_grid(make_env(1000 * seed), UNFIT_STEPS[name], seed)
        except NoGridError as error:
            print(error)
        else:
            print(model.diagnosis)
            results = {"model_ok": float(model.diagnosis.ok), "cell": model.cell}
            if model.rulebook.has_reward and name != "Taxi":  # planning by its rules is too slow
                planner = GridPlanner(model, search_limit=10_000)
                results["planner_return"] = evaluate(planner, make_env(10**6), 10).mean_return
        results["random_return"] = evaluate("random", make_env(10**6), 10, seed).mean_return
        record("rules-unfit", name, seed, **results, seconds=time.process_time() - start)


STAGES = (sokoban, sokoban_controls, search, minigrid, minigrid_controls, games, unfit)

if __name__ == "__main__":
    by_name = {each.__name__.replace("_", "-"): each for each in STAGES}
    stage = by_name.get("".join(sys.argv[1:2]))
    if stage is None or stage.__code__.co_argcount != len(sys.argv) - 2:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # whatever goes wrong counts as a failure anyway
    stage(*sys.argv[2:])
