"""Drawing training batches that never span an episode boundary."""

import functools
import hashlib
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import Track
from ucf_agents.networks.foreground import Foreground
from ucf_agents.networks.layers import to_images, to_tensor
from ucf_envs.checks import integer

_MOST_FRAMES_OF_AN_EPISODE = 64


class Pairs(NamedTuple):
    """Pairs of frames from one episode. A frame that is in several is listed, and encoded, once."""

    frames: np.ndarray
    """Indices into the data."""
    rows: np.ndarray
    """The two rows of `frames` in each pair, (2, pairs)."""


class Sequences(NamedTuple):
    """Successive steps, each run from one episode."""

    frames: np.ndarray
    """The indices of the frames, (batch, length + 1), for `Batch.images`."""
    actions: Tensor
    """As in `Batch`, with the length as the second axis."""
    rewards: Tensor
    """(batch, length)"""


class Batch:
    """Random steps of the data, as a method's `losses` gets them. Frames are named by index."""

    now: np.ndarray
    """The index of the frame before each step, (batch,)."""
    after: np.ndarray
    """The index of the frame after each step, (batch,)."""
    actions: Tensor
    """Each step's action, counted from zero, (batch,), or a Box's in −1..1, (batch, n)."""
    rewards: Tensor
    """The reward of each step, (batch,)."""
    rng: np.random.Generator
    """The generator to draw any other randomness from, so that a run can be resumed exactly."""

    def __init__(self, sampler: "Sampler", size: int, track: Track | None = None) -> None:
        self._sampler = sampler
        self.rng = sampler.rng
        self.track = track
        if track:
            count = np.searchsorted(track.steps, len(sampler.actions))
            weights = track.step_weights[:count]
            self._steps = self.rng.choice(track.steps[:count], size, p=weights / weights.sum())
        else:
            self._steps = self.rng.choice(len(sampler.actions), size)
        self.now = sampler.data.frame_index[self._steps]
        self.after = self.now + 1
        self.actions = self.tensor(sampler.actions[self._steps])
        self.rewards = self.tensor(sampler.data.rewards[self._steps].astype(np.float32))

    def sequences(self, length: int) -> "Sequences":
        """Return as many runs of `length` successive steps as the batch has steps."""
        sampler = self._sampler
        frames = sampler.data.frame_index[: len(sampler.actions)]
        length = integer("length", length, 1, len(frames))
        starts = np.flatnonzero(frames[length - 1 :] - frames[: len(frames) - length + 1] < length)
        if not len(starts):
            raise ValueError(f"No episode has {length} steps. Ask for shorter sequences.")
        steps = self.rng.choice(starts, len(self.now))[:, None] + np.arange(length)
        return Sequences(
            frames[steps[:, :1]] + np.arange(length + 1),
            self.tensor(sampler.actions[steps]),
            self.tensor(sampler.data.rewards[steps].astype(np.float32)),
        )

    def elsewhere_in_episode(self) -> np.ndarray:
        """Return, for each step, the index of any other frame of its episode."""
        first, last = (bound[self._steps] for bound in self._sampler.episode_bounds)
        others = self.rng.integers(first, last)
        return others + (others >= self.now)

    def pairs_in_episodes(self, count: int) -> Pairs:
        # Pairs every frame of some episodes with a random other one.
        first_frames, last_frames = self._sampler.episode_bounds
        pairs = []
        for step in self.rng.integers(len(first_frames), size=count):
            episode = np.arange(first_frames[step], last_frames[step] + 1)
            episode = self.rng.permutation(episode)[:_MOST_FRAMES_OF_AN_EPISODE]
            pairs.append([episode, np.roll(episode, 1)])
        indices: np.ndarray = np.concatenate(pairs, axis=1)
        frames, rows = np.unique(self._sampler.first_alike[indices], return_inverse=True)
        return Pairs(frames, rows.reshape(indices.shape))

    def later(self, horizon: int) -> np.ndarray:
        """Return, for each step, the index of a frame 1 to `horizon` steps on in its episode."""
        last = self._sampler.episode_bounds[1][self._steps]
        return self.rng.integers(self.after, np.minimum(self.now + horizon, last) + 1)

    def images(self, *indices: np.ndarray) -> Tensor:
        """Return the frames at all these indices, as (n, channels, height, width) in 0..1."""
        frames = self._sampler.data.frames[np.concatenate(indices, axis=None)]
        return to_images(to_tensor(frames, self._sampler.device), self._sampler.spaces)

    def foreground(self, stride: int | None) -> Foreground:
        sampler = self._sampler
        if sampler.foreground is None:
            unfitted = Foreground(sampler.spaces, stride).to(sampler.device)
            sampler.foreground = unfitted.fit(sampler.data.frames)
        return sampler.foreground

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return an array as a tensor on the device that trains."""
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=dtype, device=self._sampler.device)


class Sampler:
    def __init__(
        self,
        data: Transitions,
        spaces: Spaces,
        rng: np.random.Generator,
        device: torch.device,
        steps: int | None = None,
    ) -> None:
        """It draws from the first so many `steps`, by default from all."""
        steps = steps or len(data)
        self.data = data
        self.spaces = spaces
        self.rng = rng
        self.device = device
        self.actions = spaces.to_inputs(data.actions[:steps])
        self.foreground: Foreground | None = None
        lengths = data.episode_lengths
        last_frames = (lengths + 1).cumsum() - 1
        lasts = last_frames.clip(max=data.frame_index[steps - 1] + 1).repeat(lengths)
        self.episode_bounds = (last_frames - lengths).repeat(lengths)[:steps], lasts[:steps]

    @functools.cached_property
    def first_alike(self) -> np.ndarray:
        """For each frame, the index of the first one with the same pixels."""
        first_seen: dict[bytes, int] = {}
        digests = (hashlib.sha256(frame.tobytes()).digest() for frame in self.data.frames)
        return np.array([first_seen.setdefault(each, index) for index, each in enumerate(digests)])
