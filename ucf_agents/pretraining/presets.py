"""A method's config, from its preset for an env and from what the user asked for."""

import dataclasses
import warnings
from typing import Any

from ucf_agents.core.profiles import profile_of
from ucf_agents.core.settings import Changes, Settings, preset_changes
from ucf_agents.pretraining.configs import (
    LoopConfig,
    MethodConfig,
    PretrainConfig,
    SplitConfig,
    UCFConfig,
)

# Released versions took these for any method, so programs that pass them must go on running.
_ONLY_WARNED_OF = ("controllable_lr", "predictor", "controllable_widths")
_OF_THE_METHOD = ("controllable_size", "restarts")
_TRANSITIONS = {"fast": 20_000, "paper": 50_000, "short": 50_000, "grid": 20_000}


def method_config(
    kind: type[LoopConfig],
    method: str,
    preset: str,
    env_id: str | None,
    given: Any,
    has_own_encoder: bool = False,
) -> Any:
    """`given` is a whole config, which stands as it is, or changes to the preset."""
    otherwise = {} if has_own_encoder else kind.in_unknown_envs
    for_env = profile_of(env_id).pretraining.get(method, otherwise)
    for_encoder = kind.with_own_encoder if has_own_encoder else {}
    config = kind().changed(_like_ucf(kind, preset, env_id) if not has_own_encoder else {})
    config = config.changed(preset_changes(preset, kind.presets, for_env, for_encoder))
    if isinstance(given, Settings):
        return narrowed(kind, dataclasses.asdict(given))
    changes = dict(given or {})
    for name in set(changes) & _of_other_methods(kind):
        if PretrainConfig().changed({name: changes.pop(name)}) != PretrainConfig():
            message = f"{name} has no effect on {method!r}. Leave it out."
            if name not in _ONLY_WARNED_OF:
                raise ValueError(message)
            warnings.warn(message, stacklevel=3)
    return config.changed(changes)


def _like_ucf(kind: type[LoopConfig], preset: str, env_id: str | None) -> dict[str, Any]:
    """A user's method starts from what ucf has in the env, or a comparison would flatter ucf."""
    if not issubclass(kind, MethodConfig) or issubclass(kind, SplitConfig):
        return {}
    ucf = method_config(UCFConfig, "ucf", preset, env_id, None)
    settings = {
        field.name: getattr(ucf, field.name)
        for field in dataclasses.fields(MethodConfig)
        if field is kind.__dataclass_fields__[field.name] and field.name not in _OF_THE_METHOD
    }
    if not kind.has_zu:
        settings.pop("uncontrollable_head", None)
    if "updates" in settings:  # ours needs few, because it follows the track
        settings["updates"] = max(ucf.updates, kind.updates)
    return settings


def narrowed(kind: type[LoopConfig], settings: Changes) -> Any:
    """A config of one method, from settings that may include those of the other built-in ones."""
    others = _of_other_methods(kind)
    return kind().changed({name: value for name, value in settings.items() if name not in others})


def widened(config: LoopConfig) -> Any:
    """A built-in method's config as a PretrainConfig. Any other stays as it is."""
    is_built_in = issubclass(PretrainConfig, type(config))
    return PretrainConfig(**dataclasses.asdict(config)) if is_built_in else config


def transitions_to_collect(preset: str, env_id: str | None) -> int:
    by_preset = profile_of(env_id).transitions
    return by_preset.get("paper" if preset == "short" else preset, _TRANSITIONS[preset])


def _of_other_methods(kind: type[LoopConfig]) -> set[str]:
    return set(PretrainConfig.__dataclass_fields__) - set(kind.__dataclass_fields__)
