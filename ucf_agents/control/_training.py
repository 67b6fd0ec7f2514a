"""The loop that lets an agent act in an env and learn, one resumable step at a time."""

import warnings
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from ucf_agents.data._rollout import Rollout
from ucf_agents.data._spaces import AnyEnv

if TYPE_CHECKING:
    from ucf_agents.control._ddqn import DDQN

REPORT_EVERY = 5000

Record = dict[str, float]


class Trainer:
    def __init__(self, agent: "DDQN", env: AnyEnv, steps: int) -> None:
        agent._spaces.require_same(env)
        self.agent, self.done, self.total = agent, 0, steps
        self._rollout = Rollout(env, int(agent._rng.integers(2**31)))
        self._history = bytearray()
        self._returns = np.zeros(self._rollout.count)
        self._since_report: dict[str, list[float]] = {}

    def step(self) -> Record | None:
        """Step every env and make the updates that are due. Every so often, return a record."""
        agent, before = self.agent, self.agent.env_steps
        actions = agent.act(self._rollout.observations, explore=True)
        self._history += (actions - agent._spaces.first_action).astype(np.uint8).tobytes()
        step = self._rollout.step(actions)
        within_budget = step.valid.cumsum() <= self.total - self.done
        agent._observe(step._replace(valid=step.valid & within_budget))
        self.done += agent.env_steps - before

        self._returns += step.rewards
        ended = step.terminated | step.truncated
        self._since_report.setdefault("training_return", []).extend(self._returns[ended].tolist())
        self._returns[ended] = 0

        period = agent.config.steps_per_update
        for _ in range(before // period, agent.env_steps // period):
            for name, loss in agent.update().items():
                self._since_report.setdefault(name, []).append(loss)
        if before // REPORT_EVERY == agent.env_steps // REPORT_EVERY and self.done < self.total:
            return None
        means = {name: float(np.mean(seen)) for name, seen in self._since_report.items() if seen}
        self._since_report = {}
        return {"env_steps": agent.env_steps, "epsilon": agent.epsilon, **means}

    def state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "agent": self.agent._state(),
            "actions": np.array(self._history, np.uint8),
            "observations_crc": zlib.crc32(self._rollout.observations.tobytes()),
            "returns": self._returns,
            "since_report": self._since_report,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Bring a new trainer of the same seed to where `state` was taken.

        The env gets there by taking the same actions again, which works for anyone's env and
        needs no pickle.
        """
        self.done, self._since_report = state["done"], state["since_report"]
        self._returns = state["returns"].numpy()
        self.agent._restore(state["agent"])
        history = state["actions"].numpy()
        self._history = bytearray(history.tobytes())
        for actions in history.reshape(-1, self._rollout.count):
            self._rollout.step(actions.astype(np.int64) + self.agent._spaces.first_action)
        if zlib.crc32(self._rollout.observations.tobytes()) != state["observations_crc"]:
            message = "The env is not determined by its seed, so the resumed run will differ."
            warnings.warn(message, stacklevel=2)
