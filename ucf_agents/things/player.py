"""Finding the player: the tracklet whose moves best predict the actions.

Each colour is tried in turn. A linear reader guesses the action from how a blob moves around that
step. One step says little, but the evidence adds up along the player's tracklet and along no other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import entropy

from ucf_agents.finding.track import Track
from ucf_agents.things.blobs import COLOURS, KIND, blobs_by_colour
from ucf_agents.things.inverse_model import (
    NO_ACTION,
    NO_MOVE_BELOW,
    STEPS_AROUND,
    UNLIKELY,
    evidence_of,
    signs_of,
)
from ucf_agents.things.latent import FIELDS, HEIGHT, WIDTH, X, Y
from ucf_agents.things.scenery import scenery_area_of, still_as_scenery, with_steady_pixels
from ucf_agents.things.scroll import scroll_after_each
from ucf_agents.things.seeing import Appearance
from ucf_agents.things.tracklets import Tracklets

_ROUNDS = 3
_SEEN_ABOVE = 0.05  # of the frames
_LARGEST_PLAYER = 1.0  # half of the image
_MOVES_OF_A_PLAYER = 3  # in the steps around
_SURE_ABOVE = 0.5
_CLOSE_ABOVE = 0.75  # of the best path's evidence
_FEWEST_NATS_OF_A_SKIN = 20
_ALONE_ABOVE = 0.75  # of a further skin's evidence
_AS_TELLING_ABOVE = 0.5
_FEWEST_STEPS = 200
_TRACK_SIDE = 36


class Path(NamedTuple):
    """The likeliest blob of one colour in each frame."""

    layer: int
    colour: int
    blobs: np.ndarray
    """(frames, fields), with zeros where there is none."""
    chances: np.ndarray
    """The chance that each is the player."""
    nats: np.ndarray
    """How much its moves tell of each frame's action, to a reader that did not learn from it."""
    trust: float
    """How much its evidence counts beside another path's, from 0 to 1."""

    @property
    def evidence(self) -> float:
        return float(self.trust * self.nats.sum())

    @property
    def is_sure(self) -> np.ndarray:
        return self.chances > _SURE_ABOVE


def as_track(skins: list[Path], frames: np.ndarray, actions: np.ndarray) -> Track:
    """For the diagnosis. The steps start at the `frames`, and the unsure ones are left out."""
    likeliest = np.argmax([each.chances for each in skins], axis=0)
    blobs = np.choose(likeliest[:, None], [each.blobs for each in skins])
    chances = np.choose(likeliest, [each.chances for each in skins])[frames]
    information = np.choose(likeliest, [each.nats for each in skins]).sum() / len(frames)
    is_sure = chances >= min(_SURE_ABOVE, np.sort(chances)[-_FEWEST_STEPS:][0])
    followed = np.union1d(frames[is_sure], frames[is_sure] + 1)
    rows, columns = ((blobs[followed][:, [Y, X]] + 1) / 2 * _TRACK_SIDE).astype(int).T
    places = np.zeros((len(followed), _TRACK_SIDE, _TRACK_SIDE), np.float32)
    places[np.arange(len(followed)), rows, columns] = 1
    weights = np.full(is_sure.sum(), 1 / is_sure.sum())
    explained = np.clip(information / (entropy(np.bincount(actions)) + 1e-6), 0, 1)
    steps = np.flatnonzero(is_sure)
    return Track(steps, followed, places, weights, float(information), float(explained))


def find_player(
    frames: np.ndarray, steps: np.ndarray, actions: np.ndarray, appearance: Appearance
) -> list[Path]:
    """A path for each skin of the player. The `actions` lead on from the frames `steps`."""
    zeros = np.zeros(len(frames))
    nobody = Path(0, 0, np.zeros((len(frames), FIELDS), np.float32), zeros, zeros, trust=0)
    paths = [nobody, *_path_of_each_colour(frames, steps, actions, appearance)]
    paths.sort(key=lambda path: -path.evidence)
    # A flame or a sword may tell the actions as well as the body does, but shows less often.
    close = [path for path in paths if path.evidence > _CLOSE_ABOVE * paths[0].evidence]
    first = max(close, key=lambda path: path.chances.sum(), default=nobody)
    skins = [first]
    for path in paths:
        is_free = ~np.any([each.is_sure for each in skins], axis=0)
        if path is not first and _is_another_skin(path, first, is_free):
            skins.append(path)
    return skins


