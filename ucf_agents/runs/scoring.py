"""The numbers and the picture that a run reports."""

import contextlib
import math
import time

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.evaluation import Episode, evaluate, has_solver
from ucf_agents.analysis import forests
from ucf_agents.analysis.attention import plot_attention
from ucf_agents.analysis.panels import plot_latent
from ucf_agents.analysis.probes import Probe, probe
from ucf_agents.analysis.scores import measure
from ucf_agents.core.profiles import profile_of
from ucf_agents.data.rollout import Rollout
from ucf_agents.planning.grid.planner import GridPlanner
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation, diagnose
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.envs import collect_for, evaluation_envs, single_env

DEPTHS = (0, 1, 3, 5, 9)

_TIMED_DECISIONS = 100
_FRESH_STEPS, _SAMPLED_STEPS, _SAMPLED_FRAMES = 2000, 300, 6


def policy_scores(agent: DDQN, config: RunConfig, episodes: int) -> dict[str, float]:
    scores = _scores("", agent, config, episodes)
    if config.depth and not agent.config.end_to_end:
        scores |= _scores("planner_", LatentPlanner(agent, config.depth), config, episodes)
    return scores


def diagnosed(representation: Representation, config: RunConfig) -> Representation:
    """A representation that came with no verdict gets one from fresh random play."""
    if representation.diagnosis is None:
        data = collect_for(config, _FRESH_STEPS, config.seed + 1)
        representation.diagnosis = diagnose(representation, data)
    return representation


def final_scores(
    representation: Representation, agent: DDQN | None, config: RunConfig
) -> dict[str, float]:
    """The verdict on the latent, its measures beside an untrained encoder's, and then the play."""
    verdict = diagnosed(representation, config).diagnosis
    assert verdict
    scores = {"latent_ok": float(verdict.ok), "restarts": float(verdict.restarts)}
    scores |= _latent_scores(representation, config)
    if agent is None:
        return scores
    if agent.diagnosis:
        scores |= {"planner_ok": float(agent.diagnosis.ok), **agent.diagnosis.scores}
    scores |= policy_scores(agent, config, config.episodes)
    scores |= _baseline_scores(config)
    if "success" not in scores or "random_success" not in scores:  # some policy scored on the way
        scores = {name: value for name, value in scores.items() if not name.endswith("success")}
    for depth in DEPTHS if "depths" in config.extra_measures else ():
        planner = LatentPlanner(agent, depth)
        scores |= _scores(f"depth_{depth}_", planner, config, config.episodes)
        scores[f"depth_{depth}_milliseconds"] = _milliseconds_per_decision(planner, config)
    return scores


def grid_scores(planner: GridPlanner, config: RunConfig) -> dict[str, float]:
    model = planner.model
    scores = {
        "model_ok": float(model.diagnosis.ok),
        "cell": model.cell,
        "poses": float(model.poses),
    }
    if not model.rules.has_reward:
        return scores | model.diagnosis.scores
    played = _scores("planner_", planner, config, config.episodes)
    return scores | model.diagnosis.scores | played | _baseline_scores(config)


def probe_for(representation: Representation, config: RunConfig) -> Probe:
    if survey := profile_of(representation.env_id).hook("survey"):
        return survey(representation, config.evaluation_options)
    if env := single_env(config):
        with contextlib.closing(env):
            return probe(env, _FRESH_STEPS, config.seed + 1)
    data = collect_for(config, _FRESH_STEPS, config.seed + 1)
    return Probe(data.frames, {}, data)


def figures(representation: Representation, config: RunConfig) -> dict[str, Figure]:
    """The pictures of a latent, by the names of their files."""
    found = {"attention.png": plot_attention(representation, sample_frames(config))}
    draw = profile_of(representation.env_id).hook("overview")
    if draw and (figure := draw(representation, **config.evaluation_options)):
        found["latent.png"] = figure
    elif env := single_env(config):
        with contextlib.closing(env):
            env.reset(seed=0)
            found["latent.png"] = plot_latent(representation, env)
    return found


def sample_frames(config: RunConfig) -> np.ndarray:
    """A few frames from along some random play."""
    frames = collect_for(config.changed({"num_envs": 1}), _SAMPLED_STEPS, config.seed + 1).frames
    return frames[1 : _SAMPLED_STEPS : _SAMPLED_STEPS // _SAMPLED_FRAMES]


def _latent_scores(trained: Representation, config: RunConfig) -> dict[str, float]:
    truth = probe_for(trained, config)
    scores: dict[str, float] = {}
    blank = Representation(
        trained.method, trained.config, trained.env_id, trained.spaces, config.seed
    )
    for prefix, representation in (("", trained), ("untrained_", blank.to(trained.device))):
        found = measure(representation, truth)
        if "forests" in config.extra_measures:
            data = collect_for(config, max(forests.SIZES), config.seed + 1)
            by_forest = forests.forest_scores(representation, data).items()
            found |= {f"forest_{size}_depth_{depth}": each for (size, depth), each in by_forest}
        scores |= {prefix + name: value for name, value in found.items()}
    return scores


def _baseline_scores(config: RunConfig) -> dict[str, float]:
    with evaluation_envs(config, 1) as envs:
        can_solve = has_solver(envs)
    scores = _scores("random_", "random", config, config.episodes)
    return scores | (_scores("optimal_", "optimal", config, config.episodes) if can_solve else {})


def _scores(prefix: str, policy: object, config: RunConfig, episodes: int) -> dict[str, float]:
    def returns_enough(episode: Episode) -> bool:
        return episode.total_reward >= (config.success_return or 0)

    success = None if config.success_return is None else returns_enough
    with evaluation_envs(config, episodes) as envs:
        score = evaluate(policy, envs, episodes, success=success)
        scores = {f"{prefix}success": score.success, f"{prefix}return": score.mean_return}
        if config.test_epsilon and policy != "random":
            noisy = evaluate(policy, envs, episodes, epsilon=config.test_epsilon)
            scores[f"{prefix}epsilon_return"] = noisy.mean_return
    return {name: value for name, value in scores.items() if not math.isnan(value)}


def _milliseconds_per_decision(planner: LatentPlanner, config: RunConfig) -> float:
    with evaluation_envs(config, _TIMED_DECISIONS) as envs:
        observations = Rollout(envs, seed=0).observations
    start = time.perf_counter()
    for observation in observations:
        planner.act(observation)
    return 1000 * (time.perf_counter() - start) / len(observations)
