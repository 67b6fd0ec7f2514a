"""Datasets to and from Minari's local store, without loss. Needs the minari extra."""

import contextlib
import dataclasses
import math
import re
import shutil
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ucf_agents.core.memory import require_memory
from ucf_agents.data.recipe import env_tree, storable, stored_recipe
from ucf_agents.data.transitions import Transitions
from ucf_agents.storage.trust import note_stored_names

try:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage.datasets_root_dir import get_dataset_path
except ImportError:
    raise ImportError("Minari is missing. Install ucf-gym with its minari extra.") from None

__all__ = ["from_minari", "to_minari"]

_OURS = "ucf_gym"
_RELEASED_ENV_ID = "ucf_env_id"
_HARMLESS_WRAPPERS = {"DataCollector", "RecordEpisodeStatistics", "Monitor"}


def to_minari(data: Transitions, dataset_id: str) -> None:
    """Store `data` under an id such as "maze/random-v0".

    Minari wants an end flag on every episode, so one that was cut off is marked as truncated.
    """
    require_new_id(dataset_id)
    frames = data.frames
    spaces = data.spaces
    plain: Any = float if frames.dtype.kind == "f" else int
    low, high = (0, 255) if frames.dtype == np.uint8 else map(plain, (frames.min(), frames.max()))
    buffers = []
    cut_off = []
    for number, episode in enumerate(data.episodes()):
        terminated = episode["terminated"]
        truncated = episode["truncated"].copy()
        if not (terminated[-1] or truncated[-1]):
            truncated[-1] = True
            cut_off.append(number)
        steps = (episode[name] for name in ("observations", "actions", "rewards"))
        buffers.append(EpisodeBuffer(None, None, None, *steps, terminated, truncated, {}))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="minari")  # about the author fields left empty
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                buffers,
                observation_space=gym.spaces.Box(low, high, spaces.shape, frames.dtype.type),
                action_space=gym.spaces.Discrete(spaces.actions, start=spaces.first_action),
                jpeg_encoding=False,
            )
        ours = env_tree(data.env_id, data.recipe)
        ours |= {"options": data.env_options, "channels": spaces.channels}
        dataset.storage.update_metadata({_OURS: ours | {"cut_off": cut_off}, **_spec_of(data)})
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
    """Read a local Minari dataset of image observations and discrete actions."""
    dataset = minari.load_dataset(dataset_id)
    key, space = _image_entry(dataset.observation_space, dataset_id)
    frames = dataset.total_steps + dataset.total_episodes
    needed = 2 * frames * math.prod(space.shape) * np.dtype(space.dtype).itemsize
    require_memory(needed, f"The dataset {dataset_id}", "Use a smaller one.")
    metadata = dataset.storage.metadata
    spec = None if key else dataset.env_spec
    ours = metadata.get(_OURS) or _origin(spec, metadata.get(_RELEASED_ENV_ID))
    note_stored_names(ours, get_dataset_path(dataset_id))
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
    data = Transitions.from_episodes(
        episodes, dataset.action_space, env_id=ours["env_id"], channels=ours.get("channels")
    )
    return dataclasses.replace(data, env_options=ours["options"], recipe=stored_recipe(ours))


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


def _spec_of(data: Transitions) -> dict[str, str]:
    """With this, Minari's `recover_environment` makes the env that the data came from."""
    if data.recipe is None or data.recipe.id.rpartition(":")[2] not in gym.registry:
        return {}
    # It gets none if no single env gives these frames, or if the spec holds a function.
    with contextlib.suppress(ValueError, TypeError), contextlib.closing(data.recipe.make()) as env:
        if env.spec and env.observation_space.shape == data.spaces.shape:
            return {"env_spec": env.spec.to_json()}
    return {}


def _origin(spec: EnvSpec | None, env_id: str | None) -> dict[str, Any]:
    """Of a dataset that Minari's collector or our first release wrote."""
    if spec is None or {each.name for each in spec.additional_wrappers} - _HARMLESS_WRAPPERS:
        return {"env_id": env_id, "options": {}}
    options = {name: value for name, value in spec.kwargs.items() if name != "world"}
    return {"env_id": spec.id, "options": storable(options)}
