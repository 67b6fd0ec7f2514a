"""The settings of the agent. They need no torch, so that help can show them at once."""

from dataclasses import dataclass
from typing import Literal

from ucf_agents.core.profiles import EVERY_ENV, preset_changes, presets_of
from ucf_agents.core.settings import (
    Changes,
    Settings,
    learning_rate,
    setting,
    widths,
)

STILL_DEPTH = 32
"""How far the planner looks by default while zu stands still."""


@dataclass(frozen=True, kw_only=True)
class DDQNConfig(Settings):
    """The settings of `DDQN`. The defaults suit an env that we know nothing of."""

    steps: int = setting(
        200_000, "The env steps that `learn` takes, and over which the learning rates fall.", 1
    )
    warmup_steps: int = setting(1000, "The transitions to store before the first update.", 1)
    steps_per_update: int = setting(16, "The env steps that `learn` takes for each update.", 1)
    batch_size: int = setting(128, "The transitions in an update.", 1, 65_536)
    replay_size: int = setting(200_000, "The most transitions that the replay holds.", 1)
    updates_per_model_update: int = setting(
        1, "The updates of the Q-network for each update of the world model.", 1
    )
    discount: float = setting(0.9, "The factor γ by which a reward counts less a step later.", 0, 1)
    return_steps: int = setting(
        1, "The steps of real rewards in a target, before Q values the rest.", 1, 100
    )
    first_return_steps: int = setting(
        1,
        "If this is above return_steps, targets start with so many, which carries rewards back "
        "quickly. They shrink to return_steps over the first half of `steps`.",
        1,
        100,
    )
    action_gap: float = setting(
        0.0,
        "The share of an action's shortfall from the best one that is taken off its target. It "
        "keeps the best action clear of the noise.",
        0,
        0.95,
    )
    reward_signs: bool = setting(False, "Learn from the signs of the rewards, not their sizes.")
    ends_when_unseen: bool = setting(
        False,
        "Let a return end where the latent loses sight of the player, which in a game is mostly a "
        "lost life. Only the method 'things' can lose sight of it.",
    )
    keeps_seeing: bool = setting(
        False,
        "Let the encoder go on learning from the agent's play, as 'things' does of later levels.",
    )
    target_rate: float = setting(
        0.05, "The fraction by which the target network moves towards Q at each update.", 0, 1
    )
    epsilon_floor: float = setting(
        0.1, "The chance of a random action starts at 1 and falls to this.", 0, 1
    )
    epsilon_half_life: float = setting(
        20_000, "The env steps in which that chance halves. Unless set, it scales with `steps`.", 1
    )
    epsilon_decay: Literal["exponential", "linear"] = setting(
        "exponential", "Whether that chance goes on halving, or falls in a straight line."
    )
    longest_hold: int = setting(
        1, "The most steps for which `learn` keeps up one random action, to explore further.", 1
    )
    q_lr: float = learning_rate(2e-3, "the Q-network")
    q_matrix_lr: float = setting(
        0.0, "Muon's learning rate for the Q-network's wide matrices. Zero leaves them to Adam."
    )
    transition_lr: float = learning_rate(1e-3, "the predictors of the latent; zero freezes them")
    outcome_lr: float = learning_rate(2e-3, "the reward and discount predictors; zero freezes them")
    weight_decay: float = setting(0.0, "The weight decay of AdamW, for all the agent's networks.")
    decay_lr: bool = setting(True, "Let the learning rates fall to a fiftieth over `steps`.")
    network: str = setting(
        "gated",
        "The kind of the Q, reward and discount networks: 'gated' by zc, the paper's 'tanh', or "
        "one that the method supplies, as 'things' does.",
    )
    dueling: bool = setting(
        False, "Learn Q as a value that all actions share, plus each action's advantage."
    )
    shares_advantages: bool = setting(
        False, "Let actions that change the latent alike share what Q learns of them."
    )
    q_widths: tuple[int, ...] = widths((128, 128), "the Q-network")
    outcome_widths: tuple[int, ...] = widths((64,), "the reward and discount predictors")
    imagined_targets: bool = setting(
        False, "Let the world model give Q a target for each action that was not taken."
    )
    moving_uncontrollable: bool = setting(
        True, "Predict how zu changes when planning. If this is false, zu is held still."
    )
    standardise: bool = setting(
        False, "Standardise the latent for the paper's Q-network, as the gated one always does."
    )
    end_to_end: bool = setting(False, "Train the encoder too, from the Q-loss alone.")
    encoder_lr_factor: float = setting(
        1.0, "The learning rate of an end-to-end agent's encoder, as a multiple of q_lr."
    )
    target_encoder: bool = setting(
        True,
        "Give an end-to-end agent's target network its own slow copy of the encoder. If this is "
        "false, it reads the latents of the encoder that is learning.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_warm_replay(self)
        if self.end_to_end and self.shares_advantages:
            raise ValueError(
                "An end-to-end agent has no fixed latent to compare its actions in. "
                "Set shares_advantages to false."
            )
        if self.end_to_end and self.imagined_targets:
            raise ValueError("An end-to-end agent has no model. Set imagined_targets to false.")


@dataclass(frozen=True, kw_only=True)
class SACConfig(Settings):
    """The settings of `SAC`. Each is one of Stable-Baselines3's, under the name that DDQN has."""

    steps: int = setting(20_000, "The env steps that `learn` takes.", 1)
    warmup_steps: int = setting(1000, "The transitions to store before the first update.", 1)
    steps_per_update: int = setting(2, "The env steps that `learn` takes for each update.", 1)
    batch_size: int = setting(256, "The transitions in an update.", 1, 65_536)
    replay_size: int = setting(200_000, "The most transitions that the replay holds.", 1)
    discount: float = setting(
        0.96, "The factor γ by which a reward counts less a step later.", 0, 1
    )
    return_steps: int = setting(3, "The steps of real rewards in a target.", 1, 100)
    target_rate: float = setting(0.02, "The fraction τ by which the target critics move.", 0, 1)
    q_lr: float = learning_rate(1e-3, "the actor, the critics and the entropy's weight")
    q_widths: tuple[int, ...] = widths((128, 128), "the actor and of each critic")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_warm_replay(self)


def _require_warm_replay(config: DDQNConfig | SACConfig) -> None:
    if config.warmup_steps > config.replay_size:
        raise ValueError(
            f"replay_size ({config.replay_size}) is below warmup_steps ({config.warmup_steps}), "
            "so learning would never start. Raise the one or lower the other."
        )


def agent_config(
    preset: str, env_id: str | None, for_method: Changes, given: DDQNConfig | Changes | None
) -> DDQNConfig:
    """`given` is a whole config, which stands as it is, or changes to the preset."""
    # What an env's presets say is for other latents than that of a method with its own wishes.
    changes = preset_changes(
        preset, *presets_of("agent", EVERY_ENV, None if for_method else env_id)
    )
    changes |= for_method
    if isinstance(given, DDQNConfig):
        return given
    if given and "steps" in given:
        usual = DDQNConfig().changed(changes)
        asked = usual.changed({"steps": given["steps"]}).steps
        changes["epsilon_half_life"] = max(usual.epsilon_half_life * asked / usual.steps, 1)
    if given and given.get("end_to_end"):
        # An untrained encoder's outputs hardly vary, and only the full schedule can wait for them.
        changes |= {"imagined_targets": False, "standardise": preset != "paper"}
        changes["shares_advantages"] = False
    return DDQNConfig().changed(changes | dict(given or {}))
