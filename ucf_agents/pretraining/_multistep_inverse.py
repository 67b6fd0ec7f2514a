"""Multi-step inverse prediction (Lamb et al. 2022): keep only what reveals the first action."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from ucf_agents.config._training import PretrainConfig
from ucf_agents.data._spaces import Spaces
from ucf_agents.networks._dynamics import NetworkDynamics
from ucf_agents.networks._encoders import SplitEncoder
from ucf_agents.networks._layers import mlp
from ucf_agents.pretraining._batches import Batch
from ucf_agents.pretraining._method import Method

_CHANGE_GAIN = 10  # a step moves zc by about a tenth


class MultistepInverse(Method):
    def __init__(self, spaces: Spaces, config: PretrainConfig) -> None:
        super().__init__(spaces, config)
        self.encoder = SplitEncoder(spaces, config, uncontrollable=False)
        self.dynamics = NetworkDynamics(self.sizes, config)
        inputs = 2 * config.controllable_size + config.horizon
        self.inverse = mlp([inputs, *config.controllable_widths, spaces.actions])

    def learning_rates(self) -> list[tuple[nn.Module | None, float]]:
        return [*super().learning_rates(), (self.inverse, self.config.controllable_lr)]

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        later = batch.later(self.config.horizon)
        zc, later_zc = self.encoder(batch.frames(batch.now, later))[0].chunk(2)
        gap = one_hot(batch.tensor(later - batch.after), self.config.horizon)
        logits = self.inverse(torch.cat([zc, _CHANGE_GAIN * (later_zc - zc), gap], dim=1))
        return {"inverse": cross_entropy(logits, batch.actions)}
