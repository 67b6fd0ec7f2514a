"""The natively batched Gymnasium VectorEnv over any world."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from ucf_envs import checks
from ucf_envs.access import RENDER_MODES, WorldAccess

_NO_LIMIT = np.iinfo(np.int64).max
_NOT_GIVEN: Any = object()


class WorldVectorEnv(WorldAccess, gym.vector.VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012 (gym.make_vec reads it from the class)

    def __init__(
        self,
        world: str,
        num_envs: int = 1,
        max_episode_steps: int | None = _NOT_GIVEN,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        spaces = self._build(world, num_envs, render_mode, options)
        self.num_envs = int(num_envs)
        self.single_observation_space, self.single_action_space = spaces
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata["autoreset_mode"] = self._mode = _autoreset_mode(autoreset_mode)
        limit = _NO_LIMIT if max_episode_steps in (None, -1, _NOT_GIVEN) else max_episode_steps
        limit = self._step_limit = checks.integer("max_episode_steps", limit, 1, _NO_LIMIT)
        if max_episode_steps is _NOT_GIVEN or limit == self.world.step_limit:
            self._step_limit = min(limit, self.world.own_step_limit or _NO_LIMIT)
        if limit == self.world.step_limit:
            self.world.check_step_limit()
        self._envs = np.arange(num_envs)
        self._elapsed = np.zeros(num_envs, np.int64)
        self._ended = np.zeros(num_envs, bool)

    @functools.cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        """Its bounds take four times the memory of the frames, and few callers need them."""
        return batch_space(self.single_observation_space, self.num_envs)

    @contextlib.contextmanager
    def without_frames(self) -> Iterator[None]:
        """Inside, observations and info are empty. It is for policies that never look."""
        self._simulation.is_observed = False
        try:
            yield
        finally:
            self._simulation.is_observed = True

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        options = dict(options or {})
        mask = self._reset_mask(options.pop("reset_mask", None))
        seeds = {env: each for env, each in enumerate(self._seeds(seed)) if mask[env]}
        given = {env: each for env, each in seeds.items() if each is not None}
        if given:
            super().reset(seed=next(iter(given.values())))
            self._simulation.seed(list(given), list(given.values()))
        self._follow_np_random(seeded=bool(given))
        state = options.get("state")
        if isinstance(state, np.ndarray) and state.shape == mask.shape:
            options["state"] = state[mask]
        self._restart(mask, options)
        return self._observe(mask)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        states = self._current()
        actions = self._checked_actions(actions)
        restarting = self._ended.copy()
        if self._mode is AutoresetMode.DISABLED and restarting.any():
            raise gym.error.ResetNeeded(
                f"Env {restarting.argmax()} has ended and autoreset is disabled. "
                'Call reset(options={"reset_mask": terminated | truncated}).'
            )
        rewards, terminated = self.world.step(states, self._envs, actions)
        self._elapsed += 1
        rewards = np.where(restarting, 0.0, rewards)
        terminated = np.logical_and(terminated, ~restarting)
        truncated = (self._elapsed >= self._step_limit) & ~restarting
        self._ended = terminated | truncated
        final = {}
        if self._mode is AutoresetMode.SAME_STEP and self._ended.any():
            restarting = self._ended.copy()
            final = self._final_info(restarting)
        self._restart(restarting)
        observations, info = self._observe()
        return observations, rewards, terminated, truncated, info | final

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return tuple(self.world.picture(state) for state in self._current())
        if self.render_mode == "human":
            self._show()
        return None

    def close_extras(self, **kwargs: Any) -> None:
        self._close_window()

    def _after_set_state(self) -> tuple[np.ndarray, dict[str, Any]]:
        self._elapsed[self._ended] = 0
        self._ended[:] = False
        return self._observe()

    def _restart(self, mask: np.ndarray, options: dict[str, Any] | None = None) -> None:
        envs = np.flatnonzero(mask)
        if len(envs):
            self._simulation.reset(envs, options)
            self._elapsed[envs] = 0
            self._ended[envs] = False

    def _observe(self, mask: np.ndarray | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        if self.render_mode == "human":
            self._show()
        observations, info = self._simulation.observe(self._envs)
        return observations, _with_masks(
            info, np.ones(self.num_envs, bool) if mask is None else mask
        )

    def _final_info(self, ended: np.ndarray) -> dict[str, Any]:
        states = self._simulation.states
        observations = np.full(self.num_envs, None, object)
        for env, frame in zip(np.flatnonzero(ended), self.world.draw(states[ended]), strict=True):
            observations[env] = frame
        info = _with_masks(self.world.info(states, self._envs), ended)
        return _with_masks({"final_obs": observations, "final_info": info}, ended)

    def _checked_actions(self, given: Any) -> np.ndarray:
        actions = np.asarray(given)
        if actions.dtype.kind not in "iu" or actions.shape != (self.num_envs,):
            raise ValueError(
                f"The actions must be {self.num_envs} integers, one for each env, "
                f"not {actions.dtype} of shape {actions.shape}."
            )
        checks.within("Each action", actions, 0, len(self.world.actions) - 1)
        return actions

    def _seeds(self, seed: Any) -> list[int | None]:
        if seed is None:
            return []
        if np.ndim(seed) == 0:
            first = checks.integer("seed", seed, 0, 2**128)
            return list(range(first, first + self.num_envs))
        if len(seed) != self.num_envs:
            raise ValueError(f"Give one seed, or one for each of {self.num_envs} envs.")
        return [each if each is None else checks.integer("seed", each, 0, 2**128) for each in seed]

    def _reset_mask(self, given: Any) -> np.ndarray:
        if given is None:
            return np.ones(self.num_envs, bool)
        mask = np.asarray(given)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, one for each env.")
        if not mask.all() and not self._simulation.started:
            raise gym.error.ResetNeeded("Reset all envs once before resetting only some.")
        return mask


def _with_masks(info: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    return info | {f"_{name}": mask.copy() for name in info}


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = [each.value for each in AutoresetMode]
        raise ValueError(checks.unknown("autoreset_mode", mode, names)) from None
