"""Plan execution: open-loop in a still world, and with replanning among moving objects."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics, lookahead
from ucf_agents.grid.search.branches import branches_of, costs_to
from ucf_agents.grid.search.kernel import UNTRIED
from ucf_agents.grid.search.task import Advice, Route, Step
from ucf_agents.grid.steps import Kind
from ucf_agents.rules.form import AHEAD, LONGEST_TIMER, TICK, Does, Ending, Outcome

_EXPANSIONS = 1500
_STEPS_FOR_A_SIDE_EFFECT = 30.0  # such as pushing a box that the route leaves alone
_STEPS_FOR_AN_EARLY_END = 100.0
_FAR = 1e4
_AT_REST_FROM = LONGEST_TIMER // 4  # ticks


@dataclasses.dataclass(frozen=True, eq=False)
class Course:
    """A route through a map that only the agent changes, and how far along it the agent is."""

    rulebook: Rulebook
    route: Route
    position: int = 0

    def advice(self, belief: Belief) -> Advice:
        if self.position >= len(self.route.steps):
            return self._waiting(belief)
        tried, outcome, _ = self.route.steps[self.position]
        expected = self.rulebook.after(belief, tried, outcome)
        return Advice(int(tried["action"]), expected, self.route.reachable)

    def rest(self, belief: Belief) -> "Course | None":
        """The course after a step that went as it should, unless a new search is due."""
        is_waiting = not self.route.steps and self.route.reachable is None
        if is_waiting or self.position + 1 < len(self.route.steps):
            return Course(self.rulebook, self.route, self.position + 1)
        return None

    def path(self, belief: Belief) -> tuple[list[int], np.ndarray]:
        """The actions and the cells from a belief on, if each step turns out as it is meant to."""
        return _path(belief, self.steps(belief))

    def steps(self, belief: Belief) -> list[Step]:
        return self.route.steps[self.position :] if self.route.reachable else []

    @property
    def is_looking(self) -> bool:
        return self.route.is_to_find_out

    def _waiting(self, belief: Belief) -> Advice:
        """With nowhere to go, the agent does best to stay alive and to change nothing."""

        def harm(action: int) -> float:
            return sum(
                chance * (1000 * ends + 10 * (not belief.has_map(after.symbols)))
                + chance * ((after.cell != belief.cell) + (after.pose != belief.pose) / 2)
                for chance, after, _, ends in self.rulebook.successors(belief, action)
            )

        action = min(range(len(self.rulebook.moves.verbs)), key=harm)
        expected = self.rulebook.successors(belief, action)[-1].belief
        return Advice(action, expected, self.route.reachable)


class _Leg(NamedTuple):
    """The part of a route up to its next subgoal."""

    end: int
    """The number of the route's steps up to and with the subgoal."""
    subgoal: lookahead.Subgoal
    after: Belief
    """The frozen world after it."""
    target: tuple[int, int]
    """The cell that the subgoal aims at, and the symbol that must be there."""


