"""An affine model of a moving light, which joins the lit and unlit prototypes of a tile."""

import dataclasses
import itertools

import numpy as np

from ucf_agents.grid.seeing.palette import MOST_PROTOTYPES, Palette

_MOST_CHANGED_BY_THE_AGENT = 4  # cells
_PAIRS_TRIED = 6
_ROUNDING = 1.0  # in levels


def without_light(
    palette: Palette, before: np.ndarray, after: np.ndarray
) -> tuple[Palette, np.ndarray]:
    """The palette with each prototype in both lights, and for each prototype the first of its pair.

    A moving light changes many tiles in a step, and all by one affine map of their pixels.
    `before` and `after` are the prototypes in some steps, (steps, rows, columns).
    """
    count = len(palette.prototypes)
    light = _light(palette, _swapping_pairs(before, after, count))
    if light is None:
        return palette, np.arange(count)
    gain, offset = light
    lit = gain * palette.prototypes + offset
    partners, distances = palette.nearest(lit)
    dark_ones = np.flatnonzero(distances <= palette.tolerance + _ROUNDING)
    same_as = np.arange(count)
    same_as[dark_ones] = partners[dark_ones]

    # A prototype that was seen in one light only may turn up in the other.
    lone = np.setdiff1d(same_as, partners[dark_ones])
    unlit = (palette.prototypes[lone] - offset) / gain
    is_possible = ((unlit > -2) & (unlit < 257)).all(axis=1)
    unseen = np.concatenate([lit[lone], unlit[is_possible]])
    prototypes = np.concatenate([palette.prototypes, unseen.astype(np.float32)])[:MOST_PROTOTYPES]
    same_as = np.concatenate([same_as, lone, lone[is_possible]])[:MOST_PROTOTYPES]
    tolerance = palette.tolerance + _ROUNDING / gain
    return dataclasses.replace(palette, prototypes=prototypes, tolerance=tolerance), same_as


def _swapping_pairs(before: np.ndarray, after: np.ndarray, count: int) -> np.ndarray:
    """The pairs of prototypes that most often swap when much changes, (pairs, 2)."""
    changed = before != after
    changed &= changed.sum(axis=(1, 2), keepdims=True) > _MOST_CHANGED_BY_THE_AGENT
    swaps = np.zeros((count, count), int)
    np.add.at(swaps, (before[changed], after[changed]), 1)
    both_ways = np.triu(np.minimum(swaps, swaps.T))
    pairs = np.argwhere(both_ways)
    return np.asarray(pairs[np.argsort(-both_ways[*pairs.T])][:_PAIRS_TRIED])


def _light(palette: Palette, pairs: np.ndarray) -> tuple[float, float] | None:
    """The gain and offset that turn the darker prototype of two pairs into the brighter."""
    brightness = palette.prototypes.mean(axis=1)
    ordered = [sorted(pair, key=lambda prototype: brightness[prototype]) for pair in pairs]
    for two_pairs in itertools.combinations(ordered, 2):
        if len(np.unique(two_pairs)) < 4:
            continue
        dark_ones, lit_ones = np.transpose(two_pairs)
        dark = palette.prototypes[dark_ones].ravel()
        terms = np.stack([dark, np.ones_like(dark)], axis=1)
        gain, offset = np.linalg.lstsq(terms, palette.prototypes[lit_ones].ravel())[0]
        nearest, misfits = palette.nearest(gain * palette.prototypes[dark_ones] + offset)
        fits = (nearest == lit_ones) & (misfits <= palette.tolerance + _ROUNDING)
        if gain > 0.1 and fits.all():
            return float(gain), float(offset)
    return None
