"""A stored model together with the env it belongs in."""

import contextlib
from typing import NamedTuple

from ucf_agents import _storage
from ucf_agents.config._presets import Changes
from ucf_agents.config._run import RunConfig
from ucf_agents.control._ddqn import DDQN, load_agent
from ucf_agents.pretraining._representation import Representation, load_representation
from ucf_agents.runs._envs import known_id, make_envs
from ucf_agents.runs._folder import RunFolder


class Loaded(NamedTuple):
    representation: Representation
    agent: DDQN | None
    config: RunConfig


def load(source: str, env: str | None, changes: Changes, device: str) -> Loaded:
    folder = RunFolder(_storage.locate(source))
    agent = load_agent(folder.path, device) if _storage.exists(folder.path, "agent") else None
    representation = agent.representation if agent else load_representation(folder.path, device)
    trained = folder.config() if folder.started else None
    env = env or (trained.env if trained else representation.env_id)
    if env is None:
        raise ValueError(f"{source} does not say which env it was trained in. Pass --env.")
    env = known_id(env)
    options = trained.env_options if trained and trained.env == env else {}
    config = RunConfig(env=env, env_options=options).changed(changes)
    with contextlib.closing(make_envs(config.env, 1, config.env_options)) as envs:
        representation._spaces.require_same(envs)
    return Loaded(representation, agent, config)
