"""What a pretraining method defines, and the methods by name."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.compute import evaluating, generator, repeatable, seeded
from ucf_agents.core.latent import Sizes
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import Track, track_of
from ucf_agents.networks.colour_key import ColourKey
from ucf_agents.networks.dynamics import Dynamics, NetworkDynamics
from ucf_agents.networks.encoders import SplitEncoder
from ucf_agents.networks.layers import to_images, to_tensor
from ucf_agents.networks.predictors import predictor
from ucf_agents.networks.scaler import Scaler
from ucf_agents.networks.stems import ForegroundStem, GreyMap, TileStem
from ucf_agents.pretraining.batches import Batch
from ucf_agents.pretraining.settings import AUTO, LoopConfig, MethodConfig
from ucf_agents.storage.trust import NotRegisteredError, without_module
from ucf_envs.checks import unknown

Rates = list[tuple[nn.Module | None, float]]

_PIXELS_AT_ONCE = 2**20
# Users have their own versions of these, which take the place of ours.
_COMMON_NAMES = ("acro", "ac-state", "contrastive", "keypoints")


class Method(nn.Module):
    """A way of learning an encoder. Subclass it, and give the class to `register_method`.

    A subclass must define `losses`. It makes any networks of its own in `build`. The loop first
    minimises the losses, then freezes the encoder and fits `dynamics`, which predicts the latent.
    """

    config_class: ClassVar[type[LoopConfig]] = MethodConfig
    """The dataclass of this method's settings, a subclass of `MethodConfig`."""
    collapse_advice: ClassVar[str] = "Try another encoder_lr, or more updates."
    """What the warning suggests if the latent collapses."""

    networks: ClassVar[Mapping[str, Callable[..., nn.Module]]] = {}
    """Networks for the agent's setting `network`, by name.

    Each is made from the `Sizes`, the hidden widths and a number of outputs. It turns latents into
    (batch, actions, outputs), or into (batch, outputs) if it is also given their actions.
    """
    picture_name: ClassVar[str] = "attention"
    """The name of the figure in which a run shows what the method sees."""
    picture_title: ClassVar[str] = "zc comes from the pink pixels"
    """That figure's title."""

    config: Any
    """The settings, as an instance of `config_class`."""
    spaces: Spaces
    """The shape of the env's observations, and its actions."""
    encoder: nn.Module
    """The module from images, (batch, channels, height, width) in 0..1, to (zc, zu)."""
    sizes: Sizes
    """The sizes of the encoder's outputs."""
    dynamics: Dynamics
    decoder: nn.Module | None
    finds_agent = False  # whether zc is a place in the image, which the losses keep on the track
    can_follow_track = False
    hides_agent_from_zu = False
    track_stride: int | None = None  # the side of the track's cells, if the encoder has its own

    def __init__(self, spaces: Spaces, config: Any, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.spaces = spaces
        self.config = config
        self.has_own_encoder = encoder is not None
        self.encoder = self.make_encoder() if encoder is None else encoder
        self.sizes = _sizes_of(self.encoder, spaces)
        self.decoder = None
        self.build()
        if not hasattr(self, "dynamics"):
            self.dynamics = self._make_dynamics()

    @classmethod
    def settle(cls, config: Any, data: Transitions) -> Any:
        """Return the config with any settings filled in that depend on the data."""
        return config

    def make_encoder(self) -> nn.Module:
        """Return the encoder to use when the user gives none. By default the settings choose it."""
        config = self.config
        controllable = (config.controllable_head, config.controllable_size)
        kind_of_zu = getattr(config, "uncontrollable_head", "none")
        uncontrollable = None if kind_of_zu == "none" else (kind_of_zu, config.uncontrollable_size)
        greys = GreyMap(config.grey_levels, config.grey_inputs)
        stem = (config.stem, config.tile_size)
        return SplitEncoder(
            self.spaces, *stem, controllable, uncontrollable, greys, config.colour_key == "on"
        )

    def build(self) -> None:
        """Make the method's other networks, as attributes. The encoder and `sizes` exist by now."""

    def losses(self, batch: Batch, update: int) -> dict[str, Tensor]:
        """Return named scalar losses, already weighted. The loop minimises their sum."""
        raise NotImplementedError

    def learning_rates(self) -> Rates:
        """Return each module that the losses train, with its rate. The default is encoder_lr."""
        return [(self, self.config.encoder_lr)]

    def fit_input_statistics(self, data: Transitions) -> None:
        """Learn from the data as a whole, before any update. By default, find the background."""
        if not self.has_own_encoder and isinstance(self.encoder, SplitEncoder):
            self.encoder.fit_background(data.frames)

    def after_encoder(self, data: Transitions) -> None:
        """Learn from the data as a whole, once the encoder has had its last update."""

    def priors(self) -> list[str]:
        """Return a few words for each thing that it assumes of the frames, for comparisons."""
        stem = type(getattr(self.encoder, "stem", None))
        of_stems = {TileStem: ["tile grid"], ForegroundStem: ["median frame"]}
        return ["colour key"] * bool(self.key) + of_stems.get(stem, [])

    @property
    def key(self) -> ColourKey | None:
        key = getattr(self.encoder, "key", None)
        return key if isinstance(key, ColourKey) else None

    def as_seen(self, data: Transitions) -> Transitions:
        # Losses, the track and the checks all get the frames that the colour key leaves.
        return self.key.keyed(data) if self.key else data

    def places(self, zc: Any) -> Any:
        # The values of zc without any velocities, of a tensor or an array.
        return zc

    def resize(self) -> None:
        # For an encoder that has moved values between zc and zu. The predictors start afresh.
        device = self.device
        sizes = _sizes_of(self.encoder, self.spaces, device)
        if sizes != self.sizes:
            self.sizes = sizes
            with seeded(generator(0, "resize")):
                self.dynamics = self._make_dynamics().to(device)

    def learn_from_play(self, before: np.ndarray, after: np.ndarray) -> None:
        """Let the encoder learn from an agent's steps, if its setting `keeps_seeing` is true.

        These are batches of observations. The replay holds latents, so frames like those of
        pretraining must keep theirs.
        """

    def problems(self, data: Transitions) -> list[str]:
        """Return a sentence for each problem that checks of your own find, for the diagnosis."""
        return []

    def draw(self, axes: Any, frame: np.ndarray) -> None:
        """Draw what the method sees in an observation, on matplotlib's axes.

        Runs, reports and `ucf watch` use it. Without it, they tint the pixels that zc comes from.
        """
        raise NotImplementedError

    @property
    def has_picture(self) -> bool:
        return type(self).draw is not Method.draw

    def attention(self, images: Tensor) -> np.ndarray | None:
        # How much each pixel counts for zc, (batch, height, width), where gradients cannot tell.
        return None

    def predictor(
        self, kind: str, scaler: Scaler, widths: Sequence[int], outputs: int, is_q: bool = False
    ) -> nn.Module:
        if kind in self.networks:
            return self.networks[kind](self.sizes, widths, outputs)
        if kind not in ("gated", "tanh"):
            known = ["gated", "tanh", *self.networks]
            raise ValueError(
                f"This latent has no network {kind!r}. Choose from: {', '.join(known)}."
            )
        return predictor(kind, scaler, widths, outputs, is_q)

    def track(self, data: Transitions) -> Track:
        # Where the actions show the agent to be. The diagnosis holds zc against that.
        return track_of(data, self.track_stride)

    def follows_scroll(self) -> bool:
        """Whether zc holds the move of a view that follows the agent."""
        return False

    def sees_agent(self, latents: Tensor) -> Tensor:
        # Whether each latent claims to hold the agent's place.
        return latents.new_ones(len(latents), dtype=torch.bool)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat(tuple(self.encoder(to_images(frames, self.spaces))), dim=1)

    @property
    def device(self) -> torch.device:
        return self.dynamics.scaler.centre.device

    @torch.no_grad()
    def encode(self, frames: np.ndarray) -> Tensor:
        chunk = max(_PIXELS_AT_ONCE // math.prod(self.spaces.shape), 1)
        latents = torch.empty(len(frames), self.sizes.latent, device=self.device)
        with repeatable(), evaluating(self):
            for first in range(0, len(frames), chunk):
                rows = slice(first, first + chunk)
                latents[rows] = self(to_tensor(frames[rows], self.device))
        return latents

    def _make_dynamics(self, **of_uncontrollable: Any) -> Dynamics:
        config = self.config
        kind = config.predictor
        widths = config.controllable_widths
        return NetworkDynamics(self.sizes, kind, widths, config.residual, **of_uncontrollable)


_METHODS: dict[str, type[Method]] = {}


def register_method(name: str, method: type[Method]) -> None:
    """Make a `Method` subclass available by name to `pretrain`, to runs and to the loaders."""
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise ValueError(f"register_method takes a subclass of ucf_agents.Method, not {method!r}.")
    if method.losses is Method.losses:
        raise ValueError(f"{method.__name__} has nothing to minimise. Define its losses method.")
    if not issubclass(method.config_class, LoopConfig):
        raise ValueError(f"The config_class of {method.__name__} must inherit from MethodConfig.")
    if name == AUTO:
        raise ValueError(f"{AUTO!r} stands for the method that suits the data. Rename yours.")
    before = _METHODS.get(name, method)
    is_ours = before.__module__.startswith("ucf_agents.") and name not in _COMMON_NAMES
    if before is not method and is_ours:
        raise ValueError(f"{name!r} is a built-in method, and stored models need it. Rename yours.")
    _METHODS[name] = method


def method_class(name: str) -> type[Method]:
    if (bare := without_module(name)) not in _METHODS:
        hint = "A method of your own needs register_method first."
        raise NotRegisteredError(f"{unknown('method', bare, _METHODS)} {hint}")
    return _METHODS[bare]


@torch.no_grad()
def _sizes_of(encoder: nn.Module, spaces: Spaces, device: torch.device | None = None) -> Sizes:
    height, width, channels = spaces.image
    images = torch.zeros(2, channels, height, width, device=device)
    wanted = (
        f"The encoder must be a torch module that takes images of shape (batch, {channels}, "
        f"{height}, {width}) and returns a pair (zc, zu), each of shape (batch, n)."
    )
    try:
        with evaluating(encoder):
            outputs = encoder(images)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise ValueError(f"{wanted} Calling it raised: {error}") from error
    parts = outputs if isinstance(outputs, tuple | list) else [outputs]
    shapes = [tuple(getattr(part, "shape", ())) for part in parts]
    if [shape[:-1] for shape in shapes] != [(2,), (2,)] or not shapes[0][1]:
        raise ValueError(f"{wanted} For 2 images it gave shapes {shapes}. Only zu may be empty.")
    shape = getattr(encoder, "uncontrollable_shape", shapes[1][1:])
    margin = getattr(encoder, "map_margin", None)
    return Sizes(shapes[0][1], shape, spaces.actions, margin, spaces.is_continuous)
