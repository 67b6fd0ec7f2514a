"""Public names that load on first use, so that `ucf --help` does not wait for torch."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

_LENT: dict[str, dict[str, str]] = {}


def on_first_use(package: str) -> tuple[Callable[[str], Any], list[str]]:
    """A package's `__getattr__` and `__all__`, from the imports under its `if TYPE_CHECKING`."""
    source = ast.parse(inspect.getsource(sys.modules[package]))
    [block] = (node for node in source.body if isinstance(node, ast.If))
    homes = dict(_LENT.get(package, {}))
    for node in block.body:
        assert isinstance(node, ast.ImportFrom) and node.module
        homes |= {each.name: node.module for each in node.names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name]), name)

    return find, sorted(homes)


def lend(package: str, module: str, *names: str) -> None:
    """Offer some names of a module in a package that lies below it, and so may not import it."""
    _LENT.setdefault(package, {}).update(dict.fromkeys(names, module))
