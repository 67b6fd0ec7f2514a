"""Acting by lookahead in a world model."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ucf_agents.agents.config import STILL_DEPTH
from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.model_check import PlanningWarning
from ucf_agents.agents.networks import AgentModel
from ucf_agents.core.compute import generator
from ucf_agents.core.latent import Latent, split
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.policy import EpsilonGreedy, Policy, UnreachableWarning
from ucf_agents.core.spaces import Spaces
from ucf_agents.core.world_model import WorldModel
from ucf_agents.planning.goals import paths_to
from ucf_agents.planning.search import Result, search
from ucf_envs.checks import integer

MAX_DEPTH = 64
MAX_TREE_BYTES = 2**30

_ASSUMED_WIDTH = 256  # of the layers in a model that we cannot look into


class Plan(NamedTuple):
    """The best imagined path. For a batch, each field has a batch axis first."""

    actions: np.ndarray
    """The actions along the path, (depth,). To a goal, they are as many as the longest path has."""
    latents: Latent
    """The latents from the present on, (depth + 1, n). A model of your own has them all in zc."""
    length: np.ndarray
    """The steps to the goal, or before the model expects the episode to end, up to the depth."""


class LatentPlanner(Policy):
    """Chooses actions by searching a tree of imagined steps.

    If the agent's `diagnosis` has found that lookahead would mislead, making a planner for it
    raises a `PlanningWarning` that says why.

    Args:
        agent: A `DDQN` agent, its `world_model`, or any `WorldModel` of your own.
        depth: How many steps to look ahead. With 0 it acts on the Q-values alone. By default it is
            32 for an agent that holds zu still, as in mazes, where that is cheap, and otherwise 3.
        breadth: The first step tries every action. Later steps try this many, the best by Q.
    """

    model: WorldModel
    """The model that it searches in."""
    agent: Any
    """The agent or the model that it was given."""

    def __init__(
        self, agent: DDQN | WorldModel, depth: int | None = None, breadth: int = 3
    ) -> None:
        self.agent, self.model = agent, getattr(agent, "world_model", agent)  # type: ignore[arg-type]
        if getattr(getattr(agent, "spaces", None), "is_continuous", False):
            raise ValueError("With Box actions, use GoalPlanner(representation) to reach a goal.")
        if not isinstance(self.model, WorldModel):
            raise ValueError(
                f"A {type(agent).__name__} is neither an agent nor a WorldModel. A model needs "
                "observation_space, action_space, encode, imagine and q_values."
            )
        self._ours = ours = self.model if isinstance(self.model, AgentModel) else None
        shape = self.model.observation_space.shape
        own = Spaces.with_actions(shape, self.model.action_space).require_discrete("LatentPlanner")
        self.spaces = ours.representation.spaces if ours else own
        self.exploration = ours.exploration if ours else EpsilonGreedy(generator(0, "planner"), 0.1)
        self.is_repeatable = ours is not None
        self._most_nodes = getattr(self.model, "most_nodes", None)
        if depth is None:
            depth = STILL_DEPTH if self._most_nodes else 3
        self.depth = integer("depth", depth, 0, MAX_DEPTH)
        self.breadth = min(integer("breadth", breadth, 1, 2**31), self.spaces.actions)
        if depth:
            self._require_predictors()
        self._roots_at_once(ours.representation.sizes.latent if ours else 1)
        if depth and isinstance(agent, DDQN) and agent.diagnosis:
            for problem in agent.diagnosis.problems:
                warnings.warn(problem, PlanningWarning, stacklevel=2)

    def __repr__(self) -> str:
        return (
            f"<LatentPlanner of depth {self.depth} and breadth {self.breadth}, for {self.agent!r}>"
        )

    def act(
        self,
        observations: Any,
        explore: bool = False,
        *,
        episode_start: Any = None,
        goal: Any = None,
        avoid: Any = (),
    ) -> Any:
        """Choose the best action, as an int for one observation or as an array for a batch.

        With a goal it needs no reward, and `depth` plays no part. It searches in zc, with zu held
        still, through 1,024 places at most. If the goal is not among those, it heads for the
        nearest and raises an `UnreachableWarning`.

        Args:
            observations: One observation or a batch.
            explore: Make each action random instead, with the chance `epsilon`.
            episode_start: It changes nothing, since this policy has no memory.
            goal: A frame that shows the agent where it should be, or one for each observation.
            avoid: Frames that show the agent where it must not go on its way to the goal. A batch
                of observations may have as many of its own for each, (batch, frames, ...).
        """
        if goal is None and not len(avoid):
            return super().act(observations, explore)
        first_actions = self.plan(observations, goal=goal, avoid=avoid).actions[..., 0]
        actions = np.atleast_1d(first_actions)
        if explore:
            actions = self.exploration.mixed_into(actions, self.spaces)
        return actions if first_actions.ndim else int(actions[0])

    def plan(self, observations: Any, *, goal: Any = None, avoid: Any = ()) -> Plan:
        """Return the imagined path from one observation, or from each of a batch, as in `act`."""
        self._require_predictors()
        frames, single = self.spaces.as_batch(observations)
        if goal is not None:
            return self._plan_to(frames, goal, avoid, single)
        if len(avoid):
            raise ValueError("avoid is for the search to a goal. Give a goal frame too.")
        result = Result(*(each[0] if single else each for each in self._search(frames)))
        usual = 1.0
        size = result.latents.shape[-1]
        if self._ours:
            usual = self._ours.config.discount
            size = self._ours.representation.sizes.controllable
        goes_on = (result.discounts > usual / 2).long().cumprod(dim=-1)
        return Plan(
            result.actions.cpu().numpy() + self.spaces.first_action,
            split(result.latents, size),
            (goes_on.sum(dim=-1) + 1).clamp(max=self.depth).cpu().numpy(),
        )

    @torch.no_grad()
    def _plan_to(self, frames: np.ndarray, goal: Any, avoid: Any, single: bool) -> Plan:
        roots = self.model.encode(frames)
        size = self._ours.representation.sizes.controllable if self._ours else roots.shape[1]
        goals = self._for_each_root("goal", as_numpy(goal), 0, roots)[:, :size]
        shown = as_numpy(np.stack([as_numpy(each) for each in avoid]) if len(avoid) else frames[:0])
        shown = shown[None] if shown.shape == self.spaces.shape else shown
        avoided = self._for_each_root("avoid", shown, 1, roots)[..., :size]
        # An agent that has taken no step has learned nothing of the ends.
        knows_ends = getattr(self.agent, "env_steps", 1) > 0
        usual = self._ours.config.discount if self._ours else 0.0

        def imagine(latents: Tensor) -> tuple[Tensor, Tensor]:
            after, _, discounts = self.model.imagine(latents)
            return after[..., :size], (discounts <= usual / 2) & knows_ends

        paths = paths_to(imagine, roots, goals, avoided)
        if not paths.arrives.all():
            message = "The model sees no way to the goal, so the plan ends as near as it can."
            warnings.warn(message, UnreachableWarning, stacklevel=3)
        still = roots[:, None, size:].expand(-1, paths.places.shape[1], -1)
        rows = 0 if single else slice(None)
        return Plan(
            paths.actions[rows].cpu().numpy() + self.spaces.first_action,
            Latent(paths.places[rows], still[rows]),
            paths.lengths[rows].cpu().numpy(),
        )

    def _for_each_root(self, name: str, frames: np.ndarray, own_axes: int, roots: Tensor) -> Tensor:
        """The latents of frames that have `own_axes` leading axes, or one more for the roots."""
        shape = self.spaces.shape
        leading = frames.shape[: frames.ndim - len(shape)]
        of_roots = leading[: len(leading) - own_axes]
        fits = frames.shape[len(leading) :] == shape and len(leading) >= own_axes
        if not fits or of_roots not in ((), (1,), (len(roots),)):
            raise ValueError(
                f"{name} takes frames of shape {shape}, for all {len(roots)} observations or for "
                f"each. It has shape {frames.shape}."
            )
        latents = self.model.encode(frames.reshape(-1, *shape)) if frames.size else roots[:0]
        own = leading[len(of_roots) :]
        return latents.reshape(*leading, roots.shape[1]).expand(len(roots), *own, -1)

    def _values(self, frames: np.ndarray) -> Tensor:
        return self._search(frames).values

    @torch.no_grad()
    def _search(self, frames: np.ndarray) -> Result:
        roots = self.model.encode(frames)
        if not torch.is_tensor(roots) or roots.shape[:-1] != (len(frames),):
            raise ValueError("The model's encode must return a tensor of shape (batch, n).")
        groups = roots.split(self._roots_at_once(roots.shape[1]))
        results = [search(self.model, group, self.depth, self.breadth) for group in groups]
        return Result(*(torch.cat(parts) for parts in zip(*results, strict=True)))

    def _require_predictors(self) -> None:
        if self._ours and self._ours.config.end_to_end:
            raise ValueError("An end-to-end agent has no model to plan with. Use depth 0.")

    def _roots_at_once(self, latent_size: int) -> int:
        """From an upper bound: no node merges, and all are in the widest layer at once."""
        widest = self._ours.widest_layer if self._ours else _ASSUMED_WIDTH
        actions = self.spaces.actions
        nodes = 1 + sum(actions * self.breadth**level for level in range(self.depth))
        nodes = min(nodes, (self._most_nodes or nodes) * (1 + actions))
        tree_bytes = 4 * nodes * (5 * widest + (actions + 2) * latent_size + actions * self.depth)
        if tree_bytes > MAX_TREE_BYTES:
            raise ValueError(
                f"A tree of depth {self.depth} and breadth {self.breadth} may need "
                f"{tree_bytes / 1e9:.3g} GB of memory for one observation, and the limit is 1 GB. "
                "Lower depth or breadth."
            )
        return MAX_TREE_BYTES // tree_bytes
