"""ACRO (Islam et al. 2023): predict an action from its state and one a few steps later."""

import torch
from torch import Tensor

from ucf_agents.networks.layers import mlp
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import action_error
from ucf_agents.pretraining.method import Method
from ucf_agents.pretraining.methods.ucf_settings import ACROConfig


class ACRO(Method):
    config_class = ACROConfig

    def build(self) -> None:
        widths = self.config.controllable_widths
        self.inverse = mlp([2 * self.sizes.latent, *widths, self.spaces.actions])

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        images = batch.images(batch.now, batch.later(self.config.horizon))
        now, later = torch.cat(self.encoder(images), dim=1).chunk(2)
        guesses = self.inverse(torch.cat([now, later - now], dim=1))
        return {"inverse": action_error(guesses, batch.actions)}
