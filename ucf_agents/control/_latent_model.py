"""Everything that the agent predicts from a latent."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ucf_agents.config._training import DDQNConfig
from ucf_agents.data._replay import Experience
from ucf_agents.networks._dynamics import Dynamics
from ucf_agents.networks._predictors import predictor
from ucf_agents.pretraining._representation import Representation


class QNetwork(nn.Module):
    """Q-values of stored states: latents, or frames if it has an encoder of its own to train."""

    def __init__(self, representation: Representation, config: DDQNConfig) -> None:
        super().__init__()
        model = representation._model
        self.encoder = None
        if config.end_to_end:
            self.encoder = copy.deepcopy(model.encoder).requires_grad_(True)
        scaler = copy.deepcopy(model.dynamics.scaler)
        self.head = predictor(config.network, scaler, config.q_widths, 1, is_q=True)

    def forward(self, states: Tensor) -> Tensor:
        latents = torch.cat(self.encoder(states), dim=1) if self.encoder else states
        return self.head(latents)[..., 0]


class LatentModel(nn.Module):
    """Tc and Tu, which go on from pretraining, and the reward and discount predictors."""

    def __init__(self, dynamics: Dynamics, config: DDQNConfig) -> None:
        super().__init__()
        self.discount, self.moving = config.discount, config.moving_uncontrollable
        self.dynamics = copy.deepcopy(dynamics).requires_grad_(True)
        self.outcomes = predictor(config.network, self.dynamics.scaler, config.outcome_widths, 2)

    def losses(self, batch: Experience) -> dict[str, Tensor]:
        outcomes = self.outcomes(batch.states, batch.actions)
        return {
            **self.dynamics.losses(batch.states, batch.actions, batch.next_states, self.moving),
            "reward": mse_loss(outcomes[:, 0], batch.rewards),
            "discount": mse_loss(outcomes[:, 1], self.discount * (1 - batch.terminated)),
        }

    def imagine(self, latents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Next latents, rewards and discounts, each with an axis for the actions."""
        dynamics = self.dynamics
        zc = dynamics.next_controllable(latents)
        zu = dynamics.next_uncontrollable(latents) if self.moving else latents[:, zc.shape[2] :]
        after = torch.cat([zc, zu[:, None].expand(-1, zc.shape[1], -1)], dim=2)
        rewards, discounts = self.outcomes(latents).unbind(dim=2)
        return after, rewards, discounts.clamp(0, self.discount)
