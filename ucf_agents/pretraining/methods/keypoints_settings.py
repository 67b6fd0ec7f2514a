"""The settings of the method "keypoints", apart so that help needs no torch."""

from dataclasses import dataclass
from typing import ClassVar

from ucf_agents.core.settings import setting
from ucf_agents.pretraining.settings import KeyedConfig


@dataclass(frozen=True, kw_only=True)
class KeypointsConfig(KeyedConfig):
    frames_seen: ClassVar[int] = 2
    keys_still_backgrounds: ClassVar[bool] = True

    updates: int = 2000
    dynamics_updates: int = 1500
    batch_size: int = 12
    encoder_lr: float = 2e-3

    keypoints: int = setting(6, "The number of keypoints, in zc and zu together.", 1, 64)
    equivariance_weight: float = setting(
        3.0, "The weight of the distance that a keypoint moves in a step and a rotation."
    )
