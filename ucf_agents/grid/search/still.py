"""Dijkstra's search, or policy iteration where moves slip, over a map that stands still."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search.branches import Branches, branches_of, costs_to, risks_of
from ucf_agents.grid.search.task import Advice, Step, Task
from ucf_agents.grid.steps import Kind
from ucf_agents.rules import engine

_MOST_IMPROVEMENTS = 100
_MOST_STEPS_DISCOUNTED = 201  # for one move, however much it costs
_BELOW_EVERY_LOG = -1000


class _Process:
    """The map as a Markov decision process. Its arrays are (poses, actions, branches, cells).

    States are numbered pose by pose and row by row. After them come `done` and `lost`.
    """

    def __init__(self, rulebook: Rulebook, belief: Belief, task: Task, discount: float) -> None:
        outcomes = rulebook.table.outcomes
        self.branches = branches = branches_of(rulebook, belief)
        self.chances = branches.chances
        poses, _, _, cells = self.chances.shape
        self.done = poses * cells
        self.lost = self.done + 1
        self.is_certain = bool((self.chances.max(axis=2) == 1).all())

        is_avoided = np.zeros(belief.symbols.shape, bool)
        is_avoided[*np.reshape(task.avoided, (-1, 2)).astype(int).T] = True
        self.enters_avoided = is_avoided.take(branches.arrivals)
        if task.cell is None:
            is_done = outcomes["is_wanted"].take(branches.outcomes)
        else:
            is_done = branches.arrivals == np.ravel_multi_index(task.cell, belief.symbols.shape)
        self.is_wall = (rulebook.kinds == Kind.BLOCKS).take(belief.symbols)
        self.is_wall[belief.cell] = False
        cannot_be = self.enters_avoided | self.is_wall.ravel() | (self.chances == 0)

        self.states = branches.next_poses * cells + branches.arrivals
        is_deadly = (rulebook.kinds == Kind.ENDS).take(belief.symbols).ravel()
        np.putmask(self.states, is_deadly & (branches.arrivals == np.arange(cells)), self.lost)
        np.putmask(self.states, (outcomes["ending"] != 0).take(branches.outcomes), self.lost)
        np.putmask(self.states, is_done, self.done)
        np.putmask(self.states, cannot_be, self.lost)

        costs = 1 - outcomes["gain"].clip(max=0)
        if task.cell is None:
            on_offer = outcomes["gain"][branches.outcomes[self.states == self.done]]
            shortfalls = self._shortfalls(outcomes["gain"], on_offer.max(initial=0), discount)
            costs = np.where(outcomes["is_wanted"], 1 + shortfalls, costs)
        self.costs = costs.take(branches.outcomes)
        if outcomes["stake"].any() and not self.is_certain:
            # A loss forfeits the prize. What it costs on top of that counts as a detour.
            self.costs += risks_of(rulebook, branches)[1][:, :, None] / (1 - discount)

    def _shortfalls(self, gains: np.ndarray, best: float, discount: float) -> np.ndarray:
        """How many steps of a detour the best reward is worth, beside each other one."""
        if self.is_certain or best == 0:
            return (best - gains).clip(min=0)
        return np.asarray(np.log((gains / best).clip(1e-9, 1)) / np.log(discount))

    def values_of(self, actions: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Each state's expected discount on arriving at `done`, if these actions are taken."""
        flows = _of_actions(self.chances * factors, actions)
        ends = _of_actions(self.states, actions)
        starts = np.arange(self.done).reshape(len(actions), 1, -1)
        places = (np.broadcast_to(starts, ends.shape).ravel(), ends.ravel())
        flow = sparse.csc_array((flows.ravel(), places), (self.lost + 1,) * 2)
        worth = (np.arange(self.lost + 1) == self.done).astype(float)
        values = spsolve(sparse.eye_array(self.lost + 1, format="csc") - flow, worth)
        return np.asarray(values).clip(min=0)


