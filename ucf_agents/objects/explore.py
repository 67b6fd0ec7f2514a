"""Online model-based RL: a few random steps, and then by turns a fit and planning with it."""

import dataclasses
from typing import Any

import numpy as np

from ucf_agents.core.compute import Record, generator
from ucf_agents.core.progress import records_of
from ucf_agents.core.spaces import AnyEnv, Channels, Spaces
from ucf_agents.data.rollout import Rollout, Step
from ucf_agents.objects.checks import ObjectWarning, diagnosed
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.detector import Detector
from ucf_agents.objects.learning import RuleLearner, find_agent, usual_sizes
from ucf_agents.objects.model import ObjectModel, names_of
from ucf_agents.objects.planner import NO_BONUSES, Controller
from ucf_agents.objects.replay import STEP, ReplayBuffer, with_agent_first
from ucf_agents.objects.state import PLACE
from ucf_agents.objects.value import fitted_value
from ucf_envs.checks import integer
from ucf_envs.keys import action_names

_RANDOM_STEPS = 150
_FEWEST_STEPS = 500
_STEPS_A_TURN = 50
_GROWTH = 1.2  # of the buffer, between two fits
_HELD_OUT = 0.15  # the share of the steps that come after the last fit
_KEPT_FRAMES = 100
_STEPS_A_KEPT_FRAME = 10
_SCENERY_AFTER = (500, 1500, 4500)  # steps in the buffer
_CELLS = 24  # a side, for counting the agent's visits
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
    player = Player(env, seed, model.config, model.spaces)
    at_random = _as_steps(player.at_random(steps // 3))
    player.begin(model.detector, learns=False)
    player.play(model, steps - len(at_random))
    diagnosis = diagnosed(model, player.rows(), at_random)
    diagnosis.warn(ObjectWarning)
    return dataclasses.replace(model, diagnosis=diagnosis)


class Player:
    """Steps some envs, tracks their objects, and keeps what they did."""

    def __init__(self, env: AnyEnv, seed: int, config: ObjectConfig, spaces: Spaces) -> None:
        self.rng = generator(seed, "explore objects")
        self.first_seed = int(self.rng.integers(2**31))
        self.rollout = Rollout(env, self.first_seed)
        self._config, self._spaces = config, spaces
        self.visits = np.zeros((_CELLS, _CELLS))

    def at_random(self, steps: int) -> list[Step]:
        taken: list[Step] = []
        while sum(each.valid.sum() for each in taken) < steps:
            taken.append(
                self.rollout.step(self._spaces.random_actions(self.rng, self.rollout.count))
            )
        return taken

    def begin(self, detector: Detector, learns: bool = True) -> None:
        self.detector, self._learns = detector, learns
        self.buffer = ReplayBuffer()
        self.visits[:] = 0
        frame = self._spaces.image[:2]
        self._controllers = [Controller(frame, self._config) for _ in range(self.rollout.count)]
        self._is_following = np.zeros(self.rollout.count, bool)

    def play(self, model: ObjectModel, steps: int) -> list[Step]:
        taken: list[Step] = []
        while steps > 0:
            bonuses = self._config.bonus * model.reward_scale / np.sqrt(1 + self.visits)
            actions = np.zeros(self.rollout.count, np.int64)
            for env in np.flatnonzero(~self.rollout.is_resetting):
                controller = self._following(env, self.rollout.observations[env])
                actions[env] = controller.action(
                    model, bonuses if self._learns else NO_BONUSES, self.rng
                )
                if (objects := controller.agent_first(model)) is not None:
                    self.visits[*(objects[0, PLACE : PLACE + 2] * _CELLS // model.frame)] += 1
            taken.append(self.rollout.step(actions + self._spaces.first_action))
            self.keep(taken[-1])
            steps -= taken[-1].valid.sum()
        return taken

    def keep(self, step: Step) -> None:
        for env in np.flatnonzero(step.valid):
            controller = self._following(env, step.observations[env])
            before = controller.objects
            did = controller.observe(self._boxes(step.next_observations[env]), is_start=False)
            ended = step.terminated[env] | step.truncated[env]
            action = step.actions[env] - self._spaces.first_action
            self.buffer.add(
                before, did, (action, step.rewards[env], step.terminated[env], ended, env)
            )
            self._is_following[env] = not ended

    def rows(self, last: int = 10**6) -> Any:
        if not len(self.buffer):
            raise ValueError(
                "No objects were found: nothing differs from the background. Check that the "
                "observations show the game, and that something in them moves."
            )
        return self.buffer.rows(last)

    def _following(self, env: int, observation: np.ndarray) -> Controller:
        if not self._is_following[env]:
            self._controllers[env].observe(self._boxes(observation), is_start=True)
            self._is_following[env] = True
        return self._controllers[env]

    def _boxes(self, observation: np.ndarray) -> np.ndarray:
        return self.detector.boxes(observation, self._learns)


class ObjectExploration:
    def __init__(
        self, env: AnyEnv, steps: int, seed: int, config: ObjectConfig, channels: Channels = None
    ) -> None:
        self._spaces = (
            Spaces.of(env, channels).require_images().require_discrete("The object model")
        )
        self.total = integer("steps", steps, _FEWEST_STEPS, 10**7)
        self.done = 0
        self._env, self._config, self._channels = env, config, channels
        self._player = Player(env, seed, config, self._spaces)
        self._model: ObjectModel | None = None
        self._frames: list[np.ndarray] = []
        self._started = self._fitted = self._strange_turns = 0
        self._total_reward = 0.0

    def step(self) -> Record:
        player, left = self._player, self.total - self.done
        # A game that changes its whole look is learned anew.
        if not self._model or (self._strange_turns >= _NEW_LOOK_AFTER and left > _FEWEST_STEPS):
            taken = self._start()
        else:
            taken = player.play(self._model, min(_STEPS_A_TURN, left))
            self._frames += [each.observations[0] for each in taken[::_STEPS_A_KEPT_FRAME]]
            is_strange = player.detector.foreground_share(self._frames[-1]) > _NEW_LOOK_ABOVE
            self._strange_turns = (self._strange_turns + 1) * is_strange
        steps = _as_steps(taken)
        self.done = min(self.done + len(steps), self.total)
        self._total_reward += steps["reward"].sum()
        learned_from, last_fit = self.done - self._started, (1 - _HELD_OUT) * self.total
        is_due = learned_from >= _GROWTH * (self._fitted - self._started)
        if self._fitted == self._started or (
            self._fitted < last_fit and (is_due or self.done >= last_fit)
        ):
            self._fit()
        return {"env_steps": self.done, "total_reward": float(self._total_reward)}

    def model(self) -> ObjectModel:
        assert self._model
        held_out = self._player.rows(max(self.done - self._fitted, 1))
        diagnosis = diagnosed(self._model, held_out, self._at_random)
        spent = {"env_steps": float(self.done), "total_reward": float(self._total_reward)}
        diagnosis = dataclasses.replace(diagnosis, scores=diagnosis.scores | spent)
        names = names_of(self._player.detector, action_names(self._env))
        return dataclasses.replace(
            self._model, names=names, recipe=self._recipe, diagnosis=diagnosis
        )

    def _start(self) -> list[Step]:
        player = self._player
        taken = player.at_random(_RANDOM_STEPS)
        before, after = (
            np.concatenate([each[field][each.valid] for each in taken]) for field in (0, 3)
        )
        if not self.done:
            self._recipe = None
        player.begin(Detector.fitted(self._spaces, before, after))
        for step in taken:
            player.keep(step)
        self._at_random = _as_steps(taken)
        self._frames = list(after[::3])
        self._started = self._fitted = self.done
        self._strange_turns = 0
        return taken

    def _fit(self) -> None:
        player, actions, frame = self._player, self._spaces.actions, self._spaces.image[:2]
        while len(self._frames) > _KEPT_FRAMES:
            del self._frames[player.rng.integers(len(self._frames))]
        if any(self._fitted < self._started + steps <= self.done for steps in _SCENERY_AFTER):
            player.detector.refit(np.array(self._frames))
        rows = player.rows()
        agent_kind, _ = find_agent(rows, actions)
        rows = with_agent_first(rows, agent_kind)
        paid = np.abs(rows.steps["reward"][rows.steps["reward"] != 0])
        self._model = ObjectModel(
            player.detector,
            names_of(player.detector),
            RuleLearner(rows, agent_kind, actions, frame).rules(),
            agent_kind,
            usual_sizes(rows),
            fitted_value(rows, agent_kind, frame, self._config.discount),
            float(np.median(paid)) if len(paid) else 1.0,
            self._config,
        )
        self._fitted = self.done


def _as_steps(taken: list[Step]) -> np.ndarray:
    steps = np.zeros(sum(each.valid.sum() for each in taken), STEP)
    steps["reward"] = np.concatenate([each.rewards[each.valid] for each in taken])
    steps["terminated"] = np.concatenate([each.terminated[each.valid] for each in taken])
    return steps
