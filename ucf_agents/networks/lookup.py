"""Features that repeat themselves, and two linear layers that read them without laying them out.

The layers give what torch's would, up to rounding. They make each distinct product only once, in
compiled loops, and that makes the paper's encoder quicker on a CPU.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from einops import einsum
from torch import Tensor

from ucf_agents.core.compiled import compiled

_compiled = compiled(fastmath=True)


class Lookup(NamedTuple):
    """Stands for the features `table[which]`, which are (batch, rows, columns, channels)."""

    table: Tensor
    which: Tensor

    def linear(self, weights: Tensor) -> Tensor:
        """The flattened features times `weights.T`, (batch, outputs)."""
        if weights.shape[1] != (given := self.which[0].numel() * self.table.shape[1]):
            raise ValueError(f"This layer takes {weights.shape[1]} features, not {given}.")
        places, entries, pair_at = _pairs(self.which.flatten(1).numpy(), len(self.table))
        features = self.table.index_select(0, torch.from_numpy(entries))
        by_place = weights.unflatten(1, (-1, features.shape[1]))
        products = _Products.apply(features, by_place, places)
        has_pair = products.new_zeros(len(pair_at), len(places))
        has_pair.scatter_(1, torch.from_numpy(pair_at), 1)
        return (products @ has_pair.T).T

    def convolved(self, kernel: Tensor) -> Tensor:
        """The convolution with one kernel of shape (channels, y, x), (batch, rows, columns)."""
        shares = einsum(self.table, kernel, "entry channel, channel y x -> entry y x")
        return _SumOfShares.apply(shares, self.which.numpy())


def laid_out(features: Tensor | Lookup) -> Tensor:
    if not isinstance(features, Lookup):
        return features
    table, which = features
    return table.index_select(0, which.flatten()).view(*which.shape, -1)


class _Products(torch.autograd.Function):
    """Each feature times the weights of its own place, (outputs, features)."""

    @staticmethod
    def forward(context: Any, features: Tensor, weights: Tensor, places: np.ndarray) -> Tensor:
        context.save_for_backward(features, weights)
        context.places = places
        return torch.from_numpy(_products(_array(features), _array(weights), places))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weights = map(_array, context.saved_tensors)
        of_features = _gradient_of_features(weights, context.places, _array(gradient))
        of_weights = _gradient_of_weights(features, context.places, _array(gradient))
        return torch.from_numpy(of_features), torch.from_numpy(of_weights), None


class _SumOfShares(torch.autograd.Function):
    """Each feature has a share in each output whose kernel covers it."""

    @staticmethod
    def forward(context: Any, shares: Tensor, which: np.ndarray) -> Tensor:
        context.shape = tuple(shares.shape)
        context.which = which
        return torch.from_numpy(_sum_of_shares(_array(shares), which))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        of_shares = _gradient_of_shares(context.shape, context.which, _array(gradient))
        return torch.from_numpy(of_shares), None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


@_compiled
def _pairs(which: np.ndarray, table_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The place and the entry of each pair that occurs, and each frame's pair at each place."""
    places = np.empty(which.size, np.uint32)
    entries = np.empty(which.size, np.int64)
    pair_at = np.empty_like(which)
    latest_pair = np.full(table_size, -1)
    count = 0
    for place in range(which.shape[1]):
        first_of_place = count
        for frame, entry in enumerate(which[:, place]):
            if latest_pair[entry] < first_of_place:
                latest_pair[entry] = count
                places[count] = place
                entries[count] = entry
                count += 1
            pair_at[frame, place] = latest_pair[entry]
    return places[:count], entries[:count], pair_at


@_compiled
def _products(features: np.ndarray, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    products = np.empty((len(weights), len(places)), features.dtype)
    for output in range(len(weights)):
        for pair in range(len(places)):
            place = places[pair]
            total = np.float32(0)
            for channel in range(weights.shape[2]):
                total += weights[output, place, channel] * features[pair, channel]
            products[output, pair] = total
    return products


@_compiled
def _gradient_of_features(
    weights: np.ndarray, places: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    of_features = np.zeros((len(places), weights.shape[2]), weights.dtype)
    for output in range(len(weights)):
        for pair in range(len(places)):
            place = places[pair]
            factor = gradient[output, pair]
            for channel in range(weights.shape[2]):
                of_features[pair, channel] += factor * weights[output, place, channel]
    return of_features


@_compiled
def _gradient_of_weights(
    features: np.ndarray, places: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    of_weights = np.empty((len(gradient), places[-1] + 1, features.shape[1]), features.dtype)
    for output in range(len(gradient)):
        of_weights[output] = 0
        for pair in range(len(places)):
            place = places[pair]
            factor = gradient[output, pair]
            for channel in range(features.shape[1]):
                of_weights[output, place, channel] += factor * features[pair, channel]
    return of_weights


@_compiled
def _sum_of_shares(shares: np.ndarray, which: np.ndarray) -> np.ndarray:
    count, rows, columns = which.shape
    _, height, width = shares.shape
    sums = np.zeros((count, rows - height + 1, columns - width + 1), shares.dtype)
    for frame, y, x in np.ndindex(count, height, width):
        for row in range(sums.shape[1]):
            entries = which[frame, row + y, x:]
            for column in range(sums.shape[2]):
                sums[frame, row, column] += shares[entries[column], y, x]
    return sums


@_compiled
def _gradient_of_shares(
    shape: tuple[int, int, int], which: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    of_shares = np.zeros(shape, gradient.dtype)
    for frame, row, column in np.ndindex(gradient.shape):
        value = gradient[frame, row, column]
        if value == 0:  # as it often is, under a ReLU
            continue
        for y in range(shape[1]):
            for x in range(shape[2]):
                of_shares[which[frame, row + y, column + x], y, x] += value
    return of_shares
