"""Playing in the env of a run: at random for data, and with a policy for its scores."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any

from ucf_agents.agents.baselines import has_solver
from ucf_agents.agents.evaluation import Episode, batch_for, evaluate, score_of
from ucf_agents.core.profiles import profile_of
from ucf_agents.data.collect import collect
from ucf_agents.data.transitions import Transitions
from ucf_agents.workbench.config import RunConfig

_COLLECTING_ENVS = 32


def collection_options(config: RunConfig) -> dict[str, Any]:
    return {**profile_of(config.env).collection_options, **config.env_options}


def collect_for(config: RunConfig, steps: int, seed: int, policy: Any = None) -> Transitions:
    """A policy plays the task as it is, in one env, so that only its last episode is cut off."""
    options = config.env_options if policy else collection_options(config)
    env_config = config.env_config.with_options(options)
    count = 1 if policy else min(config.num_envs, _COLLECTING_ENVS)
    env = (
        env_config.make()
        if policy and not env_config.has_no_single
        else env_config.make_batch(count)
    )
    with contextlib.closing(env):
        return collect(env, steps, seed, policy=policy, channels=config.channels)


def demonstrations(learner: Any, seed: int) -> Transitions:
    """A model's play, with its verdict and the score of the episodes that it finished."""
    config = learner.config
    data = collect_for(config, config.transitions, seed, learner.subject())
    success, mean_return = score_of(data, _success_test(config))
    scores = {"success": success, "return": mean_return}
    about: dict[str, Any] = {name: value for name, value in scores.items() if not math.isnan(value)}
    about["verdict"] = "\n".join(map(str, learner.verdicts()))
    return dataclasses.replace(data, metadata=data.metadata | about)


def _success_test(config: RunConfig) -> Callable[[Episode], bool] | None:
    least = config.success_return
    return None if least is None else lambda episode: episode.total_reward >= least


def play_scores(prefix: str, policy: Any, config: RunConfig, progress: bool) -> dict[str, float]:
    episodes = config.episodes
    success = _success_test(config)
    with batch_for(config.test_env_config, episodes) as envs:
        score = evaluate(policy, envs, episodes, success=success, progress=progress)
        scores = {"success": score.success, "return": score.mean_return}
        if config.test_epsilon and policy != "random":
            with_random_actions = evaluate(
                policy, envs, episodes, epsilon=config.test_epsilon, progress=progress
            )
            scores["epsilon_return"] = with_random_actions.mean_return
    return {prefix + name: value for name, value in scores.items() if not math.isnan(value)}


def with_one_meaning_of_success(scores: dict[str, float]) -> dict[str, float]:
    """If one policy shows that success means nothing in this env, the others' zeros mislead."""
    returns = [name for name in scores if name.endswith("return") and "epsilon" not in name]
    if all(name.replace("return", "success") in scores for name in returns):
        return scores
    return {name: value for name, value in scores.items() if not name.endswith("success")}


def baseline_scores(config: RunConfig, progress: bool) -> dict[str, float]:
    scores = play_scores("random_", "random", config, progress)
    with batch_for(config.test_env_config, 1) as envs:
        if has_solver(envs):
            scores |= play_scores("optimal_", "optimal", config, progress)
    return scores
