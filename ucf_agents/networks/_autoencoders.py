"""The VAE family's encoder, and decoders."""

from torch import Tensor, nn

from ucf_agents.data._spaces import Spaces
from ucf_agents.networks._layers import Resize, mlp, to_images

_THUMBNAIL, _SKETCH = 16, 32


class GaussianEncoder(nn.Module):
    uncontrollable_shape = (0,)
    map_margin = None

    def __init__(self, spaces: Spaces, size: int, kind: str) -> None:
        super().__init__()
        self.spaces = spaces
        height, width, channels = spaces.image
        layers: list[nn.Module] = []
        if kind == "paper":
            if (height, width) != (64, 64):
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

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        mean, _ = self.distribution(to_images(frames, self.spaces))
        return mean, mean[:, :0]

    def distribution(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance."""
        return self.layers(images).chunk(2, dim=1)


def decoder(spaces: Spaces, size: int, kind: str = "dense") -> nn.Module:
    """Latents to images between 0 and 1."""
    height, width, channels = spaces.image
    if kind == "dense":
        return nn.Sequential(
            mlp([size, 128, 64, channels * _SKETCH**2]),
            nn.Unflatten(1, (channels, _SKETCH, _SKETCH)),
            Resize((_SKETCH, _SKETCH), (height, width)),
            nn.Sigmoid(),
        )
    layers: list[nn.Module] = [mlp([size, 256, 256, 512], nn.SELU), nn.Unflatten(1, (32, 4, 4))]
    for outputs in (32, 32, 32, channels):
        layers += [nn.SELU(), nn.ConvTranspose2d(32, outputs, 4, stride=2, padding=1)]
    return nn.Sequential(*layers, nn.Sigmoid())
