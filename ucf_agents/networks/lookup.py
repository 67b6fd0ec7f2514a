"""Features that repeat themselves, and two linear layers that read them without laying them out.

The layers give what torch's would, up to rounding. They make each distinct product only once, in
compiled loops, and that makes the paper's encoder quicker on a CPU.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from einops import einsum
from torch import Tensor

from ucf_agents.core.compiled import compiled, inlined

_compiled = compiled(fastmath=True)


class Lookup(NamedTuple):
    """Stands for the features `table[which]`, which are (batch, rows, columns, channels)."""

    table: Tensor
    which: Tensor

    def linear(self, weights: Tensor) -> Tensor:
        """The flattened features times `weights.T`, (batch, outputs).

        This is quick if `weights.T` is contiguous, so that the weights of a place lie together.
        """
        if weights.shape[1] != (given := self.which[0].numel() * self.table.shape[1]):
            raise ValueError(f"This layer takes {weights.shape[1]} features, not {given}.")
        pairs = _pairs(self.which.flatten(1).T.contiguous().numpy(), len(self.table))
        by_place = weights.T.unflatten(0, (-1, self.table.shape[1]))
        return _SumOfProducts.apply(self.table, by_place, pairs)

    def convolved(self, kernel: Tensor) -> Tensor:
        """The convolution with one kernel of shape (channels, y, x), (batch, rows, columns)."""
        shares = einsum(self.table, kernel, "entry channel, channel y x -> entry y x")
        return _SumOfShares.apply(shares, self.which.numpy())


def laid_out(features: Tensor | Lookup) -> Tensor:
    if not isinstance(features, Lookup):
        return features
    table, which = features
    return table.index_select(0, which.flatten()).view(*which.shape, -1)


class _Pairs(NamedTuple):
    """The pairs of a place and an entry of the table that occur in a batch, ordered by place."""

    starts: np.ndarray
    """Each place's first pair, and then the number of pairs."""
    entries: np.ndarray
    of_frames: np.ndarray
    """Which of a place's own pairs each frame has there, (places, batch)."""


class _SumOfProducts(torch.autograd.Function):
    """Each feature is multiplied by the weights of its place, (places, channels, outputs)."""

    @staticmethod
    def forward(context: Any, table: Tensor, weights: Tensor, pairs: _Pairs) -> Tensor:
        context.save_for_backward(table, weights)
        context.pairs = pairs
        return torch.from_numpy(_sum_of_products(_array(table), _array(weights), pairs))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        table, weights = map(_array, context.saved_tensors)
        of_table, of_weights = _gradient_of_factors(table, weights, context.pairs, _array(gradient))
        return torch.from_numpy(of_table), torch.from_numpy(of_weights), None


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
def _pairs(which: np.ndarray, table_size: int) -> _Pairs:
    starts = np.zeros(len(which) + 1, np.int64)
    entries = np.empty(which.size, np.int64)
    of_frames = np.empty(which.shape, np.uint32)
    latest_pair = np.full(table_size, -1)
    count = 0
    for place in range(len(which)):
        for frame, entry in enumerate(which[place]):
            if latest_pair[entry] < starts[place]:
                latest_pair[entry] = count
                entries[count] = entry
                count += 1
            of_frames[place, frame] = latest_pair[entry] - starts[place]
        starts[place + 1] = count
    return _Pairs(starts, entries[:count], of_frames)


@inlined
def _add_row(values: np.ndarray, row: int, sums: np.ndarray, sum_row: int) -> None:
    for column in range(values.shape[1]):
        sums[sum_row, column] += values[row, column]


@_compiled
def _features_at(place: int, table: np.ndarray, pairs: _Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The entries that occur at a place, and their rows of the table."""
    entries = pairs.entries[pairs.starts[place] : pairs.starts[place + 1]]
    features = np.zeros((len(entries), table.shape[1]), table.dtype)
    for pair, entry in enumerate(entries):  # Numba is slow at `table[entries]`
        _add_row(table, entry, features, pair)
    return entries, features


@_compiled
def _sum_of_products(table: np.ndarray, weights: np.ndarray, pairs: _Pairs) -> np.ndarray:
    sums = np.zeros((pairs.of_frames.shape[1], weights.shape[2]), table.dtype)
    for place in range(len(weights)):
        _, features = _features_at(place, table, pairs)
        products = features @ weights[place]
        for frame, pair in enumerate(pairs.of_frames[place]):
            _add_row(products, pair, sums, frame)
    return sums


@_compiled
def _gradient_of_factors(
    table: np.ndarray, weights: np.ndarray, pairs: _Pairs, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    of_table = np.zeros_like(table)
    of_weights = np.empty_like(weights)
    for place in range(len(weights)):
        entries, features = _features_at(place, table, pairs)
        of_products = np.zeros((len(entries), gradient.shape[1]), gradient.dtype)
        for frame, pair in enumerate(pairs.of_frames[place]):
            _add_row(gradient, frame, of_products, pair)
        np.dot(features.T, of_products, of_weights[place])
        of_features = of_products @ weights[place].T
        for pair, entry in enumerate(entries):
            _add_row(of_features, pair, of_table, entry)
    return of_table, of_weights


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
