"""Drawing training batches that never span an episode boundary."""

import numpy as np
import torch
from torch import Tensor

from ucf_agents.data._transitions import Transitions


class Batch:
    """Random steps of the data, and the indices of frames around them."""

    def __init__(self, sampler: "Sampler", size: int) -> None:
        self._sampler, self.rng = sampler, sampler.rng
        self._steps = self.rng.integers(len(sampler.actions), size=size)
        self.now = sampler.data.frame_index[self._steps]
        self.after = self.now + 1
        self.actions = self.tensor(sampler.actions[self._steps])

    def elsewhere_in_episode(self) -> np.ndarray:
        """For each step, any other frame of its episode."""
        first, last = (bound[self._steps] for bound in self._sampler.episode_bounds)
        others = self.rng.integers(first, last)
        return others + (others >= self.now)

    def later(self, horizon: int) -> np.ndarray:
        """For each step, a frame of its episode from 1 to `horizon` steps on."""
        last = self._sampler.episode_bounds[1][self._steps]
        return self.rng.integers(self.after, np.minimum(self.now + horizon, last) + 1)

    def frames(self, *indices: np.ndarray) -> Tensor:
        """The frames of all the index arrays end to end, for one pass through the encoder."""
        return self.tensor(self._sampler.data.frames[np.concatenate(indices)])

    def tensor(self, array: np.ndarray) -> Tensor:
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=dtype, device=self._sampler.device)


class Sampler:
    def __init__(self, data: Transitions, rng: np.random.Generator, device: torch.device) -> None:
        self.data, self.rng, self.device = data, rng, device
        self.actions = data._spaces.action_indices(data.actions)
        lengths = data.episode_lengths
        last_frames = (lengths + 1).cumsum() - 1
        self.episode_bounds = (last_frames - lengths).repeat(lengths), last_frames.repeat(lengths)
