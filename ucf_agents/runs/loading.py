"""The learners by name, and a stored model together with the env it belongs in."""

from typing import NamedTuple

from ucf_agents.agents.evaluation import batch_for
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike
from ucf_agents.core.settings import Changes
from ucf_agents.data.recipe import EnvRecipe, known_id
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
    held = [each for _, each in LEARNERS.values() if storage.exists(folder.path, *each.formats)]
    return (held[0] if held else LatentLearner).load(folder, device)


def load(source: PathLike, env: str | None, changes: Changes, device: str) -> Loaded:
    """`env` and `changes` are what the user asks to differ from the env that it was trained in."""
    folder = RunFolder(storage.locate(source))
    learner = learner_in(folder, device)
    run = folder.config() if folder.started else RunConfig()
    recipe = run.recipe if folder.started else learner.recipe
    if env is not None and (recipe is None or known_id(env) != recipe.id):
        # A model goes from one env to the next of its family under the same wrappers.
        kept = recipe or EnvRecipe(env)
        recipe = EnvRecipe(known_id(env), {}, kept.wrappers, kept.channels)
        run = run.changed({"success_return": None})
    if recipe is None:
        raise ValueError(f"{source} does not say which env it was trained in. Pass --env.")
    config = RunConfig(seed=run.seed, success_return=run.success_return).in_env(recipe)
    config = config.changed(changes)
    config = config.in_env(config.recipe.fitting(learner.require_fit))
    with batch_for(config.test_recipe, 1) as envs:
        learner.require_fit(envs)
    return Loaded(learner, config)
