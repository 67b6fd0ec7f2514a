"""Saving work on images that repeat themselves, with the same result as doing all of it."""

from collections.abc import Callable

import torch
from torch import Tensor

_WORTH_IT_BELOW = 0.8  # the distinct windows' pixels, as a fraction of the batch's


def once_per_window(
    network: Callable[[Tensor], Tensor], images: Tensor, size: int, stride: int
) -> Tensor:
    """`network(images)`, for a network whose outputs each see one window of `size` pixels a side.

    A batch of mazes has 40,000 windows but only some 500 different ones. The network runs on
    those, and its outputs are laid out again as (batch, rows, columns, channels).
    """
    # Summing the gradients of equal windows is not repeatable on a GPU, which needs no help.
    if images.device.type != "cpu" or images.requires_grad or not len(images):
        return network(images)
    keys = _window_hashes(images, size, stride)
    distinct, which = keys.flatten().unique(return_inverse=True)
    if len(distinct) * size**2 > _WORTH_IT_BELOW * images[:, 0].numel():
        return network(images)
    examples = torch.empty_like(distinct).scatter_(0, which, torch.arange(len(which)))
    windows = images.unfold(2, size, stride).unfold(3, size, stride).movedim(1, 3)
    outputs = network(windows[torch.unravel_index(examples, keys.shape)]).flatten(1)
    return outputs.index_select(0, which).view(*keys.shape, -1)


def _window_hashes(images: Tensor, size: int, stride: int) -> Tensor:
    """A 64-bit number for each window, which is equal where the pixels are."""
    random = torch.Generator().manual_seed(0)
    keys = images.view(torch.int32).long()
    keys = keys ^ keys >> 16  # the low bits of a float are often all zero
    for axis, length, step in ((1, images.shape[1], 1), (2, size, stride), (3, size, stride)):
        parts = keys.unfold(axis, length, step).unbind(-1)
        keys = torch.zeros_like(parts[0], memory_format=torch.contiguous_format)
        weights = torch.randint(2**62, [length], generator=random).tolist()
        for part, weight in zip(parts, weights, strict=True):
            keys.add_(part, alpha=2 * weight + 1)
    return keys[:, 0]
