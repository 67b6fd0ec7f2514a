"""Write docs/reference.md from the docstrings. `--check` only compares."""

import ast
import dataclasses
import importlib
import inspect
import itertools
import re
import sys
import textwrap
from pathlib import Path

from ucf_agents.core.settings import about

PAGE = Path(__file__).with_name("reference.md")
MODULES = (
    "ucf_agents",
    "ucf_agents.analysis",
    "ucf_agents.runs",
    "ucf_agents.integrations.sb3",
    "ucf_agents.integrations.minari",
    "ucf_agents.integrations.crafter",
    "ucf_envs",
    "ucf_envs.play",
)
INTRODUCTION = """# Reference

This page lists every public name. These names keep working in later releases, and anything else in
the packages may change. `python docs/make_reference.py` writes the page from the docstrings.
"""


def syntax_of(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def signature(name, function):
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))
    result = ast.unparse(function.returns) if function.returns else "None"
    return f"{name}({arguments})" + f" -> {result}" * (result != "None")


def prose(docstring):
    """Markdown, with the entries under "Args:" as a list."""
    text, _, arguments = inspect.cleandoc(docstring).partition("\nArgs:\n")
    entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    listed = [f"- `{name}`: {' '.join(meaning.split())}" for name, meaning in entries]
    return "\n\n".join(filter(None, [text.strip(), "\n".join(listed)]))


def documented_values(body):
    """The name, type and docstring of each assignment that a string follows."""
    for node, after in itertools.pairwise(body):
        has_docstring = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
        if has_docstring and isinstance(node, ast.AnnAssign):
            yield node.target.id, f": {ast.unparse(node.annotation)}", after.value.value
        elif has_docstring and isinstance(node, ast.Assign):
            yield ast.unparse(node.targets[0]), "", after.value.value


def members(kind):
    """A line for each setting, and for each attribute and method that has a docstring."""
    found = {}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if meaning := about(kind, field.name).get("doc"):
            default = {} if field.default is dataclasses.MISSING else field.default
            found[field.name] = f"{field.name} = {default!r}", meaning
    for base in (each for each in kind.__mro__ if each.__module__.startswith("ucf_")):
        body = syntax_of(base).body
        for name, annotation, docstring in documented_values(body):
            found.setdefault(name, (name + annotation, docstring))
        for node in body:
            if isinstance(node, ast.FunctionDef) and (docstring := ast.get_docstring(node)):
                is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
                shown = f"{node.name}: {ast.unparse(node.returns)}"
                found.setdefault(
                    node.name, (shown if is_property else signature(node.name, node), docstring)
                )
    for name, (shown, docstring) in found.items():
        if not name.startswith("_"):
            yield f"- `{shown}`\n" + textwrap.indent(f"<br>{prose(docstring)}", "  ")


def entry(module, name):
    thing = getattr(module, name)
    yield f"### `{name}`"
    if not callable(thing):
        homes = [each for key, each in sys.modules.items() if key.startswith(module.__name__)]
        bodies = (ast.parse(inspect.getsource(each)).body for each in homes)
        yield next(text for b in bodies for key, _, text in documented_values(b) if key == name)
        return
    node = syntax_of(thing)
    if inspect.isclass(thing):
        node = next((each for each in node.body if getattr(each, "name", "") == "__init__"), None)
    if node:
        only_after_commas = re.sub(r"(?<!,) ", "\0", signature(name, node))
        wrapped = textwrap.wrap(only_after_commas, 100, subsequent_indent="    ")
        yield "```text\n" + "\n".join(wrapped).replace("\0", " ") + "\n```"
    if not thing.__doc__:
        sys.exit(f"{module.__name__}.{name} is public, and needs a docstring.")
    yield prose(thing.__doc__)
    if inspect.isclass(thing):
        yield "\n".join(members(thing))


def page():
    yield INTRODUCTION.strip()
    yield "\n".join(f"- [`{name}`](#{name.replace('.', '')})" for name in MODULES)
    for module in map(importlib.import_module, MODULES):
        yield f"## `{module.__name__}`"
        yield prose(module.__doc__)
        for name in sorted(module.__all__, key=str.lower):
            yield from entry(module, name)


if __name__ == "__main__":
    text = "\n\n".join(filter(None, page())) + "\n"
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(text, encoding="utf-8")
    elif text != PAGE.read_text(encoding="utf-8"):
        sys.exit("docs/reference.md is out of date. Run docs/make_reference.py.")
