"""The background model: the mode of each pixel, and the colours that stand still before it."""

import numpy as np
from scipy import ndimage, stats

from ucf_agents.core.compiled import compiled
from ucf_agents.things.blobs import COLOURS, KIND, blobs_by_colour, cells_along, scenery_of
from ucf_agents.things.latent import HEIGHT, MAP_SIDE, WIDTH, X, Y

_BACKGROUND_FRAMES = 201
_LARGEST_ISLAND = 0.003  # of the image
_LARGEST_FOLLOWED_ISLAND = 0.04  # a player that the view follows is an island, whatever its size
_MOVES_ABOVE = 0.15  # the share of steps in which a colour changes in a cell
COARSE_BELOW = 32  # pixels a side. In so few, a slow object stays on one pixel for many steps.
_MOVES_ABOVE_IF_COARSE = 0.07
_PRIOR_STEPS = 20
_STEADY_ABOVE = 0.9  # of the frames
_GROUND_ABOVE = 0.01  # of the background
_LOCAL_BELOW = 0.3  # of the rows of the map
_SCENERY_ABOVE = 0.08  # of the image
_FEWEST_PIXELS_OF_SCENERY = 500
_OFTEN_SCENERY_ABOVE = 0.02  # of the frames
_MOST_RESTING_SPRITES = 6  # of one colour
_LARGEST_RESTING_SPRITE = 0.25  # in halves of the image
_PLACES_OF_A_SPRITE = 3


def find_background(frames: np.ndarray, follows_player: bool) -> np.ndarray:
    """The commonest colour of each pixel, with its small islands painted over.

    A pellet that random play never eats, or a player that mostly rests, is the commonest there.
    Without the islands, these show as objects in front of the background.
    """
    commonest, _ = commonest_colours(frames)
    largest = _LARGEST_FOLLOWED_ISLAND if follows_player else _LARGEST_ISLAND
    return np.stack([_without_islands(layer, largest) for layer in commonest])


