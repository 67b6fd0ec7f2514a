"""The profiles of our own worlds: all that the learners know about them."""

import dataclasses
from typing import Any

import ucf_envs
from ucf_agents.core.exports import lend
from ucf_agents.core.profiles import Profile, profile_of, register_profile
from ucf_agents.core.settings import Changes
from ucf_agents.pretraining.configs import SplitConfig

MAZE, QUADRUPLE, CATCHER, GRIDWORLD, LARGE_MAZE, SOKOBAN = ucf_envs.ENV_IDS

_MOST_ENVS = 1000
_STILL = {"moving_uncontrollable": False}
# The contrast that the authors' frames have: of floor, wall, key and agent, and of ground, ball and
# paddle.
_MAZE_GREYS = {"grey_levels": (0, 110, 200, 255), "grey_inputs": (-1, 1, 0.3, 0.8)}
_CATCHER_GREYS = {"grey_levels": (0, 170, 255), "grey_inputs": (0, 1.3, 1.3)}

# The papers' figures of our worlds stand beside the general ones, where users look for them.
lend("ucf_agents.analysis", "ucf_agents.suite.ucf_figures", "plot_all_states", "plot_catcher")
_SYMMETRY_FIGURES = ("plot_circles", "plot_determinants", "plot_rollout", "plot_traversals")
lend("ucf_agents.analysis", "ucf_agents.suite.symmetry_figures", *_SYMMETRY_FIGURES)


def _register(env_id: str, overview: str, ucf: dict[str, Changes], **rest: Any) -> None:
    """The multi-step inverse rival shares the encoder and the schedule of `ucf`."""
    shared = SplitConfig.__dataclass_fields__
    rival = {preset: {k: v for k, v in each.items() if k in shared} for preset, each in ucf.items()}
    hooks = {"survey": "ucf_agents.suite.surveys:survey"}
    if overview:
        hooks["overview"] = f"ucf_agents.suite.{overview}"
    pretraining: dict[str, Any] = {"ucf": ucf, "multistep-inverse": rival}
    rest.setdefault("envs_at_once", _MOST_ENVS)
    register_profile(env_id, Profile(pretraining=pretraining, hooks=hooks, **rest))


_register(
    MAZE,
    overview="",
    ucf={
        "fast": {
            "updates": 600,
            "dynamics_updates": 400,
            "stem": "tiles",
            "uncontrollable_head": "tiles",
            "uncontrollable_widths": (32,),
            "encoder_lr": 2e-3,
        },
        "paper": {
            **_MAZE_GREYS,
            "h2_episodes": 4,
            "controllable_widths": (128, 512, 512, 128),
            # As published, 250,000 batches of 32 at 4e-5, Tc never learns the inner walls.
            "dynamics_updates": 50_000,
            "dynamics_batch_size": 128,
            "dynamics_lr": 1e-3,
            "decay_dynamics_lr": True,
        },
        "short": {"dynamics_updates": 20_000, "dynamics_lr": 2e-3},
    },
    agent={
        "fast": _STILL
        | {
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
    collection_options={"random_start": True},  # shows the encoder every part of the maze
    held_out_options={"start_level": ucf_envs.HELD_OUT_LEVEL},
    training_options=("random_start", "start_level", "num_levels"),
    transitions={"grid": 5000},
    replaced_options={"layout": ("size", "num_walls"), "size": ("layout",)},
)
register_profile(
    LARGE_MAZE,
    dataclasses.replace(profile_of(MAZE), small_options={"size": 8, "num_walls": None}),
)
register_profile(
    SOKOBAN,
    Profile(
        held_out_options={"start_level": ucf_envs.HELD_OUT_LEVEL},
        training_options=("start_level", "num_levels"),
        small_options={"levels": None, "size": 7, "num_boxes": 2},
        replaced_options={"levels": ("size", "num_boxes"), "size": ("levels",)},
        wins_by_ending=True,
        envs_at_once=100,
    ),
)
_register(
    QUADRUPLE,
    overview="ucf_figures:quadruple_overview",
    ucf={
        "fast": {
            "updates": 1000,
            "dynamics_updates": 800,
            "stem": "tiles",
            "uncontrollable_head": "linear",
            "uncontrollable_size": 1,
            "uncontrollable_widths": (32,),
            "spread": "h1",
        },
        "paper": {
            **_MAZE_GREYS,
            "encoder_lr": 5e-5,
            "controllable_lr": 1e-3,
            "uncontrollable_lr": 5e-5,
            "controllable_head": "linear",
            "uncontrollable_head": "linear",
            "uncontrollable_size": 1,
            "spread": "h1",
            "contrast": 15,
        },
    },
    agent={"fast": _STILL, "paper": _STILL},
    transitions={"paper": 20_000},
)
_register(
    CATCHER,
    overview="ucf_figures:catcher_overview",
    ucf={
        "fast": {
            "updates": 1000,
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
        "paper": {
            **_CATCHER_GREYS,
            "updates": 200_000,
            "spread": "h1",
            "contrast": 5,
            "adversarial_weight": 1.0,
        },
        # A quicker encoder lets zu take the paddle, and the adversary then drives it out of zc.
        "short": {"encoder_lr": 2e-5, "controllable_lr": 1e-3, "uncontrollable_lr": 1e-3},
    },
    agent={
        "fast": {
            "steps": 30_000,
            "steps_per_update": 8,
            "epsilon_half_life": 10_000,
            "outcome_widths": (128, 128),
            "outcome_lr": 3e-3,
        }
    },
    transitions={"paper": 25_000},
)
_register(
    GRIDWORLD,
    overview="symmetry_figures:plot_circles",
    ucf={},
    agent={"fast": {"steps": 30_000}},
    transitions={"fast": 15_000, "paper": 15_000},
)
