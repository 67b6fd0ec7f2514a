"""Learning an env's `Sight` from random play: the kinds of thing, the player, and the slots."""

from collections import Counter

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ucf_agents.finding.track import Track
from ucf_agents.things.blobs import KIND, cells_along, gap_in
from ucf_agents.things.latent import MAP_SIDE, boxes_of
from ucf_agents.things.scenery import SHADES, find_background, find_still_shades
from ucf_agents.things.seeing import ANY_KIND, TRAIT_BINS, TRAITS, Sight, find_things, trait_bins

_FRAMES_FOR_KINDS = 300
_FRAMES_FOR_PLAYER = 2000
_SAME_SPRITE_ABOVE = 0.75  # the share of a shade's blobs that touch another shade
_ON_TRACK_ABOVE = 0.2
_ROUNDING = 0.01  # of a cell
_WORTH_A_SLOT_ABOVE = 0.02  # the share of frames in which the slot is filled
_SLOTS_FOR_ANY_KIND = 0.2  # of all slots


def blank_sight(shape: tuple[int, ...], slots: int) -> Sight:
    """That of an untrained encoder, to which all that is not black is one kind of thing."""
    layers, _, _ = shape
    return Sight(
        background=np.zeros(shape, np.uint8),
        is_still=np.zeros((layers, SHADES, MAP_SIDE, MAP_SIDE), bool),
        kinds=np.full((layers, SHADES), ANY_KIND),
        player_kind=np.array([ANY_KIND]),
        player_odds=np.zeros((TRAITS, TRAIT_BINS), np.float32),
        slot_kinds=np.full(slots, ANY_KIND),
    )


def fitted_sight(
    frames: np.ndarray, steps: np.ndarray, track: Track, stride: int, slots: int
) -> Sight:
    """`steps` are the frames that a step starts from, and `stride` is the track's cell size."""
    background = find_background(frames)
    is_still = find_still_shades(frames, steps, background)
    sight = blank_sight(background.shape, slots)._replace(background=background, is_still=is_still)
    sight = sight._replace(kinds=_find_kinds(_spread(frames, _FRAMES_FOR_KINDS), sight))

    followed = _spread(track.frames, _FRAMES_FOR_PLAYER)
    things = [find_things(frames[each], sight)[0] for each in followed]
    cells_in_image = np.array(background.shape[1:]) / stride
    on_track = [
        _chances_of_being_player(*each, cells_in_image)
        for each in zip(things, track.at(followed), strict=True)
    ]
    player_kind = _likeliest_kind(things, on_track)
    return sight._replace(
        player_kind=np.array([player_kind]),
        player_odds=_player_odds(things, on_track, player_kind),
        slot_kinds=_share_out_slots(things, player_kind, slots),
    )


def _spread(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]


def _find_kinds(frames: np.ndarray, sight: Sight) -> np.ndarray:
    """Shades are of one kind if one of them is hardly ever seen without the other beside it."""
    kinds = sight.kinds.copy()
    for layer, background in enumerate(sight.background):
        blobs, touching = _count_contacts(frames[:, layer], background, sight.is_still[layer])
        _, sprites = connected_components(touching > _SAME_SPRITE_ABOVE * blobs[:, None])
        _, numbers = np.unique(sprites[blobs > 0], return_inverse=True)
        kinds[layer, blobs > 0] = kinds.max() + 1 + numbers
    return kinds


def _count_contacts(
    frames: np.ndarray, background: np.ndarray, is_still: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many moving blobs each shade has, and how many of those touch each other shade."""
    rows, columns = background.shape
    cell_y = cells_along(rows)
    cell_x = cells_along(columns)
    gap = gap_in(rows, columns)
    blobs = np.zeros(SHADES)
    touching = np.zeros((SHADES, SHADES))
    for frame in frames:
        moves = (frame != background) & ~is_still[frame, cell_y[:, None], cell_x]
        clumps, _ = ndimage.label(ndimage.maximum_filter(moves, gap), np.ones((3, 3)))
        pairs = np.unique(clumps[moves] * SHADES + frame[moves])
        clump_numbers, shades = np.divmod(pairs, SHADES)
        for clump in np.split(shades, np.flatnonzero(np.diff(clump_numbers)) + 1):
            blobs[clump] += 1
            touching[np.ix_(clump, clump)] += 1
    return blobs, touching


def _chances_of_being_player(
    things: np.ndarray, places: np.ndarray, cells_in_image: np.ndarray
) -> np.ndarray:
    """The track's weight on the cells that each thing's box touches."""
    corners, far_corners = ((each[:, ::-1] + 1) / 2 * cells_in_image for each in boxes_of(things))
    firsts = (corners + _ROUNDING).astype(int)
    ends = (far_corners - _ROUNDING).astype(int) + 1
    boxes = np.hstack([firsts, ends])
    return np.array([places[top:bottom, left:right].sum() for top, left, bottom, right in boxes])


def _likeliest_kind(things: list[np.ndarray], on_track: list[np.ndarray]) -> int:
    kinds = np.concatenate(things)[:, KIND].astype(int)
    return int(np.bincount(kinds, np.concatenate(on_track), minlength=1).argmax())


def _player_odds(things: list[np.ndarray], on_track: list[np.ndarray], kind: int) -> np.ndarray:
    """Naive Bayes on the traits of the player, against those of the other things of its kind."""
    counts = np.ones((2, TRAITS, TRAIT_BINS), np.float32)
    for found, chances in zip(things, on_track, strict=True):
        rows = np.flatnonzero(found[:, KIND] == kind)
        if len(rows) and chances[rows].max() > _ON_TRACK_ABOVE:
            player = rows[chances[rows].argmax()]
            for row in rows:
                counts[int(row == player), np.arange(TRAITS), trait_bins(found[row])] += 1
    others, players = counts
    return np.log(players / others)


def _share_out_slots(things: list[np.ndarray], player_kind: int, slots: int) -> np.ndarray:
    """Each kind gets the slots that it fills most often. Those left over take any kind."""
    times_filled: Counter[tuple[int, int]] = Counter()
    for found in things:
        counts = Counter(found[:, KIND].astype(int).tolist())
        counts[player_kind] -= 1
        del counts[ANY_KIND]
        times_filled.update((kind, rank) for kind, count in counts.items() for rank in range(count))
    kinds = [
        kind
        for (kind, _), times in times_filled.most_common(int(slots * (1 - _SLOTS_FOR_ANY_KIND)))
        if times > _WORTH_A_SLOT_ABOVE * len(things)
    ]
    return np.array(sorted(kinds) + [ANY_KIND] * (slots - len(kinds)))
