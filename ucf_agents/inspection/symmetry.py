"""Measures of how well actions on a latent mirror the symmetries of a cyclic world."""

import itertools
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from ucf_agents.inspection.measures import as_array

_AXES_AND_SIGNS = ((0, -1), (0, 1), (1, -1), (1, 1))  # up, down, left, right


def rotation_error(matrices: Any, size: int) -> float:
    """Return the MSE of the 4×4 matrices of up, down, left and right against ideal rotations.

    The rotations are by ±2π/size. Either plane may serve either axis, in either orientation.
    The mean is over the entries of the four rotating blocks, though an error anywhere in a matrix
    adds to it.
    """
    matrices = as_array(matrices)
    if matrices.shape != (4, 4, 4):
        raise ValueError(f"Expected four 4×4 matrices, not shape {matrices.shape}.")
    errors = []
    for swapped, *orientations in itertools.product((0, 1), (-1, 1), (-1, 1)):
        ideal = []
        for axis, sign in _AXES_AND_SIGNS:
            angle = sign * orientations[axis] * 2 * np.pi / size
            blocks = [[[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], np.eye(2)]
            ideal.append(block_diag(*(blocks if axis == swapped else blocks[::-1])))
        errors.append(np.square(matrices - ideal).sum() / 16)
    return float(min(errors))


def equivariance_error(predicted: Any, true_next: Any) -> float:
    """Return the MSE of predicted latents over the variance of the true ones, both (rows, n)."""
    predicted = as_array(predicted)
    true_next = as_array(true_next)
    variance = true_next.var(axis=0).mean()
    return float(np.square(predicted - true_next).mean() / variance) if variance else np.inf


def composed_determinants(matrices: Any, compositions: int) -> np.ndarray:
    """Return the determinants of each matrix's first powers, as (compositions, actions)."""
    with np.errstate(over="ignore"):
        return np.linalg.det(as_array(matrices)) ** np.arange(1, compositions + 1)[:, None]


def rollout_accuracy(
    matrices: Any, latents: Any, successors: Any, steps: int, trials: int = 1000, seed: int = 0
) -> float:
    """Return how often a latent, carried through random actions, ends nearest to the true one.

    `latents` has a row for every state, and `successors[state, action]` is the next state's row.
    """
    matrices = as_array(matrices)
    latents = as_array(latents)
    successors = np.asarray(successors)
    rng = np.random.default_rng(seed)
    states = rng.integers(len(latents), size=trials)
    imagined = latents[states]
    for actions in rng.integers(len(matrices), size=(steps, trials)):
        imagined = np.einsum("nij,nj->ni", matrices[actions], imagined)
        states = successors[states, actions]
    return float((cdist(imagined, latents).argmin(axis=1) == states).mean())


def orbit_dispersion(latents: Any, successors: Any) -> float:
    """Return how far a latent is from any linear disentangled one, from 0 at best to 1.

    On an N×N torus such a latent is one sinusoid along the rows plus one along the columns. This
    is the share of the variance outside the best such pair. The arguments are as in
    `rollout_accuracy`.
    """
    latents = as_array(latents)
    successors = np.asarray(successors)
    size = round(len(latents) ** 0.5)
    grid = np.zeros((size, size), int)
    for step in range(1, size):
        grid[step, 0] = successors[grid[step - 1, 0], 1]
    for step in range(1, size):
        grid[:, step] = successors[grid[:, step - 1], 3]
    power = np.square(np.abs(np.fft.fft2(latents[grid] - latents[0], axes=(0, 1)))).sum(axis=2)
    power[0, 0] = 0
    if not power.any():
        return 1.0
    # A real sinusoid has a positive and a negative frequency, except the one that alternates.
    copies = np.where(2 * np.arange(size) == size, 1, 2)
    return float(
        max(1 - ((copies * power[0]).max() + (copies * power[:, 0]).max()) / power.sum(), 0)
    )
