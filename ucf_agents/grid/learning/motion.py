"""The tick rules of one kind of object: a decision tree, in the frame that explains it best."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.learning.moves import NOISE_BELOW
from ucf_agents.grid.learning.tracks import NO_PLACE, Tracks, answers_of
from ucf_agents.rules.form import (
    AHEAD,
    BEYOND,
    DIRECTIONS,
    LONGEST_TIMER,
    NOT_YET,
    OWN,
    PLACES,
    TICK,
    About,
    Does,
    Effect,
    Frame,
    Outcome,
    Precondition,
    Rule,
)
from ucf_agents.rules.ticks import GONE
from ucf_agents.rules.tree import ON_THE_CLOCK, DecisionTree, Leaf, Node, log_likelihood

_ROWS_FOR_A_FRAME = 700
_NEW_ROWS = 200  # of objects that have done nothing yet, which tell least
_MOST_ROWS = 3000
_MOST_SHIFTED_TIMER = 12
_COST_OF_A_FRAME = {Frame.ABSOLUTE: 0.0, Frame.RANDOM_OF_4: 0.0}  # in nats
_COST_OF_OTHER_FRAMES = 4.0
_COST_A_ROW = 0.006
_MISTRACKED = 0.002
_NEW = Precondition(int(About.TIMER), 0, NOT_YET, NOT_YET)
_NEIGHBOURS = [place for place in range(len(PLACES)) if place not in (OWN, BEYOND)]
_BESIDE = [place for place in _NEIGHBOURS if 0 in PLACES[place]]
_RANDOM_PLACES = {
    Frame.RANDOM_OF_4: _BESIDE,
    Frame.RANDOM_OF_8: _NEIGHBOURS,
    Frame.FREE_OF_4: _BESIDE,
    Frame.FREE_OF_8: _NEIGHBOURS,
}


class _Events(NamedTuple):
    """What each of some rows did."""

    is_placed: np.ndarray
    """Whether it moved or spawned."""
    labels: np.ndarray
    effects: list[tuple[Effect, ...] | None]
    """Those of each label, or None if the frame has no name for the place."""


class _MotionTree(DecisionTree):
    """Some rows are always mistracked, and a predicate must explain more than those."""

    def net_gains(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        net, costs = super().net_gains(node)
        return net - _COST_A_ROW * len(self.numbers), costs


class MotionLearner:
    def __init__(self, tracks: Tracks, access: np.ndarray, usual_reward: float) -> None:
        self._tracks, self._access, self._usual_reward = tracks, access, usual_reward
        self._costs = _predicates(tracks.scenes.symbol_count)
        asked = sorted({each[:2] for each in self._costs})
        self._columns = {question: column for column, question in enumerate(asked)}

    def best_frame(self, rows: np.ndarray) -> Frame:
        is_new = self._tracks.before["timer"][rows] == NOT_YET
        parts = (_thinned(rows[~is_new], _ROWS_FOR_A_FRAME), _thinned(rows[is_new], _NEW_ROWS))
        rows = np.sort(np.concatenate(parts))

        def score(frame: Frame) -> float:
            return self._fit(rows, frame)[1] - _COST_OF_A_FRAME.get(frame, _COST_OF_OTHER_FRAMES)

        return max(Frame, key=score)

    def rules(self, rows: np.ndarray, frame: Frame) -> list[Rule]:
        rules = merged(self._fit(_thinned(rows, _MOST_ROWS), frame)[0])
        while rules[1:] and not rules[-1].effects(*Does):
            rules.pop()
        return rules

    def _fit(self, rows: np.ndarray, frame: Frame) -> tuple[list[Rule], float]:
        seen_in = Frame.ABSOLUTE if frame in _RANDOM_PLACES else frame
        asked = np.array(list(self._columns))
        answers, places = answers_of(self._tracks, self._access, rows, int(seen_in), asked)
        kind = int(self._tracks.before["kind"][rows[0]])
        if frame in _RANDOM_PLACES:
            leaves, score = self._at_random(rows, answers, places, frame)
        else:
            leaves, score = self._aimed(rows, answers, places, frame)
        return [Rule(TICK, kind, when, outcomes, int(frame)) for when, outcomes in leaves], score

    def _aimed(
        self, rows: np.ndarray, answers: np.ndarray, places: np.ndarray, frame: Frame
    ) -> tuple[list[tuple], float]:
        events = self._events(rows, places)
        is_new = (self._tracks.before["timer"][rows] == NOT_YET) & (frame == Frame.HEADING)
        if is_new.all():
            return [((), self._outcomes(events, np.bincount(events.labels) / len(rows)))], -np.inf
        tree = _MotionTree(answers, self._columns, self._costs)
        leaves, score = tree.leaves(Leaf((), np.flatnonzero(~is_new)), events.labels)
        if is_new.any():  # with no heading yet, it has no neighbours to ask about
            new = Leaf((_NEW,), np.flatnonzero(is_new))
            of_new, its_score = self._timing(answers).leaves(new, events.labels)
            leaves, score = of_new + leaves, score + its_score
        found = [
            (conditions, self._outcomes(events, np.bincount(events.labels[own]) / len(own)))
            for conditions, own in leaves
        ]
        return found, score

    def _at_random(
        self, rows: np.ndarray, answers: np.ndarray, places: np.ndarray, frame: Frame
    ) -> tuple[list[tuple], float]:
        """It tries a direction with some chance, and a try fails where there is no room."""
        events = self._events(rows, np.full(len(rows), AHEAD))
        choices = _RANDOM_PLACES[frame]
        is_free = answers[:, [self._columns[About.FREE, place] for place in choices]] > 0
        ways = (
            is_free.sum(axis=1).clip(1)
            if frame >= Frame.FREE_OF_4
            else np.full(len(rows), len(choices))
        )
        room = is_free.sum(axis=1) / ways
        went_freely = (is_free & (places[:, None] == choices)).any(axis=1)
        leaves, _ = self._timing(answers).leaves(Leaf((), np.arange(len(rows))), events.labels)
        found, score = [], 0.0
        for conditions, own in leaves:
            is_placed = events.is_placed[own]
            tries = min(is_placed.sum() / max(room[own].sum(), 1), 1)
            by_row = np.where(
                is_placed, tries * went_freely[own] / ways[own], 1 - tries * room[own]
            )
            score += np.log(by_row + _MISTRACKED).sum() - sum(
                self._costs[each] for each in conditions
            )
            chances = np.zeros(len(events.effects))
            for share, alike in ((tries, own[is_placed]), (1 - tries, own[~is_placed])):
                counts = np.bincount(events.labels[alike], minlength=len(chances))
                chances += share * counts / max(len(alike), 1)
                score += log_likelihood(counts[counts > 0]) if len(alike) else 0
            found.append((conditions, self._outcomes(events, chances)))
        return found, float(score)

    def _timing(self, answers: np.ndarray) -> DecisionTree:
        costs = {k: v for k, v in self._costs.items() if k.about in (About.TIMER, About.CLOCK)}
        return _MotionTree(answers, self._columns, costs)

    def _events(self, rows: np.ndarray, places: np.ndarray) -> _Events:
        before, after = self._tracks.before[rows], self._tracks.after[rows]
        spawned = self._tracks.spawned[rows]
        is_placed = (before["cell"] != after["cell"]) | (spawned > 0)
        columns = (np.where(is_placed, places, OWN), after["kind"], spawned)
        distinct, labels = np.unique(np.transpose(columns), axis=0, return_inverse=True)
        effects = [_effects(int(before["kind"][0]), *each) for each in distinct.tolist()]
        return _Events(is_placed, labels.ravel(), effects)

    def _outcomes(self, events: _Events, chances: np.ndarray) -> tuple[Outcome, ...]:
        kept = [
            (chance, effects)
            for chance, effects in zip(chances.tolist(), events.effects, strict=False)
            if chance >= NOISE_BELOW and effects is not None
        ] or [(1.0, ())]
        total = sum(chance for chance, _ in kept)
        kept.sort(reverse=True)
        return tuple(Outcome(chance / total, self._usual_reward, own) for chance, own in kept)


def merged(rules: list[Rule]) -> list[Rule]:
    """Without each sure rule whose cases the next one would decide alike."""
    kept = rules[-1:]
    for rule in reversed(rules[:-1]):
        is_covered = set(kept[0].conditions) <= set(rule.conditions)
        if not (is_covered and rule.outcomes == kept[0].outcomes):
            kept.insert(0, rule)
    return kept


def _effects(kind: int, place: int, new_kind: int, spawned: int) -> tuple[Effect, ...] | None:
    if place == NO_PLACE:
        return None
    if new_kind == GONE:
        return (Effect(int(Does.VANISH)),)
    placed = Effect(int(Does.SPAWN), place, spawned) if spawned else Effect(int(Does.MOVE), place)
    becomes = Effect(int(Does.BECOME), 0, new_kind)
    return (placed,) * (place != OWN) + (becomes,) * (new_kind != kind)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """A stride could fall in step with a timer, or with the order of the objects."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _predicates(symbol_count: int) -> dict[Precondition, float]:
    """Each with its cost in nats."""
    timers = range(_MOST_SHIFTED_TIMER)
    costs = [
        (About.FREE, AHEAD, 1, 1, 2.0),
        *((About.FREE, place, 1, 1, 4.0) for place in range(AHEAD + 1, len(PLACES))),
        (*_NEW, 4.0),
        *((About.TIMER, 0, ticks, ticks, 5.0) for ticks in timers),
        *((About.TIMER, 0, ticks, LONGEST_TIMER, 4.5) for ticks in timers[1:]),
        (About.GAP, 1, 0, 0, 5.0),
        *((About.GAP, 2, 0, cells, 7.5) for cells in range(2, 10)),
        (About.AIM, 0, DIRECTIONS.index((-1, 0)), DIRECTIONS.index((1, 0)), 6.0),
        *((About.TILE, p, each, each, 7.0) for p in _BESIDE for each in range(symbol_count)),
    ]
    return {Precondition(*map(int, condition)): cost for *condition, cost in costs} | ON_THE_CLOCK
