"""The off-policy training loop, one resumable step at a time."""

import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ucf_agents.agents.off_policy import OffPolicyLearner
from ucf_agents.core.compute import Record
from ucf_agents.core.policy import Actor
from ucf_agents.core.progress import records_of
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.rollout import Rollout

REPORT_EVERY = 5000


class Trainer:
    def __init__(self, learner: OffPolicyLearner, policy: Any, env: AnyEnv, steps: int) -> None:
        learner.spaces.require_same(env)
        self._actor = Actor(policy)
        self._learner = learner
        self.done = 0
        self.total = steps
        self._rollout = Rollout(env, int(learner.exploration.rng.integers(2**31)))
        self._history = bytearray()
        self._action_type = np.float32 if learner.spaces.is_continuous else np.uint8
        self._returns = np.zeros(self._rollout.count)
        self._held, self._steps_to_hold = np.zeros((2, self._rollout.count), np.int64)
        self._since_report: dict[str, list[float]] = {}

    def step(self) -> Record | None:
        """Step every env and make the updates that are due. Every so often, return a record."""
        learner = self._learner
        exploration = self._learner.exploration
        chosen = self._actor(self._rollout.observations, self._rollout.episode_starts)
        actions = self._explored(chosen.reshape(self._rollout.count, *learner.spaces.action_shape))
        before = exploration.env_steps
        inputs = learner.spaces.to_inputs(actions).astype(self._action_type)
        self._history += inputs.tobytes()
        actions = self._from_history(inputs)
        step = self._rollout.step(actions)
        within_budget = step.valid.cumsum() <= self.total - self.done
        learner.observe(step._replace(valid=step.valid & within_budget))
        self.done += exploration.env_steps - before

        self._returns += step.rewards
        ended = step.terminated | step.truncated
        self._since_report.setdefault("training_return", []).extend(self._returns[ended].tolist())
        self._returns[ended] = self._steps_to_hold[ended] = 0

        period = learner.config.steps_per_update
        for _ in range(before // period, exploration.env_steps // period):
            for name, loss in learner.update().items():
                self._since_report.setdefault(name, []).append(loss)
        if (
            before // REPORT_EVERY == exploration.env_steps // REPORT_EVERY
            and self.done < self.total
        ):
            return None
        means = {name: float(np.mean(seen)) for name, seen in self._since_report.items() if seen}
        self._since_report = {}
        return {"env_steps": exploration.env_steps, "epsilon": exploration.epsilon, **means}

    def _from_history(self, inputs: np.ndarray) -> np.ndarray:
        spaces = self._learner.spaces
        return spaces.from_inputs(inputs if spaces.is_continuous else inputs.astype(np.int64))

    def _explored(self, chosen: np.ndarray) -> np.ndarray:
        """Hold a random action for n steps with a chance ∝ 1/n² (Dabney et al. 2021)."""
        exploration = self._learner.exploration
        spaces = self._learner.spaces
        if (longest := getattr(self._learner.config, "longest_hold", 1)) == 1:
            return exploration.mixed_into(chosen, spaces)
        at_random, is_due = exploration.draw(len(chosen), spaces)
        starts = is_due & (self._steps_to_hold == 0)
        self._held[starts] = at_random[starts]
        self._steps_to_hold[starts] = exploration.rng.zipf(2, starts.sum()).clip(max=longest)
        holds = self._steps_to_hold > 0
        self._steps_to_hold -= holds
        return np.where(holds, self._held, chosen)

    def state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "agent": self._learner.state(),
            "actions": np.frombuffer(bytes(self._history), self._action_type),
            "observations_crc": zlib.crc32(self._rollout.observations.tobytes()),
            "returns": self._returns,
            "holds": np.stack([self._held, self._steps_to_hold]),
            "since_report": self._since_report,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Bring a new trainer of the same seed to where `state` was taken.

        The env gets there by taking the same actions again, which works for anyone's env and
        needs no pickle.
        """
        self.done = state["done"]
        self._since_report = state["since_report"]
        self._returns = state["returns"].numpy()
        if "holds" in state:
            self._held, self._steps_to_hold = state["holds"].numpy()
        self._learner.restore(state["agent"])
        history = state["actions"].numpy()
        self._history = bytearray(history.tobytes())
        for inputs in history.reshape(-1, self._rollout.count, *self._learner.spaces.action_shape):
            self._rollout.step(self._from_history(inputs))
        if zlib.crc32(self._rollout.observations.tobytes()) != state["observations_crc"]:
            message = "The env is not determined by its seed, so the resumed run will differ."
            warnings.warn(message, stacklevel=2)


def learn(
    trainer: Trainer, progress: bool, callback: Callable[[Record], object] | None
) -> list[Record]:
    history = []
    for record in records_of(trainer, "learning", progress):
        history.append(record)
        if callback:
            callback(record)
    return history
