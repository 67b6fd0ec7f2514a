"""Online model-based RL: a few random steps, and then by turns a fit and planning with it."""

import dataclasses
from typing import Any

import numpy as np

from ucf_agents.core.compute import Record, generator
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.progress import records_of
from ucf_agents.core.spaces import AnyEnv, Channels, Spaces
from ucf_agents.data.collect import collect
from ucf_agents.objects.checks import ObjectWarning, checked, payoff_of
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.detector import Detector
from ucf_agents.objects.learning import RuleLearner, find_agent, usual_sizes
from ucf_agents.objects.model import ObjectModel, names_of
from ucf_agents.objects.player import Player
from ucf_agents.objects.replay import with_agent_first
from ucf_agents.objects.value import fitted_value
from ucf_envs.checks import integer
from ucf_envs.keys import action_names

_RANDOM_STEPS = 150
_FEWEST_STEPS = 500
_STEPS_A_TURN = 50
_GROWTH = 1.2  # of the buffer, between two fits
_HELD_OUT = 0.15  # the share of the steps that come after the last fit
_KEPT_FRAMES = 100
_SCENERY_AFTER = (500, 1500, 4500)  # steps in the buffer
_NEW_LOOK_ABOVE = 0.5  # of the pixels
_NEW_LOOK_AFTER = 2  # turns


def explore_objects(
    env: AnyEnv,
    steps: int = 10_000,
    seed: int = 0,
    *,
    config: dict[str, Any] | None = None,
    channels: Channels = None,
    progress: bool = False,
) -> ObjectModel:
    """Learn an arcade game's rules while playing it, by planning with the rules so far.

    The first 150 steps are random. The last 15% come after the last fit, and are what the model is
    checked on. It warns if a check fails.

    Args:
        env: An env or a vector env with Discrete actions, which shows sprites of flat colour.
        steps: The steps that it takes.
        seed: The seed of the env and of the random choices.
        config: Changes to the planner's `horizon`, `candidates`, `discount` or `bonus`.
        channels: Whether they come "first" or "last" in an observation, as in `collect`.
        progress: Whether to show a progress bar.
    """
    exploration = ObjectExploration(
        env, steps, seed, ObjectConfig().changed(config or {}), channels
    )
    for _ in records_of(exploration, "explore", progress):
        pass
    model = exploration.model()
    model.diagnosis.warn(ObjectWarning)
    return model


