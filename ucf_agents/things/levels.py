"""Online updates of the appearance model: which colours of a later level stand still.

Only colours that pretraining saw too seldom to give them a part can change it. So a frame without
them keeps its latent, and what the replay holds of the earlier levels stays true.
"""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.seeing import ANY_KIND, Appearance

_FEWEST_STEPS = 100
_MOVES_ABOVE = 0.02  # the share of a colour's pixels that change in a step


def learn_new_colours(before: np.ndarray, after: np.ndarray, appearance: Appearance) -> None:
    """Change the model by some steps, each from a frame of colours `before` to one `after`."""
    if not before.shape == after.shape == (len(before), *appearance.background.shape):
        raise ValueError(
            f"Expected colours of shape {appearance.background.shape}, not {before.shape}."
        )
    steps, pixels, changed = appearance.new_colours
    is_new = (appearance.kinds == ANY_KIND) & ((steps > 0) | ~appearance.is_still.any(axis=(2, 3)))
    _count(before, after, appearance.background, is_new, appearance.new_colours)
    is_known = steps >= _FEWEST_STEPS
    appearance.is_still[is_known] = (changed < _MOVES_ABOVE * pixels)[is_known, None, None]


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
        colours = before[step, layer].ravel()
        later = after[step, layer].ravel()
        usual = background[layer].ravel()
        pixels_so_far = pixels[layer].copy()
        for at, colour in enumerate(colours):
            if colour != usual[at] and is_new[layer, colour]:
                pixels[layer, colour] += 1
                changed[layer, colour] += later[at] != colour
        steps[layer] += pixels[layer] > pixels_so_far
