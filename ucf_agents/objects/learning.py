"""Learning the rules: a decision tree for each kind of object and each trigger.

Several effects may explain one move, as "keep moving" and "move by 4" do. So the moves are first
labelled by a greedy set cover, with and without the terms for momentum, and the likelier tree wins.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ucf_agents.objects.form import Does, Feature, Trigger
from ucf_agents.objects.program import effects_of, program_of
from ucf_agents.objects.replay import Rows, numbers_of, predicted_moves
from ucf_agents.objects.simulation import LIKELIEST
from ucf_agents.objects.state import KIND, MOST_KINDS, MOVE, SIZE
from ucf_agents.objects.thresholds import ThresholdTree
from ucf_agents.objects.tracking import EVENT
from ucf_agents.rules.form import Effect, Ending, Outcome, Rule
from ucf_agents.rules.tree import Leaf, gains_of

# In nats. A contact is the likeliest cause of anything, and a particular place the least likely.
_COSTS = {
    Feature.ACTION: 2.0,
    Feature.GONE: 1.0,
    Feature.GAP: 2.0,
    Feature.GAP_NOW: 3.0,
    **dict.fromkeys((Feature.ROOM_Y, Feature.ROOM_X, Feature.EXIT_Y, Feature.EXIT_X), 4.0),
    **dict.fromkeys((Feature.MOVE_Y, Feature.MOVE_X, Feature.SPEED_Y, Feature.SPEED_X), 4.5),
    **dict.fromkeys((Feature.GAP_Y, Feature.GAP_X, Feature.OVERDUE), 5.0),
    **dict.fromkeys((Feature.AHEAD_Y, Feature.AHEAD_X), 6.5),
    **dict.fromkeys((Feature.OFFSET_Y, Feature.OFFSET_X, Feature.COUNT), 6.0),
}
_USUAL_COST = 7.0
_COST_OF_AN_EFFECT = 6.0
_COST_OF_AN_UNEXPLAINED_ROW = 10.0

_WITH_MOMENTUM = (Does.KEEP_MOVING, Does.GO_ON, Does.REVERSE)
_MOST_EFFECTS = 12
_MOST_ROWS = 20_000  # of one kind
_RAREST_MOVE = 0.02  # in a leaf
_MOST_REWARDS = 16
_NO_MOVES = np.zeros((0, 2), np.int32)
_NO_TERMS = np.zeros((0, 2), np.int64)


def find_agent(rows: Rows, actions: int) -> tuple[int, float]:
    """The kind whose moves tell most of the action, and by how many nats a step."""
    gains = np.full(MOST_KINDS, -np.inf)
    taken = rows.steps["action"][rows.step_of_row]
    moves = rows.did[:, :EVENT]
    signs = np.sign([moves, moves - rows.objects[:, MOVE : MOVE + 2]]) @ (3, 1) + 4
    for kind in np.unique(rows.objects[~rows.is_gone, KIND]):
        own = np.flatnonzero((rows.objects[:, KIND] == kind) & ~rows.is_gone)
        tables = [np.bincount(9 * taken[own] + each[own], minlength=9 * actions) for each in signs]
        told = [gains_of(table, table.sum(axis=0)) for table in np.reshape(tables, (2, -1, 9))]
        # Alike objects repeat each other's evidence.
        at_once = len(own) / len(np.unique(rows.step_of_row[own]))
        gains[kind] = np.clip(told, 0, None).sum(axis=1).max() / at_once
    return int(gains.argmax()), float(max(gains.max(), 0) / len(rows.steps))


def usual_sizes(rows: Rows) -> np.ndarray:
    sizes = np.ones((MOST_KINDS, 2), np.int32)
    for kind in np.unique(rows.objects[:, KIND]):
        sizes[kind] = np.median(
            rows.objects[rows.objects[:, KIND] == kind, SIZE : SIZE + 2], axis=0
        )
    return sizes


class RuleLearner:
    def __init__(self, rows: Rows, agent_kind: int, actions: int, frame: tuple[int, int]) -> None:
        """The agent must be the first row of each step."""
        self._rows, self._agent_kind, self._frame = rows, agent_kind, frame
        self._kinds = np.unique(rows.objects[:, KIND]).tolist()
        features = [(about, 0) for about in Feature if about < Feature.ACTION]
        features += [(Feature.ACTION, action) for action in range(actions)]
        of_kinds = [about for about in Feature if about >= Feature.GAP]
        self._features = np.array(features + [(a, kind) for a in of_kinds for kind in self._kinds])
        terms = [(does, 0) for does in Does if does < Does.STOP_ON]
        self._terms = np.array(terms + [(Does.STOP_ON, kind) for kind in self._kinds])

    def rules(self) -> tuple[Rule, ...]:
        rows = self._rows
        is_gone = rows.is_gone
        rules = [rule for kind in self._kinds for rule in self._move_rules(kind, ~is_gone)]
        # What vanishes or jumps has moved first, as far as those rules can tell.
        program = program_of(rules, np.ones((MOST_KINDS, 2)), self._agent_kind, self._frame)
        moves = np.where(
            is_gone[:, None], predicted_moves(program, rows, LIKELIEST), rows.did[:, :EVENT]
        )
        rules += [rule for kind in self._kinds for rule in self._event_rules(kind, moves)]
        rules += self._reward_rules(moves)
        return tuple(sorted(rules, key=lambda rule: (rule.anchor != self._agent_kind, rule.anchor)))

    def _move_rules(self, kind: int, is_seen: np.ndarray) -> Iterator[Rule]:
        chosen = np.flatnonzero(is_seen & (self._rows.objects[:, KIND] == kind))[-_MOST_ROWS:]
        if not len(chosen):
            return
        tree, amounts = self._tree(chosen, _NO_MOVES, Feature.GONE, self._terms)
        has_momentum = np.isin(self._terms[:, 0], _WITH_MOMENTUM)
        is_plain = self._terms[:, 0] != Does.KEEP_MOVING
        takes_no_value = np.isin(self._terms[:, 0], (Does.GO_ON, Does.REVERSE, Does.STOP_ON))
        for axis in range(2):
            values = self._rows.did[chosen, axis, None] - amounts[axis]
            fits, tried = [], []
            for usable in (~has_momentum, np.ones_like(has_momentum), is_plain):
                effects, labels = _cover(values, np.flatnonzero(usable), takes_no_value)
                if effects not in tried:
                    tried.append(effects)
                    fits.append(_fitted(tree, values, effects, labels))
            _, leaves = max(fits, key=lambda fit: fit[0])
            for conditions, effects, chances in leaves:
                outcomes = tuple(
                    Outcome(chance, 0, (Effect._make([*self._terms[column].tolist(), value]),))
                    for (column, value), chance in zip(effects, chances, strict=True)
                )
                yield Rule(axis, kind, conditions, outcomes)

    def _event_rules(self, kind: int, moves: np.ndarray) -> Iterator[Rule]:
        chosen = np.flatnonzero(self._rows.objects[:, KIND] == kind)[-_MOST_ROWS:]
        events = self._rows.did[chosen, EVENT:]
        tree, _ = self._tree(chosen, moves, Feature.GONE)
        # The exact place varies. The tree tells what happens, and in which half a jump lands.
        is_far = (2 * events[:, 2:] > self._frame) & (events[:, :1] == Does.JUMP_Y)
        labels = np.column_stack([events[:, :2], is_far]) @ (4 * MOST_KINDS, 4, 2, 1)
        for conditions, own in tree.leaves(Leaf((), np.arange(len(chosen))), labels)[0]:
            outcomes = [
                Outcome(share, 0, effects_of(_commonest(events[own][labels[own] == label])))
                for label, share in _shares(labels[own])
            ]
            yield Rule(Trigger.EVENT, kind, conditions, tuple(outcomes))

    def _reward_rules(self, moves: np.ndarray) -> Iterator[Rule]:
        rows = self._rows
        has_agent = rows.objects[rows.starts[:-1], KIND] == self._agent_kind
        steps = rows.steps[has_agent]
        tree, _ = self._tree(rows.starts[:-1][has_agent], moves, len(Feature))
        rewards = steps["reward"]
        amounts, labels = np.unique(rewards, return_inverse=True)
        labels = labels if len(amounts) <= _MOST_REWARDS else np.sign(rewards).astype(int)
        labels = 2 * labels + steps["terminated"]
        for conditions, own in tree.leaves(Leaf((), np.arange(len(steps))), labels)[0]:
            outcomes = []
            for label, share in _shares(labels[own]):
                reward = float(f"{rewards[own][labels[own] == label].mean():.4g}")
                ending = (Ending.WIN if reward > 0 else Ending.LOSS) if label % 2 else Ending.NONE
                outcomes.append(Outcome(share, reward, (), int(ending)))
            yield Rule(Trigger.REWARD, self._agent_kind, conditions, tuple(outcomes))

    def _tree(
        self, chosen: np.ndarray, moves: np.ndarray, below: int, terms: np.ndarray = _NO_TERMS
    ) -> tuple[ThresholdTree, np.ndarray]:
        features = self._features[self._features[:, 0] < below]
        numbers, amounts = numbers_of(self._rows, chosen, features, terms, self._frame, moves)
        varies = (numbers != numbers[:1]).any(axis=0)
        costs = np.array([_COSTS.get(about, _USUAL_COST) for about in features[varies, 0]])
        return ThresholdTree(numbers[:, varies], features[varies], costs), amounts


def _fitted(
    tree: ThresholdTree, values: np.ndarray, effects: list[tuple[int, int]], labels: np.ndarray
) -> tuple[float, list[tuple]]:
    """A tree's score, and for each leaf its conditions, its effects and their chances."""
    is_explained = labels >= 0
    leaves, score = tree.leaves(Leaf((), np.flatnonzero(is_explained)), labels)
    score -= _COST_OF_AN_EFFECT * len(effects) + _COST_OF_AN_UNEXPLAINED_ROW * (~is_explained).sum()
    columns, wanted = np.transpose(effects)
    fitted = []
    for conditions, rows in leaves:
        # Within a leaf, one effect may explain the rows that had several labels.
        explains = values[rows][:, columns] == wanted
        own, counts = [], []
        while explains.any() and (sums := explains.sum(axis=0)).max() >= _RAREST_MOVE * len(rows):
            own.append(effects[sums.argmax()])
            counts.append(sums.max())
            explains = explains[~explains[:, sums.argmax()]]
        fitted.append((conditions, own, _chances(counts)))
    return score, fitted


