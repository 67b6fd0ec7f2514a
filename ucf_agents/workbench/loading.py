"""The learners by name, and a stored model together with the env it belongs in."""

import dataclasses
import warnings

from ucf_agents.agents.evaluation import batch_for
from ucf_agents.core.settings import Changes
from ucf_agents.data.env_config import EnvConfig, known_id
from ucf_agents.data.wrappers import check_typed
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.grid_learner import GridLearner
from ucf_agents.workbench.latent_learner import LatentLearner
from ucf_agents.workbench.learner import Learner
from ucf_agents.workbench.object_learner import ObjectLearner
from ucf_envs.checks import unknown

LEARNERS: dict[str, type[Learner]] = {
    "grid": GridLearner,
    "objects": ObjectLearner,
    **dict.fromkeys(("ddqn", "sac", "auto"), LatentLearner),
}


def learner_class(config: RunConfig) -> type[Learner]:
    if config.learner not in LEARNERS:
        raise ValueError(unknown("learner", config.learner, LEARNERS))
    return LEARNERS[config.learner]


def learner_in(folder: RunFolder, config: RunConfig) -> Learner:
    """With the model that was saved last."""
    by_format = {kind: each for each in LEARNERS.values() for kind in each.formats}
    newest = trees.newest(folder.path, list(by_format))
    for kind, other in by_format.items():
        if other is not by_format[newest] and trees.exists(folder.path, kind):
            message = f"{folder.path} holds two models. Its {newest} is used, and not its {kind}."
            warnings.warn(message, stacklevel=2)
    learner = (by_format[newest] if trees.exists(folder.path, newest) else LatentLearner)(config)
    learner.load(folder)
    return learner


def load(source: PathLike, env: str | None, changes: Changes, trust_code: bool) -> Learner:
    """`env` and `changes` are what the user asks to differ from the run that trained the model."""
    typed = RunConfig().changed(changes)
    # What the user names is imported before any stored file can name it too.
    env = env and known_id(env)
    check_typed(typed.wrappers)
    folder = RunFolder(trees.locate(source, trust_code))
    learner = learner_in(folder, typed)
    typed.warn_unused(learner.unused_settings, "This model")

    run = folder.config() if folder.describes_its_model else RunConfig()
    env_config = run.env_config if folder.describes_its_model else learner.env_config
    if env and (env_config is None or env.rpartition(":")[2] != env_config.name):
        # A model goes from one env to the next of its family under the same wrappers.
        kept = env_config or EnvConfig(env)
        env_config = EnvConfig(env, {}, kept.wrappers, kept.channels)
        run = run.changed({"success_return": None})
    elif folder.describes_its_model:
        known_id(run.env)  # its module may register another env under a known id
    if env_config is None:
        raise ValueError(f"{source} does not say which env it was trained in. Pass --env.")
    if env or typed.wrappers:  # the user then answers for what could not be stored
        env_config = dataclasses.replace(
            env_config, wrappers=typed.wrappers or env_config.wrappers, obstacle=""
        )
    env_config = (
        env_config.require_makeable().with_options(typed.env_options).fitting(learner.require_fit)
    )

    config = RunConfig(seed=run.seed, success_return=run.success_return).changed(changes)
    learner.config = config.in_env(env_config).filled(None, learner.run_defaults())
    with batch_for(learner.config.test_env_config, 1) as envs:
        learner.require_fit(envs)
    return learner
