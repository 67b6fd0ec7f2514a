"""Reading any image as frames of shades: grey or colour, stacked or not, or a channel a kind."""

from typing import NamedTuple, Self

import numpy as np

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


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

    def shades(self, images: np.ndarray, age: int = 0) -> np.ndarray:
        """The frame of `age` steps ago, or else the oldest, as (batch, layers, rows, columns)."""
        count, channels, rows, columns = images.shape
        stack = images.reshape(count, self.frames, channels // self.frames, rows, columns)
        frame = stack[:, max(self.frames - 1 - age, 0)]
        if frame.shape[1] > 1 and not self.is_layered:
            # Two colours of the same brightness become one shade, as in Atari's own grey frames.
            weights = np.resize(_LUMA, frame.shape[1])
            frame = np.einsum("ncyx,c->nyx", frame, weights / weights.sum())[:, None].round()
        return np.ascontiguousarray(frame, np.uint8)
