"""Every setting of pretraining and of the agent. The defaults suit an env we know nothing of."""

from dataclasses import dataclass
from typing import Any, Literal

from ucf_agents.config._schema import Settings, setting

Network = Literal["gated", "tanh"]

_UCF = ("ucf",)
_SPLIT = ("ucf", "multistep-inverse")
_VARIATIONAL = ("cci-vae", "forward-vae")
_DECODING = ("autoencoder", *_VARIATIONAL)
_FORWARD = ("forward-vae",)


def _rate(default: float, of: str, **notes: Any) -> Any:
    return setting(default, f"Adam's learning rate for {of}.", **notes)


def _widths(default: tuple[int, ...], of: str, **notes: Any) -> Any:
    return setting(default, f"Hidden layer widths of {of}.", 1, 4096, **notes)


@dataclass(frozen=True, kw_only=True)
class PretrainConfig(Settings):
    """A field that names `methods` has no effect on the others."""

    updates: int = setting(4000, "Updates of the encoder.")
    dynamics_updates: int = setting(2000, "Further updates of the predictors, encoder frozen.")
    batch_size: int = setting(32, "Transitions in an update of the encoder.", 2, 65_536)
    dynamics_batch_size: int = setting(256, "Transitions in a further update.", 1, 65_536)
    encoder_lr: float = _rate(1e-3, "the encoder and any decoder")
    controllable_lr: float = _rate(1e-3, "Tc, an inverse model or the action matrices")
    uncontrollable_lr: float = _rate(1e-3, "Tu", methods=_UCF)
    dynamics_lr: float = _rate(3e-3, "the further updates")
    decay_lr: bool = setting(True, "Let learning rates fall to zero over each phase.")
    controllable_size: int = setting(2, "Dimensions of zc; a VAE's whole latent.", 1, 256)
    predictor: Network = setting("gated", "Tc's kind: layers gated by zc, or the paper's.")
    controllable_widths: tuple[int, ...] = _widths((128, 64), "Tc")

    stem: Literal["convolutions", "tiles", "paper"] = setting(
        "convolutions", "The encoder's first layers. 'tiles' assumes a grid.", methods=_SPLIT
    )
    tile_size: int = setting(6, "Pixels to a tile's side, for that stem.", 1, 64, methods=_SPLIT)
    controllable_head: Literal["keypoint", "dense", "linear"] = setting(
        "keypoint", "How zc is read: a spatial soft-argmax, or dense layers.", methods=_SPLIT
    )
    uncontrollable_head: Literal["map", "tiles", "linear", "paper"] = setting(
        "map", "How zu is read: a pooled map, a value an inner tile, or flat.", methods=_UCF
    )
    uncontrollable_size: int = setting(
        36, "Dimensions of zu: a square for a map; unused by 'tiles'.", 1, 1024, methods=_UCF
    )
    uncontrollable_widths: tuple[int, ...] = _widths((128,), "Tu", methods=_UCF)
    control_loss: Literal["forward", "inverse"] = setting(
        "forward", "What shapes zc: Lc, or the inverse baseline Linv.", methods=_UCF
    )
    spread: Literal["h1+h2", "h1", "h2", "reconstruction"] = setting(
        "h1+h2", "What keeps the latent from collapsing.", methods=_UCF
    )
    contrast: float = setting(5.0, "Cd. Lower values spread the latent wider.", methods=_UCF)
    contrast_features: int = setting(15, "Values of zu that H1 sees a batch.", 1, methods=_UCF)
    detach_uncontrollable: bool = setting(True, "Keep Lc's gradient out of zu.", methods=_UCF)
    residual: bool = setting(True, "Predict the change of the latent.", methods=_UCF)
    adversarial_weight: float = setting(0.0, "Weight of Ladv; 0 is off.", methods=_UCF)
    adversary_lr: float = _rate(1e-3, "Tadv", methods=_UCF)
    action_hint_weight: float = setting(
        0.3, "Weight of a pull for zc's change to follow the action; 0 is off.", methods=_UCF
    )

    horizon: int = setting(
        5, "Most steps between the two frames.", 1, 1000, methods=("multistep-inverse",)
    )

    vae_network: Literal["dense", "paper"] = setting(
        "dense", "Small dense networks, or the paper's (64×64 only).", methods=_DECODING
    )
    kl_weight: float = setting(1.0, "The KL term's first weight.", methods=_VARIATIONAL)
    kl_decay: float = setting(0.995, "Its factor at each update.", 0, 1, methods=_VARIATIONAL)
    kl_floor: float = setting(0.0, "Its lowest weight.", methods=_VARIATIONAL)
    stillness_weight: float = setting(
        1.0, "The forward loss's weight on planes that an action leaves alone.", methods=_FORWARD
    )
    isotropy_weight: float = setting(
        0.0, "Weight of a pull to unit covariance; 0 is off.", methods=_FORWARD
    )
    exact_rotations: bool = setting(False, "Learn an angle, not a 2×2 block.", methods=_FORWARD)
    action_groups: tuple[int, ...] = setting(
        (), "Each action's plane; empty pairs them in order.", 0, 127, methods=_FORWARD
    )
    find_action_groups: bool = setting(False, "Find the planes from the data.", methods=_FORWARD)


@dataclass(frozen=True, kw_only=True)
class DDQNConfig(Settings):
    steps: int = setting(200_000, "Env steps that `learn` takes and the learning rates span.", 1)
    warmup_steps: int = setting(1000, "Transitions stored before the first update.", 1)
    steps_per_update: int = setting(16, "Env steps to each update in `learn`.", 1)
    batch_size: int = setting(128, "Transitions in an update.", 1, 65_536)
    replay_size: int = setting(200_000, "Transitions that the replay holds.", 1)
    updates_per_model_update: int = setting(1, "Updates of Q to each of the model.", 1)
    discount: float = setting(0.9, "γ.", 0, 1)
    target_rate: float = setting(0.05, "τ of the soft target update.", 0, 1)
    epsilon_floor: float = setting(0.1, "ε falls from 1 to this.", 0, 1)
    epsilon_half_life: float = setting(20_000, "Env steps in which ε halves.", 1)
    q_lr: float = _rate(2e-3, "Q")
    transition_lr: float = _rate(1e-3, "Tc and Tu")
    outcome_lr: float = _rate(2e-3, "the reward and discount predictors")
    decay_lr: bool = setting(True, "Let learning rates fall to a fiftieth over `steps`.")
    network: Network = setting("gated", "The kind of Q, reward and discount networks.")
    q_widths: tuple[int, ...] = _widths((128, 128), "Q")
    outcome_widths: tuple[int, ...] = _widths((64,), "the reward and discount predictors")
    imagined_targets: bool = setting(False, "Let the model give targets for untried actions.")
    moving_uncontrollable: bool = setting(True, "Roll zu forward by Tu; false holds it fixed.")
    end_to_end: bool = setting(False, "Train a copy of the encoder from the Q-loss.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warmup_steps > self.replay_size:
            raise ValueError(
                f"replay_size ({self.replay_size}) is below warmup_steps ({self.warmup_steps}), "
                "so learning would never start. Raise the one or lower the other."
            )
        if self.end_to_end and self.imagined_targets:
            raise ValueError("An end-to-end agent has no model. Set imagined_targets to false.")
