"""A linear inverse model, cross-fitted: the action from the moves around that step."""

from collections.abc import Callable

import numpy as np

NO_ACTION = -1
NO_MOVE_BELOW = 1e-4
STEPS_AROUND = (-1, 0, 1, 2)  # an action may show late, or only beside the move before it
UNLIKELY = 1e-3

_FOLD_STEPS = 50
_FEWEST_EXAMPLES = 20
_NOISE = 0.1  # the chance that a move has nothing to do with the action, whatever it seems to say
_TIMES_CHANCE = 1.5  # a feature counts as far as its chi-square is above this many times chance's


def signs_of(moves: list[np.ndarray]) -> np.ndarray:
    """Which way each of the moves in the `STEPS_AROUND` goes, and how it differs from the last."""
    amounts = np.hstack([*moves, *np.diff(moves, axis=0)])
    return np.hstack([amounts > NO_MOVE_BELOW, amounts < -NO_MOVE_BELOW])


def evidence_of(
    features: np.ndarray, actions: np.ndarray, weights: np.ndarray, frames: np.ndarray
) -> np.ndarray:
    """How many times likelier each action is by its features, to a reader of other frames."""
    ratios = np.ones(len(actions))
    folds = frames // _FOLD_STEPS % 2
    choices = np.eye(actions.max() + 2, dtype=bool)[actions, :-1]
    for fold in range(2):
        judged = (actions != NO_ACTION) & (folds == fold)
        taught = (actions != NO_ACTION) & (folds != fold) & (weights > UNLIKELY)
        if taught.sum() > _FEWEST_EXAMPLES:
            read = _reader(features[taught], choices[taught], weights[taught])
            ratios[judged] = read(features[judged])[choices[judged]]
    return np.asarray((1 - _NOISE) * ratios.clip(0) + _NOISE)


def _reader(
    features: np.ndarray, choices: np.ndarray, weights: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Least squares from features to each action's chance, as a multiple of its frequency.

    Most features tell nothing, and their noise would drown the few that do. So they are made
    independent, and each is shrunk by as much as chance could explain of it.
    """
    weights = weights / weights.sum()
    means = weights @ features
    frequencies = weights @ choices + 1e-9
    weighted = (features - means).T * weights
    variances, axes = np.linalg.eigh(weighted @ (features - means))
    whitening = axes / np.sqrt(variances + 1e-3) @ axes.T
    effects = whitening @ (weighted @ choices)
    chi_squares = (effects**2 / frequencies).sum(axis=1) / (weights @ weights)
    by_chance = _TIMES_CHANCE * (len(frequencies) - 1)
    effects *= np.clip(1 - by_chance / (chi_squares + 1e-9), 0, 1)[:, None]
    return lambda new: 1 + (new - means) @ (whitening @ effects) / frequencies
