"""The best action in every cell and pose of one map."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from ucf_agents.grid.rules import Rules
from ucf_agents.grid.steps import Kind

_MOST_IMPROVEMENTS = 100


class Solution:
    """A state is a pose and a cell, numbered pose by pose and row by row.

    A state's value is the expected `discount` to the power of the steps until a target. Where moves
    are certain, Dijkstra's search gives it at once. Otherwise policy iteration goes on from there.
    """

    actions: np.ndarray
    """The best action, (poses, cells)."""
    values: np.ndarray
    """The value of that action, (poses, cells). It is 0 where no target can be reached."""

    def __init__(
        self,
        rules: Rules,
        kinds: np.ndarray,
        targets: np.ndarray,
        avoided: np.ndarray,
        discount: float,
    ) -> None:
        """`kinds` is the map, and `targets` and `avoided` are masks over it."""
        self.rules, self.grid = rules, kinds.shape
        self.arrivals = _arrivals(kinds, rules.moves)
        self.targets = (targets & ~avoided & (kinds != Kind.BLOCKS)).ravel()
        ends = (kinds == Kind.ENDS) | ((kinds == Kind.REWARDS) & rules.reward_ends) | avoided
        ends = ends.ravel() & ~self.targets
        # For each pose and action, the chance of each move together with each next pose.
        self._branches = rules.move_chances[..., None] * rules.pose_chances[:, :, None]
        costs = 1 + rules.extra_steps * (kinds == Kind.COSTS).ravel()
        stops = self.targets | ends
        is_risky = rules.move_chances @ avoided.ravel()[self.arrivals] > 0
        allowed = ~is_risky | is_risky.all(axis=1, keepdims=True)

        def q_values(values: np.ndarray) -> np.ndarray:
            after = (values * discount**costs)[:, self.arrivals].swapaxes(0, 1)
            return np.where(allowed, np.tensordot(self._branches, after), -1)

        q = q_values(discount ** self._distances(costs, stops))
        actions = q.argmax(axis=1)
        for _ in range(_MOST_IMPROVEMENTS if (self._branches.max(axis=(2, 3)) < 1).any() else 0):
            q = q_values(self._values_of(actions, discount**costs, stops))
            kept = np.take_along_axis(q, actions[:, None], axis=1)[:, 0]
            if not (is_better := q.max(axis=1) > kept * (1 + 1e-6)).any():
                break
            actions = np.where(is_better, q.argmax(axis=1), actions)

        # With nowhere to go, the agent does best to stay alive and where it is.
        stays = self.arrivals == np.arange(kinds.size)
        waiting = (rules.move_chances @ (stays - 100.0 * ends[self.arrivals])).argmax(axis=1)
        self.values = np.where(self.targets, 1, q.max(axis=1).clip(min=0))
        self.actions = np.where(self.targets | (self.values == 0), waiting, actions).astype(
            np.uint8
        )

    @property
    def nbytes(self) -> int:
        return self.arrivals.nbytes + self.values.nbytes + self.actions.nbytes

    def path(self, pose: int, cell: int) -> tuple[list[int], list[int]]:
        """The actions and the cells from a state on, if each step turns out as it is meant to."""
        actions, cells, visited = [], [cell], set()
        while self.values[pose, cell] and not self.targets[cell] and (pose, cell) not in visited:
            visited.add((pose, cell))
            actions.append(int(self.actions[pose, cell]))
            pose, cell = self.after(pose, cell)
            cells.append(cell)
        return actions, cells

    def after(self, pose: int, cell: int) -> tuple[int, int]:
        """The pose and the cell that the best action is meant to lead to."""
        moves, poses = self._branches[pose, self.actions[pose, cell]].nonzero()
        arrivals = self.arrivals[moves, cell]
        best = self.values[poses, arrivals].argmax()
        return int(poses[best]), int(arrivals[best])

    def _distances(self, costs: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The steps to a target with the best of luck, (poses, cells)."""
        count, size = len(self._branches), len(costs)
        if not self.targets.any():
            return np.full((count, size), np.inf)
        poses, moves, next_poses = self._branches.any(axis=1).nonzero()
        cells = np.flatnonzero(~stops)
        starts, ends = (
            poses[:, None] * size + cells,
            next_poses[:, None] * size + self.arrivals[moves][:, cells],
        )
        is_step = starts != ends
        graph = sparse.csr_array(
            (np.ones(is_step.sum()), (ends[is_step], starts[is_step])), (count * size,) * 2
        )
        graph.data = np.tile(costs, count).repeat(np.diff(graph.indptr))
        goals = np.flatnonzero(np.tile(self.targets, count))
        return np.reshape(dijkstra(graph, indices=goals, min_only=True), (count, size))

    def _values_of(self, actions: np.ndarray, factors: np.ndarray, stops: np.ndarray) -> np.ndarray:
        count, size = actions.shape
        chances = self._branches[np.arange(count)[:, None], actions] * ~stops[:, None, None]
        poses, cells, moves, next_poses = at = chances.nonzero()
        arrivals = self.arrivals[moves, cells]
        places = (poses * size + cells, next_poses * size + arrivals)
        flow = sparse.csc_array((chances[at] * factors[arrivals], places), (count * size,) * 2)
        worth = np.tile(self.targets, count).astype(float)
        values = spsolve(sparse.eye_array(count * size, format="csc") - flow, worth)
        return np.reshape(values, (count, size)).clip(min=0)


def _arrivals(kinds: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The cell that each move leads to from each cell, (moves, cells)."""
    cells = np.arange(kinds.size, dtype=np.int32).reshape(kinds.shape)
    reach, (rows, columns) = int(np.abs(moves).max()), kinds.shape
    open_cells = np.pad(np.where(kinds == Kind.BLOCKS, -1, cells), reach, constant_values=-1)
    aimed = np.array([open_cells[r : r + rows, c : c + columns] for r, c in moves + reach])
    return np.where((aimed < 0) | (kinds == Kind.BLOCKS), cells, aimed).reshape(len(moves), -1)
