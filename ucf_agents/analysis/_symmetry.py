"""Measures of how well actions on a latent mirror the symmetries of a cyclic world."""

import itertools
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from ucf_agents.analysis._measures import as_array
from ucf_agents.analysis._survey import Survey
from ucf_agents.pretraining._representation import Representation

FOREST_DEPTHS, FOREST_SIZES = (1, 2, 3, 4, 6, 8, 10), (1000, 10_000)

_AXES_AND_SIGNS = ((0, -1), (0, 1), (1, -1), (1, 1))  # up, down, left, right


def rotation_error(matrices: Any, size: int) -> float:
    """MSE of the 4×4 matrices of up, down, left and right against rotations by ±2π/size.

    Either plane may serve either axis, in either orientation. The mean is over the entries of the
    four rotating blocks, though an error anywhere in a matrix adds to it.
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
    """MSE of predicted next latents over the variance of the true ones; infinite if collapsed."""
    predicted, true_next = as_array(predicted), as_array(true_next)
    variance = true_next.var(axis=0).mean()
    return float(np.square(predicted - true_next).mean() / variance) if variance else np.inf


def composed_determinants(matrices: Any, compositions: int) -> np.ndarray:
    """Each determinant after 1 to `compositions` compositions: (compositions, actions)."""
    with np.errstate(over="ignore"):
        return np.linalg.det(as_array(matrices)) ** np.arange(1, compositions + 1)[:, None]


def rollout_accuracy(
    matrices: Any, latents: Any, successors: Any, steps: int, trials: int = 1000, seed: int = 0
) -> float:
    """How often a latent carried through random actions ends nearest to the true state's.

    `latents` has a row for every state, and `successors[state, action]` is the next state's row.
    """
    matrices, latents, successors = as_array(matrices), as_array(latents), np.asarray(successors)
    rng = np.random.default_rng(seed)
    states = rng.integers(len(latents), size=trials)
    imagined = latents[states]
    for actions in rng.integers(len(matrices), size=(steps, trials)):
        imagined = np.einsum("nij,nj->ni", matrices[actions], imagined)
        states = successors[states, actions]
    return float((cdist(imagined, latents).argmin(axis=1) == states).mean())


def orbit_dispersion(latents: Any, successors: Any) -> float:
    """How far a latent is from any linear disentangled one: 0 at best, 1 at worst.

    On an N×N torus such a latent is one sinusoid along the rows plus one along the columns. This
    is the share of the variance outside the best such pair. `successors` is as above.
    """
    latents, successors = as_array(latents), np.asarray(successors)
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


def action_accuracy(
    latents: Any, next_latents: Any, actions: Any, depth: int, seed: int = 0
) -> float:
    """10-fold accuracy of a random forest that tells the action from two successive latents."""
    pairs = np.hstack([as_array(latents), as_array(next_latents)])
    forest = RandomForestClassifier(10, max_depth=depth, random_state=seed)
    return float(cross_val_score(forest, pairs, np.asarray(actions), cv=10).mean())


def successor_table(truth: Survey) -> np.ndarray:
    after = np.stack([truth.after(action) for action in range(4)], axis=1)
    return after[..., 0] * round(len(after) ** 0.5) + after[..., 1]


def symmetry_scores(
    representation: Representation, zc: np.ndarray, moves: np.ndarray, truth: Survey
) -> dict[str, float]:
    """`moves` is the predicted next zc of every state, one action after another."""
    successors = successor_table(truth)
    scores = {
        "equivariance_error": equivariance_error(moves, zc[successors.T.ravel()]),
        "orbit_dispersion": orbit_dispersion(zc, successors),
    }
    if representation.method == "forward-vae" and zc.shape[1] == 4:
        matrices = representation.action_matrices()
        drift = np.abs(composed_determinants(matrices, 10_000) - 1).max()
        scores["rotation_error"] = rotation_error(matrices, round(len(zc) ** 0.5))
        scores["determinant_drift"] = min(float(drift), 1e300)
        scores["rollout_accuracy"] = rollout_accuracy(matrices, zc, successors, steps=1000)
    return scores


def forest_scores(representation: Representation, truth: Survey) -> dict[tuple[int, int], float]:
    """`action_accuracy` on random transitions, by (data size, tree depth)."""
    zc, rng = as_array(representation.encode(truth.frames).controllable), np.random.default_rng(0)
    most = max(FOREST_SIZES)
    states, actions = rng.integers(len(zc), size=most), rng.integers(4, size=most)
    before, after = zc[states], zc[successor_table(truth)[states, actions]]
    return {
        (size, depth): action_accuracy(before[:size], after[:size], actions[:size], depth)
        for size in FOREST_SIZES
        for depth in FOREST_DEPTHS
    }
