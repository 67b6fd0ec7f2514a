"""Randomness as a pure function of 64-bit seeds, so a batch equals its members drawn alone."""

import numpy as np

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def derive(seeds: np.ndarray, stream: np.ndarray | int) -> np.ndarray:
    """Output number `stream` of the SplitMix64 generators that start at `seeds`."""
    position = np.atleast_1d(stream).astype(np.uint64) + np.uint64(1)
    bits = seeds.astype(np.uint64) + position * _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def several(seeds: np.ndarray, count: int) -> np.ndarray:
    """`count` new seeds from each seed, along a new last axis."""
    return derive(seeds[..., None], np.arange(count))


def below(seeds: np.ndarray, bound: np.ndarray | int) -> np.ndarray:
    """A uniform integer in [0, bound) for each seed."""
    return (seeds % np.asarray(bound, np.uint64)).astype(np.int64)


def pick_cells(seeds: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Uniform (row, column) picks: seeds (n, k) and masks (n, rows, columns) give (n, k, 2)."""
    counted = allowed.reshape(len(allowed), -1).cumsum(axis=1, dtype=np.int32)
    rank = below(seeds, counted[:, -1:])
    cells = (counted[:, None, :] > rank[:, :, None]).argmax(axis=2)
    return np.stack(np.divmod(cells, allowed.shape[2]), axis=-1)
