"""Importing the modules that ids, wrappers and methods name, but no code from a stored folder."""

import importlib
import sys
import sysconfig
import warnings
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ucf_agents.storage.files import PathLike

# Each module that a stored file has named, with the folders of those files.
_NAMED_BY: dict[str, set[Path]] = {}
_TRUSTED: set[Path] = set()


class UntrustedCodeError(ValueError):
    """A stored file names code that came with its folder."""


class NotRegisteredError(ValueError):
    """A name is of a method or an env that this program has not registered."""


def without_module(name: str) -> str:
    """Import the module of a "module:name", which registers the name."""
    module, _, bare = name.rpartition(":")
    if module:
        import_named(module, name)
    return bare


def module_of_wrapper(text: str) -> str:
    return text.partition("(")[0].strip().replace(":", ".").rpartition(".")[0]


def trust(folder: PathLike) -> None:
    """Let the files in and under this folder name the code that came with them."""
    _TRUSTED.add(Path(folder).expanduser().resolve())


def note_stored_names(tree: Any, folder: Path) -> None:
    """Every stored file passes here as it is read. Its modules are vetted only once needed."""
    for key, value in tree.items() if isinstance(tree, dict) else ():
        note_stored_names(value, folder)
        modules = []
        if key in ("env", "env_id", "id", "method") and isinstance(value, str):
            modules = [value.rpartition(":")[0]]
        elif key == "wrappers" and isinstance(value, list | dict | str):
            modules = [module_of_wrapper(str(each)) for each in value]
        for module in modules:
            _NAMED_BY.setdefault(module, set()).add(folder.resolve())


def import_named(module: str, for_name: str) -> ModuleType:
    """From among the installed packages, or else from the working directory."""
    if module in sys.modules:
        return sys.modules[module]
    if not all(part.isidentifier() and part != "__main__" for part in module.split(".")):
        raise ValueError(
            f"Cannot import {module!r} for {for_name!r}. Name a module, not a path: for the file "
            "./mine.py, write mine."
        )
    is_ours = module.startswith("ucf_agents.integrations.")
    naming = set() if is_ours else _NAMED_BY.get(module, set())
    untrusted = [each for each in naming if not any(map(each.is_relative_to, _TRUSTED))]
    importlib.invalidate_caches()
    home = _home_of(module.partition(".")[0], [Path.cwd(), *naming])
    for folder in untrusted:
        _require_not_from(folder, module, home)
    if untrusted:
        warnings.warn(f"Importing {module}, because {untrusted[0]} names it.", stacklevel=2)
    if home:
        sys.path.append(str(home))
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(f"Cannot import {module!r} for {for_name!r}: {error}.") from None


def _home_of(package: str, folders: list[Path]) -> Path | None:
    """The first of these folders that has the package, unless Python finds it as it is."""
    if package in sys.modules or find_spec(package):
        return None
    return next((each for each in folders if PathFinder.find_spec(package, [str(each)])), None)


def _require_not_from(folder: Path, module: str, home: Path | None) -> None:
    """A package around the folder, as a sweep is around its runs, may have come with it too."""
    package, *inner = module.split(".")
    spec = PathFinder.find_spec(package, [str(home)]) if home else find_spec(package)
    if spec is None:
        return
    installed = [Path(sysconfig.get_path(each)).resolve() for each in ("stdlib", "purelib")]
    origins = [spec.origin] if spec.has_location and spec.origin else []
    for place in map(Path, spec.submodule_search_locations or origins):
        # A link counts both where it lies and where it leads.
        on_the_way = [place.joinpath(*inner[:depth]).resolve() for depth in range(len(inner) + 1)]
        for path in (place.parent.resolve() / place.name, *on_the_way):
            came_along = path.is_relative_to(folder) or folder.is_relative_to(path)
            if came_along and not any(map(path.is_relative_to, installed)):
                raise UntrustedCodeError(
                    f"{folder} names the module {module}, which came with that folder, in {path}. "
                    "It was not run. If you trust it, pass --trust-code, or trust_code=True."
                )
