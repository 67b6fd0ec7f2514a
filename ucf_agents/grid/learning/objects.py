"""Learning what objects do by themselves, by tracking and fitting in turn, as in hard EM."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ucf_agents.grid.learning.motion import MotionLearner, merged
from ucf_agents.grid.learning.tracks import Scenes, Tracks, answers_of, follow, forecasts_of
from ucf_agents.grid.steps import Steps
from ucf_agents.rules import tables
from ucf_agents.rules.form import (
    AGENT,
    CONTACT,
    DIRECTIONS,
    OUTSIDE,
    TICK,
    About,
    Does,
    Effect,
    Ending,
    Frame,
    Outcome,
    Precondition,
    Rule,
)
from ucf_agents.rules.ticks import GONE
from ucf_agents.rules.tree import DecisionTree, Leaf

_ROUNDS = 3
_APART_FROM = 3  # cells
_FEWEST_APART = 100  # rows
_FEWEST = 2  # times that a thing must have happened
_MOSTLY = 0.7
_COMMON_ABOVE = 0.08  # as a share of all tiles, which nothing that spawns has
_THREAT_FROM = 0.02
_LINGERS_ABOVE = 0.2
_SHIFTS = np.array(DIRECTIONS)


class Objects(NamedTuple):
    """The rules of the objects, and what their tracks say of the agent's steps."""

    rules: tuple[Rule, ...] = ()
    passable: dict[int, tuple[int, ...]] = {}  # noqa: RUF012 (nothing changes it)
    missed: dict[int, float] = {}  # noqa: RUF012
    """For each kind, the share of its held-out moves that the rules give no chance."""
    lingering: tuple[int, ...] = ()
    """The kinds that often stay where they are, which a missile does not."""
    contacts: np.ndarray = np.zeros(0, int)
    """The steps whose reward or ending came from an object that ran into the agent."""
    removals: np.ndarray = np.zeros(0, int)
    """The steps after which the object that the agent aimed at was gone, or pushed."""
    pushes: np.ndarray = np.zeros(0, int)


