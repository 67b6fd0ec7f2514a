"""Datasets to and from Minari's local store, without loss. Needs the minari extra."""

import contextlib
import dataclasses
import math
import re
import shutil
import tempfile
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ucf_agents.core.memory import require_memory
from ucf_agents.data.env_config import EnvConfig, bare_env_config, stored_env_config
from ucf_agents.data.origin import spec_of, storable
from ucf_agents.data.transitions import Transitions
from ucf_agents.data.wrappers import only_watches
from ucf_agents.storage.files import writing
from ucf_agents.storage.folders import VERSIONS
from ucf_agents.storage.migrations import minari_metadata
from ucf_agents.storage.trust import note_stored_names

try:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.dataset.minari_storage import is_image_space
    from minari.storage.datasets_root_dir import get_dataset_path
except ImportError:
    raise ImportError("Minari is missing. Install ucf-gym with its minari extra.") from None

__all__ = ["from_minari", "to_minari"]

_OURS = "ucf_gym"
_BYTES_AN_EPISODE = 40_000
_PADDING = 1.5  # HDF5 fills up the last chunk along each axis


def to_minari(data: Transitions, dataset_id: str) -> None:
    """Store `data` under an id such as "maze/random-v0".

    Minari wants an end flag on every episode, so one that was cut off is marked as truncated.
    """
    require_new_id(dataset_id)
    _require_room(data)
    space, spec = _space_and_spec(data)
    buffers = []
    cut_off = []
    for number, episode in enumerate(data.episodes()):
        terminated = episode["terminated"]
        truncated = episode["truncated"].copy()
        if not (terminated[-1] or truncated[-1]):
            truncated[-1] = True
            cut_off.append(number)
        steps = (episode[name] for name in ("observations", "actions", "rewards"))
        seed = data.episode_seeds[number] if data.episode_seeds else None
        buffers.append(EpisodeBuffer(None, seed, None, *steps, terminated, truncated, {}))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="minari")  # about the author fields left empty
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                buffers,
                algorithm_name=data.metadata.get("algorithm"),
                observation_space=space,
                action_space=data.spaces.as_gymnasium()[1],
                jpeg_encoding=False,
            )
        ours = data.env_tree() | {"version": VERSIONS["dataset"], "metadata": data.metadata}
        ours |= {"channels": data.spaces.channels, "cut_off": cut_off}
        dataset.storage.update_metadata({_OURS: ours, **spec})
    except BaseException:
        # Half a dataset makes Minari unable to list any of the others.
        shutil.rmtree(get_dataset_path(dataset_id), ignore_errors=True)
        raise


def require_new_id(dataset_id: str) -> None:
    if not re.fullmatch(r"([-\w]+/)*[-\w]+-v\d+", dataset_id):
        raise ValueError(
            f"A Minari id ends in a version, as in maze/random-v0, not {dataset_id!r}."
        )
    try:
        parse_dataset_id(dataset_id)
    except ValueError:
        raise ValueError(f"Minari cannot read the id {dataset_id!r}. Use longer names.") from None
    if get_dataset_path(dataset_id).exists():
        raise ValueError(f"Minari already has {dataset_id}. Choose another name or version.")


