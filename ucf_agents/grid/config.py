"""The settings of the grid model and its planner. They need no torch, for the sake of help."""

from dataclasses import dataclass

from ucf_agents.core.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class GridConfig(Settings):
    cell: float | None = setting(None, "The side of a cell in pixels, if it is known.", 1, 1024)
    updates: int | None = setting(
        None,
        "The updates of the networks that read tiles which never repeat. They grow with the data.",
        1,
    )
    discount: float = setting(
        0.99,
        "Where moves are uncertain, a lower value takes more risk to save steps.",
        0.95,
        0.9999,
    )
    search_limit: int = setting(
        4_000_000, "The most changed maps that one search looks at before it gives up.", 1, 10**8
    )
