"""Seeing that goes on learning in play: which shades of a later level stand still.

Only shades that pretraining saw too seldom to give them a part can change it. So a frame without
them keeps its latent, and what the replay holds of the earlier levels stays true.
"""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.seeing import ANY_KIND, Sight

_FEWEST_STEPS = 100
_MOVES_ABOVE = 0.02  # the share of a shade's pixels that change in a step


def learn_new_shades(before: np.ndarray, after: np.ndarray, sight: Sight) -> None:
    """Change the sight by some steps, each from a frame of shades `before` to one `after`."""
    if not before.shape == after.shape == (len(before), *sight.background.shape):
        raise ValueError(f"Expected shades of shape {sight.background.shape}, not {before.shape}.")
    steps, pixels, changed = sight.new_shades
    is_new = (sight.kinds == ANY_KIND) & ((steps > 0) | ~sight.is_still.any(axis=(2, 3)))
    _count(before, after, sight.background, is_new, sight.new_shades)
    is_known = steps >= _FEWEST_STEPS
    sight.is_still[is_known] = (changed < _MOVES_ABOVE * pixels)[is_known, None, None]


@compiled()
def _count(
    before: np.ndarray,
    after: np.ndarray,
    background: np.ndarray,
    is_new: np.ndarray,
    counts: np.ndarray,
) -> None:
    steps, pixels, changed = counts[0], counts[1], counts[2]
    for step, layer in np.ndindex(before.shape[:2]):
        shades = before[step, layer].ravel()
        later = after[step, layer].ravel()
        usual = background[layer].ravel()
        pixels_so_far = pixels[layer].copy()
        for at, shade in enumerate(shades):
            if shade != usual[at] and is_new[layer, shade]:
                pixels[layer, shade] += 1
                changed[layer, shade] += later[at] != shade
        steps[layer] += pixels[layer] > pixels_so_far
