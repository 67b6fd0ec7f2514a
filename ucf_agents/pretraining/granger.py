"""Granger's test of which keypoints the actions move, directly or through other keypoints."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

HORIZON = 4
"""One action moves a body by less than a pixel, so the test looks this many steps ahead."""

_CAUSED_ABOVE = 0.03  # the share of the error that the causes must remove
_MOVES_ABOVE = 0.2  # of the farthest keypoint's move, or else a keypoint only jitters


def controllable_keypoints(places: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Whether each keypoint's path is better predicted with the actions than by its own past.

    `places` is (windows, HORIZON + 2, keypoints, 2), from the step before the present on, and
    `actions` is (windows, HORIZON, n). Keypoints that are found count as causes of the others.
    """
    states = np.concatenate([places[:, 1], places[:, 1] - places[:, 0]], axis=2)
    moves = places[:, -1] - places[:, 1]
    # An early push has longer to act.
    pushes = np.einsum("wtn,t->wn", actions, np.arange(HORIZON, 0, -1))
    pushes = np.hstack([pushes, actions[:, -1]])
    lengths = np.linalg.norm(moves, axis=2).mean(axis=0)
    candidates = set(np.flatnonzero(lengths > _MOVES_ABOVE * lengths.max()).tolist())
    found = np.zeros(len(lengths), bool)
    while candidates:
        causes = states[:, found].reshape(len(states), -1)
        caused = {
            each
            for each in candidates
            if _gain(states[:, each], causes, pushes, moves[:, each]) > _CAUSED_ABOVE
        }
        if not caused:
            break
        found[list(caused)] = True
        candidates -= caused
    return found


def _gain(own: np.ndarray, causes: np.ndarray, pushes: np.ndarray, moves: np.ndarray) -> float:
    alone = PolynomialFeatures(3).fit_transform(own)
    place = np.hstack([np.ones((len(own), 1)), own[:, :2]])
    # Which way a push moves a limb depends on where that limb is.
    pushed = (place[:, :, None] * pushes[:, None]).reshape(len(own), -1)
    return 1 - _error(np.hstack([alone, pushed, causes]), moves) / (_error(alone, moves) + 1e-12)


def _error(inputs: np.ndarray, targets: np.ndarray) -> float:
    """On alternate stretches that the regression did not see."""
    is_odd = np.arange(len(inputs)) * 10 // len(inputs) % 2 == 1
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 4, 6)))
    errors = [
        model.fit(inputs[half], targets[half]).predict(inputs[~half]) - targets[~half]
        for half in (is_odd, ~is_odd)
    ]
    return float(np.linalg.norm(np.concatenate(errors), axis=1).mean())
