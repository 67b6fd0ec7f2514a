"""Tracking the agent through a dataset by expectation maximisation, from pixels and actions."""

import weakref
from typing import NamedTuple

import numpy as np
from einops import rearrange
from scipy.stats import entropy

from ucf_agents.core.compute import generator, seeded
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.evidence import ActionReaders, Patches, View
from ucf_agents.finding.path import likely_path
from ucf_agents.networks.foreground import Foreground

# The updates of each round, and the share of its patches that come from the path found so far.
_ROUNDS = ((200, 0.0), (600, 0.0), (200, 0.8), (200, 0.8))
_MOST_STEPS = 20_000
_STEPS_FOR_ALL_UPDATES = 10_000
_PLAIN_ABOVE = 0.6  # once this share of the actions is explained, no further round is needed
_RAREST = 100
_EVENNESS = 0.75  # at 1, rare places would count as much as usual ones
_TINY = 1e-30


class Track(NamedTuple):
    steps: np.ndarray
    """The steps of the data that were followed."""
    frames: np.ndarray
    """The frames before and after those steps, in rising order."""
    places: np.ndarray
    """The chance that the agent is in each cell, (frames, rows, columns)."""
    step_weights: np.ndarray
    """The share of training that each step should get: more, where the agent seldom is."""
    information: float
    """How much the changes along the path tell of the action, in nats a step."""
    explained: float
    """That, as a share of the entropy of the actions in the steps that change anything."""

    def at(self, frames: np.ndarray) -> np.ndarray:
        """The places in these frames, with zeros for any that was not followed."""
        rows = np.searchsorted(self.frames, frames).clip(max=len(self.frames) - 1)
        is_followed = self.frames[rows] == frames
        return np.asarray(self.places[rows] * is_followed[:, None, None])

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean row and column in each frame, and how sure each is, as a weight."""
        cells = rearrange(
            np.indices(self.places.shape[1:]), "coordinate row col -> (row col) coordinate"
        )
        chances = rearrange(self.places, "frame row col -> frame (row col)")
        means = chances @ cells
        variances = (chances @ cells**2 - means**2).sum(axis=1)
        return means, 1 / (variances + np.median(variances) + 1e-6)


_TRACKS: weakref.WeakKeyDictionary[Transitions, dict[int | None, Track]]
_TRACKS = weakref.WeakKeyDictionary()


def track_of(data: Transitions, stride: int | None) -> Track:
    """The track through the foreground of a dataset. It is found once, for all that ask."""
    known = _TRACKS.setdefault(data, {})
    if stride not in known:
        foreground = Foreground(data.spaces.scaled_to(data.frames), stride).fit(data.frames)
        known[stride] = track_agent(data, foreground.of_frames, foreground.cell)
    return known[stride]


def track_agent(data: Transitions, view: View, cell: int, most_steps: int = _MOST_STEPS) -> Track:
    """Alternate between learning to read the action off patches and finding the likeliest path.

    It depends on the data alone, so a resumed run comes to the same track.
    """
    patches = Patches(data, view, cell, most_steps)
    starts = np.diff(data.frame_index[patches.steps], prepend=-2) > 1
    changing_share = patches.changed.any(axis=(1, 2)).mean()
    most_information = changing_share * entropy(patches.action_frequencies)
    effort = min(len(patches.steps) / _STEPS_FOR_ALL_UPDATES, 1)
    rng = generator(0, "track")
    with seeded(rng):
        readers = ActionReaders(patches, data.spaces.actions)

    path = np.ones(patches.changed.shape, np.float32)
    for updates, focus in _ROUNDS:
        on_path = path[patches.changed].astype(float) + _TINY
        weights = focus * on_path * len(on_path) / (on_path.sum() + _TINY) + (1 - focus)
        readers.train(weights, round(updates * effort), rng)
        path, information = likely_path(readers.evidence(), patches.changed, starts)
        explained = float(np.clip(information / (most_information + 1e-6), 0, 1))
        if explained > _PLAIN_ABOVE:
            break

    # A step's path is where the agent left or arrived, so it counts for both of its frames.
    places = np.zeros((len(patches.frames), *path.shape[1:]), np.float32)
    places[patches.before] += path
    places[patches.before + 1] += path
    places /= places.sum(axis=(1, 2), keepdims=True).clip(_TINY)
    step_weights = _favouring_rare(places[patches.before])
    return Track(patches.steps, patches.frames, places, step_weights, information, explained)


def _favouring_rare(places: np.ndarray) -> np.ndarray:
    """With equal weights, a room that random play seldom reaches would hardly be learned."""
    chances = rearrange(places, "step row col -> step (row col)")
    visits = (chances @ chances.sum(axis=0)).astype(float) + _TINY
    rarities = (np.median(visits) / visits).clip(1, _RAREST) ** _EVENNESS
    return np.asarray(rarities / rarities.sum())
