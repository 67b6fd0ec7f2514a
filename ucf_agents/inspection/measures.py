"""Measures of disentanglement: variance shares, linear probes, MIG and DCI.

Each takes arrays or tensors with a row for each observation, from any encoder.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import mutual_info_score, r2_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ucf_agents.core.pixels import as_numpy

_MOST_CLASSES = 40
_BINS = 20
_ROWS_A_GROUP = 10
_FOLDS = 4
_FEWEST_IN_A_LEAF = 2
_STILL_BELOW = 0.01  # of the widest coordinate's spread


class DCI(NamedTuple):
    """The three scores of Eastwood and Williams (2018), each from 0 to 1 at best."""

    disentanglement: float
    """How far each dimension holds only one factor."""
    completeness: float
    """How far each factor needs only one dimension."""
    informativeness: float
    """The accuracy of the forests on a quarter of the rows that they were not fitted on."""


def share(latents: Any, factor: Any) -> float:
    """Return the share of the latent's variance that a factor explains, from 0 to 1.

    Both have a row for each observation. Equal rows of a discrete factor form a group, and the
    share is the variance between the groups over the whole variance. For a continuous factor it is
    the cross-validated R² of a random forest. A constant latent has a share of 0.
    """
    latents, factor = _tables(latents, factor)
    if _is_constant(latents):
        return 0.0
    if not is_discrete(factor):
        forest = RandomForestRegressor(30, min_samples_leaf=_ROWS_A_GROUP, random_state=0)
        targets = latents.squeeze()
        folds = KFold(5, shuffle=True, random_state=0)
        predicted = cross_val_predict(forest, factor, targets, cv=folds)
        return max(float(r2_score(targets, predicted, multioutput="variance_weighted")), 0.0)
    means, groups = _group_means(latents, factor)
    return float(means[groups].var(axis=0).sum() / latents.var(axis=0).sum())


def leak(latents: Any, factor: Any) -> float:
    """Return the share of the variance that is left while `factor` stays the same.

    For zu and the maze, that is its variance over agent positions. A constant latent has none.
    """
    return 0.0 if _is_constant(_tables(latents)[0]) else max(1 - share(latents, factor), 0.0)


def unexplained(latents: Any, factor: Any, episodes: np.ndarray) -> np.ndarray:
    # The latents less what a factor predicts of them, by a forest that saw other episodes only.
    latents, factor = _tables(latents, factor)
    forest = ExtraTreesRegressor(20, min_samples_leaf=_FEWEST_IN_A_LEAF, random_state=0)
    return latents - _from_other_episodes(forest, factor, latents, episodes)


def readability(latents: Any, factor: Any, episodes: np.ndarray) -> float:
    # The R² of a line or a forest on held-out episodes, averaged over the factor's coordinates.
    latents, factor = _tables(latents, factor)
    spreads = factor.std(axis=0)
    factor = factor[:, spreads > _STILL_BELOW * spreads.max()]
    if not (latents.size and factor.size) or _is_constant(latents):
        return 0.0
    factor = StandardScaler().fit_transform(factor)
    readers = (
        make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 7))),
        ExtraTreesRegressor(20, min_samples_leaf=3, max_features=0.5, random_state=0),
    )
    guesses = (_from_other_episodes(each, latents, factor, episodes) for each in readers)
    return max(0.0, *(float(r2_score(factor, each)) for each in guesses))


def _from_other_episodes(
    model: Any, inputs: np.ndarray, targets: np.ndarray, episodes: np.ndarray
) -> np.ndarray:
    """With too few episodes, the folds are unbroken stretches."""
    folds = GroupKFold(_FOLDS) if len(np.unique(episodes)) >= _FOLDS else KFold(_FOLDS)
    splits = folds.split(inputs, groups=episodes if isinstance(folds, GroupKFold) else None)
    flat = targets[:, 0] if targets.shape[1] == 1 else targets
    return np.reshape(cross_val_predict(model, inputs, flat, cv=splits), targets.shape)


def position_r2(latents: Any, positions: Any) -> float:
    """Return the R² of a linear map from the latent, averaged over the position's coordinates."""
    latents, positions = _tables(latents, positions)
    return float(r2_score(positions, LinearRegression().fit(latents, positions).predict(latents)))


