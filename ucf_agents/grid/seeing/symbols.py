"""The symbol table: which prototypes are the agent, a symbol of the map, or no map at all."""

import dataclasses
from typing import NamedTuple

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from ucf_agents.core.compute import generator
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import track_agent
from ucf_agents.grid.seeing.camera import CameraModel, find_camera_model
from ucf_agents.grid.seeing.exogenous import (
    FEWEST_CHANGES,
    joined_with_animated,
    moving_symbols,
    remote_changes,
    usual_grounds,
)
from ucf_agents.grid.seeing.light import without_light
from ucf_agents.grid.seeing.locating import located
from ucf_agents.grid.seeing.palette import Palette, PaletteClassifier
from ucf_agents.grid.seeing.reader import NO_TILE, Camera, TileClassifier, inside_margins
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings
from ucf_agents.grid.seeing.sprites import one_prototype_a_sprite
from ucf_agents.grid.seeing.status_bar import find_status_bar
from ucf_agents.grid.steps import Steps
from ucf_agents.rules.form import OUTSIDE

_CODE_BITS = 12
_TRACKED_STEPS = 4000
_TOGETHER_BY_MISTAKE = 0.01  # the share of a prototype's frames that may show a second agent
_FEWEST_STEPS_BESIDE = 100
_MURKY_ABOVE = 0.1
_BLANK_ABOVE = 0.25


class SymbolTable(NamedTuple):
    """What seeing hands on to the learning of rules."""

    classifier: TileClassifier
    sightings: Sightings
    camera_model: CameraModel = CameraModel()
    movers: tuple[int, ...] = ()
    """The symbols that move by themselves."""
    animated: frozenset[int] = frozenset()
    """The symbols that stand for several prototypes which come and go by themselves."""
    problems: tuple[str, ...] = ()
    counts: np.ndarray = np.zeros((0, 0), np.int64)
    """What the status bar shows, (frames, counts)."""
    is_murky: np.ndarray = np.zeros(0, bool)
    """With a status bar: whether so much of a frame is unread that the rest may be misread."""

    @property
    def camera(self) -> Camera:
        fog, sight = self.camera_model.camera.fog
        if fog and isinstance(self.classifier, PaletteClassifier):
            fog = int(self.classifier.symbols[fog - 1])
        return self.camera_model.camera._replace(fog=(fog, sight))


def find_symbols(
    palette: Palette, data: Transitions, channels: int, known: CameraModel | None = None
) -> SymbolTable:
    """The frames of `data` hold the prototype of each cell. A known camera model saves time."""
    steps = Steps(data)
    camera_model = known or find_camera_model(steps, data.frames, palette.margins)
    same_as = np.arange(len(palette.prototypes))
    grounds: list[int] = []
    bar = find_status_bar(palette.prototypes, data.frames, steps, camera_model.margins, channels)
    is_map = inside_margins(data.frames.shape[1:], camera_model.margins)
    on_map = np.bincount(data.frames[:, is_map].ravel(), minlength=NO_TILE)[: len(same_as)]
    if bar:
        pixels = palette.prototypes.reshape(len(same_as), channels, -1)
        same_as, grounds = one_prototype_a_sprite(pixels, on_map)
        camera_model = camera_model._replace(
            unseen_prototypes=(), camera=camera_model.camera._replace(fog=(0, 0))
        )
    elif not camera_model.camera.follows and palette.reads_tiles_alone:
        going_on = steps.before[~steps.terminated]
        palette, same_as = without_light(palette, data.frames[going_on], data.frames[going_on + 1])
    for prototype, other in camera_model.turned_prototypes:
        same_as[same_as == same_as[prototype]] = same_as[other]
    in_one_light = np.full(NO_TILE + 1, NO_TILE, np.uint8)
    in_one_light[: len(same_as)] = same_as
    if camera_model.agent_prototype is None and not camera_model.camera.follows:
        camera_model = camera_model._replace(agent_prototype=_tracked_prototype(data, in_one_light))

    # For now a prototype is the symbol one higher, so that NO_TILE wraps around to OUTSIDE.
    prototypes = (
        np.where(is_map, in_one_light[data.frames], NO_TILE) if bar else in_one_light[data.frames]
    )
    views, agent_prototypes = _views(prototypes, in_one_light, camera_model)
    if not camera_model.camera.follows:
        camera_model = camera_model._replace(margins=_margins(views, steps))
    symbols = views.maps * (is_map if bar else _is_map(views, camera_model.margins))
    unseen = [prototype + 1 for prototype in camera_model.unseen_prototypes]
    symbols[np.isin(symbols, unseen)] = OUTSIDE
    views = dataclasses.replace(views, maps=symbols, in_sight=symbols)

    seen = located(views, steps, camera_model, ignored=[])
    movers = moving_symbols(seen, steps, [prototype + 1 for prototype in grounds])
    if movers:
        seen = located(views, steps, camera_model, ignored=movers)
        in_sight = seen.in_sight * ~np.isin(seen.in_sight, movers)
        seen = dataclasses.replace(seen, in_sight=in_sight, shown=seen.in_sight)
    if not camera_model.camera.follows:
        seen = seen.with_wraps(steps)

    floor = usual_grounds(seen, steps)[0]
    # In a world with counts, what changes by itself may be a crop that ripens.
    joined = np.arange(NO_TILE + 1) if bar else joined_with_animated(seen, steps, floor)
    animated = set(joined[joined != np.arange(len(joined))].tolist())
    joined[1:][agent_prototypes[:-1] != UNKNOWN] = joined[floor]
    joined[unseen] = OUTSIDE
    if bar:
        joined[1:][np.flatnonzero(on_map == 0)] = OUTSIDE
    if (agent_prototypes == UNKNOWN).all():  # an agent that is not drawn looks like its floor
        agent_prototypes[floor - 1] = 0
    used = np.union1d([OUTSIDE], joined[same_as + 1])
    symbol_of = np.searchsorted(used, joined).astype(np.uint8)
    symbol_table = SymbolTable(
        PaletteClassifier(palette, symbol_of[same_as + 1], agent_prototypes[same_as], bar),
        seen.renamed(symbol_of),
        camera_model,
        tuple(sorted(set(symbol_of[movers].tolist()) - {OUTSIDE, symbol_of[floor]})),
        frozenset(symbol_of[list(animated)].tolist()),
    )
    if not bar:
        return symbol_table
    counts = bar.read(palette.prototypes)[data.frames[:, *bar.cells.T]]
    is_murky = (data.frames[:, is_map] == NO_TILE).mean(axis=1) > _MURKY_ABOVE
    return symbol_table._replace(counts=counts, is_murky=is_murky | (views.prototypes == UNKNOWN))


