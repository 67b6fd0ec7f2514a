"""The standardisation of a latent."""

import torch
from torch import Tensor, nn

from ucf_agents.core.latent import Sizes


class Scaler(nn.Module):
    """Centres a latent and scales each part as a whole, so an idle dimension stays small."""

    centre: Tensor
    scale: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.register_buffer("centre", torch.zeros(sizes.latent))
        self.register_buffer("scale", torch.ones(sizes.latent))

    def fit(self, latents: Tensor) -> None:
        zc = slice(self.sizes.controllable)
        zu = slice(self.sizes.controllable, None)
        self.centre.copy_(latents.mean(dim=0))
        if self.sizes.map_margin is not None:
            self.centre[zu] = self.centre[zu].mean()  # a wall must look the same in every cell
        variance = (latents - self.centre).square().mean(dim=0)
        for part in (zc, zu):
            self.scale[part] = variance[part].mean().sqrt().clamp(min=1e-4)

    def forward(self, latents: Tensor) -> Tensor:
        return (latents - self.centre) / self.scale
