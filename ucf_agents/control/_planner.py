"""Acting by lookahead in an agent's learned model."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ucf_agents.control._ddqn import DDQN
from ucf_agents.control._policy import Policy
from ucf_agents.control._search import Model, Result, search
from ucf_agents.pretraining._representation import Latent
from ucf_envs._checks import integer

MAX_DEPTH = 64
MAX_TREE_BYTES = 2**30

_RESOLUTION = 0.1  # standard deviations of the latent


class Plan(NamedTuple):
    """The best imagined path. For a batch, each field has a batch axis first."""

    actions: np.ndarray
    """(depth,)"""
    latents: Latent
    """(depth + 1, n), from the present on."""
    length: np.ndarray
    """The steps before the model expects the episode to end; at most the depth."""


class LatentPlanner(Policy):
    """Looks `depth` steps ahead, trying every first action and then the `breadth` best by Q."""

    def __init__(self, agent: DDQN, depth: int = 3, breadth: int = 3) -> None:
        self.agent = agent
        self._depth = integer("depth", depth, 0, MAX_DEPTH)
        self._spaces, self._rng = agent._spaces, agent._rng
        self._breadth = min(integer("breadth", breadth, 1, 2**31), self._spaces.actions)
        if agent.config.end_to_end and depth:
            raise ValueError("An end-to-end agent has no model to plan with. Use depth 0.")
        tree_bytes = self._tree_bytes()
        if tree_bytes > MAX_TREE_BYTES:
            raise ValueError(
                f"A tree of depth {depth} and breadth {self._breadth} may need "
                f"{tree_bytes / 1e9:.3g} GB of memory for one observation, and the limit is 1 GB. "
                "Lower depth or breadth."
            )
        self._roots_at_once = max(MAX_TREE_BYTES // tree_bytes, 1)

    @property
    def epsilon(self) -> float:
        return self.agent.epsilon

    def plan(self, observations: Any) -> Plan:
        """The imagined path from one observation, or from each of a batch."""
        if self.agent.config.end_to_end:
            raise ValueError("An end-to-end agent has no model to imagine a path with.")
        frames, single = self._spaces.as_batch(observations)
        result = Result(*(each[0] if single else each for each in self._search(frames)))
        goes_on = (result.discounts > self.agent.config.discount / 2).long().cumprod(dim=-1)
        return Plan(
            result.actions.cpu().numpy() + self._spaces.first_action,
            self.agent.representation._split(result.latents),
            (goes_on.sum(dim=-1) + 1).clamp(max=self._depth).cpu().numpy(),
        )

    def _values(self, frames: np.ndarray) -> Tensor:
        return self._search(frames).values if self._depth else self.agent._values(frames)

    @torch.no_grad()
    def _search(self, frames: np.ndarray) -> Result:
        agent = self.agent
        model = Model(
            agent._q, agent._model.imagine, _RESOLUTION * agent._model.dynamics.scaler.scale
        )
        groups = agent._states(frames).split(self._roots_at_once)
        results = [search(model, roots, self._depth, self._breadth) for roots in groups]
        return Result(*(torch.cat(parts) for parts in zip(*results, strict=True)))

    def _tree_bytes(self) -> int:
        """An upper bound: no node merges, and the whole tree is in the widest layer at once."""
        representation, config = self.agent.representation, self.agent.config
        widest = max(*config.q_widths, *representation.config.controllable_widths)
        nodes = 1 + sum(self._spaces.actions * self._breadth**level for level in range(self._depth))
        return 4 * nodes * (5 * widest + (self._spaces.actions + 2) * representation._sizes.latent)