def without_blank_ends(data: Transitions) -> Transitions:
    """A last frame shows nothing if much of it has tiles that no running episode shows."""
    prototypes = data.frames
    ends = (data.episode_lengths + 1).cumsum() - 1
    is_usual = np.bincount(prototypes[data.frame_index].ravel(), minlength=NO_TILE + 1) > 0
    is_usual[NO_TILE] = True
    shown = (prototypes[ends] != NO_TILE).sum(axis=(1, 2))
    is_blank = (~is_usual[prototypes[ends]]).sum(axis=(1, 2)) > np.maximum(_BLANK_ABOVE * shown, 2)
    prototypes = prototypes.copy()
    prototypes[ends[is_blank]] = NO_TILE
    return dataclasses.replace(data, frames=prototypes)


def _views(
    prototypes: np.ndarray, in_one_light: np.ndarray, camera_model: CameraModel
) -> tuple[Sightings, np.ndarray]:
    """The frames with the agent's cell in each, and the numbers of the agent's prototypes."""
    symbols = prototypes + np.uint8(1)
    if camera_model.agent_prototype is not None:
        agent_prototypes = _agent_prototypes(
            prototypes, int(in_one_light[camera_model.agent_prototype]), camera_model.camera.follows
        )
        return _sightings(symbols, np.roll(agent_prototypes, 1)), agent_prototypes
    places = np.tile(np.array(camera_model.camera.pivot), (len(prototypes), 1))
    is_elsewhere = np.ones(prototypes.shape[1:], bool)
    is_elsewhere[*places[0]] = False
    at_pivot = np.bincount(prototypes[:, *places[0]], minlength=NO_TILE + 1)
    at_pivot[prototypes[:, is_elsewhere]] = 0
    agent_prototypes = np.full(NO_TILE + 1, UNKNOWN, np.int16)
    count = np.count_nonzero(at_pivot)
    agent_prototypes[np.argsort(-at_pivot, kind="stable")[:count]] = np.arange(count)
    return Sightings(
        symbols, symbols, places, np.zeros(len(prototypes), np.int64)
    ), agent_prototypes


def _tracked_prototype(data: Transitions, in_one_light: np.ndarray) -> int:
    """The prototype that most surely lies on the agent's track."""
    codes = generator(0, "looks").choice(np.array([-1, 1], np.float32), (NO_TILE + 1, _CODE_BITS))

    def as_codes(frames: np.ndarray) -> Tensor:
        coded = codes[in_one_light[frames]]
        return torch.from_numpy(rearrange(coded, "n row col bit -> n bit row col"))

    track = track_agent(data, as_codes, cell=1, most_steps=_TRACKED_STEPS)
    prototypes = in_one_light[data.frames[track.frames]].ravel()
    on_track = np.bincount(prototypes, track.places.ravel())
    # A prototype that was seen a few times could lie on the track by luck.
    return int((on_track / (np.bincount(prototypes) + 0.05 * len(track.frames))).argmax())


