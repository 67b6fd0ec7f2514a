"""Reading any image as frames of colour indices: grey or RGB, stacked, or a channel a kind."""

from typing import NamedTuple, Self

import numpy as np
import torch

from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.layers import to_images, to_tensor, with_channels_first
from ucf_agents.things.colours import Recolouring


class Layout(NamedTuple):
    """What the channels of an image are."""

    frames: int
    """How many frames are stacked in them, oldest first."""
    is_layered: bool
    """Whether each channel of a frame marks one kind of object, and is no colour."""

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray) -> Self:
        """From images, (steps, channels, rows, columns) of bytes, before and after some steps."""
        channels = before.shape[1]
        frames = 1
        for count in range(2, channels + 1):
            each = channels // count
            # In a stack, a step moves every frame one place to the front.
            if channels % count == 0 and np.array_equal(before[:, each:], after[:, :-each]):
                frames = count
        brightest = after.max()
        is_on_or_off = bool(((after == 0) | (after == brightest)).all())
        may_be_colour = channels // frames == 3 and brightest > 1
        return cls(frames, is_on_or_off and not may_be_colour)

    def layers(self, channels: int) -> int:
        return channels // self.frames if self.is_layered else 1

    def frame(self, images: np.ndarray, age: int = 0) -> np.ndarray:
        """The frame of `age` steps ago, or else the oldest, as (batch, channels, rows, columns)."""
        count, channels, rows, columns = images.shape
        stack = images.reshape(count, self.frames, channels // self.frames, rows, columns)
        return stack[:, max(self.frames - 1 - age, 0)]

    def colours(self, images: np.ndarray, recolouring: Recolouring, age: int = 0) -> np.ndarray:
        """That frame as (batch, layers, rows, columns)."""
        frame = self.frame(images, age)
        if frame.shape[1] > 1 and not self.is_layered:
            frame = recolouring.colours_of(frame)[:, None]
        return np.ascontiguousarray(frame, np.uint8)


def as_pixels(observations: np.ndarray, spaces: Spaces) -> np.ndarray:
    """As (batch, channels, rows, columns) of bytes."""
    tensor = to_tensor(observations, torch.device("cpu"))
    if observations.dtype == np.uint8 and (spaces.black, spaces.white) == (0, 255):
        return with_channels_first(tensor, spaces).numpy()
    return as_bytes(to_images(tensor, spaces))


def as_bytes(images: torch.Tensor) -> np.ndarray:
    return (images.detach() * 255).round_().clamp_(0, 255).to("cpu", torch.uint8).numpy()
