"""Fitting the appearance model to random play: the kinds of object, the player, the slots."""

from collections import Counter

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ucf_agents.things.blobs import COLOURS, KIND, MOVES, VARIANT, cells_along, gap_in, scenery_of
from ucf_agents.things.latent import MAP_SIDE, boxes_of
from ucf_agents.things.naive_bayes import examples_of, odds_in_new_colour, player_odds
from ucf_agents.things.player import Path, find_player
from ucf_agents.things.scenery import (
    find_background,
    find_resting_sprites,
    find_still_colours,
    scenery_area_of,
    spread,
)
from ucf_agents.things.scroll import find_scrolling_rows
from ucf_agents.things.seeing import (
    ANY_KIND,
    TRAIT_BINS,
    TRAITS,
    Appearance,
    find_objects,
)

_FRAMES_FOR_KINDS = 300
_FRAMES_FOR_PLAYER = 2000
_SAME_SPRITE_ABOVE = 0.75  # the share of a colour's blobs that touch another colour
_PLAYERS_OWN_ABOVE = 0.4  # the share of a colour's blobs that touch the player's colour
_VARIANT_SHOWN_ABOVE = 0.2  # of the frames
_VARIANTS_MEET_BELOW = 0.3  # the share of a colour's blobs
_WORTH_A_SLOT_ABOVE = 0.02  # the share of frames in which the slot is filled
_NEVER_MOVES_ABOVE = 0.9  # the share of a row's cells in which a colour stands still
_SLOTS_FOR_ANY_KIND = 0.2  # of all slots


def blank_appearance(shape: tuple[int, ...], slots: int, skins: int = 1) -> Appearance:
    """That of an untrained encoder, to which all that is not black is one kind of object."""
    layers, rows, _ = shape
    return Appearance(
        background=np.zeros(shape, np.uint8),
        scrolls=np.zeros(rows, bool),
        is_still=np.zeros((layers, COLOURS, MAP_SIDE, MAP_SIDE), bool),
        scenery_area=np.array([np.iinfo(np.int64).max]),
        kinds=np.full((layers, COLOURS), ANY_KIND),
        variants=np.zeros((layers, COLOURS), np.int64),
        player_kind=np.full(skins, ANY_KIND),
        is_sought=np.zeros((layers, COLOURS), bool),
        player_odds=np.zeros((skins * TRAITS, TRAIT_BINS), np.float32),
        slot_kinds=np.full(slots, ANY_KIND),
        new_colours=np.zeros((3, layers, COLOURS), np.int64),
    )


def fitted_appearance(
    frames: np.ndarray, steps: np.ndarray, actions: np.ndarray, slots: int
) -> Appearance:
    """Each of the `actions` leads from one of the frames `steps` to the next."""
    scrolls = find_scrolling_rows(frames, steps, actions)
    background = find_background(frames, bool(scrolls.any()))
    is_still = find_still_colours(frames, steps, background)
    appearance = blank_appearance(background.shape, slots)
    appearance = appearance._replace(background=background, scrolls=scrolls, is_still=is_still)
    appearance.scenery_area[0] = scenery_area_of(background)
    some = spread(frames, _FRAMES_FOR_KINDS)
    kinds, contacts = find_kinds(some, appearance)
    appearance = appearance._replace(kinds=kinds)

    skins = find_player(frames, steps, actions, appearance)
    for path in skins:
        _seek(path, frames, contacts, appearance)
    _wake_resting_sprites(some, appearance)
    player_kind = np.array([appearance.kinds[path.layer, path.colour] for path in skins])
    _find_variants(some, contacts, player_kind, appearance)
    followed = spread(steps, min(_FRAMES_FOR_PLAYER, len(steps)))
    objects = [find_objects(frames[each], appearance)[0] for each in followed]
    if len(ground := _kinds_of_ground(objects, player_kind, slots)):
        is_still[np.isin(appearance.kinds, ground) & ~appearance.is_sought] = True
        objects = [find_objects(frames[each], appearance)[0] for each in followed]
    examples = [
        examples_of(objects, kind, path.blobs[followed], path.chances[followed])
        for path, kind in zip(skins, player_kind, strict=True)
    ]
    return appearance._replace(
        player_kind=np.append(player_kind, ANY_KIND),
        player_odds=np.concatenate([*map(player_odds, examples), odds_in_new_colour(examples[0])]),
        slot_kinds=_share_out_slots(objects, player_kind, slots),
    )


def _seek(path: Path, frames: np.ndarray, contacts: np.ndarray, appearance: Appearance) -> None:
    """Change the model so that the player always shows as an object of its own in this skin."""
    its_colour = (path.layer, path.colour)
    # A colour that many others have too, such as an outline's, would make them all of its kind.
    is_its_own = appearance.kinds[path.layer] == appearance.kinds[its_colour]
    is_its_own &= contacts[path.layer, :, path.colour] > _PLAYERS_OWN_ABOVE
    appearance.kinds[path.layer, is_its_own] = appearance.kinds[its_colour] = (
        appearance.kinds.max() + 1
    )
    # It may rest for long, or have the colour of something that always does.
    appearance.is_sought[its_colour] = True
    if not appearance.scrolls.any():  # or the player itself may be fixed to its pixels
        appearance.background[path.layer, _fixtures_in_reach(frames, path)] = path.colour


def _wake_resting_sprites(frames: np.ndarray, appearance: Appearance) -> None:
    """Change the model so that they are objects, each colour of a kind of its own."""
    never_moves = (appearance.is_still.mean(axis=3) > _NEVER_MOVES_ABOVE).any(axis=2)
    is_resting = (
        find_resting_sprites(frames, appearance.background) & never_moves & ~appearance.is_sought
    )
    appearance.is_still[is_resting] = False
    appearance.kinds[is_resting] = appearance.kinds.max() + 1 + np.arange(is_resting.sum())


