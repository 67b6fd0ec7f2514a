"""The method "things" under the rules of Atari 100k.

    python benchmarks/atari.py games      # all 26 games, with pictures of the play in runs/atari
    python benchmarks/atari.py seeds      # two further seeds of Asterix, Assault and Road Runner
    python benchmarks/atari.py lookahead  # the 13 tuning games of `games`, with and without it
    python benchmarks/atari.py cost       # the whole command beside Stable-Baselines3's DQN

A game and a seed after the stage's name choose one run of it. It needs the benchmarks extra.
Delete a stage's file in benchmarks/results to run it anew.
"""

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
from make_tables import TUNED_ON
from recording import RESULTS, record_stage
from rule_lookahead import RuleLookahead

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
GAMES = list(PUBLISHED["random_and_human"])
ALL_STEPS = 100_000
RANDOM_STEPS = 5000
FRESH_STEPS = 1000
ENVS = 8
EPISODES = 10
EPISODES_OF_THE_BENCHMARK = 30
LOOKAHEAD_EPISODES = 3
TEST_ENVS = 5
EPSILON = 0.001  # the benchmark's usual chance of a random action in the test games
STICKY = 0.25  # the chance that an action is repeated, as in the v5 games
AGENTS = Path("runs") / "atari"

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


def for_things(game, stickiness=0.0):
    return gym.wrappers.FrameStackObservation(AtariFrames(console(game, stickiness)), 2)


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


def lookahead(game, seed):
    """One step of equation 9, through the networks Tc and Tu or through learned object rules."""
    agent = load_agent(AGENTS / f"{game}-{seed}")
    env = for_things(game)
    policies = {
        "none": agent,
        "networks": LatentPlanner(agent, 1),
        "rules": RuleLookahead(agent, collect(env, RANDOM_STEPS, seed, policy=exploring(agent))),
    }
    scores = {
        name: evaluate(policy, env, LOOKAHEAD_EPISODES, epsilon=EPSILON).mean_return
        for name, policy in policies.items()
    }
    return {f"{name}_return": score for name, score in scores.items()}


def exploring(agent):
    rng = np.random.default_rng(0)
    return lambda frame: (
        int(rng.integers(agent.spaces.actions)) if rng.random() < 0.3 else agent.act(frame)
    )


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


STAGES = {
    "games": (games, GAMES, [0]),
    "seeds": (games, ["Asterix", "Assault", "RoadRunner"], [1, 2]),
    "lookahead": (lookahead, TUNED_ON, [0]),
    "cost": (cost, ["Pong"], [0]),
}

if __name__ == "__main__":
    if len(sys.argv) not in (2, 4) or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # the verdicts are recorded instead
    record_stage("things", STAGES, *sys.argv[1:])
