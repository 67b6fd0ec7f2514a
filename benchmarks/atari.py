"""The method "things" under the rules of Atari 100k.

    python benchmarks/atari.py games      # all 26 games, with pictures of the play in runs/atari
    python benchmarks/atari.py player     # two further seeds of each game's pretraining
    python benchmarks/atari.py pong       # twelve further seeds of Pong, which varies most
    python benchmarks/atari.py minatar    # MinAtar's five games, with the same settings
    python benchmarks/atari.py planning   # six agents of `games` with lookahead
    python benchmarks/atari.py places     # whether zu holds the ball's or the rival's place
    python benchmarks/atari.py cost       # the whole command beside Stable-Baselines3's DQN
    python benchmarks/atari.py parts      # seeing and updating beside the emulator

A game and a seed after the stage's name choose one run of it. It needs the benchmarks extra.
Delete a stage's file in benchmarks/results to run it anew.
"""

import itertools
import json
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from recording import RESULTS, is_recorded, record, timed_python
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from ucf_agents import (
    DDQN,
    AtariFrames,
    LatentPlanner,
    analysis,
    collect,
    evaluate,
    load_agent,
    pretrain,
)

PUBLISHED = json.loads((RESULTS / "atari-published.json").read_text(encoding="utf-8"))
SIX = ("Pong", "Boxing", "Breakout", "Freeway", "Seaquest", "MsPacman")
GAMES = list(PUBLISHED["random_and_human"])
ALL_STEPS = 100_000
RANDOM_STEPS = 5000
FRESH_STEPS = 1000
ENVS = 8
EPISODES = 10
EPISODES_OF_THE_BENCHMARK = 30
TEST_ENVS = 5
EPSILON = 0.001  # the benchmark's usual chance of a random action in the test games
STICKY = 0.25  # the chance that an action is repeated, as in the v5 games
AGENTS = Path("runs") / "atari"

# The addresses in RAM are those of AtariARI (Anand et al. 2019).
PLACES_IN_RAM = {"Pong": {"ball": [49, 54], "rival": [50]}, "Boxing": {"rival": [33, 35]}}
PROBED_STEPS = 6000

# The Atari settings of RL Baselines3 Zoo, with a shorter warm-up and longer returns for the budget.
THEIR_AGENT = {
    "n_steps": 10,
    "buffer_size": ALL_STEPS,
    "learning_starts": 10_000,
    "target_update_interval": 1000,
    "exploration_fraction": 0.2,
    "exploration_final_eps": 0.01,
}


def console(game, stickiness=0.0):
    options = {"frameskip": 1, "obs_type": "grayscale", "repeat_action_probability": stickiness}
    return gym.make(f"ale_py:ALE/{game}-v5", **options)


def for_things(game):
    return gym.wrappers.FrameStackObservation(AtariFrames(console(game)), 2)


def batch_of(game, count):
    return gym.vector.SyncVectorEnv([lambda: for_things(game)] * count)


def small_frames(game, stickiness=0.0):
    return gym.wrappers.AtariPreprocessing(console(game, stickiness))


def trained(game, seed):
    """The steps of `ucf train --method things`, without its measures, curve and pictures."""
    envs = batch_of(game, ENVS)
    data = collect(envs, RANDOM_STEPS, seed)
    agent = DDQN(pretrain(data, "things", seed), envs.single_action_space, seed)
    agent.remember(data)
    agent.learn(envs)
    assert len(data) + agent.env_steps == ALL_STEPS
    return agent


