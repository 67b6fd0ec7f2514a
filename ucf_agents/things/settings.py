"""The settings of the method "things", apart so that help needs no torch."""

from dataclasses import dataclass
from typing import ClassVar

from ucf_agents.core.settings import Changes, setting, widths
from ucf_agents.pretraining.settings import (
    LoopConfig,
)


@dataclass(frozen=True, kw_only=True)
class ThingsConfig(LoopConfig):
    for_agent: ClassVar[Changes] = {
        "network": "courses",
        "steps": 95_000,
        "replay_size": 100_000,
        "steps_per_update": 8,
        "batch_size": 192,
        "updates_per_model_update": 16,
        "q_widths": (128, 128),
        "dueling": True,
        "shares_advantages": True,
        "discount": 0.98,
        "return_steps": 3,
        "first_return_steps": 10,
        "action_gap": 0.4,
        "reward_signs": True,
        "ends_when_unseen": True,
        "keeps_seeing": True,
        "q_lr": 2e-3,
        "q_matrix_lr": 0.04,
        "weight_decay": 0.05,
        "target_rate": 0.2,
        "epsilon_half_life": 6000,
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

    updates: int = 0
    dynamics_updates: int = 600

    slots: int = setting(12, "The most moving objects, beside the player, that zu holds.", 1, 128)
    controllable_widths: tuple[int, ...] = widths((64,), "Tc")
