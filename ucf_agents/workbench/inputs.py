"""What a run starts from: its env, and any stored dataset or representation."""

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any

from ucf_agents.core.profiles import CONTINUOUS
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.collect import collect
from ucf_agents.data.env_config import EnvConfig, known_id
from ucf_agents.data.wrappers import check_typed
from ucf_agents.pretraining.representation import kind_in_use
from ucf_agents.storage import trees
from ucf_agents.storage.trust import without_module
from ucf_agents.workbench.config import RunConfig
from ucf_envs import World

INPUTS = ("data", "representation")


def portable(config: RunConfig) -> RunConfig:
    """The same settings in a form that means the same from any working directory."""
    changes: dict[str, Any] = {"env": known_id(config.env)}
    # What the user names is imported before any stored file can name it too.
    without_module(config.method)
    check_typed(config.wrappers)
    bare = EnvConfig(config.env, config.env_options)
    if bare.is_world:
        with contextlib.closing(bare.make_batch(1)) as envs:
            world: World = envs.unwrapped.world  # type: ignore[union-attr]
        changes["env_options"] = world.portable(config.env_options)
    for name, path in _inputs_of(config).items():
        if Path(path).expanduser().exists():
            changes[name] = str(Path(path).expanduser().resolve())
    return dataclasses.replace(config, **changes)


def in_fitting_env(config: RunConfig) -> tuple[RunConfig, str | None]:
    """With the kind of batch that fits the inputs, and the place of the presets for it."""
    config = config.in_env(config.env_config.fitting(functools.partial(_require_fit, config)))
    with contextlib.closing(config.env_config.make_batch(1)) as envs:
        sample = collect(envs, 1, channels=config.channels)
    return config, CONTINUOUS if sample.spaces.is_continuous else sample.env_id


def fits_its_inputs(config: RunConfig) -> bool:
    """Whether the run has stored inputs, and they are of its env as it stands."""
    with (
        contextlib.suppress(ValueError),
        contextlib.closing(config.env_config.make_batch(1)) as envs,
    ):
        _require_fit(config, envs)
        return bool(_inputs_of(config))
    return False


def given_method(config: RunConfig) -> str | None:
    """The method that has made the run's latent, if that is given."""
    path = config.representation
    return _description("representation", path)["method"] if path else None


def checksums(config: RunConfig) -> dict[str, str]:
    return {name: checksum_of(name, path) for name, path in _inputs_of(config).items()}


def checksum_of(name: str, path: str) -> str:
    return str(_manifest(name, path).get("sha256"))


def _inputs_of(config: RunConfig) -> dict[str, str]:
    return {name: getattr(config, name) for name in INPUTS if getattr(config, name)}


def _require_fit(config: RunConfig, envs: AnyEnv) -> None:
    for name, path in _inputs_of(config).items():
        Spaces(**_description(name, path)["spaces"]).require_same(envs)


def _manifest(name: str, path: str) -> dict[str, Any]:
    folder = trees.locate(path)
    return trees.read_manifest(folder, "dataset" if name == "data" else kind_in_use(folder))


def _description(name: str, path: str) -> dict[str, Any]:
    content = _manifest(name, path)["content"]
    return dict(content.get("representation", content))
