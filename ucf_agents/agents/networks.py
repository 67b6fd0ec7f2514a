"""An agent's Q-network, and its world model: Tc, Tu, and the reward and discount predictors."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from ucf_agents.agents.action_similarity import ActionSimilarity
from ucf_agents.agents.config import DDQNConfig
from ucf_agents.core.policy import EpsilonGreedy
from ucf_agents.core.spaces import Spaces
from ucf_agents.networks.layers import to_images
from ucf_agents.pretraining.representation import Representation

_RESOLUTION = 0.1  # standard deviations of the latent
_MOST_PLACES = 512
# One step changes a return little, so the noise in the advantages must be smaller still.
_ADVANTAGE_SCALE = 0.2


class QNetwork(nn.Module):
    """Q-values of stored states: latents, or frames if it trains the encoder too."""

    def __init__(self, representation: Representation, config: DDQNConfig) -> None:
        super().__init__()
        self.spaces: Spaces = representation.spaces
        self.encoder = representation.encoder if config.end_to_end else None
        scaler = copy.deepcopy(representation.model.dynamics.scaler)
        self.scaler = scaler if config.standardise and config.network == "tanh" else None
        self.dueling = config.dueling
        self.similarity = (
            ActionSimilarity(self.spaces.actions) if config.shares_advantages else None
        )
        self.head = representation.model.predictor(
            config.network, scaler, config.q_widths, 1 + self.dueling, is_q=True
        )

    def forward(self, states: Tensor) -> Tensor:
        return self.of_latents(self.latents(states))

    def latents(self, states: Tensor) -> Tensor:
        if self.encoder is None:
            return states
        return torch.cat(tuple(self.encoder(to_images(states, self.spaces))), dim=1)

    def of_latents(self, latents: Tensor) -> Tensor:
        outputs = self.head(self.scaler(latents) if self.scaler else latents)
        advantages = self.similarity(outputs[..., 0]) if self.similarity else outputs[..., 0]
        if not self.dueling:
            return advantages
        value = outputs[..., 1].mean(dim=1, keepdim=True)
        return value + _ADVANTAGE_SCALE * (advantages - advantages.mean(dim=1, keepdim=True))


class AgentModel:
    """The `WorldModel` of an agent. Its Tc and Tu are those of the agent's representation."""

    def __init__(
        self, representation: Representation, config: DDQNConfig, exploration: EpsilonGreedy
    ) -> None:
        self.representation = representation
        self.config = config
        self.exploration = exploration
        of_tc = getattr(representation.config, "controllable_widths", ())
        self.widest_layer = max((*config.q_widths, *of_tc))
        self.observation_space, self.action_space = representation.spaces.as_gymnasium()
        self.dynamics = representation.model.dynamics.requires_grad_(True)
        self.q = QNetwork(representation, config).requires_grad_(True)
        self.outcomes = representation.model.predictor(
            config.network, self.dynamics.scaler, config.outcome_widths, 2
        )
        predictors = nn.ModuleDict({"dynamics": self.dynamics, "outcomes": self.outcomes})
        self.networks = nn.ModuleDict({"q": self.q, "model": predictors}).to(representation.device)

    @property
    def resolution(self) -> Tensor:
        sizes = self.dynamics.sizes
        resolution = _RESOLUTION * self.dynamics.scaler.scale
        if self.most_nodes and sizes.map_margin is not None:  # half a cell of zu's map
            resolution[: sizes.controllable] = 1 / max(sizes.uncontrollable_shape)
        return resolution

    @property
    def most_nodes(self) -> int | None:
        """While zu stands still, a search can reach only as many nodes as the agent has places."""
        return None if self.config.moving_uncontrollable else _MOST_PLACES

    def encode(self, observations: Any) -> Tensor:
        return self.representation.model.encode(
            self.representation.spaces.as_batch(observations)[0]
        )

    def imagine(self, latents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        zc = self.dynamics.next_controllable(latents)
        zu = latents[:, self.dynamics.sizes.controllable :]
        if self.config.moving_uncontrollable:
            zu = self.dynamics.next_uncontrollable(latents)
        after = torch.cat([zc, zu[:, None].expand(-1, zc.shape[1], -1)], dim=2)
        rewards, discounts = self.outcomes(latents).unbind(dim=2)
        return after, rewards, discounts.clamp(0, self.config.discount)

    def q_values(self, latents: Tensor) -> Tensor:
        return self.q.of_latents(latents)
