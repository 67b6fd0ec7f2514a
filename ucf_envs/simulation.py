"""A batch of running episodes of one world: the state behind both kinds of env."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ucf_envs import checks, hashing, user_states
from ucf_envs.world import Envs, States, World, with_channels

_STARTS_AT_ONCE = 128
_START_BYTES_AT_ONCE = 2**15


class Simulation:
    """Episode `k` of an env starts from a hash of that env's key and `k`, and nothing else.

    So starts can be made ahead of time and many at once, which hides NumPy's cost per call.
    """

    def __init__(self, world: World, count: int) -> None:
        self.world = world
        self.started = False
        self.is_observed = True
        self.states = np.zeros(count, world.state_dtype)
        self._backdrops = world.backdrop(self.states)
        self._keys = np.random.default_rng().integers(2**64, size=count, dtype=np.uint64)
        self._episodes = np.zeros(count, np.int64)
        self._depth = max(
            min(_STARTS_AT_ONCE, _START_BYTES_AT_ONCE // self.states.itemsize) // count, 1
        )
        self._upcoming = np.zeros((count, self._depth), world.state_dtype)
        self._ready = np.zeros((count, self._depth), bool)

    def seed(self, envs: Sequence[int], seeds: Sequence[int]) -> None:
        self._keys[envs] = hashing.derive(np.array([s % 2**64 for s in seeds], np.uint64), 0)
        self._episodes[envs] = 0
        self._ready[envs] = False

    def reset(self, envs: np.ndarray, options: Mapping[str, Any] | None = None) -> None:
        episodes = self._episodes[envs]
        slots = episodes % self._depth
        if options:
            starts = self._chosen_starts(hashing.derive(self._keys[envs], episodes), options)
        else:
            if not self._ready[envs, slots].all():
                self._prepare_starts()
            starts = self._upcoming[envs, slots]
        self._ready[envs, slots] = False
        self._episodes[envs] = episodes + 1
        self.put(envs, starts)
        self.started = True

    def put(self, envs: np.ndarray, states: States) -> None:
        self.states[envs] = states
        self._backdrops[envs] = self.world.backdrop(states)

    def observe(self, envs: Envs) -> tuple[np.ndarray, dict[str, Any]]:
        """New arrays for all envs: `envs` is every index, or 0 if there is only one."""
        if not self.is_observed:
            return np.zeros((len(self.states), 0), np.uint8), {}
        frames = self.world.new_frames(self._backdrops)
        self.world.paint(frames, self.states, envs)
        return with_channels(frames), self.world.info(self.states, envs)

    def _chosen_starts(self, seeds: np.ndarray, options: Mapping[str, Any]) -> States:
        checks.keywords("reset option", options, self.world.start, "state")
        starts = self.world.start(seeds, **{k: v for k, v in options.items() if k != "state"})
        if options.get("state") is None:
            return starts
        return user_states.overwritten(self.world, starts, options["state"])

    def _prepare_starts(self) -> None:
        envs, slots = np.nonzero(~self._ready)
        episodes = self._episodes[envs] + (slots - self._episodes[envs]) % self._depth
        seeds = hashing.derive(self._keys[envs], episodes)
        self._upcoming[envs, slots] = self.world.start(seeds)
        self._ready[:] = True
