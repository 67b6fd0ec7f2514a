"""Each measure on latents whose answer is known."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from ucf_agents import analysis

rng = np.random.default_rng(0)
FACTORS = np.tile(np.indices((6, 6)).reshape(2, -1).T, (30, 1))
LATENTS = {
    "perfect": FACTORS * [0.3, -2.0] + 1,
    "mixed": FACTORS @ np.array([[1.0, 1], [1, -1]]),
    "collapsed": np.full(FACTORS.shape, 0.1),
    "noise": rng.normal(size=FACTORS.shape),
}
MEASURES = {
    "share": lambda z: analysis.share(z, FACTORS),
    "first share": lambda z: analysis.share(z[:, 0], FACTORS[:, 0]),
    "leak": lambda z: analysis.leak(z[:, 0], FACTORS[:, 0]),
    "r2": lambda z: analysis.position_r2(z, FACTORS),
    "mig": lambda z: analysis.mig(z, FACTORS),
    "disentanglement": lambda z: analysis.dci(z, FACTORS).disentanglement,
    "completeness": lambda z: analysis.dci(z, FACTORS).completeness,
    "informativeness": lambda z: analysis.dci(z, FACTORS).informativeness,
    "step": lambda z: analysis.step_accuracy(z, FACTORS, LATENTS["perfect"], FACTORS),
}
EXPECTED = {  # perfect, mixed, collapsed, noise
    "share": (1, 1, 0, 0),
    "first share": (1, 0.5, 0, 0),
    "leak": (0, 0.5, 0, 1),
    "r2": (1, 1, 0, 0),
    "mig": (1, 0, 0, 0),
    "disentanglement": (1, 0, 0, 0),
    "completeness": (1, 0, 0, 0),
    "informativeness": (1, 1, 1 / 6, 1 / 6),
    "step": (1, 3 / 36, 1 / 36, 1 / 36),
}

CELLS = np.indices((10, 10)).reshape(2, -1).T
SUCCESSORS = (CELLS[:, None] + [[-1, 0], [1, 0], [0, -1], [0, 1]]) % 10 @ [10, 1]
ANGLES = CELLS * 2 * np.pi / 10
TORUS = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=2).reshape(100, 4)


def rotations(angle):
    def turn(by):
        return [[np.cos(by), -np.sin(by)], [np.sin(by), np.cos(by)]]

    pairs = [(-angle, 0), (angle, 0), (0, -angle), (0, angle)]
    return np.array([block_diag(turn(first), turn(second)) for first, second in pairs])


@pytest.mark.parametrize("name", MEASURES)
def test_perfect_mixed_collapsed_and_noise(name):
    scores = [MEASURES[name](latents) for latents in LATENTS.values()]
    assert scores == pytest.approx(EXPECTED[name], abs=0.05)


def test_share_weighs_groups_by_their_size():
    assert analysis.share([0, 2, 4, 10], [0, 0, 0, 1]) == pytest.approx(12 / 14)


def test_wall_accuracy_is_scored_on_other_rows_than_it_is_fitted_on():
    walls = rng.integers(2, size=(400, 36))
    assert analysis.wall_accuracy(walls, walls) == 1
    assert analysis.wall_accuracy(walls @ rng.normal(size=(36, 36)), walls) == 1
    assert analysis.wall_accuracy(np.ones((400, 36)), walls) == pytest.approx(0.5, abs=0.03)
    assert analysis.wall_accuracy(rng.normal(size=(400, 190)), walls) == pytest.approx(
        0.5, abs=0.03
    )


def test_rotation_error_allows_either_orientation_and_either_plane():
    ideal, swap = rotations(2 * np.pi / 10), np.eye(4)[[2, 3, 1, 0]]
    assert analysis.rotation_error(ideal, 10) < 1e-20
    assert analysis.rotation_error(swap @ ideal @ swap.T, 10) < 1e-20
    assert analysis.rotation_error(rotations(0), 10) == pytest.approx(1 - np.cos(np.pi / 5))
    assert analysis.rotation_error(ideal[[0, 0, 2, 3]], 10) > 0.1


def test_composition_shows_a_small_error_growing():
    right, nearly = rotations(2 * np.pi / 10), rotations(2 * np.pi / 10 + 0.05)
    assert analysis.composed_determinants(0.5 * right, 2)[:, 0] == pytest.approx([1 / 16, 1 / 256])
    assert analysis.rollout_accuracy(right, TORUS, SUCCESSORS, steps=300) == 1
    assert analysis.rollout_accuracy(nearly, TORUS, SUCCESSORS, steps=1) == 1
    assert analysis.rollout_accuracy(nearly, TORUS, SUCCESSORS, steps=300) < 0.5


def test_equivariance_error():
    after = TORUS[SUCCESSORS[:, 1]]
    assert analysis.equivariance_error(TORUS @ rotations(np.pi / 5)[1].T, after) < 1e-20
    assert analysis.equivariance_error(0 * after, after) == pytest.approx(1)


def test_orbit_dispersion():
    diagonal = np.stack([np.cos(ANGLES.sum(axis=1)), np.sin(ANGLES.sum(axis=1))], axis=1)
    assert analysis.orbit_dispersion(TORUS, SUCCESSORS) == pytest.approx(0)
    assert analysis.orbit_dispersion(diagonal, SUCCESSORS) == pytest.approx(1)
    assert analysis.orbit_dispersion(np.hstack([TORUS, diagonal]), SUCCESSORS) == pytest.approx(
        1 / 3
    )
    assert analysis.orbit_dispersion(np.ones((100, 4)), SUCCESSORS) == 1
    assert analysis.orbit_dispersion(rng.normal(size=(100, 4)), SUCCESSORS) > 0.85


def test_action_accuracy():
    states, actions = rng.integers(100, size=2000), rng.integers(4, size=2000)
    assert (
        analysis.action_accuracy(TORUS[states], TORUS[SUCCESSORS[states, actions]], actions, 12)
        > 0.95
    )
    assert analysis.action_accuracy(TORUS[states], TORUS[states], actions, 12) < 0.3


def test_rows_must_match():
    with pytest.raises(ValueError, match="one row for each"):
        analysis.share(np.zeros((3, 2)), np.zeros(4))


@pytest.mark.parametrize("scale", [1, 1000], ids=["floats", "sparse integers"])
def test_continuous_factors_are_scored_properly(scale):
    factors, noise = np.random.default_rng(1).random((2, 600, 2))
    factors = factors if scale == 1 else (scale * factors).round()
    assert analysis.share(noise, factors) < 0.05
    assert analysis.share(factors, factors) > 0.97
    assert analysis.share(factors, factors[:, 0]) == pytest.approx(0.5, abs=0.15)
    assert analysis.leak(noise, factors) > 0.95
    assert analysis.mig(factors, factors) > 0.7 > 0.1 > analysis.mig(noise, factors)
    assert analysis.dci(factors, factors).disentanglement > 0.8
