"""Measures and figures of any representation in any env, and the figures of the two papers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ucf_agents.front.analysis import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Some of this package's public names come from above it, so all wait in the front.
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    from ucf_agents.front import analysis as front

    return __dir__() if name == "__all__" else getattr(front, name)


def __dir__() -> list[str]:
    from ucf_agents.front import analysis as front

    return [name for name in vars(front) if not name.startswith("_")]
