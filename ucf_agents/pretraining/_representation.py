"""A pretrained encoder with its predictors: what every method returns."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ucf_agents import _storage
from ucf_agents._files import PathLike
from ucf_agents._torch import Device, generator, pick_device, repeatable, seeded_weights
from ucf_agents.config._training import PretrainConfig
from ucf_agents.data._spaces import Spaces
from ucf_agents.networks._dynamics import MatrixDynamics
from ucf_agents.networks._layers import to_frames
from ucf_agents.pretraining._registry import method_class

_PIXELS_AT_ONCE = 2**20


class Latent(NamedTuple):
    controllable: Tensor
    uncontrollable: Tensor


class Representation(torch.nn.Module):
    """Made by `pretrain` and `load_representation`."""

    def __init__(
        self, method: str, config: PretrainConfig, env_id: str | None, spaces: Spaces, seed: int = 0
    ) -> None:
        super().__init__()
        self.method, self.config, self.env_id = method, config, env_id
        self._spaces = spaces
        with seeded_weights(generator(seed, "representation")):
            self._model = method_class(method)(spaces, config)
        self._sizes = self._model.sizes
        self.requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return self._model.dynamics.scaler.centre.device

    def encode(self, observations: Any) -> Latent:
        """One observation or a batch, as the env gives them."""
        frames, single = self._spaces.as_batch(observations)
        latents = self._encode(frames)
        return self._split(latents[0] if single else latents)

    @torch.no_grad()
    def predict(self, latent: Latent, action: Any) -> Latent:
        """The latent expected after an action: one for the whole batch, or one for each row."""
        latents = self._joined(latent)
        rows, dynamics = torch.atleast_2d(latents), self._model.dynamics
        indices = self._spaces.action_indices(action.cpu() if torch.is_tensor(action) else action)
        actions = torch.as_tensor(indices, device=self.device).expand(len(rows))
        parts = [dynamics.next_controllable(rows, actions), dynamics.next_uncontrollable(rows)]
        return self._split(torch.cat(parts, dim=1).view_as(latents))

    @torch.no_grad()
    def decode(self, latent: Latent | Tensor) -> Tensor:
        """Images with the shape and range of the env's observations, as floats."""
        if self._model.decoder is None:
            raise ValueError(
                f"This {self.method!r} representation has no decoder. "
                "Pretrain 'autoencoder', 'cci-vae' or 'forward-vae'."
            )
        latents = self._joined(latent)
        frames = to_frames(self._model.decoder(torch.atleast_2d(latents)), self._spaces)
        return frames[0] if latents.dim() == 1 else frames

    def action_matrices(self) -> Tensor:
        """Forward-VAE's matrices, (actions, n, n)."""
        if not isinstance(self._model.dynamics, MatrixDynamics):
            raise ValueError(f"Only 'forward-vae' has action matrices, not {self.method!r}.")
        return self._model.dynamics.matrices()

    def save(self, folder: PathLike) -> None:
        _storage.save(folder, "representation", self._tree())

    def _forward(self, frames: Tensor) -> Tensor:
        """zc and zu side by side, as the rest of the package passes latents around."""
        return torch.cat(self._model.encoder(frames), dim=1)

    def _tensor(self, frames: np.ndarray) -> Tensor:
        dtype = np.uint8 if frames.dtype == np.uint8 else np.float32
        return torch.from_numpy(np.require(frames, dtype, ["C", "W"])).to(self.device)

    @torch.no_grad()
    def _encode(self, frames: np.ndarray) -> Tensor:
        chunk = max(_PIXELS_AT_ONCE // math.prod(self._spaces.shape), 1)
        latents = torch.empty(len(frames), self._sizes.latent, device=self.device)
        with repeatable():
            for first in range(0, len(frames), chunk):
                rows = slice(first, first + chunk)
                latents[rows] = self._forward(self._tensor(frames[rows]))
        return latents

    def _standardised(self, latents: Tensor) -> Tensor:
        return self._model.dynamics.scaler(latents)

    def _split(self, latents: Tensor) -> Latent:
        size = self._sizes.controllable
        return Latent(latents[..., :size], latents[..., size:])

    def _joined(self, latent: Latent | Tensor) -> Tensor:
        whole = torch.cat(latent, dim=-1) if isinstance(latent, tuple) else torch.as_tensor(latent)
        if whole.dim() not in (1, 2) or whole.shape[-1] != self._sizes.latent:
            raise ValueError(
                f"Expected a latent of {self._sizes.latent} values, or a batch of them, "
                f"not shape {tuple(whole.shape)}."
            )
        return whole.to(self.device, torch.float32)

    def _tree(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "env_id": self.env_id,
            "config": dataclasses.asdict(self.config),
            "spaces": dataclasses.asdict(self._spaces),
            "weights": self._model.state_dict(),
        }

    @classmethod
    def _from_tree(cls, tree: dict[str, Any]) -> Self:
        config, spaces = PretrainConfig()._with(tree["config"]), Spaces(**tree["spaces"])
        representation = cls(tree["method"], config, tree["env_id"], spaces)
        representation._model.load_state_dict(tree["weights"])
        return representation


def load_representation(source: PathLike, device: Device = "auto") -> Representation:
    """Read a saved representation, the one inside a saved agent, or a bundled one by name."""
    folder, device = _storage.locate(source), pick_device(device)
    in_agent = _storage.exists(folder, "agent") and not _storage.exists(folder, "representation")
    kind = "agent" if in_agent else "representation"
    tree = _storage.load(folder, kind)
    with _storage.reading(folder, kind):
        return Representation._from_tree(tree["representation"] if in_agent else tree).to(device)
