"""The settings of "ucf" and of its baselines, apart so that help needs no torch."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ucf_agents.core.settings import learning_rate, setting, widths
from ucf_agents.pretraining.settings import (
    ControllableHead,
    EncoderConfig,
    MethodConfig,
    UncontrollableHead,
)

UCF_FAMILY = ("ucf", "tracked-inverse", "ucf-ablation", "given-encoder")
"""They share their code, and the settings decide which of these names a result gets."""


def _horizon() -> Any:
    return setting(5, "The most steps that may lie between the two frames.", 1, 1000)


@dataclass(frozen=True, kw_only=True)
class UCFConfig(MethodConfig):
    updates: int = 2000
    restarts: int = 2
    controllable_head: ControllableHead = "evidence"
    uncontrollable_head: UncontrollableHead = "map"

    controllable_lr: float = learning_rate(1e-3, "Tc, an inverse model or the action matrices")
    uncontrollable_widths: tuple[int, ...] = widths((128,), "Tu, the network that predicts zu")
    uncontrollable_lr: float = learning_rate(1e-3, "Tu")
    control_loss: Literal["forward", "inverse"] = setting(
        "forward", "Shape zc by predicting its next value, or the action, which is no longer 'ucf'."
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
    adversary_moves_zu: bool = setting(
        False, "Let the adversary's reversed gradient reach the head of our encoder's zu too."
    )
    action_hint_weight: float = setting(
        0.0, "The weight of a pull on zc's change to follow the action. Zero turns it off."
    )

    def true_name(self, name: str, has_own_encoder: bool = False) -> str:
        if name not in UCF_FAMILY:
            return name
        has_all_terms = self.control_loss == "forward" and self.spread != "reconstruction"
        if has_own_encoder:
            return "ucf" if has_all_terms and self.updates else "given-encoder"
        if has_all_terms:
            return "ucf"
        is_ours = (self.control_loss, self.controllable_head) == ("inverse", "tracked")
        return "tracked-inverse" if is_ours else "ucf-ablation"


@dataclass(frozen=True, kw_only=True)
class MultistepInverseConfig(EncoderConfig):
    # As a rival to the track, it gets the place in the image that follows none.
    controllable_head: ControllableHead = "keypoint"

    controllable_lr: float = learning_rate(1e-3, "the inverse model")
    horizon: int = _horizon()


@dataclass(frozen=True, kw_only=True)
class ACROConfig(MethodConfig):
    has_zu: ClassVar[bool] = True

    horizon: int = _horizon()


@dataclass(frozen=True, kw_only=True)
class ACStateConfig(ACROConfig):
    codes: int = setting(64, "The size of AC-State's codebook.", 2, 4096)
    bottleneck_weight: float = setting(
        1e-3, "The weight of the KL term of its Gaussian bottleneck."
    )


@dataclass(frozen=True, kw_only=True)
class ContrastiveConfig(MethodConfig):
    has_zu: ClassVar[bool] = True

    temperature: float = setting(0.1, "The temperature of InfoNCE.", 1e-3)
