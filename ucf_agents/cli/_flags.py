"""Command-line flags made from the config dataclasses, so the two cannot drift apart."""

import dataclasses
import types
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import tyro

from ucf_agents.config._run import RunConfig
from ucf_agents.config._toml import parse_pairs, parse_value, read_settings
from ucf_agents.config._training import DDQNConfig, PretrainConfig

EnvOptions = Annotated[
    tuple[str, ...],
    tyro.conf.arg(metavar="KEY=VALUE ...", help="Arguments of gym.make, such as size=10."),
]

_METAVARS = {int: "INT", float: "FLOAT", str: "TEXT", bool: "{true,false}"}


def env_options(pairs: tuple[str, ...]) -> dict[str, Any]:
    return {name: parse_value(text) for name, text in parse_pairs(pairs).items()}


def _flag(field: dataclasses.Field[Any], hint: str) -> tuple[str, Any, None]:
    kind: Any = get_args(field.type)[0] if get_origin(field.type) is types.UnionType else field.type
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
    methods = field.metadata.get("methods")
    doc = field.metadata["doc"] + (f" For {', '.join(methods)}." if methods else "")
    return field.name, Annotated[Any, spec, tyro.conf.arg(help=doc, help_behavior_hint=hint)], None


def _preset_flags(config: type) -> type:
    flags = [_flag(field, "") for field in dataclasses.fields(config)]
    return dataclasses.make_dataclass(
        config.__name__, flags, frozen=True, namespace={"__doc__": "Changes to the preset."}
    )


def _run_flags() -> Any:
    nested = {"pretrain": _preset_flags(PretrainConfig), "agent": _preset_flags(DDQNConfig)}
    file_help = tyro.conf.arg(help="A TOML file of settings. Flags win over it.")
    flags: list[Any] = [("config", Annotated[Path | None, file_help], None)]
    for field in dataclasses.fields(RunConfig):
        if field.name in nested:
            flags.append((field.name, nested[field.name], nested[field.name]()))
        elif field.name == "env_options":
            flags.append((field.name, EnvOptions, ()))
        else:
            hint = "" if field.default in (None, ()) else f"(default: {field.default})"
            flags.append(_flag(field, hint))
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
    for table in ("pretrain", "agent"):
        changes[table] = _given(vars(changes[table]))
    return base.changed(_given(changes))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def flag_names(command: Any, prefix: str = "--") -> list[str]:
    names = [f"{prefix}help"]
    for field in dataclasses.fields(command):
        name = prefix + field.name.replace("_", "-")
        names += (
            flag_names(field.type, f"{name}.")[1:]
            if dataclasses.is_dataclass(field.type)
            else [name]
        )
    return names
