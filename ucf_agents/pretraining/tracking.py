"""Following the player through a dataset, from pixels and actions alone.

One step says little about where the player is: the action may be blocked, late or ignored. But the
player moves smoothly, so weak evidence adds up along its path, and along no other. The path is the
posterior of a hidden Markov model over the cells of the image.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ucf_agents.core.optimiser import Optimiser
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.foreground import Foreground
from ucf_agents.networks.layers import mlp, to_images, to_tensor

_MOST_STEPS, _STRETCH_STEPS, _MOST_PATCHES = 20_000, 500, 1_500_000
_BACKGROUND_FRAMES, _BACKGROUND_PIXELS = 250, 2**24
_PIXELS_AT_ONCE, _LEVELS_A_UNIT = 2**20, 16
_UPDATES_BY_ROUND, _BATCH, _RATE = (800, 200, 200), 256, 2e-3
_FOLD_STEPS, _STEPS_FOR_ALL_UPDATES = 50, 10_000
_OFF_THE_PATH = 0.2  # the share of a later round's patches that may come from anywhere
_DOUBT = 0.1  # the chance that a patch has nothing to do with the action, whatever it seems to say
_RAREST, _EVENNESS = 100, 0.75  # with an evenness of 1, rare places count as much as usual ones
_STILL_CELL, _JUMP = 0.02, 1e-3  # the path's weight on a cell that did not change, and on a leap


class Track(NamedTuple):
    steps: np.ndarray
    """The steps of the data that were followed."""
    frames: np.ndarray
    """The frames before and after those steps, in rising order."""
    places: np.ndarray
    """For each of those frames, the chance that the player is in each cell."""
    shares: np.ndarray
    """The share of training that each step should get: more, where the player seldom is."""
    information: float
    """How much the changes along the path tell of the action, in nats a step."""
    foreground: Foreground

    def at(self, frames: np.ndarray) -> np.ndarray:
        """The places in these frames, with zeros for any that was not followed."""
        rows = np.searchsorted(self.frames, frames).clip(max=len(self.frames) - 1)
        return np.asarray(self.places[rows] * (self.frames[rows] == frames)[:, None, None])

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean row and column in each frame, and how sure each is, as a weight."""
        cells = np.indices(self.places.shape[1:]).reshape(2, -1).T
        chances = self.places.reshape(len(self.places), -1)
        means = chances @ cells
        variances = (chances @ cells**2 - means**2).sum(axis=1)
        return means, 1 / (variances + np.median(variances) + 1e-6)


