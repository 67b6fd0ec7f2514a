"""Localisation and mapping: each view is matched to the map so far, and written into it.

A view lies where the agent's cell in it meets the agent's cell in the map, turned by the agent's
heading. The first view of an episode is taken to face up.
"""

from typing import NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.core.memory import require_memory
from ucf_agents.grid.seeing.camera import CameraModel, Motion
from ucf_agents.grid.seeing.sightings import Sightings
from ucf_agents.grid.steps import Steps
from ucf_agents.rules.form import OUTSIDE

LOST_FROM = 4
"""So many tiles of a view that go against the map show that it lies in the wrong place."""
_PRICE_OF_A_SLIP = 2.5  # in tiles that do not fit
_STEPS = (Motion(-1, 0), Motion(1, 0), Motion(0, -1), Motion(0, 1))  # that any action may slip by
_FURTHEST = 512  # in cells from the start


class Pins(NamedTuple):
    """How a view lies on a map."""

    shown: tuple[int, int]
    """The agent's cell in the view. It hides that tile."""
    cell: tuple[int, int]
    """Its cell in the map."""
    heading: int
    fog: tuple[int, int]


@compiled()
def lay(symbols: np.ndarray, view: np.ndarray, pins: Pins, writes: bool) -> tuple[int, int]:
    """How many tiles of a view go against a map, and how many are new to it."""
    shown, cell, heading, (fog, sight) = pins
    against = new = 0
    for view_row in range(view.shape[0]):
        for view_column in range(view.shape[1]):
            symbol = view[view_row, view_column]
            down, right = _turned(view_row - shown[0], view_column - shown[1], heading)
            if symbol == OUTSIDE or down == right == 0:
                continue
            row, column = cell[0] + down, cell[1] + right
            is_inside = 0 <= row < symbols.shape[0] and 0 <= column < symbols.shape[1]
            known = symbols[row, column] if is_inside else OUTSIDE
            against += known != OUTSIDE and known != symbol
            if symbol == fog and down**2 + right**2 > sight:
                continue
            new += known == OUTSIDE
            if writes and is_inside:
                symbols[row, column] = symbol
    return against, new


@compiled()
def relocated(symbols: np.ndarray, view: np.ndarray, pins: Pins) -> tuple[int, int]:
    """Where a view that does not fit lies best, within its own size, as after a teleport."""
    best, least = pins.cell, np.inf
    reach = max(view.shape)
    for row in range(max(best[0] - reach, 0), min(best[0] + reach + 1, symbols.shape[0])):
        for column in range(pins.cell[1] - reach, pins.cell[1] + reach + 1):
            is_known = 0 <= column < symbols.shape[1] and symbols[row, column] != OUTSIDE
            if is_known or (row, column) == pins.cell:
                there = Pins(pins.shown, (row, column), pins.heading, pins.fog)
                against, new = lay(symbols, view, there, False)
                if _PRICE_OF_A_SLIP * against + new < least:
                    best, least = there.cell, _PRICE_OF_A_SLIP * against + new
    return best


@inlined
def _turned(down: int, right: int, heading: int) -> tuple[int, int]:
    if heading % 2:
        down, right = right, -down
    return (-down, -right) if heading > 1 else (down, right)


