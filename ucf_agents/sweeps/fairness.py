"""Giving the methods of a sweep the same budget and encoder, and saying what else differs."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ucf_agents.pretraining.settings import MethodConfig
from ucf_agents.storage import trees
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder

_BUDGET = ("updates", "dynamics_updates", "batch_size", "dynamics_batch_size")
_ENCODER = (
    "stem",
    "tile_size",
    "colour_key",
    "controllable_head",
    "controllable_size",
    "uncontrollable_head",
    "uncontrollable_size",
)
_OF_NO_CONSEQUENCE = ("seed", "method", "threads", "checkpoint_seconds", "tensorboard")
_SHARED = tuple(f"pretrain.{field.name}" for field in dataclasses.fields(MethodConfig))
_PRIORS_OF_RULES = {"grid": "a lattice of tiles", "objects": "sprites of flat colour"}
_ABSENT = "–"


def with_equal_budgets(
    arms: Mapping[str, RunConfig], resolved: Mapping[str, RunConfig]
) -> dict[str, RunConfig]:
    """Each method gets the largest budget that any has by its preset, and none starts afresh.

    Those that can take our split encoder get that of the first arm which has one by its preset.
    Arms are matched only if they ask for the same things but the method.
    """
    equal = dict(arms)
    terms = {name: _without_method(config) for name, config in arms.items()}
    for name, config in arms.items():
        rivals = [other for other in arms if terms[other] == terms[name]]
        is_pretrained = config.learner not in _PRIORS_OF_RULES and not config.representation
        if is_pretrained and len({arms[other].method for other in rivals}) > 1:
            budget = {
                key: max(resolved[other].pretrain[key] for other in rivals) for key in _BUDGET
            }
            shared = (
                budget | {"restarts": 0} | _encoder(resolved[name], [resolved[r] for r in rivals])
            )
            equal[name] = config.changed({"pretrain": shared | config.pretrain})
    return equal


def _encoder(own: RunConfig, rivals: Sequence[RunConfig]) -> dict[str, Any]:
    splits = [each.pretrain for each in rivals if _has_zu(each)]
    if not splits or "stem" not in own.pretrain:
        return {}
    shared = {key: splits[0][key] for key in _ENCODER}
    if "vae_network" in own.pretrain:
        return shared | {"vae_network": "split"}
    # A method that was written without a zu would leave one untrained.
    return {k: v for k, v in shared.items() if _has_zu(own) or not k.startswith("uncontrollable")}


def _has_zu(config: RunConfig) -> bool:
    return bool(config.pretrain.get("uncontrollable_head", "none") != "none")


def priors_of(run: RunFolder) -> str:
    config = run.config()
    if config.learner in _PRIORS_OF_RULES:
        return _PRIORS_OF_RULES[config.learner]
    if not trees.exists(run.path, "representation"):
        return ""
    stored = trees.read_manifest(run.path, "representation")["content"]
    return ", ".join(stored["priors"]) or "none" if "priors" in stored else "not recorded"


def _without_method(config: RunConfig) -> RunConfig:
    """Settings of the losses belong to the method."""
    loop = {key: value for key, value in config.pretrain.items() if key in _BUDGET}
    return dataclasses.replace(config, method="", pretrain=loop)


def differences(
    configs: Mapping[str, RunConfig], samples: Mapping[str, Mapping[str, list[float]]]
) -> dict[str, dict[str, str]]:
    """Each setting but the method in which the arms differ, with every arm's value."""
    settings = {arm: _settings(config, samples[arm]) for arm, config in configs.items()}
    found = {}
    for name in dict.fromkeys(name for each in settings.values() for name in each):
        values = {arm: str(each.get(name, _ABSENT)) for arm, each in settings.items()}
        if name.startswith("pretrain.") and name not in _SHARED:
            # The setting of a loss can be compared only within its method.
            differs = len({(configs[arm].method, value) for arm, value in values.items()}) > len(
                {config.method for config in configs.values()}
            )
        else:
            differs = len(set(values.values())) > 1
        if differs:
            found[name] = values
    return found


def _settings(config: RunConfig, samples: Mapping[str, list[float]]) -> dict[str, Any]:
    """The settings that the run made use of."""
    settings = {}
    for name, value in config.flat().items():
        is_of_no_agent = name.startswith("agent.") and not config.train_agent
        if not (name in _OF_NO_CONSEQUENCE or is_of_no_agent):
            settings[name] = value
    if settings.get("pretrain.uncontrollable_head", "none") == "none":
        settings.pop("pretrain.uncontrollable_size", None)
        settings["pretrain.uncontrollable_head"] = "none"
    # A method may build an encoder of its own, which no setting would show.
    if "encoder_weights" in samples:
        settings["the encoder's weights"] = f"{samples['encoder_weights'][0]:,.0f}"
    return settings
