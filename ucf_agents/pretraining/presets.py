"""A method's config, from its preset for an env and from what the user asked for."""

import dataclasses
from typing import Any

from ucf_agents.core.profiles import (
    CONTINUOUS,
    EVERY_ENV,
    OTHER_ENVS,
    preset_changes,
    presets_of,
    profile_of,
)
from ucf_agents.core.settings import Settings
from ucf_agents.pretraining.methods.ucf_settings import UCFConfig
from ucf_agents.pretraining.settings import AUTO, LoopConfig, MethodConfig
from ucf_envs.checks import unknown

_OF_THE_METHOD = ("controllable_size", "restarts")
_CHANGES_TO_UCF = ("ucf-ablation", "given-encoder")


def method_for(name: str, preset: str, env_id: str | None, has_own_encoder: bool = False) -> str:
    """What "auto" stands for. With Box actions, `env_id` is CONTINUOUS."""
    if name != AUTO:
        return name
    if has_own_encoder:
        return "given-encoder"
    if env_id == CONTINUOUS:
        return "keypoints"
    return "ucf" if preset != "fast" or "ucf" in profile_of(env_id).presets else "tracked-inverse"


def method_config(
    kind: type[LoopConfig],
    method: str,
    preset: str,
    env_id: str | None,
    given: Any,
    has_own_encoder: bool = False,
) -> Any:
    """`given` is a whole config, which stands as it is, or changes to the preset."""
    if isinstance(given, Settings):
        return kind().changed(dataclasses.asdict(given))
    method = method.rpartition(":")[2]
    for name in set(given or {}) - set(kind.__dataclass_fields__):
        hint = unknown("setting", name, [field.name for field in dataclasses.fields(kind)])
        raise ValueError(f"{name} has no effect on {method!r}. {hint}")
    owner = "ucf" if method in _CHANGES_TO_UCF else method
    place = env_id if has_own_encoder or owner in profile_of(env_id).presets else OTHER_ENVS
    start = {} if has_own_encoder else _like_ucf(kind, preset, env_id)
    of_name = presets_of(method, EVERY_ENV) if owner != method else []
    changes = preset_changes(preset, kind.presets, *presets_of(owner, EVERY_ENV, place), *of_name)
    return kind().changed(start | changes).changed(given or {})


def _like_ucf(kind: type[LoopConfig], preset: str, env_id: str | None) -> dict[str, Any]:
    """A user's method starts from what ucf has in the env, or a comparison would flatter ucf."""
    if not issubclass(kind, MethodConfig) or kind is UCFConfig or not kind.starts_like_ucf:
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
