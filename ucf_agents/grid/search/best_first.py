"""Planning where the agent changes the map: a best-first search over those changes."""

import functools

import numpy as np

from ucf_agents.grid.rules.moves import HERE, WALK
from ucf_agents.grid.rules.rulebook import NOTHING, SAME, Belief, Ending, Outcome, Rulebook
from ucf_agents.grid.search import estimates, kernel
from ucf_agents.grid.search.branches import OutcomeTable, branches_of, chances_of_losing
from ucf_agents.grid.search.estimates import RelaxedMap
from ucf_agents.grid.search.task import Route, Step, Task
from ucf_agents.grid.seeing.reader import OUTSIDE

_PATIENCE = 5000  # in nodes
_STEPS_A_CHANGE = 5
_STEPS_A_CELL_OF_DISTANCE = 4
_STEPS_FOR_A_SURE_LOSS = 200
_MOST_STEPS_FOR_LUCK = 20


class BestFirst:
    def __init__(self, rulebook: Rulebook, table: OutcomeTable) -> None:
        self._rulebook = rulebook
        self._table = table
        self._border = max(2 * int(np.abs(rulebook.moves.aims).max()), 1)
        self._becomes = estimates.what_symbols_become(rulebook.rules, rulebook.symbol_count)
        self._tables = functools.lru_cache(maxsize=64)(functools.partial(_tables, rulebook))
        is_changeable = self._becomes.sum(axis=1) > 1
        is_changeable[[rule.ahead for rule in estimates.winning_rules(rulebook.rules)]] = True
        self._is_thing = is_changeable.copy()
        for rule in rulebook.rules:
            if any(each.moves and _is_plain(rulebook, each) for each in rule.outcomes):
                self._is_thing[rule.ahead] = False

    def route(self, belief: Belief, task: Task, limit: int) -> Route:
        """The way to do a task."""
        goal = self._any_goal(belief)._replace(patience=float(_PATIENCE))
        for avoided in task.avoided:
            goal.is_avoided[self._number(belief, avoided)] = True
        if task.cell is None:
            return self._for_reward(belief, goal, limit)
        cell = self._number(belief, task.cell)
        if task.whole_map is None:
            distances = self._relaxed(belief).distances_to(np.array([cell]))
            if distances[self._number(belief, belief.cell)] == np.inf:
                return Route([], False)
            goal = goal._replace(distances=_as_estimates(distances))
        else:
            wanted = np.frombuffer(task.whole_map, np.uint8).reshape(belief.symbols.shape)
            is_other = np.arange(len(self._becomes))[:, None] != self._padded(wanted).ravel()
            cannot_become = ~self._becomes[:, self._padded(wanted).ravel()]
            goal.tile_estimates[:] = 2 * _STEPS_A_CHANGE * is_other + kernel.DEAD * cannot_become
            goal.tile_estimates[:, cell] = 0  # the agent hides that tile
        goal = goal._replace(cell=cell, must_clear=task.whole_map is not None)
        if belief.cell == task.cell and self._estimate(belief, goal) == 0:
            return Route([], True)
        return self._search(belief, goal, limit)

    def to_clear(self, belief: Belief, symbol: int, limit: int) -> Route:
        """The way to leave no tile of a symbol on the map."""
        goal = self._any_goal(belief)._replace(must_clear=True)
        goal.tile_estimates[symbol] = _work_on(self._relaxed(belief), symbol, kernel.DEAD)
        return self._search(belief, goal, limit)

    def to_untried(self, belief: Belief, untried: np.ndarray, limit: int) -> Route:
        """The way to the nearest situation that is marked as untried, and the action in it."""
        return self._search(belief, self._any_goal(belief)._replace(untried=untried), limit)

    def _for_reward(self, belief: Belief, goal: kernel.Goal, limit: int) -> Route:
        rulebook = self._rulebook
        relaxed = self._relaxed(belief)
        symbols = self._padded(belief.symbols).ravel()
        is_there = self._becomes[np.unique(symbols)].any(axis=0)
        wins = [rule for rule in estimates.winning_rules(rulebook.rules) if is_there[rule.ahead]]
        within_reach = {rule.ahead for rule in relaxed.rules if relaxed.can_touch(rule.ahead)}
        outcomes = (
            o for rule in relaxed.rules if rule.ahead in within_reach for o in rule.outcomes
        )
        if not any(map(rulebook.is_wanted, outcomes)):
            return Route([], False)
        changed_ahead = {
            rule.ahead for rule in rulebook.rules if any(o.ahead != SAME for o in rule.outcomes)
        }
        required = estimates.symbols_to_clear(wins) & changed_ahead
        for symbol in required | estimates.symbols_that_pay(rulebook):
            if_stuck = kernel.DEAD if symbol in required else 0
            goal.tile_estimates[symbol] = _work_on(relaxed, symbol, if_stuck)
        exits = np.flatnonzero(np.isin(symbols, list({rule.ahead for rule in wins} - required)))
        if len(exits):
            goal = goal._replace(distances=_as_estimates(relaxed.distances_to(exits)))
        # Where every step costs and the episode goes on, standing still would cost as much.
        price = 1e-3 if rulebook.usual_reward < 0 else 1.0
        goal = goal._replace(wants_reward=True, must_win=bool(wins), price_without_end=price)
        return self._search(belief, goal, limit)

    def _any_goal(self, belief: Belief) -> kernel.Goal:
        cells = self._padded(belief.symbols).size
        return kernel.Goal(
            wants_reward=False,
            must_win=False,
            cell=-1,
            must_clear=False,
            untried=np.zeros((0, 0, 0, 0), bool),
            tile_estimates=np.zeros((self._rulebook.symbol_count, cells), np.int32),
            distances=np.zeros(cells),
            risks=self._risks(belief),
            is_avoided=self._padded(belief.symbols).ravel() == OUTSIDE,
            is_thing=self._is_thing,
            price_without_end=1.0,
            patience=0.0,
        )

    def _risks(self, belief: Belief) -> np.ndarray:
        """The search follows the branches that go well, so those that lose count as a cost."""
        table = self._table
        is_slippery = (self._rulebook.moves.aim_chances.max(axis=2) < 1).any()
        is_loss = table.endings == Ending.LOSS
        if not (is_loss & (is_slippery | (table.chances < 1))).any():
            return np.zeros((0, 0, 0), np.float32)
        padded = belief._replace(symbols=self._padded(belief.symbols))
        losing = chances_of_losing(table, branches_of(self._rulebook, table, padded))
        return np.asarray(_STEPS_FOR_A_SURE_LOSS * losing, np.float32)

    def _search(self, belief: Belief, goal: kernel.Goal, limit: int) -> Route:
        if self._estimate(belief, goal) >= kernel.DEAD:
            return Route([], False)
        symbols = self._padded(belief.symbols)
        width = max(self._rulebook.symbol_count, len(self._rulebook.moves.aims))
        carried = np.bincount(belief.carried, minlength=width)
        carried[NOTHING] = 1 - len(belief.carried)
        start = kernel.World(
            symbols.ravel(), np.bincount(symbols.ravel(), minlength=width), carried
        )
        state = belief.pose * symbols.size + self._number(belief, belief.cell)
        tables, outcomes = self._tables(symbols.shape[1], is_exploring=bool(len(goal.untried)))
        found, finishes, gave_up, nodes = kernel.search(tables, goal, start, state, float(limit))
        steps = []
        for attempt, outcome in found:
            action, _, aim, _, next_pose, *_ = tables.tries[attempt].tolist()
            steps.append(Step(action, aim, next_pose, outcomes[outcome] if outcome >= 0 else None))
        return Route(steps, None if gave_up else finishes, nodes)

    def _estimate(self, belief: Belief, goal: kernel.Goal) -> int:
        symbols = self._padded(belief.symbols).ravel()
        return int(goal.tile_estimates[symbols, np.arange(len(symbols))].sum(dtype=np.int64))

    def _relaxed(self, belief: Belief) -> RelaxedMap:
        start = self._number(belief, belief.cell)
        rules = estimates.usable_rules(self._rulebook, belief)
        return RelaxedMap(self._rulebook, rules, self._padded(belief.symbols), start)

    def _padded(self, symbols: np.ndarray) -> np.ndarray:
        border = self._border
        padded = np.full(np.add(symbols.shape, 2 * border), OUTSIDE, np.uint8)
        padded[border:-border, border:-border] = symbols
        return padded

    def _number(self, belief: Belief, cell: tuple[int, int]) -> int:
        columns = belief.symbols.shape[1] + 2 * self._border
        return (cell[0] + self._border) * columns + cell[1] + self._border


