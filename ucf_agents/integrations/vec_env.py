"""A Gymnasium vector env as a VecEnv of Stable-Baselines3."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.vec_env import VecEnv

from ucf_agents.data.env_checks import checked_frames, checked_rewards
from ucf_agents.data.rollout import autoreset_mode, final_observations, reset_some
from ucf_agents.data.wrappers import layers_of

_TRIAL_STEPS = 3
_OF_THE_END = ("final_obs", "final_info", "episode")


class VecEnvAdapter(VecEnv):
    """A Gymnasium VectorEnv, under any autoreset mode, as a Stable-Baselines3 VecEnv.

    Attributes and methods are those of each env in a sync or async vector env, and otherwise those
    of the whole batch. Unless the envs reset in the same step, they must be able to reset one env
    alone, which is tried at once.
    """

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, gym.vector.VectorEnv):
            raise ValueError("VecEnvAdapter takes a vector env. Make one with gym.make_vec.")
        self.envs = envs
        self._core: Any = envs.unwrapped
        self._resets_itself = autoreset_mode(envs) is AutoresetMode.SAME_STEP
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._episodes = np.zeros((self.num_envs, 2))
        self._started = time.time()
        is_known = isinstance(envs, SyncVectorEnv | AsyncVectorEnv) or hasattr(envs, "world")
        if not is_known:
            self._try_out()

    def _try_out(self) -> None:
        checked_frames(self.envs, "reset", self.envs.reset()[0])
        if self._resets_itself or self.num_envs == 1:
            return
        actions = batch_space(
            self.action_space,
            self.num_envs,
        )
        actions.seed(0)
        for _ in range(_TRIAL_STEPS):
            observations = self.envs.step(actions.sample())[0]
        reset_some(self.envs, np.arange(self.num_envs) == 0, observations)

    def reset(self) -> np.ndarray:
        if any(options != self._options[0] for options in self._options):
            raise ValueError("A vector env takes the same reset options for all its envs.")
        self._episodes[:] = 0
        # Stable-Baselines3 counts up from the first seed, as vector envs do. Few take a list.
        observations, info = self.envs.reset(seed=self._seeds[0], options=self._options[0] or None)
        self.reset_infos = _for_each_env(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return checked_frames(self.envs, "reset", observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        observations = checked_frames(self.envs, "step", observations)
        rewards = checked_rewards(rewards, self.num_envs)
        ended = terminated | truncated
        infos = _for_each_env(info, self.num_envs)
        self._episodes += np.column_stack([rewards, np.ones(self.num_envs)])
        if ended.any():
            if self._resets_itself:
                finals = final_observations(info, ended)
                of_reset = {name: each for name, each in info.items() if name not in _OF_THE_END}
            else:
                finals = observations[ended]
                observations, of_reset = reset_some(self.envs, ended, observations)
            reset_infos = _for_each_env(of_reset, self.num_envs)
            for env, final in zip(np.flatnonzero(ended), finals, strict=True):
                self.reset_infos[env] = reset_infos[env]
                total, length = self._episodes[env]
                seconds = time.time() - self._started
                episode = infos[env].get("episode", {"r": total, "l": int(length), "t": seconds})
                infos[env] = {"episode": episode} | infos[env].get("final_info", infos[env])
                infos[env]["terminal_observation"] = final
                infos[env]["TimeLimit.truncated"] = bool(truncated[env] and not terminated[env])
            self._episodes[ended] = 0
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        pictures: Any = self.envs.render()
        return list(pictures or ())

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        chosen = self._get_indices(indices)
        if self._has_own_attribute(attr_name):
            return [getattr(self._owner_of(attr_name), attr_name) for _ in chosen]
        values = self._core.call("get_wrapper_attr", attr_name)
        return [values[index] for index in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        chosen = self._get_indices(indices)
        if isinstance(self._core, SyncVectorEnv) and not self._is_on_a_wrapper(attr_name):
            for index in chosen:
                self._core.envs[index].set_wrapper_attr(attr_name, value)
        elif isinstance(self._core, AsyncVectorEnv) and not self._is_on_a_wrapper(attr_name):
            is_all = self._is_all(indices)
            values = [value] * self.num_envs if is_all else self.get_attr(attr_name)
            for index in chosen:
                values[index] = value
            self._core.set_attr(attr_name, values)
        else:
            self._require_all(indices)
            setattr(self._owner_of(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        if isinstance(self._core, SyncVectorEnv) and not self._has_own_attribute(method_name):
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]
        self._require_all(indices)
        if not self._has_own_attribute(method_name):
            return list(self._core.call(method_name, *args, **kwargs))
        result = getattr(self._owner_of(method_name), method_name)(*args, **kwargs)
        return list(result) if method_name == "action_masks" else [result] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        envs = self._core.envs if isinstance(self._core, SyncVectorEnv) else [None] * self.num_envs
        layers = (layers_of(envs[index]) for index in self._get_indices(indices))
        return [any(isinstance(layer, wrapper_class) for layer in each) for each in layers]

    def _has_own_attribute(self, name: str) -> bool:
        """Whether the name is to be looked up on the batch, and not on each env in it."""
        if self._is_on_a_wrapper(name) or not isinstance(
            self._core, SyncVectorEnv | AsyncVectorEnv
        ):
            return True
        # Asking an async env for what it lacks would end its process.
        return not all(self._core.call("has_wrapper_attr", name))

    def _is_on_a_wrapper(self, name: str) -> bool:
        is_standard = hasattr(gym.vector.VectorEnv, name) or hasattr(gym.vector.VectorWrapper, name)
        return not is_standard and any(hasattr(layer, name) for layer in layers_of(self.envs))

    def _owner_of(self, name: str) -> Any:
        """A batch that is one object has its options on its world."""
        owners = [*layers_of(self.envs), self._core, getattr(self._core, "world", None)]
        return next((each for each in owners if hasattr(each, name)), self._core)

    def _is_all(self, indices: Any) -> bool:
        return set(self._get_indices(indices)) == set(range(self.num_envs))

    def _require_all(self, indices: Any) -> None:
        if not self._is_all(indices):
            raise ValueError(
                "These envs can only be changed or called together. Leave out indices."
            )


def _for_each_env(info: dict[str, Any], count: int) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, values in info.items():
        rows = _for_each_env(values, count) if isinstance(values, dict) else values
        if not name.startswith("_") and hasattr(rows, "__len__") and len(rows) == count:
            for env in np.flatnonzero(info.get(f"_{name}", np.ones(count))).tolist():
                infos[env][name] = rows[env]
    return infos
