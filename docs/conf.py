"""Sphinx builds the manual from these pages, and the reference from the docstrings."""

import dataclasses
import importlib.metadata
import inspect

from ucf_agents.core.settings import Settings, about

project = "ucf-gym"
release = importlib.metadata.version(project)
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
]
html_theme = "furo"
html_show_copyright = False
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3

default_role = "literal"  # docstrings quote code as Markdown does
add_module_names = False
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_default_options = {"members": True}


def with_settings(app, what, name, documented, options, lines):
    """A setting's meaning stands in its field, where `--help` reads it too."""
    if inspect.isclass(documented) and issubclass(documented, Settings):
        for field in dataclasses.fields(documented):
            default = {} if field.default is dataclasses.MISSING else field.default
            lines += ["", f"- `{field.name} = {default!r}`: {about(documented, field.name)['doc']}"]


def without_settings(app, what, name, documented, options, signature, returns):
    if inspect.isclass(documented) and issubclass(documented, Settings):
        return "(**settings)", None
    return None


def setup(app):
    app.connect("autodoc-process-docstring", with_settings)
    app.connect("autodoc-process-signature", without_settings)
