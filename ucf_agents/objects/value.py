"""The value at the planner's leaves: ridge regression of discounted returns on binned features.

It is additive, V(s) = Σ table[f, feature f of the agent], so a leaf costs a few lookups.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, signal, sparse

from ucf_agents.core.compiled import inlined
from ucf_agents.objects.features import Scene, feature
from ucf_agents.objects.form import ABSENT, Feature
from ucf_agents.objects.replay import Rows, numbers_of
from ucf_agents.objects.state import KIND

_OF_EACH_KIND = (Feature.OFFSET_Y, Feature.OFFSET_X, Feature.ITS_MOVE_Y, Feature.ITS_MOVE_X)
_BINS = 10
_PRIOR_STEPS = 200
_VALUES = np.arange(-ABSENT, ABSENT + 1)


class Value(NamedTuple):
    features: np.ndarray = np.zeros((0, 2), np.int64)
    tables: np.ndarray = np.zeros((0, len(_VALUES)), np.float32)
    """What each feature adds, for each of its values from −ABSENT on."""


@inlined
def value_of(value: Value, scene: Scene) -> float:
    total = 0.0
    for row in range(len(value.features)):
        number = feature(scene, 0, value.features[row, 0], value.features[row, 1])
        total += value.tables[row, min(max(number, -ABSENT), ABSENT) + ABSENT]
    return total


def fitted_value(rows: Rows, agent_kind: int, frame: tuple[int, int], discount: float) -> Value:
    kinds = np.setdiff1d(rows.objects[:, KIND], agent_kind)
    of_others = [(about, kind) for kind in kinds for about in _OF_EACH_KIND]
    features = np.array([(Feature.TOP_NOW, 0), (Feature.LEFT_NOW, 0), *of_others], np.int64)
    has_agent = rows.objects[rows.starts[:-1], KIND] == agent_kind
    nothing = np.zeros((0, 2), np.int32)
    chosen = rows.starts[:-1][has_agent]
    numbers, _ = numbers_of(rows, chosen, features, features[:0], frame, nothing)
    numbers = numbers.clip(-ABSENT, ABSENT) + ABSENT

    bins = np.array([_bin_of_each_value(column) for column in numbers.T])
    bins += (_BINS + 2) * np.arange(len(features))[:, None]
    columns = bins[np.arange(len(features)), numbers].ravel()
    starts = np.arange(0, len(columns) + 1, len(features))
    inputs = sparse.csr_array(
        (np.ones(len(columns)), columns, starts), (len(chosen), bins.max() + 1)
    )
    returns = _returns(rows.steps, discount)[has_agent]
    normal = (inputs.T @ inputs).toarray() + _PRIOR_STEPS * np.eye(inputs.shape[1])
    weights = linalg.solve(normal, inputs.T @ (returns - returns.mean()), assume_a="pos")
    tables = weights[bins] + max(returns.mean(), 0) / len(features)
    return Value(features, tables.astype(np.float32))


def _bin_of_each_value(seen: np.ndarray) -> np.ndarray:
    """Bins of one width over the values that were seen, and one more for ABSENT."""
    present = seen[seen < 2 * ABSENT]
    low, high = (present.min(), present.max()) if len(present) else (0, 0)
    bins = (np.arange(len(_VALUES)).clip(low, high) - low) * _BINS // (high - low + 1)
    bins[-1] = _BINS
    return np.asarray(bins)


def _returns(steps: np.ndarray, discount: float) -> np.ndarray:
    returns = np.zeros(len(steps))
    for env in np.unique(steps["env"]):
        own = np.flatnonzero(steps["env"] == env)
        for episode in np.split(own, np.flatnonzero(steps["ended"][own]) + 1):
            if len(backwards := episode[::-1]):
                returns[backwards] = signal.lfilter([1], [1, -discount], steps["reward"][backwards])
    return returns
