"""Time to collision: when each object would reach the player's row or column, and how near.

Catching, hitting and dodging all turn on that. It is a quotient of a distance and a speed, which a
small network is slow to learn.
"""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.egocentric import NEAR, between, place_in_waves, squashed, view_of
from ucf_agents.things.latent import PRESENT, SPEED_X, X, Y, parts_of

_SOON = 4  # steps
_FURTHEST_AHEAD = 30  # steps
_TIME_BINS = 3
_MISS_BINS = 11


def view_with_collisions(latents: np.ndarray) -> np.ndarray:
    player, objects, _ = parts_of(latents)
    passes = _passes(objects, player)
    parts = (view_of(latents), 1.5 * passes, 2 * _counted(passes), place_in_waves(player))
    return np.concatenate([each.reshape(len(latents), -1) for each in parts], axis=1)


@compiled(fastmath=True, error_model="numpy")
def _passes(objects: np.ndarray, player: np.ndarray) -> np.ndarray:
    """How soon an object reaches the player's column and its row, and how far it then misses."""
    passes = np.zeros((len(objects), objects.shape[1], 2, 2), np.float32)
    for row, slot in np.ndindex(objects.shape[:2]):
        sprite = objects[row, slot]
        for along, across in ((X, Y), (Y, X)):
            speed = sprite[SPEED_X + along]
            steps = (player[row, along] - sprite[along]) / speed if speed else 0
            if sprite[PRESENT] > 0.5 and 0 < steps <= _FURTHEST_AHEAD:
                miss = sprite[across] + steps * sprite[SPEED_X + across] - player[row, across]
                passes[row, slot, along, 0] = _SOON / (_SOON + steps)
                passes[row, slot, along, 1] = squashed(miss / NEAR)
    return passes


@compiled(fastmath=True, error_model="numpy")
def _counted(passes: np.ndarray) -> np.ndarray:
    """The passes of all objects together, in soft bins of the time and the miss."""
    counts = np.zeros((len(passes), 2, _TIME_BINS, _MISS_BINS), np.float32)
    for row, slot, axis in np.ndindex(passes.shape[:3]):
        if passes[row, slot, axis, 0] > 0:
            time, sooner = between(passes[row, slot, axis, 0] * (_TIME_BINS - 1), _TIME_BINS)
            miss, more = between(
                (passes[row, slot, axis, 1] + 1) / 2 * (_MISS_BINS - 1), _MISS_BINS
            )
            counts[row, axis, time, miss] += (1 - sooner) * (1 - more)
            counts[row, axis, time, miss + 1] += (1 - sooner) * more
            counts[row, axis, time + 1, miss] += sooner * (1 - more)
            counts[row, axis, time + 1, miss + 1] += sooner * more
    return counts
