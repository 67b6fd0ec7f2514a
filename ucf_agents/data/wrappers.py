"""Gymnasium wrappers named in text, such as "FrameStackObservation(stack_size=4)"."""

import ast
import importlib.util
import inspect
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym

from ucf_agents.storage.files import writing_nothing
from ucf_agents.storage.trust import import_named, module_of_wrapper
from ucf_envs.checks import unknown

_HOMES = (
    "gymnasium.wrappers",
    "ucf_envs",
    "ucf_agents.data.atari",
    "ucf_agents.data.control",
    "minigrid.wrappers",
)
_ONLY_WATCHING = (
    "PassiveEnvChecker",
    "OrderEnforcing",
    "HumanRendering",
    "RenderCollection",
    "RecordVideo",
    "RecordEpisodeStatistics",
    "Monitor",
    "DataCollector",
    "FactorRecorder",
)
_WORDS = {"true": True, "false": False, "none": None}


class Call(NamedTuple):
    """A wrapper's class, and the arguments that follow the env."""

    kind: type
    arguments: dict[str, Any]

    def __call__(self, env: Any) -> Any:
        if only_watches(self.kind.__name__):
            return env
        with writing_nothing(f"The wrapper {self.kind.__name__}"):
            return self.kind(env, **self.arguments)

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{self.path}({arguments})"

    @property
    def path(self) -> str:
        return f"{self.kind.__module__}:{self.kind.__name__}"


def only_watches(name: str) -> bool:
    """Such a wrapper is no part of an env's identity, and is never made again."""
    return name in _ONLY_WATCHING


def read_wrapper(text: str) -> Call:
    """The text is parsed and never run, and only a subclass of gymnasium.Wrapper is called."""
    name, bracket, rest = text.strip().partition("(")
    try:
        call: Any = ast.parse(f"wrapper{bracket + rest or '()'}", mode="eval").body
        values = [_value(each) for each in call.args]
        keywords = {each.arg: _value(each.value) for each in call.keywords}
    except (SyntaxError, ValueError, AttributeError, RecursionError):
        raise ValueError(
            f"Cannot read the wrapper {text!r}. Write a name, or a name with plain values as in "
            "FrameStackObservation(stack_size=4)."
        ) from None
    kind = _wrapper_class(name.strip())
    names = _parameters(kind)[: len(values)]
    if len(names) < len(values) or set(names) & set(keywords):
        raise ValueError(f"{text!r} has too many values. It takes: {', '.join(_parameters(kind))}.")
    return Call(kind, dict(zip(names, values, strict=True)) | keywords)


def check_typed(texts: Iterable[str]) -> None:
    """This also imports what the user names, before any stored file can name it too."""
    for kind, _ in map(read_wrapper, texts):
        if only_watches(kind.__name__):
            warnings.warn(
                f"{kind.__name__} is left out, since the env is made many times and each would "
                "replace the last one's records. Use it around an env that you make in Python.",
                stacklevel=3,
            )


def call_of(layer: Any) -> Call:
    """How a wrapper was made. One that did not record that may have attributes of those names."""
    kind = type(layer)
    recorded = None
    if kind is gym.wrappers.TimeLimit:
        recorded = {"max_episode_steps": layer.spec.max_episode_steps}
    elif layer.spec:
        recorded = layer.spec.additional_wrappers[-1].kwargs
    if recorded is not None:
        return Call(kind, dict(recorded))
    attributes = {name.lstrip("_"): value for name, value in vars(layer).items()}
    for name in set(_parameters(kind)) - set(attributes):
        raise ValueError(f"{kind.__name__} does not keep its argument {name}")
    return Call(kind, {name: attributes[name] for name in _parameters(kind)})


def layers_of(env: Any) -> Iterator[Any]:
    """The wrappers of an env or a vector env, outermost first."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env


def shaping_layers(env: Any) -> list[Any]:
    """The wrappers that may change what an agent meets, innermost first."""
    return [layer for layer in layers_of(env) if not only_watches(type(layer).__name__)][::-1]


def _parameters(kind: type) -> list[str]:
    _, *after_env = inspect.signature(kind).parameters.values()
    return [
        each.name for each in after_env if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):  # a shell has often taken the quotes off
        return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def _wrapper_class(path: str) -> type:
    module = module_of_wrapper(path)
    name = path.replace(":", ".").rpartition(".")[2]
    installed = (home for home in _HOMES if importlib.util.find_spec(home.partition(".")[0]))
    known: dict[str, type] = {}
    for home in [module] if module else installed:
        members = inspect.getmembers(import_named(home, path), inspect.isclass)
        known = {each: kind for each, kind in members if issubclass(kind, gym.Wrapper)} | known
        for each, kind in known.items():
            if each.lower() == name.lower():
                return kind
    raise ValueError(unknown("wrapper", name, known))
