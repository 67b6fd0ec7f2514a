"""Probes: observations with their true factors, for measuring. No learner ever sees one."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import gymnasium as gym
import numpy as np

from ucf_agents.core.profiles import profile_of
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv, is_single
from ucf_agents.data.collect import collect
from ucf_agents.data.env_config import EnvConfig
from ucf_agents.data.transitions import Transitions
from ucf_agents.pretraining.representation import Representation

Factors = Callable[[Any, dict[str, Any]], Mapping[str, Any]]

_IN_INFO = ("controllable", "uncontrollable", "distractors", "background")
_STEPS_OF_OWN_PROBE = 2000
_MANY_EPISODES = 200
_SHORT_BELOW = 6


@dataclass(frozen=True, eq=False, repr=False)
class Probe:
    """Observations of an env, with the true factors behind them. `analysis.probe` makes one."""

    frames: np.ndarray
    """The observations, `(n, *shape)`."""
    factors: dict[str, np.ndarray]
    """Each factor by its name, such as "controllable", with a row for each frame."""
    data: Transitions | None = None
    """The random play that the frames come from, without any factors."""

    @property
    def episodes(self) -> np.ndarray:
        # The number of each frame's episode.
        assert self.data is not None
        return np.arange(len(lengths := self.data.episode_lengths)).repeat(lengths + 1)

    @property
    def has_many_episodes(self) -> bool:
        return self.data is not None and len(self.data.episode_lengths) >= _MANY_EPISODES

    @property
    def has_short_episodes(self) -> bool:
        return self.data is not None and self.data.episode_lengths.max() < _SHORT_BELOW

    def moves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # For each known step: the frame it starts at, its action, and the factor that it leads to.
        assert self.data is not None
        starts = self.data.frame_index
        actions = self.data.spaces.action_indices(self.data.actions)
        return starts, actions, self.factors["controllable"][starts + 1]

    def scene(self) -> np.ndarray:
        # Equal for frames that differ only in what the agent controls.
        return self.factors["uncontrollable"]

    def extra_scores(self, representation: Representation) -> dict[str, float]:
        return {}


def probe(env: AnyEnv, steps: int = 2000, seed: int = 1, factors: Factors | None = None) -> Probe:
    """Play at random, and keep the true factors of each observation for `measure`.

    Args:
        env: A single env, from `gym.make`.
        steps: The number of random steps.
        seed: The default differs from that of `collect`, so that the episodes are fresh.
        factors: A function of the env and its `info` that returns a dict of named factors, each a
            number or an array. `measure` reads "controllable" and "uncontrollable", and
            `factor_table` reads all. By default, those two and "distractors" and "background" are
            taken from `info`. An env may also have none.
    """
    if not is_single(env):
        raise ValueError("A probe reads the state of one env. Make the env with gym.make.")
    recorder = FactorRecorder(cast(Any, env), factors)
    data = collect(recorder, steps, seed)
    rows = recorder.rows[: len(data.frames)]
    if len({tuple((name, value.shape) for name, value in row.items()) for row in rows}) > 1:
        raise ValueError("The factors must have the same names and shapes at every reset and step.")
    columns = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    return Probe(data.frames, columns, data)


def env_of(representation: Representation, options: Changes) -> gym.Env[Any, Any]:
    env = env_config_of(representation, options).make()
    representation.spaces.require_same(env)
    return env


def env_config_of(representation: Representation, options: Changes) -> EnvConfig:
    """The env that a representation was trained in, with `options` changed, for evaluating."""
    if representation.env_config is None:
        raise ValueError(
            "This representation does not know its env, because its data was your own or its env "
            "had no id. Make the env yourself, and pass analysis.probe(env)."
        )
    return representation.env_config.require_makeable().for_evaluation().with_options(options)


def given_or_made(representation: Representation, given: Probe | None, options: Changes) -> Probe:
    if given is None:
        return probe_in(env_config_of(representation, options), representation, seed=1)
    if not isinstance(given, Probe) or options:
        raise ValueError("Pass either a probe from analysis.probe(env), or options for the env.")
    return given


def probe_in(env_config: EnvConfig, representation: Representation, seed: int) -> Probe:
    """A survey of every state where the env's profile has one, and otherwise random play."""
    survey = profile_of(representation.env_id).hook("survey")
    if survey and not env_config.wrappers:
        return survey(representation, env_config.options)
    if env_config.has_no_single:
        with contextlib.closing(env_config.make_batch(4)) as envs:
            data = collect(envs, _STEPS_OF_OWN_PROBE, seed, channels=env_config.channels)
        return Probe(data.frames, {}, data)
    return played_probe(env_config, representation, seed)


def played_probe(env_config: EnvConfig, representation: Representation, seed: int) -> Probe:
    with contextlib.closing(
        env_config.with_options(profile_of(env_config.id).probe_options).make()
    ) as env:
        representation.spaces.require_same(env)
        return probe(env, _STEPS_OF_OWN_PROBE, seed)


class FactorRecorder(gym.Wrapper[Any, Any, Any, Any]):
    """Notes the factors of every observation, in the order in which `collect` keeps the frames."""

    def __init__(self, env: gym.Env[Any, Any], factors: Factors | None) -> None:
        super().__init__(env)
        self._factors = factors
        self.rows: list[dict[str, np.ndarray]] = []

    def reset(self, **arguments: Any) -> Any:
        return self._noted(self.env.reset(**arguments))

    def step(self, action: Any) -> Any:
        return self._noted(self.env.step(action))

    def _noted(self, results: Any) -> Any:
        found = self._factors(self.env, results[-1]) if self._factors else results[-1]
        if self._factors and not (isinstance(found, Mapping) and found):
            raise ValueError(
                'factors must return a dict of named factors, such as "controllable", '
                f"not {found!r:.80}."
            )
        names = found if self._factors else [name for name in _IN_INFO if name in found]
        self.rows.append({name: np.array(found[name], float, ndmin=1) for name in names})
        return results
