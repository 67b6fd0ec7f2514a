"""The settings of the object model and its planner. They need no torch, for the sake of help."""

from dataclasses import dataclass

from ucf_agents.core.settings import Settings, setting

_USUAL_HORIZON = 48


@dataclass(frozen=True, kw_only=True)
class ObjectConfig(Settings):
    horizon: int | None = setting(
        None,
        "The steps that a plan looks ahead. By default it is 48, or less in a tiny frame.",
        2,
        1000,
    )
    candidates: int = setting(64, "The plans that are tried at each step.", 8, 100_000)
    discount: float = setting(0.98, "The discount of rewards, in plans and in the value.", 0.5, 1)
    bonus: float = setting(
        0.01, "What a step in a new place earns while exploring, as a share of a usual reward."
    )

    def horizon_in(self, frame: tuple[int, int]) -> int:
        """Where objects cross the frame in a few steps, a long forecast is mostly error."""
        return self.horizon or min(_USUAL_HORIZON, 3 * max(frame) // 2 + 1)