def seeing(representation, game, seed, policy=None):
    """Whether the box is on the player is for a reader of the picture to say."""
    play = collect(for_things(game), FRESH_STEPS, 1000 + seed, policy=policy)
    fresh = play.frames[FRESH_STEPS // 10 :]
    AGENTS.mkdir(parents=True, exist_ok=True)
    picture = analysis.plot_things(representation, fresh[:: len(fresh) // 6 + 1])
    picture.savefig(AGENTS / f"{game}-{seed}.png")
    diagnosis = representation.diagnosis
    return {
        "seen": representation.encode(fresh).controllable[:, -1].mean().item(),
        "scrolls": int(representation.model.follows_scroll()),
        "latent_ok": int(diagnosis.ok),
        "problems": list(diagnosis.problems),
    }


def games(game, seed):
    agent = trained(game, seed)
    agent.save(AGENTS / f"{game}-{seed}")
    score = evaluate(agent, batch_of(game, TEST_ENVS), EPISODES_OF_THE_BENCHMARK, epsilon=EPSILON)
    seen = seeing(agent.representation, game, seed, agent)
    return {"return": score.mean_return} | seen


def player(game, seed):
    representation = pretrain(collect(batch_of(game, ENVS), RANDOM_STEPS, seed), "things", seed)
    return seeing(representation, game, seed)


def pong(game, seed):
    score = evaluate(trained(game, seed), batch_of(game, TEST_ENVS), EPISODES, epsilon=EPSILON)
    return {"return": score.mean_return}


def minatar(game, seed):
    folder = AGENTS / f"MinAtar-{game}-{seed}"
    command = ["-m", "ucf_agents", "train", "--env", f"MinAtar/{game}-v1", "--method", "things"]
    command += ["--seed", seed, "--episodes", 30, "--out", folder.resolve(), "--overwrite"]
    timed_python(*command)
    return json.loads((folder / "results.json").read_text())


def planning(game, seed):
    agent = load_agent(AGENTS / f"{game}-{seed}")
    env = for_things(game)
    found = {"planner_ok": int(agent.diagnosis.ok)}
    for depth in (0, 1):
        policy = LatentPlanner(agent, depth) if depth else agent
        found[f"depth_{depth}_return"] = evaluate(policy, env, 2, epsilon=EPSILON).mean_return
    return found


def places(game, seed):
    def truth(env, _):
        return {"uncontrollable": env.unwrapped.ale.getRAM()}

    found = {}
    methods = (
        ("things", for_things, RANDOM_STEPS),
        ("tracked-inverse", small_frames, 2 * RANDOM_STEPS),
    )
    for method, make, steps in methods:
        representation = pretrain(collect(make(game), steps, seed), method, seed)
        fresh = analysis.probe(make(game), PROBED_STEPS, 1000 + seed, truth)
        zu = representation.encode(fresh.frames).uncontrollable.cpu().numpy()
        for name, addresses in PLACES_IN_RAM[game].items():
            true_places = fresh.factors["uncontrollable"][:, addresses]
            found[f"{method}_{name}_r2"] = held_out_r2(zu, true_places)
            if name == "ball":  # between points there is none, and RAM has 0 for its row
                in_play = true_places[:, 1] > 0
                found[f"{method}_in_play_r2"] = held_out_r2(zu[in_play], true_places[in_play])
    return found


def held_out_r2(zu, true_places):
    """Of a linear map that is fitted on the first half of the play, since zu has many values."""
    first_zu, second_zu = np.array_split(zu, 2)
    first_places, second_places = np.array_split(true_places, 2)
    return r2_score(second_places, Ridge().fit(first_zu, first_places).predict(second_zu))


def cost(game, seed):
    """Both run at the same time, on a core each, so that they meet the same machine."""
    folder = AGENTS / "command"
    command = [sys.executable, "-m", "ucf_agents", "train", "--env", f"ALE/{game}-v5"]
    command += ["--method", "things", "--seed", str(seed), "--device", "cpu", "--threads", "1"]
    with subprocess.Popen([*command, "--out", folder, "--overwrite"]) as ours:
        theirs = their_dqn(game, seed)
    assert ours.returncode == 0
    results = json.loads((folder / "results.json").read_text())
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = usage.ru_utime + usage.ru_stime
    return {
        "return": results["return"],
        "cpu_seconds": seconds,
        "peak_gigabytes": usage.ru_maxrss * 1024 / 1e9,
        "time_ratio": seconds / theirs["dqn_cpu_seconds"],
        **theirs,
    }


def their_dqn(game, seed):
    from stable_baselines3 import DQN

    env = gym.wrappers.FrameStackObservation(small_frames(game, STICKY), 4)
    start = time.process_time()
    model = DQN("CnnPolicy", env, seed=seed, device="cpu", **THEIR_AGENT).learn(ALL_STEPS)
    seconds = time.process_time() - start
    return {"dqn_cpu_seconds": seconds, "dqn_return": evaluate(model, env, EPISODES).mean_return}


def parts(game, seed):
    env = for_things(game)
    data = collect(env, RANDOM_STEPS, seed)
    agent = DDQN(pretrain(data, "things", seed), env.action_space, seed)
    agent.remember(data)
    bare = gym.make(f"ale_py:ALE/{game}-v5", obs_type="grayscale")
    bare.reset(seed=seed)
    batches = itertools.cycle(np.array_split(data.frames, len(data.frames) // ENVS))

    def step():
        if bare.step(bare.action_space.sample())[2]:
            bare.reset()

    emulator = milliseconds(step)
    seeing = milliseconds(lambda: agent.representation.encode(next(batches))) / ENVS
    update = milliseconds(agent.update)
    return {
        "emulator_milliseconds": emulator,
        "seeing_ratio": seeing / emulator,
        "update_ratio": update / emulator,
        "update_ratio_a_step": update / emulator / agent.config.steps_per_update,
    }


def milliseconds(call, times=500):
    call()
    start = time.process_time()
    for _ in range(times):
        call()
    return 1000 * (time.process_time() - start) / times


# A stage has a function, its arms and its seeds.
STAGES = {
    "games": (games, GAMES, [0]),
    "player": (player, GAMES, [1, 2]),
    "pong": (pong, ["Pong"], range(1, 13)),
    "minatar": (minatar, ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"], [0]),
    "planning": (planning, SIX, [0]),
    "places": (places, PLACES_IN_RAM, [0]),
    "cost": (cost, ["Pong"], [0]),
    "parts": (parts, ["Pong", "MsPacman"], [0]),
}

if __name__ == "__main__":
    if len(sys.argv) not in (2, 4) or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # the verdicts are recorded instead
    _, stage, *chosen = sys.argv
    measure, arms, seeds = STAGES[stage]
    runs = [(int(chosen[1]), chosen[0])] if chosen else itertools.product(seeds, arms)
    for seed, arm in runs:
        if not is_recorded(f"things-{stage}", arm, seed):
            record(f"things-{stage}", arm, seed, **measure(arm, seed))
