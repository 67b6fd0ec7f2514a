"""Agents that learn a latent split into what they control and what they do not, and plan in it."""

import lazy_loader

import ucf_agents.suite.profiles  # noqa: F401 (registers the presets and our worlds' profiles)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # from __init__.pyi
