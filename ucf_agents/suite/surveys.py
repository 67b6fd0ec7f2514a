"""Probes that hold every state of one of our worlds, with the measures that only they allow."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

import ucf_agents.inspection.symmetry as symmetry
from ucf_agents.core.settings import Changes
from ucf_agents.inspection.drawing import predicted_moves
from ucf_agents.inspection.measures import as_array, wall_accuracy
from ucf_agents.inspection.probes import Probe, env_config_of
from ucf_agents.pretraining.representation import Representation
from ucf_agents.suite.presets import GRIDWORLD, LARGE_MAZE, MAZE
from ucf_envs import ENV_IDS, HELD_OUT_LEVEL, World

_MAZES = 400
_DISTRACTOR_PLACEMENTS = 40
_MAZE_TILE = 6
_MOST_PIXELS = 2**26


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Survey(Probe):
    world: World
    states: np.ndarray
    scenes: np.ndarray

    def scene(self) -> np.ndarray:
        return self.scenes

    def moves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        actions, starts = np.indices((len(self.world.actions), len(self.states))).reshape(2, -1)
        states = self.states[starts]
        envs = np.arange(len(starts))
        self.world.step(states, envs, actions)
        return starts, actions, self.world.info(states, envs)["controllable"]

    def extra_scores(self, representation: Representation) -> dict[str, float]:
        if representation.env_id == GRIDWORLD:
            return self._symmetry_scores(representation)
        if (
            representation.env_id not in (MAZE, LARGE_MAZE)
            or not representation.sizes.uncontrollable
        ):
            return {}
        zu = representation.encode(self.frames).uncontrollable
        return {"wall_accuracy": wall_accuracy(zu, self.factors["uncontrollable"][:, 1:-1, 1:-1])}

    def _symmetry_scores(self, representation: Representation) -> dict[str, float]:
        latent = representation.encode(self.frames)
        size = round(len(self.states) ** 0.5)
        zc = as_array(latent.controllable)
        after = self.moves()[2] @ [size, 1]
        moves = np.concatenate(predicted_moves(representation, latent)[..., : zc.shape[1]])
        successors = after.reshape(-1, len(zc)).T
        scores = {
            "equivariance_error": symmetry.equivariance_error(moves, zc[after]),
            "orbit_dispersion": symmetry.orbit_dispersion(zc, successors),
        }
        if representation.method == "forward-vae" and zc.shape[1] == 4:
            matrices = representation.action_matrices()
            drift = np.abs(symmetry.composed_determinants(matrices, 10_000) - 1).max()
            scores["rotation_error"] = symmetry.rotation_error(matrices, size)
            scores["determinant_drift"] = min(float(drift), 1e300)
            scores["rollout_accuracy"] = symmetry.rollout_accuracy(matrices, zc, successors, 1000)
        return scores


def survey(representation: Representation, changes: Changes) -> Survey:
    """Every state of a small world; of the random maze, every position in held-out mazes."""
    env_id = representation.env_id
    if env_id is None or env_id not in ENV_IDS:
        raise ValueError(f"This figure is for the UCF worlds, not for {env_id or 'this env'}.")
    options = env_config_of(representation, changes).options
    starts = _DISTRACTOR_PLACEMENTS if options.get("distractors") else 1
    if env_id in (MAZE, LARGE_MAZE):
        side = representation.spaces.shape[0]
        options = {"size": side // _MAZE_TILE, **options}
        options |= {"start_level": HELD_OUT_LEVEL, "num_levels": 0}
        starts = min(_MAZES, max(_MOST_PIXELS // (side**4 // _MAZE_TILE**2), 2))
    env: Any = gym.make(env_id, **options)
    with contextlib.closing(env):
        world: World = env.unwrapped.world
    seeds = World.derived_seeds(np.zeros(1, np.uint64), starts)[0]
    states = np.concatenate([world.all_states(start) for start in world.start(seeds)])
    if env_id in (MAZE, LARGE_MAZE):  # a large one has too many cells to draw them all
        states = states[:: len(states) * math.prod(world.shape) // (2 * _MOST_PIXELS) + 1]
    info = world.info(states, np.arange(len(states)))
    outside = [
        info[k].reshape(len(states), -1) for k in ("uncontrollable", "distractors") if k in info
    ]
    scenes = np.unique(np.concatenate(outside, axis=1), axis=0, return_inverse=True)[1].ravel()
    factors = {name: info[name] for name in ("controllable", "uncontrollable")}
    return Survey(world.draw(states), factors, world=world, states=states, scenes=scenes)
