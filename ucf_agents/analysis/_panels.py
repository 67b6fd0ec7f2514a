"""A world's present state beside its latent: zc with predicted moves, zu as a map, the plan."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from ucf_agents.analysis._drawing import (
    colour,
    first_plane,
    joined,
    new_figure,
    predicted_moves,
    show_image,
    strokes,
)
from ucf_agents.analysis._measures import as_array
from ucf_agents.config._presets import CATCHER
from ucf_agents.control._ddqn import DDQN
from ucf_agents.control._planner import LatentPlanner
from ucf_agents.pretraining._representation import Representation
from ucf_envs._env import WorldEnv

_PATH_COLOUR = "#c1121f"


class Scene:
    """An env's state, with the latent of every place that the agent could be in it."""

    def __init__(self, representation: Representation, env: gym.Env[Any, Any]) -> None:
        core = self.require_ours(env)
        self.representation, self.world, self.state = representation, core._world, core.get_state()
        self.observation = core.draw(self.state)
        states = core.all_states()
        for field in {"ball", "layout"} & set(states.dtype.names or ()):
            matching = (states[field] == self.state[field]).reshape(len(states), -1).all(axis=1)
            states = states[matching] if matching.any() else np.array([self.state])
        self.places = self.world.info(states, np.arange(len(states)))["controllable"]
        self.latent = representation.encode(core.draw(states))
        self.here = representation.encode(self.observation)
        self._size = representation._sizes.controllable

    @staticmethod
    def require_ours(env: gym.Env[Any, Any]) -> WorldEnv:
        if not isinstance(env.unwrapped, WorldEnv):
            raise ValueError("This view needs one of the UCF worlds, made with gym.make.")
        return env.unwrapped

    def draw_controllable(self, axes: Any, path: np.ndarray | None = None) -> None:
        points = first_plane(joined(self.latent), self._size)
        moves = first_plane(predicted_moves(self.representation, self.latent), self._size)
        for action, (name, ends) in enumerate(zip(self.world.actions, moves, strict=True)):
            # Less than half of each move, so that opposite moves do not cover each other.
            tips = points + 0.42 * (ends - points)
            axes.plot(*strokes(points, tips), color=colour(action), linewidth=2, label=name)
        axes.scatter(*points.T, color="#555555", s=12, zorder=3)
        if path is not None:
            axes.plot(
                *first_plane(path, self._size).T, "o-", color=_PATH_COLOUR, markersize=5, zorder=4
            )
        axes.scatter(*first_plane(joined(self.here), self._size), color="black", s=90, zorder=5)
        axes.set(title="zc and predicted moves", xlabel="", box_aspect=1)
        axes.set_aspect("equal", adjustable="datalim")
        axes.yaxis.set_inverted(True)
        axes.tick_params(labelsize=8)
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.07), "frameon": False}
        axes.legend(ncols=4, fontsize=8, handlelength=1, columnspacing=1, **below)

    def draw_uncontrollable(self, axes: Any) -> None:
        zu, shape = (
            as_array(self.here.uncontrollable),
            self.representation._sizes.uncontrollable_shape,
        )
        if len(shape) == 2:
            show_image(axes, zu.reshape(shape), "zu", cmap="viridis")
            return
        values = zu if zu.size else as_array(self.here.controllable)
        axes.bar(range(len(values)), values, color=colour(0))
        limit = 1.1 * max(np.abs(joined(self.latent)).max(), 1e-6)
        axes.set(title="zu" if zu.size else "whole latent", ylim=(-limit, limit), box_aspect=1)
        axes.set(xticks=range(len(values))[:: len(values) // 8 + 1], xlim=(-1, len(values)))

    def draw_observation(self, axes: Any) -> None:
        show_image(axes, self.observation, "observation", vmin=0, vmax=255)

    def draw_world(self, axes: Any, path: np.ndarray | None = None) -> None:
        """In a maze the axes count cells, and the path runs through the cells nearest to it."""
        is_maze = hasattr(self.world, "walls")
        side = getattr(self.world, "size", 1)
        show_image(
            axes,
            self.world.picture(self.state),
            "world",
            extent=(0, side, side, 0),
            interpolation="antialiased",
        )
        if is_maze and path is not None:
            gaps = path[:, None] - as_array(self.latent.controllable)
            rows, columns = (self.places[np.square(gaps).sum(axis=2).argmin(axis=1)] + 0.5).T
            axes.plot(columns, rows, "o-", color=_PATH_COLOUR, markersize=5)

    def imagined_path(self, planner: LatentPlanner) -> np.ndarray:
        plan = planner.plan(self.observation)
        return as_array(plan.latents.controllable)[: int(plan.length) + 1]


def plot_latent(representation: Representation, env: gym.Env[Any, Any]) -> Figure:
    """zc with predicted moves, zu and the observation, for a UCF env's present state."""
    return _rows([Scene(representation, env)], [None])


def plot_plans(agent: DDQN, env: gym.Env[Any, Any], depths: Sequence[int] = (3, 9)) -> Figure:
    """The path imagined from a UCF env's present state, a row for each depth."""
    scene = Scene(agent.representation, env)
    paths = [scene.imagined_path(LatentPlanner(agent, depth)) for depth in depths]
    figure = _rows([scene] * len(depths), paths)
    for axes, depth in zip(figure.axes[::3], depths, strict=True):
        axes.set_title(f"zc and the plan at depth {depth}")
    return figure


def plot_catcher(representation: Representation) -> Figure:
    """Three states: from the first to the second only the ball moves, then only the paddle."""
    env, scenes = gym.make(CATCHER), []
    for paddle, ball in ((3, (2, 4)), (3, (9, 12)), (11, (9, 12))):
        env.reset(options={"state": {"paddle": paddle, "ball": ball}})
        scenes.append(Scene(representation, env))
    return _rows(scenes, [None] * len(scenes))


def _rows(scenes: Sequence[Scene], paths: Sequence[np.ndarray | None]) -> Figure:
    figure = new_figure(10, 3.6 * len(scenes) + 0.4)
    for row, scene, path in zip(
        figure.subplots(len(scenes), 3, squeeze=False), scenes, paths, strict=True
    ):
        scene.draw_controllable(row[0], path)
        scene.draw_uncontrollable(row[1])
        scene.draw_observation(row[2])
    return figure
