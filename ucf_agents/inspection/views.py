"""What `ucf watch` draws of a model, and the action that the model would take."""

import re
import warnings
from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from ucf_agents.agents.networks import AgentModel
from ucf_agents.agents.sac import SAC
from ucf_agents.core.figures import new_figure, plain_text, show_image
from ucf_agents.core.policy import UnreachableWarning
from ucf_agents.data.origin import world_of
from ucf_agents.grid.ood_warnings import SURPRISE
from ucf_agents.grid.planner import GridPlanner
from ucf_agents.inspection.belief_figures import BELIEF_FIGURE, draw_belief
from ucf_agents.inspection.drawing import colour
from ucf_agents.inspection.grid_views import GRID_FIGURE, draw_grid_plan
from ucf_agents.inspection.measures import as_array
from ucf_agents.inspection.object_figures import OBJECT_FIGURE, draw_object_plan
from ucf_agents.inspection.panels import Scene, wander
from ucf_agents.networks.viewing import viewable
from ucf_agents.objects.planner import ObjectPlanner
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation
from ucf_envs.game import Game

Subject = LatentPlanner | GridPlanner | ObjectPlanner | SAC | Representation

_LEAST_LIMIT = 0.01  # of the axis of the bars, which shrinks slowly after a large value
_FADING = 0.7


class View(ABC):
    figure: Figure
    panels: Any
    maps: Any
    """The panels whose axes count the cells of the world."""
    steps_per_second = 4
    most_steps_a_picture = 1
    takes_goals = False
    goal: tuple[int, int] | None = None

    @abstractmethod
    def action(self, game: Game) -> int | None:
        """What the model would do, or None if it has no wish."""

    @abstractmethod
    def draw(self, game: Game) -> None: ...

    def aim_at(self, observation: Any, row: int, column: int) -> None:
        raise NotImplementedError


def view_of(subject: Subject, env: gym.Env[Any, Any]) -> View:
    if isinstance(subject, GridPlanner):
        return (BeliefView if subject.model.reader.camera.follows else GridView)(subject, env)
    if isinstance(subject, ObjectPlanner):
        return ObjectView(subject, env)
    model = subject.model if isinstance(subject, LatentPlanner) else None
    holder = model if isinstance(model, AgentModel) else subject
    representation = getattr(holder, "representation", holder)
    if not isinstance(representation, Representation):
        raise ValueError("This view needs a representation, or a planner of one of our models.")
    representation.spaces.require_same(env)
    planner = subject if isinstance(subject, LatentPlanner) else None
    kind = OwnPictureView if representation.model.has_picture else LatentView
    view = kind(representation, planner, env)
    if isinstance(subject, SAC):
        view.player = subject
    return view


class _RepresentationView(View):
    """Of a representation, and of any planner on it."""

    def __init__(self, representation: Representation, planner: LatentPlanner | None) -> None:
        self._representation = representation
        self._planner = planner
        self._model: Any = planner and planner.model
        self.player: SAC | LatentPlanner | None = planner

    def action(self, game: Game) -> Any:
        return self.player.act(game.observation) if self.player else None

    def _values(self, game: Game) -> np.ndarray:
        return np.asarray(as_array(self._model.q_values(self._model.encode(game.observation)))[0])


class LatentView(_RepresentationView):
    """The world, what zc comes from, zc, zu and any Q-values."""

    def __init__(
        self, representation: Representation, planner: LatentPlanner | None, env: gym.Env[Any, Any]
    ) -> None:
        super().__init__(representation, planner)
        self._wandered = wander(env)
        self._has_picture = world_of(env) is not None
        count = 3 + self._has_picture + bool(self._model)
        self.figure = new_figure(min(3 * count, 13), 3.6)
        self.panels = self.figure.subplots(1, count)
        self.maps = self.panels[:1]
        self._largest_value = 1.1

    def draw(self, game: Game) -> None:
        model = self._model
        path = None
        panels = iter(self.panels)
        scene = Scene(self._representation, game.env, np.asarray(game.observation), self._wandered)
        if self._planner and not model.config.end_to_end and not game.ending:
            path = scene.imagined_path(self._planner)
        if self._has_picture:
            scene.draw_world(next(panels), path)
        scene.draw_attention(next(panels))
        sketch = scene.sketch()
        sketch.draw_controllable(next(panels), path)
        sketch.draw_uncontrollable(next(panels))
        if model:
            values = self._values(game)
            axes = next(panels)
            self._largest_value = limit = max(self._largest_value, 1.1 * np.abs(values).max())
            names = [plain_text(name) for name in game.actions.values()]
            places = range(len(values))
            axes.bar(places, values, color=[colour(each) for each in places])
            axes.set_xticks(places, names, rotation=90 * (len("".join(names)) > 24))
            axes.set(title="Q-values", ylim=(-limit, limit), box_aspect=1)


