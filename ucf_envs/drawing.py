"""Smooth coloured shapes for the `rgb_array` render mode, in NumPy alone."""

import numpy as np

Colour = tuple[int, int, int]

PAPER: Colour = (247, 245, 240)
RULE: Colour = (226, 223, 214)
SLATE: Colour = (58, 68, 86)
BLUE: Colour = (0, 114, 178)
GOLD: Colour = (230, 159, 0)
PINK: Colour = (204, 121, 167)

SIDE = 384


class Canvas:
    """A square picture, addressed in a world's own units with (0, 0) at the top left."""

    def __init__(self, units: float, background: Colour = PAPER) -> None:
        self.scale = SIDE / units
        self.pixels = np.tile(np.array(background, np.uint8), (SIDE, SIDE, 1))

    def box(
        self,
        centre: tuple[float, float],
        size: tuple[float, float],
        colour: Colour,
        rounding: float = 0.0,
    ) -> None:
        windows = []
        overshoots = []
        for middle, length in zip(centre, size, strict=True):
            first = max(int((middle - length / 2) * self.scale) - 1, 0)
            last = min(int((middle + length / 2) * self.scale) + 2, SIDE)
            positions = (np.arange(first, last) + 0.5) / self.scale
            windows.append(slice(first, last))
            overshoots.append(np.abs(positions - middle) - length / 2 + rounding)
        down = overshoots[0][:, None]
        across = overshoots[1][None, :]
        outside = np.hypot(np.maximum(down, 0), np.maximum(across, 0))
        distance = outside + np.minimum(np.maximum(down, across), 0) - rounding
        coverage = np.clip(0.5 - distance * self.scale, 0, 1)[..., None]
        patch = self.pixels[tuple(windows)]
        patch[:] = np.rint(patch * (1 - coverage) + np.array(colour) * coverage)

    def disc(self, centre: tuple[float, float], radius: float, colour: Colour) -> None:
        self.box(centre, (2 * radius, 2 * radius), colour, rounding=radius)

    def cells(self, mask: np.ndarray, colour: Colour) -> None:
        """Fill the marked cells of a grid that covers the whole picture."""
        cell_of_pixel = np.arange(SIDE) * len(mask) // SIDE
        self.pixels[mask[cell_of_pixel][:, cell_of_pixel] != 0] = colour
