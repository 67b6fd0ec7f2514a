"""AC-State (Lamb et al. 2022): multi-step inverse prediction through a discrete bottleneck."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, one_hot

from ucf_agents.networks.layers import mlp
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import action_error, kl_from_standard_normal
from ucf_agents.pretraining.method import Method
from ucf_agents.pretraining.methods.ucf_settings import ACStateConfig

_CODE_SIZE = 16
_COMMITMENT = 0.25
_FIRST_LOG_VARIANCE = -6.0
_UNQUANTISED_SHARE = 0.5  # of the updates. Codes that are chosen too early collapse to one.


class ACState(Method):
    """The latent is what the encoder gives, before both bottlenecks."""

    config_class = ACStateConfig

    def build(self) -> None:
        config = self.config
        self.gaussian = nn.Linear(self.sizes.latent, 2 * _CODE_SIZE)
        self.codebook = nn.Parameter(torch.zeros(config.codes, _CODE_SIZE))
        inputs = 2 * _CODE_SIZE + config.horizon
        self.inverse = mlp([inputs, *config.controllable_widths, self.spaces.actions])

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        config = self.config
        later = batch.later(config.horizon)
        latents = torch.cat(self.encoder(batch.images(batch.now, later)), dim=1)
        mean, log_variance = self.gaussian(latents).chunk(2, dim=1)
        log_variance = log_variance + _FIRST_LOG_VARIANCE
        states = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        losses = {"kl": config.bottleneck_weight * kl_from_standard_normal(mean, log_variance)}
        if update < _UNQUANTISED_SHARE * config.updates:
            self.codebook.data[update % config.codes] = states[0].detach()
        else:
            codes = self.codebook[torch.cdist(states, self.codebook).argmin(dim=1)]
            losses["codebook"] = mse_loss(codes, states.detach())
            losses["commitment"] = _COMMITMENT * mse_loss(states, codes.detach())
            states = states + (codes - states).detach()
        now, then = states.chunk(2)
        gap = one_hot(batch.tensor(later - batch.after), config.horizon)
        guesses = self.inverse(torch.cat([now, then - now, gap], dim=1))
        return losses | {"inverse": action_error(guesses, batch.actions)}