def with_steady_pixels(background: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The background with all that nearly always stands in front of it."""
    commonest, shares = commonest_colours(frames)
    return np.where(shares > _STEADY_ABOVE, commonest, background)


def commonest_colours(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A median of several levels or flashes could be any colour between them, even the player's."""
    colours, counts = stats.mode(spread(frames, _BACKGROUND_FRAMES))
    return colours, counts / _BACKGROUND_FRAMES


def spread(values: np.ndarray, count: int) -> np.ndarray:
    """So many of the values, evenly apart. Some come twice if there are too few."""
    return values[np.linspace(0, len(values) - 1, count).astype(int)]


def _without_islands(colours: np.ndarray, largest: float) -> np.ndarray:
    is_island = np.zeros(colours.shape, bool)
    for colour in np.unique(colours):
        patches, _ = ndimage.label(colours == colour)
        is_small = np.bincount(patches.ravel()) <= max(largest * colours.size, 1)
        is_island |= is_small[patches] & (patches > 0)
    if is_island.all():
        return colours
    _, nearest_mainland = ndimage.distance_transform_edt(is_island, return_indices=True)
    return colours[*nearest_mainland]


def find_still_colours(frames: np.ndarray, steps: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Whether each colour stands still in each cell. A step goes from that frame to the next.

    It is asked cell by cell, because a score or a brick may have the colour of a moving object.
    Where a colour was seldom seen, it is taken to do what it does elsewhere.
    """
    seen, changed = _count_changes(frames, steps, background, scenery_area_of(background))
    is_coarse = min(background.shape[1:]) < COARSE_BELOW
    moves_above = _MOVES_ABOVE_IF_COARSE if is_coarse else _MOVES_ABOVE
    areas = np.stack([np.bincount(each.ravel(), minlength=COLOURS) for each in background])
    # A colour of the ground shows where a brick has gone. Any other new colour is a new object.
    if_never_seen = areas < _GROUND_ABOVE * background[0].size
    # Cells are counted and not steps, or a twin that always rests would outweigh the player.
    cells_moved_in = (changed > moves_above * seen).sum(axis=(2, 3))
    elsewhere = (cells_moved_in + if_never_seen) / (np.count_nonzero(seen, axis=(2, 3)) + 1)
    # A colour of a score or a frame keeps to a few rows, and says nothing of the others.
    is_in_row = seen.any(axis=3, keepdims=True)
    is_local = (is_in_row.mean(axis=(2, 3)) < _LOCAL_BELOW) & (
        areas < _SCENERY_ABOVE * background[0].size
    )
    prior = np.where(is_local[..., None, None] & ~is_in_row, 1, elsewhere[..., None, None])
    here = (changed + _PRIOR_STEPS * prior) / (seen + _PRIOR_STEPS)
    return np.asarray(here < moves_above) | still_as_scenery(frames, background)


def find_resting_sprites(frames: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The colours of objects that wait to be picked up, now here and now there, (layers, colours).

    They are few and small, unlike pellets or walls, and keep to no place, unlike a score. A colour
    of the background is none, since it shows where a wall has moved or a hole was dug.
    """
    none_still = np.zeros((len(background), COLOURS, MAP_SIDE, MAP_SIDE), bool)
    area = scenery_area_of(background)
    blobs, frame_of_blob = blobs_by_colour(frames, background, none_still, area)
    is_sprite = np.zeros((len(background), COLOURS), bool)
    for kind in np.unique(blobs[:, KIND]).astype(int):
        has_it = blobs[:, KIND] == kind
        most = np.quantile(np.unique_counts(frame_of_blob[has_it]).counts, 0.9)
        is_small = np.median(blobs[has_it][:, [WIDTH, HEIGHT]], axis=0) < _LARGEST_RESTING_SPRITE
        places = np.unique(blobs[has_it][:, [X, Y]] // _LARGEST_RESTING_SPRITE, axis=0)
        roams = len(places) > _PLACES_OF_A_SPRITE * most
        is_sprite.flat[kind] = most <= _MOST_RESTING_SPRITES and is_small.all() and roams
    return is_sprite & [~np.isin(np.arange(COLOURS), layer) for layer in background]


def scenery_area_of(background: np.ndarray) -> int:
    """In a small image, a few sprites would cover the share that makes scenery in a large one."""
    return max(int(_SCENERY_ABOVE * background[0].size), _FEWEST_PIXELS_OF_SCENERY)


def still_as_scenery(frames: np.ndarray, background: np.ndarray) -> np.ndarray:
    """A colour that is often scenery is so in any cell, also where little of it is in view."""
    area = scenery_area_of(background)
    is_scenery = [
        [scenery_of(colours, usual, area) for colours, usual in zip(frame, background, strict=True)]
        for frame in spread(frames, _BACKGROUND_FRAMES)
    ]
    is_often = np.mean(is_scenery, axis=0) > _OFTEN_SCENERY_ABOVE
    return np.tile(is_often[..., None, None], (MAP_SIDE, MAP_SIDE))


@compiled()
def _count_changes(
    frames: np.ndarray, steps: np.ndarray, background: np.ndarray, scenery_area: int
) -> tuple[np.ndarray, np.ndarray]:
    """In how many steps a colour was in a cell, and in how many it gave way to the background.

    A flash says nothing of a sprite that has its colour.
    """
    layers, rows, columns = background.shape
    seen = np.zeros((layers, COLOURS, MAP_SIDE, MAP_SIDE), np.int32)
    changed = np.zeros_like(seen)
    last_seen = np.full(seen.shape, -1)
    last_changed = np.full(seen.shape, -1)
    cell_y = cells_along(rows)
    cell_x = cells_along(columns)
    for number, layer in np.ndindex(len(steps), layers):
        step = steps[number]
        is_flash = scenery_of(frames[step, layer], background[layer], scenery_area)
        for y, x in np.ndindex(rows, columns):
            colour = frames[step, layer, y, x]
            if colour == background[layer, y, x] or is_flash[colour]:
                continue
            key = (layer, colour, cell_y[y], cell_x[x])
            seen[key] += last_seen[key] != step
            last_seen[key] = step
            if frames[step + 1, layer, y, x] == background[layer, y, x]:
                changed[key] += last_changed[key] != step
                last_changed[key] = step
    return seen, changed