def _is_another_skin(path: Path, first: Path, is_free: np.ndarray) -> bool:
    """It tells the actions about as well, and does so where no skin found so far is in sight."""
    told = path.trust * path.nats[is_free].sum()
    if told < max(_FEWEST_NATS_OF_A_SKIN, _ALONE_ABOVE * path.evidence):
        return False
    usual = first.evidence / first.chances.sum()
    return bool(told / path.chances[is_free].sum() > _AS_TELLING_ABOVE * usual)


def _path_of_each_colour(
    frames: np.ndarray, steps: np.ndarray, actions: np.ndarray, appearance: Appearance
) -> Iterator[Path]:
    follows = appearance.scrolls.any()
    # A view that follows the player may keep it on the same pixels for good.
    background = (
        appearance.background if follows else with_steady_pixels(appearance.background, frames)
    )
    # Other still colours are tried too, since the player may have a pellet's.
    is_still = still_as_scenery(frames, background)
    blobs, frame_of_blob = blobs_by_colour(
        frames, background, is_still, scenery_area_of(background)
    )
    scroll = scroll_after_each(frames, steps, appearance.scrolls)
    scroll -= np.median(scroll[steps], axis=0)  # a steady drift would hide the moves' signs
    action_in_frame = np.full(len(frames), NO_ACTION)
    action_in_frame[steps] = actions
    for kind in np.unique(blobs[:, KIND]):
        rows = np.flatnonzero(blobs[:, KIND] == kind)
        if len(np.unique(frame_of_blob[rows])) < _SEEN_ABOVE * len(steps):
            continue
        tracklets = Tracklets.of(blobs[rows], frame_of_blob[rows], steps, scroll)
        # A score that is fixed to such a view moves against the world just as the player does.
        trust = 1 - follows * abs(tracklets.blobs[:, [X, Y]]).max(axis=1)
        chances, evidence = _chances_of_being_player(
            tracklets, action_in_frame[tracklets.frames], trust
        )
        yield Path(
            *divmod(int(kind), COLOURS),
            *_likeliest_in_each_frame(tracklets, chances, len(frames)),
            nats=np.log1p(np.bincount(tracklets.frames, chances * (evidence - 1), len(frames))),
            trust=np.average(trust, weights=chances + 1e-9),
        )


def _chances_of_being_player(
    tracklets: Tracklets, actions: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Alternate between reading the actions and weighing the blobs. Give the evidence too."""
    features = signs_of([tracklets.moves(each) for each in STEPS_AROUND])
    is_moving = (abs(tracklets.moves(0)) > NO_MOVE_BELOW).any(axis=1).astype(float)
    liveliness = np.minimum((is_moving + tracklets.around(is_moving)) / _MOVES_OF_A_PLAYER, 1)
    is_small = tracklets.blobs[:, [WIDTH, HEIGHT]].max(axis=1) < _LARGEST_PLAYER
    priors = trust * is_small * (liveliness + UNLIKELY)

    def shares(odds: np.ndarray) -> np.ndarray:
        """The 1 stands for a player that is none of the frame's blobs."""
        return np.asarray(odds / (1 + np.bincount(tracklets.frames, odds)[tracklets.frames]))

    chances = shares(priors)
    for _ in range(_ROUNDS):
        evidence = evidence_of(features, actions, chances, tracklets.frames)
        # A step's own evidence is left out, so that its action can test the chances.
        chances = shares(priors * np.exp(tracklets.around(np.log(evidence)).clip(-50, 50)))
    return chances, evidence


def _likeliest_in_each_frame(
    tracklets: Tracklets, chances: np.ndarray, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    best_chances = np.zeros(frames)
    np.maximum.at(best_chances, tracklets.frames, chances)
    is_best = chances == best_chances[tracklets.frames]
    blobs = np.zeros((frames, FIELDS), np.float32)
    blobs[tracklets.frames[is_best]] = tracklets.blobs[is_best, :FIELDS]
    return blobs, best_chances
