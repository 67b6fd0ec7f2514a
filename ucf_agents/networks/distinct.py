"""Computing each distinct patch of an image only once, with the same result."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.compiled import compiled
from ucf_agents.networks.lookup import Lookup

_WORTH_IT_BELOW = 0.8  # the distinct windows' pixels, as a fraction of the batch's
_RECENT = 4096
_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)


def once_per_window(
    network: Callable[[Tensor], Tensor], images: Tensor, size: int, stride: int
) -> Tensor | Lookup:
    """`network(images)`, for a network whose outputs each see one window of `size` pixels a side.

    A batch of mazes has 40,000 windows but only some 500 different ones. Where that saves work,
    the network runs on those alone, and the result is a `Lookup` of its outputs.
    """
    # A GPU needs no help, and the compiled loops know only the CPU's float32.
    is_plain = images.device.type == "cpu" and images.dtype == torch.float32
    has_windows = images.dim() == 4 and images.numel() and min(images.shape[2:]) >= size
    if not is_plain or images.requires_grad or not has_windows:
        return network(images)
    bits = images.contiguous().numpy().view(np.uint32)
    examples, which = _distinct(_window_hashes(bits, size, stride))
    if len(examples) * size**2 > _WORTH_IT_BELOW * images[:, 0].numel():
        return network(images)
    windows = images.unfold(2, size, stride).unfold(3, size, stride).movedim(1, 3)
    table = network(windows[np.unravel_index(examples, which.shape)]).flatten(1)
    return Lookup(table, torch.from_numpy(which))


@compiled()
def _mixed(hash_so_far: np.uint64, value: np.uint64) -> np.uint64:
    product = (hash_so_far ^ value) * _ODD_NUMBER
    return product ^ product >> np.uint64(32)


@compiled()
def _window_hashes(bits: np.ndarray, size: int, stride: int) -> np.ndarray:
    """A 64-bit number for each window, which is equal where the pixels are."""
    count, channels, height, width = bits.shape
    rows = (height - size) // stride + 1
    columns = (width - size) // stride + 1
    hashes = np.zeros((count, rows, columns), np.uint64)
    for frame, row in np.ndindex(count, rows):
        of_pixel_columns = np.zeros(width, np.uint64)
        for channel, y in np.ndindex(channels, size):
            pixels = bits[frame, channel, row * stride + y]
            for x in range(width):
                of_pixel_columns[x] = _mixed(of_pixel_columns[x], np.uint64(pixels[x]))
        of_row = hashes[frame, row]
        for x in range(size):
            for column in range(columns):
                of_row[column] = _mixed(of_row[column], of_pixel_columns[column * stride + x])
    return hashes


@compiled()
def _distinct(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of the first of each different hash, and which of those each hash equals."""
    flat = hashes.ravel()
    numbers = {flat[0]: 0}
    firsts = [0]
    which = np.zeros(len(flat), np.int64)
    recent = np.zeros(_RECENT, np.int64)  # by a hash's last bits, and quicker than the dict
    for index in range(1, len(flat)):
        slot = flat[index] % np.uint64(_RECENT)
        if flat[recent[slot]] == flat[index]:
            which[index] = which[recent[slot]]
            continue
        recent[slot] = index
        which[index] = numbers.setdefault(flat[index], len(firsts))
        if which[index] == len(firsts):
            firsts.append(index)
    return np.array(firsts), which.reshape(hashes.shape)
