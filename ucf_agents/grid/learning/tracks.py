"""The tracker run over a dataset, which gives a row for each object and step."""

from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.rules.engine import World, answer, offset_of, world_values
from ucf_agents.rules.form import AGENT, DIRECTIONS, OUTSIDE, PLACES
from ucf_agents.rules.ticks import (
    GONE,
    OBJECT,
    Dynamics,
    list_branches,
    object_at,
    paint,
    room_for_branches,
)
from ucf_agents.rules.tracker import tracked

NO_PLACE = -1


class Scenes(NamedTuple):
    """What was seen of each step. Cells are numbered row by row."""

    shown: np.ndarray
    """The tiles in sight, with the objects, (frames, rows, columns)."""
    symbol_count: int
    floor: int
    before: np.ndarray
    after: np.ndarray
    starts: np.ndarray
    is_tick: np.ndarray
    """Whether one tick passed, and the next frame shows what it did."""
    origins: np.ndarray
    agents: np.ndarray
    """The agent's cell after its action, as `origins` has the one before."""
    beyond: np.ndarray
    """The next cell in that direction, or −1 if it did not move."""
    grounds: np.ndarray
    """What it then stands on."""
    wrapping: np.ndarray
    clocks: np.ndarray


class Tracks(NamedTuple):
    scenes: Scenes
    stills: np.ndarray
    """The map of each step after the agent's action and without objects, (steps, rows, columns)."""
    first_row: np.ndarray  # of each step
    before: np.ndarray
    after: np.ndarray
    spawned: np.ndarray
    is_pushed: np.ndarray
    births: np.ndarray
    """The step, the cell and the kind of each object that came out of nothing."""


@compiled()
def _world(scenes: Scenes, still: np.ndarray, access: np.ndarray, step: int) -> World:
    top, height, left, width = scenes.wrapping[step]
    values = world_values(still, np.zeros(scenes.symbol_count, np.int64))
    sizes = (still.shape[0], still.shape[1], scenes.symbol_count)
    no_chains = np.zeros(AGENT + 1, np.bool_)
    return World(
        values, *sizes, 0, (top, height, left, width), scenes.clocks[step], no_chains, access
    )


@compiled()
def _lay(still: np.ndarray, shown: np.ndarray, is_object: np.ndarray, floor: int) -> None:
    for cell, symbol in enumerate(shown):
        if is_object[symbol]:
            still[cell] = still[cell] or floor
        elif symbol != OUTSIDE:
            still[cell] = symbol


@compiled()
def follow(scenes: Scenes, dynamics: Dynamics, access: np.ndarray, can_push: np.ndarray) -> Tracks:
    """`can_push` tells the kinds that go on ahead when the agent walks into them."""
    steps = len(scenes.before)
    stills = np.zeros((steps, *scenes.shown.shape[1:]), np.uint8)
    first_row = np.zeros(steps + 1, np.int64)
    objects = np.zeros(0, OBJECT)
    rows = [(objects[:0], objects[:0], np.zeros(0, np.int32), np.zeros(0, np.bool_))]
    births: Any = [(0, 0, 0)]
    for step in range(steps):
        still, agent = stills[step].ravel(), scenes.agents[step]
        old, new = (
            scenes.shown[scenes.before[step]].ravel(),
            scenes.shown[scenes.after[step]].ravel(),
        )
        if not scenes.starts[step]:
            still[:] = stills[step - 1].ravel()
        if scenes.starts[step] or not scenes.is_tick[step - 1]:
            _lay(still, old, dynamics.is_object, scenes.floor)
            world = _world(scenes, stills[step], access, step)
            objects = objects[: len(objects) * (not scenes.starts[step])]
            objects, _ = tracked(dynamics, world, objects, scenes.origins[step], old, False)
            objects = objects[objects["kind"] != GONE]
        if scenes.is_tick[step]:
            _lay(still, new, dynamics.is_object, scenes.floor)
        still[agent] = scenes.grounds[step]
        objects = objects.copy()
        is_pushed = (
            (objects["cell"] == agent) & can_push[objects["kind"]] & (scenes.beyond[step] >= 0)
        )
        objects["cell"][is_pushed] = scenes.beyond[step]
        after, spawned = objects, np.zeros(len(objects), np.int32)
        if scenes.is_tick[step]:
            world = _world(scenes, stills[step], access, step)
            after, spawned = tracked(dynamics, world, objects, agent, new, True)
        for born in after[len(objects) :]:
            if old[born.cell] != OUTSIDE:
                births.append((step, np.int64(born.cell), np.int64(born.kind)))
        rows.append((objects[:], after[: len(objects)], spawned, is_pushed))
        first_row[step + 1] = first_row[step] + len(objects)
        objects = after[after["kind"] != GONE]

    count = first_row[-1]
    columns = (np.zeros(count, OBJECT), np.zeros(count, OBJECT))
    tracks = Tracks(
        scenes,
        stills,
        first_row,
        *columns,
        np.zeros(count, np.int32),
        np.zeros(count, np.bool_),
        np.array(births)[1:],
    )
    for step, (before, after, spawned, is_pushed) in enumerate(rows[1:]):
        for number in range(len(before)):
            row = first_row[step] + number
            tracks.before[row] = before[number]
            tracks.after[row] = after[number]
            tracks.spawned[row], tracks.is_pushed[row] = spawned[number], is_pushed[number]
    return tracks


@compiled()
def _painted(tracks: Tracks, access: np.ndarray, step: int) -> World:
    world = _world(tracks.scenes, tracks.stills[step], access, step)
    objects = tracks.before[tracks.first_row[step] : tracks.first_row[step + 1]]
    paint(world, objects, np.empty(len(objects), np.int32))
    world.values[tracks.scenes.agents[step]] = AGENT
    return world


@compiled()
def answers_of(
    tracks: Tracks, access: np.ndarray, rows: np.ndarray, frame: int, asked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In a frame: each row's number for each (about, which), and the place that it headed for."""
    answers = np.zeros((len(rows), len(asked)), np.int16)
    places = np.full(len(rows), NO_PLACE)
    for number, row in enumerate(rows):
        step = np.searchsorted(tracks.first_row, row, side="right") - 1
        world = _painted(tracks, access, step)
        actor = object_at(world, tracks.before[row], tracks.scenes.agents[step], frame, 0)
        for each in range(len(asked)):
            answers[number, each] = answer(world, actor, asked[each, 0], asked[each, 1])
        for place in range(len(PLACES)):
            if offset_of(actor, place) == DIRECTIONS[tracks.after[row].heading]:
                places[number] = place
    return answers, places


@compiled()
def forecasts_of(tracks: Tracks, dynamics: Dynamics, access: np.ndarray) -> np.ndarray:
    """For each row, the chances of what it did and of running into the agent, and what would."""
    forecasts = np.zeros((len(tracks.before), 3))
    branches = room_for_branches(dynamics)
    for step, agent in enumerate(tracks.scenes.agents):
        world = _painted(tracks, access, step)
        for row in range(tracks.first_row[step], tracks.first_row[step + 1]):
            own = tracks.before[row]
            after = tracks.after[row]
            for branch in branches[: list_branches(dynamics, world, own, agent, branches)]:
                is_so = branch.cell == after.cell and branch.kind == after.kind
                forecasts[row, 0] += branch.chance * (is_so and branch.spawn == tracks.spawned[row])
                if branch.target == agent != own.cell:
                    forecasts[row, 1] += branch.chance
                    forecasts[row, 2] = branch.spawn or own.kind
    return forecasts
