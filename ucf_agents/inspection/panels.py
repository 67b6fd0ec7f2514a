"""An observation beside its latent: zc with predicted moves, zu, and any imagined path."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.core.figures import plain_text, show_image
from ucf_agents.core.spaces import is_single
from ucf_agents.data.collect import collect
from ucf_agents.data.origin import world_of
from ucf_agents.inspection.attention import tinted
from ucf_agents.inspection.drawing import PATH_COLOUR, joined, predicted_moves
from ucf_agents.inspection.measures import as_array
from ucf_agents.inspection.sketches import Sketch, sketch_rows
from ucf_agents.networks.viewing import viewable
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation
from ucf_envs.keys import named_actions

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

    def sketch(self) -> Sketch:
        sizes = self.representation.sizes
        return Sketch(
            actions=list(self.actions.values()),
            places=as_array(self.latent.controllable),
            moves=predicted_moves(self.representation, self.latent)[..., : sizes.controllable],
            here=as_array(self.here.controllable),
            zu=as_array(self.here.uncontrollable).reshape(sizes.uncontrollable_shape),
            largest=np.abs(joined(self.latent)).max(),
            image=viewable(self.observation[None], self.representation.spaces)[0],
        )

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
    figure = sketch_rows([Scene.of(each, env, observation).sketch() for each in named.values()])
    for axes, name in zip(figure.axes[::3], named, strict=True):
        axes.set_ylabel(plain_text(name), fontsize=13)
    return figure


def plot_plans(
    agent: DDQN, env: gym.Env[Any, Any], depths: Sequence[int] = (3, 9), observation: Any = None
) -> Figure:
    """Draw the same as `plot_latent` with the imagined path, in a row for each planning depth."""
    scene = Scene.of(agent.representation, env, observation)
    paths = [scene.imagined_path(LatentPlanner(agent, depth)) for depth in depths]
    figure = sketch_rows([scene.sketch()] * len(depths), paths)
    for axes, depth in zip(figure.axes[::3], depths, strict=True):
        axes.set_title(f"zc and the plan at depth {depth}")
    return figure
