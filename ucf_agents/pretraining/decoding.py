"""Fitting a decoder to a latent that stays as it is."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ucf_agents.core.compute import generator, repeatable, seeded
from ucf_agents.core.optimiser import minimise
from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.decoder import PatchDecoder
from ucf_agents.networks.layers import to_images, to_tensor
from ucf_agents.networks.scaler import Scaler
from ucf_agents.pretraining.method import Method

_BATCH_SIZE = 64
_LEARNING_RATE = 3e-3


class FittedDecoder(torch.nn.Module):
    """It has its own scaling, so that fitting the predictors again does not upset it."""

    def __init__(self, model: Method) -> None:
        super().__init__()
        self.scaler = Scaler(model.sizes)
        self.patches = PatchDecoder(model.spaces.image, model.sizes)

    def forward(self, latents: Tensor) -> Tensor:
        images = self.patches(self.scaler(latents))
        return images if self.training else images.clamp(0, 1)


def fitted_decoder(model: Method, data: Transitions, updates: int, seed: int) -> FittedDecoder:
    rng = generator(seed, "decoder")
    with seeded(rng):
        decoder = FittedDecoder(model).to(model.device)
    latents = model.encode(data.frames)
    decoder.scaler.fit(latents)

    def loss(update: int) -> Tensor:
        chosen = rng.integers(len(data.frames), size=_BATCH_SIZE)
        images = to_images(to_tensor(data.frames[chosen], model.device), model.spaces)
        return mse_loss(decoder(latents[chosen]), images)

    with repeatable(), torch.enable_grad():
        minimise(loss, decoder, _LEARNING_RATE, updates)
    decoder.zero_grad()
    return decoder.requires_grad_(False).eval()
