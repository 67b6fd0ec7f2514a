"""The replay buffer, a ring of transitions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.memory import require_memory

NO_SLOT = -1


class Experience(NamedTuple):
    """States are latents, or frames for an agent that trains its encoder."""

    states: Tensor
    actions: Tensor
    rewards: Tensor
    next_states: Tensor
    terminated: Tensor


class Outcomes(NamedTuple):
    """Where some steps led, their discounted reward, and the factor on what comes after."""

    states: Tensor
    rewards: Tensor
    discounts: Tensor


class Replay:
    def __init__(self, capacity: int, examples: Tensor, action_shape: tuple[int, ...] = ()) -> None:
        """`examples` is any batch of states, for their shape, type and device."""
        state = examples.new_empty(examples.shape[1:])
        needed = capacity * (2 * state.nbytes + 24)
        what = f"A replay of {capacity:,} transitions"
        require_memory(needed, what, "Lower replay_size.", state.device)
        self._capacity = capacity
        self._added = 0
        self._device = state.device
        self._following = np.full(capacity, NO_SLOT)
        action_type = torch.float32 if action_shape else torch.int64
        self._columns = Experience(
            states=state.new_empty((capacity, *state.shape)),
            actions=state.new_empty((capacity, *action_shape), dtype=action_type),
            rewards=state.new_empty(capacity, dtype=torch.float32),
            next_states=state.new_empty((capacity, *state.shape)),
            terminated=state.new_empty(capacity, dtype=torch.float32),
        )

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, batch: Experience) -> np.ndarray:
        """Return the slot of each transition. Of too large a batch, the first get `NO_SLOT`."""
        count = len(batch.actions)
        slots = np.arange(self._added, self._added + count) % self._capacity
        slots[: -self._capacity] = NO_SLOT
        kept = slots[-self._capacity :]
        for column, values in zip(self._columns, batch, strict=True):
            column[kept] = values[-self._capacity :].to(column)
        self._following[kept] = NO_SLOT
        self._added += count
        return slots

    def link(self, earlier: np.ndarray, later: np.ndarray) -> None:
        """Join pairs of transitions, where the later one starts as the earlier one ended."""
        known = (earlier != NO_SLOT) & (later != NO_SLOT)
        earlier = earlier[known]
        later = later[known]
        columns = self._columns
        meet = (columns.next_states[earlier] == columns.states[later]).flatten(1).all(dim=1)
        joined = (meet & (columns.terminated[earlier] == 0)).cpu().numpy()
        self._following[earlier[joined]] = later[joined]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(len(self), size=count)

    def at(self, slots: np.ndarray) -> Experience:
        rows = self._tensor(slots)
        return Experience(*(column.index_select(0, rows) for column in self._columns))

    def outcomes(self, slots: np.ndarray, steps: int, discount: float) -> Outcomes:
        """What came of each transition within `steps` steps, or as many as are stored."""
        chains = np.empty((len(slots), steps), np.int64)
        last = slots
        for step in range(steps):
            chains[:, step] = slots
            last = np.where(slots == NO_SLOT, last, slots)
            slots = self._following[last]
        taken = chains != NO_SLOT
        columns = self._columns
        weights = self._tensor((discount ** np.arange(steps) * taken).astype(np.float32))
        rewards = columns.rewards.take(self._tensor(np.where(taken, chains, last[:, None])))
        rows = self._tensor(last)
        discounts = self._tensor((discount ** taken.sum(axis=1)).astype(np.float32))
        discounts *= 1 - columns.terminated.index_select(0, rows)
        states = columns.next_states.index_select(0, rows)
        return Outcomes(states, (rewards * weights).sum(dim=1), discounts)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def state(self) -> dict[str, Any]:
        filled = {name: column[: len(self)] for name, column in self._columns._asdict().items()}
        return {"added": self._added, "following": self._following[: len(self)], **filled}

    def restore(self, state: dict[str, Any]) -> None:
        self._added = state["added"]
        self._following[: len(self)] = state.get("following", NO_SLOT)
        for name, column in self._columns._asdict().items():
            column[: len(self)] = state[name]
