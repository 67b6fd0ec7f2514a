"""Telling whether a stored run is the one that is asked for, so that it may go on."""

import warnings
from pathlib import Path
from typing import Any

from ucf_agents.pretraining.settings import AUTO
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.inputs import INPUTS, checksum_of, portable
from ucf_agents.workbench.loading import learner_class

_FREE_TO_CHANGE = ("device", "threads", "checkpoint_seconds", "tensorboard", *INPUTS)
_CHOSEN = ("learner", "method")

Flat = dict[str, Any]


def as_before(asked: RunConfig, folder: RunFolder) -> RunConfig:
    """The stored run's own settings, provided that nothing else is `asked`, which is portable."""
    stored = folder.config()
    if folder.manifest().get("saved_over"):
        raise ValueError(
            f"A model was saved over the run in {folder.path}, so it cannot go on. Score that "
            "model with `ucf evaluate`, or start again with --overwrite."
        )
    for name in INPUTS:
        _require_same_input(name, asked, stored, folder)
    # What "auto" stood for then is the same request as "auto".
    asked_then = folder.manifest()["asked"]
    for name in _CHOSEN:
        if asked_then.get(name) == AUTO and getattr(asked, name) == getattr(stored, name):
            asked = asked.changed({name: AUTO})
    _require_same_settings(asked, portable(stored).flat(), folder)
    return stored.changed({name: getattr(asked, name) for name in _FREE_TO_CHANGE})


def _require_same_settings(asked: RunConfig, stored: Flat, folder: RunFolder) -> None:
    asked_then = folder.manifest()["asked"]
    chosen = {
        name: stored[name]
        for name, value in asked.flat().items()
        if value == AUTO and name in _CHOSEN
    }
    if not _differences(asked.flat() | chosen, stored):
        return
    # A later release may have other presets and more settings. The same request must still resume.
    if asked_then and not _differences(asked.flat(), RunConfig().flat() | asked_then):
        return

    with warnings.catch_warnings(action="ignore"):  # stored defaults would count as unused wishes
        meant = learner_class(asked).resolved(asked).flat()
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
    checksum = folder.manifest()["inputs"].get(name)
    if not (new and old):
        is_same = new == old
    elif checksum is None:  # the first release stored only the path
        is_same = new == old or Path(new) == Path(old).expanduser().resolve()
    else:
        is_own_copy = name == "representation" and Path(new) == folder.path.resolve()
        is_unread = new == old and (is_own_copy or not Path(new).exists())
        is_same = is_unread or checksum_of(name, new) == checksum
    if not is_same:
        raise ValueError(
            f"{folder.path} was started with {name} = {old!r}, and {new!r} does not hold what that "
            "held. Resume it with the same input, or choose another --out."
        )
