"""The numbers and the picture that a run reports."""

import contextlib
import time

from matplotlib.figure import Figure

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.evaluation import evaluate, has_solver
from ucf_agents.analysis import forests
from ucf_agents.analysis.panels import plot_latent
from ucf_agents.analysis.probes import Probe, probe
from ucf_agents.analysis.scores import measure
from ucf_agents.core.profiles import profile_of
from ucf_agents.data.envs import make_envs
from ucf_agents.data.rollout import Rollout
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation, diagnose
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.envs import collect_for, single_env

DEPTHS = (0, 1, 3, 5, 9)

_TIMED_DECISIONS = 100
_FRESH_STEPS = 2000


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
    scores |= policy_scores(agent, config, config.episodes)
    with contextlib.closing(make_envs(config.env, 1, config.evaluation_options)) as envs:
        baselines = ("random", "optimal") if has_solver(envs) else ("random",)
    for baseline in baselines:
        scores |= _scores(f"{baseline}_", baseline, config, config.episodes)
    for depth in DEPTHS if "depths" in config.extra_measures else ():
        planner = LatentPlanner(agent, depth)
        scores |= _scores(f"depth_{depth}_", planner, config, config.episodes)
        scores[f"depth_{depth}_milliseconds"] = _milliseconds_per_decision(planner, config)
    return scores


def probe_for(representation: Representation, config: RunConfig) -> Probe:
    if survey := profile_of(representation.env_id).hook("survey"):
        return survey(representation, config.evaluation_options)
    if env := single_env(config):
        with contextlib.closing(env):
            return probe(env, _FRESH_STEPS, config.seed + 1)
    data = collect_for(config, _FRESH_STEPS, config.seed + 1)
    return Probe(data.frames, {}, data)


def overview(representation: Representation, config: RunConfig) -> Figure | None:
    """The one picture that stands for a latent."""
    draw = profile_of(representation.env_id).hook("overview")
    if draw and (figure := draw(representation, **config.evaluation_options)):
        return figure
    if env := single_env(config):
        with contextlib.closing(env):
            env.reset(seed=0)
            return plot_latent(representation, env)
    return None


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


def _scores(prefix: str, policy: object, config: RunConfig, episodes: int) -> dict[str, float]:
    score = evaluate(policy, config.env, episodes, **config.evaluation_options)
    return {f"{prefix}success": score.success, f"{prefix}return": score.mean_return}


def _milliseconds_per_decision(planner: LatentPlanner, config: RunConfig) -> float:
    envs = make_envs(config.env, _TIMED_DECISIONS, config.evaluation_options)
    observations = Rollout(envs, seed=0).observations
    start = time.perf_counter()
    for observation in observations:
        planner.act(observation)
    return 1000 * (time.perf_counter() - start) / len(observations)
