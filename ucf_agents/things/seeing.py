"""From two frames to a latent: the objects, their velocities, the player and the slots.

A frame is given as colours, (layers, rows, columns) of bytes. A picture has one layer. An env with
a channel for each kind of object has a layer for each.
"""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.blobs import KIND, MOVES, VARIANT, blobs_of, find_runs
from ucf_agents.things.latent import FIELDS, HEIGHT, PRESENT, SPEED_X, SPEED_Y, WIDTH, X, Y
from ucf_agents.things.scroll import scroll_between

ANY_KIND = 0
"""The kind of colours that pretraining never saw move, and of slots that take any object."""
TRAITS = 4
TRAIT_BINS = 20
PLAYER_ABOVE = -5.0  # log odds
LONGEST_MOVE = 0.3  # in a step

_OCTAVES = 8  # of size, from an object that fills the image down to a dot


class Appearance(NamedTuple):
    """All that was learned about how an env looks."""

    background: np.ndarray
    """The usual colour of each pixel, (layers, rows, columns)."""
    scrolls: np.ndarray
    """Whether the world moves across each row of pixels when the player does, (rows,)."""
    is_still: np.ndarray
    """Whether a colour stands still in a cell of the map, (layers, colours, rows, columns)."""
    scenery_area: np.ndarray
    """A colour that hides more pixels of the background than this is no sprite's, (1,)."""
    kinds: np.ndarray
    """The kind of object that each colour belongs to, (layers, colours)."""
    variants: np.ndarray
    """A higher number in place of the kind, for colours that tell apart sprites which share another
    colour, (layers, colours). It is 0 for the rest."""
    player_kind: np.ndarray
    """The player's kind in each of its skins, the likeliest first, (skins,)."""
    is_sought: np.ndarray
    """Whether a colour may be the player even where it mostly stands still, (layers, colours)."""
    player_odds: np.ndarray
    """The log odds that an object of that kind is the player, (skins × traits, bins)."""
    slot_kinds: np.ndarray
    """The kind or the variant that each slot of zu is kept for, (slots,)."""
    new_colours: np.ndarray
    """Steps, pixels and changed pixels of colours first seen in play, (3, layers, colours)."""


def see(before: np.ndarray, now: np.ndarray, appearance: Appearance) -> np.ndarray:
    """The latent of two frames that lie a step apart."""
    earlier, _ = find_objects(before, appearance)
    objects, still = find_objects(now, appearance)
    _measure_speeds(objects, earlier, scroll_between(before, now, appearance.scrolls))
    player = _take_player(objects, appearance.player_kind, appearance.player_odds)
    if not player[PRESENT]:  # it may flicker
        player = _take_player(earlier, appearance.player_kind, appearance.player_odds)
    distances = np.hypot(objects[:, X] - player[X], objects[:, Y] - player[Y])
    slots = _in_slots(objects[distances.argsort(kind="stable")], appearance.slot_kinds)
    return np.concatenate([player, slots.ravel(), still.ravel()])


def find_objects(colours: np.ndarray, appearance: Appearance) -> tuple[np.ndarray, np.ndarray]:
    """The objects that move or are sought, and the share of each cell that still ones cover."""
    if colours.shape != appearance.background.shape:
        raise ValueError(
            f"Expected colours of shape {appearance.background.shape}, not {colours.shape}."
        )
    runs, still = find_runs(
        colours,
        appearance.background,
        appearance.is_still,
        appearance.kinds,
        appearance.variants,
        appearance.is_sought,
        appearance.scenery_area[0],
    )
    return blobs_of(runs, *colours.shape[1:]), still


@compiled()
def trait_bins(sprite: np.ndarray) -> tuple[int, int, int, int]:
    """The column, row, width and height of an object, each as one of `TRAIT_BINS` classes."""
    column = _bin((sprite[X] + 1) / 2)
    row = _bin((sprite[Y] + 1) / 2)
    width = _bin(-np.log2(sprite[WIDTH] / 2) / _OCTAVES)
    height = _bin(-np.log2(sprite[HEIGHT] / 2) / _OCTAVES)
    return column, row, width, height


@compiled()
def _bin(from_0_to_1: float) -> int:
    return min(max(int(from_0_to_1 * TRAIT_BINS), 0), TRAIT_BINS - 1)


@compiled()
def distance_between(sprite: np.ndarray, other: np.ndarray) -> float:
    growth = abs(sprite[WIDTH] - other[WIDTH]) + abs(sprite[HEIGHT] - other[HEIGHT])
    return np.hypot(sprite[X] - other[X], sprite[Y] - other[Y]) + growth / 2


@compiled()
def _measure_speeds(objects: np.ndarray, earlier: np.ndarray, scroll: np.ndarray) -> None:
    """Against the world, and from the earlier object of its kind that is most like it."""
    for sprite in objects:
        least = LONGEST_MOVE
        for other in earlier:
            distance = distance_between(sprite, other)
            if other[KIND] == sprite[KIND] and distance < least:
                least = distance
                sprite[SPEED_X] = sprite[X] - other[X] - scroll[X]
                sprite[SPEED_Y] = sprite[Y] - other[Y] - scroll[Y]


@compiled()
def _take_player(objects: np.ndarray, player_kind: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Take the player out of the list. A score or a shot may have its colour, too."""
    for skin, kind in enumerate(player_kind):
        row = _likeliest_of_kind(objects, kind, odds[skin * TRAITS : (skin + 1) * TRAITS])
        if row >= 0:
            player = objects[row, :FIELDS].copy()
            objects[row, PRESENT] = 0
            return player
    return np.zeros(FIELDS, np.float32)


@compiled()
def _likeliest_of_kind(objects: np.ndarray, kind: int, odds: np.ndarray) -> int:
    best_row = -1
    best_odds = PLAYER_ABOVE
    for row, sprite in enumerate(objects):
        if sprite[KIND] == kind:
            column, line, width, height = trait_bins(sprite)
            its_odds = odds[0, column] + odds[1, line] + odds[2, width] + odds[3, height]
            if its_odds > best_odds:
                best_row = row
                best_odds = its_odds
    return best_row


@compiled()
def _in_slots(objects: np.ndarray, slot_kinds: np.ndarray) -> np.ndarray:
    """Each object in turn takes the first free slot that is for its kind or for any."""
    slots = np.zeros((len(slot_kinds), FIELDS), np.float32)
    for sprite in objects:
        for slot, kind in enumerate(slot_kinds):
            suits = kind == sprite[VARIANT] or kind == ANY_KIND
            if suits and sprite[PRESENT] and sprite[MOVES] and not slots[slot, PRESENT]:
                for field in range(FIELDS):
                    slots[slot, field] = sprite[field]
                break
    return slots
