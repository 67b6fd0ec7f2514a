"""Stable-Baselines3 on a frozen latent, and on natively batched envs."""

import copy
import json
import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import safetensors.torch
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv

from ucf_agents.core import storage
from ucf_agents.core.pixels import as_numpy, require_scale
from ucf_agents.data.rollout import (
    autoreset_mode,
    final_observations,
    require_every_row,
    reset_some,
)
from ucf_agents.pretraining.representation import Representation

__all__ = ["FrozenEncoder", "LatentObservation", "VecEnvAdapter"]

_TRIAL_STEPS = 3


class LatentObservation(
    gym.ObservationWrapper[np.ndarray, Any, Any], gym.utils.RecordConstructorArgs
):
    """A wrapper whose observations are zc and zu side by side, centred and scaled, as (n,)."""

    def __init__(self, env: gym.Env[Any, Any], representation: Representation) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, representation=representation)
        gym.ObservationWrapper.__init__(self, env)
        representation.spaces.require_same(env)
        self._representation = representation
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (representation.sizes.latent,))

    def observation(self, observation: Any) -> np.ndarray:
        model = self._representation.model
        return (
            model.dynamics.scaler(model.encode(model.spaces.as_batch(observation)[0]))[0]
            .cpu()
            .numpy()
        )


class FrozenEncoder(BaseFeaturesExtractor):
    """A features extractor: `PPO("CnnPolicy", env, policy_kwargs=FrozenEncoder.policy_kwargs(r))`.

    The weights travel in the arguments, so a saved model needs no other file. They are kept out of
    the module tree, beyond the reach of initialisation, optimisers and target updates.
    """

    def __init__(
        self,
        observation_space: gym.Space[Any],
        description: str,
        weights: bytes,
        encoder: torch.nn.Module | None = None,
    ) -> None:
        tree = json.loads(description)
        if tree["version"] > storage.VERSIONS["representation"]:
            raise storage.FormatError("This model's encoder has a newer format. Upgrade ucf-gym.")
        representation = Representation.from_tree(
            tree | {"weights": safetensors.torch.load(weights)}, encoder
        )
        shape = representation.spaces.shape
        given = observation_space.shape or ()
        if given not in (shape, (shape[-1], *shape[:-1])):
            raise ValueError(f"The encoder takes observations of shape {shape}, not {given}.")
        super().__init__(observation_space, representation.sizes.latent)
        self._hidden = (representation,)
        self._was_transposed = given != shape
        self._was_divided = is_image_space(observation_space)

    @classmethod
    def policy_kwargs(cls, representation: Representation) -> dict[str, Any]:
        """Return the `policy_kwargs` that make a policy see this representation's latent."""
        tree = representation.to_tree()
        tree["version"] = storage.VERSIONS["representation"]
        weights = {
            name: each.cpu().clone(memory_format=torch.contiguous_format)
            for name, each in tree.pop("weights").items()
        }
        arguments: dict[str, Any] = {
            "description": json.dumps(tree),
            "weights": safetensors.torch.save(weights),
        }
        if representation.model.has_own_encoder:
            arguments["encoder"] = copy.deepcopy(representation.encoder).cpu()
        return {"features_extractor_class": cls, "features_extractor_kwargs": arguments}

    @property
    def representation(self) -> Representation:
        """The representation inside."""
        return self._hidden[0]

    @torch.no_grad()
    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        representation = self.representation
        if representation.device != observations.device:
            representation.to(observations.device)
        is_divided = self._was_divided and observations.max() <= 1
        frames = (observations * 255).round() if is_divided else observations
        if not self._was_divided:  # as under VecNormalize
            require_scale(
                as_numpy(frames), representation.spaces.black, representation.spaces.white
            )
        frames = frames.movedim(1, -1) if self._was_transposed else frames
        return representation.model.dynamics.scaler(representation.model(frames))


class VecEnvAdapter(VecEnv):
    """A Gymnasium VectorEnv, under any autoreset mode, as a Stable-Baselines3 VecEnv.

    The envs are one object: attributes and methods are those of the whole batch. Unless they reset
    in the same step, they must be able to reset one env alone, which is tried at once.
    """

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, gym.vector.VectorEnv):
            raise ValueError("VecEnvAdapter takes a vector env. Make one with gym.make_vec.")
        self.envs = envs
        self._resets_itself = autoreset_mode(envs) is AutoresetMode.SAME_STEP
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._episodes = np.zeros((self.num_envs, 2))
        self._started = time.time()
        is_known = isinstance(envs, SyncVectorEnv | AsyncVectorEnv) or hasattr(envs, "world")
        if not is_known:
            self._try_out()

    def _try_out(self) -> None:
        require_every_row(self.envs, self.envs.reset()[0])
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
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        ended = terminated | truncated
        infos = _for_each_env(info, self.num_envs)
        self._episodes += np.column_stack([rewards, np.ones(self.num_envs)])
        if ended.any():
            if self._resets_itself:
                finals = final_observations(info, ended)
            else:
                finals = observations[ended]
                observations = reset_some(self.envs, ended, observations)
            for env, final in zip(np.flatnonzero(ended), finals, strict=True):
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
        return [getattr(self.envs.unwrapped, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._require_all(indices)
        setattr(self.envs.unwrapped, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        self._require_all(indices)
        return [getattr(self.envs.unwrapped, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _require_all(self, indices: Any) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError("The envs are one batch and change together. Leave out indices.")


def _for_each_env(info: dict[str, Any], count: int) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, values in info.items():
        rows = _for_each_env(values, count) if isinstance(values, dict) else values
        if not name.startswith("_") and hasattr(rows, "__len__") and len(rows) == count:
            for env in np.flatnonzero(info.get(f"_{name}", np.ones(count))).tolist():
                infos[env][name] = rows[env]
    return infos
