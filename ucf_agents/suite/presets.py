"""Every preset: how it changes the settings' own defaults, in every env and in each of our worlds.

"short" starts from "paper". A method from outside names its presets in its own config class.
"""

from typing import Any

import ucf_envs
from ucf_agents.agents.config import STILL_DEPTH
from ucf_agents.core.profiles import ATARI, CONTINUOUS, EVERY_ENV, OTHER_ENVS, ByPreset

MAZE, QUADRUPLE, CATCHER, GRIDWORLD, LARGE_MAZE, SOKOBAN = ucf_envs.ENV_IDS

_PAPER_WIDTHS = (32, 128, 128, 32)
_EPOCH = 15_000 // 128
_VAE_PAPER = {
    "updates": 11 * _EPOCH,
    "batch_size": 128,
    "vae_network": "paper",
    "decoder_depth": 1,
    "noise_floor": True,
    "decay_lr": False,
    "dynamics_lr": 1e-3,
}
_RUN = {"num_envs": 64, "depth": 3, "episodes": 1000, "curve_episodes": 500}
_STILL = {"moving_uncontrollable": False}
# The contrast that the authors' frames have: of floor, wall, key and agent, and of ground, ball and
# paddle.
_MAZE_GREYS = {"grey_levels": (0, 110, 200, 255), "grey_inputs": (-1, 1, 0.3, 0.8)}
_CATCHER_GREYS = {"grey_levels": (0, 170, 255), "grey_inputs": (0, 1, 1)}
_TRACKED = {
    "updates": 1500,
    "encoder_lr": 3e-3,
    "stem": "foreground",
    "controllable_head": "tracked",
    "controllable_size": 4,
    "uncontrollable_size": 144,
    "spread": "h1",
}
_INVERSE = {"control_loss": "inverse"}


def _split(shared: ByPreset, of_ucf: ByPreset) -> dict[str, Any]:
    """The multi-step inverse rival shares the encoder and the schedule of `ucf`."""
    both = {each: {**shared.get(each, {}), **of_ucf.get(each, {})} for each in {*shared, *of_ucf}}
    return {"ucf": both, "multistep-inverse": shared}


_EVERY_ENV = {
    **_split(
        shared={
            "paper": {
                "updates": 50_000,
                "dynamics_updates": 0,
                "restarts": 0,
                "dynamics_batch_size": 32,
                "encoder_lr": 2e-5,
                "controllable_lr": 4e-5,
                "dynamics_lr": 4e-5,
                "decay_lr": False,
                "stem": "paper",
                "controllable_head": "dense",
                "predictor": "tanh",
                "controllable_widths": _PAPER_WIDTHS,
            },
            "short": {
                "updates": 6000,
                "dynamics_updates": 4000,
                "dynamics_batch_size": 128,
                "encoder_lr": 1e-4,
                "controllable_lr": 2e-4,
                "dynamics_lr": 1e-3,
                "decay_lr": True,
            },
        },
        of_ucf={
            "paper": {
                "uncontrollable_lr": 1e-5,
                "uncontrollable_head": "paper",
                "uncontrollable_widths": _PAPER_WIDTHS,
                "contrast": 13,
            },
            "short": {"uncontrollable_lr": 5e-5},
        },
    ),
    "tracked-inverse": {"fast": _TRACKED | _INVERSE, "paper": _TRACKED | _INVERSE},
    "ucf-ablation": {"fast": _INVERSE, "paper": _INVERSE},
    # Another encoder has no head that weighs the evidence, so the losses tie zc to the actions.
    "given-encoder": {"fast": _INVERSE | {"action_hint_weight": 1}},
    "autoencoder": {"paper": _VAE_PAPER | {"predictor": "tanh"}},
    "cci-vae": {"paper": _VAE_PAPER | {"predictor": "tanh", "kl_floor": 0}},
    "forward-vae": {
        "paper": {
            **_VAE_PAPER,
            "updates": 35 * _EPOCH,
            "dynamics_updates": 0,
            "encoder_lr": 1e-3,
            "controllable_lr": 1e-3,
            "kl_weight": 1,
            "kl_floor": 0,
            "isotropy_weight": 0,
            "stillness_weight": 1,
            "forward_from": "sample",
            "blocks_start": "ones",
        }
    },
    "agent": {
        "paper": {
            "steps": 500_000,
            "steps_per_update": 1,
            "batch_size": 32,
            "replay_size": 550_000,
            "discount": 0.85,
            "target_rate": 0.02,
            "epsilon_decay": "linear",
            "epsilon_half_life": 31_250,  # it falls by 0.8 in 50,000 steps
            "q_lr": 4e-5,
            "transition_lr": 0,
            "outcome_lr": 5e-5,
            "decay_lr": False,
            "network": "tanh",
            "q_widths": (128, 512, 512, 128),
            "outcome_widths": (16, 64, 64, 16),
            "encoder_lr_factor": 0.5,
            "target_encoder": False,
        },
        "short": {
            "steps": 100_000,
            "steps_per_update": 8,
            "batch_size": 64,
            "replay_size": 150_000,
            "epsilon_half_life": 6250,
            "q_lr": 1e-3,
            "outcome_lr": 1e-3,
            "decay_lr": True,
        },
    },
    "grid": {"fast": {"transitions": 20_000}},
    "objects": {"fast": {"transitions": 10_000, "num_envs": 1, "episodes": 10}},
    "run": {"fast": _RUN | {"transitions": 20_000}, "paper": _RUN | {"transitions": 50_000}},
}