class OwnPictureView(_RepresentationView):
    """The method's own picture of the game, and any Q-values."""

    steps_per_second = 15  # Atari's own pace
    most_steps_a_picture = 4  # to keep that pace where drawing is slow

    def __init__(
        self, representation: Representation, planner: LatentPlanner | None, env: gym.Env[Any, Any]
    ) -> None:
        super().__init__(representation, planner)
        self.figure = new_figure(7 if planner else 5, 4.6)
        self.panels = self.figure.subplots(1, 1 + bool(planner), squeeze=False)[0]
        self.maps = ()
        self._limit = _LEAST_LIMIT

    def draw(self, game: Game) -> None:
        self._representation.model.draw(self.panels[0], np.asarray(game.observation))
        self.panels[0].set_title(self._representation.model.picture_title, fontsize=9)
        if not self._model:
            return
        # One step changes a return little, so the bars show only how the actions differ.
        values = self._values(game)
        gaps = values - values.mean()
        self._limit = limit = max(_FADING * self._limit, 1.1 * np.abs(gaps).max(), _LEAST_LIMIT)
        axes = self.panels[1]
        places = range(len(values))
        axes.barh(places, gaps, color=[colour(each == values.max()) for each in values])
        axes.set_yticks(places, [plain_text(name) for name in game.actions.values()])
        axes.set(title=f"Q-values, around {values.mean():+.2f}", xlim=(-limit, limit), xticks=[0])
        axes.yaxis.set_inverted(True)


class ObjectView(View):
    """The game, with the path that the planner imagines for each object."""

    steps_per_second = 15
    most_steps_a_picture = 4

    def __init__(self, planner: ObjectPlanner, env: gym.Env[Any, Any]) -> None:
        planner.require_fit(env)
        self._planner = planner
        self._asked: tuple | None = None
        self.figure = new_figure(*OBJECT_FIGURE)
        self.panels, self.maps = [self.figure.subplots()], ()

    def action(self, game: Game) -> int:
        """The planner takes each call for a step, so it is asked once for each."""
        asked = (game.steps, np.asarray(game.observation).tobytes())
        if asked != self._asked:
            self._action: int = self._planner.act(game.observation, episode_start=not game.steps)
            self._asked = asked
        return self._action

    def draw(self, game: Game) -> None:
        self.action(game)
        draw_object_plan(self.panels[0], self._planner, game.observation)


class _GridPlannerView(View):
    def __init__(self, planner: GridPlanner, env: gym.Env[Any, Any]) -> None:
        planner.require_fit(env)
        self._planner = planner
        self._asked: tuple | None = None
        self._action: int | None = None

    def action(self, game: Game) -> int | None:
        """The planner takes each call for a step, so it is asked once for each."""
        asked = (game.steps, np.asarray(game.observation).tobytes(), self.goal)
        if asked == self._asked or not (self.goal or self._planner.model.rulebook.has_reward):
            return self._action if asked == self._asked else None
        is_start = True if game.steps == 0 else None
        with warnings.catch_warnings(action="ignore", category=UnreachableWarning):  # it is drawn
            # A person may have taken another action than the planner chose, or changed the map.
            warnings.filterwarnings("ignore", re.escape(SURPRISE))
            self._action = self._planner.act(
                game.observation, goal=self.goal, episode_start=is_start
            )
        self._asked = asked
        return self._action


class GridView(_GridPlannerView):
    """The world with the whole path, the map as read, and the value map."""

    takes_goals = True

    def __init__(self, planner: GridPlanner, env: gym.Env[Any, Any]) -> None:
        super().__init__(planner, env)
        self._world = world_of(env)
        self.figure = new_figure(*GRID_FIGURE)
        self.panels = self.maps = self.figure.subplots(1, 3)

    def action(self, game: Game) -> int | None:
        if self.goal == tuple(self._planner.model.read(game.observation).cell):
            self.goal = None
        return super().action(game)

    def aim_at(self, observation: Any, row: int, column: int) -> None:
        rows, columns = self._planner.model.read(observation).kinds.shape
        self.goal = min(row, rows - 1), min(column, columns - 1)

    def draw(self, game: Game) -> None:
        picture = self._world.picture(game.core.get_state()) if self._world else None
        if not game.ending:
            self.action(game)  # so that it knows what a person picks up
        draw_grid_plan(self.panels, self._planner, game.observation, self.goal, (), picture)
        if game.ending:
            self.panels[0].set_title(f"the world: {game.ending}")


class BeliefView(_GridPlannerView):
    """A view that moves, beside the map that the planner has put together from it."""

    def __init__(self, planner: GridPlanner, env: gym.Env[Any, Any]) -> None:
        super().__init__(planner, env)
        if not planner.model.rulebook.has_reward:
            raise ValueError("The model never saw a reward, so it has nothing to do. Explore more.")
        self.figure = new_figure(*BELIEF_FIGURE)
        self.panels = self.figure.subplots(1, 2, width_ratios=(2, 3))
        self.maps = ()

    def draw(self, game: Game) -> None:
        if not game.ending:
            self.action(game)
        frames, spaces, _ = self._planner.model.reader.as_batch(game.observation)
        title = f"what it sees: {game.ending}" if game.ending else "what it sees"
        show_image(self.panels[0], viewable(frames, spaces)[0], title)
        draw_belief(self.panels[1], self._planner)