class Navigator:
    """It freezes the objects for the search of a route, and then follows that route among them."""

    def __init__(self, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        self.is_terrain = heuristics.terrain_outcomes(rulebook)
        useful = [
            r for r in rulebook.rules if r.changes_map or any(map(rulebook.is_wanted, r.outcomes))
        ]
        self._prey = {rule.anchor for rule in useful if not rule.effects(Does.PUT)[1:]}
        moving = {rule.anchor for rule in rulebook.stated if rule.effects(Does.MOVE)}
        self._fixed = {rule.anchor for rule in rulebook.stated if rule.verb == TICK} - moving
        is_harmless = ~rulebook.dynamics.is_harmful[: rulebook.symbol_count]
        self._is_scenery = (rulebook.kinds == Kind.FREE) & is_harmless
        self._is_scenery[[rule.anchor for rule in useful]] = False

    def is_dynamic(self, belief: Belief) -> bool:
        """Whether anything that happens by itself matters to the agent."""
        return self.rulebook.period > 1 or not all(self._is_scenery[m[2]] for m in belief.movers)

    def frozen(self, belief: Belief, with_resting: bool = True) -> Belief:
        """A still world with the objects that the agent can take, and those that lie at rest."""
        kept = [each for each in belief.movers if each[2] in self._prey]
        kept += self.resting(belief) if with_resting else []
        return belief._replace(movers=tuple(kept)).frozen()

    def resting(self, belief: Belief) -> list[tuple[int, int, int]]:
        objects = belief.objects()
        is_idle = (objects["timer"] >= _AT_REST_FROM) | np.isin(objects["kind"], list(self._fixed))
        if is_idle.any():
            is_idle &= np.isin(objects["cell"], self.rulebook.ticked(belief)[0]["cell"])
        return [each for each, is_so in zip(belief.movers, is_idle, strict=True) if is_so]

    def follow(self, route: Route, belief: Belief, frozen: Belief) -> "Course | Pursuit":
        """The route is one that was found in the frozen world."""
        if not self.is_dynamic(belief):
            return Course(self.rulebook, route)
        return Pursuit(self, route, self.leg(route, frozen, 0), belief, self.resting(belief))

    def leg(self, route: Route, frozen: Belief, first: int) -> _Leg:
        rulebook = self.rulebook
        branches = branches_of(rulebook, frozen)
        is_goal = np.zeros(branches.outcomes[:, :, 0].shape, bool)
        is_avoided = np.zeros(frozen.symbols.size, bool)
        is_avoided[list(route.avoided)] = True
        if first == len(route.steps):
            nowhere = np.zeros(is_goal[:, 0].size)
            return _Leg(
                first, lookahead.Subgoal(0, is_goal, False, nowhere, is_avoided), frozen, (0, 0)
            )
        is_detour = self._simulator.side_costs >= _STEPS_FOR_A_SIDE_EFFECT
        is_subgoal = rulebook.table.outcomes["changes"] & ~self.is_terrain | is_detour
        after = frozen
        for end, (tried, number, _) in enumerate(route.steps[first:], first + 1):  # noqa: B007
            before, after = after, rulebook.after(after, tried, number)
            if is_subgoal[number]:
                break

        outcome = rulebook.outcomes[number]
        aimed = rulebook.aimed_at(before, tried)
        symbol = int(np.append(frozen.symbols, 0)[aimed])
        is_trial = route.is_to_find_out and end == len(route.steps)
        is_goal[tried["pose"], tried["action"], before.place] = True
        # Where the direction makes no difference, any side will do.
        is_alike = not is_trial and all(e.which == AHEAD for e in outcome.of_kind(Does.PUT))
        if is_alike and outcome.moves:
            is_there = (branches.arrivals == after.place) | bool(outcome.ending)
            is_goal |= ((branches.outcomes == number) & is_there).any(axis=2)
        is_anywhere = is_alike and symbol in rulebook.passable

        cells = frozen.symbols.size
        done = is_goal[:, 0].size
        is_barred = is_detour[branches.outcomes] | is_avoided[branches.arrivals]
        states = branches.next_poses * cells + branches.arrivals
        states = np.where(is_barred | (branches.chances == 0), done + 1, states)
        states = np.where(is_goal[:, :, None], done, states)
        distances = costs_to(states, np.ones(states.shape))[:done].clip(max=_FAR)
        wanted = UNTRIED if is_trial or len(rulebook.tries) > is_goal[..., 0].size else number
        wanted = number if is_anywhere else wanted
        subgoal = lookahead.Subgoal(wanted, is_goal, is_anywhere, distances, is_avoided)
        return _Leg(end, subgoal, after, (aimed, symbol))

    def look_ahead(self, belief: Belief, subgoal: lookahead.Subgoal) -> tuple[np.ndarray, int]:
        world = self.rulebook.world(belief, with_objects=False)
        state = belief.pose * belief.symbols.size + belief.place
        objects = belief.objects()
        return lookahead.look_ahead(self._simulator, subgoal, world, objects, state, _EXPANSIONS)

    @functools.cached_property
    def _simulator(self) -> lookahead.Simulator:
        rulebook = self.rulebook
        tries, actions = rulebook.tries, len(rulebook.moves.verbs)
        groups = np.arange(len(rulebook.moves.aim_chances) * actions + 1)
        anchors = [0, *(rule.anchor for rule in rulebook.rules for _ in rule.outcomes)]
        pairs = zip(rulebook.outcomes, anchors, self.is_terrain, strict=True)
        contacts = rulebook.dynamics.table.outcomes
        harms = (-contacts["gain"]).clip(0, _STEPS_FOR_A_SIDE_EFFECT)
        return lookahead.Simulator(
            rulebook.table,
            rulebook.dynamics,
            tries,
            np.searchsorted(tries["pose"] * actions + tries["action"], groups),
            rulebook.period,
            np.array([self._side_cost(*each) for each in pairs]),
            np.where(contacts["ending"] == Ending.LOSS, lookahead.STEPS_FOR_A_SURE_LOSS, harms),
        )

    def _side_cost(self, outcome: Outcome, anchor: int, is_terrain: bool) -> float:
        if outcome.ending:
            return _STEPS_FOR_AN_EARLY_END
        gain = self.rulebook.gain(outcome)
        is_taken = (gain > 0 or anchor in self._prey & self.rulebook.passable.keys()) and not (
            outcome.of_kind(Does.PUT, Does.REPLACE)[1:]
        )
        if outcome.changes_map and not (is_terrain or is_taken):
            return _STEPS_FOR_A_SIDE_EFFECT
        return min(max(-gain, 0), _STEPS_FOR_A_SIDE_EFFECT - 1)


@dataclasses.dataclass(eq=False)
class Pursuit:
    """A route's next subgoal, and the way to it among the objects, at one belief."""

    navigator: Navigator
    route: Route
    leg: _Leg
    belief: Belief
    resting: list[tuple[int, int, int]]
    found: tuple[np.ndarray, int] | None = None

    def __post_init__(self) -> None:
        self._nodes, self._to_subgoal = self.found or self.navigator.look_ahead(
            self.belief, self.leg.subgoal
        )

    def advice(self, belief: Belief) -> Advice:
        rulebook = self.navigator.rulebook
        if not len(self._nodes):  # every action enters a cell to avoid
            return Advice(0, rulebook.successors(belief, 0)[0].belief, self.route.reachable)
        tried, outcome, _ = self._steps()[0]
        expected = rulebook.after(belief, tried, outcome)
        return Advice(int(tried["action"]), expected, self.route.reachable)

    def rest(self, belief: Belief) -> "Pursuit | None":
        """As `Course.rest`. The way is kept for as long as the objects do just as was foreseen."""
        navigator, route, leg = self.navigator, self.route, self.leg
        is_done = self._to_subgoal == 1
        if not len(self._nodes) or (leg.end == len(route.steps) and (is_done or not route.steps)):
            return None
        leg = navigator.leg(route, leg.after, leg.end) if is_done else leg
        aimed, symbol = leg.target
        is_stale = np.append(belief.with_movers(), 0)[aimed] != symbol
        is_stale &= np.append(belief.symbols, 0)[aimed] != symbol
        is_astray = leg.subgoal.distances[belief.pose * belief.symbols.size + belief.place] >= _FAR
        if is_stale or is_astray or navigator.resting(belief) != self.resting:
            return None
        key = lookahead.key_of(navigator.rulebook.dynamics, belief.objects())
        is_foreseen = (
            self._to_subgoal > 1 and self._nodes["key"].all() and self._nodes[0]["key"] == key
        )
        found = (self._nodes[1:], self._to_subgoal - 1) if is_foreseen else None
        return Pursuit(navigator, route, leg, belief, self.resting, found)

    def path(self, belief: Belief) -> tuple[list[int], np.ndarray]:
        return _path(belief, self.steps(belief))

    def steps(self, belief: Belief) -> list[Step]:
        """After the next subgoal, they are those in the frozen world."""
        steps = self._steps()
        if self._to_subgoal:
            steps = [*steps[: self._to_subgoal], *self.route.steps[self.leg.end :]]
        return steps if self.route.reachable else []

    @property
    def is_looking(self) -> bool:
        return self.route.is_to_find_out

    def _steps(self) -> list[Step]:
        tries, cells = self.navigator.rulebook.tries, self.belief.symbols.size
        nodes = self._nodes[["attempt", "outcome", "state"]].tolist()
        return [Step(tries[attempt], outcome, state % cells) for attempt, outcome, state in nodes]


def _path(belief: Belief, steps: list[Step]) -> tuple[list[int], np.ndarray]:
    places = [belief.place, *(step.arrival for step in steps)]
    cells = np.stack(np.divmod(places, belief.symbols.shape[1]), axis=1)
    return [int(step.tried["action"]) for step in steps], cells
