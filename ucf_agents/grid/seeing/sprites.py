"""Telling that several looks are one sprite, drawn on different grounds."""

import itertools

import numpy as np

_SAME_COLOUR = 8.0  # in levels
_SHOWS_THROUGH_ABOVE = 0.25  # the share of a tile's pixels
_COMMON_ABOVE = 0.02  # as a share of all tiles, which no sprite has
_FEWEST_OPAQUE_PIXELS = 2


def one_look_a_sprite(pixels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """For each look, the commonest with the same sprite. And the grounds that sprites stand on.

    `pixels` is (looks, channels, pixels), and `counts` says how often each look was seen on a map.
    """
    looks = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    pixels = pixels[looks]
    is_alike = np.abs(pixels[:, None] - pixels).max(axis=2) < _SAME_COLOUR
    shares = is_alike.mean(axis=2)
    # A ground shows through around its sprites, and is commoner than they are.
    is_below = np.tril(shares > _SHOWS_THROUGH_ABOVE, -1)
    is_ground = ~is_below.any(axis=1) | (counts[looks] > _COMMON_ABOVE * counts.sum())
    layers = np.argwhere(is_below & is_ground).tolist()
    same_as = np.arange(len(counts))
    trodden = set()
    for (first, ground), (later, other) in itertools.combinations(layers, 2):
        opaque = np.count_nonzero(is_alike[first, later] & ~is_alike[ground, other])
        if first in (later, other) or opaque < _FEWEST_OPAQUE_PIXELS:
            continue
        if _shows_through(pixels[first] - pixels[later], pixels[ground] - pixels[other]):
            same_as[looks[later]] = same_as[looks[first]]
            trodden |= {int(looks[ground]), int(looks[other])}
    return same_as, sorted(trodden)


def _shows_through(of_looks: np.ndarray, of_grounds: np.ndarray) -> bool:
    """In each pixel, two looks of a sprite differ by some share of what their grounds differ by."""
    shares = (of_looks * of_grounds).sum(axis=0) / (np.square(of_grounds).sum(axis=0) + 1)
    return bool(np.abs(of_looks - shares.clip(0, 1) * of_grounds).max() < _SAME_COLOUR)