def wall_accuracy(latents: Any, walls: Any) -> float:
    """Return the fraction of cells that a linear map from the latent gets right.

    The map is fitted on the first half of the rows and scored on the rest. Keep the rows
    of a maze together, so that no maze is in both halves.
    """
    latents, walls = _tables(latents, walls)
    half = len(walls) // 2
    predicted = LinearRegression().fit(latents[:half], walls[:half]).predict(latents[half:])
    return float(((predicted > 0.5) == (walls[half:] > 0.5)).mean())


def step_accuracy(predicted: Any, next_positions: Any, latents: Any, positions: Any) -> float:
    """Return how often a predicted zc is nearest to the mean zc of the true next position.

    The means are those of `latents`, grouped by `positions`.
    """
    predicted, next_positions = _tables(predicted, next_positions)
    latents, positions = _tables(latents, positions)
    means, _ = _group_means(latents, positions)
    nearest = np.unique(positions, axis=0)[cdist(predicted, means).argmin(axis=1)]
    return float((nearest == next_positions).all(axis=1).mean())


def mig(latents: Any, factors: Any, bins: int = 20) -> float:
    """Return the mutual information gap (Chen et al. 2018), from 0 to 1 at best.

    Each column of `factors` is one factor. One with over 40 values is cut into 20 equal classes.
    """
    latents, factors = _tables(latents, factors)
    binned = [np.digitize(each, np.histogram_bin_edges(each, bins)[1:-1]) for each in latents.T]
    gaps = []
    for labels in _varying(factors):
        second, best = sorted([0.0] + [mutual_info_score(labels, each) for each in binned])[-2:]
        gaps.append((best - second) / entropy(np.bincount(labels)))
    return float(np.mean(gaps))


def dci(latents: Any, factors: Any, seed: int = 0) -> DCI:
    """Return the DCI scores, from a random forest for each factor. Factors are as in `mig`."""
    latents, factors = _tables(latents, factors)
    importances = []
    accuracies = []
    for labels in _varying(factors):
        train, test, train_labels, test_labels = train_test_split(
            latents, labels, random_state=seed
        )
        forest = RandomForestClassifier(20, max_features=None, random_state=seed)
        importances.append(forest.fit(train, train_labels).feature_importances_)
        accuracies.append(forest.score(test, test_labels))
    by_factor = np.array(importances)
    return DCI(_focus(by_factor.T), _focus(by_factor), float(np.mean(accuracies)))


def is_discrete(factor: np.ndarray) -> bool:
    """Whether the rows repeat enough to form groups, or are whole numbers that fill a grid."""
    groups = len(np.unique(factor, axis=0))
    is_whole = (factor == factor.round()).all()
    fills_grid = is_whole and np.log1p(np.ptp(factor, axis=0)).sum() <= np.log(2 * groups)
    return bool(fills_grid or groups <= len(factor) / _ROWS_A_GROUP or len(factor) < _ROWS_A_GROUP)


def as_array(values: Any) -> np.ndarray:
    return np.asarray(as_numpy(values), np.float64)


def _tables(*given: Any) -> list[np.ndarray]:
    arrays = [np.atleast_1d(as_array(each)) for each in given]
    lengths = [len(each) for each in arrays]
    if len(set(lengths)) != 1 or not lengths[0]:
        raise ValueError(f"Latents and factors need one row for each observation, not {lengths}.")
    if not all(np.isfinite(each).all() for each in arrays):
        raise ValueError("Some latents or factors are NaN or infinite.")
    return [each.reshape(len(each), -1) for each in arrays]


def _is_constant(latents: np.ndarray) -> bool:
    return bool((latents == latents[0]).all())


def _group_means(latents: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, groups, counts = np.unique(factor, axis=0, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), latents.shape[1]))
    np.add.at(sums, groups.ravel(), latents)
    return sums / counts[:, None], groups.ravel()


def _varying(factors: np.ndarray) -> list[np.ndarray]:
    columns = [_classes(each) for each in factors.T if np.ptp(each)]
    if not columns:
        raise ValueError("No factor varies. Measure over different states.")
    return columns


def _classes(values: np.ndarray) -> np.ndarray:
    if len(np.unique(values)) > _MOST_CLASSES:
        values = np.digitize(values, np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]))
    return np.unique(values, return_inverse=True)[1]


def _focus(importance: np.ndarray) -> float:
    """One minus each row's normalised entropy, weighted by the row's importance."""
    used = importance[importance.sum(axis=1) > 0]
    if not len(used) or used.shape[1] == 1:
        return float(bool(len(used)))
    return float(
        np.average(1 - entropy(used, base=used.shape[1], axis=1), weights=used.sum(axis=1))
    )
