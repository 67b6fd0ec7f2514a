"""Acting in a gridworld by a plan for every cell."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.model import GridModel, GridState
from ucf_agents.grid.reading import FrameReader
from ucf_agents.grid.solving import Solution
from ucf_agents.grid.steps import Kind

_KEPT_BYTES, _KEPT_PLANS = 2**28, 4096


class UnreachableWarning(UserWarning):
    """`GridPlanner.act` sees no way to the goal, and has chosen the safest action instead."""


class GridPlan(NamedTuple):
    """The way to the goal from one observation."""

    actions: np.ndarray
    """The actions, (steps,). Where moves are uncertain, each is taken to turn out well."""
    cells: np.ndarray
    """The rows and columns along the way, from the agent's own on, (steps + 1, 2)."""
    reachable: bool
    """Whether there is a way. If there is none, `actions` is empty."""
    values: np.ndarray
    """For each cell, the expected discount on reaching the goal from it, (rows, columns)."""


class _Situation(NamedTuple):
    """Where the agent of one env is, and the solution of its map."""

    task: tuple[Any, ...]
    solution: Solution
    state: tuple[int, int]


class GridPlanner:
    """Plans for every cell and pose at once, in images of any size with the model's cell size.

    A plan is made once for a map and a goal, and is reused while they stay the same. The planner
    remembers each env of a batch: if a frame does not show the agent, it is taken to be where its
    last action led.

    Args:
        model: The rules of the gridworld.
        discount: Where moves are uncertain, a lower value takes more risk to save steps.
    """

    model: GridModel
    """The model that it plans with."""

    def __init__(self, model: GridModel, discount: float = GridConfig.discount) -> None:
        if not isinstance(model, GridModel):
            raise ValueError("GridPlanner takes a model from fit_grid_model or load_grid_model.")
        self.model = model
        self.discount = GridConfig(discount=discount).discount
        self._frames = FrameReader(model)
        self._goal_frames = FrameReader(model)
        self._solutions: dict[Any, Solution] = {}
        self._last_acted_in: list[_Situation] = []

    def __repr__(self) -> str:
        return f"<GridPlanner for {self.model!r}>"

    def act(
        self, observations: Any, *, goal: Any = None, avoid: Any = (), episode_start: Any = None
    ) -> Any:
        """Choose the best action, as an int for one observation or as an array for a batch.

        Args:
            observations: One observation, or a batch whose row i is always env i.
            goal: A (row, column), or a frame that shows the agent where it should be. A batch may
                have one for each observation. By default the goal is the reward.
            avoid: The (row, column) of any cells that must not be entered.
            episode_start: Whether an episode starts with this frame, for all rows or for each. A
                frame with another map than the row's last one starts an episode anyway.
        """
        situations, single = self._solve(observations, goal, avoid, episode_start)
        self._last_acted_in = situations
        if not all(solution.values[state] for _, solution, state in situations):
            message = "The goal cannot be reached. `plan(...).reachable` tells for which frames."
            warnings.warn(message, UnreachableWarning, stacklevel=2)
        actions = np.array([solution.actions[state] for _, solution, state in situations], np.int64)
        actions += self.model.spaces.first_action
        return int(actions[0]) if single else actions

    def plan(self, observations: Any, *, goal: Any = None, avoid: Any = ()) -> Any:
        """Return the `GridPlan` of one observation, or a list of them for a batch, as in `act`."""
        situations, single = self._solve(observations, goal, avoid)
        plans = []
        for _, solution, at in situations:
            actions, cells = solution.path(*at)
            plans.append(
                GridPlan(
                    np.array(actions, np.int64) + self.model.spaces.first_action,
                    np.stack(np.divmod(cells, solution.grid[1]), axis=1),
                    bool(solution.values[at]),
                    solution.values.max(axis=0).reshape(solution.grid),
                )
            )
        return plans[0] if single else plans

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """Act in the way that Stable-Baselines3 expects, also on its channels-first images."""
        frames, own = as_numpy(observation), self.model.spaces
        if len(own.shape) == 3 and not own.channels_first and frames.shape[-1] != own.shape[2]:
            frames = np.moveaxis(frames, -3, -1)
        return np.asarray(self.act(frames, episode_start=episode_start)), None

    def require_fit(self, env: AnyEnv) -> None:
        theirs = Spaces.of(env)
        self.model.spaces_for(theirs.shape)
        dataclasses.replace(self.model.spaces, shape=theirs.shape).require_same(theirs)

    def _solve(
        self, observations: Any, goal: Any, avoid: Any, episode_start: Any = None
    ) -> tuple[list[_Situation], bool]:
        if goal is None and not self.model.rules.has_reward:
            raise ValueError("The model never saw a reward. Give a goal, as a frame or a cell.")
        read, single = self._frames.read(observations)
        count, *grid = read.kinds.shape
        avoided = _cells("avoid", () if avoid is None else list(avoid), tuple(grid))
        goals = [None] * count if goal is None else self._goal_cells(goal, read)
        remembered = self._remembered(count, episode_start)
        without_agent = self._frames.maps_without_agent()
        states = zip(read.pose.tolist(), (read.cell @ [grid[1], 1]).tolist(), strict=True)
        situations = []
        for row, state in enumerate(states):
            last = remembered.get(row) if row in without_agent else None
            if last and last.task == _task(without_agent[row], goals[row], avoided):
                situations.append(last._replace(state=last.solution.after(*last.state)))
            else:
                task = _task(read.kinds[row], goals[row], avoided)
                situations.append(_Situation(task, self._solution(task, read.kinds[row]), state))
        return situations, single

    def _remembered(self, count: int, episode_start: Any) -> dict[int, _Situation]:
        """The last situation of each row whose episode goes on."""
        starts = np.ravel(as_numpy(episode_start)).astype(bool)
        if len(starts) not in (1, count):
            raise ValueError(f"episode_start must be one bool, or one for each of {count} rows.")
        if len(self._last_acted_in) != count:
            return {}
        goes_on = np.flatnonzero(~np.broadcast_to(starts, count)).tolist()
        return {row: self._last_acted_in[row] for row in goes_on}

    def _goal_cells(self, goal: Any, state: GridState) -> list[Any]:
        given, count, grid = as_numpy(goal), len(state.pose), state.kinds.shape[1:]
        if given.ndim > 2 or given.shape[-1:] != (2,):
            if given.ndim < 2:
                raise ValueError(f"goal must be a (row, column) or a frame, not {goal!r}.")
            shown, _ = self._goal_frames.read(given)
            if shown.kinds.shape[1:] != grid:
                raise ValueError("A goal frame must have the same size as the observation.")
            given = shown.cell
        cells = _cells("goal", given, grid)
        if len(cells) not in (1, count):
            raise ValueError(f"Give one goal, or one for each of the {count} observations.")
        return list(cells * count if len(cells) == 1 else cells)

    def _solution(self, task: tuple[Any, ...], kinds: np.ndarray) -> Solution:
        *_, goal, avoid = task
        if (solution := self._solutions.pop(task, None)) is None:
            targets = kinds == Kind.REWARDS if goal is None else _mask([goal], kinds.shape)
            avoided = _mask(avoid, kinds.shape)
            solution = Solution(self.model.rules, kinds, targets, avoided, self.discount)
            while len(self._solutions) > min(_KEPT_BYTES // solution.nbytes, _KEPT_PLANS):
                del self._solutions[next(iter(self._solutions))]
        self._solutions[task] = solution
        return solution


def _task(kinds: np.ndarray, goal: Any, avoid: tuple[Any, ...]) -> tuple[Any, ...]:
    return kinds.shape, kinds.tobytes(), goal, avoid


def _cells(name: str, given: Any, grid: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    cells = np.atleast_2d(given)
    if not cells.size:
        return ()
    if cells.dtype.kind not in "iu" or cells.shape[1:] != (2,):
        raise ValueError(f"Each cell of {name} must be a (row, column) of integers.")
    for row, column in cells[((cells < 0) | (cells >= grid)).any(axis=1)]:
        raise ValueError(f"({row}, {column}) in {name} is outside the {grid[0]}×{grid[1]} cells.")
    return tuple(map(tuple, cells.tolist()))


def _mask(cells: Any, grid: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(grid, bool)
    mask[*np.reshape(cells, (-1, 2)).astype(int).T] = True
    return mask
