"""The cross-entropy method over Tc and Tu: the way to a goal frame with Box actions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.compute import generator, seeded
from ucf_agents.core.latent import split
from ucf_agents.core.pixels import as_numpy
from ucf_agents.planning.planner import Plan
from ucf_agents.pretraining.representation import Representation
from ucf_envs.checks import integer

_CANDIDATES = 200
_ELITES = 20
_ROUNDS = 4
_LEAST_DEVIATION = 0.05


class GoalPlanner:
    """Steers with Box actions to where a goal frame shows the agent. It needs no reward or agent.

    Each call plans afresh by the cross-entropy method, for the least distance between the imagined
    zc and the goal's, summed over the horizon. Velocities do not count in that distance.

    Args:
        representation: A latent of Box actions. With stacked frames it can brake in time.
        horizon: How many steps it looks ahead.
        seed: The seed of the sampled actions.
    """

    def __init__(self, representation: Representation, horizon: int = 8, seed: int = 0) -> None:
        if not representation.spaces.is_continuous:
            raise ValueError("GoalPlanner is for Box actions. Use LatentPlanner.act(goal=...).")
        self.representation = representation
        self.horizon = integer("horizon", horizon, 1, 200)
        self._rng = generator(seed, "goal planner")

    def act(self, observations: Any, *, goal: Any) -> np.ndarray:
        """Return the first action of `plan`, for one observation or for each of a batch."""
        return self.plan(observations, goal=goal).actions[..., 0, :]

    @torch.no_grad()
    def plan(self, observations: Any, *, goal: Any) -> Plan:
        """Return the best imagined path. `goal` is an observation, or one for each of a batch."""
        model = self.representation.model
        frames, single = model.spaces.as_batch(observations)
        goals, _ = model.spaces.as_batch(as_numpy(goal))
        if len(goals) not in (1, len(frames)):
            raise ValueError(f"Give one goal, or one for each of the {len(frames)} observations.")
        roots = model.encode(frames)
        wanted = model.places(model.encode(goals)[:, : model.sizes.controllable])[:, None, None]
        mean = roots.new_zeros(len(roots), 1, self.horizon, model.spaces.actions)
        deviation = torch.ones_like(mean)
        with seeded(self._rng, model.device):
            for _ in range(_ROUNDS):
                noise = torch.randn_like(mean.expand(-1, _CANDIDATES, -1, -1).contiguous())
                actions = (mean + deviation * noise).clamp(-1, 1)
                zc = self._imagined(roots, actions)[:, :, 1:, : model.sizes.controllable]
                costs = (model.places(zc) - wanted).norm(dim=3).sum(dim=2)
                best = costs.topk(_ELITES, largest=False).indices
                elites = actions.take_along_dim(best[..., None, None], dim=1)
                mean = elites.mean(dim=1, keepdim=True)
                deviation = elites.std(dim=1, keepdim=True).clamp(min=_LEAST_DEVIATION)
        rows = 0 if single else slice(None)
        return Plan(
            model.spaces.from_inputs(mean[rows, 0].cpu().numpy()),
            split(self._imagined(roots, mean)[rows, 0], model.sizes.controllable),
            np.full(len(roots), self.horizon)[rows],
        )

    def _imagined(self, roots: Tensor, actions: Tensor) -> Tensor:
        """From (roots, candidates, steps, n) to the latents on the way, the root first."""
        dynamics = self.representation.model.dynamics
        path = [roots.repeat_interleave(actions.shape[1], dim=0)]
        for action in actions.flatten(0, 1).unbind(dim=1):
            parts = (
                dynamics.next_controllable(path[-1], action),
                dynamics.next_uncontrollable(path[-1]),
            )
            path.append(torch.cat(parts, dim=1))
        return torch.stack(path, dim=1).unflatten(0, actions.shape[:2])
