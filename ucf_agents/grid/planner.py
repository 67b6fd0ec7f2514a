"""Acting in a gridworld by its learned rules."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.policy import UnreachableWarning
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.grid import ood_warnings
from ucf_agents.grid.belief import Belief
from ucf_agents.grid.checks import GridWarning
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.explaining import Explainer
from ucf_agents.grid.luck import Luck
from ucf_agents.grid.memory import Memory, Update
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.obstacles import Obstacles
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.still import Solution
from ucf_agents.grid.search.task import Advice, Task
from ucf_agents.grid.seeing.frames import FrameReader
from ucf_agents.grid.seeing.reader import View, checked_cells
from ucf_agents.grid.solver import Guide, Solver


class _Way(NamedTuple):
    actions: np.ndarray
    """The actions, (steps,). Where outcomes are uncertain, each is taken to turn out well."""
    cells: np.ndarray
    """The rows and columns along the way, from the agent's own on, (steps + 1, 2)."""
    reachable: bool | None
    """Whether there is a way, or None if the search gave up. With no way, `actions` is empty."""
    values: np.ndarray
    """The expected discount on reaching the goal, (rows, columns).

    In a still map it is given for every cell, and in one that changes for those along the way.
    """
    is_looking: bool = False
    """Whether it leads only to a cell that has not been seen, since no way to the goal is known."""


class GridPlan(_Way):
    """The way to the goal from one observation."""

    explanation: Callable[[], str] | None = None

    def __getstate__(self) -> None:
        """A copy is plain data."""

    def explain(self) -> str:
        """Return the plan as a few subgoals with their reasons, or else what blocks the way."""
        if self.explanation is None:
            raise ValueError("Only a plan that comes straight from a planner can be explained.")
        return self.explanation()

    @property
    def gave_up(self) -> bool:
        """Whether the search reached its limit, so that there may be a way or not."""
        return self.reachable is None


class _Row(NamedTuple):
    """What the planner remembers of one env."""

    belief: Belief
    task: Task
    guide: Guide
    advice: Advice
    luck: Luck


