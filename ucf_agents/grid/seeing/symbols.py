"""Deciding what the looks of a palette mean: the agent, a symbol of the map, or no map at all."""

from typing import NamedTuple

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from ucf_agents.core.compute import generator
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import track_agent
from ucf_agents.grid.seeing.light import without_light
from ucf_agents.grid.seeing.palette import NO_TILE, Palette, PaletteJudge
from ucf_agents.grid.seeing.reader import OUTSIDE
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.steps import Steps

_CODE_BITS = 12
_TRACKED_STEPS = 4000
_TOGETHER_BY_MISTAKE = 0.01  # the share of a look's frames that may show a second agent
_REACH = 2  # a change further from the agent than this is not its doing
_FEWEST_CHANGES = 3
_FEWEST_STEPS_BESIDE = 100


class Meanings(NamedTuple):
    judge: PaletteJudge
    margins: tuple[int, int, int, int]
    sightings: Sightings
    agent_look: int
    """A look of the palette that is surely the agent's."""
    restless: frozenset[int]
    """The symbols that stand for several looks which come and go by themselves."""


def find_meanings(palette: Palette, data: Transitions, agent_look: int | None = None) -> Meanings:
    """The frames of `data` hold the look of each cell. Give `agent_look` if it is known."""
    steps = Steps(data)
    going_on = steps.before[~steps.terminated]
    palette, same_as = without_light(palette, data.frames[going_on], data.frames[going_on + 1])
    in_one_light = np.full(NO_TILE + 1, NO_TILE, np.uint8)
    in_one_light[: len(same_as)] = same_as
    looks = in_one_light.take(data.frames)

    if agent_look is None:
        agent_look = _tracked_look(data, in_one_light)
    agent_looks = _agent_looks(looks, int(in_one_light[agent_look]))
    # For now a look is the symbol one higher, so that NO_TILE wraps around to OUTSIDE.
    seen = _sightings(looks + np.uint8(1), np.roll(agent_looks, 1))
    margins = _margins(seen, steps)
    seen = seen._replace(symbols=seen.symbols * _is_map(seen, margins))

    floor = _floor(seen, steps)
    joined = _joined_with_restless(seen, steps, floor)
    restless = set(joined[joined != np.arange(len(joined))].tolist())
    joined[1:][agent_looks[:-1] != UNKNOWN] = joined[floor]
    used = np.union1d([OUTSIDE], joined[same_as + 1])
    symbol_of = np.searchsorted(used, joined).astype(np.uint8)
    return Meanings(
        PaletteJudge(palette, symbol_of[same_as + 1], agent_looks[same_as]),
        margins,
        seen._replace(symbols=symbol_of.take(seen.symbols)),
        agent_look,
        frozenset(symbol_of[list(restless)].tolist()),
    )


def _tracked_look(data: Transitions, in_one_light: np.ndarray) -> int:
    """The look that most surely lies on the agent's track."""
    codes = generator(0, "looks").choice(np.array([-1, 1], np.float32), (NO_TILE + 1, _CODE_BITS))

    def as_codes(frames: np.ndarray) -> Tensor:
        coded = codes[in_one_light[frames]]
        return torch.from_numpy(rearrange(coded, "n row col bit -> n bit row col"))

    track = track_agent(data, as_codes, cell=1, most_steps=_TRACKED_STEPS)
    looks = in_one_light[data.frames[track.frames]].ravel()
    on_track = np.bincount(looks, track.places.ravel())
    # A look that was seen a few times could lie on the track by luck.
    return int((on_track / (np.bincount(looks) + 0.05 * len(track.frames))).argmax())


def _agent_looks(looks: np.ndarray, first: int) -> np.ndarray:
    """Number the agent's looks, and give UNKNOWN to the others. A frame shows one of them."""
    count = len(looks)
    flat = looks.reshape(count, -1)
    in_frame = np.zeros((count, NO_TILE + 1), np.int32)
    np.add.at(in_frame, (np.arange(count)[:, None], flat), 1)
    in_cell = np.zeros((flat.shape[1], NO_TILE + 1), bool)
    in_cell[np.arange(flat.shape[1]), flat] = True
    cells_visited = in_cell[:, :NO_TILE].sum(axis=0)

    numbers = np.full(NO_TILE + 1, UNKNOWN, np.int16)
    numbers[first] = 0
    agents = in_frame[:, first].copy()
    for look in np.argsort(-cells_visited, kind="stable")[: np.count_nonzero(cells_visited)]:
        is_shown = in_frame[:, look] > 0
        with_another = is_shown & (agents + in_frame[:, look] > 1)
        if with_another.sum() <= _TOGETHER_BY_MISTAKE * is_shown.sum():
            numbers[look] = numbers.max() + 1
            agents += in_frame[:, look]
    return numbers


