"""All that the learners know about particular worlds: changes to the default settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ucf_agents.config._training import DDQNConfig, PretrainConfig
from ucf_envs._checks import unknown

PRESETS = ("fast", "paper")
MAZE, QUADRUPLE = "UCF/RandomMaze-v0", "UCF/QuadrupleMaze-v0"
CATCHER, GRIDWORLD = "UCF/Catcher-v0", "UCF/CyclicGridworld-v0"
ANY = None

Changes = Mapping[str, Any]
ByWorld = dict[str | None, Changes]

_PAPER_WIDTHS, _PAPER_WIDE = (32, 128, 128, 32), (128, 512, 512, 128)

_UCF_FAST: ByWorld = {
    MAZE: {
        "updates": 600,
        "dynamics_updates": 400,
        "stem": "tiles",
        "uncontrollable_head": "tiles",
        "uncontrollable_widths": (32,),
        "encoder_lr": 2e-3,
    },
    QUADRUPLE: {
        "updates": 1000,
        "dynamics_updates": 800,
        "stem": "tiles",
        "uncontrollable_head": "linear",
        "uncontrollable_size": 1,
        "uncontrollable_widths": (32,),
        "spread": "h1",
        "action_hint_weight": 0.0,
    },
    CATCHER: {
        "updates": 2000,
        "dynamics_updates": 1500,
        "encoder_lr": 2e-3,
        "stem": "tiles",
        "tile_size": 3,
        "uncontrollable_head": "linear",
        "uncontrollable_size": 8,
        "spread": "h1",
        "contrast": 10,
        "adversarial_weight": 1.0,
    },
}
_UCF_PAPER: ByWorld = {
    ANY: {
        "updates": 50_000,
        "dynamics_updates": 0,
        "dynamics_batch_size": 32,
        "encoder_lr": 2e-5,
        "controllable_lr": 4e-5,
        "uncontrollable_lr": 1e-5,
        "dynamics_lr": 4e-5,
        "decay_lr": False,
        "stem": "paper",
        "controllable_head": "dense",
        "uncontrollable_head": "paper",
        "predictor": "tanh",
        "controllable_widths": _PAPER_WIDTHS,
        "uncontrollable_widths": _PAPER_WIDTHS,
        "contrast": 13,
        "action_hint_weight": 0.0,
    },
    MAZE: {"dynamics_updates": 250_000, "controllable_widths": _PAPER_WIDE},
    QUADRUPLE: {
        "encoder_lr": 5e-5,
        "controllable_lr": 1e-3,
        "uncontrollable_lr": 5e-5,
        "controllable_head": "linear",
        "uncontrollable_head": "linear",
        "uncontrollable_size": 1,
        "spread": "h1",
        "contrast": 15,
    },
    CATCHER: {"updates": 200_000, "spread": "h1", "contrast": 5, "adversarial_weight": 1.0},
}

_EPOCH = 15_000 // 128
_VAE_FAST = {"updates": 3000, "batch_size": 64, "kl_floor": 0.003}
_FORWARD_VAE_FAST = _VAE_FAST | {
    "dynamics_updates": 1000,
    "dynamics_lr": 1e-3,
    "encoder_lr": 2e-3,
    "controllable_lr": 1.5e-3,
    "kl_weight": 0.01,
    "isotropy_weight": 2,
    "stillness_weight": 2,
}
_VAE_PAPER = {
    "updates": 11 * _EPOCH,
    "batch_size": 128,
    "vae_network": "paper",
    "decay_lr": False,
    "dynamics_lr": 1e-3,
    "predictor": "tanh",
}
_VAES: dict[str, ByWorld] = {"fast": {ANY: _VAE_FAST}, "paper": {ANY: _VAE_PAPER}}

_PRETRAINING: dict[str, dict[str, ByWorld]] = {
    "ucf": {"fast": _UCF_FAST, "paper": _UCF_PAPER},
    "multistep-inverse": {"fast": _UCF_FAST, "paper": _UCF_PAPER},
    "autoencoder": _VAES,
    "cci-vae": _VAES,
    "forward-vae": {
        "fast": {ANY: _FORWARD_VAE_FAST},
        "paper": {ANY: _VAE_PAPER | {"updates": 35 * _EPOCH, "dynamics_updates": 0}},
    },
}

_STILL = {"moving_uncontrollable": False}
_AGENT: dict[str, ByWorld] = {
    "fast": {
        MAZE: _STILL
        | {
            "imagined_targets": True,
            "batch_size": 256,
            "updates_per_model_update": 4,
            "q_widths": (256, 128),
            "target_rate": 0.1,
            "epsilon_half_life": 5000,
            "q_lr": 3e-3,
            "outcome_lr": 1e-2,
        },
        QUADRUPLE: _STILL,
        CATCHER: {
            "steps": 30_000,
            "steps_per_update": 8,
            "epsilon_half_life": 10_000,
            "outcome_widths": (128, 128),
            "outcome_lr": 3e-3,
        },
        GRIDWORLD: {"steps": 30_000},
    },
    "paper": {
        ANY: {
            "steps": 500_000,
            "steps_per_update": 1,
            "batch_size": 32,
            "replay_size": 500_000,
            "discount": 0.85,
            "target_rate": 0.02,
            "epsilon_half_life": 155_314,  # a factor of 0.8 every 50,000 steps
            "q_lr": 1e-4,
            "transition_lr": 4e-5,
            "outcome_lr": 5e-5,
            "decay_lr": False,
            "network": "tanh",
            "q_widths": _PAPER_WIDE,
            "outcome_widths": _PAPER_WIDTHS,
        },
        MAZE: _STILL,
        QUADRUPLE: _STILL,
    },
}

_TRANSITIONS: dict[str, dict[str | None, int]] = {
    "fast": {ANY: 20_000, GRIDWORLD: 15_000},
    "paper": {ANY: 50_000, QUADRUPLE: 20_000, CATCHER: 25_000, GRIDWORLD: 15_000},
}


def pretrain_config(
    method: str, preset: str, env_id: str | None, given: PretrainConfig | Changes | None
) -> PretrainConfig:
    """A whole config as it is, or the preset with the given changes."""
    by_world = _PRETRAINING.get(method, {}).get(_checked(preset), {})
    if isinstance(given, PretrainConfig):
        return given
    of_preset = PretrainConfig()._with(_merged(by_world, env_id))
    config = of_preset._with(given or {})
    for field in dataclasses.fields(config):
        methods = field.metadata.get("methods", (method,))
        if method not in methods and getattr(config, field.name) != getattr(of_preset, field.name):
            raise ValueError(
                f"{field.name} has no effect on {method!r}. Leave it out, or use {methods[0]!r}."
            )
    return config


def agent_config(preset: str, env_id: str | None, given: DDQNConfig | Changes | None) -> DDQNConfig:
    changes = _merged(_AGENT[_checked(preset)], env_id)
    if isinstance(given, DDQNConfig):
        return given
    if given and given.get("end_to_end"):
        changes["imagined_targets"] = False
    return DDQNConfig()._with(changes | dict(given or {}))


def transitions(preset: str, env_id: str | None) -> int:
    by_world = _TRANSITIONS[_checked(preset)]
    return by_world.get(env_id, by_world[ANY])


def _checked(preset: str) -> str:
    if preset not in PRESETS:
        raise ValueError(unknown("preset", preset, PRESETS))
    return preset


def _merged(by_world: ByWorld, env_id: str | None) -> dict[str, Any]:
    return {**by_world.get(ANY, {}), **by_world.get(env_id, {})}
