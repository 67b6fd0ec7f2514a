"""Observations with their true factors, for measuring. No learner ever sees a probe."""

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
from ucf_agents.data.recipe import EnvRecipe
from ucf_agents.data.transitions import Transitions
from ucf_agents.pretraining.representation import Representation

Factors = Callable[[Any, dict[str, Any]], Mapping[str, Any]]

_PARTS = ("controllable", "uncontrollable")


@dataclass(frozen=True, eq=False, repr=False)
class Probe:
    """Observations of an env, with the true factors behind them. `analysis.probe` makes one."""

    frames: np.ndarray
    """The observations, (n, *shape)."""
    factors: dict[str, np.ndarray]
    """Whichever of "controllable" and "uncontrollable" are known, with a row for each frame."""
    data: Transitions | None = None
    """The random play that the frames come from, without any factors."""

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
        factors: A function of the env and its `info` that returns a dict with "controllable",
            "uncontrollable" or both. Each is a number or an array, discrete or continuous. By
            default they are read from `info` itself. An env may also have none.
    """
    if not is_single(env):
        raise ValueError("A probe reads the state of one env. Make the env with gym.make.")
    recorder = _Recorder(cast(Any, env), factors)
    data = collect(recorder, steps, seed)
    rows = recorder.rows[: len(data.frames)]
    if len({tuple((name, value.shape) for name, value in row.items()) for row in rows}) > 1:
        raise ValueError("The factors must have the same names and shapes at every reset and step.")
    columns = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    return Probe(data.frames, columns, data)


def env_of(representation: Representation, options: Changes) -> gym.Env[Any, Any]:
    env = recipe_of(representation, options).make()
    representation.spaces.require_same(env)
    return env


def recipe_of(representation: Representation, options: Changes) -> EnvRecipe:
    """The env that a representation was trained in, with `options` changed, for evaluating."""
    if representation.recipe is None:
        raise ValueError(
            "This representation does not know its env, because its data was your own or came "
            "through wrappers. Make the env yourself, and pass analysis.probe(env)."
        )
    return representation.recipe.for_evaluation().with_options(options)


def probe_of(representation: Representation, options: Changes) -> Probe:
    """A survey of every state where the env's profile has one, and otherwise random play."""
    if survey := profile_of(representation.env_id).hook("survey"):
        return survey(representation, options)
    with contextlib.closing(env_of(representation, options)) as made:
        return probe(made)


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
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
        if self._factors and not (isinstance(found, Mapping) and set() < set(found) <= set(_PARTS)):
            raise ValueError(
                'factors must return a dict with "controllable", "uncontrollable" or both, '
                f"not {found!r:.80}."
            )
        self.rows.append({n: np.array(found[n], float, ndmin=1) for n in _PARTS if n in found})
        return results
