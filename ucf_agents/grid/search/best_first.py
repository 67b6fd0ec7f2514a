"""Planning where the map changes or is seen in part: a best-first search over the changes."""

import functools
import itertools

import numpy as np
from scipy.ndimage import binary_erosion

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import heuristics, kernel
from ucf_agents.grid.search.branches import branches_of, risks_of
from ucf_agents.grid.search.heuristics import RelaxedMap
from ucf_agents.grid.search.lookahead import STEPS_FOR_A_SURE_LOSS
from ucf_agents.grid.search.task import Route, Step, Task
from ucf_agents.rules.engine import Conditions
from ucf_agents.rules.form import (
    AHEAD,
    BEYOND,
    HERE,
    OUTSIDE,
    WALK,
    About,
    Does,
    Ending,
    Outcome,
    Precondition,
    Rule,
)

_PATIENCE = 5000  # in nodes
_PATIENCE_FOR_A_VIEW = 20
_PATIENCE_AMONG_OBJECTS = 2
_NODES_WITHOUT_A_GUIDE = 500
_STEPS_A_CHANGE = 5
_STEPS_A_CELL_OF_DISTANCE = 4
_MOST_STEPS_FOR_LUCK = 200
_STEPS_FOR_THE_SAME_ROOM = 12
_STEPS_A_CELL_FROM_THE_START = 0.3


