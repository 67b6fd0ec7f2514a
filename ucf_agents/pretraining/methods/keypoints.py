"""Unsupervised keypoints for bodies in continuous control, split by a test of Granger causality.

The keypoints are the means of a Gaussian mixture over the foreground's pixels. An equivariance loss
under rotation binds each to a part of a body, and not to a side of the image.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, normalize

from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.keypoints import KeypointEncoder
from ucf_agents.networks.layers import to_images, to_tensor
from ucf_agents.networks.viewing import viewable
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.granger import HORIZON, controllable_keypoints
from ucf_agents.pretraining.method import Method, Rates
from ucf_agents.pretraining.methods.keypoints_settings import KeypointsConfig

_SAMPLED_PIXELS = 64
_SPECK_LOG_DENSITY = -2.0  # of the mixture's component for what belongs to no keypoint
_NARROWEST = (-4.0, -2.5)  # log deviations of place and of hue
_MIXTURE_LR = 1e-2
_FEWEST_WINDOWS = 100
_MOST_WINDOWS = 6000
_VELOCITY_SPREAD = 0.5  # as a share of that of the places
_CHECKED_FRAMES = 200
_NEAR = 0.25  # an eighth of the frame
_MOST_UNCOVERED = 0.25


class Mixture(nn.Module):
    """Each keypoint has a hue, and a deviation of place and of hue."""

    def __init__(self, count: int, channels: int) -> None:
        super().__init__()
        self.hues = nn.Parameter(torch.zeros(count, channels))
        self.log_deviations = nn.Parameter(torch.tensor([-1.5, -1.0]).repeat(count, 1))

    def forward(self, keypoints: Tensor, places: Tensor, hues: Tensor) -> Tensor:
        """The log density of each pixel, (batch, pixels)."""
        logs = self.log_deviations.maximum(self.log_deviations.new_tensor(_NARROWEST))
        gaps = (places[:, :, None] - keypoints[:, None], hues[:, :, None] - self.hues)
        of_each = -np.log(len(self.hues)) - sum(
            gap.square().sum(dim=3) / (2 * (2 * log).exp()) + gap.shape[3] * log
            for gap, log in zip(gaps, logs.T, strict=True)
        )
        return of_each.logsumexp(dim=2).logaddexp(of_each.new_tensor(_SPECK_LOG_DENSITY))


class Keypoints(Method):
    config_class = KeypointsConfig
    collapse_advice = "Check that something moves in the frames."
    picture_name = "keypoints"
    picture_title = "The keypoints of zc are pink, and those of zu are blue"
    encoder: KeypointEncoder

    def make_encoder(self) -> nn.Module:
        return KeypointEncoder(self.spaces, self.config.keypoints, self.config.colour_key == "on")

    def build(self) -> None:
        if self.has_own_encoder:
            raise ValueError("The method 'keypoints' has its own encoder. Leave yours out.")
        self.mixture = Mixture(self.config.keypoints, self.encoder.channels)
        self.register_load_state_dict_pre_hook(_take_split)

    def learning_rates(self) -> Rates:
        return [(self.encoder, self.config.encoder_lr), (self.mixture, _MIXTURE_LR)]

    def priors(self) -> list[str]:
        return [*super().priors(), "median frame", "compact bodies"]

    def fit_input_statistics(self, data: Transitions) -> None:
        self.encoder.fit_background(data.frames)
        foreground = self._foreground_of(data).movedim(1, 3)
        hues = normalize(foreground[foreground[..., -1] > 0][:, :-1], dim=1)
        if len(hues):
            rows = np.random.default_rng(0).integers(len(hues), size=self.config.keypoints)
            self.mixture.hues.data.copy_(hues[rows])

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        encoder = self.encoder
        frames = batch.images(batch.now, batch.after)[:, -encoder.channels :]
        now, after = encoder.foreground(frames).chunk(2)
        angles = batch.tensor(batch.rng.uniform(0, 2 * np.pi, len(now)))
        turns = torch.stack([angles.cos(), angles.sin(), -angles.sin(), angles.cos()], 1).view(
            -1, 2, 2
        )
        sources = (encoder.grid.flatten(1).T @ turns).unflatten(1, now.shape[2:])
        foreground = torch.cat([now, grid_sample(after, sources, "nearest", align_corners=False)])
        keypoints = encoder.locate(foreground)
        before, turned = keypoints.chunk(2)
        gaps = ((before - turned @ turns).square().sum(dim=2) + 1e-6).sqrt()
        return {
            "mixture": -self._log_likelihood(keypoints, foreground),
            "equivariance": self.config.equivariance_weight * gaps.mean(),
        }

    def after_encoder(self, data: Transitions) -> None:
        encoder = self.encoder
        encoder.is_controllable.fill_(True)
        self.resize()
        places = self.places(self.encode(data.frames)).view(len(data.frames), -1, 2).cpu().numpy()
        firsts = np.flatnonzero(data.frame_index[HORIZON:] - data.frame_index[:-HORIZON] == HORIZON)
        firsts = firsts[:: len(firsts) // _MOST_WINDOWS + 1]
        if len(firsts) < _FEWEST_WINDOWS:
            return
        windows = places[data.frame_index[firsts, None] + np.arange(HORIZON + 2)]
        inputs = data.spaces.to_inputs(data.actions)
        inputs = inputs if data.spaces.is_continuous else np.eye(data.spaces.actions)[inputs]
        found = controllable_keypoints(windows, inputs[firsts[:, None] + 1 + np.arange(HORIZON)])
        # With none, zc takes them all, and the diagnosis says that no action moves it.
        encoder.is_controllable.copy_(torch.from_numpy(found | ~found.any()))
        spread = np.sqrt(places.var(axis=0).mean())
        speed = np.abs(windows[:, 1] - windows[:, 0]).mean()  # a deviation would follow the jumps
        encoder.velocity_gain.fill_(float(_VELOCITY_SPREAD * spread / (speed + 1e-6)))
        self.resize()

    def places(self, zc: Any) -> Any:
        return zc[..., : 2 * int(self.encoder.is_controllable.sum())]

    @torch.no_grad()
    def problems(self, data: Transitions) -> list[str]:
        foreground = self._foreground_of(data)
        pixels = self.encoder.grid.flatten(1).T
        is_far = torch.cdist(self.encoder.locate(foreground), pixels[None]).amin(dim=1) > _NEAR
        mass = foreground[:, -1].flatten(1)
        uncovered = float((mass * is_far).sum() / mass.sum().clamp(min=1))
        if uncovered <= _MOST_UNCOVERED:
            return []
        return [
            f"{uncovered:.0%} of what moves lies far from every keypoint, as when the view moves, "
            "a video gets through the colour key, or there are many things. Use a fixed view, or "
            "more keypoints."
        ]

    @torch.no_grad()
    def draw(self, axes: Any, frame: np.ndarray) -> None:
        images = to_images(to_tensor(frame[None], self.device), self.spaces)
        places = (self.encoder.places(images)[0, 0].cpu().numpy() + 1) * self.encoder.side / 2 - 0.5
        axes.imshow(viewable(frame[None], self.spaces, self.spaces.stacked)[0], cmap="gray")
        colours = ["#ff28c8" if each else "#28a0ff" for each in self.encoder.is_controllable]
        axes.scatter(*places.T, c=colours, s=28, edgecolors="white", linewidths=0.8)
        axes.set(xticks=[], yticks=[])

    def _foreground_of(self, data: Transitions) -> Tensor:
        frames = data.frames[:: len(data.frames) // _CHECKED_FRAMES + 1]
        images = to_images(to_tensor(frames, self.device), self.spaces)
        return self.encoder.foreground(images[:, -self.encoder.channels :])

    def _log_likelihood(self, keypoints: Tensor, foreground: Tensor) -> Tensor:
        pixels = foreground.flatten(2).transpose(1, 2)
        chosen = torch.multinomial(pixels[..., -1] + 1e-9, _SAMPLED_PIXELS, replacement=True)
        sampled = pixels.take_along_dim(chosen[..., None], dim=1)
        places = self.encoder.grid.flatten(1).T[chosen]
        densities = self.mixture(keypoints, places, normalize(sampled[..., :-1], dim=2))
        return (densities * sampled[..., -1]).mean()


def _take_split(method: Keypoints, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """The split decides the sizes of the predictors whose weights are about to be loaded."""
    method.encoder.is_controllable.copy_(weights[f"{prefix}encoder.is_controllable"])
    method.resize()
