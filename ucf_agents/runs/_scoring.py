"""The numbers that a run reports."""

import time

from ucf_agents.analysis._scores import measure
from ucf_agents.analysis._survey import survey_for
from ucf_agents.analysis._symmetry import forest_scores
from ucf_agents.config._run import RunConfig
from ucf_agents.control._ddqn import DDQN
from ucf_agents.control._evaluation import evaluate
from ucf_agents.control._planner import LatentPlanner
from ucf_agents.data._rollout import Rollout
from ucf_agents.pretraining._representation import Representation
from ucf_agents.runs._envs import make_envs
from ucf_envs import ENV_IDS

DEPTHS = (0, 1, 3, 5, 9)

_TIMED_DECISIONS = 100


def policy_scores(agent: DDQN, config: RunConfig, episodes: int) -> dict[str, float]:
    policies: dict[str, object] = {"": agent}
    if config.depth and not agent.config.end_to_end:
        policies["planner_"] = LatentPlanner(agent, config.depth)
    scores: dict[str, float] = {}
    for prefix, policy in policies.items():
        scores |= _scores(prefix, policy, config, episodes)
    return scores


def final_scores(
    representation: Representation, agent: DDQN | None, config: RunConfig
) -> dict[str, float]:
    scores: dict[str, float] = {}
    if representation.env_id in ENV_IDS and not (agent and agent.config.end_to_end):
        scores |= measure(representation, **config.evaluation_options)
    if "forests" in config.extra_measures:
        forests = forest_scores(representation, survey_for(representation, config.env_options))
        scores |= {f"forest_{size}_depth_{depth}": each for (size, depth), each in forests.items()}
    if agent is None:
        return scores
    scores |= policy_scores(agent, config, config.episodes)
    for baseline in ("random", "optimal") if config.env in ENV_IDS else ("random",):
        scores |= _scores(f"{baseline}_", baseline, config, config.episodes)
    for depth in DEPTHS if "depths" in config.extra_measures else ():
        planner = LatentPlanner(agent, depth)
        scores |= _scores(f"depth_{depth}_", planner, config, config.episodes)
        scores[f"depth_{depth}_milliseconds"] = _milliseconds_per_decision(planner, config)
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