class Solution:
    """Dijkstra's search solves certain moves. Otherwise policy iteration goes on from there."""

    def __init__(self, rulebook: Rulebook, belief: Belief, task: Task, discount: float) -> None:
        process = _Process(rulebook, belief, task, discount)
        self._rulebook = rulebook
        self._grid = belief.symbols.shape
        poses = len(process.chances)
        is_risky = (process.enters_avoided * process.chances).sum(axis=2) > 0
        is_allowed = ~is_risky | is_risky.all(axis=1, keepdims=True)

        distances = costs_to(process.states, process.costs)
        actions, can_arrive = _nearest_actions(process, distances, is_allowed, discount)
        values = discount**distances
        nearness = -distances
        if not process.is_certain:
            actions, values = _improved(process, actions, is_allowed, discount)
            # Where a value is too small for a float, the distance still tells.
            logs = np.log(values.clip(np.finfo(float).tiny))
            nearness = np.where(values > 0, logs, _BELOW_EVERY_LOG - distances)

        self._is_reachable = can_arrive
        self.values = (values[: process.done].reshape(poses, -1) * can_arrive).max(axis=0)
        self.values[process.branches.arrivals[process.states == process.done]] = 1
        self._goal = -1
        if (
            task.cell is not None
            and task.cell not in task.avoided
            and not process.is_wall[task.cell]
        ):
            self._goal = int(np.ravel_multi_index(task.cell, self._grid))
            self._is_reachable[:, self._goal] = True
            self.values[self._goal] = 1
        self.values = self.values.reshape(self._grid)

        waits = ~can_arrive | (np.arange(belief.symbols.size) == self._goal)
        self._actions = np.where(waits, _safest_actions(process), actions).astype(np.uint8)
        self._keep_best_branches(process.branches, process.states, nearness, process.done)

    def _keep_best_branches(
        self, branches: Branches, states: np.ndarray, nearness: np.ndarray, done: int
    ) -> None:
        ends = _of_actions(states, self._actions)
        best = nearness.take(ends).argmax(axis=1, keepdims=True)

        def of_best(array: np.ndarray) -> np.ndarray:
            chosen = _of_actions(np.broadcast_to(array, states.shape), self._actions)
            return np.take_along_axis(chosen, best, axis=1)[:, 0]

        self._arrivals = of_best(branches.arrivals)
        self._next_poses = of_best(branches.next_poses).astype(np.uint8)
        self._is_last = np.take_along_axis(ends, best, axis=1)[:, 0] >= done

    def advice(self, belief: Belief) -> Advice:
        state = self._state(belief)
        cell = divmod(self._arrivals.item(state), self._grid[1])
        expected = belief._replace(cell=cell, pose=self._next_poses.item(state))
        return Advice(self._actions.item(state), expected, self._is_reachable.item(state))

    def path(self, belief: Belief) -> tuple[list[int], np.ndarray]:
        """The actions and the cells from a belief on, if each step turns out as it is meant to."""
        state = self._state(belief)
        actions = []
        cells = [state[1]]
        visited = set()
        while self._is_reachable[state] and state[1] != self._goal and state not in visited:
            visited.add(state)
            actions.append(self._actions.item(state))
            cells.append(self._arrivals.item(state))
            if self._is_last[state]:
                break
            state = (self._next_poses.item(state), cells[-1])
        return actions, np.stack(np.divmod(cells, self._grid[1]), axis=1)

    def steps(self, belief: Belief) -> list[Step]:
        """Those of the path, each with the best outcome that leads along it."""
        rulebook, steps = self._rulebook, []
        world, table = rulebook.world(belief), rulebook.table
        actions, cells = self.path(belief)
        pose = belief.pose
        for action, cell, arrival in zip(
            actions, cells.tolist(), cells[1:] @ (self._grid[1], 1), strict=False
        ):
            ways = []
            for tried in rulebook.tries_of(pose, action):
                rule, agent = engine.rule_at(table, world, *cell, tried)
                for number in range(*table.first_outcome[rule : rule + 2]):
                    outcome = table.outcomes[number]
                    fits = engine.arrival(world, agent, outcome) == arrival
                    ways.append(
                        (
                            (fits, outcome["is_wanted"], tried["chance"]),
                            Step(tried, number, arrival),
                        )
                    )
            steps.append(max(ways, key=lambda way: way[0])[1])
            pose = int(steps[-1].tried["next_pose"])
        return steps

    def _state(self, belief: Belief) -> tuple[int, int]:
        row, column = belief.cell
        return belief.pose, row * self._grid[1] + column


def _nearest_actions(
    process: _Process, distances: np.ndarray, is_allowed: np.ndarray, discount: float
) -> tuple[np.ndarray, np.ndarray]:
    """The best action if all later steps go well, and whether it can arrive, (poses, cells)."""
    own = distances[: process.done].reshape(len(process.chances), 1, 1, -1)
    # Beside the state's own distance the numbers stay small, however long the path is.
    detours = process.costs + distances.take(process.states) - np.where(own < np.inf, own, 0)
    if process.is_certain:
        worth = 1 / (1 + detours.min(axis=2))
    else:
        worth = (process.chances * discount**detours).sum(axis=2)
    worth *= is_allowed
    return worth.argmax(axis=1), worth.max(axis=1) > 0


def _improved(
    process: _Process, actions: np.ndarray, is_allowed: np.ndarray, discount: float
) -> tuple[np.ndarray, np.ndarray]:
    """Policy iteration. It returns the actions and each state's value."""
    is_done = process.states == process.done
    steps = np.where(is_done, process.costs, process.costs.clip(max=_MOST_STEPS_DISCOUNTED))
    factors = discount**steps
    for _ in range(_MOST_IMPROVEMENTS):
        values = process.values_of(actions, factors)
        q_values = (process.chances * factors * values.take(process.states)).sum(axis=2)
        q_values = np.where(is_allowed, q_values, -1)
        kept = np.take_along_axis(q_values, actions[:, None], axis=1)[:, 0]
        is_better = q_values.max(axis=1) > kept * (1 + 1e-6) + 1e-300
        if not is_better.any():
            break
        actions = np.where(is_better, q_values.argmax(axis=1), actions)
    return actions, values


def _safest_actions(process: _Process) -> np.ndarray:
    """With nowhere to go, the agent does best to stay alive and where it is."""
    arrivals = process.branches.arrivals
    stays = arrivals == np.arange(arrivals.shape[3])
    worth = stays - 100.0 * (process.states == process.lost)
    return np.asarray((process.chances * worth).sum(axis=2).argmax(axis=1))


def _of_actions(array: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """From (poses, actions, branches, cells), the branches of each state's own action."""
    return np.take_along_axis(array, actions[:, None, None].astype(np.intp), axis=1)[:, 0]
