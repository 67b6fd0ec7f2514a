"""Stepping an env by its explorers' choices, and writing what happens into the buffer."""

import numpy as np

from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.rollout import Rollout
from ucf_agents.grid.exploring.buffer import Episode, ReplayBuffer
from ucf_agents.grid.exploring.explorer import Explorer, Round

_STUCK_AFTER = 300  # steps with nothing to do


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


class EnvRunner:
    """One env or vector env that is being explored, with an explorer for each of its rows."""

    def __init__(
        self, env: AnyEnv, spaces: Spaces, buffer: ReplayBuffer, rng: np.random.Generator
    ) -> None:
        self._env = env
        self._buffer = buffer
        self._rng = rng
        self._spaces = spaces
        self._restart()

    @property
    def count(self) -> int:
        return self._rollout.count

    def rethink(self, shared: Round) -> None:
        """Go through the running episodes again, since the symbols may have changed."""
        self._explorers = [Explorer(shared, episode) for episode in self._episodes]

    def step(self, shared: Round) -> list[Episode]:
        """Take a step in every row, and return the episodes that ended."""
        if all(each.idle_steps > _STUCK_AFTER for each in self._explorers):
            self._restart()
            self.rethink(shared)
        actions = np.array([each.choose() for each in self._explorers])
        step = self._rollout.step(actions + self._spaces.first_action)
        prototypes = self._prototypes_of(step.next_observations)
        shared.notice(self._buffer.palette)
        for row in np.flatnonzero(step.valid):
            result = (prototypes[row], float(step.rewards[row]), bool(step.terminated[row]))
            self._buffer.add(self._episodes[row], int(actions[row]), *result)
            self._explorers[row].observe(*result)
        if self._rollout.episode_starts.any():
            prototypes = self._prototypes_of(self._rollout.observations)
            shared.notice(self._buffer.palette)
        ended = []
        for row in np.flatnonzero(self._rollout.episode_starts):
            ended.append(self._episodes[row])
            self._episodes[row].is_over = True
            self._episodes[row] = self._buffer.begin(prototypes[row])
            self._explorers[row] = Explorer(shared, self._episodes[row])
        return ended

    def _restart(self) -> None:
        self._rollout = Rollout(self._env, new_seed(self._rng))
        buffer = self._buffer
        self._tiles = buffer.lattice.tiles(self._rollout.observations, self._spaces)
        buffer.palette, self._prototypes = buffer.palette.along(self._tiles, buffer.spaces)
        self._episodes = [buffer.begin(prototypes) for prototypes in self._prototypes]

    def _prototypes_of(self, frames: np.ndarray) -> np.ndarray:
        buffer = self._buffer
        tiles = buffer.lattice.tiles(frames, self._spaces)
        last = (self._tiles, self._prototypes)
        buffer.palette, self._prototypes = buffer.palette.following(tiles, *last, buffer.spaces)
        self._tiles = tiles
        return self._prototypes
