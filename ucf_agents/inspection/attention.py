"""Saliency maps: which pixels zc comes from."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from ucf_agents.core.compute import evaluating
from ucf_agents.core.figures import show_image
from ucf_agents.inspection.drawing import frame_panels
from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.heads import Place
from ucf_agents.networks.layers import to_images, to_tensor
from ucf_agents.networks.viewing import viewable
from ucf_agents.pretraining.method import Method
from ucf_agents.pretraining.representation import Representation
from ucf_agents.things.encoder import ObjectEncoder

_TINT = np.array([255, 40, 200])
_OPACITY = 0.7


def plot_attention(representation: Representation, observations: Any) -> Figure:
    """Draw one observation, or a batch of up to 24, with a tint on the pixels that zc comes from.

    If zc is a place in the image, the tint is the heat map that gives this place. For any other
    encoder it shows how strongly each pixel would change zc.
    """

    def draw(axes: Any, frame: np.ndarray) -> None:
        show_image(axes, tinted(representation, frame[None])[0])

    return _frames_drawn(representation, observations, draw, Method.picture_title)


def plot_things(representation: Representation, observations: Any) -> Figure:
    """Draw one observation, or a batch of up to 24, with what the method "things" sees in it.

    The player has a pink box. Each other thing has the colour of its kind, or white if it is in a
    slot for any kind. A line shows where a thing will be in three steps at its present speed. A
    blue tint marks the cells of the map that hold still things, such as pellets or a score.
    """
    if not isinstance(representation.encoder, ObjectEncoder):
        raise ValueError(
            f"This picture needs a latent of the method 'things', not of "
            f"{representation.method!r}. For any other, use plot_attention."
        )
    return plot_sight(representation, observations)


def plot_sight(representation: Representation, observations: Any) -> Figure:
    """The method's own picture of some observations, or else that of `plot_attention`."""
    model = representation.model
    if not model.has_picture:
        return plot_attention(representation, observations)
    return _frames_drawn(representation, observations, model.draw, model.picture_title)


def _frames_drawn(
    representation: Representation, observations: Any, draw: Any, title: str
) -> Figure:
    frames, _ = representation.spaces.as_batch(observations)
    figure, panels = frame_panels(len(frames), representation.spaces)
    for axes, frame in zip(panels, frames, strict=True):
        draw(axes, frame)
    figure.suptitle(title)
    return figure


def tinted(representation: Representation, frames: np.ndarray) -> np.ndarray:
    """The frames in RGB, with the attention laid over them."""
    images = viewable(frames, representation.spaces)
    weights = _attention(representation, frames)
    cover = _OPACITY * (weights / weights.max(axis=(1, 2), keepdims=True).clip(1e-30))[..., None]
    coloured = images if images.ndim == 4 else images[..., None]
    return ((1 - cover) * coloured + cover * _TINT).astype(np.uint8)


def _attention(representation: Representation, frames: np.ndarray) -> np.ndarray:
    encoder = representation.encoder
    height, width, _ = representation.spaces.image
    images = to_images(to_tensor(frames, representation.device), representation.spaces)
    weights = np.zeros((len(frames), height, width))
    blur = max(height, width) / 60
    if isinstance(encoder, SplitEncoder) and isinstance(encoder.controllable, Place):
        with torch.no_grad():
            seen = encoder.key(images) if encoder.key else images
            heat = encoder.controllable.heat(encoder.stem(seen)).cpu().numpy()
        first = encoder.stem.first_centre
        stride = encoder.stem.stride
        centres = weights[:, first::stride, first::stride]
        rows, columns = np.minimum(centres.shape[1:], heat.shape[1:])
        centres[:, :rows, :columns] = heat[:, :rows, :columns]
        blur = max(blur, 0.6 * stride)
    elif (own := representation.model.attention(images)) is not None:
        weights = own
    else:
        with evaluating(encoder), torch.enable_grad():
            zc = encoder(images.requires_grad_())[0]
            for values in zc.unbind(dim=1) if zc.requires_grad else ():
                [slope] = torch.autograd.grad(
                    values.sum(), images, retain_graph=True, materialize_grads=True
                )
                weights += slope.square().sum(dim=1).cpu().numpy()
    return np.asarray(gaussian_filter(weights, (0, blur, blur), mode="constant"))