def _agent_prototypes(prototypes: np.ndarray, first: int, follows: bool) -> np.ndarray:
    """Number the agent's prototypes, and give UNKNOWN to the others. A frame shows one of them."""
    count = len(prototypes)
    flat = prototypes.reshape(count, -1)
    in_frame = np.zeros((count, NO_TILE + 1), np.int32)
    np.add.at(in_frame, (np.arange(count)[:, None], flat), 1)
    in_cell = np.zeros((flat.shape[1], NO_TILE + 1), bool)
    in_cell[np.arange(flat.shape[1]), flat] = True
    cells_visited = in_cell[:, :NO_TILE].sum(axis=0)

    numbers = np.full(NO_TILE + 1, UNKNOWN, np.int16)
    numbers[first] = 0
    agents = in_frame[:, first].copy()
    # In a view that follows the agent, its prototypes share one cell, and others are met anywhere.
    at_home = np.bincount(flat[:, (flat == first).sum(axis=0).argmax()], minlength=NO_TILE)
    likeliest_first = np.lexsort((-cells_visited, -at_home[:NO_TILE] * follows))
    for prototype in likeliest_first[: np.count_nonzero(cells_visited)]:
        is_shown = in_frame[:, prototype] > 0
        with_another = is_shown & (agents + in_frame[:, prototype] > 1)
        if with_another.sum() <= _TOGETHER_BY_MISTAKE * is_shown.sum():
            numbers[prototype] = numbers.max() + 1
            agents += in_frame[:, prototype]
    return numbers


def _sightings(symbols: np.ndarray, agent_prototypes: np.ndarray) -> Sightings:
    count, _, columns = symbols.shape
    shown = agent_prototypes.take(symbols).reshape(count, -1)
    cells = shown.argmax(axis=1)
    prototypes = shown[np.arange(count), cells].astype(np.int64)
    # An agent that is hidden is taken to be where it was last seen.
    last_seen = np.maximum.accumulate(np.arange(count) * (prototypes != UNKNOWN))
    places = np.stack(np.divmod(cells[last_seen], columns), axis=1)
    return Sightings(symbols, symbols, places, prototypes)


def _sizes(seen: Sightings) -> np.ndarray:
    """The rows and columns that each frame really has, (frames, 2)."""
    is_tile = seen.maps != OUTSIDE
    return np.stack([is_tile[:, :, 0].sum(axis=1), is_tile[:, 0].sum(axis=1)], axis=1)


def _depths(cells: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How far some cells are from the top, the bottom, the left and the right, (4, cells)."""
    from_the_end = sizes - 1 - cells
    return np.stack([cells[:, 0], from_the_end[:, 0], cells[:, 1], from_the_end[:, 1]])


def _margins(seen: Sightings, steps: Steps) -> tuple[int, int, int, int]:
    """A strip that the agent never enters is no map if it changes by itself, or looks like floor.

    A plain wall needs no margin, since the rules will say that it blocks.
    """
    sizes = _sizes(seen)
    frames = steps.before[seen.prototypes[steps.before] != UNKNOWN]
    agent_depths = _depths(seen.places[frames], sizes[frames])
    when, cells, _, _ = remote_changes(seen, steps)
    change_depths = _depths(cells, sizes[steps.before[when]])
    floor = usual_grounds(seen, steps)[0]
    margins = []
    for side, outwards in enumerate(((-1, 0), (1, 0), (0, -1), (0, 1))):
        never_entered = int(agent_depths[side].min()) if len(frames) else 0
        beside = frames[agent_depths[side] == never_entered]
        steps_beside_floor = (seen.at(beside, seen.places[beside] + outwards) == floor).sum()
        changing = change_depths[side][change_depths[side] < never_entered]
        if steps_beside_floor >= _FEWEST_STEPS_BESIDE:
            margins.append(never_entered)
        else:
            margins.append(int(changing.max()) + 1 if len(changing) >= FEWEST_CHANGES else 0)
    top, bottom, left, right = margins
    return top, bottom, left, right


def _is_map(seen: Sightings, margins: tuple[int, int, int, int]) -> np.ndarray:
    top, bottom, left, right = margins
    heights, widths = _sizes(seen).T[:, :, None, None]
    rows = np.arange(seen.maps.shape[1])[:, None]
    columns = np.arange(seen.maps.shape[2])
    is_in_rows = (rows >= top) & (rows < heights - bottom)
    return np.asarray(is_in_rows & (columns >= left) & (columns < widths - right))
