"""The checks of the method's assumptions: sprites in front of a steady background."""

import numpy as np

from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.scrolling import shift_between
from ucf_agents.things.encoder import ObjectEncoder
from ucf_agents.things.latent import PRESENT, parts_of
from ucf_agents.things.seeing import Appearance

_CHECKED_STEPS = 200
_TRIED_FOR_SCROLLING = 60
_SCROLLS_ABOVE = 0.2  # of the steps
_CLUTTERED_ABOVE = 0.35  # of the pixels
_SELDOM_BELOW = 0.5  # of the frames
_ADVICE = "The method 'things' needs sprites that move in front of a fixed background."


def unfit_for_things(encoder: ObjectEncoder, data: Transitions) -> list[str]:
    """A sentence on the first of the method's assumptions that does not hold, if there is any."""
    steps = data.frame_index[:: len(data) // _CHECKED_STEPS + 1]
    before = encoder.colours(data.frames[steps])
    after = encoder.colours(data.frames[steps + 1])
    if not encoder.appearance.scrolls.any() and (
        problems := _unsteady(before, after, encoder.appearance)
    ):
        return problems

    player, objects, _ = parts_of(encoder.of_frames(data.frames[steps + 1]).numpy())
    player_seen = player[:, PRESENT].mean()
    if not (player_seen or objects[..., PRESENT].any()):
        return [f"No objects were found: nothing moves often enough. {_ADVICE}"]
    if player_seen < _SELDOM_BELOW:
        return [
            f"The player is seen in only {player_seen:.0%} of the frames, so another object may "
            "have been taken for it. Look at analysis.plot_things, and try more transitions."
        ]
    return []


def _unsteady(before: np.ndarray, after: np.ndarray, appearance: Appearance) -> list[str]:
    tried = slice(None, None, len(before) // _TRIED_FOR_SCROLLING + 1)
    pairs = zip(*(each[tried].mean(axis=1) for each in (before, after)), strict=True)
    scrolling = np.mean([shift_between(*pair) is not None for pair in pairs])
    if scrolling > _SCROLLS_ABOVE:
        return [
            f"The view scrolls in {scrolling:.0%} of the steps, in a way that cannot be followed. "
            "The method 'things' follows a scroll that the actions steer, by whole pixels and by "
            "at most a fifth of the image. Show the whole level, or leave the frames at their size."
        ]

    differs = after != appearance.background
    changes = (after != before).mean()
    if differs.mean() > _CLUTTERED_ABOVE and changes > _CLUTTERED_ABOVE / 2:
        return [
            f"There is no steady background: {changes:.0%} of the pixels change in a step. "
            f"{_ADVICE} Try the method 'ucf'."
        ]
    return []
