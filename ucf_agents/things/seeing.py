"""From two frames to a latent: the things, their speeds, the player and the slots.

A frame is given as shades, (layers, rows, columns) of bytes. A picture has one layer. An env with
a channel for each kind of object has a layer for each.
"""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.blobs import KIND, MOVES, VARIANT, blobs_of, find_runs
from ucf_agents.things.latent import FIELDS, HEIGHT, PRESENT, SPEED_X, SPEED_Y, WIDTH, X, Y
from ucf_agents.things.scroll import scroll_between

ANY_KIND = 0
"""The kind of shades that pretraining never saw move, and of slots that take any thing."""
TRAITS = 4
TRAIT_BINS = 20
PLAYER_ABOVE = -5.0  # log odds
LONGEST_MOVE = 0.3  # in a step

_OCTAVES = 8  # of size, from a thing that fills the image down to a dot


class Sight(NamedTuple):
    """All that was learned about how an env looks."""

    background: np.ndarray
    """The usual shade of each pixel, (layers, rows, columns)."""
    scrolls: np.ndarray
    """Whether the world moves across each row of pixels when the player does, (rows,)."""
    is_still: np.ndarray
    """Whether a shade stands still in a cell of the map, (layers, shades, rows, columns)."""
    scenery_area: np.ndarray
    """A shade that hides more pixels of the background than this is no sprite's, (1,)."""
    kinds: np.ndarray
    """The kind of thing that each shade belongs to, (layers, shades)."""
    variants: np.ndarray
    """A higher number in place of the kind, for shades that tell apart sprites which share another
    shade, (layers, shades). It is 0 for the rest."""
    player_kind: np.ndarray
    """The player's kind in each of its looks, the likeliest first, (looks,)."""
    is_sought: np.ndarray
    """Whether a shade may be the player even where it mostly stands still, (layers, shades)."""
    player_odds: np.ndarray
    """The log odds that a thing of that kind is the player, (looks × traits, bins)."""
    slot_kinds: np.ndarray
    """The kind or the variant that each slot of zu is kept for, (slots,)."""
    new_shades: np.ndarray
    """Of shades first seen in play: their steps, pixels and changed pixels, (3, layers, shades)."""


def see(before: np.ndarray, now: np.ndarray, sight: Sight) -> np.ndarray:
    """The latent of two frames that lie a step apart."""
    earlier, _ = find_things(before, sight)
    things, still = find_things(now, sight)
    _measure_speeds(things, earlier, scroll_between(before, now, sight.scrolls))
    player = _take_player(things, sight.player_kind, sight.player_odds)
    if not player[PRESENT]:  # it may flicker
        player = _take_player(earlier, sight.player_kind, sight.player_odds)
    distances = np.hypot(things[:, X] - player[X], things[:, Y] - player[Y])
    slots = _in_slots(things[distances.argsort(kind="stable")], sight.slot_kinds)
    return np.concatenate([player, slots.ravel(), still.ravel()])


def find_things(shades: np.ndarray, sight: Sight) -> tuple[np.ndarray, np.ndarray]:
    """The things that move or are sought, and the share of each cell that still ones cover."""
    if shades.shape != sight.background.shape:
        raise ValueError(f"Expected shades of shape {sight.background.shape}, not {shades.shape}.")
    runs, still = find_runs(
        shades,
        sight.background,
        sight.is_still,
        sight.kinds,
        sight.variants,
        sight.is_sought,
        sight.scenery_area[0],
    )
    return blobs_of(runs, *shades.shape[1:]), still


@compiled()
def trait_bins(thing: np.ndarray) -> tuple[int, int, int, int]:
    """The column, row, width and height of a thing, each as one of `TRAIT_BINS` classes."""
    column = _bin((thing[X] + 1) / 2)
    row = _bin((thing[Y] + 1) / 2)
    width = _bin(-np.log2(thing[WIDTH] / 2) / _OCTAVES)
    height = _bin(-np.log2(thing[HEIGHT] / 2) / _OCTAVES)
    return column, row, width, height


@compiled()
def _bin(from_0_to_1: float) -> int:
    return min(max(int(from_0_to_1 * TRAIT_BINS), 0), TRAIT_BINS - 1)


@compiled()
def unlikeness(thing: np.ndarray, other: np.ndarray) -> float:
    growth = abs(thing[WIDTH] - other[WIDTH]) + abs(thing[HEIGHT] - other[HEIGHT])
    return np.hypot(thing[X] - other[X], thing[Y] - other[Y]) + growth / 2


@compiled()
def _measure_speeds(things: np.ndarray, earlier: np.ndarray, scroll: np.ndarray) -> None:
    """Against the world, and from the earlier thing of its kind that is most like it."""
    for thing in things:
        least = LONGEST_MOVE
        for other in earlier:
            distance = unlikeness(thing, other)
            if other[KIND] == thing[KIND] and distance < least:
                least = distance
                thing[SPEED_X] = thing[X] - other[X] - scroll[X]
                thing[SPEED_Y] = thing[Y] - other[Y] - scroll[Y]


@compiled()
def _take_player(things: np.ndarray, player_kind: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Move the player out of the list. A score or a shot may have its shade, but not its traits."""
    for look, kind in enumerate(player_kind):
        row = _likeliest_of_kind(things, kind, odds[look * TRAITS : (look + 1) * TRAITS])
        if row >= 0:
            player = things[row, :FIELDS].copy()
            things[row, PRESENT] = 0
            return player
    return np.zeros(FIELDS, np.float32)


@compiled()
def _likeliest_of_kind(things: np.ndarray, kind: int, odds: np.ndarray) -> int:
    best_row = -1
    best_odds = PLAYER_ABOVE
    for row, thing in enumerate(things):
        if thing[KIND] == kind:
            column, line, width, height = trait_bins(thing)
            its_odds = odds[0, column] + odds[1, line] + odds[2, width] + odds[3, height]
            if its_odds > best_odds:
                best_row = row
                best_odds = its_odds
    return best_row


@compiled()
def _in_slots(things: np.ndarray, slot_kinds: np.ndarray) -> np.ndarray:
    """Each thing in turn takes the first free slot that is for its kind or for any."""
    slots = np.zeros((len(slot_kinds), FIELDS), np.float32)
    for thing in things:
        for slot, kind in enumerate(slot_kinds):
            suits = kind == thing[VARIANT] or kind == ANY_KIND
            if suits and thing[PRESENT] and thing[MOVES] and not slots[slot, PRESENT]:
                for field in range(FIELDS):
                    slots[slot, field] = thing[field]
                break
    return slots
