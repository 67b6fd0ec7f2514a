"""A pretrained encoder with its predictors: what every method returns."""

import copy
import dataclasses
import warnings
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from ucf_agents.core.compute import Device, generator, pick_device, seeded
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.latent import Latent, Sizes, split
from ucf_agents.core.profiles import CONTINUOUS
from ucf_agents.core.progress import records_of
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.env_config import KnowsEnv, bare_env_config, stored_env_config
from ucf_agents.data.transitions import Transitions, require_data
from ucf_agents.networks import colour_key
from ucf_agents.networks.dynamics import MatrixDynamics
from ucf_agents.networks.layers import to_frames, to_tensor
from ucf_agents.pretraining.decoding import FittedDecoder, fitted_decoder
from ucf_agents.pretraining.diagnosis import examine
from ucf_agents.pretraining.loop import Pretrainer, fit_statistics
from ucf_agents.pretraining.method import Method, method_class
from ucf_agents.pretraining.presets import method_config, method_for
from ucf_agents.pretraining.settings import AUTO, LoopConfig
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_agents.storage.migrations import rename_first_weights
from ucf_envs.checks import integer

_VIDEO_COVERS = (0.2, 0.999)  # past the second share, nothing would be left to see
_VIDEO_MOVES_ABOVE = 0.5


