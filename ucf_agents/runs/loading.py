"""A stored model together with the env it belongs in."""

from typing import NamedTuple

from ucf_agents.agents.ddqn import DDQN, load_agent
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike
from ucf_agents.core.settings import Changes
from ucf_agents.data.envs import known_id
from ucf_agents.planning.grid.config import GridConfig
from ucf_agents.planning.grid.model import load_grid_model
from ucf_agents.planning.grid.planner import GridPlanner
from ucf_agents.pretraining.diagnosis import Diagnosis
from ucf_agents.pretraining.representation import Representation, load_representation
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.envs import evaluation_envs
from ucf_agents.runs.folder import RunFolder

_OF_THE_ENV = ("env_options", "wrappers", "channels", "success_return")


class Loaded(NamedTuple):
    model: DDQN | Representation | GridPlanner
    config: RunConfig


def load(source: PathLike, env: str | None, changes: Changes, device: str) -> Loaded:
    folder = RunFolder(storage.locate(source))
    run = folder.config() if folder.started else None
    model = model_in(folder, run, device)
    inner = model.model if isinstance(model, GridPlanner) else representation_of(model)
    if run is None and inner.env_id:
        run = RunConfig(env=inner.env_id, env_options=inner.env_options)
    if run is None and env is None:
        raise ValueError(f"{source} does not say which env it was trained in. Pass --env.")
    run = run or RunConfig()
    env = known_id(env or run.env)
    # A grid model goes from one env to the next of its family, under the same wrappers.
    kept = _OF_THE_ENV if env == run.env else _OF_THE_ENV[1:3]
    config = RunConfig(env=env, seed=run.seed, **{name: getattr(run, name) for name in kept})
    config = config.changed(changes)
    with evaluation_envs(config, 1) as envs:
        if isinstance(model, Representation):
            model.spaces.require_same(envs)
        else:
            model.require_fit(envs)
    return Loaded(model, config)


def verdicts(model: DDQN | Representation | GridPlanner) -> list[Diagnosis]:
    if isinstance(model, GridPlanner):
        return [model.model.diagnosis]
    own = model.diagnosis if isinstance(model, DDQN) else None
    return [each for each in (representation_of(model).diagnosis, own) if each]


def representation_of(model: DDQN | Representation) -> Representation:
    return model.representation if isinstance(model, DDQN) else model


def model_in(
    folder: RunFolder, run: RunConfig | None, device: str
) -> DDQN | Representation | GridPlanner:
    if storage.exists(folder.path, "grid-model"):
        settings = GridConfig().changed(run.grid if run else {})
        return GridPlanner(load_grid_model(folder.path), settings.discount)
    is_agent = storage.exists(folder.path, "agent")
    return (load_agent if is_agent else load_representation)(folder.path, device)
