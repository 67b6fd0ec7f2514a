"""Multi-step inverse prediction (Lamb et al.): tell an action from zc then and some steps later."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ucf_agents.networks.layers import mlp
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.losses import action_error
from ucf_agents.pretraining.method import Rates
from ucf_agents.pretraining.methods.split import SplitMethod
from ucf_agents.pretraining.methods.ucf_settings import MultistepInverseConfig

_CHANGE_GAIN = 10  # a step moves zc by about a tenth


class MultistepInverse(SplitMethod):
    config_class = MultistepInverseConfig
    config: MultistepInverseConfig

    def build(self) -> None:
        self.dynamics = self._make_dynamics()
        inputs = 2 * self.sizes.controllable + self.config.horizon
        self.inverse = mlp([inputs, *self.config.controllable_widths, self.spaces.actions])

    def learning_rates(self) -> Rates:
        return [*super().learning_rates(), (self.inverse, self.config.controllable_lr)]

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        later = batch.later(self.config.horizon)
        images = batch.images(batch.now, *([batch.after] if self.finds_agent else []), later)
        all_zc, _, losses = self._encode_on_track(images, batch, update)
        zc, *_, later_zc = all_zc.split(len(later))
        gap = one_hot(batch.tensor(later - batch.after), self.config.horizon)
        logits = self.inverse(torch.cat([zc, _CHANGE_GAIN * (later_zc - zc), gap], dim=1))
        return losses | {"inverse": action_error(logits, batch.actions)}