def _cover(
    values: np.ndarray, columns: np.ndarray, takes_no_value: np.ndarray
) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Effects as (column, value), and for each row the first that explains it, or −1."""
    effects: list[tuple[int, int]] = []
    labels = np.full(len(values), -1)
    lowest = min(int(values.min()), 0)
    while len(left := np.flatnonzero(labels < 0)) and len(effects) < _MOST_EFFECTS:
        counts = [
            np.bincount(values[left, each] - lowest, minlength=1 - lowest) for each in columns
        ]
        places = [
            -lowest if takes_no_value[c] else n.argmax()
            for c, n in zip(columns, counts, strict=True)
        ]
        best = int(np.argmax([own[place] for own, place in zip(counts, places, strict=True)]))
        column, value = int(columns[best]), int(places[best]) + lowest
        labels[left[values[left, column] == value]] = len(effects)
        effects.append((column, value))
    return effects, labels


def _shares(labels: np.ndarray) -> list[tuple[int, float]]:
    values, counts = np.unique(labels, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return list(zip(values[order].tolist(), _chances(counts[order].tolist()), strict=True))


def _chances(counts: Sequence[int]) -> list[float]:
    """Short enough for the rules file to hold them exactly. The first takes what the rest leave."""
    others = [float(f"{count / sum(counts):.2g}") for count in counts[1:]]
    return [1 - sum(others), *others]


def _commonest(rows: np.ndarray) -> Sequence[int]:
    if (rows == rows[0]).all():
        return list(rows[0])
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    return list(distinct[counts.argmax()])
