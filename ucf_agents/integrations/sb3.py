"""Stable-Baselines3 on a frozen latent, and on natively batched envs."""

import copy
import json
from typing import Any

import gymnasium as gym
import numpy as np
import safetensors.torch
import torch
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from ucf_agents.core.pixels import as_numpy, require_scale
from ucf_agents.integrations.vec_env import VecEnvAdapter
from ucf_agents.methods import Representation
from ucf_agents.storage import trees
from ucf_agents.storage.folders import VERSIONS
from ucf_agents.storage.migrations import migrated

__all__ = ["FrozenEncoder", "LatentObservation", "VecEnvAdapter"]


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
        if tree["version"] > VERSIONS["representation"]:
            raise trees.FormatError("This model's encoder has a newer format. Upgrade ucf-gym.")
        tree = migrated("representation", tree, tree["version"])
        tree["weights"] = safetensors.torch.load(weights)
        representation = Representation.from_tree(tree, encoder)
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
        tree |= {"version": VERSIONS["representation"], "decoder": None}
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
