"""What can be done with a learned model of the 8×8 random maze. Three seeds each.

    python benchmarks/imagining.py decoder   # are decoded frames right in held-out mazes?
    python benchmarks/imagining.py goals     # the search in zc to goal frames
    python benchmarks/imagining.py ppo       # PPO in the imagined env, and in the real one

Delete a stage's file in benchmarks/results to run it anew.
"""

import copy
import functools
import sys
import warnings

import gymnasium as gym
import numpy as np
import torch
from against_sb3 import FASTEST, PPO_BASE, TILES
from recording import is_recorded, record
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from ucf_agents import (
    DDQN,
    LatentPlanner,
    UnreachableWarning,
    collect,
    evaluate,
    imagined_env,
    load_agent,
    pretrain,
)
from ucf_envs import HELD_OUT_LEVEL
from ucf_envs.worlds.maze_generation import UNREACHABLE, distances

MAZE = "UCF/RandomMaze-v0"
SEEDS = range(3)
MAZES = 500
STEP_LIMIT = 50
PPO_STEPS = 100_000


@functools.cache
def random_play(seed):
    return collect(gym.make_vec(MAZE, 32, random_start=True), 20_000, seed)


def held_out(count):
    world = gym.make(MAZE, start_level=HELD_OUT_LEVEL, random_start=True).unwrapped.world
    return world, world.start(world.derived_seeds(np.zeros(1, np.uint64), count)[0])


def decoding_scores(representation):
    """Each decoded tile counts as the true tile that it is nearest to."""
    world, states = held_out(MAZES)
    frames = world.draw(states)

    def tiles_of(images):
        return np.asarray(images, float).reshape(-1, 8, 6, 8, 6).swapaxes(2, 3).reshape(-1, 36)

    looks, truth = np.unique(tiles_of(frames), axis=0, return_inverse=True)
    decoded = tiles_of(representation.decode(representation.encode(frames)))
    read = np.square(decoded[:, None] - looks).sum(axis=2).argmin(axis=1).reshape(-1, 8, 8)
    truth = truth.reshape(-1, 8, 8)
    wall = truth[0, 0, 0]
    agent = truth[0, *states["agent"][0]]
    return {
        "agent_in_its_cell": ((read == agent) == (truth == agent)).all(axis=(1, 2)).mean(),
        "inner_walls_right": ((read == wall) == (truth == wall))[:, 1:-1, 1:-1].mean(),
    }


def decoder():
    for seed in SEEDS:
        if not is_recorded("decoder", "ucf", seed):
            scores = {}
            for prefix, updates in (("", None), ("untrained_", 0)):
                representation = pretrain(random_play(seed), seed=seed, steps=updates)
                representation.fit_decoder(random_play(seed), seed=seed)
                found = decoding_scores(representation)
                scores |= {prefix + name: value for name, value in found.items()}
            record("decoder", "ucf", seed, **scores)


def goal_tasks():
    """Mazes with a goal cell, and a cell to avoid that lies on a shortest path if one can."""
    world, states = held_out(MAZES)
    rng = np.random.default_rng(0)
    goals, avoided = states.copy(), states.copy()
    for row, state in enumerate(states):
        walls = state["walls"].copy()
        walls[*state["key"]] = 1  # it would end the episode
        from_start = distances(walls[None], state["agent"][None])[0]
        goal = rng.choice(
            np.argwhere((from_start > 0) & (from_start < UNREACHABLE)).tolist() or [state["key"]]
        )
        detours = from_start + distances(walls[None], goal[None])[0]
        goals[row]["agent"], avoided[row]["agent"] = goal, state["key"]
        for cell in sorted(
            np.argwhere(from_start < UNREACHABLE).tolist(), key=lambda c: detours[*c]
        ):
            closed = walls.copy()
            closed[*cell] = 1
            is_open = distances(closed[None], state["agent"][None])[0][*goal] < UNREACHABLE
            if is_open and cell not in (state["agent"].tolist(), goal.tolist()):
                avoided[row]["agent"] = cell
                break
    return world, states, goals, avoided


def played(choose, world, states, goals, avoided):
    states, running = states.copy(), np.arange(len(states))
    has_arrived, has_entered = np.zeros((2, len(states)), bool)
    for _ in range(STEP_LIMIT):
        _, ended = world.step(states, running, choose(world.draw(states[running]), running))
        has_arrived[running] = (states["agent"] == goals["agent"])[running].all(axis=1)
        is_there = (states["agent"] == avoided["agent"]).all(axis=1) & ~has_arrived
        has_entered[running] |= is_there[running]
        if not len(running := running[~(has_arrived[running] | ended)]):
            break
    return {"success": has_arrived.mean(), "entered_that_cell": has_entered.mean()}


def goals():
    tasks = goal_tasks()
    goal_frames, avoided_frames = (tasks[0].draw(each) for each in tasks[2:])
    for seed in SEEDS:
        if is_recorded("latent-goals", "random play", seed):
            continue
        agent = DDQN(pretrain(random_play(seed), seed=seed), gym.make(MAZE).action_space)
        act = LatentPlanner(agent).act
        rng = np.random.default_rng(seed)
        policies = {
            "to the goal": lambda frames, rows, act=act: act(frames, goal=goal_frames[rows]),
            "avoiding a cell": lambda frames, rows, act=act: act(
                frames, goal=goal_frames[rows], avoid=avoided_frames[rows, None]
            ),
            "random play": lambda frames, rows, rng=rng: rng.integers(4, size=len(rows)),
        }
        for name, policy in policies.items():
            record("latent-goals", name, seed, **played(policy, *tasks))


def ppo():
    """The dream's starts are those of 2,000 real mazes, each of which was played for one step."""
    for seed in SEEDS:
        if is_recorded("imagined-ppo", "real", seed):
            continue
        agent = load_agent("random-maze", "cpu")
        agent.representation.fit_decoder(random_play(seed), seed=seed)
        starts = collect(gym.make_vec(MAZE, 2000), 2000, seed)
        dream = imagined_env(agent, starts, max_episode_steps=STEP_LIMIT)
        makers = {
            "imagined": lambda dream=dream: copy.deepcopy(dream),
            "real": lambda: gym.make(MAZE),
        }
        for name, make_env in makers.items():
            settings = (
                PPO_BASE | TILES | {"learning_rate": lambda left: FASTEST["learning_rate"] * left}
            )
            learner = PPO(
                "CnnPolicy", DummyVecEnv([make_env] * 32), seed=seed, device="cpu", **settings
            )
            before = evaluate(learner, MAZE).success
            success = evaluate(learner.learn(PPO_STEPS), MAZE).success
            record("imagined-ppo", name, seed, success=success, untrained_success=before)


if __name__ == "__main__":
    stages = {each.__name__: each for each in (decoder, goals, ppo)}
    if len(sys.argv) != 2 or sys.argv[1] not in stages:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UnreachableWarning)  # it counts as a failure anyway
    stages[sys.argv[1]]()
