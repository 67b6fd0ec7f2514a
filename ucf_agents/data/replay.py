"""A ring buffer of transitions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.memory import require_memory


class Experience(NamedTuple):
    """States are latents, or frames for an agent that trains its encoder."""

    states: Tensor
    actions: Tensor
    rewards: Tensor
    next_states: Tensor
    terminated: Tensor


class Replay:
    def __init__(self, capacity: int, examples: Tensor) -> None:
        """`examples` is any batch of states, for their shape, type and device."""
        state = examples.new_empty(examples.shape[1:])
        needed = capacity * (2 * state.nbytes + 16)
        what = f"A replay of {capacity:,} transitions"
        require_memory(needed, what, "Lower replay_size.", state.device)
        self._capacity, self._added, self._device = capacity, 0, state.device
        self._columns = Experience(
            states=state.new_empty((capacity, *state.shape)),
            actions=state.new_empty(capacity, dtype=torch.int64),
            rewards=state.new_empty(capacity, dtype=torch.float32),
            next_states=state.new_empty((capacity, *state.shape)),
            terminated=state.new_empty(capacity, dtype=torch.float32),
        )

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, batch: Experience) -> None:
        count = len(batch.actions)
        slots = torch.arange(self._added, self._added + count, device=self._device) % self._capacity
        for column, values in zip(self._columns, batch, strict=True):
            column[slots[-self._capacity :]] = values[-self._capacity :].to(column)
        self._added += count

    def sample(self, count: int, rng: np.random.Generator) -> Experience:
        slots = torch.as_tensor(rng.integers(len(self), size=count), device=self._device)
        return Experience(*(column.index_select(0, slots) for column in self._columns))

    def state(self) -> dict[str, Any]:
        filled = {name: column[: len(self)] for name, column in self._columns._asdict().items()}
        return {"added": self._added, **filled}

    def restore(self, state: dict[str, Any]) -> None:
        self._added = state["added"]
        for name, column in self._columns._asdict().items():
            column[: len(self)] = state[name]