_OTHER_ENVS = _split(
    shared={"fast": {"stem": "foreground"}},
    of_ucf={"fast": _TRACKED},
)

# With Box actions there is no track, and velocities need two frames.
_CONTINUOUS_RUN = {
    "transitions": 5000,
    "num_envs": 4,
    "depth": 0,
    "episodes": 20,
    "curve_episodes": 4,
}
_CONTINUOUS = {
    **_split(
        shared={"fast": {"stem": "foreground", "controllable_head": "keypoint"}},
        of_ucf={"fast": {"controllable_size": 16, "spread": "h1", "restarts": 0}},
    ),
    "run": {"fast": _CONTINUOUS_RUN, "paper": _CONTINUOUS_RUN},
}

_MAZE = {
    **_split(
        shared={
            "fast": {"updates": 600, "dynamics_updates": 400, "stem": "tiles", "encoder_lr": 2e-3},
            "paper": {
                **_MAZE_GREYS,
                "controllable_widths": (128, 512, 512, 128),
                # As published, 250,000 batches of 32 at 4e-5, Tc never learns the inner walls.
                "dynamics_updates": 50_000,
                "dynamics_batch_size": 128,
                "dynamics_lr": 1e-3,
                "decay_dynamics_lr": True,
            },
            "short": {"dynamics_updates": 20_000, "dynamics_lr": 2e-3},
        },
        of_ucf={
            "fast": {"uncontrollable_head": "tiles", "uncontrollable_widths": (32,)},
            "paper": {"h2_episodes": 4},
        },
    ),
    "agent": {
        "fast": {
            **_STILL,
            "imagined_targets": True,
            "steps": 280_000,
            "steps_per_update": 48,
            "replay_size": 80_000,
            "updates_per_model_update": 8,
            "q_widths": (128, 128, 128),
            "batch_size": 192,
            "transition_lr": 0,  # pretraining has already taught Tc every move
            "discount": 0.8,
            "target_rate": 0.15,
            "epsilon_floor": 0.05,
            "epsilon_half_life": 5000,
            "q_lr": 6e-3,
            "q_matrix_lr": 0.02,
            "outcome_lr": 1e-2,
        },
        "paper": _STILL,
        "short": {"standardise": True, "batch_size": 128},
    },
    "grid": {"fast": {"transitions": 5000}},
    "run": {"fast": {"depth": STILL_DEPTH}},
}

_QUADRUPLE = {
    **_split(
        shared={
            "fast": {"updates": 1000, "dynamics_updates": 800, "stem": "tiles"},
            "paper": {
                **_MAZE_GREYS,
                "encoder_lr": 5e-5,
                "controllable_lr": 1e-3,
                "controllable_head": "linear",
            },
        },
        of_ucf={
            "fast": {
                "uncontrollable_head": "linear",
                "uncontrollable_size": 1,
                "uncontrollable_widths": (32,),
                "spread": "h1",
            },
            "paper": {
                "uncontrollable_lr": 5e-5,
                "uncontrollable_head": "linear",
                "uncontrollable_size": 1,
                "spread": "h1",
                "contrast": 15,
            },
        },
    ),
    "agent": {"fast": _STILL, "paper": _STILL},
    "run": {"paper": {"transitions": 20_000}},
}

_CATCHER = {
    **_split(
        shared={
            "fast": {
                "updates": 1000,
                "dynamics_updates": 1500,
                "encoder_lr": 2e-3,
                "stem": "tiles",
                "tile_size": 3,
            },
            "paper": {**_CATCHER_GREYS, "updates": 200_000},
            # A quicker encoder lets zu take the paddle, and the adversary then drives it out of zc.
            "short": {"encoder_lr": 2e-5, "controllable_lr": 1e-3, "grey_inputs": (0, 1.3, 1.3)},
        },
        of_ucf={
            "fast": {
                "uncontrollable_head": "linear",
                "uncontrollable_size": 8,
                "spread": "h1",
                "contrast": 10,
                "adversarial_weight": 1.0,
            },
            "paper": {
                "spread": "h1",
                "contrast": 5,
                "adversarial_weight": 1.0,
                "adversary_moves_zu": True,
            },
            "short": {"uncontrollable_lr": 1e-3, "adversary_moves_zu": False},
        },
    ),
    "agent": {
        "fast": {
            "steps": 30_000,
            "steps_per_update": 8,
            "epsilon_half_life": 10_000,
            "outcome_widths": (128, 128),
            "outcome_lr": 3e-3,
        }
    },
    "run": {"paper": {"transitions": 25_000}},
}

PRESETS_BY_PLACE: dict[str, Any] = {
    EVERY_ENV: _EVERY_ENV,
    OTHER_ENVS: _OTHER_ENVS,
    CONTINUOUS: _CONTINUOUS,
    # With many games at once, the data would show only the first seconds of each.
    ATARI: {"run": {"fast": {"num_envs": 4}, "paper": {"num_envs": 4}}},
    "Crafter-v1": {"grid": {"fast": {"transitions": 100_000, "num_envs": 1, "episodes": 10}}},
    MAZE: _MAZE,
    LARGE_MAZE: _MAZE,
    QUADRUPLE: _QUADRUPLE,
    CATCHER: _CATCHER,
    GRIDWORLD: {
        "ucf": {},
        "agent": {"fast": {"steps": 30_000}},
        "run": {"fast": {"transitions": 15_000}, "paper": {"transitions": 15_000}},
    },
}
