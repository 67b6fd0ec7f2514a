"""Chroma keying in reverse: keeping the colours that a renderer draws, and blanking a video.

A renderer gives the same few colours in every episode, so each is a spike in that episode's
histogram. A video's histogram is smooth, and differs from clip to clip.
"""

import dataclasses
import weakref
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import uniform_filter
from torch import Tensor, nn
from torch.nn.functional import pad

from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.layers import to_frames, to_images, to_tensor

_LEVELS = {1: 256, 3: 128}  # of each channel, for grey and for colour
_EPISODES = 24
_FEWEST_EPISODES = 8
_FRAMES_AN_EPISODE = 64
_NEIGHBOURHOOD = 5  # levels along each channel
_SPIKE_ABOVE = 2  # times the geometric mean of the neighbourhood
_STEADY_ABOVE = 0.7  # the share of the episodes
_PIXELS_AT_ONCE = 2**22


class Survey(NamedTuple):
    is_steady: Tensor
    """For each colour, whether it is kept."""
    blanked: float
    """The share of the pixels that are not."""
    moving: float
    """The share of those that change from one frame to the next."""


_SURVEYS: weakref.WeakKeyDictionary[Transitions, Survey] = weakref.WeakKeyDictionary()
_KEYED: weakref.WeakKeyDictionary[Transitions, tuple[Tensor, Transitions]]
_KEYED = weakref.WeakKeyDictionary()


class ColourKey(nn.Module):
    is_steady: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.channels = spaces.image[2] // spaces.stacked
        if self.channels not in _LEVELS:
            raise ValueError("A colour key needs grey or RGB frames. Set colour_key to 'off'.")
        colours = _LEVELS[self.channels] ** self.channels
        self.register_buffer("is_steady", torch.ones(colours, dtype=torch.bool))

    def fit(self, data: Transitions) -> None:
        self.is_steady.copy_(survey(data).is_steady)

    def forward(self, images: Tensor) -> Tensor:
        frames = images.unflatten(1, (-1, self.channels))
        colours = _colours(frames)
        is_kept = self.is_steady[colours]
        if self.channels == 1:  # with so few levels, a video often has a steady one in a lone pixel
            is_kept &= _has_a_twin(colours)
        return (frames * is_kept.unsqueeze(2)).flatten(1, 2)

    def keyed(self, data: Transitions) -> Transitions:
        """The data with its frames as this key leaves them. It is made once, for all that ask."""
        if data not in _KEYED or not _KEYED[data][0].equal(self.is_steady):
            spaces = data.spaces.scaled_to(data.frames)
            frames = np.empty_like(data.frames)
            count = _PIXELS_AT_ONCE // data.frames[0].size + 1
            for rows in (slice(first, first + count) for first in range(0, len(frames), count)):
                images = to_images(to_tensor(data.frames[rows], self.is_steady.device), spaces)
                is_kept = to_frames(self(images), spaces).cpu().numpy() > spaces.black
                frames[rows] = np.where(is_kept, data.frames[rows], frames.dtype.type(spaces.black))
            _KEYED[data] = self.is_steady.clone(), dataclasses.replace(data, frames=frames)
        return _KEYED[data][1]


def can_key(data: Transitions) -> bool:
    return data.frames.dtype == np.uint8 and data.spaces.image[2] // data.spaces.stacked in _LEVELS


def survey(data: Transitions) -> Survey:
    if data not in _SURVEYS:
        _SURVEYS[data] = _surveyed(data)
    return _SURVEYS[data]


def _surveyed(data: Transitions) -> Survey:
    spaces = data.spaces.scaled_to(data.frames)
    channels = spaces.image[2] // spaces.stacked
    shape = (_LEVELS[channels],) * channels

    def colours_of(frames: np.ndarray) -> Tensor:
        return _colours(to_images(to_tensor(frames, torch.device("cpu")), spaces)[:, -channels:])

    episodes = [each["observations"] for each in data.episodes()]
    if len(episodes) < _FEWEST_EPISODES:
        episodes = np.array_split(data.frames, min(_FEWEST_EPISODES, len(data.frames)))
    histograms = []
    for frames in _spread(episodes, _EPISODES):
        colours = colours_of(np.array(_spread(frames, _FRAMES_AN_EPISODE)))
        present, counts = colours.unique(return_counts=True)
        histograms.append((present.numpy(), counts.numpy() * _FRAMES_AN_EPISODE / len(colours)))
    present, counts = map(np.concatenate, zip(*histograms, strict=True))
    mean = np.bincount(present, counts, np.prod(shape)) / len(histograms)
    logs = np.log1p(mean, dtype=np.float32).reshape(shape)
    usual = np.expm1(uniform_filter(logs, _NEIGHBOURHOOD, mode="mirror")).ravel()
    spikes = np.bincount(present, counts > _SPIKE_ABOVE * usual[present], len(usual))
    is_steady = torch.from_numpy(spikes > _STEADY_ABOVE * len(histograms))

    before = np.array(_spread(data.frame_index, _FRAMES_AN_EPISODE))
    now, after = colours_of(data.frames[before]), colours_of(data.frames[before + 1])
    is_blanked = ~is_steady[now]
    moving = (is_blanked & (now != after)).sum() / is_blanked.sum().clamp(min=1)
    return Survey(is_steady, float(is_blanked.float().mean()), float(moving))


def _spread(items: np.ndarray | list[np.ndarray], most: int) -> list[np.ndarray]:
    return [items[each] for each in np.unique(np.linspace(0, len(items) - 1, most).astype(int))]


def _colours(frames: Tensor) -> Tensor:
    """The number of each pixel's colour. The channels are the third axis from the end."""
    levels = _LEVELS[frames.shape[-3]]
    first, *others = (frames.detach() * (levels - 0.5)).int().clamp(0, levels - 1).unbind(-3)
    for channel in others:
        first = first * levels + channel
    return first


def _has_a_twin(colours: Tensor) -> Tensor:
    """Whether a pixel beside, above or below has the same colour."""
    across = colours.diff(dim=-1) == 0
    down = colours.diff(dim=-2) == 0
    sides = (
        pad(across, (0, 1)),
        pad(across, (1, 0)),
        pad(down, (0, 0, 0, 1)),
        pad(down, (0, 0, 1, 0)),
    )
    return torch.stack(sides).any(dim=0)
