"""The stored dataset and representation that a run may start from."""

import contextlib
from typing import Any

from ucf_agents.core import storage
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.pretraining.configs import LoopConfig
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.representation import kind_in_use
from ucf_agents.runs.config import RunConfig

INPUTS = ("data", "representation")


def inputs_of(config: RunConfig) -> dict[str, str]:
    return {name: getattr(config, name) for name in INPUTS if getattr(config, name)}


def manifest_of_input(name: str, path: str) -> dict[str, Any]:
    folder = storage.locate(path)
    kind = "dataset" if name == "data" else kind_in_use(folder)
    return storage.read_manifest(folder, kind)


def require_fit_with_inputs(config: RunConfig, envs: AnyEnv) -> None:
    for name, path in inputs_of(config).items():
        Spaces(**_description(name, path)["spaces"]).require_same(envs)


def fits_its_inputs(config: RunConfig) -> bool:
    """Whether the run has stored inputs, and they are of its env as it stands."""
    try:
        with contextlib.closing(config.recipe.make_batch(1)) as envs:
            require_fit_with_inputs(config, envs)
    except ValueError:
        return False
    return bool(inputs_of(config))


def settings_of_latent(config: RunConfig) -> type[LoopConfig]:
    """The config class of the method that has made the run's latent, or that will make it."""
    method = config.method
    if config.representation:
        method = _description("representation", config.representation)["method"]
    return method_class(method).config_class


def _description(name: str, path: str) -> dict[str, Any]:
    content = manifest_of_input(name, path)["content"]
    return dict(content.get("representation", content))
