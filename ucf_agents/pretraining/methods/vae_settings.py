"""The settings of the three autoencoders, apart so that help needs no torch."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from ucf_agents.core.settings import learning_rate, setting
from ucf_agents.pretraining.settings import (
    LoopConfig,
    MethodConfig,
    PredictorConfig,
)


@dataclass(frozen=True, kw_only=True)
class _Decodes(LoopConfig):
    updates: int = 3000
    batch_size: int = 64

    vae_network: Literal["dense", "paper", "split"] = setting(
        "dense",
        "Use small dense networks, or the paper's, which take only 64×64 images. 'split' gives the "
        "autoencoder the encoder that stem and the heads describe, as a comparison does.",
    )
    decoder_depth: int = setting(2, "The dense layers of 256 units in the paper's decoder.", 1, 8)
    noise_floor: bool = setting(
        False, "Bound the encoder's outputs from below, so that a VAE's noise stays above 0.17."
    )


@dataclass(frozen=True, kw_only=True)
class _Samples(_Decodes):
    kl_weight: float = setting(1.0, "The weight of the KL term at the start.")
    kl_decay: float = setting(0.995, "The factor on the KL term's weight at each update.", 0, 1)
    kl_floor: float = setting(0.003, "The lowest weight that the KL term falls to.")


@dataclass(frozen=True, kw_only=True)
class AutoencoderConfig(_Decodes, MethodConfig):
    starts_like_ucf: ClassVar[bool] = False

    updates: int = 3000
    batch_size: int = 64


@dataclass(frozen=True, kw_only=True)
class CCIVAEConfig(_Samples, PredictorConfig):
    pass


@dataclass(frozen=True, kw_only=True)
class ForwardVAEConfig(_Samples):
    dynamics_updates: int = 1000
    dynamics_lr: float = 1e-3
    encoder_lr: float = 2e-3
    kl_weight: float = 0.01

    controllable_lr: float = learning_rate(1.5e-3, "the action matrices")
    forward_from: Literal["mean", "sample"] = setting(
        "mean", "Apply the action's matrix to the latent's mean, or to its noisy sample."
    )
    blocks_start: Literal["identity", "ones"] = setting(
        "identity", "What each action's 2×2 block is before training."
    )
    stillness_weight: float = setting(
        2.0, "The forward loss's weight on the planes that an action leaves alone."
    )
    isotropy_weight: float = setting(
        2.0, "The weight of a pull on the latent towards unit covariance. Zero turns it off."
    )
    exact_rotations: bool = setting(False, "Learn an angle for each action, not a free 2×2 block.")
    action_groups: tuple[int, ...] = setting(
        (), "The plane that each action turns. If it is empty, actions pair up in order.", 0, 127
    )
    find_action_groups: bool = setting(False, "Find each action's plane from the data.")
