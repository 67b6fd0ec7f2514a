"""What DDQN and SAC share: encoding steps, and keeping them in a replay for n-step returns."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.compute import Record
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.policy import EpsilonGreedy
from ucf_agents.data.env_checks import checked_rewards
from ucf_agents.data.replay import NO_SLOT, Experience, Replay
from ucf_agents.data.rollout import Step
from ucf_agents.data.transitions import Transitions
from ucf_agents.pretraining.representation import Representation


class OffPolicyLearner(ABC):
    def __init__(
        self, representation: Representation, config: Any, exploration: EpsilonGreedy, links: bool
    ) -> None:
        """With `links`, the replay knows which transition follows which."""
        self.representation = representation
        self.config = config
        self.exploration = exploration
        self.spaces = representation.spaces
        self.replay: Replay | None = None
        self._links = links
        self._updates = 0
        self._latest_slots = np.empty(0, np.int64)  # one for each env
        self._last_encoded: tuple[np.ndarray, Tensor] | None = None

    @abstractmethod
    def fresh_states(self, frames: np.ndarray) -> Tensor:
        """What the replay stores of some frames."""

    @abstractmethod
    def update(self) -> Record: ...

    def states(self, frames: np.ndarray) -> Tensor:
        """A loop shows each batch of frames up to three times, but it is encoded only once."""
        if self._last_encoded is None or not np.array_equal(self._last_encoded[0], frames):
            self._last_encoded = frames.copy(), self.fresh_states(frames)
        return self._last_encoded[1]

    def observe(self, step: Step) -> Experience:
        before = self.states(step.observations)
        after = self.states(step.next_observations)
        rows = np.flatnonzero(step.valid)
        columns = (before, step.actions, step.rewards, after, step.terminated)
        batch = self._experience(*(column[rows] for column in columns))
        replay = self._replay_for(batch.states)
        slots = np.full(len(before), NO_SLOT)
        slots[rows] = replay.add(batch)
        if self._links and len(self._latest_slots) == len(slots):
            replay.link(self._latest_slots, slots)
        self._latest_slots = np.where(step.truncated, NO_SLOT, slots)
        self.exploration.env_steps += len(rows)
        return batch

    def remember(self, data: Transitions) -> None:
        data.require_fit(self.spaces)
        states = self.fresh_states(data.frames)
        at = data.frame_index
        columns = (states[at], data.actions, data.rewards, states[at + 1], data.terminated)
        batch = self._experience(*columns)
        replay = self._replay_for(batch.states)
        slots = replay.add(batch)
        if self._links:
            replay.link(np.where(np.diff(at) == 1, slots[:-1], NO_SLOT), slots[1:])

    def state(self) -> dict[str, Any]:
        return {
            "env_steps": self.exploration.env_steps,
            "updates": self._updates,
            "replay": self.replay.state() if self.replay else None,
            "latest_slots": self._latest_slots,
            "rng": self.exploration.rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.exploration.env_steps = state["env_steps"]
        self._updates = state["updates"]
        self.exploration.rng.bit_generator.state = state["rng"]
        self._latest_slots = as_numpy(state.get("latest_slots", self._latest_slots))
        if state["replay"]:
            example = state["replay"]["states"].to(self.representation.device)
            self._replay_for(example).restore(state["replay"])

    def _experience(
        self, before: Any, actions: Any, rewards: Any, after: Any, terminated: Any
    ) -> Experience:
        rewards = checked_rewards(rewards, len(actions))
        actions = torch.tensor(self.spaces.to_inputs(actions), device=before.device)
        rewards, terminated = (
            torch.tensor(each, dtype=torch.float32, device=before.device)
            for each in (rewards, terminated)
        )
        return Experience(before, actions, rewards, after, terminated)

    def _replay_for(self, states: Tensor) -> Replay:
        if self.replay is None:
            self.replay = Replay(self.config.replay_size, states, self.spaces.action_shape)
        return self.replay
