"""Command-line flags made from the config dataclasses, so the two cannot drift apart."""

import dataclasses
import types
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import tyro

from ucf_agents.agents.config import agent_config
from ucf_agents.core.settings import Settings, about
from ucf_agents.pretraining.methods.keypoints_settings import KeypointsConfig
from ucf_agents.pretraining.methods.ucf_settings import (
    ACROConfig,
    ACStateConfig,
    ContrastiveConfig,
    MultistepInverseConfig,
    UCFConfig,
)
from ucf_agents.pretraining.methods.vae_settings import (
    AutoencoderConfig,
    CCIVAEConfig,
    ForwardVAEConfig,
)
from ucf_agents.pretraining.presets import method_config
from ucf_agents.pretraining.settings import LoopConfig
from ucf_agents.things.settings import ThingsConfig
from ucf_agents.workbench.config import OF_RULES, RunConfig
from ucf_agents.workbench.toml import parse_pairs, parse_value, read_settings

EnvOptions = Annotated[
    tuple[str, ...],
    tyro.conf.arg(
        metavar="KEY=VALUE ...",
        help="The keyword arguments of gym.make, such as size=10.",
        help_behavior_hint="",
    ),
]

Wrappers = Annotated[
    tuple[str, ...],
    tyro.conf.arg(
        metavar="NAME ...",
        help=RunConfig.__dataclass_fields__["wrappers"].metadata["doc"],
        help_behavior_hint="",
    ),
]

TrustCode = Annotated[
    bool, tyro.conf.arg(help="Let a stored folder run the Python files that came with it.")
]

_SETTINGS_OF_METHODS: dict[str, type[LoopConfig]] = {
    "ucf": UCFConfig,
    "keypoints": KeypointsConfig,
    "acro": ACROConfig,
    "ac-state": ACStateConfig,
    "contrastive": ContrastiveConfig,
    "multistep-inverse": MultistepInverseConfig,
    "autoencoder": AutoencoderConfig,
    "cci-vae": CCIVAEConfig,
    "forward-vae": ForwardVAEConfig,
    "things": ThingsConfig,
}
_METAVARS = {int: "INT", float: "FLOAT", str: "TEXT", bool: "{true,false}"}


def env_options(pairs: tuple[str, ...]) -> dict[str, Any]:
    return {name: parse_value(text) for name, text in parse_pairs(pairs).items()}


def _flag(config: Settings, name: str, note: str = "") -> tuple[str, Any, None]:
    field = config.__dataclass_fields__[name]
    default = getattr(config, name)
    is_optional = get_origin(field.type) in (types.UnionType, Union)
    kind: Any = get_args(field.type)[0] if is_optional else field.type
    is_list = get_origin(kind) is tuple
    kind = get_args(kind)[0] if is_list else kind
    is_choice = get_origin(kind) is Literal
    metavar = "{" + ",".join(get_args(kind)) + "}" if is_choice else _METAVARS[kind]

    def read(texts: list[str]) -> Any:
        values = [text if kind is str else parse_value(text) for text in texts]
        return values if is_list else values[0]

    spec = tyro.constructors.PrimitiveConstructorSpec(
        nargs="*" if is_list else 1,
        metavar=metavar + " ..." * is_list,
        instance_from_str=read,
        is_instance=lambda _: True,
        str_from_instance=lambda value: [str(value)],
    )
    shown = " ".join(map(str, default)) if is_list else default
    if kind is bool:
        shown = str(default).lower()
    hint = f"(default: {'none' if shown in (None, '') else shown})"
    described = tyro.conf.arg(help=about(type(config), name)["doc"] + note, help_behavior_hint=hint)
    return name, Annotated[Any, spec, described], None


def _method_flags() -> list[tuple[str, Any, None]]:
    """Each setting of any built-in method, with its value in the first method that has it."""
    owners: dict[str, list[str]] = {}
    for method, kind in _SETTINGS_OF_METHODS.items():
        for field in dataclasses.fields(kind):
            owners.setdefault(field.name, []).append(method)
    configs = {
        method: method_config(kind, method, RunConfig.preset, RunConfig.env, None)
        for method, kind in _SETTINGS_OF_METHODS.items()
    }
    flags = []
    for name, methods in owners.items():
        note = f" This is for {', '.join(methods)}." if len(methods) < len(configs) else ""
        flags.append(_flag(configs[methods[0]], name, note))
    return flags


def _group(name: str, flags: list[Any]) -> type:
    doc = "Each changes the preset. The defaults are those of the default preset and env."
    return dataclasses.make_dataclass(name, flags, frozen=True, namespace={"__doc__": doc})


def _run_flags() -> Any:
    defaults = RunConfig().filled(RunConfig.env, {"remember_data": True})
    agent = agent_config(defaults.preset, defaults.env, {}, None)
    groups = {
        "pretrain": _group("Pretraining", _method_flags()),
        "agent": _group("Agent", [_flag(agent, name) for name in vars(agent)]),
    }
    for table, kind in OF_RULES.items():
        groups[table] = _group(table.title(), [_flag(kind(), name) for name in vars(kind())])
    file_help = tyro.conf.arg(help="A TOML file of settings. Flags win over it.")
    flags: list[Any] = [("config", Annotated[Path | None, file_help], None)]
    for field in dataclasses.fields(RunConfig):
        if field.name in groups:
            flags.append((field.name, groups[field.name], groups[field.name]()))
        elif field.name == "env_options":
            flags.append((field.name, EnvOptions, ()))
        else:
            flags.append(_flag(defaults, field.name))
    return dataclasses.make_dataclass("RunFlags", flags, frozen=True, kw_only=True)


RunFlags = _run_flags()
"""Every field of RunConfig as a flag that is None unless given."""


def run_config(flags: Any, base: RunConfig) -> RunConfig:
    """`base`, changed by the config file and then by the flags."""
    if flags.config:
        settings = read_settings(flags.config)
        try:
            base = base.changed(settings)
        except ValueError as error:
            raise ValueError(f"{flags.config}: {error}") from None
    changes = {field.name: getattr(flags, field.name) for field in dataclasses.fields(RunConfig)}
    changes["env_options"] = env_options(flags.env_options)
    for table in ("pretrain", "agent", *OF_RULES):
        changes[table] = _given(vars(changes[table]))
    return base.changed(_given(changes))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