class Representation(KnowsEnv, nn.Module):
    """An encoder with the predictors of its latent. It comes frozen and in evaluation mode.

    Get one from `pretrain`, `load_representation` or `Representation.from_encoder`.
    """

    method: str
    """The name of the method that trained it."""
    config: Any
    """The settings that it was trained with."""
    spaces: Spaces
    """The shape of that env's observations, and its actions."""
    diagnosis: Diagnosis | None
    """The verdict at the end of pretraining, or None if there was none."""
    model: Method
    """The method's networks."""

    def __init__(
        self,
        method: str,
        config: LoopConfig,
        env_id: str | None,
        spaces: Spaces,
        seed: int = 0,
        *,
        env_options: Changes | None = None,
        encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        kind = method_class(method)
        config = kind.config_class().changed(dataclasses.asdict(config))
        self.method = config.true_name(method, encoder is not None)
        self.config = config
        self.spaces = spaces
        self.env_config = bare_env_config(env_id, env_options)
        self.diagnosis = None
        own = copy.deepcopy(encoder).cpu() if isinstance(encoder, nn.Module) else encoder
        with seeded(generator(seed, "representation")):
            self.model = kind(spaces, config, own)
        self.fitted_decoder: FittedDecoder | None = None
        self.register_load_state_dict_pre_hook(rename_first_weights)
        self.eval()

    @classmethod
    def from_encoder(
        cls,
        encoder: nn.Module,
        data: Transitions,
        seed: int = 0,
        *,
        config: Changes | None = None,
        device: Device = "auto",
    ) -> "Representation":
        """Use a copy of an encoder as it is, and fit only the scaling and the predictors to `data`.

        The encoder takes images of shape (batch, channels, height, width) in 0..1, and returns a
        pair (zc, zu), each (batch, n). `config` may change settings such as `dynamics_updates`.
        """
        changes = {"dynamics_updates": 2000, **(config or {}), "updates": 0}
        method, settings = config_for(data, AUTO, "fast", changes, has_own_encoder=True)
        representation = untrained(data, method, settings, seed, device, encoder)
        representation.fit_predictors(data, settings.dynamics_updates, seed)
        return representation

    def __repr__(self) -> str:
        sizes = f"zc of {self.sizes.controllable} values, zu of {self.sizes.uncontrollable}"
        return f"<Representation by {self.method!r}: {sizes}{self.env_text()}>"

    def untrained_twin(self, seed: int) -> "Representation":
        # The control for this one's measures. Statistics of the frames are no learning.
        own = _reinitialised(self.encoder, seed) if self.model.has_own_encoder else None
        twin = Representation(self.method, self.config, None, self.spaces, seed, encoder=own)
        twin.env_config = self.env_config
        weights = self.encoder.state_dict()
        statistics = {
            name: weights[name] for name, _ in self.encoder.named_buffers() if name in weights
        }
        twin.encoder.load_state_dict(statistics, strict=False)
        twin.model.resize()
        return twin.to(self.device)

    @property
    def sizes(self) -> Sizes:
        """The sizes of zc and zu."""
        return self.model.sizes

    @property
    def encoder(self) -> nn.Module:
        """The module from images in 0..1, with their channels first, to (zc, zu)."""
        return self.model.encoder

    @property
    def device(self) -> torch.device:
        """The device that the weights are on."""
        return self.model.device

    def forward(self, observations: Any) -> Latent:
        """Encode one observation or a batch, as the env gives them, and keep the gradients.

        They reach a float tensor that is passed in, and after `requires_grad_(True)` the weights.
        """
        frames, single = self.spaces.as_batch(observations, keep_tensor=True)
        latents = self.model(to_tensor(frames, self.device))
        return split(latents[0] if single else latents, self.sizes.controllable)

    def encode(self, observations: Any) -> Latent:
        """Encode one observation or a batch of any size, without gradients or dropout."""
        frames, single = self.spaces.as_batch(observations)
        latents = self.model.encode(frames)
        return split(latents[0] if single else latents, self.sizes.controllable)

    @torch.no_grad()
    def predict(self, latent: Latent, action: Any) -> Latent:
        """Return the latent expected after an action. Give one action, or one for each row."""
        latents = self._joined(latent)
        rows = torch.atleast_2d(latents)
        dynamics = self.model.dynamics
        inputs = torch.as_tensor(self.spaces.to_inputs(action), device=self.device)
        actions = inputs.expand(len(rows), *self.spaces.action_shape)
        parts = [dynamics.next_controllable(rows, actions), dynamics.next_uncontrollable(rows)]
        return split(torch.cat(parts, dim=1).view_as(latents), self.sizes.controllable)

    @property
    def can_decode(self) -> bool:
        """Whether it has a decoder, from its method or from `fit_decoder`."""
        return self.fitted_decoder is not None or self.model.decoder is not None

    def fit_decoder(self, data: Transitions, updates: int = 2500, seed: int = 0) -> None:
        """Learn to draw the frames of `data` from their latents. The encoder stays as it is.

        `decode` then uses this decoder, and `save` stores it.
        """
        require_data(data)
        data.require_fit(self.spaces)
        updates = integer("updates", updates, 1, 2**40)
        self.fitted_decoder = fitted_decoder(self.model, data, updates, seed)

    @torch.no_grad()
    def decode(self, latent: Latent | Tensor) -> Tensor:
        """Return float images with the shape and range of the env's. It needs a decoder."""
        decoder = self.fitted_decoder or self.model.decoder
        if decoder is None:
            raise ValueError(
                f"This {self.method!r} representation has no decoder. Call fit_decoder(data)."
            )
        latents = self._joined(latent)
        frames = to_frames(decoder(torch.atleast_2d(latents)), self.spaces)
        return frames[0] if latents.dim() == 1 else frames

    def action_matrices(self) -> Tensor:
        """Return Forward-VAE's matrix for each action, as (actions, n, n)."""
        if not isinstance(self.model.dynamics, MatrixDynamics):
            raise ValueError(f"Only 'forward-vae' has action matrices, not {self.method!r}.")
        return self.model.dynamics.matrices()

    def fit_predictors(self, data: Transitions, updates: int = 2000, seed: int = 0) -> None:
        """Fit the scaling and the predictors again, as is needed after the encoder has changed."""
        data.require_fit(self.spaces)
        schedule = self.model.config.changed({"updates": 0, "dynamics_updates": updates})
        self.requires_grad_(False).model.dynamics.requires_grad_(True)
        trainer = Pretrainer(self, data, seed, schedule)
        list(records_of(trainer))
        trainer.finish()

    def save(self, folder: PathLike) -> None:
        """Store the representation in a folder, for `load_representation`."""
        trees.save_model(folder, "representation", self.to_tree())

    def to_tree(self) -> dict[str, Any]:
        return {
            "method": self.method,
            **self.env_tree(),
            "own_encoder": type(self.encoder).__name__ if self.model.has_own_encoder else None,
            "diagnosis": self.diagnosis and dataclasses.asdict(self.diagnosis),
            "priors": self.model.priors(),
            "config": dataclasses.asdict(self.model.config),
            "spaces": dataclasses.asdict(self.spaces),
            "weights": self.model.state_dict(),
            "decoder": self.fitted_decoder and self.fitted_decoder.state_dict(),
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], encoder: nn.Module | None) -> Self:
        if (own := tree.get("own_encoder")) and encoder is None:
            raise ValueError(
                f"its encoder is a {own}, and only the weights are stored. Load it in Python, "
                f"and pass encoder={own}(...)."
            )
        if encoder is not None and not own:
            raise ValueError("it has the method's own encoder. Leave out the encoder argument.")
        if own and own != type(encoder).__name__:
            warnings.warn(
                f"The stored encoder was a {own}, not a {type(encoder).__name__}. The same weights "
                f"may give other latents in another class, so pass encoder={own}(...).",
                stacklevel=3,
            )
        method = tree["method"]
        config = method_class(method).config_class().changed(tree["config"])
        spaces = Spaces(**tree["spaces"]).require_images()
        loaded = cls(method, config, None, spaces, encoder=encoder)
        loaded.env_config = stored_env_config(tree)
        loaded.model.load_state_dict(tree["weights"])
        if weights := tree.get("decoder"):
            loaded.fitted_decoder = FittedDecoder(loaded.model)
            loaded.fitted_decoder.load_state_dict(weights)
        if found := tree.get("diagnosis"):
            loaded.diagnosis = Diagnosis.from_tree(found, "The latent")
        return loaded.requires_grad_(False).eval()

    def _joined(self, latent: Latent | Tensor) -> Tensor:
        whole = torch.cat(latent, dim=-1) if isinstance(latent, tuple) else torch.as_tensor(latent)
        if whole.dim() not in (1, 2) or whole.shape[-1] != self.sizes.latent:
            raise ValueError(
                f"Expected a latent of {self.sizes.latent} values, or a batch of them, "
                f"not shape {tuple(whole.shape)}."
            )
        return whole.to(self.device, torch.float32)


