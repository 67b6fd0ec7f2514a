"""Gymnasium wrappers named in text, such as "FrameStackObservation(stack_size=4)"."""

import ast
import functools
import importlib
import importlib.util
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from ucf_envs.checks import unknown

_HOMES = {"gymnasium": "gymnasium.wrappers", "minigrid": "minigrid.wrappers"}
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


def _wrapped(kind: type, arguments: list[Any], keywords: dict[str, Any], env: Any) -> Any:
    return kind(env, *arguments, **keywords)


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):  # a shell has often taken the quotes off
        return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def _wrapper_class(path: str) -> type:
    module, _, name = path.replace(":", ".").rpartition(".")
    installed = [home for package, home in _HOMES.items() if importlib.util.find_spec(package)]
    known: dict[str, type] = {}
    for home in [module] if module else installed:
        try:
            members = inspect.getmembers(importlib.import_module(home), inspect.isclass)
        except ImportError as error:
            raise ValueError(f"Cannot import {home!r} for {path!r}: {error}.") from None
        known = {each: kind for each, kind in members if issubclass(kind, gym.Wrapper)} | known
        for each, kind in known.items():
            if each.lower() == name.lower():
                return kind
    raise ValueError(unknown("wrapper", name, known))
