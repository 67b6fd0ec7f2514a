"""The settings that methods share. Those of each method lie beside it."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from ucf_agents.core.settings import Changes, Settings, learning_rate, setting, widths

AUTO = "auto"

ControllableHead = Literal["tracked", "evidence", "keypoint", "dense", "linear"]
UncontrollableHead = Literal["map", "tiles", "linear", "paper", "none"]


@dataclass(frozen=True, kw_only=True)
class LoopConfig(Settings):
    """The settings that the training loop reads."""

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
    held_out_share: float = setting(
        0.125,
        "The share of the data that is kept from training, for the diagnosis. Of a small dataset "
        "it is up to twice that. With 0, the diagnosis has to use the training data.",
        0,
        0.4,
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

    def true_name(self, name: str, has_own_encoder: bool = False) -> str:
        # Of a method that was asked for as `name`, with these settings.
        return name


@dataclass(frozen=True, kw_only=True)
class PredictorConfig(LoopConfig):
    predictor: Literal["gated", "tanh"] = setting(
        "gated", "The kind of Tc, the network that predicts zc: gated by zc, or the paper's."
    )
    controllable_widths: tuple[int, ...] = widths((128, 64), "Tc")
    residual: bool = setting(True, "Predict the change of the latent, not its next value.")


@dataclass(frozen=True, kw_only=True)
class KeyedConfig(PredictorConfig):
    keys_still_backgrounds: ClassVar[bool] = False

    colour_key: Literal["auto", "on", "off"] = setting(
        "auto",
        "Blank the pixels whose colours come and go between episodes, as a video's do. 'auto' does "
        "so if they are over a fifth of the frame, and most of them change at each step.",
    )


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(KeyedConfig):
    """The settings of our own encoder, which has a stem and a head for each part."""

    stem: Literal["convolutions", "foreground", "tiles", "paper"] = setting(
        "convolutions",
        "The encoder's first layers. 'foreground' subtracts the median frame before its "
        "convolutions, and 'tiles' assumes that the image is a grid.",
    )
    tile_size: int = setting(6, "The side of a tile in pixels, for the 'tiles' stem.", 1, 64)
    controllable_head: ControllableHead = setting(
        "dense",
        "How zc is read. 'evidence' learns the place where one step's change tells the action, "
        "'tracked' pools that evidence along the player's path, "
        "'keypoint' is a place that starts on what is rare, and the others are dense layers.",
    )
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
class MethodConfig(EncoderConfig):
    """The settings that every method has. The config of a new method inherits from this one.

    Make it a frozen, keyword-only dataclass. Its presets start from the encoder, the predictors and
    the learning rates that "ucf" has in the same env. Its class variable `presets` may map "fast"
    and "paper" to further changes.
    """

    starts_like_ucf: ClassVar[bool] = True
    has_zu: ClassVar[bool] = False
    """Whether the presets give the encoder the zu of "ucf" too, and not only its zc."""

    uncontrollable_head: UncontrollableHead = setting(
        "none",
        "How zu is read. 'map' and 'paper' shrink the image to a small map, 'tiles' gives one "
        "value for each tile inside the border, 'linear' is a dense layer, and 'none' gives no zu.",
    )
    uncontrollable_size: int = setting(
        36, "The number of values in zu. A map needs a square number; 'tiles' ignores it.", 1, 1024
    )
