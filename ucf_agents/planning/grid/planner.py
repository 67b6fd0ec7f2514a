"""Acting in a gridworld by a plan for every cell."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.planning.grid.config import GridConfig
from ucf_agents.planning.grid.model import GridModel, GridState
from ucf_agents.planning.grid.solving import Solution
from ucf_agents.planning.grid.steps import Kind
from ucf_agents.planning.grid.tracking import Tracker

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


class GridPlanner:
    """Plans for every cell and pose at once, in images of any size with the model's cell size.

    A plan is made once for a map and a goal, and is reused while they stay the same. If a
    frame of that map does not show the agent, it is taken to be where its last action led.

    Args:
        model: The rules of the gridworld.
        discount: Where moves are uncertain, a lower value takes more risk to save steps.
    """

    model: GridModel
    """The model that it plans with."""

    def __init__(self, model: GridModel, discount: float = GridConfig.discount) -> None:
        if not isinstance(model, GridModel):
            raise ValueError("GridPlanner takes a model from fit_grid_model or load_grid_model.")
        self.model, self.discount = model, GridConfig(discount=discount).discount
        self._frames, self._goal_frames = Tracker(model), Tracker(model)
        self._solutions: dict[Any, Solution] = {}

    def act(self, observations: Any, *, goal: Any = None, avoid: Any = ()) -> Any:
        """Choose the best action, as an int for one observation or as an array for a batch.

        Args:
            observations: One observation or a batch.
            goal: A (row, column), or a frame that shows the agent where it should be. A batch may
                have one for each observation. By default the goal is the reward.
            avoid: The (row, column) of any cells that must not be entered.
        """
        starts, single = self._solve(observations, goal, avoid)
        if not all(solution.values[at] for solution, at in starts):
            message = "The goal cannot be reached. `plan(...).reachable` tells for which frames."
            warnings.warn(message, UnreachableWarning, stacklevel=2)
        actions = np.array([solution.actions[at] for solution, at in starts], np.int64)
        for solution, at in starts:
            solution.last_acted_in = at
        actions += self.model.spaces.first_action
        return int(actions[0]) if single else actions

    def plan(self, observations: Any, *, goal: Any = None, avoid: Any = ()) -> Any:
        """Return the `GridPlan` of one observation, or a list of them for a batch, as in `act`."""
        starts, single = self._solve(observations, goal, avoid)
        plans = []
        for solution, at in starts:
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
        return np.asarray(self.act(frames)), None

    def require_fit(self, env: AnyEnv) -> None:
        theirs = Spaces.of(env)
        self.model.spaces_for(theirs.shape)
        dataclasses.replace(self.model.spaces, shape=theirs.shape).require_same(theirs)

    def _solve(
        self, observations: Any, goal: Any, avoid: Any
    ) -> tuple[list[tuple[Solution, tuple[int, int]]], bool]:
        """For each frame, the solution of its map, and the agent's pose and cell in it."""
        if goal is None and not self.model.rules.has_reward:
            raise ValueError("The model never saw a reward. Give a goal, as a frame or a cell.")
        state, single = self._frames.read(observations)
        grid = state.kinds.shape[1:]
        avoided = _cells("avoid", list(avoid), grid)
        goals = [None] * len(state.pose) if goal is None else self._goal_cells(goal, state)
        places = zip(state.pose.tolist(), (state.cell @ [grid[1], 1]).tolist(), strict=True)
        hidden, starts = self._frames.maps_without_agent(), []
        for row, (kinds, cell, at) in enumerate(zip(state.kinds, goals, places, strict=True)):
            known = self._solutions.get(_key(hidden[row], cell, avoided)) if row in hidden else None
            if known and known.last_acted_in:
                starts.append((known, known.after(*known.last_acted_in)))
            else:
                starts.append((self._solution(kinds, cell, avoided), at))
        return starts, single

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

    def _solution(self, kinds: np.ndarray, goal: Any, avoid: tuple[Any, ...]) -> Solution:
        key = _key(kinds, goal, avoid)
        if (solution := self._solutions.pop(key, None)) is None:
            targets = kinds == Kind.REWARDS if goal is None else _mask([goal], kinds.shape)
            avoided = _mask(avoid, kinds.shape)
            solution = Solution(self.model.rules, kinds, targets, avoided, self.discount)
            while len(self._solutions) > min(_KEPT_BYTES // solution.nbytes, _KEPT_PLANS):
                del self._solutions[next(iter(self._solutions))]
        self._solutions[key] = solution
        return solution


def _key(kinds: np.ndarray, goal: Any, avoid: tuple[Any, ...]) -> tuple[Any, ...]:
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
