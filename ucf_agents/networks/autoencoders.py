"""The VAE family's encoder, and decoders. `image` is always a height, a width and the channels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import selu

from ucf_agents.networks.distinct import once_per_window
from ucf_agents.networks.layers import Resize, mlp
from ucf_agents.networks.lookup import laid_out

_THUMBNAIL = 16
_SKETCH = 32
_PAPER_SIDE = 64


class GaussianEncoder(nn.Module):
    def __init__(self, image: tuple[int, int, int], size: int, kind: str, floor: bool) -> None:
        """With `floor`, SELU bounds the outputs from below, so the noise cannot vanish."""
        super().__init__()
        self.kind = kind
        self.floor = floor
        height, width, channels = image
        layers: list[nn.Module] = []
        if kind == "paper":
            if (height, width) != (_PAPER_SIDE, _PAPER_SIDE):
                raise ValueError(
                    f"The paper's VAE takes 64×64 images, not {height}×{width}. "
                    "Use the fast preset, or gymnasium.wrappers.ResizeObservation."
                )
            for inputs in (channels, 32, 32, 32):
                layers += [nn.Conv2d(inputs, 32, 4, stride=2, padding=1), nn.SELU()]
            dense = mlp([32 * 4 * 4, 256, 256, 2 * size], nn.SELU)
        else:
            layers.append(Resize((height, width), (_THUMBNAIL, _THUMBNAIL)))
            dense = mlp([channels * _THUMBNAIL**2, 128, 128, 2 * size])
        self.layers = nn.Sequential(*layers, nn.Flatten(), dense)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, _ = self.distribution(images)
        return mean, mean[:, :0]

    def distribution(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance."""
        if self.kind == "paper":
            once_each = once_per_window(self._convolved, images, _PAPER_SIDE, _PAPER_SIDE)
            outputs = laid_out(once_each).flatten(1)
        else:
            outputs = self.layers(images)
        mean, log_variance = (selu(outputs) if self.floor else outputs).chunk(2, dim=1)
        return mean, log_variance

    def _convolved(self, images: Tensor) -> Tensor:
        return self.layers(images.to(memory_format=torch.channels_last))


def dense_decoder(image: tuple[int, int, int], size: int) -> nn.Module:
    """Latents to images between 0 and 1."""
    height, width, channels = image
    return nn.Sequential(
        mlp([size, 128, 64, channels * _SKETCH**2]),
        nn.Unflatten(1, (channels, _SKETCH, _SKETCH)),
        Resize((_SKETCH, _SKETCH), (height, width)),
        nn.Sigmoid(),
    )


def paper_decoder(channels: int, size: int, depth: int) -> nn.Module:
    layers: list[nn.Module] = [
        mlp([size, *[256] * depth, 512], nn.SELU),
        nn.Unflatten(1, (32, 4, 4)),
    ]
    for outputs in (32, 32, 32, channels):
        layers += [nn.SELU(), nn.ConvTranspose2d(32, outputs, 4, stride=2, padding=1)]
    return nn.Sequential(*layers, nn.Sigmoid())
