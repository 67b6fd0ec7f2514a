"""Taking arrays as users hand them over, and noticing pixels on the wrong scale."""

from typing import Any

import numpy as np

_BYTE_LIKE_ABOVE = 16
_TIMES_TOO_BRIGHT = 10


def as_numpy(values: Any) -> np.ndarray:
    """Also from a tensor on any device, with gradients, or in a type that NumPy lacks."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        is_short_float = values.is_floating_point() and values.element_size() < 4
        return np.asarray(values.float() if is_short_float else values)
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return np.array([as_numpy(each) for each in values])
    if isinstance(values, tuple) and values and isinstance(values[-1], dict):
        raise ValueError(
            "This is the whole result of reset or step. Unpack it, as in "
            "`obs, info = env.reset()`, and pass only the observation."
        )
    return np.asarray(values)


def require_scale(frames: np.ndarray, black: float, white: float) -> None:
    """Refuse frames that plainly do not run from `black` to `white`."""
    if not frames.size or (frames.dtype == np.uint8 and white > _BYTE_LIKE_ABOVE):
        return
    if frames.dtype.kind not in "buif":
        raise ValueError(f"Observations must be arrays of numbers, not of {frames.dtype}.")
    low = float(frames.min())
    high = float(frames.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("Some pixels are NaN or infinite. Replace them with numbers.")
    was_shrunk = 0 < high <= 1 or (low < 0 <= black and high < _BYTE_LIKE_ABOVE)
    was_stretched = high - black > _TIMES_TOO_BRIGHT * (white - black)
    was_centred = low < black - (white - black) / 4
    if (was_shrunk and white > _BYTE_LIKE_ABOVE) or was_stretched or (was_centred and black >= 0):
        raise ValueError(
            f"These pixels run from {low:.3g} to {high:.3g}, but pixels from {black:.3g} to "
            f"{white:.3g} are expected. Give all frames on one scale, without wrappers that divide "
            "or normalise them, or pretrain on the scaled frames."
        )
