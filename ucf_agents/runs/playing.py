"""Playing in the env of a run: at random for data, and with a policy for its scores."""

import contextlib
import dataclasses
import math
from typing import Any

from ucf_agents.agents.baselines import has_solver
from ucf_agents.agents.evaluation import Episode, batch_for, evaluate
from ucf_agents.core.profiles import profile_of
from ucf_agents.data.collect import collect
from ucf_agents.data.transitions import Transitions
from ucf_agents.runs.config import RunConfig

_COLLECTING_ENVS = 32


def collection_options(config: RunConfig) -> dict[str, Any]:
    return {**profile_of(config.env).collection_options, **config.env_options}


def collect_for(config: RunConfig, steps: int, seed: int, policy: Any = None) -> Transitions:
    """A policy plays the task as it is, in one env, so that only its last episode is cut off."""
    options = config.env_options if policy else collection_options(config)
    recipe = config.recipe.with_options(options)
    count = 1 if policy else min(config.num_envs, _COLLECTING_ENVS)
    with contextlib.closing(recipe.make_batch(count)) as envs:
        data = collect(envs, steps, seed, policy=policy, channels=config.channels)
    if not config.wrappers:
        return data
    # Wrappers are known better by the text that they were made from than by looking at them.
    return dataclasses.replace(data, recipe=recipe, env_options=options if data.env_id else {})


def play_scores(prefix: str, policy: Any, config: RunConfig, progress: bool) -> dict[str, float]:
    def returns_enough(episode: Episode) -> bool:
        return episode.total_reward >= (config.success_return or 0)

    episodes = config.episodes
    success = None if config.success_return is None else returns_enough
    with batch_for(config.test_recipe, episodes) as envs:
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
    with batch_for(config.test_recipe, 1) as envs:
        if has_solver(envs):
            scores |= play_scores("optimal_", "optimal", config, progress)
    return scores