def fitted(foreground: Foreground, data: Transitions, spaces: Spaces) -> Foreground:
    count = min(_BACKGROUND_FRAMES, _BACKGROUND_PIXELS // data.frames[0].size + 1)
    frames = data.frames[np.linspace(0, len(data.frames) - 1, count).astype(int)]
    foreground.fit(to_images(to_tensor(frames, foreground.scale.device), spaces))
    return foreground


def track_player(
    data: Transitions, spaces: Spaces, foreground: Foreground, rng: np.random.Generator
) -> Track:
    """Alternate between learning to read the action off patches and finding the likeliest path."""
    changes = _Changes(data, spaces, foreground)
    readers = [mlp([changes.inputs, 64, 64, spaces.actions]) for _ in range(2)]
    weights = np.ones(len(changes.cells[0]))
    effort = min(len(changes.steps) / _STEPS_FOR_ALL_UPDATES, 1)
    # A reader judges only steps that it never saw, or it would find the action in anything that it
    # can learn by heart, such as the score.
    folds = changes.cells[0] // _FOLD_STEPS % 2
    for updates in _UPDATES_BY_ROUND:
        evidence = np.ones(changes.changed.shape, np.float32)
        for fold, reader in enumerate(readers if 0 < folds.sum() < len(folds) else ()):
            _train(reader, changes, weights * (folds != fold), round(updates * effort), rng)
            judged = np.flatnonzero(folds == fold)
            evidence[changes.cell_of(judged)] = _likelihood_ratios(reader, changes, judged)
        path, information = likely_path(evidence, changes.changed, changes.starts)
        on_path = path[changes.cells].astype(float) + 1e-30
        weights = (1 - _OFF_THE_PATH) * on_path * len(on_path) / (
            on_path.sum() or 1
        ) + _OFF_THE_PATH
    places = np.zeros((len(changes.frames), *path.shape[1:]), np.float32)
    places[changes.before] += path
    places[changes.before + 1] += path
    places /= places.sum(axis=(1, 2), keepdims=True).clip(1e-30)
    shares = _shares(places[changes.before])
    return Track(changes.steps, changes.frames, places, shares, information, foreground)


def _shares(places: np.ndarray) -> np.ndarray:
    """With equal shares, a room that random play seldom reaches would hardly be learned."""
    chances = places.reshape(len(places), -1)
    visits = (chances @ chances.sum(axis=0)).astype(float) + 1e-30
    rarities = (np.median(visits) / visits).clip(1, _RAREST) ** _EVENNESS
    return np.asarray(rarities / rarities.sum())


def likely_path(
    evidence: np.ndarray, changed: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, float]:
    """The chance that the player is in each cell at each step, by the forward-backward algorithm.

    All is (steps, rows, columns), but `starts` marks the steps that follow on no other. `evidence`
    is how many times likelier the action is if the player is in that cell. From one step to the
    next the player goes to a cell nearby, most likely to one that changes.

    The second result is the log of how many times likelier all the actions are, for each step.
    """
    down, across = (_nearness(length) for length in evidence.shape[1:])
    weights = np.where(changed, np.float32(1), np.float32(_STILL_CELL))
    anywhere = weights / weights.sum(axis=(1, 2), keepdims=True)
    within_reach = down @ weights @ across
    jumps = np.where(starts, 1, _JUMP).astype(np.float32)
    path, past, ratios = np.empty_like(weights), anywhere[0], np.empty(len(weights))
    for step, jump in enumerate(jumps):
        walked = weights[step] * (down @ (past / within_reach[step]) @ across)
        past = ((1 - jump) * walked + jump * anywhere[step]) * evidence[step]
        ratios[step] = total = past.sum()
        path[step] = past = past / total
    future = np.ones_like(past)
    for step, jump in reversed(list(enumerate(jumps))):
        path[step] *= future / future.max()
        future = future * evidence[step] / future.max()
        walked = down @ (future * weights[step]) @ across / within_reach[step]
        future = (1 - jump) * walked + jump * (future * anywhere[step]).sum()
    return path / path.sum(axis=(1, 2), keepdims=True), float(np.log(ratios).mean())


def _nearness(length: int) -> np.ndarray:
    gaps = np.abs(np.arange(length)[:, None] - np.arange(length))
    return np.where(gaps <= 3, np.exp(-0.5 * gaps**2), 0).astype(np.float32)


class _Changes:
    """The cells that change in each step, and the 3×3 cells around them before and after it."""

    def __init__(self, data: Transitions, spaces: Spaces, foreground: Foreground) -> None:
        steps, cell = data.stretches(_MOST_STEPS // _STRETCH_STEPS, _STRETCH_STEPS), foreground.cell
        self.frames = np.union1d(data.frame_index[steps], data.frame_index[steps] + 1)
        before = np.searchsorted(self.frames, data.frame_index[steps])
        pixels = _as_bytes(data.frames, self.frames, spaces, foreground)
        changed = np.array([_changed_cells(pixels[at], pixels[at + 1], cell) for at in before])
        # Where the whole view scrolls, fewer steps must do.
        kept = max(np.searchsorted(changed.sum(axis=(1, 2)).cumsum(), _MOST_PATCHES), 1)
        self.steps, self.before, self.changed = steps[:kept], before[:kept], changed[:kept]
        self.starts = np.diff(data.frame_index[self.steps], prepend=-2) > 1
        self.cells = self.changed.nonzero()
        self.actions = torch.as_tensor(spaces.action_indices(data.actions[self.steps]))
        self.frequencies = self.actions.bincount() / len(self.actions)
        windows = sliding_window_view(pixels, (3 * cell, 3 * cell), axis=(1, 2))
        self._patches = np.moveaxis(windows[:, ::cell, ::cell], 3, -1)
        self.inputs = 2 * self._patches[0, 0, 0].size

    def cell_of(self, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(axis[chosen] for axis in self.cells)

    def examples(self, chosen: np.ndarray) -> tuple[Tensor, Tensor]:
        """A reader's inputs for some of the changed cells, and the actions that were taken."""
        steps, rows, columns = self.cell_of(chosen)
        now, after = (
            torch.from_numpy(self._patches[self.before[steps] + gap, rows, columns]).flatten(1)
            / _LEVELS_A_UNIT
            for gap in (0, 1)
        )
        return torch.cat([now, after - now], dim=1), self.actions[steps]


@torch.no_grad()
def _as_bytes(
    frames: np.ndarray, chosen: np.ndarray, spaces: Spaces, foreground: Foreground
) -> np.ndarray:
    """The foregrounds, with their channels last and a margin of one cell."""
    parts, count = [], min(len(chosen) * frames[0].size // _PIXELS_AT_ONCE + 1, len(chosen))
    for some in np.array_split(chosen, count):
        images = foreground(to_images(to_tensor(frames[some], foreground.scale.device), spaces))
        levels = (images * _LEVELS_A_UNIT).round().clamp(-127, 127).to(torch.int8).cpu()
        parts.append(nn.functional.pad(levels, [foreground.cell] * 4).movedim(1, 3).numpy())
    return np.concatenate(parts)


def _changed_cells(now: np.ndarray, after: np.ndarray, cell: int) -> np.ndarray:
    by_row = (now != after).reshape(len(now) // cell, cell, -1).any(axis=1)
    return np.asarray(by_row.reshape(len(by_row), now.shape[1] // cell, -1).any(axis=2)[1:-1, 1:-1])


def _train(
    reader: nn.Module,
    changes: _Changes,
    weights: np.ndarray,
    updates: int,
    rng: np.random.Generator,
) -> None:
    optimiser = Optimiser([(reader, _RATE)])
    batches = rng.choice(len(weights), (updates, _BATCH), p=weights / weights.sum())
    for update, chosen in enumerate(batches):
        inputs, actions = changes.examples(chosen)
        optimiser.step(cross_entropy(reader(inputs), actions), min(1, 2 - 2 * update / updates))


@torch.no_grad()
def _likelihood_ratios(reader: nn.Module, changes: _Changes, chosen: np.ndarray) -> np.ndarray:
    ratios = []
    for some in np.array_split(chosen, len(chosen) // (4 * _BATCH) + 1):
        inputs, actions = changes.examples(some)
        chances = reader(inputs).softmax(dim=1).gather(1, actions[:, None])[:, 0]
        ratios.append(chances / changes.frequencies[actions])
    return ((1 - _DOUBT) * torch.cat(ratios) + _DOUBT).numpy()