def check_object_model(
    model: ObjectModel, env: AnyEnv, steps: int = 3000, seed: int = 0
) -> ObjectModel:
    """Return the model with a new verdict, from so many steps in an env. It learns nothing."""
    model.spaces.require_same(env)
    steps = integer("steps", steps, _FEWEST_STEPS, 10**6)
    at_random = collect(env, steps // 3, seed, channels=model.spaces.channels)
    player = Player(env, model.detector, model.config, generator(seed, "check"), explores=False)
    player.play(model, steps - len(at_random))
    model = checked(model, player.buffer.rows(), payoff_of(at_random.rewards, at_random.terminated))
    model.diagnosis.warn(ObjectWarning)
    return model


class ObjectExploration:
    def __init__(
        self, env: AnyEnv, steps: int, seed: int, config: ObjectConfig, channels: Channels = None
    ) -> None:
        Spaces.of(env, channels).require_images().require_discrete("The object model")
        self.total = integer("steps", steps, _FEWEST_STEPS, 10**7)
        self.done = 0
        self._env, self._config, self._channels = env, config, channels
        self._rng = generator(seed, "explore objects")
        self._frames: list[np.ndarray] = []
        self._started = self._fitted = 0
        self._strange_turns = 0
        self._total_reward = 0.0

    def step(self) -> Record:
        left = self.total - self.done
        # A game that changes its whole look is learned anew.
        if not self.done or (self._strange_turns >= _NEW_LOOK_AFTER and left > _FEWEST_STEPS):
            self._start()
        else:
            self._play(min(_STEPS_A_TURN, left))
        return {"env_steps": self.done, "total_reward": self._total_reward}

    def model(self) -> ObjectModel:
        held_out = self._player.buffer.rows(slice(self._fitted - self.done, None))
        model = checked(self._model, held_out, self._baseline())
        spent = {"env_steps": float(self.done), "total_reward": self._total_reward}
        diagnosis = dataclasses.replace(model.diagnosis, scores=model.diagnosis.scores | spent)
        names = names_of(self._player.detector, action_names(self._env))
        return dataclasses.replace(
            model, names=names, env_config=self._env_config, diagnosis=diagnosis
        )

    def state(self) -> dict[str, Any]:
        return {
            "counts": [self.done, self._started, self._fitted],
            "rewards": [self._total_reward, *self._by_luck],
            "detector": self._player.detector.to_tree(),
            "buffer": self._player.buffer.state(),
            "visits": self._player.visits,
            "frames": np.array(self._frames),
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """An env cannot be stored, so the episodes that were running end there."""
        self.done, self._started, self._fitted = state["counts"]
        self._total_reward, *self._by_luck = state["rewards"]
        self._rng.bit_generator.state = state["rng"]
        self._frames = list(as_numpy(state["frames"]))
        self._env_config = collect(self._env, 1, channels=self._channels).env_config
        detector = Detector.from_tree(state["detector"])
        self._player = Player(self._env, detector, self._config, self._rng)
        self._player.buffer.restore(state["buffer"])
        self._player.visits[...] = as_numpy(state["visits"])
        self._fit(slice(self._fitted - self.done or None))

    def _baseline(self) -> list[float]:
        """The random steps may have been too few to meet a hazard that learning then met."""
        if any(self._by_luck):
            return self._by_luck
        steps = self._player.buffer.rows(slice(self._fitted - self.done)).steps
        reward, unpaid_endings = payoff_of(steps["reward"], steps["terminated"])
        return [min(reward, 0.0), unpaid_endings]

    def _start(self) -> None:
        seed = int(self._rng.integers(2**31))
        data = collect(self._env, _RANDOM_STEPS, seed, channels=self._channels)
        self._player = Player(self._env, Detector.fitted(data), self._config, self._rng)
        self._player.remember(data)
        self._env_config, self._by_luck = data.env_config, payoff_of(data.rewards, data.terminated)
        self._frames = list(data.frames[::3])
        self._started, self._strange_turns = self.done, 0
        self._fitted = self.done = self.done + len(data)
        self._total_reward += float(data.rewards.sum())
        self._fit()

    def _play(self, steps: int) -> None:
        player = self._player
        taken, earned = player.play(self._model, steps)
        self.done = min(self.done + taken, self.total)
        self._total_reward += earned
        self._frames.append(player.rollout.observations[0])
        if len(self._frames) > _KEPT_FRAMES:
            del self._frames[self._rng.integers(_KEPT_FRAMES)]
        is_strange = player.detector.foreground_share(self._frames[-1]) > _NEW_LOOK_ABOVE
        self._strange_turns = (self._strange_turns + 1) * is_strange

        then, now = self._fitted - self._started, self.done - self._started
        last_fit = (1 - _HELD_OUT) * self.total - self._started
        if then < last_fit and now >= min(_GROWTH * then, last_fit) and self.done < self.total:
            if any(then < steps <= now for steps in _SCENERY_AFTER):
                player.detector.refit(np.array(self._frames))
            self._fitted = self.done
            self._fit()

    def _fit(self, part: slice = slice(None)) -> None:
        detector = self._player.detector
        actions, frame = detector.spaces.actions, detector.spaces.image[:2]
        rows = self._player.buffer.rows(part)
        agent_kind, _ = find_agent(rows, actions)
        rows = with_agent_first(rows, agent_kind)
        paid = np.abs(rows.steps["reward"][rows.steps["reward"] != 0])
        self._model = ObjectModel(
            detector,
            names_of(detector),
            RuleLearner(rows, agent_kind, actions, frame).rules(),
            agent_kind,
            usual_sizes(rows),
            fitted_value(rows, agent_kind, frame, self._config.discount),
            float(np.median(paid)) if len(paid) else 1.0,
            self._config,
        )