def _sightings(symbols: np.ndarray, agent_looks: np.ndarray) -> Sightings:
    count, _, columns = symbols.shape
    shown = agent_looks.take(symbols).reshape(count, -1)
    cells = shown.argmax(axis=1)
    looks = shown[np.arange(count), cells].astype(np.int64)
    # An agent that is hidden is taken to be where it was last seen.
    last_seen = np.maximum.accumulate(np.arange(count) * (looks != UNKNOWN))
    return Sightings(symbols, np.stack(np.divmod(cells[last_seen], columns), axis=1), looks)


def _floor(seen: Sightings, steps: Steps) -> int:
    grounds, _ = seen.grounds(steps)
    return int(np.bincount(grounds[grounds != UNKNOWN], minlength=1).argmax())


def _sizes(seen: Sightings) -> np.ndarray:
    """The rows and columns that each frame really has, (frames, 2)."""
    is_tile = seen.symbols != OUTSIDE
    return np.stack([is_tile[:, :, 0].sum(axis=1), is_tile[:, 0].sum(axis=1)], axis=1)


def _depths(cells: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How far some cells are from the top, the bottom, the left and the right, (4, cells)."""
    from_the_end = sizes - 1 - cells
    return np.stack([cells[:, 0], from_the_end[:, 0], cells[:, 1], from_the_end[:, 1]])


def _remote_changes(seen: Sightings, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    when, cells = seen.changes(steps)
    is_remote = np.abs(cells - seen.places[steps.before[when]]).max(axis=1) > _REACH
    is_remote &= ~steps.terminated[when]
    return when[is_remote], cells[is_remote]


def _margins(seen: Sightings, steps: Steps) -> tuple[int, int, int, int]:
    """A strip that the agent never enters is no map if it changes by itself, or looks like floor.

    A plain wall needs no margin, since the rules will say that it blocks.
    """
    sizes = _sizes(seen)
    frames = steps.before[seen.looks[steps.before] != UNKNOWN]
    agent_depths = _depths(seen.places[frames], sizes[frames])
    when, cells = _remote_changes(seen, steps)
    change_depths = _depths(cells, sizes[steps.before[when]])
    floor = _floor(seen, steps)
    margins = []
    for side, outwards in enumerate(((-1, 0), (1, 0), (0, -1), (0, 1))):
        never_entered = int(agent_depths[side].min()) if len(frames) else 0
        beside = frames[agent_depths[side] == never_entered]
        steps_beside_floor = (seen.at(beside, seen.places[beside] + outwards) == floor).sum()
        changing = change_depths[side][change_depths[side] < never_entered]
        if steps_beside_floor >= _FEWEST_STEPS_BESIDE:
            margins.append(never_entered)
        else:
            margins.append(int(changing.max()) + 1 if len(changing) >= _FEWEST_CHANGES else 0)
    top, bottom, left, right = margins
    return top, bottom, left, right


def _is_map(seen: Sightings, margins: tuple[int, int, int, int]) -> np.ndarray:
    top, bottom, left, right = margins
    heights, widths = _sizes(seen).T[:, :, None, None]
    rows = np.arange(seen.symbols.shape[1])[:, None]
    columns = np.arange(seen.symbols.shape[2])
    is_in_rows = (rows >= top) & (rows < heights - bottom)
    return np.asarray(is_in_rows & (columns >= left) & (columns < widths - right))


def _joined_with_restless(seen: Sightings, steps: Steps, floor: int) -> np.ndarray:
    """For each symbol, the one that it is a passing look of, as in an animation, or itself."""
    when, cells = _remote_changes(seen, steps)
    turns_into = np.zeros((NO_TILE + 1, NO_TILE + 1), int)
    old = seen.at(steps.before[when], cells)
    new = seen.at(steps.after[when], cells)
    np.add.at(turns_into, (old, new), 1)
    swaps = turns_into + turns_into.T
    restlessness = swaps.sum(axis=1) / np.bincount(seen.symbols.ravel(), minlength=len(swaps)).clip(
        1
    )
    comes_and_goes = np.minimum(turns_into.sum(axis=0), turns_into.sum(axis=1)) >= _FEWEST_CHANGES

    joined = np.arange(len(swaps))
    calmest_first = np.argsort(restlessness, kind="stable")
    for rank, symbol in enumerate(calmest_first):
        calmer = calmest_first[:rank]
        if not rank or swaps[symbol, calmer].max() < _FEWEST_CHANGES:
            continue
        partner = joined[calmer[swaps[symbol, calmer].argmax()]]
        # What only appears on the floor, or only vanishes from it, is a thing of its own.
        if comes_and_goes[symbol] or joined[floor] not in (symbol, partner):
            joined[symbol] = partner
    return joined
