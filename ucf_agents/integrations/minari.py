"""Datasets to and from Minari's local store, without loss. Needs the minari extra."""

import math
import warnings

import gymnasium as gym
import numpy as np

from ucf_agents.core.memory import require_memory
from ucf_agents.data.transitions import Transitions

try:
    import minari
    from minari.data_collector import EpisodeBuffer
except ImportError:
    raise ImportError("Minari is missing. Install ucf-gym with its minari extra.") from None

__all__ = ["from_minari", "to_minari"]

_ENV_ID = "ucf_env_id"


def to_minari(data: Transitions, dataset_id: str) -> None:
    """Store `data` under an id such as "maze/random-v0"."""
    frames, spaces = data.frames, data.spaces
    low, high = (0, 255) if frames.dtype == np.uint8 else (frames.min(), frames.max())
    buffers = [
        EpisodeBuffer(
            observations=episode["observations"],
            actions=episode["actions"],
            rewards=episode["rewards"],
            terminations=episode["terminated"],
            truncations=episode["truncated"],
            infos={},
        )
        for episode in data.episodes()
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="minari")  # about the author fields left empty
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            buffers,
            observation_space=gym.spaces.Box(low, high, spaces.shape, frames.dtype.type),
            action_space=gym.spaces.Discrete(spaces.actions, start=spaces.first_action),
            jpeg_encoding=False,
        )
    if data.env_id:
        dataset.storage.update_metadata({_ENV_ID: data.env_id})


def from_minari(dataset_id: str) -> Transitions:
    """Read a local Minari dataset of image observations and discrete actions."""
    dataset = minari.load_dataset(dataset_id)
    space = dataset.observation_space
    if not isinstance(space, gym.spaces.Box):
        raise ValueError(f"{dataset_id} has {type(space).__name__} observations, not images.")
    frames = dataset.total_steps + dataset.total_episodes
    needed = 2 * frames * math.prod(space.shape) * np.dtype(space.dtype).itemsize
    require_memory(needed, f"The dataset {dataset_id}", "Use a smaller one.")
    episodes = (
        {
            "observations": episode.observations,
            "actions": episode.actions,
            "rewards": episode.rewards,
            "terminated": episode.terminations,
            "truncated": episode.truncations,
        }
        for episode in dataset.iterate_episodes()
    )
    env_id = dataset.storage.metadata.get(_ENV_ID)
    return Transitions.from_episodes(episodes, dataset.action_space, env_id=env_id)
