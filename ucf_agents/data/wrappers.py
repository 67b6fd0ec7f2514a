"""Gymnasium wrappers named in text, such as "FrameStackObservation(stack_size=4)"."""

import ast
import functools
import importlib.util
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from ucf_agents.data import atari
from ucf_agents.storage.trust import import_named, module_of_wrapper
from ucf_envs.checks import unknown

_HOMES = {
    "gymnasium": "gymnasium.wrappers",
    "minigrid": "minigrid.wrappers",
    "ucf_agents": atari.__name__,
}
_ONLY_RECORDING = ("RecordVideo", "RecordEpisodeStatistics", "Monitor", "DataCollector")
_WORDS = {"true": True, "false": False, "none": None}


def read_wrapper(text: str) -> Callable[[Any], Any]:
    """The text is parsed and never run, and only a subclass of gymnasium.Wrapper is called."""
    name, bracket, rest = text.strip().partition("(")
    try:
        call: Any = ast.parse(f"wrapper{bracket + rest or '()'}", mode="eval").body
        arguments = [_value(each) for each in call.args]
        keywords = {each.arg: _value(each.value) for each in call.keywords}
    except (SyntaxError, ValueError, AttributeError, RecursionError):
        raise ValueError(
            f"Cannot read the wrapper {text!r}. Write a name, or a name with plain values as in "
            "FrameStackObservation(stack_size=4)."
        ) from None
    return functools.partial(_wrapped, _wrapper_class(name.strip()), arguments, keywords)


def layers_of(env: Any) -> Iterator[Any]:
    """The wrappers of an env or a vector env, outermost first."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env


def written_wrappers(env: Any) -> tuple[str, ...]:
    """The text of an env's wrappers, innermost first. It is empty if any cannot be written."""
    texts = []
    for each in env.spec.additional_wrappers if env.spec else ():
        if each.name in _ONLY_RECORDING:
            continue
        if each.kwargs is None or each.entry_point.startswith("__main__"):
            return ()
        arguments = ", ".join(f"{name}={value!r}" for name, value in each.kwargs.items())
        texts.append(f"{each.entry_point}({arguments})")
        try:
            read_wrapper(texts[-1])
        except ValueError:  # it was given a function, or the like
            return ()
    return tuple(texts)


def _wrapped(kind: type, arguments: list[Any], keywords: dict[str, Any], env: Any) -> Any:
    return kind(env, *arguments, **keywords)


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):  # a shell has often taken the quotes off
        return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def _wrapper_class(path: str) -> type:
    module = module_of_wrapper(path)
    name = path.replace(":", ".").rpartition(".")[2]
    installed = [home for package, home in _HOMES.items() if importlib.util.find_spec(package)]
    known: dict[str, type] = {}
    for home in [module] if module else installed:
        members = inspect.getmembers(import_named(home, path), inspect.isclass)
        known = {each: kind for each, kind in members if issubclass(kind, gym.Wrapper)} | known
        for each, kind in known.items():
            if each.lower() == name.lower():
                return kind
    raise ValueError(unknown("wrapper", name, known))
