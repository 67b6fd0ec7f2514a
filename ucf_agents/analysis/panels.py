"""An observation beside its latent: zc with predicted moves, zu, and any imagined path."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.analysis.attention import tinted
from ucf_agents.analysis.drawing import (
    PATH_COLOUR,
    colour,
    first_plane,
    joined,
    new_figure,
    plain_text,
    predicted_moves,
    show_image,
    strokes,
    viewable,
)
from ucf_agents.analysis.measures import as_array
from ucf_agents.core.spaces import is_single
from ucf_agents.data.collect import collect
from ucf_agents.data.recipe import world_of
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation
from ucf_envs.play import named_actions

_WANDERING_STEPS = 200
_MOST_PLACES = 1500


def wander(env: gym.Env[Any, Any]) -> np.ndarray | None:
    """Frames of random play, unless the env can list the places where the agent could be."""
    world = world_of(env)
    return None if world and world.defines("all_states") else collect(env, _WANDERING_STEPS).frames


class Scene:
    """One observation, and the latents of other places that the agent could be in."""

    def __init__(
        self,
        representation: Representation,
        env: gym.Env[Any, Any],
        observation: Any,
        wandered: np.ndarray | None,
    ) -> None:
        representation.spaces.require_same(env)
        self.representation = representation
        self.observation = observation
        self.actions = named_actions(env)
        self._size = representation.sizes.controllable
        self._world = world_of(env)
        self._core = env.unwrapped
        self._places = None
        self.latent = representation.encode(self._same_scene() if wandered is None else wandered)
        self.here = representation.encode(observation)

    @classmethod
    def of(cls, representation: Representation, env: Any, observation: Any = None) -> "Scene":
        if not is_single(env):
            raise ValueError("This picture needs a single env. Make it with gym.make.")
        if observation is None and world_of(env):
            observation = env.unwrapped.draw(env.unwrapped.get_state())
        wandered = wander(env)
        if observation is None and wandered is not None:
            observation = wandered[0]
        return cls(representation, env, observation, wandered)

    def draw_controllable(self, axes: Any, path: np.ndarray | None = None) -> None:
        points = first_plane(joined(self.latent), self._size)
        moves = first_plane(predicted_moves(self.representation, self.latent), self._size)
        for index, (name, ends) in enumerate(zip(self.actions.values(), moves, strict=True)):
            # Less than half of each move, so that opposite moves do not cover each other.
            tips = points + 0.42 * (ends - points)
            axes.plot(*strokes(points, tips), color=colour(index), lw=2, label=plain_text(name))
        axes.scatter(*points.T, color="#555555", s=12, zorder=3)
        if path is not None:
            axes.plot(*first_plane(path, self._size).T, "o-", color=PATH_COLOUR, ms=5, zorder=4)
        axes.scatter(*first_plane(joined(self.here), self._size), color="black", s=90, zorder=5)
        axes.set(title="zc and predicted moves", xlabel="", box_aspect=1)
        axes.set_aspect("equal", adjustable="datalim")
        axes.yaxis.set_inverted(True)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=5)
        if len(self.actions) <= 8:
            below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.07), "frameon": False}
            axes.legend(ncols=4, fontsize=8, handlelength=1, columnspacing=1, **below)

    def draw_uncontrollable(self, axes: Any) -> None:
        zu = as_array(self.here.uncontrollable)
        if len(shape := self.representation.sizes.uncontrollable_shape) == 2:
            show_image(axes, zu.reshape(shape), "zu", cmap="viridis")
            return
        values = zu if zu.size else as_array(self.here.controllable)
        axes.bar(range(len(values)), values, color=colour(0))
        limit = 1.1 * max(np.abs(joined(self.latent)).max(), 1e-6)
        axes.set(title="zu" if zu.size else "whole latent", ylim=(-limit, limit), box_aspect=1)
        axes.set(xticks=range(len(values))[:: len(values) // 8 + 1], xlim=(-1, len(values)))

    def draw_observation(self, axes: Any) -> None:
        image = viewable(self.observation[None], self.representation.spaces)[0]
        show_image(axes, image, "observation", vmin=0, vmax=255)

    def draw_attention(self, axes: Any) -> None:
        show_image(axes, tinted(self.representation, self.observation[None])[0], "zc comes from")

    def draw_world(self, axes: Any, path: np.ndarray | None = None) -> None:
        """On a grid the axes count cells, and the path runs through the cells nearest to it."""
        assert self._world
        grid, picture = self._world.grid, self._world.picture(self._core.get_state())  # type: ignore[attr-defined]
        extent = grid and (0, grid[1], grid[0], 0)
        show_image(axes, picture, "world", extent=extent, interpolation="antialiased")
        if grid and path is not None and self._places is not None:
            gaps = path[:, None] - as_array(self.latent.controllable)
            rows, columns = (self._places[np.square(gaps).sum(axis=2).argmin(axis=1)] + 0.5).T
            axes.plot(columns, rows, "o-", color=PATH_COLOUR, markersize=5)

    def imagined_path(self, planner: LatentPlanner) -> np.ndarray:
        plan = planner.plan(self.observation)
        return as_array(plan.latents.controllable)[: int(plan.length) + 1]

    def _same_scene(self) -> np.ndarray:
        """The frames of the states that differ from the present one only in what is controlled."""
        core: Any = self._core
        states = np.append(core.all_states(), core.get_state())
        info = core.world.info(states, np.arange(len(states)))
        rest = np.reshape(info.get("uncontrollable", np.zeros(len(states))), (len(states), -1))
        rows = np.flatnonzero((rest == rest[-1]).all(axis=1))
        rows = rows[:: -(-len(rows) // _MOST_PLACES)]
        self._places = info["controllable"][rows] if "controllable" in info else None
        return core.draw(states[rows])


def plot_latent(
    representation: Representation | Mapping[str, Representation],
    env: gym.Env[Any, Any],
    observation: Any = None,
) -> Figure:
    """Draw zc with the predicted moves, zu, and the observation.

    A world that lists its states is shown as it stands, with a dot for each place that the agent
    could be in. Any other env is reset and played at random for 200 steps, which give the dots; the
    picture is then of `observation`, or of the first frame. Several named representations get a row
    each.
    """
    named = representation if isinstance(representation, Mapping) else {"": representation}
    figure = scene_rows([Scene.of(each, env, observation) for each in named.values()])
    for axes, name in zip(figure.axes[::3], named, strict=True):
        axes.set_ylabel(plain_text(name), fontsize=13)
    return figure


def plot_plans(
    agent: DDQN, env: gym.Env[Any, Any], depths: Sequence[int] = (3, 9), observation: Any = None
) -> Figure:
    """Draw the same as `plot_latent` with the imagined path, in a row for each planning depth."""
    scene = Scene.of(agent.representation, env, observation)
    paths = [scene.imagined_path(LatentPlanner(agent, depth)) for depth in depths]
    figure = scene_rows([scene] * len(depths), paths)
    for axes, depth in zip(figure.axes[::3], depths, strict=True):
        axes.set_title(f"zc and the plan at depth {depth}")
    return figure


def scene_rows(scenes: Sequence[Scene], paths: Sequence[np.ndarray] = ()) -> Figure:
    figure = new_figure(10, 4 * len(scenes))
    for index, row in enumerate(figure.subplots(len(scenes), 3, squeeze=False)):
        scenes[index].draw_controllable(row[0], paths[index] if paths else None)
        scenes[index].draw_uncontrollable(row[1])
        scenes[index].draw_observation(row[2])
    return figure
