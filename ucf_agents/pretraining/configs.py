"""The settings of each pretraining method. They need no torch, so that help can show them at once.

A default never changes, because a stored model that lacks a setting takes the default. What we
recommend is in the presets.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

from ucf_agents.core.profiles import ByPreset
from ucf_agents.core.settings import Changes, Settings, learning_rate, setting, widths

ControllableHead = Literal["tracked", "evidence", "keypoint", "dense", "linear"]
UncontrollableHead = Literal["map", "tiles", "linear", "paper", "none"]

PAPER_WIDTHS = (32, 128, 128, 32)

_OF_CONTROLLABLE_HEAD = (
    "How zc is read. 'evidence' learns the place where one step's change tells the action, "
    "'tracked' pools that evidence along the player's path, "
    "'keypoint' is a place that starts on what is rare, and the others are dense layers."
)
_OF_UNCONTROLLABLE_HEAD = (
    "How zu is read. 'map' and 'paper' shrink the image to a small map, 'tiles' gives one "
    "value for each tile inside the border, 'linear' is a dense layer, and 'none' gives no zu."
)
_EPOCH = 15_000 // 128
_SPLIT_PAPER = {
    "updates": 50_000,
    "dynamics_updates": 0,
    "dynamics_batch_size": 32,
    "encoder_lr": 2e-5,
    "controllable_lr": 4e-5,
    "dynamics_lr": 4e-5,
    "decay_lr": False,
    "stem": "paper",
    "controllable_head": "dense",
    "predictor": "tanh",
    "controllable_widths": PAPER_WIDTHS,
}
_SPLIT_SHORT = {
    "updates": 6000,
    "dynamics_updates": 4000,
    "dynamics_batch_size": 128,
    "encoder_lr": 1e-4,
    "controllable_lr": 2e-4,
    "dynamics_lr": 1e-3,
    "decay_lr": True,
}
_VAE_PAPER = {
    "updates": 11 * _EPOCH,
    "batch_size": 128,
    "vae_network": "paper",
    "decoder_depth": 1,
    "noise_floor": True,
    "decay_lr": False,
    "dynamics_lr": 1e-3,
}
_VAE_FAST = {"updates": 3000, "batch_size": 64}


@dataclass(frozen=True, kw_only=True)
class LoopConfig(Settings):
    """The settings that the training loop reads."""

    with_own_encoder: ClassVar[ByPreset] = {}
    in_unknown_envs: ClassVar[ByPreset] = {}
    for_agent: ClassVar[Changes] = {}
    """The changes to the agent's preset that suit this method's latent."""
    for_run: ClassVar[Changes] = {}
    """Other defaults for a run's transitions, num_envs, depth, episodes and curve_episodes."""
    frames_seen: ClassVar[int] = 1
    """How many successive frames the encoder needs. A run stacks them, unless its wrappers do."""

    updates: int = setting(4000, "The number of updates of the encoder.")
    dynamics_updates: int = setting(
        2000, "The number of further updates of the predictors, with the encoder frozen."
    )
    restarts: int = setting(
        0, "How often pretraining may start afresh when the diagnosis finds a problem.", 0, 10
    )
    batch_size: int = setting(32, "The transitions in an update of the encoder.", 2, 65_536)
    dynamics_batch_size: int = setting(256, "The transitions in a further update.", 1, 65_536)
    encoder_lr: float = learning_rate(1e-3, "the encoder and any decoder")
    dynamics_lr: float = learning_rate(3e-3, "the further updates")
    decay_lr: bool = setting(True, "Let the learning rates fall to zero over each phase.")
    decay_dynamics_lr: bool = setting(
        False, "Let the rate of the further updates fall to zero even without decay_lr."
    )
    controllable_size: int = setting(
        2, "The number of values in zc, which for a VAE is the whole latent.", 1, 256
    )


@dataclass(frozen=True, kw_only=True)
class _Predicts(LoopConfig):
    predictor: Literal["gated", "tanh"] = setting(
        "gated", "The kind of Tc, the network that predicts zc: gated by zc, or the paper's."
    )
    controllable_widths: tuple[int, ...] = widths((128, 64), "Tc")
    residual: bool = setting(True, "Predict the change of the latent, not its next value.")