def _reinitialised(encoder: nn.Module, seed: int) -> nn.Module:
    fresh = copy.deepcopy(encoder).cpu()
    with seeded(generator(seed, "representation")):
        for layer in fresh.modules():
            getattr(layer, "reset_parameters", lambda: None)()
    return fresh


def load_representation(
    source: PathLike,
    device: Device = "auto",
    *,
    encoder: nn.Module | None = None,
    trust_code: bool = False,
) -> Representation:
    """Read a saved representation, the one inside a saved agent, or a bundled one by name.

    If it was made with an encoder of your own, pass a new module of the same class as `encoder`.
    A copy of that module gets the stored weights. Code that came with the folder runs only with
    `trust_code`.
    """
    folder = trees.locate(source, trust_code)
    device = pick_device(device)
    kind = kind_in_use(folder)
    tree = trees.load(folder, kind)
    with trees.reading(folder, kind):
        tree = tree["representation"] if kind == "agent" else tree
        return Representation.from_tree(tree, encoder).to(device)


def kind_in_use(folder: Path, kinds: tuple[str, ...] = ("representation", "agent")) -> str:
    """The first of these two kinds, unless the other is there and has a newer encoder."""
    first, second = kinds
    if not trees.exists(folder, second):
        return first
    if not trees.exists(folder, first):
        return second
    if trees.newest(folder, kinds) == first:
        return first
    alone = trees.load(folder, "representation")["weights"]
    in_agent = trees.load(folder, "agent")["representation"]["weights"]
    names = [name for name in alone | in_agent if name.startswith("encoder.")]
    if all(
        name in alone and name in in_agent and alone[name].equal(in_agent[name]) for name in names
    ):
        return first
    warnings.warn(f"{folder} holds two encoders. That of its newer {second} is used.", stacklevel=3)
    return second


def diagnose(representation: Representation, data: Transitions) -> Diagnosis:
    """Check a latent from pixels and actions alone, on up to 4,000 steps of random play.

    It asks whether zc follows the agent, and whether it is folded, or mixed with the scene or with
    something exogenous; whether zu has lost walls or holds the agent; and whether the predictor Tc
    is of any use. Give it data that the latent was not trained on.
    """
    require_data(data)
    data.require_fit(representation.spaces)
    return examine(representation.model, data, first_step=0)[0]


def config_for(
    data: Transitions, method: str, preset: str, given: Any, has_own_encoder: bool = False
) -> tuple[str, Any]:
    require_data(data)
    place = CONTINUOUS if data.spaces.is_continuous else data.env_id
    method = method_for(method, preset, place, has_own_encoder)
    kind = method_class(method).config_class
    return method, method_config(kind, method, preset, place, given, has_own_encoder)


def untrained(
    data: Transitions,
    method: str,
    config: LoopConfig,
    seed: int,
    device: Device,
    encoder: nn.Module | None = None,
) -> Representation:
    """A representation that is ready to be trained on `data`."""
    config = method_class(method).settle(config, data)
    if getattr(config, "colour_key", None) == AUTO:
        is_wanted = encoder is None and _shows_a_video(data, config)
        config = config.changed({"colour_key": "on" if is_wanted else "off"})
    spaces = data.spaces.scaled_to(data.frames)
    representation = Representation(method, config, None, spaces, seed, encoder=encoder)
    representation.env_config = data.env_config
    fit_statistics(representation.model, data)
    return representation.to(pick_device(device))


def _shows_a_video(data: Transitions, config: Any) -> bool:
    if not colour_key.can_key(data):
        return False
    _, blanked, moving = colour_key.survey(data)
    is_backdrop = moving > _VIDEO_MOVES_ABOVE or config.keys_still_backgrounds
    return _VIDEO_COVERS[0] < blanked < _VIDEO_COVERS[1] and is_backdrop