def _work_on(relaxed: RelaxedMap, symbol: int, if_stuck: int) -> np.ndarray:
    """Each tile counts for a walk across the map, so that the search is drawn to fewer of them."""
    changes = relaxed.changes_to_clear(symbol)
    return np.where(np.isfinite(changes), relaxed.span + _STEPS_A_CHANGE * changes, if_stuck)


def _as_estimates(distances: np.ndarray) -> np.ndarray:
    return _STEPS_A_CELL_OF_DISTANCE * np.nan_to_num(distances[:-1], posinf=len(distances))


def _is_plain(rulebook: Rulebook, outcome: Outcome) -> bool:
    return not (outcome.changes_map or outcome.ending or rulebook.is_wanted(outcome))


def _steps_for_luck(chance: float) -> float:
    return min(1 / chance - 1, _MOST_STEPS_FOR_LUCK)


def _tables(
    rulebook: Rulebook, columns: int, is_exploring: bool
) -> tuple[kernel.Tables, list[Outcome]]:
    """The rules as arrays, for maps of this width, and the outcomes in the order of those."""
    width = max(rulebook.symbol_count, len(rulebook.moves.aims))
    rules = sorted(rulebook.rules, key=lambda rule: (rule.verb, rule.ahead))
    groups = [rule.verb * width + rule.ahead for rule in rules]
    group_count = (int(rulebook.moves.verbs.max()) + 1) * width
    of_rules = [*(rule.outcomes for rule in rules), (rulebook.nothing_happens,)]
    outcomes = [outcome for some in of_rules for outcome in some]
    tries = [_tries(rulebook, pose, columns, is_exploring) for pose in range(len(rulebook.tries))]
    tables = kernel.Tables(
        first_try=np.cumsum([0, *map(len, tries)]),
        tries=np.array([each for some in tries for each in some], kernel.TRY),
        first_rule=np.searchsorted(groups, np.arange(group_count + 1)),
        first_fact=np.cumsum([0, *(len(rule.facts) for rule in rules)]),
        facts=np.array([fact for rule in rules for fact in rule.facts], np.int64).reshape(-1, 2),
        first_outcome=np.cumsum([0, *map(len, of_rules)]),
        outcomes=np.array([_outcome_row(rulebook, each) for each in outcomes], kernel.OUTCOME),
    )
    return tables, outcomes


