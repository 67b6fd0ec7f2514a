"""A stored model together with the env it belongs in."""

import contextlib
from typing import NamedTuple

from ucf_agents.agents.ddqn import DDQN, load_agent
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike
from ucf_agents.core.settings import Changes
from ucf_agents.data.envs import known_id, make_envs
from ucf_agents.pretraining.representation import Representation, load_representation
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder


class Loaded(NamedTuple):
    representation: Representation
    agent: DDQN | None
    config: RunConfig


def load(source: PathLike, env: str | None, changes: Changes, device: str) -> Loaded:
    folder = RunFolder(storage.locate(source))
    agent = load_agent(folder.path, device) if storage.exists(folder.path, "agent") else None
    representation = agent.representation if agent else load_representation(folder.path, device)
    trained_in, options, seed = representation.env_id, representation.env_options, 0
    if folder.started:
        run = folder.config()
        trained_in, options, seed = run.env, run.env_options, run.seed
    if (env := env or trained_in) is None:
        raise ValueError(f"{source} does not say which env it was trained in. Pass --env.")
    env = known_id(env)
    config = RunConfig(env=env, env_options=options if env == trained_in else {}, seed=seed)
    config = config.changed(changes)
    with contextlib.closing(make_envs(config.env, 1, config.env_options)) as envs:
        representation.spaces.require_same(envs)
    return Loaded(representation, agent, config)
