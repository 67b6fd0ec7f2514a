"""Egocentric features of a latent of objects, which are the input of the networks on it.

What matters in a game is mostly where an object is beside the player, and it matters most when it
is near. In these terms, what is learned in one place holds in all. Each part of the view has a
compiled loop over the batch, because the same steps in torch take several times as long.
"""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.latent import (
    CENTROID_X,
    CENTROID_Y,
    FIELDS,
    HEIGHT,
    MAP_SIDE,
    PRESENT,
    SPEED_X,
    SPEED_Y,
    WIDTH,
    X,
    Y,
    parts_of,
)

USUAL_SPEED = 0.04
NEAR = 0.12

_PLACE_BINS = 10
_WAVES = np.kron([[4], [8], [16]], [[1, 0], [0, 1], [0.7, 0.7], [0.7, -0.7]]).astype(np.float32)
_RADAR_SIDE = 7
_RADAR_REACH = 0.3
_STEPS_AHEAD = 3
_NEARBY_SIDE = 7
_CELLS_A_DISTRICT = 3
_PELLET_SHARE = 0.1  # of a cell of the map

_compiled = compiled(fastmath=True, error_model="numpy")


def view_of(latents: np.ndarray) -> np.ndarray:
    """(batch, n), with values near ±1."""
    player, objects, still = parts_of(latents)
    parts = (
        _magnified(player[:, None]),
        _magnified(objects),
        _offsets(objects, player),
        _place_in_bins(player),
        _radar(objects, player, 0),
        _radar(objects, player, _STEPS_AHEAD),
        _nearby(still, player),
        _districts(still),
    )
    return np.concatenate([each.reshape(len(latents), -1) for each in parts], axis=1)


def place_in_waves(player: np.ndarray) -> np.ndarray:
    """The player's place in waves of three lengths and four directions, to tell a maze's turns."""
    phases = player[:, [X, Y]] @ _WAVES.T
    return np.hstack([np.sin(phases), np.cos(phases)]) * player[:, [PRESENT]]


@_compiled
def squashed(value: float) -> float:
    """Like tanh, it bounds large values, and it is quicker."""
    return value / np.sqrt(1 + value * value)


@_compiled
def between(position: float, bins: int) -> tuple[int, float]:
    """The lower of the two bins around a position, and the share that goes to the upper one."""
    first = min(max(int(position), 0), bins - 2)
    return first, min(max(position - first, 0), 1)


@_compiled
def _magnified(objects: np.ndarray) -> np.ndarray:
    """The fields of each object, the small ones on a scale that a network can see."""
    fields = np.zeros((len(objects), objects.shape[1], FIELDS), np.float32)
    for row, slot in np.ndindex(objects.shape[:2]):
        if objects[row, slot, PRESENT] > 0.5:
            for field in (X, Y, PRESENT):
                fields[row, slot, field] = objects[row, slot, field]
            for field in (WIDTH, HEIGHT):
                fields[row, slot, field] = squashed(objects[row, slot, field] / (2 * NEAR))
            for field in (SPEED_X, SPEED_Y):
                speed = objects[row, slot, field] / USUAL_SPEED
                fields[row, slot, field] = 2 * squashed(speed / 2)
            for field in (CENTROID_X, CENTROID_Y):
                fields[row, slot, field] = squashed(2 * objects[row, slot, field] / USUAL_SPEED)
    return fields


@_compiled
def _offsets(objects: np.ndarray, player: np.ndarray) -> np.ndarray:
    """Where each object is from the player: plainly, and with what is near magnified."""
    offsets = np.zeros((len(objects), objects.shape[1], 2, 2), np.float32)
    for row, slot in np.ndindex(objects.shape[:2]):
        if objects[row, slot, PRESENT] > 0.5:
            for axis in (X, Y):
                offset = objects[row, slot, axis] - player[row, axis]
                offsets[row, slot, axis, 0] = offset
                offsets[row, slot, axis, 1] = 1.5 * squashed(offset / NEAR)
    return offsets


@_compiled
def _place_in_bins(player: np.ndarray) -> np.ndarray:
    """The player's column and row in soft bins, since walls make near places very different."""
    bins = np.zeros((len(player), 2, _PLACE_BINS), np.float32)
    for row in range(len(player)):
        for axis in (X, Y):
            first, share = between((player[row, axis] + 1) / 2 * (_PLACE_BINS - 1), _PLACE_BINS)
            bins[row, axis, first] = player[row, PRESENT] * (1 - share)
            bins[row, axis, first + 1] = player[row, PRESENT] * share
    return bins


@_compiled
def _radar(objects: np.ndarray, player: np.ndarray, steps_ahead: int) -> np.ndarray:
    """A grid around the player that counts objects of any kind, where they will be by then."""
    counts = np.zeros((len(objects), _RADAR_SIDE, _RADAR_SIDE), np.float32)
    for row, slot in np.ndindex(objects.shape[:2]):
        if objects[row, slot, PRESENT] > 0.5:
            later_x = objects[row, slot, X] + steps_ahead * objects[row, slot, SPEED_X]
            later_y = objects[row, slot, Y] + steps_ahead * objects[row, slot, SPEED_Y]
            x, right = _on_radar(later_x - player[row, X])
            y, down = _on_radar(later_y - player[row, Y])
            counts[row, y, x] += (1 - down) * (1 - right)
            counts[row, y, x + 1] += (1 - down) * right
            counts[row, y + 1, x] += down * (1 - right)
            counts[row, y + 1, x + 1] += down * right
    return counts


@_compiled
def _on_radar(offset: float) -> tuple[int, float]:
    """Its cells are small near the player, and grow outwards."""
    middle = _RADAR_SIDE // 2
    return between(middle + middle * squashed(offset / _RADAR_REACH), _RADAR_SIDE)


@_compiled
def _nearby(still: np.ndarray, player: np.ndarray) -> np.ndarray:
    """The map of still objects around the player."""
    cells = np.empty((len(still), _NEARBY_SIDE, _NEARBY_SIDE), np.float32)
    for row in range(len(still)):
        left = (player[row, X] + 1) / 2 * MAP_SIDE - _NEARBY_SIDE / 2
        top = (player[row, Y] + 1) / 2 * MAP_SIDE - _NEARBY_SIDE / 2
        for down_by in range(_NEARBY_SIDE):
            y, down = between(top + down_by, MAP_SIDE)
            for right_by in range(_NEARBY_SIDE):
                x, right = between(left + right_by, MAP_SIDE)
                upper = (1 - right) * still[row, y, x] + right * still[row, y, x + 1]
                lower = (1 - right) * still[row, y + 1, x] + right * still[row, y + 1, x + 1]
                share = (1 - down) * upper + down * lower
                cells[row, down_by, right_by] = squashed(share / _PELLET_SHARE)
    return cells


@_compiled
def _districts(still: np.ndarray) -> np.ndarray:
    """The whole map of still objects, more coarsely."""
    side = MAP_SIDE // _CELLS_A_DISTRICT
    districts = np.empty((len(still), side, side), np.float32)
    for row, y, x in np.ndindex(districts.shape):
        total = np.float32(0)
        for down in range(_CELLS_A_DISTRICT):
            for right in range(_CELLS_A_DISTRICT):
                total += still[row, y * _CELLS_A_DISTRICT + down, x * _CELLS_A_DISTRICT + right]
        districts[row, y, x] = total / (1 + abs(total))
    return districts