def from_minari(dataset_id: str) -> Transitions:
    """Read a local Minari dataset of image observations, with Discrete or Box actions.

    Minari stores images as JPEG unless it is told not to. Those do not count as the env's own.
    """
    dataset = minari.load_dataset(dataset_id)
    key, space = _image_entry(dataset.observation_space, dataset_id)
    frames = dataset.total_steps + dataset.total_episodes
    needed = 2 * frames * math.prod(space.shape) * np.dtype(space.dtype).itemsize
    require_memory(needed, f"The dataset {dataset_id}", "Use a smaller one.")
    ours = minari_metadata(dataset.storage.metadata)
    note_stored_names(ours, get_dataset_path(dataset_id))
    env_config = stored_env_config(ours) or _env_config_of(None if key else dataset.env_spec)
    if dataset.storage.jpeg_encoding and is_image_space(space):
        obstacle = "its frames went through JPEG, and are no longer those that it gives"
        env_config = env_config and dataclasses.replace(
            env_config, own_frames=False, obstacle=obstacle
        )
        warnings.warn(
            f"{dataset_id} holds JPEG frames, which differ from the env's own, so a model of them "
            "may fail in the env. If you can, record it again with jpeg_encoding=False.",
            stacklevel=2,
        )
    cut_off = set(ours.get("cut_off", ()))
    episodes = (
        {
            # A grey JPEG comes back without its channel axis.
            "observations": (episode.observations[key] if key else episode.observations).reshape(
                -1, *space.shape
            ),
            "actions": episode.actions,
            "rewards": episode.rewards,
            "terminated": episode.terminations,
            "truncated": np.logical_and(episode.truncations, episode.id not in cut_off),
        }
        for episode in dataset.iterate_episodes()
    )
    data = Transitions.from_episodes(episodes, dataset.action_space, channels=ours.get("channels"))
    seeds = [
        each.get("seed") for each in dataset.storage.get_episode_metadata(dataset.episode_indices)
    ]
    algorithm = dataset.storage.metadata.get("algorithm_name")
    return dataclasses.replace(
        data,
        env_config=env_config,
        episode_seeds=() if None in seeds else tuple(map(int, seeds)),
        metadata=ours.get("metadata", {"algorithm": algorithm} if algorithm else {}),
    )


def _image_entry(space: gym.Space[Any], dataset_id: str) -> tuple[str | None, gym.spaces.Box]:
    """The space of the images, and their key if the observations are a Dict."""
    entries: dict[Any, Any] = (
        dict(space.spaces) if isinstance(space, gym.spaces.Dict) else {None: space}
    )
    images = {
        key: each
        for key, each in entries.items()
        if isinstance(each, gym.spaces.Box) and len(each.shape) > 1
    }
    if len(images) != 1:
        raise ValueError(
            f"The observations of {dataset_id} must be an image, or a Dict with one. They have "
            f"{list(images) or 'none'}. Pick one yourself, and use Transitions.from_episodes."
        )
    return next(iter(images.items()))


def _require_room(data: Transitions) -> None:
    """HDF5 ends the whole process if a write fails, so the room is tried out first."""
    needed = _PADDING * data.frames.nbytes + _BYTES_AN_EPISODE * len(data.episode_lengths)
    store = get_dataset_path()
    with writing(store), tempfile.TemporaryFile(dir=store, buffering=0) as trial:
        while trial.tell() < needed:
            trial.write(bytes(2**20))


def _space_and_spec(data: Transitions) -> tuple[gym.Space[Any], dict[str, str]]:
    """With the spec, Minari's `recover_environment` makes the env that the data came from."""
    frames = data.frames
    # There is none if no single env gives these frames, or if the spec holds a function.
    with contextlib.suppress(ValueError, TypeError, OSError):
        if data.env_config and not data.env_config.has_no_single:
            with contextlib.closing(data.env_config.make()) as env:
                space = env.observation_space
            if (space.shape, space.dtype) == (data.spaces.shape, frames.dtype):
                return space, {"env_spec": spec_of(data.env_config).to_json()}
    plain: Any = float if frames.dtype.kind == "f" else int
    low, high = (0, 255) if frames.dtype == np.uint8 else map(plain, (frames.min(), frames.max()))
    return gym.spaces.Box(low, high, data.spaces.shape, frames.dtype.type), {}


def _env_config_of(spec: EnvSpec | None) -> EnvConfig | None:
    """Of a dataset that Minari's collector wrote. Its spec cannot be trusted with wrappers."""
    if spec is None or not all(only_watches(each.name) for each in spec.additional_wrappers):
        return None
    options = {name: value for name, value in spec.kwargs.items() if name != "world"}
    if spec.max_episode_steps != getattr(gym.registry.get(spec.id), "max_episode_steps", None):
        options["max_episode_steps"] = spec.max_episode_steps or -1
    return bare_env_config(spec.id, storable(options))
