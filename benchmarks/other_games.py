"""The default settings in Atari and MiniGrid, with nothing told to them.

    python benchmarks/other_games.py player    # how well zc finds the player, and the verdict on it
    python benchmarks/other_games.py atari     # the same beside a rival and a ceiling
    python benchmarks/other_games.py minigrid

It needs the benchmarks extra. Delete a stage's file in benchmarks/results to run it anew.
"""

import itertools
import sys
import time
import warnings

import ale_py
import gymnasium as gym
import numpy as np
import torch
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper
from recording import RESULTS, is_recorded, record, verdict_of
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ucf_agents import DDQN, LatentPlanner, analysis, evaluate, pretrain

SEEDS, STEPS, FRESH_STEPS, FRESH_SEED = range(3), 10_000, 3000, 1000
IMAGES = RESULTS.parent.parent / "docs" / "images"
# The player's place in RAM, from AtariARI (Anand et al. 2019).
RAM = {
    "Pong": [51],
    "Boxing": [32, 34],
    "Freeway": [14],
    "Breakout": [72],
    "Seaquest": [70, 97],
    "MsPacman": [10, 16],
    "SpaceInvaders": [28],
    "Berzerk": [19, 11],
}
PICTURED = {"Boxing": "boxing.png"}
RIVAL = {"stem": "foreground", "controllable_size": 4, "updates": 1500}


def game(name, stacked=False):
    env = gym.wrappers.AtariPreprocessing(gym.make(f"ALE/{name}-v5", frameskip=1))
    return gym.wrappers.FrameStackObservation(env, 4) if stacked else env


def room(name):
    return ImgObsWrapper(RGBImgObsWrapper(gym.make(f"MiniGrid-{name}-v0")))


def r2_by_axis(representation, probe):
    zc = representation.encode(probe.frames).controllable
    return [analysis.position_r2(zc, axis) for axis in probe.factors["controllable"].T]


def trained_on_labels(probe, seed):
    """The default encoder on the default schedule, with a linear map from zc to the true place."""
    representation = pretrain(probe.data, seed=seed, steps=0).requires_grad_(True)
    truth = torch.tensor(probe.factors["controllable"], dtype=torch.float32).to(
        representation.device
    )
    truth, updates = (truth - truth.mean(dim=0)) / truth.std(dim=0), RIVAL["updates"]
    torch.manual_seed(seed)
    readout = torch.nn.Linear(representation.sizes.controllable, truth.shape[1]).to(truth.device)
    groups = [{"params": representation.parameters()}, {"params": readout.parameters(), "lr": 0.03}]
    optimiser = torch.optim.Adam(groups, representation.config.encoder_lr)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min(1, 2 - 2 * at / updates))
    for rows in torch.randint(len(truth), (updates, 32)):
        guesses = readout(representation(probe.frames[rows]).controllable)
        optimiser.zero_grad()
        (guesses - truth[rows]).square().mean().backward()
        optimiser.step()
        rates.step()
    return representation


def learned_and_measured(name, env, truth, seed):
    seen = analysis.probe(env, STEPS, seed, truth)
    fresh = analysis.probe(env, FRESH_STEPS, FRESH_SEED + seed, truth)
    start = time.process_time()
    representation = pretrain(seen.data, seed=seed)
    found = {
        "cpu_seconds": time.process_time() - start,
        "restarts": representation.diagnosis.restarts,
    }
    if seed == 0 and name in PICTURED:
        frames = fresh.frames[150 :: FRESH_STEPS // 6]
        analysis.plot_attention(representation, frames).savefig(IMAGES / PICTURED[name])
    return representation, seen, fresh, found


def atari():
    arms = {name: (name, False) for name in RAM} | {"Boxing, 4 frames": ("Boxing", True)}
    for seed, (arm, (name, stacked)) in itertools.product(SEEDS, arms.items()):
        if is_recorded("atari", arm, seed):
            continue

        def truth(env, _, name=name):
            return {"controllable": env.unwrapped.ale.getRAM()[RAM[name]]}

        ours, seen, fresh, found = learned_and_measured(arm, game(name, stacked), truth, seed)
        compared = {
            "": ours,
            "untrained_": pretrain(seen.data, seed=seed, steps=0),
            "rival_": pretrain(seen.data, "multistep-inverse", seed, config=RIVAL),
            "ceiling_": trained_on_labels(seen, seed),
        }
        for prefix, each in compared.items():
            found[f"{prefix}r2"] = float(np.mean(r2_by_axis(each, fresh)))
            if each.diagnosis:
                found[f"{prefix}latent_ok"] = int(each.diagnosis.ok)
        record("atari", arm, seed, **found, **ours.diagnosis.scores)


def player(seed=3):
    def in_ram(name):
        return lambda env, _: {"controllable": env.unwrapped.ale.getRAM()[RAM[name]]}

    def in_room(env, _):
        return {"controllable": env.unwrapped.agent_pos}

    for name in ("Pong", "Seaquest", "MsPacman", "Freeway", "Breakout", "DoorKey-5x5", "Berzerk"):
        if is_recorded("player", name, seed):
            continue
        env, truth = (game(name), in_ram(name)) if name in RAM else (room(name), in_room)
        ours, seen, fresh, found = learned_and_measured(name, env, truth, seed)
        for prefix, each in (("", ours), ("untrained_", pretrain(seen.data, seed=seed, steps=0))):
            found[f"{prefix}position_r2"] = float(np.mean(r2_by_axis(each, fresh)))
        record("player", name, seed, **found, **verdict_of(ours.diagnosis))


def minigrid():
    def truth(env, _):
        return {"controllable": env.unwrapped.agent_pos}

    def heading(env, _):
        return {"controllable": env.unwrapped.agent_dir}

    for seed, name in itertools.product(SEEDS, ("FourRooms", "DoorKey-5x5")):
        if is_recorded("minigrid", name, seed):
            continue
        ours, seen, fresh, found = learned_and_measured(name, room(name), truth, seed)
        facing = analysis.probe(room(name), FRESH_STEPS, FRESH_SEED + seed, heading)
        headings = facing.factors["controllable"][:, 0]
        for prefix, each in {
            "": ours,
            "untrained_": pretrain(seen.data, seed=seed, steps=0),
        }.items():
            found[f"{prefix}x_r2"], found[f"{prefix}y_r2"] = r2_by_axis(each, fresh)
            pose = each.encode(facing.frames).controllable[:, 2:].cpu()
            reader = LinearDiscriminantAnalysis().fit(pose, headings)
            found[f"{prefix}heading_accuracy"] = reader.score(pose, headings)
        found["latent_ok"] = int(ours.diagnosis.ok)
        if name.startswith("DoorKey"):
            found |= played(ours, seen.data, name, seed)
        record("minigrid", name, seed, **found)


def played(representation, data, name, seed):
    envs = gym.vector.SyncVectorEnv([lambda: room(name)] * 16)
    agent = DDQN(representation, envs.single_action_space, seed, config={"steps": 40_000})
    agent.remember(data)
    agent.learn(envs)
    policies = {"": agent, "planner_": LatentPlanner(agent, 3), "random_": "random"}
    found = {f"{k}success": evaluate(each, envs, 100).success for k, each in policies.items()}
    return found | {"planner_warns": int(not agent.diagnosis.ok)}


STAGES = {each.__name__: each for each in (player, atari, minigrid)}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    gym.register_envs(ale_py)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # the verdicts are recorded instead
    STAGES[sys.argv[1]]()
