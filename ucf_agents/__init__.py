"""Agents that learn a latent split into what they control and what they do not, and plan in it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ucf_agents.config._training import DDQNConfig, PretrainConfig
    from ucf_agents.control._ddqn import DDQN, load_agent
    from ucf_agents.control._evaluation import evaluate
    from ucf_agents.control._planner import LatentPlanner
    from ucf_agents.data._collect import collect
    from ucf_agents.data._transitions import Transitions, load_transitions
    from ucf_agents.pretraining._loop import CollapseWarning, DivergedError, pretrain
    from ucf_agents.pretraining._representation import Representation, load_representation

__all__ = [
    "DDQN",
    "CollapseWarning",
    "DDQNConfig",
    "DivergedError",
    "LatentPlanner",
    "PretrainConfig",
    "Representation",
    "Transitions",
    "collect",
    "evaluate",
    "load_agent",
    "load_representation",
    "load_transitions",
    "pretrain",
]

# Loaded on first use, so that `ucf --help` does not wait for torch.
_MODULES = {
    "config._training": ("DDQNConfig", "PretrainConfig"),
    "control._ddqn": ("DDQN", "load_agent"),
    "control._evaluation": ("evaluate",),
    "control._planner": ("LatentPlanner",),
    "data._collect": ("collect",),
    "data._transitions": ("Transitions", "load_transitions"),
    "pretraining._loop": ("CollapseWarning", "DivergedError", "pretrain"),
    "pretraining._representation": ("Representation", "load_representation"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
