"""Observations of any layout as pictures for a person."""

import numpy as np
import torch
from einops import rearrange
from matplotlib import colormaps

from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.layers import to_images, to_tensor


def viewable(frames: np.ndarray, spaces: Spaces, stacked: int = 1) -> np.ndarray:
    """Observations as grey or RGB bytes. Of a stack of whole frames, the last one is shown.

    `stacked` is the number of frames in the channels, where the shape does not tell.
    """
    images = to_images(to_tensor(frames, torch.device("cpu")), spaces).clamp(0, 1).numpy()
    stacked = spaces.shape[0] if len(spaces.shape) == 4 else stacked
    images = rearrange(images, "n (frame channel) y x -> frame n y x channel", frame=stacked)[-1]
    if images.shape[3] not in (1, 3):
        images = _hue_for_each_channel(images)
    as_bytes = (255 * images).round().astype(np.uint8)
    return as_bytes[..., 0] if images.shape[3] == 1 else as_bytes


def _hue_for_each_channel(images: np.ndarray) -> np.ndarray:
    """Where all channels agree, as in the still parts of a grey stack, the hues add up to grey."""
    hues = colormaps["hsv"](np.linspace(0, 1, images.shape[3], endpoint=False))[:, :3]
    mixed = images @ (hues / hues.sum(axis=0).clip(1e-9))
    brightness = images.max(axis=3, keepdims=True)
    return np.asarray(mixed * brightness / mixed.max(axis=3, keepdims=True).clip(1e-9))
