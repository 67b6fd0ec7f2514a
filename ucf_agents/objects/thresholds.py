"""The decision tree of `rules/` over thresholds of numbers, which it counts with histograms."""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.objects.form import ABSENT, Feature
from ucf_agents.rules.form import MANY, Precondition
from ucf_agents.rules.tree import Split, Tree, gains_of

_ZERO_IS_A_CONTACT = [each for each in Feature if each.name.startswith(("GAP", "ROOM", "EXIT"))]
_COST_OF_A_FAR_GAP = 6.0  # in nats, beyond that of a contact
_SLACK = 3.0  # the nats that a tentative split may lose


class ThresholdTree(Tree):
    def __init__(self, numbers: np.ndarray, features: np.ndarray, costs: np.ndarray) -> None:
        """`numbers` has a column for each feature, which is an (about, which) with a cost."""
        self._columns = np.ascontiguousarray(numbers.T)
        self._features = features
        self._costs = costs
        self._is_a_gap = np.isin(features[:, 0], _ZERO_IS_A_CONTACT)

    def best_split(self, rows: np.ndarray, labels: np.ndarray, classes: int) -> Split | None:
        cuts, below = _cuts(self._columns, rows, labels, classes)
        columns, last, following = cuts.T
        is_a_gap = self._is_a_gap[columns]
        mosts = np.where(following == ABSENT, last, (last + following - 1) // 2)
        mosts = np.where(is_a_gap, np.clip(-1, last, following - 1), mosts)
        costs = self._costs[columns] + is_a_gap * np.minimum(abs(mosts + 1) / 2, _COST_OF_A_FAR_GAP)
        net = gains_of(below, np.bincount(labels, minlength=classes)) - costs
        if not (net > -_SLACK).any():
            return None
        best = net.argmax()
        column, most, cost = columns[best], int(mosts[best]), costs[best]
        about, which = self._features[column].tolist()
        holds = self._columns[column, rows] <= most
        # The rarer case is named, and the usual one is what remains.
        if holds.mean() > 0.5:
            return Split(Precondition(about, which, most + 1, MANY), ~holds, cost, net[best] <= 0)
        return Split(Precondition(about, which, -MANY, most), holds, cost, net[best] <= 0)


@compiled()
def _cuts(
    columns: np.ndarray, rows: np.ndarray, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each cut as its column and the values on either side, and the labels' counts below it.

    A cut between two values that have one and the same label is never the best, and is left out.
    """
    cuts = np.empty((1024, 3), np.int64)
    below = np.empty((1024, classes), np.int32)
    total = 0
    for column in range(len(columns)):
        values = columns[column][rows]
        lowest, span = values.min(), values.max() - values.min() + 1
        counts = np.zeros((span, classes), np.int32)
        for place in range(len(rows) if span > 1 else 0):
            counts[values[place] - lowest, labels[place]] += 1
        while total + span > len(cuts):
            cuts, below = np.concatenate((cuts, cuts)), np.concatenate((below, below))
        running = np.zeros(classes, np.int32)
        last, last_label = -1, -1
        for value in range(span):
            present, label = 0, -1
            for each in range(classes):
                if counts[value, each]:
                    present, label = present + 1, each
            if not present:
                continue
            if last >= 0 and (present > 1 or label != last_label):
                cuts[total] = column, last + lowest, value + lowest
                below[total] = running
                total += 1
            running += counts[value]
            last, last_label = value, label if present == 1 else -1
    return cuts[:total], below[:total]