@dataclass(frozen=True, kw_only=True)
class _Encodes(_Predicts):
    """The settings of our own encoder, which has a stem and a head for each part."""

    stem: Literal["convolutions", "foreground", "tiles", "paper"] = setting(
        "convolutions",
        "The encoder's first layers. 'foreground' subtracts the median frame before its "
        "convolutions, and 'tiles' assumes that the image is a grid.",
    )
    tile_size: int = setting(6, "The side of a tile in pixels, for the 'tiles' stem.", 1, 64)
    controllable_head: ControllableHead = setting("dense", _OF_CONTROLLABLE_HEAD)
    grey_levels: tuple[float, ...] = setting(
        (), "Rising grey levels that the 'paper' stem replaces by grey_inputs.", 0, 255
    )
    grey_inputs: tuple[float, ...] = setting(
        (), "The input for each of grey_levels. Without any, black is 0 and white is 1.", -100, 100
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        rises = list(self.grey_levels) == sorted(set(self.grey_levels))
        if (
            not rises
            or len(self.grey_levels) != len(self.grey_inputs)
            or len(self.grey_levels) == 1
        ):
            raise ValueError(
                "grey_levels must be two or more rising numbers, with one of grey_inputs for each. "
                f"They are {list(self.grey_levels)} and {list(self.grey_inputs)}."
            )


@dataclass(frozen=True, kw_only=True)
class MethodConfig(_Encodes):
    """The settings that every method has. The config of a new method inherits from this one.

    Make it a frozen, keyword-only dataclass. Its presets start from the encoder, the predictors and
    the learning rates that "ucf" has in the same env. Its class variable `presets` may map "fast"
    and "paper" to further changes.
    """

    has_zu: ClassVar[bool] = False
    """Whether the presets give the encoder the zu of "ucf" too, and not only its zc."""

    uncontrollable_head: UncontrollableHead = setting("none", _OF_UNCONTROLLABLE_HEAD)
    uncontrollable_size: int = setting(
        36, "The number of values in zu. A map needs a square number; 'tiles' ignores it.", 1, 1024
    )


@dataclass(frozen=True, kw_only=True)
class _LearnsMoves(Settings):
    controllable_lr: float = learning_rate(1e-3, "Tc, an inverse model or the action matrices")


@dataclass(frozen=True, kw_only=True)
class SplitConfig(_LearnsMoves, _Encodes):
    controllable_head: ControllableHead = setting("keypoint", _OF_CONTROLLABLE_HEAD)


@dataclass(frozen=True, kw_only=True)
class MultistepInverseConfig(SplitConfig):
    presets: ClassVar[ByPreset] = {"paper": _SPLIT_PAPER, "short": _SPLIT_SHORT}

    horizon: int = setting(5, "The most steps that may lie between the two frames.", 1, 1000)


@dataclass(frozen=True, kw_only=True)
class UCFConfig(SplitConfig, MethodConfig):
    presets: ClassVar[ByPreset] = {
        "fast": {
            "updates": 2000,
            "restarts": 2,
            "controllable_head": "evidence",
            "action_hint_weight": 0,
        },
        "paper": _SPLIT_PAPER
        | {
            "uncontrollable_lr": 1e-5,
            "uncontrollable_head": "paper",
            "uncontrollable_widths": PAPER_WIDTHS,
            "contrast": 13,
            "action_hint_weight": 0,
        },
        "short": _SPLIT_SHORT | {"uncontrollable_lr": 5e-5},
    }
    in_unknown_envs: ClassVar[ByPreset] = {
        "fast": {
            "updates": 1500,
            "encoder_lr": 3e-3,
            "stem": "foreground",
            "controllable_head": "tracked",
            "controllable_size": 4,
            "uncontrollable_size": 144,
            "control_loss": "inverse",
            "spread": "h1",
        }
    }
    # Another encoder has no head that weighs the evidence, so the losses tie zc to the actions.
    with_own_encoder: ClassVar[ByPreset] = {
        "fast": {"control_loss": "inverse", "action_hint_weight": 1}
    }

    controllable_head: ControllableHead = setting("keypoint", _OF_CONTROLLABLE_HEAD)
    uncontrollable_head: UncontrollableHead = setting("map", _OF_UNCONTROLLABLE_HEAD)
    uncontrollable_widths: tuple[int, ...] = widths((128,), "Tu, the network that predicts zu")
    uncontrollable_lr: float = learning_rate(1e-3, "Tu")
    control_loss: Literal["forward", "inverse"] = setting(
        "forward", "Shape zc by predicting its next value, or by predicting the action."
    )
    spread: Literal["h1+h2", "h1", "h2", "reconstruction"] = setting(
        "h1+h2",
        "What keeps the latent from collapsing. h1 pushes apart the frames of a batch, and h2 "
        "pushes apart the zc of frames from one episode.",
    )
    contrast: float = setting(5.0, "The paper's Cd. A lower value spreads the latent wider.")
    contrast_features: int = setting(15, "How many values of zu h1 looks at in each batch.", 1)
    h2_episodes: int = setting(
        0,
        "How many whole episodes h2 pairs up in each update. With 0 it pairs each step of the "
        "batch with one other frame of its episode.",
        0,
        64,
    )
    detach_uncontrollable: bool = setting(True, "Keep the gradient of zc's loss out of zu.")
    adversarial_weight: float = setting(
        0.0, "The weight of an adversary that tries to read zu from zc. Zero turns it off."
    )
    adversary_lr: float = learning_rate(1e-3, "the adversary")
    action_hint_weight: float = setting(
        0.3, "The weight of a pull on zc's change to follow the action. Zero turns it off."
    )


@dataclass(frozen=True, kw_only=True)
class _Decodes(Settings):
    vae_network: Literal["dense", "paper"] = setting(
        "dense", "Use small dense networks, or the paper's, which take only 64×64 images."
    )
    decoder_depth: int = setting(2, "The dense layers of 256 units in the paper's decoder.", 1, 8)
    noise_floor: bool = setting(
        False, "Bound the encoder's outputs from below, so that a VAE's noise stays above 0.17."
    )


@dataclass(frozen=True, kw_only=True)
class _Samples(_Decodes):
    kl_weight: float = setting(1.0, "The weight of the KL term at the start.")
    kl_decay: float = setting(0.995, "The factor on the KL term's weight at each update.", 0, 1)
    kl_floor: float = setting(0.0, "The lowest weight that the KL term falls to.")


@dataclass(frozen=True, kw_only=True)
class AutoencoderConfig(_Decodes, _Predicts):
    presets: ClassVar[ByPreset] = {"fast": _VAE_FAST, "paper": _VAE_PAPER | {"predictor": "tanh"}}


@dataclass(frozen=True, kw_only=True)
class CCIVAEConfig(_Samples, AutoencoderConfig):
    presets: ClassVar[ByPreset] = {
        **AutoencoderConfig.presets,
        "fast": _VAE_FAST | {"kl_floor": 0.003},
    }


@dataclass(frozen=True, kw_only=True)
class ForwardVAEConfig(_LearnsMoves, _Samples, LoopConfig):
    presets: ClassVar[ByPreset] = {
        "fast": _VAE_FAST
        | {
            "dynamics_updates": 1000,
            "dynamics_lr": 1e-3,
            "encoder_lr": 2e-3,
            "controllable_lr": 1.5e-3,
            "kl_weight": 0.01,
            "kl_floor": 0.003,
            "isotropy_weight": 2,
            "stillness_weight": 2,
        },
        "paper": _VAE_PAPER
        | {
            "updates": 35 * _EPOCH,
            "dynamics_updates": 0,
            "forward_from": "sample",
            "blocks_start": "ones",
        },
    }

    forward_from: Literal["mean", "sample"] = setting(
        "mean", "Apply the action's matrix to the latent's mean, or to its noisy sample."
    )
    blocks_start: Literal["identity", "ones"] = setting(
        "identity", "What each action's 2×2 block is before training."
    )
    stillness_weight: float = setting(
        1.0, "The forward loss's weight on the planes that an action leaves alone."
    )
    isotropy_weight: float = setting(
        0.0, "The weight of a pull on the latent towards unit covariance. Zero turns it off."
    )
    exact_rotations: bool = setting(False, "Learn an angle for each action, not a free 2×2 block.")
    action_groups: tuple[int, ...] = setting(
        (), "The plane that each action turns. If it is empty, actions pair up in order.", 0, 127
    )
    find_action_groups: bool = setting(False, "Find each action's plane from the data.")


@dataclass(frozen=True, kw_only=True)
class ThingsConfig(LoopConfig):
    presets: ClassVar[ByPreset] = {
        "fast": {"updates": 0, "dynamics_updates": 600, "controllable_widths": (64,)},
        "paper": {"updates": 0},
    }
    for_agent: ClassVar[Changes] = {
        "network": "things",
        "steps": 95_000,
        "replay_size": 100_000,
        "steps_per_update": 8,
        "batch_size": 192,
        "updates_per_model_update": 16,
        "q_widths": (128, 128),
        "dueling": True,
        "discount": 0.98,
        "return_steps": 3,
        "first_return_steps": 10,
        "action_gap": 0.6,
        "reward_signs": True,
        "ends_when_unseen": True,
        "q_lr": 2e-3,
        "q_matrix_lr": 0.05,
        "weight_decay": 0.05,
        "target_rate": 0.1,
        "epsilon_half_life": 4000,
        "epsilon_floor": 0.01,
        "longest_hold": 100,
    }
    for_run: ClassVar[Changes] = {
        "transitions": 5000,
        "num_envs": 8,
        "depth": 0,
        "episodes": 10,
        "curve_episodes": 2,
    }
    frames_seen: ClassVar[int] = 2

    slots: int = setting(12, "The most moving things, beside the player, that zu holds.", 1, 128)
    controllable_widths: tuple[int, ...] = widths((128, 64), "Tc")


@dataclass(frozen=True, kw_only=True)
class PretrainConfig(
    UCFConfig, MultistepInverseConfig, ForwardVAEConfig, CCIVAEConfig, ThingsConfig
):
    """The settings of all the built-in methods together. Each method takes its own from it.

    The defaults are not the presets. To change a preset, give `pretrain` a dict instead.
    """


BUILT_IN: dict[str, type[LoopConfig]] = {
    "ucf": UCFConfig,
    "multistep-inverse": MultistepInverseConfig,
    "autoencoder": AutoencoderConfig,
    "cci-vae": CCIVAEConfig,
    "forward-vae": ForwardVAEConfig,
    "things": ThingsConfig,
}
