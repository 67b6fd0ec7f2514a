"""The learners by name, and a stored model together with the env it belongs in."""

import dataclasses
import warnings
from typing import NamedTuple

from ucf_agents.agents.evaluation import batch_for
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike
from ucf_agents.core.settings import Changes
from ucf_agents.data.recipe import EnvRecipe, known_id
from ucf_agents.data.wrappers import read_wrapper
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.grid_learner import GridJob, GridLearner
from ucf_agents.runs.latent_job import LatentJob
from ucf_agents.runs.latent_learner import LatentLearner
from ucf_agents.runs.learner import Job, Learner

LEARNERS: dict[str, tuple[type[Job], type[Learner]]] = {
    "grid": (GridJob, GridLearner),
    "ddqn": (LatentJob, LatentLearner),
}
"""For each value of the setting `learner`, what trains a model and what holds a trained one."""


class Loaded(NamedTuple):
    learner: Learner
    config: RunConfig


def learner_in(folder: RunFolder, device: str) -> Learner:
    """The model that was saved last."""
    by_format = {kind: each for _, each in LEARNERS.values() for kind in each.formats}
    newest = storage.newest(folder.path, list(by_format))
    for kind, learner in by_format.items():
        if learner is not by_format[newest] and storage.exists(folder.path, kind):
            message = f"{folder.path} holds two models. Its {newest} is used, and not its {kind}."
            warnings.warn(message, stacklevel=2)
    learner = by_format[newest] if storage.exists(folder.path, newest) else LatentLearner
    return learner.load(folder, device)


def load(source: PathLike, env: str | None, changes: Changes, trust_code: bool) -> Loaded:
    """`env` and `changes` are what the user asks to differ from the run that trained the model."""
    typed = RunConfig().changed(changes)
    # What the user names is imported before any stored file can name it too.
    env = env and known_id(env)
    for wrapper in typed.wrappers:
        read_wrapper(wrapper)
    folder = RunFolder(storage.locate(source, trust_code))
    learner = learner_in(folder, typed.device)
    typed.warn_unused(learner.unused_settings, "This model")

    run = folder.config() if folder.describes_its_model else RunConfig()
    recipe = run.recipe if folder.describes_its_model else learner.recipe
    if env and (recipe is None or env != recipe.id):
        # A model goes from one env to the next of its family under the same wrappers.
        kept = recipe or EnvRecipe(env)
        recipe = EnvRecipe(env, {}, kept.wrappers, kept.channels)
        run = run.changed({"success_return": None})
    if recipe is None:
        raise ValueError(f"{source} does not say which env it was trained in. Pass --env.")
    recipe = dataclasses.replace(recipe, wrappers=typed.wrappers or recipe.wrappers)
    recipe = recipe.with_options(typed.env_options).fitting(learner.require_fit)

    config = RunConfig(seed=run.seed, success_return=run.success_return).changed(changes)
    config = learner.suited(config.in_env(recipe))
    with batch_for(config.test_recipe, 1) as envs:
        learner.require_fit(envs)
    return Loaded(learner, config)
