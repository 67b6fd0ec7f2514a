"""The settings of the grid model and its planner. They need no torch, for the sake of help."""

from dataclasses import dataclass

from ucf_agents.core.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class GridConfig(Settings):
    cell: float | None = setting(None, "The side of a cell in pixels, if it is known.", 1, 1024)
    ignore: tuple[int, ...] = setting(
        (), "Pixels that are no part of the game: the top, left, bottom and right of each box."
    )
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

    def __post_init__(self) -> None:
        super().__post_init__()
        is_empty = any(top >= bottom or left >= right for top, left, bottom, right in self.boxes)
        if is_empty or len(self.ignore) % 4:
            raise ValueError(
                "ignore takes the top, left, bottom and right of each box in pixels, such as "
                f"(0, 0, 12, 40) for frame[0:12, 0:40], and not {self.ignore}."
            )

    @property
    def boxes(self) -> list[tuple[int, int, int, int]]:
        return list(zip(*(self.ignore[first::4] for first in range(4)), strict=False))
