"""Playing in some envs while tracking their objects, and keeping what those did."""

import numpy as np

from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import Transitions
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.detector import Detector
from ucf_agents.objects.model import ObjectModel
from ucf_agents.objects.planner import Controller
from ucf_agents.objects.replay import ReplayBuffer
from ucf_agents.objects.state import PLACE

_CELLS = 24  # a side, for counting the agent's visits


class Player:
    def __init__(
        self,
        env: AnyEnv,
        detector: Detector,
        config: ObjectConfig,
        rng: np.random.Generator,
        explores: bool = True,
    ) -> None:
        """One that `explores` takes in new kinds, and has a count-based bonus for new places."""
        self.detector = detector
        self.buffer = ReplayBuffer()
        self.visits = np.zeros((_CELLS, _CELLS))
        self.rollout = Rollout(env, int(rng.integers(2**31)))
        self._config, self._rng, self._explores = config, rng, explores
        # The last one follows the episodes of a dataset.
        envs = range(self.rollout.count + 1)
        self._controllers = [Controller(detector.spaces.image[:2], config) for _ in envs]
        self._is_following = np.zeros(len(envs), bool)

    def remember(self, data: Transitions) -> None:
        ends = np.diff(data.frame_index, append=-1) != 1
        steps = zip(data.actions, data.rewards, data.terminated, ends, strict=True)
        for at, step in zip(data.frame_index, steps, strict=True):
            self._keep(self.rollout.count, data.frames[at], data.frames[at + 1], *step)

    def play(self, model: ObjectModel, steps: int) -> tuple[int, float]:
        """Take at least so many steps. Return their number, and the sum of their rewards."""
        rollout, taken, earned = self.rollout, 0, 0.0
        bonus = self._config.bonus * model.reward_scale * self._explores
        while taken < steps:
            bonuses = bonus / np.sqrt(1 + self.visits)
            actions = np.zeros(rollout.count, np.int64)
            for env in np.flatnonzero(~rollout.is_resetting).tolist():
                controller = self._following(env, rollout.observations[env])
                actions[env] = controller.action(model, bonuses, self._rng)
                if (objects := controller.agent_first(model)) is not None:
                    self.visits[*(objects[0, PLACE : PLACE + 2] * _CELLS // model.frame)] += 1
            step = rollout.step(actions + model.spaces.first_action)
            ends = step.terminated | step.truncated
            columns = (step.observations, step.next_observations, step.actions, step.rewards)
            for env in np.flatnonzero(step.valid).tolist():
                self._keep(env, *(each[env] for each in (*columns, step.terminated, ends)))
            taken += int(step.valid.sum())
            earned += float(step.rewards[step.valid].sum())
        return taken, earned

    def _keep(
        self,
        env: int,
        observation: np.ndarray,
        next_observation: np.ndarray,
        action: int,
        reward: float,
        terminated: bool,
        ended: bool,
    ) -> None:
        controller = self._following(env, observation)
        before = controller.objects
        did = controller.observe(self.detector.boxes(next_observation, self._explores), False)
        action -= self.detector.spaces.first_action
        self.buffer.add(before, did, (action, reward, terminated, ended, env))
        self._is_following[env] = not ended

    def _following(self, env: int, observation: np.ndarray) -> Controller:
        if not self._is_following[env]:
            self._controllers[env].observe(self.detector.boxes(observation, self._explores), True)
            self._is_following[env] = True
        return self._controllers[env]