class GridPlanner:
    """Plans for the most reward, or to a goal, in images of any size with the model's cell size.

    A still map is solved for every cell at once. Where the agent can change the map, it searches
    over those changes, and plans again when a step turns out otherwise. Objects that move by
    themselves are simulated. It remembers each env of a
    batch: what the agent carries, what it stands on, and where it is if a frame does not show it.
    Where the view moves, it remembers the map too, and goes to look at what it has not seen.

    Args:
        model: The rules of the gridworld.
        discount: Where moves are uncertain, a lower value takes more risk to save steps.
        search_limit: The most changed maps that one search looks at before it gives up.
    """

    model: GridModel
    """The model that it plans with."""

    def __init__(
        self,
        model: GridModel,
        discount: float = GridConfig.discount,
        *,
        search_limit: int = GridConfig.search_limit,
    ) -> None:
        if not isinstance(model, GridModel):
            raise ValueError("GridPlanner takes a model from fit_grid_model or load_grid_model.")
        self.model = model
        self._config = GridConfig(discount=discount, search_limit=search_limit)
        self.discount = self._config.discount
        self._solver = Solver(model.rulebook, self._config, not model.reader.camera.follows)
        self._memory = Memory(model.reader, model.rulebook)
        self._frames = FrameReader(model.reader)
        self._goal_frames = FrameReader(model.reader)
        self._detector = ood_warnings.Detector(model.reader, "frame")
        self._goal_detector = ood_warnings.Detector(model.reader, "goal frame")
        self._rows: list[_Row | None] = []
        self._frames_seen = self._frames_unread = 0

    def __repr__(self) -> str:
        return f"<GridPlanner for {self.model!r}>"

    def act(
        self,
        observations: Any,
        *,
        goal: Any = None,
        avoid: Any = (),
        episode_start: Any = None,
        active: Any = None,
    ) -> Any:
        """Choose the best action, as an int for one observation or as an array for a batch.

        Args:
            observations: One observation, or a batch whose row i is always env i.
            goal: A (row, column), or a frame that shows the agent where it should be. If the rules
                can change the map, a frame asks for its whole map too. A batch may have one goal
                for each observation. By default the goal is the most reward.
            avoid: The (row, column) of any cells that must not be entered.
            episode_start: Whether an episode starts with this frame, for all rows or for each.
                Without it, a frame that cannot follow from the row's last one starts an episode.
            active: Which rows need an action, by default all. The others cost no planning, and get
                the first action. Use it for envs that show the last frame of an episode.
        """
        self._rows, single = self._rows_after(
            observations, goal, avoid, episode_start, active, acts=True
        )
        if any(row and row.advice.reachable is False for row in self._rows):
            message = "The goal cannot be reached. `plan(...).reachable` tells for which frames."
            warnings.warn(message, UnreachableWarning, stacklevel=2)
        actions = np.array([row.advice.action if row else 0 for row in self._rows], np.int64)
        actions += self.model.spaces.first_action
        return int(actions[0]) if single else actions

    def plan(self, observations: Any, *, goal: Any = None, avoid: Any = ()) -> Any:
        """Return the `GridPlan` of one observation, or a list of them for a batch, as in `act`.

        It goes by what `act` has remembered, and changes nothing of that.
        """
        rows, single = self._rows_after(observations, goal, avoid, None, None, acts=False)
        plans = [self._plan_of(row) for row in rows if row]
        return plans[0] if single else plans

    def last(self, row: int = 0) -> tuple[Belief, GridPlan]:
        """Return the belief and the plan that `act` came to in its last call, for one row of it."""
        found = self._rows[row] if 0 <= row < len(self._rows) else None
        if found is None:
            raise ValueError(f"The planner has not acted for row {row} yet. Call act first.")
        return found.belief, self._plan_of(found)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """Act in the way that Stable-Baselines3 expects, also on its channels-first images."""
        frames = as_numpy(observation)
        own = self.model.spaces
        if len(own.shape) == 3 and not own.channels_first and frames.shape[-1] != own.shape[2]:
            frames = np.moveaxis(frames, -3, -1)
        return np.asarray(self.act(frames, episode_start=episode_start)), None

    @property
    def unread_share(self) -> float:
        # Of the frames so far, those in which most tiles could not be read.
        return self._frames_unread / max(self._frames_seen, 1)

    def require_fit(self, env: AnyEnv) -> None:
        theirs = Spaces.of(env)
        self.model.reader.spaces_for(theirs.shape)
        dataclasses.replace(self.model.spaces, shape=theirs.shape).require_same(theirs)

    def _plan_of(self, row: _Row) -> GridPlan:
        actions, cells = row.guide.path(row.belief)
        if isinstance(row.guide, Solution):
            values = row.guide.values.copy()
        else:
            values = np.zeros(row.belief.symbols.shape)
            steps_left = np.arange(len(cells))[::-1]
            values[*cells.T] = bool(row.advice.reachable) * self.discount**steps_left
        numbered = np.array(actions, np.int64) + self.model.spaces.first_action
        is_looking = not isinstance(row.guide, Solution) and row.guide.is_looking
        plan = GridPlan(numbered, cells, row.advice.reachable, values, is_looking)
        plan.explanation = functools.partial(self._explained, row, is_looking)
        return plan

    def _explained(self, row: _Row, is_looking: bool) -> str:
        known = (self.model.reader, self.model.rulebook, row.belief)
        if row.advice.reachable is None:
            return ood_warnings.gave_up(self._config.search_limit)
        if not row.advice.reachable:
            return str(Obstacles(*known, row.task))
        if isinstance(row.guide, Agenda):
            return Explainer(*known).of_agenda(row.guide)
        return Explainer(*known).of_steps(row.guide.steps(row.belief), is_looking)

    def _rows_after(
        self, observations: Any, goal: Any, avoid: Any, episode_start: Any, active: Any, acts: bool
    ) -> tuple[list[_Row | None], bool]:
        if goal is None and not self.model.rulebook.has_reward:
            raise ValueError("The model never saw a reward. Give a goal, as a frame or a cell.")
        views, single = self._frames.read(observations)
        frames = as_numpy(observations)[None] if single else as_numpy(observations)
        tasks = self._tasks(goal, avoid, views)
        starts = _for_each_row("episode_start", episode_start, len(views))
        actives = _for_each_row("active", active, len(views))
        lasts: list[Any] = self._rows if len(self._rows) == len(views) else [None] * len(views)
        rows: list[_Row | None] = []
        messages = []
        of_rows = zip(frames, views, tasks, starts, actives, lasts, strict=True)
        for frame, view, task, start, is_active, last in of_rows:
            if is_active is False:
                rows.append(None)
                continue
            update = self._update(None if start else last, view, start is False, acts)
            rows.append(row := self._row(last, update, task))
            self._frames_seen += 1
            self._frames_unread += ood_warnings.is_unread(view)
            # The last frame of an episode need not show the agent.
            if not update.is_away and (start is not False or not update.is_start):
                warning = self._detector.about(view, frame, update.is_start)
                messages.append(
                    warning or (ood_warnings.SURPRISE if update.is_surprise and acts else None)
                )
            if row.advice.reachable is None:
                messages.append(ood_warnings.gave_up(self._config.search_limit))
        for message in dict.fromkeys(filter(None, messages)):
            warnings.warn(message, GridWarning, stacklevel=3)
        return rows, single

    def _update(self, last: _Row | None, view: View, goes_on: bool, acts: bool) -> Update:
        if last is None:
            return self._memory.at_start(view)
        if not acts and view.agents and self._memory.shows(view, last.belief):
            return Update(last.belief)
        action, expected, _ = last.advice
        return self._memory.updated(last.belief, action, expected, view, goes_on)

    def _row(self, last: _Row | None, update: Update, task: Task) -> _Row:
        belief = update.belief
        if last and last.task == task and belief is last.belief and not update.is_as_planned:
            return last
        guide, luck = None, Luck()
        if last and last.task == task and not update.is_start:
            guide = self._solver.continued(last.guide, last.belief, last.advice, update)
            luck = last.luck.after(last.guide, update)
        if guide is None and luck.given_up:
            guide = self._solver.solve(luck.without_given_up(self.model.rulebook, belief), task)
            guide = guide if guide.advice(belief).reachable else None
        guide = guide or self._solver.solve(belief, task)
        advice = last.advice if last and update.is_away else guide.advice(belief)
        return _Row(belief, task, guide, advice, luck)

    def _tasks(self, goal: Any, avoid: Any, views: list[View]) -> list[Task]:
        if not views:
            return []
        grid = views[0].symbols.shape
        avoided = checked_cells("avoid", () if avoid is None else list(avoid), grid)
        if self.model.reader.camera.follows and (goal is not None or len(avoided)):
            raise ValueError(
                "In a view that moves, a frame's cells have no fixed place in the world. Leave out "
                "goal and avoid, and the planner goes for the reward."
            )
        if goal is None:
            return [Task(avoided=avoided)] * len(views)
        given = as_numpy(goal)
        if given.ndim <= 2 and given.shape[-1:] == (2,):
            tasks = [Task(cell, None, avoided) for cell in checked_cells("goal", given, grid)]
        elif given.ndim < 2:
            raise ValueError(f"goal must be a (row, column) or a frame, not {goal!r}.")
        else:
            tasks = [task._replace(avoided=avoided) for task in self._shown_tasks(given, grid)]
        if len(tasks) not in (1, len(views)):
            raise ValueError(f"Give one goal, or one for each of the {len(views)} observations.")
        return tasks * len(views) if len(tasks) == 1 else tasks

    def _shown_tasks(self, goal: np.ndarray, grid: tuple[int, ...]) -> list[Task]:
        views, single = self._goal_frames.read(goal)
        tasks = []
        for frame, view in zip(goal[None] if single else goal, views, strict=True):
            if view.symbols.shape != grid:
                raise ValueError("A goal frame must have the same size as the observation.")
            if warning := self._goal_detector.about(view, frame):
                warnings.warn(warning, GridWarning, stacklevel=5)
            whole_map = view.symbols.tobytes() if self.model.rulebook.changes_maps else None
            tasks.append(Task(view.cell, whole_map))
        return tasks


def _for_each_row(name: str, given: Any, count: int) -> list[bool | None]:
    if given is None:
        return [None] * count
    flags = np.ravel(as_numpy(given)).astype(bool)
    if len(flags) not in (1, count):
        raise ValueError(f"{name} must be one bool, or one for each of {count} rows.")
    return list(np.broadcast_to(flags, count).tolist())
