"""States of a world with their observations and true factors: the ground truth for measuring."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ucf_agents.config._presets import MAZE
from ucf_agents.pretraining._representation import Representation
from ucf_envs import ENV_IDS, HELD_OUT_LEVEL, _hashing
from ucf_envs._checks import keywords
from ucf_envs._registry import world_class
from ucf_envs.worlds._base import States, World
from ucf_envs.worlds._tiles import TILE

MAZES = 400

_OF_GYM_MAKE = ("max_episode_steps", "render_mode")
_MOST_PIXELS = 2**26
_DISTRACTOR_PLACEMENTS = 40


@dataclass(frozen=True)
class Survey:
    world: World
    states: States
    frames: np.ndarray
    controllable: np.ndarray
    uncontrollable: np.ndarray
    scene: np.ndarray
    """A number shared by the states that differ only in what the agent controls."""

    def after(self, action: int) -> np.ndarray:
        """The controllable factor after `action`, from each state."""
        states, envs = self.states.copy(), np.arange(len(self.states))
        self.world.step(states, envs, np.full(len(envs), action))
        return self.world.info(states, envs)["controllable"]


def survey(env_id: str, options: Mapping[str, Any], mazes: int = MAZES) -> Survey:
    """Every state of a small world; of the random maze, every position in held-out mazes."""
    options = {name: value for name, value in options.items() if name not in _OF_GYM_MAKE}
    if env_id == MAZE:
        options = {**options, "start_level": HELD_OUT_LEVEL, "num_levels": 0}
    keywords("option", options, world_class(env_id))
    world = world_class(env_id)(**options)
    starts = _DISTRACTOR_PLACEMENTS if options.get("distractors") else 1
    if env_id == MAZE:
        starts = min(mazes, max(_MOST_PIXELS // (world.side**4 // TILE**2), 2))
    seeds = _hashing.derive(np.zeros(1), np.arange(starts))
    states = np.concatenate([world.all_states(start) for start in world.start(seeds)])
    info = world.info(states, np.arange(len(states)))
    outside = [
        info[key].reshape(len(states), -1)
        for key in ("uncontrollable", "distractors")
        if key in info
    ]
    scene = np.unique(np.concatenate(outside, axis=1), axis=0, return_inverse=True)[1].ravel()
    return Survey(
        world, states, world.draw(states), info["controllable"], info["uncontrollable"], scene
    )


def survey_for(
    representation: Representation, options: Mapping[str, Any], mazes: int = MAZES
) -> Survey:
    env_id = representation.env_id
    if env_id is None or env_id not in ENV_IDS:
        raise ValueError(
            f"True factors are known only for the UCF worlds, not for {env_id or 'this env'}. "
            "Pass your own latents and factors to share(), position_r2() and the like."
        )
    if env_id == MAZE:
        options = {"size": representation._spaces.shape[0] // TILE, **options}
    return survey(env_id, options, mazes)
