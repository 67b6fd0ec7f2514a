"""Merging the prototypes that are one sprite on different grounds."""

import itertools

import numpy as np

_SAME_COLOUR = 8.0  # in levels
_SHOWS_THROUGH_ABOVE = 0.25  # the share of a tile's pixels
_COMMON_ABOVE = 0.02  # as a share of all tiles, which no sprite has
_FEWEST_OPAQUE_PIXELS = 2


def one_prototype_a_sprite(pixels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """For each prototype, the commonest with the same sprite; and the grounds under sprites.

    `pixels` is (prototypes, channels, pixels), and `counts` says how often each prototype was seen
    on a map.
    """
    prototypes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    pixels = pixels[prototypes]
    is_alike = np.abs(pixels[:, None] - pixels).max(axis=2) < _SAME_COLOUR
    shares = is_alike.mean(axis=2)
    # A ground shows through around its sprites, and is commoner than they are.
    is_below = np.tril(shares > _SHOWS_THROUGH_ABOVE, -1)
    is_ground = ~is_below.any(axis=1) | (counts[prototypes] > _COMMON_ABOVE * counts.sum())
    layers = np.argwhere(is_below & is_ground).tolist()
    same_as = np.arange(len(counts))
    trodden = set()
    for (first, ground), (later, other) in itertools.combinations(layers, 2):
        opaque = np.count_nonzero(is_alike[first, later] & ~is_alike[ground, other])
        if first in (later, other) or opaque < _FEWEST_OPAQUE_PIXELS:
            continue
        if _shows_through(pixels[first] - pixels[later], pixels[ground] - pixels[other]):
            same_as[prototypes[later]] = same_as[prototypes[first]]
            trodden |= {int(prototypes[ground]), int(prototypes[other])}
    return same_as, sorted(trodden)


def _shows_through(of_prototypes: np.ndarray, of_grounds: np.ndarray) -> bool:
    """Alpha blending: each pixel differs by some share of what the grounds differ by."""
    shares = (of_prototypes * of_grounds).sum(axis=0) / (np.square(of_grounds).sum(axis=0) + 1)
    return bool(np.abs(of_prototypes - shares.clip(0, 1) * of_grounds).max() < _SAME_COLOUR)