class BestFirst:
    """It searches beliefs in which nothing moves. Where things will, a rough route is enough."""

    def __init__(self, rulebook: Rulebook, is_rough: bool = False) -> None:
        self._patience = float(_PATIENCE_AMONG_OBJECTS if is_rough else _PATIENCE)
        self._rulebook = rulebook
        self._becomes = heuristics.what_symbols_become(rulebook.rules, rulebook.symbol_count)
        self._usable = functools.lru_cache(1024)(
            functools.partial(heuristics.usable_rules, rulebook)
        )
        self._choices = functools.cache(functools.partial(_choices, rulebook, is_rough))
        self._nothing = rulebook.conditions_of([])
        self._unseen = rulebook.conditions_of([Rule(WALK, OUTSIDE, (), ())])
        self._is_thing = self._becomes.sum(axis=1) > 1
        self._is_thing[[rule.anchor for rule in heuristics.winning_rules(rulebook.rules)]] = True
        self._is_ground = np.zeros(rulebook.symbol_count, bool)
        for rule in rulebook.rules:
            if any(
                o.moves and not (o.changes_map or o.ending or rulebook.is_wanted(o))
                for o in rule.outcomes
            ):
                self._is_ground[rule.anchor] = True
        self._is_thing &= ~self._is_ground

    def route(self, belief: Belief, task: Task, limit: int) -> Route:
        """The way to do a task."""
        goal = self._any_goal(belief)
        goal.is_avoided[[_number(belief, each) for each in task.avoided]] = True
        if task.cell is None:
            return self._for_reward(belief, goal, limit)
        goal = goal._replace(patience=self._patience)
        cell = _number(belief, task.cell)
        if task.whole_map is None:
            distances = self._relaxed(belief).distances_to(np.array([cell]))
            if distances[belief.place] == np.inf:
                return Route([], False)
            goal = goal._replace(distances=_as_estimates(distances))
        else:
            wanted = np.frombuffer(task.whole_map, np.uint8)
            is_other = np.arange(len(self._becomes))[:, None] != wanted
            cannot_become = ~self._becomes[:, wanted]
            goal.tile_estimates[:] = 2 * _STEPS_A_CHANGE * is_other + kernel.DEAD * cannot_become
            goal.tile_estimates[:, cell] = 0  # the agent hides that tile
        goal = goal._replace(cell=cell, must_clear=task.whole_map is not None)
        if belief.cell == task.cell and _estimate(belief, goal) == 0:
            return Route([], True)
        return self._search(belief, goal, limit)

    def to_clear(self, belief: Belief, symbol: int, limit: int) -> Route:
        """The way to leave no tile of a symbol on the map."""
        goal = self._clearing(self._any_goal(belief), {symbol})._replace(must_clear=True)
        goal.tile_estimates[symbol] = _work_on(self._relaxed(belief), symbol, kernel.DEAD)
        return self._search(belief, goal, limit)

    def to_untried(self, belief: Belief, untried: Conditions, limit: int) -> Route:
        """The way to the nearest of some situations, and the action in it."""
        goal = self._any_goal(belief)
        return self._search(belief, goal._replace(untried=untried), limit, is_exploring=True)

    def to_meeting(self, belief: Belief, pushed: int, beyond: int, limit: int) -> Route:
        """The way to push one symbol against another. The heuristic supposes that this wins."""
        condition = Precondition(About.TILE, BEYOND, beyond, beyond)
        hope = Rule(WALK, pushed, (condition,), (Outcome(1.0, 0.0, ending=Ending.WIN),))
        rules = [r for r in self._usable_in(belief) if r.outcomes[0].put_at(BEYOND) == r.anchor]
        goal = self._any_goal(belief)._replace(untried=self._rulebook.conditions_of([hope]))
        relaxed = RelaxedMap(self._rulebook, [*rules, hope], belief)
        goal.tile_estimates[pushed] = _work_on(relaxed, pushed, kernel.DEAD // belief.symbols.size)
        return self._search(belief, goal, limit, is_exploring=True)

    def to_unseen(self, belief: Belief, limit: int) -> Route:
        """The way to a cell that has not been seen. Behind a door there is likely most to see."""
        is_known = np.pad(belief.symbols != OUTSIDE, 1)
        rows, columns = np.nonzero(is_known)
        beyond = (
            rows.min() - 1,
            rows.max() + 1,
            np.s_[:, columns.min() - 1],
            np.s_[:, columns.max() + 1],
        )
        for line in itertools.compress(beyond, belief.ends):
            is_known[line] = True
        cell_costs = np.where(binary_erosion(is_known)[1:-1, 1:-1], np.inf, 0)
        cell_costs += _STEPS_FOR_THE_SAME_ROOM * self._is_ground[belief.symbols]
        # A map that wraps has no end, so the search spirals outwards and takes no straight line.
        offsets = np.indices(cell_costs.shape).T - (belief.start or belief.cell)
        cell_costs += _STEPS_A_CELL_FROM_THE_START * np.abs(offsets).max(axis=2).T
        can_open = (self._becomes & self._is_ground).any(axis=1)
        lookouts = np.flatnonzero(np.isfinite(cell_costs) & can_open[belief.symbols])
        if not len(lookouts):
            return Route([], False)
        goal = self._any_goal(belief)._replace(
            untried=self._unseen,
            cell_costs=cell_costs.astype(np.float32).ravel(),
            patience=float(_PATIENCE_FOR_A_VIEW),
        )
        route = self._search(belief, goal, min(_NODES_WITHOUT_A_GUIDE, limit))
        if route.reachable is not None:
            return route
        distances = self._relaxed(belief).distances_to(lookouts)
        if distances[belief.place] == np.inf:
            return Route([], False)
        return self._search(belief, goal._replace(distances=_as_estimates(distances)), limit)

    def _for_reward(self, belief: Belief, goal: kernel.Goal, limit: int) -> Route:
        rulebook = self._rulebook
        paying = [
            rule for rule in self._usable_in(belief) if any(map(rulebook.is_wanted, rule.outcomes))
        ]
        relaxed = paying and self._relaxed(belief)
        if not relaxed or not any(map(relaxed.can_touch, {rule.anchor for rule in paying})):
            return Route([], False)
        is_there = self._becomes[np.unique(belief.symbols)].any(axis=0)
        wins = [rule for rule in heuristics.winning_rules(rulebook.rules) if is_there[rule.anchor]]
        changed_ahead = {
            rule.anchor for rule in rulebook.rules if any(o.put_at(AHEAD) for o in rule.outcomes)
        }
        required = heuristics.symbols_to_clear(wins) & changed_ahead
        for symbol in required | heuristics.symbols_that_pay(rulebook):
            if_stuck = kernel.DEAD if symbol in required else 0
            goal.tile_estimates[symbol] = _work_on(relaxed, symbol, if_stuck)
        exits = np.isin(belief.symbols, list({rule.anchor for rule in wins} - required))
        if exits.any():
            distances = relaxed.distances_to(np.flatnonzero(exits))
            goal = goal._replace(distances=_as_estimates(distances))
        prizes = (o for rule in paying for o in rule.outcomes if o.ending == Ending.WIN)
        goal = self._clearing(goal, required)._replace(
            wants_reward=True,
            must_win=bool(wins),
            best_prize=max(map(rulebook.gain, prizes), default=-np.inf),
            # Where every step costs and the episode goes on, standing still would cost as much.
            price_without_end=1e-3 if rulebook.usual_reward < 0 else 1.0,
            patience=self._patience,
        )
        return self._search(belief, goal, limit)

    def _clearing(self, goal: kernel.Goal, required: set[int]) -> kernel.Goal:
        rulebook = self._rulebook
        may_open = (self._becomes & heuristics.can_be_entered(rulebook)).any(axis=1)
        going_on = (each for each in rulebook.outcomes if not each.ending)
        can_close = not all(may_open[e.value] for each in going_on for e in each.of_kind(Does.PUT))
        if not (required and can_close) or any(r.effects(Does.JUMP) for r in rulebook.rules):
            return goal
        is_required = np.isin(np.arange(rulebook.symbol_count), list(required))
        return goal._replace(may_open=may_open, is_required=is_required)

    def _any_goal(self, belief: Belief) -> kernel.Goal:
        cells = belief.symbols.size
        return kernel.Goal(
            wants_reward=False,
            must_win=False,
            best_prize=0.0,
            cell=-1,
            must_clear=False,
            untried=self._nothing,
            cell_costs=np.zeros(cells, np.float32),
            tile_estimates=np.zeros((self._rulebook.symbol_count, cells), np.int32),
            distances=np.zeros(cells),
            risks=self._risks(belief),
            is_avoided=np.zeros(cells, bool),
            is_thing=self._is_thing,
            may_open=np.zeros(0, bool),
            is_required=np.zeros(0, bool),
            price_without_end=1.0,
            patience=0.0,
        )

    @functools.cached_property
    def _can_lose_by_luck(self) -> bool:
        outcomes = self._rulebook.table.outcomes
        is_by_luck = self._rulebook.moves.is_slippery | (outcomes["chance"] < 1)
        return bool((is_by_luck & (outcomes["ending"] == Ending.LOSS)).any())

    def _risks(self, belief: Belief) -> np.ndarray:
        """The search follows the branches that go well, so those that lose count as a cost."""
        if not self._can_lose_by_luck:
            return np.zeros((0, 0, 0), np.float32)
        losing, stakes = risks_of(self._rulebook, branches_of(self._rulebook, belief))
        return np.asarray(STEPS_FOR_A_SURE_LOSS * (losing + stakes), np.float32)

    def _search(
        self, belief: Belief, goal: kernel.Goal, limit: int, is_exploring: bool = False
    ) -> Route:
        if _estimate(belief, goal) >= kernel.DEAD:
            return Route([], False)
        choices = self._choices(is_exploring)
        world = self._rulebook.world(belief)
        state = belief.pose * belief.symbols.size + belief.place
        found, finishes, gave_up, nodes = kernel.search(choices, goal, world, state, float(limit))
        cells = belief.symbols.size
        steps = [Step(choices.tries[n], max(outcome, 0), at % cells) for n, outcome, at in found]
        is_to_find_out = goal.untried is not self._nothing
        avoided = tuple(np.flatnonzero(goal.is_avoided).tolist())
        return Route(steps, None if gave_up else finishes, nodes, is_to_find_out, avoided)

    def _usable_in(self, belief: Belief) -> list[Rule]:
        present = frozenset(np.flatnonzero(np.bincount(belief.symbols.ravel())).tolist())
        return self._usable(present, belief.carried)

    def _relaxed(self, belief: Belief) -> RelaxedMap:
        return RelaxedMap(self._rulebook, self._usable_in(belief), belief)


def _number(belief: Belief, cell: tuple[int, int]) -> int:
    return int(cell[0] * belief.symbols.shape[1] + cell[1])


def _estimate(belief: Belief, goal: kernel.Goal) -> int:
    symbols = belief.symbols.ravel()
    return int(goal.tile_estimates[symbols, np.arange(len(symbols))].sum(dtype=np.int64))


def _work_on(relaxed: RelaxedMap, symbol: int, if_stuck: int) -> np.ndarray:
    """Each tile counts for a walk across the map, so that the search is drawn to fewer of them."""
    changes = relaxed.changes_to_clear(symbol)
    return np.where(np.isfinite(changes), relaxed.span + _STEPS_A_CHANGE * changes, if_stuck)


def _as_estimates(distances: np.ndarray) -> np.ndarray:
    return _STEPS_A_CELL_OF_DISTANCE * np.nan_to_num(distances[:-1], posinf=len(distances))


def _steps_for_luck(chances: np.ndarray) -> np.ndarray:
    return np.asarray(np.minimum(1 / chances - 1, _MOST_STEPS_FOR_LUCK), np.float32)


def _choices(rulebook: Rulebook, is_rough: bool, is_exploring: bool) -> kernel.Choices:
    """It keeps the likely ways of carrying out each action, less those that can do nothing."""
    tries = rulebook.tries
    tries = tries[(tries["verb"] != WALK) | (tries["aim"] != HERE)]
    likeliest = np.zeros(rulebook.moves.aim_chances.shape[:2])
    np.maximum.at(likeliest, (tries["pose"], tries["action"]), tries["chance"])
    can_do = np.isin(tries["verb"], [rule.verb for rule in rulebook.rules])
    can_do |= (
        rulebook.table.slides["on_staying"].any()
        | is_exploring
        | (tries["next_pose"] != tries["pose"])
    )
    tries = tries[can_do & (tries["chance"] > likeliest[tries["pose"], tries["action"]] / 2)]

    outcomes = rulebook.table.outcomes
    worths = np.zeros(len(outcomes), kernel.WORTH)
    ends = outcomes["ending"] > 0
    changes = outcomes["changes"] & ~(is_rough & heuristics.terrain_outcomes(rulebook))
    changes |= [
        bool(each.of_kind(Does.COUNT)) and not each.changes_map for each in rulebook.outcomes
    ]
    worths["is_plain"] = is_plain = ~(changes | ends | outcomes["is_wanted"])
    worths["cost"] = _steps_for_luck(outcomes["chance"]) - is_plain * outcomes["gain"].clip(max=0)
    worths["gain"] = ~is_plain * outcomes["chance"] * outcomes["gain"]
    # A reward that changes nothing could be had again and again, so a plan stops there.
    worths["is_prize"] = outcomes["is_wanted"] & (ends | ~outcomes["changes"])
    first_try = tries["pose"].searchsorted(np.arange(len(likeliest) + 1))
    try_costs = 1 + _steps_for_luck(tries["chance"])
    return kernel.Choices(rulebook.table, first_try, tries, try_costs, worths)
