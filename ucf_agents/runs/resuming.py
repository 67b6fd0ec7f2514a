"""Writing out what a run's settings mean, and telling whether a stored run meant the same."""

import contextlib
import dataclasses
import functools
import warnings
from pathlib import Path
from typing import Any

from ucf_agents.core.imports import without_module
from ucf_agents.data.collect import collect
from ucf_agents.data.recipe import EnvRecipe, known_id
from ucf_agents.data.wrappers import read_wrapper
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.inputs import INPUTS, inputs_of, manifest_of_input, require_fit_with_inputs
from ucf_agents.runs.loading import LEARNERS
from ucf_envs import World

_FREE_TO_CHANGE = ("device", "threads", "checkpoint_seconds", "tensorboard", *INPUTS)

Flat = dict[str, Any]


def portable(config: RunConfig) -> RunConfig:
    """The same settings in a form that means the same from any working directory."""
    changes: dict[str, Any] = {"env": known_id(config.env)}
    # What the user names is imported before any stored file can name it too.
    without_module(config.method)
    for wrapper in config.wrappers:
        read_wrapper(wrapper)
    bare = EnvRecipe(config.env, config.env_options)
    if bare.is_world:
        with contextlib.closing(bare.make_batch(1)) as envs:
            world: World = envs.unwrapped.world  # type: ignore[union-attr]
        changes["env_options"] = world.portable(config.env_options)
    for name, path in inputs_of(config).items():
        if Path(path).expanduser().exists():
            changes[name] = str(Path(path).expanduser().resolve())
    return dataclasses.replace(config, **changes)


def resolved(config: RunConfig) -> RunConfig:
    """The settings with the presets for their env filled in."""
    job_class, _ = LEARNERS[config.learner]
    config = job_class.suited(config)
    require_fit = functools.partial(require_fit_with_inputs, config)
    config = config.in_env(config.recipe.fitting(require_fit))
    with contextlib.closing(config.recipe.make_batch(1)) as envs:
        env_id = collect(envs, 1, channels=config.channels).env_id
    return job_class.resolved(config, env_id)


def checksums(config: RunConfig) -> dict[str, str]:
    """Of the stored dataset and representation that the run reads."""
    inputs = inputs_of(config).items()
    return {name: str(manifest_of_input(name, path).get("sha256")) for name, path in inputs}


def as_before(config: RunConfig, folder: RunFolder) -> RunConfig:
    """The stored run's own settings, provided that `config` asks for nothing else."""
    asked = portable(config)
    stored = folder.config()
    if folder.manifest().get("saved_over"):
        raise ValueError(
            f"A model was saved over the run in {folder.path}, so it cannot go on. Score that "
            "model with `ucf evaluate`, or start again with --overwrite."
        )
    for name in INPUTS:
        _require_same_input(name, asked, stored, folder)
    _require_same_settings(asked, portable(stored).flat(), folder)
    return stored.changed({name: getattr(asked, name) for name in _FREE_TO_CHANGE})


def _require_same_settings(asked: RunConfig, stored: Flat, folder: RunFolder) -> None:
    asked_then = folder.manifest().get("asked")
    if not _differences(asked.flat(), stored):
        return
    # A later release may have other presets and more settings. The same request must still resume.
    if asked_then and not _differences(asked.flat(), RunConfig().flat() | asked_then):
        return

    meant = resolved(asked).flat()
    said = {name: value for name, value in asked.flat().items() if value is not None}
    meant = {name: value for name, value in meant.items() if name in stored or name in said}
    changed = _differences(meant, stored)
    for name in changed:
        # The first release did not store which settings came from its presets.
        if asked_then or name in said or name.startswith("env_options."):
            raise ValueError(
                f"{folder.path} was started with {name} = {stored.get(name)!r}, not "
                f"{meant.get(name)!r}. Resume it with the same settings, or choose another --out."
            )
    if changed:
        kept = ", ".join(f"{name} = {stored[name]}" for name in changed)
        warnings.warn(f"{folder.path} keeps its own settings: {kept}.", stacklevel=4)


def _differences(first: Flat, second: Flat) -> list[str]:
    """A run that was stored keeps its kind of vector env, since its frames may depend on that."""
    names = (name for name in first | second if name not in (*_FREE_TO_CHANGE, "own_vector_env"))
    return [name for name in names if first.get(name) != second.get(name)]


def _require_same_input(name: str, asked: RunConfig, stored: RunConfig, folder: RunFolder) -> None:
    """An input may have moved, and may be gone once the run has no more need of it."""
    new = getattr(asked, name)
    old = getattr(stored, name)
    checksum = folder.manifest().get("inputs", {}).get(name)
    if not (new and old):
        is_same = new == old
    elif checksum is None:  # the first release stored only the path
        is_same = new == old or Path(new) == Path(old).expanduser().resolve()
    else:
        is_own_copy = name == "representation" and Path(new) == folder.path.resolve()
        is_unread = new == old and (is_own_copy or not Path(new).exists())
        is_same = is_unread or manifest_of_input(name, new).get("sha256") == checksum
    if not is_same:
        raise ValueError(
            f"{folder.path} was started with {name} = {old!r}, and {new!r} does not hold what that "
            "held. Resume it with the same input, or choose another --out."
        )
