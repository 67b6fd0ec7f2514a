"""Fixing what a run's settings mean, and telling whether a stored run meant the same."""

import contextlib
import dataclasses
import warnings
from pathlib import Path
from typing import Any

from ucf_agents.core import storage
from ucf_agents.data.collect import collect
from ucf_agents.data.envs import known_id, make_envs
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.representation import kind_holding_representation
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_envs import World

_INPUTS = ("data", "representation")
_FREE_TO_CHANGE = ("device", "threads", "checkpoint_seconds", "tensorboard", *_INPUTS)


def pinned(config: RunConfig) -> RunConfig:
    """The same settings in a form that means the same from any folder."""
    env, options = known_id(config.env), config.env_options
    with contextlib.closing(make_envs(env, 1, options)) as envs:
        world = getattr(envs.unwrapped, "world", None)
    paths: dict[str, Any] = {
        name: str(Path(path).expanduser().resolve())
        for name in _INPUTS
        if (path := getattr(config, name)) and Path(path).expanduser().exists()
    }
    options = world.portable(options) if isinstance(world, World) else options
    return dataclasses.replace(config, env=env, env_options=options, **paths)


def resolved(config: RunConfig) -> RunConfig:
    with contextlib.closing(make_envs(config.env, 1, config.env_options, config.wrappers)) as envs:
        env_id = collect(envs, 1, channels=config.channels).env_id
    return config.resolved(env_id, method_class(config.method).config_class)


def checksums(config: RunConfig) -> dict[str, str]:
    """Of the stored dataset and representation that the run reads."""
    return {name: _checksum(name, path) for name in _INPUTS if (path := getattr(config, name))}


def as_before(config: RunConfig, folder: RunFolder) -> RunConfig:
    """The stored run's own settings, provided that `config` asks for nothing else."""
    stored, manifest, asked = folder.config(), folder.manifest(), pinned(config)
    if manifest.get("saved_over"):
        raise ValueError(
            f"A model was saved over the run in {folder.path}, so it cannot go on. Score that "
            "model with `ucf evaluate`, or start again with --overwrite."
        )
    _require_same_inputs(asked, stored, folder)
    before = pinned(stored).flat()
    # A later release may have other presets, and what was asked for then must still resume.
    if _differences(asked.flat(), before) and _differences(asked.flat(), manifest.get("asked", {})):
        now = {name: value for name, value in resolved(asked).flat().items() if name in before}
        changed = _differences(now | _of_env(asked.flat()), before)
        # The first release did not store which settings came from its presets.
        said = {name for name, value in asked.flat().items() if value is not None}
        for name in changed:
            if "asked" in manifest or name in said or name.startswith("env_options."):
                raise ValueError(
                    f"{folder.path} was started with {name} = {before.get(name)!r}, not "
                    f"{(now | asked.flat()).get(name) if name in said else now.get(name)!r}. "
                    "Resume it with the same settings, or choose another --out."
                )
        if changed:
            kept = ", ".join(f"{name} = {before[name]}" for name in changed)
            warnings.warn(f"{folder.path} keeps its own settings: {kept}.", stacklevel=3)
    return stored.changed({name: getattr(asked, name) for name in _FREE_TO_CHANGE})


def _of_env(flat: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flat.items() if name.startswith("env_options.")}


def _differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    names = (name for name in first | second if name not in _FREE_TO_CHANGE)
    return [name for name in names if first.get(name) != second.get(name)]


def _require_same_inputs(asked: RunConfig, stored: RunConfig, folder: RunFolder) -> None:
    """An input may have moved, and may be gone once the run has no more need of it."""
    known = folder.manifest().get("inputs", {})
    for name in _INPUTS:
        new, old = getattr(asked, name), getattr(stored, name)
        if new and old and name in known:
            is_own_copy = Path(new) == folder.path.resolve() and name == "representation"
            is_unread = new == old and (is_own_copy or not Path(new).exists())
            if is_unread or _checksum(name, new) == known[name]:
                continue
        elif new == old or (new and old and Path(new) == Path(old).expanduser().resolve()):
            continue
        raise ValueError(
            f"{folder.path} was started with {name} = {old!r}, and {new!r} does not hold what that "
            "held. Resume it with the same input, or choose another --out."
        )


def _checksum(name: str, path: str) -> str:
    folder = storage.locate(path)
    kind = "dataset" if name == "data" else kind_holding_representation(folder)
    return str(storage.read_manifest(folder, kind).get("sha256"))