def _tries(rulebook: Rulebook, pose: int, columns: int, is_exploring: bool) -> list[tuple]:
    """The likely ways of carrying out each action, leaving out those that can do nothing."""
    has_rules = {rule.verb for rule in rulebook.rules}
    rows = []
    for action, tries in enumerate(rulebook.tries[pose]):
        aimed = [each for each in tries if (each.verb, each.aim) != (WALK, HERE)]
        likeliest = max((each.chance for each in aimed), default=0)
        for chance, verb, aim, next_pose in aimed:
            only_turns = next_pose != pose and verb not in has_rules
            if chance > likeliest / 2 and (is_exploring or only_turns or verb in has_rules):
                stride = rulebook.moves.aims[aim] @ [columns, 1]
                cost = 1 + _steps_for_luck(chance)
                rows.append((action, verb, aim, stride, next_pose, cost, not only_turns))
    return rows


def _outcome_row(rulebook: Rulebook, outcome: Outcome) -> tuple:
    is_plain = _is_plain(rulebook, outcome)
    gain = rulebook.gain(outcome)
    cost = _steps_for_luck(outcome.chance) + (-gain if is_plain else 0)
    # A reward that changes nothing could be had again and again, so a plan stops there.
    is_prize = rulebook.is_wanted(outcome) and (outcome.ending or not outcome.changes_map)
    symbols = (outcome.ahead, outcome.beyond, outcome.takes, outcome.gives_up)
    expected_gain = 0 if is_plain else outcome.chance * gain
    return (*symbols, cost, expected_gain, outcome.moves, is_plain, outcome.ending, is_prize)
