"""Measuring a latent, and an agent on it, in the env of a run."""

import time
from collections.abc import Callable

import numpy as np

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.evaluation import batch_for
from ucf_agents.agents.sac import SAC
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import Transitions
from ucf_agents.inspection.factors import factor_table
from ucf_agents.inspection.forests import SIZES, forest_scores
from ucf_agents.inspection.probes import Probe, probe_in
from ucf_agents.inspection.scores import factor_scores
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation, diagnose
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.playing import baseline_scores, collect_for, play_scores

DEPTHS = (0, 1, 3, 5, 9)
FRESH_STEPS = 2000

_TIMED_DECISIONS = 100


def probe_for(representation: Representation, config: RunConfig) -> Probe:
    return probe_in(config.test_env_config, representation, config.seed + 1)


def latent_scores(
    trained: Representation, config: RunConfig, random_play: Callable[[], Transitions]
) -> dict[str, float]:
    """Its measures, beside those of an untrained encoder."""
    truth = probe_for(trained, config)
    blank = trained.untrained_twin(config.seed)
    scores: dict[str, float] = {}
    if truth.data:  # an env without a survey may have no factors, and so no other control
        control = diagnose(blank, random_play()).scores
        scores |= {f"untrained_{name}": value for name, value in control.items()}
    for prefix, representation in (("", trained), ("untrained_", blank)):
        found = factor_scores(representation, truth)
        if "forests" in config.extra_measures:
            data = collect_for(config, max(SIZES), config.seed + 1)
            for (size, depth), each in forest_scores(representation, data).items():
                found[f"forest_{size}_depth_{depth}"] = each
        scores |= {prefix + name: value for name, value in found.items()}
    if truth.data and any(np.ptp(each, axis=0).any() for each in truth.factors.values()):
        scores |= factor_table(trained, truth).scores()
    weights = sum(each.numel() for each in trained.encoder.parameters())
    return scores | {"encoder_weights": float(weights)}


def agent_scores(agent: DDQN | SAC, config: RunConfig, progress: bool) -> dict[str, float]:
    """Its play, beside the baselines'."""
    scores = policy_scores(agent, config, progress) | baseline_scores(config, progress)
    for depth in DEPTHS if "depths" in config.extra_measures else ():
        planner = LatentPlanner(agent, depth)  # type: ignore[arg-type]
        scores |= play_scores(f"depth_{depth}_", planner, config, progress)
        scores[f"depth_{depth}_milliseconds"] = _milliseconds_per_decision(planner, config)
    return scores


def policy_scores(agent: DDQN | SAC, config: RunConfig, progress: bool) -> dict[str, float]:
    scores = play_scores("", agent, config, progress)
    if config.depth and isinstance(agent, DDQN) and not agent.config.end_to_end:
        scores |= play_scores("planner_", LatentPlanner(agent, config.depth), config, progress)
    return scores


def _milliseconds_per_decision(planner: LatentPlanner, config: RunConfig) -> float:
    with batch_for(config.test_env_config, _TIMED_DECISIONS) as envs:
        observations = Rollout(envs, seed=0).observations
    start = time.perf_counter()
    for observation in observations:
        planner.act(observation)
    return 1000 * (time.perf_counter() - start) / len(observations)
