"""Detecting a camera that follows the agent, by block matching between frames."""

import itertools

import numpy as np
import torch

from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.layers import to_images, to_tensor

Direction = tuple[int, int]
"""An axis of the image, and the sign of a shift along it."""

_STEPS = 400
_FEWEST_STEPS = 8  # of one action
_MOST_LINES = 48  # that are compared, across a shift
_LONGEST_SHIFT = 1 / 3  # of the image, in a step
_CHANGED_ABOVE = 0.4  # of the lines
_STAYS_WHOLE_BELOW = 0.1  # the change in brightness, as a share of all that changes
_OFTEN_ABOVE = 0.5
_MORE_THAN_OTHERS_BY = 0.3


def view_follows_agent(data: Transitions) -> bool:
    """Whether some action mostly shifts the whole picture one way, where the others do not."""
    spaces = data.spaces.scaled_to(data.frames)
    steps = np.random.default_rng(0).permutation(len(data))[:_STEPS]
    newest_frame = slice(-1 if spaces.image[2] % 3 else -3, None)
    actions = []
    shifts = []
    for step in steps:
        pair = to_tensor(data.frames[data.frame_index[step] :][:2], torch.device("cpu"))
        before, after = to_images(pair, spaces)[:, newest_frame].mean(dim=1).numpy()
        if (before != after).any():
            actions.append(data.actions[step])
            shifts.append(shift_between(before, after))
    for action, direction in itertools.product(set(actions), set(shifts) - {None}):
        is_taken = np.array(actions) == action
        is_shifted = np.array([each == direction for each in shifts])
        share = is_shifted[is_taken].mean()
        of_others = is_shifted[~is_taken].sum() / max((~is_taken).sum(), 1)
        is_usual = share > _OFTEN_ABOVE and is_taken.sum() >= _FEWEST_STEPS
        if is_usual and share - of_others > _MORE_THAN_OTHERS_BY:
            return True
    return False


def shift_between(before: np.ndarray, after: np.ndarray) -> Direction | None:
    """The direction of a shift that halves the difference between two grey images, if any does."""
    left_over = {}
    for axis, (old, new) in enumerate([(before, after), (before.T, after.T)]):
        lines = slice(None, None, old.shape[1] // _MOST_LINES + 1)
        old, new = np.ascontiguousarray(old[:, lines]), np.ascontiguousarray(new[:, lines])
        unshifted = new - old
        # A lone sprite on plain ground shifts "the whole picture" too. But it changes few lines,
        # or if it is large, it leaves most of them empty and nothing enters or leaves the view.
        stays_whole = abs(unshifted.sum()) < _STAYS_WHOLE_BELOW * abs(unshifted).sum()
        is_large_sprite = stays_whole and (np.ptp(old, axis=0) == 0).mean() > 0.5
        if unshifted.any(axis=0).mean() <= _CHANGED_ABOVE or is_large_sprite:
            continue
        for distance in range(1, int(_LONGEST_SHIFT * len(old)) + 1):
            front, back = slice(distance, None), slice(None, -distance)
            for sign, (to, source) in ((1, (front, back)), (-1, (back, front))):
                # What comes into view, or leaves it, tells nothing.
                overlap = np.minimum(_sizes(unshifted[to]), _sizes(unshifted[source]))
                error = _sizes(new[to] - old[source])
                left_over[axis, sign, distance] = (error / overlap).min()
    if min(left_over.values(), default=1) >= 0.5:
        return None
    axis, sign, _ = min(left_over, key=lambda shift: left_over[shift])
    return axis, sign


def _sizes(difference: np.ndarray) -> np.ndarray:
    """The sum suits blended edges, and the count suits faint scenery in a bright frame."""
    return np.array([abs(difference).sum(), np.count_nonzero(difference)]) + 1e-6