class ObjectLearner:
    def __init__(self, scenes: Scenes, steps: Steps, view_moves: bool) -> None:
        self._scenes, self._steps, self._view_moves = scenes, steps, view_moves
        self._shape = scenes.shown.shape[1:]
        self._can_push = np.zeros(AGENT + 1, bool)

    def learn(self, kinds: list[int], aimed: np.ndarray, is_unusual: np.ndarray) -> Objects:
        """`is_unusual` tells the steps whose payoff is not that of the action on its tile."""
        self._passable: dict[int, tuple[int, ...]] = dict.fromkeys(kinds, ())
        self._follow([])
        rules = self._spawners()
        if self._find_pushes() or rules:
            self._passable |= {rule.anchor: () for rule in rules}
            self._follow(rules)
        frames: dict[int, Frame] = {}
        for number in range(_ROUNDS):
            self._passable = self._entered()
            earlier, rules = rules, self._motion(frames, is_first=not number)
            if [rule[:3] for rule in rules] == [rule[:3] for rule in earlier]:
                break
            self._follow(rules)

        idle = self._passable.keys() - {*kinds, *(r.anchor for r in rules if r.effects(Does.SPAWN))}
        if idle:  # births beside them were chance
            self._passable = {kind: self._passable[kind] for kind in self._passable.keys() - idle}
            self._follow(rules := [rule for rule in rules if rule.anchor not in idle])

        tracks = self._tracks
        dynamics = tables.dynamics_of(rules, self._passable, self._scenes.symbol_count)
        chances, threats, strikers = forecasts_of(tracks, dynamics, self._access).T
        is_hit = (tracks.before["cell"] == aimed[self._when]) & (tracks.after["kind"] == GONE)
        of_contacts, contacts = self._contacts(threats * ~is_hit, strikers.astype(int), is_unusual)
        kind, is_clear = tracks.before["kind"], self._is_clear
        is_checked = is_clear & self._steps.held_out[self._when] & (self._acts | (chances == 0))
        stays = {k: ~self._acts[self._is_seen & (kind == k)] for k in self._passable}
        return Objects(
            (*rules, *of_contacts),
            self._passable,
            {k: _share(chances[is_checked & (kind == k)] == 0) for k in self._passable},
            tuple(k for k, own in stays.items() if _share(own) > _LINGERS_ABOVE),
            contacts,
            self._when[is_hit | tracks.is_pushed],
            self._when[tracks.is_pushed],
        )

    @property
    def _access(self) -> np.ndarray:
        return tables.access_of(self._passable)

    def _follow(self, rules: list[Rule]) -> None:
        scenes = self._scenes
        dynamics = tables.dynamics_of(rules, self._passable, scenes.symbol_count)
        self._tracks: Tracks = follow(scenes, dynamics, self._access, self._can_push)
        before, after = self._tracks.before, self._tracks.after
        self._when = when = np.arange(len(self._steps)).repeat(np.diff(self._tracks.first_row))
        self._acts = (before["cell"] != after["cell"]) | (before["kind"] != after["kind"])
        self._acts |= self._tracks.spawned > 0
        # Beside the agent, or at the edge of what is seen, a row may hide what the object tried.
        gaps = np.abs(self._places(before["cell"]) - self._places(scenes.agents[when]))
        self._is_seen = scenes.is_tick[when] & (before["unseen"] == 0) & (after["unseen"] == 0)
        if self._view_moves:
            self._is_seen &= self._around(when, before["cell"])[:, :5].min(axis=1) != OUTSIDE
        self._is_clear = self._is_seen & (gaps.sum(axis=1) > 1)

    def _places(self, cells: np.ndarray) -> np.ndarray:
        return np.stack(np.divmod(cells, self._shape[1]), axis=-1)

    def _around(self, when: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """What the next frame shows in each of the DIRECTIONS from some cells."""
        around = (self._places(cells)[:, None] + _SHIFTS).clip(0, np.subtract(self._shape, 1))
        frames = self._scenes.after[when, None]
        return np.asarray(self._scenes.shown[frames, around[..., 0], around[..., 1]])

    def _spawners(self) -> list[Rule]:
        """A rare symbol beside which most objects of a kind are born is taken to spawn them."""
        when, cells, kinds = self._tracks.births.T
        count = self._scenes.symbol_count
        is_beside = (self._around(when, cells)[:, 1:5, None] == np.arange(count)).any(axis=1)
        shown = np.bincount(self._scenes.shown[self._scenes.after[when]].ravel(), minlength=count)
        is_beside &= shown < _COMMON_ABOVE * shown[1:].sum()
        is_beside[:, OUTSIDE] = False
        rules = []
        for kind in np.unique(kinds).tolist():
            beside = is_beside[kinds == kind].sum(axis=0) * (np.arange(count) != kind)
            if beside.max() > max(_MOSTLY * (kinds == kind).sum(), _FEWEST):
                spawns = Outcome(0.5, 0.0, (Effect(int(Does.SPAWN), 0, kind),))
                rules.append(Rule(TICK, int(beside.argmax()), (), (spawns, Outcome(0.5, 0.0))))
        return rules

    def _find_pushes(self) -> bool:
        scenes, tracks, when = self._scenes, self._tracks, self._when
        is_met = (tracks.before["cell"] == scenes.agents[when]) & (scenes.beyond[when] >= 0)
        is_met &= scenes.is_tick[when]
        agents = self._places(scenes.agents[when])
        forwards = self._places(scenes.beyond[when]) - agents
        goes_on = ((self._places(tracks.after["cell"]) - agents) * forwards).sum(axis=1) > 0
        met, pushed = (
            np.bincount(tracks.before["kind"], each, AGENT + 1)
            for each in (is_met, is_met & goes_on)
        )
        self._can_push = pushed > np.maximum(_MOSTLY * met, _FEWEST)
        return bool(self._can_push.any())

    def _entered(self) -> dict[int, tuple[int, ...]]:
        """The tiles that each kind has moved or spawned onto."""
        tracks = self._tracks
        rows = np.flatnonzero(self._acts & (tracks.after["kind"] != GONE) & self._is_clear)
        targets = self._places(tracks.after["cell"][rows])
        targets += _SHIFTS[tracks.after["heading"][rows]] * (tracks.spawned[rows, None] > 0)
        tiles = tracks.stills[self._when[rows], *(targets % self._shape).T]
        counts = {k: np.bincount(tiles[tracks.before["kind"][rows] == k]) for k in self._passable}
        return {k: tuple(np.flatnonzero(own >= _FEWEST).tolist()) for k, own in counts.items()}

    def _motion(self, frames: dict[int, Frame], is_first: bool) -> list[Rule]:
        """Before there are rules to track by, alike objects that meet are easily mixed up."""
        learner = MotionLearner(self._tracks, self._access, self._steps.usual_reward)
        is_used = self._is_clear & ~self._steps.held_out[self._when]
        is_apart = is_used & self._is_apart() if is_first else is_used
        rules = []
        for kind in self._passable:
            is_own = self._tracks.before["kind"] == kind
            has_enough = (is_apart & is_own & self._acts).sum() >= _FEWEST_APART
            rows = np.flatnonzero(is_own & (is_apart if has_enough else is_used))
            if len(rows):
                frames[kind] = frames[kind] if kind in frames else learner.best_frame(rows)
                rules += learner.rules(rows, frames[kind])
        return rules

    def _is_apart(self) -> np.ndarray:
        """Whether no other object is near."""
        places = self._places(self._tracks.before["cell"])
        points = np.column_stack([self._when * (_APART_FROM + 1), places])
        distances, _ = KDTree(points).query(points, k=[2], p=1, distance_upper_bound=_APART_FROM)
        return np.asarray(np.isinf(distances[:, 0]))

    def _contacts(
        self, threats: np.ndarray, strikers: np.ndarray, is_unusual: np.ndarray
    ) -> tuple[list[Rule], np.ndarray]:
        """An unusual payoff is put down to the object that was likeliest to reach the agent."""
        steps, when = self._steps, self._when
        greatest = np.zeros(len(steps))
        np.maximum.at(greatest, when, threats)
        is_used = np.where(is_unusual[when], threats == greatest[when], ~steps.terminated[when])
        is_used &= threats > _THREAT_FROM
        endings = np.select([steps.is_win, steps.terminated], [Ending.WIN, Ending.LOSS])
        is_gone = (self._tracks.after["kind"] == GONE) & (strikers == self._tracks.before["kind"])
        is_gone &= self._is_seen & (not self._view_moves)  # it may have slipped out of sight
        labels = np.where(is_unusual[when], 1 + endings[when], -1 * is_gone)
        rules, contacts = [], []
        for kind in np.unique(strikers[is_used]).tolist():
            rows = np.flatnonzero(is_used & (strikers == kind))
            if (labels[rows] < 0).sum() < _MOSTLY * threats[rows].sum():  # it was mistracked
                labels[rows] = labels[rows].clip(min=0)
            if np.count_nonzero(labels[rows]) < _FEWEST:
                continue
            contacts += when[rows[labels[rows] > 0]].tolist()
            costs = {
                Precondition(int(About.TIMER), 0, 0, 0): 4.0,
                Precondition(int(About.LEFT), kind, 1, 1): 4.0,
            }
            columns = {each[:2]: column for column, each in enumerate(costs)}
            asked = np.array(list(columns))
            answers, _ = answers_of(self._tracks, self._access, rows, int(Frame.ABSOLUTE), asked)
            tree = DecisionTree(answers, columns, costs)
            leaves, _ = tree.leaves(Leaf((), np.arange(len(rows))), labels[rows])
            own = [
                Rule(CONTACT, kind, conditions, self._of_contact(rows[n], labels, threats, is_gone))
                for conditions, n in leaves
            ]
            rules += merged(
                own[:-1] if own[-1].outcomes == (Outcome(1, steps.usual_reward),) else own
            )
        return rules, np.array(contacts, int)

    def _of_contact(
        self, rows: np.ndarray, labels: np.ndarray, threats: np.ndarray, is_gone: np.ndarray
    ) -> tuple[Outcome, ...]:
        """The chances are shares of the contacts that the tick rules expect."""
        steps = self._steps
        expected = max(threats[rows].sum(), np.count_nonzero(labels[rows]))
        outcomes = []
        for label in np.setdiff1d(labels[rows], [0]).tolist():
            own = rows[labels[rows] == label]
            reward = float(np.median(steps.rewards[self._when[own]]))
            effects = (Effect(int(Does.VANISH)),) * bool(is_gone[own].mean() > 0.5)
            outcomes.append(Outcome(float(len(own) / expected), reward, effects, max(label - 1, 0)))
        left = 1 - sum(each.chance for each in outcomes)
        # Which way an object tried to go is not seen, so a small rest is no evidence of anything.
        if left > 2 / np.sqrt(expected + 4) or not outcomes:
            outcomes.append(Outcome(left, steps.usual_reward))
        total = sum(each.chance for each in outcomes)
        return tuple(sorted((o._replace(chance=o.chance / total) for o in outcomes), reverse=True))


def _share(truths: np.ndarray) -> float:
    return float(truths.sum() / max(len(truths), 1))