def located(
    views: Sightings, steps: Steps, camera_model: CameraModel, ignored: list[int]
) -> Sightings:
    """The views of a dataset, laid on a map for each episode. `ignored` symbols may not fit."""
    if not camera_model.camera.follows:
        return views
    symbols = np.where(np.isin(views.maps, ignored), OUTSIDE, views.maps).astype(np.uint8)
    actions = np.full(len(symbols), -1)
    actions[steps.after] = steps.actions
    motions, fog = np.array([*camera_model.motions, *_STEPS]), camera_model.camera.fog
    # In an even stretch of floor every shift fits. What was surely entered elsewhere then decides.
    can_enter = np.zeros(256, bool)
    for _ in range(2):
        track = _track(symbols, views.places, actions, motions, can_enter, fog)
        headings, entered, misfits = track[:, 2:].T
        counts = np.bincount(entered, minlength=256)
        can_enter = counts > 0.005 * counts[1:].sum()

    places = track[:, :2]
    episodes = (actions < 0).cumsum() - 1
    reach = max(symbols.shape[1:]) - 1
    corners = np.minimum.reduceat(places, np.flatnonzero(actions < 0)) - reach
    places = places - corners[episodes]
    shape = (len(symbols), *(places.max(axis=0) + reach + 1).tolist())
    require_memory(4 * np.prod(shape), "Mapping the episodes", "Use smaller levels or fewer steps.")
    maps, in_sight = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    _draw(views.maps, views.places, actions, places, headings.copy(), fog, maps, in_sight)
    in_sight[in_sight == fog[0]] = OUTSIDE  # it may lift even beside the agent
    prototypes = headings if camera_model.camera.turns else views.prototypes
    return Sightings(maps, in_sight, places, prototypes, misfits=misfits)


@compiled()
def _track(
    views: np.ndarray,
    shown: np.ndarray,
    actions: np.ndarray,
    motions: np.ndarray,
    can_enter: np.ndarray,
    fog: tuple[int, int],
) -> np.ndarray:
    """For each frame, the agent's row, column and heading, what it entered, and the misfit."""
    track = np.zeros((len(views), 5), np.int64)
    symbols = np.zeros((0, 0), np.uint8)
    for frame, action in enumerate(actions):
        view = views[frame]
        at = (shown[frame, 0], shown[frame, 1])
        if action < 0:
            length = 1
            while frame + length < len(views) and actions[frame + length] >= 0:
                length += 1
            middle = min(length, _FURTHEST) + max(view.shape)
            symbols = np.zeros((2 * middle + 1, 2 * middle + 1), np.uint8)
            track[frame, :2] = middle
        else:
            row, column, heading = track[frame - 1, :3]
            least = np.inf
            for other in range(-1, len(motions)):  # the first is that it stays as it is
                down, right, turn = motions[other] * (other >= 0)
                down, right = _turned(down, right, heading)
                cell = (row + down, column + right)
                if min(cell) < 0 or max(cell) >= len(symbols):
                    continue
                entered = symbols[cell] if down or right else OUTSIDE
                misfit, _ = lay(symbols, view, Pins(at, cell, (heading + turn) % 4, fog), False)
                price = 0.0 if other < 0 else _PRICE_OF_A_SLIP
                if other == action:
                    price = -0.5 if turn or can_enter[entered] else 0.5
                if misfit + price < least:
                    least = misfit + price
                    track[frame] = (cell[0], cell[1], (heading + turn) % 4, entered, misfit)
        pins = Pins(at, (track[frame, 0], track[frame, 1]), track[frame, 2], fog)
        if track[frame, 4] >= LOST_FROM:
            pins = Pins(at, relocated(symbols, view, pins), pins.heading, fog)
            track[frame, :2] = pins.cell
        track[frame, 4], _ = lay(symbols, view, pins, True)
    return track


@compiled()
def _draw(
    views: np.ndarray,
    shown: np.ndarray,
    actions: np.ndarray,
    places: np.ndarray,
    headings: np.ndarray,
    fog: tuple[int, int],
    maps: np.ndarray,
    in_sight: np.ndarray,
) -> None:
    for frame, action in enumerate(actions):
        if action >= 0:
            for row, column in np.ndindex(maps.shape[1:]):
                maps[frame, row, column] = maps[frame - 1, row, column]
        at = (shown[frame, 0], shown[frame, 1])
        pins = Pins(at, (places[frame, 0], places[frame, 1]), headings[frame], fog)
        lay(maps[frame], views[frame], pins, True)
        lay(in_sight[frame], views[frame], pins, True)