def find_kinds(frames: np.ndarray, appearance: Appearance) -> tuple[np.ndarray, np.ndarray]:
    """Colours are of one kind if one of them is hardly ever seen without the other beside it.

    Also give the share of each colour's blobs that touch each other one, (layers, colours,
    colours).
    """
    kinds = appearance.kinds.copy()
    contacts = np.zeros((len(kinds), COLOURS, COLOURS))
    for layer, background in enumerate(appearance.background):
        blobs, touching = _count_contacts(frames[:, layer], background, appearance.is_still[layer])
        contacts[layer] = touching / blobs.clip(1)[:, None]
        _, sprites = connected_components(contacts[layer] > _SAME_SPRITE_ABOVE)
        _, numbers = np.unique(sprites[blobs > 0], return_inverse=True)
        kinds[layer, blobs > 0] = kinds.max() + 1 + numbers
    return kinds, contacts


def _find_variants(
    frames: np.ndarray, contacts: np.ndarray, player_kind: np.ndarray, appearance: Appearance
) -> None:
    """Change the model so that common colours of one kind which never meet mark its variants."""
    for layer, kinds in enumerate(appearance.kinds):
        shown = np.array(
            [np.bincount(each.ravel(), minlength=COLOURS) for each in frames[:, layer]]
        )
        areas, is_common = shown.sum(axis=0), (shown > 0).mean(axis=0) > _VARIANT_SHOWN_ABOVE
        for kind in np.setdiff1d(kinds[is_common], [ANY_KIND, *player_kind]):
            own = np.flatnonzero((kinds == kind) & is_common)
            among = contacts[layer][np.ix_(own, own)]
            are_apart = np.maximum(among, among.T) < _VARIANTS_MEET_BELOW
            marks: list[int] = []
            for each in np.argsort(-areas[own], kind="stable"):
                if are_apart[each].any() and are_apart[each, marks].all():
                    marks.append(each)
            first = max(appearance.kinds.max(), appearance.variants.max()) + 1
            appearance.variants[layer, own[marks]] = first + np.arange(len(marks))


def _count_contacts(
    frames: np.ndarray, background: np.ndarray, is_still: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many moving blobs each colour has, and how many of those touch each other colour."""
    rows, columns = background.shape
    cell_y = cells_along(rows)
    cell_x = cells_along(columns)
    gap = gap_in(rows, columns)
    blobs = np.zeros(COLOURS)
    touching = np.zeros((COLOURS, COLOURS))
    for frame in frames:
        moves = (frame != background) & ~is_still[frame, cell_y[:, None], cell_x]
        moves &= ~scenery_of(frame, background, scenery_area_of(background[None]))[frame]
        clumps, _ = ndimage.label(ndimage.maximum_filter(moves, gap), np.ones((3, 3)))
        pairs = np.unique(clumps[moves] * COLOURS + frame[moves])
        clump_numbers, colours = np.divmod(pairs, COLOURS)
        for clump in np.split(colours, np.flatnonzero(np.diff(clump_numbers)) + 1):
            blobs[clump] += 1
            touching[np.ix_(clump, clump)] += 1
    return blobs, touching


def _kinds_of_ground(objects: list[np.ndarray], player_kind: np.ndarray, slots: int) -> np.ndarray:
    """Pebbles or lane marks that scroll past would crowd the other kinds out of the slots."""
    kinds = np.concatenate(objects)[:, KIND].astype(int)
    crowds = np.flatnonzero(np.bincount(kinds) > slots * len(objects))
    return crowds if len(np.setdiff1d(kinds, [*crowds, *player_kind])) else crowds[:0]


def _fixtures_in_reach(frames: np.ndarray, path: Path) -> np.ndarray:
    """The patches of the player's colour that it touches and that never go, as a wall's would.

    Unless they are background, they become one object with it. A pellet goes when it is touched.
    """
    _, _, rows, columns = frames.shape
    is_fixed = (spread(frames, _FRAMES_FOR_KINDS)[:, path.layer] == path.colour).all(axis=0)
    is_reached = np.zeros((rows, columns), bool)
    corners = (np.hstack(boxes_of(path.blobs[path.is_sure])) + 1) / 2 * ((columns, rows) * 2)
    for left, top, right, bottom in np.rint(corners).astype(int):
        is_reached[top:bottom, left:right] = True
    is_touched = ndimage.binary_dilation(is_reached, iterations=gap_in(rows, columns))
    return np.asarray(ndimage.binary_propagation(is_touched & is_fixed, mask=is_fixed))


def _share_out_slots(objects: list[np.ndarray], player_kind: np.ndarray, slots: int) -> np.ndarray:
    """By how often each kind fills them, with D'Hondt's divisors. Those left take any kind."""
    times_filled: Counter[tuple[int, int]] = Counter()
    for found in objects:
        counts = Counter(found[found[:, MOVES] > 0, VARIANT].astype(int).tolist())
        counts.subtract(set(player_kind.tolist()))
        del counts[ANY_KIND]
        times_filled.update((kind, rank) for kind, count in counts.items() for rank in range(count))
    worthy = [
        each for each, times in times_filled.items() if times > _WORTH_A_SLOT_ABOVE * len(objects)
    ]
    worthy.sort(key=lambda each: -times_filled[each] / (each[1] + 1))
    kinds = [kind for kind, _ in worthy[: int(slots * (1 - _SLOTS_FOR_ANY_KIND))]]
    return np.array(sorted(kinds) + [ANY_KIND] * (slots - len(kinds)))
