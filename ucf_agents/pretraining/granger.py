"""Granger's test of which keypoints the actions move, directly or through other keypoints."""

import numpy as np
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HORIZON = 4
"""One action moves a body by less than a pixel, so the test looks this many steps ahead."""

_CAUSED_ABOVE = 0.02  # the share of the error that the causes must remove
_MOVES_ABOVE = 0.2  # of the farthest keypoint's move, or else a keypoint may only jitter
_FOLLOWS_ABOVE = 0.3  # the share of the error in its place that the others' places must remove
_FEATURES = 100
_JUMP_ABOVE = 3  # times the usual jerk


def controllable_keypoints(places: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Whether each keypoint's path is better predicted with the actions than by its own past.

    `places` is (windows, HORIZON + 2, keypoints, 2), from the step before the present on, and
    `actions` is (windows, HORIZON, n). Keypoints that are found count as causes of the others.
    """
    # A keypoint jumps when its body leaves the view, and a few jumps would outweigh all else.
    jerks = np.abs(np.diff(places, 2, axis=1)).max(axis=(1, 2, 3))
    is_smooth = jerks <= _JUMP_ABOVE * np.median(jerks)
    places, actions = places[is_smooth], actions[is_smooth]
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
    # What moves little, as near a hinge, belongs to a body if that body's places give its own.
    body = places[:, 1, found].reshape(len(places), -1)
    for each in np.flatnonzero(~found) if found.any() else ():
        place = places[:, 1, each]
        spread = np.linalg.norm(place - place.mean(axis=0), axis=1).mean()
        found[each] = _error(body, place) < (1 - _FOLLOWS_ABOVE) * spread
    return found


def _gain(own: np.ndarray, causes: np.ndarray, pushes: np.ndarray, moves: np.ndarray) -> float:
    waves = make_pipeline(
        StandardScaler(), RBFSampler(gamma=0.1, n_components=_FEATURES, random_state=0)
    )
    alone = np.hstack([own, waves.fit_transform(own)])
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
