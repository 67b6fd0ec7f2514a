"""A naive Bayes classifier of size and place, which tells the player from others of its kind."""

from typing import NamedTuple

import numpy as np

from ucf_agents.things.blobs import KIND
from ucf_agents.things.latent import X, Y, boxes_of
from ucf_agents.things.seeing import PLAYER_ABOVE, TRAIT_BINS, TRAITS, trait_bins

_ODDS_OF_A_NEW_PLACE = -4
_COMMON_ABOVE = 0.2  # of the player's examples


class Examples(NamedTuple):
    """Objects of the player's kind, from the frames in which one of them holds the path's blob."""

    is_player: np.ndarray
    weights: np.ndarray
    bins: np.ndarray
    """The column, row, width and height, (traits, examples)."""


def examples_of(
    objects: list[np.ndarray], kind: int, blobs: np.ndarray, chances: np.ndarray
) -> Examples:
    examples = []
    for of_frame, place, chance in zip(objects, blobs[:, [X, Y]], chances, strict=True):
        found = of_frame[of_frame[:, KIND] == kind]
        corners, far_corners = boxes_of(found)
        holds_it = ((corners <= place) & (place <= far_corners)).all(axis=1)
        if holds_it.any():
            examples += [
                (yes, chance, *trait_bins(each)) for yes, each in zip(holds_it, found, strict=True)
            ]
    is_player, weights, *bins = np.reshape(examples, (-1, 2 + TRAITS)).T
    return Examples(is_player, weights, np.array(bins, int))


def player_odds(examples: Examples) -> np.ndarray:
    """Naive Bayes: the log odds of being the player, (traits, bins)."""
    is_player, weights, (columns, lines, widths, heights) = examples

    def odds(trait: np.ndarray, weights: np.ndarray) -> np.ndarray:
        players = np.bincount(trait, weights * is_player, TRAIT_BINS)
        others = np.bincount(trait, weights * (1 - is_player), TRAIT_BINS)
        return np.asarray(np.log((1 + players) / (1 + others)))

    by_width, by_height = odds(widths, weights), odds(heights, weights)

    def by_place(places: np.ndarray) -> np.ndarray:
        # The player will go where random play never did, so a new place counts only a little
        # against an object. It counts more if a twin is often there, and not just a pellet.
        visits = np.bincount(places, weights * is_player, TRAIT_BINS)
        if_new = (np.log1p(visits) + _ODDS_OF_A_NEW_PLACE).clip(max=0)
        is_twin = by_width[widths] + by_height[heights] > PLAYER_ABOVE
        return np.asarray(if_new + odds(places, weights * is_twin).clip(max=0))

    return np.array([by_place(columns), by_place(lines), by_width, by_height], np.float32)


def odds_in_new_colour(examples: Examples) -> np.ndarray:
    """A later level may paint the player anew. Then only its commonest sizes can speak for it."""
    weights = examples.weights * examples.is_player
    counts = np.array([np.bincount(sizes, weights, TRAIT_BINS) for sizes in examples.bins[2:]])
    by_size = np.where(counts > _COMMON_ABOVE * weights.sum(), 0, 2 * PLAYER_ABOVE)
    return np.vstack([np.zeros_like(by_size), by_size]).astype(np.float32)
