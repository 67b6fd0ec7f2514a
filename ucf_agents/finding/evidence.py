"""A cross-fitted inverse model on patches: how well the change around a cell tells the action.

A small network guesses the action from one patch of two successive frames. It is not told where
the patch lies, so its guess is good only where the change depends on the action: at the agent.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from einops import rearrange, reduce
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from ucf_agents.core.memory import require_memory
from ucf_agents.core.optimiser import minimise
from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.layers import mlp

View = Callable[[np.ndarray], Tensor]
"""From frames to images of whole cells, (batch, channels, height, width), with values near ±1."""

_STRETCH_STEPS = 500
_MOST_CELLS = 2**25
_MOST_PATCHES = 1_500_000
_PIXELS_AT_ONCE = 2**20
_LEVELS_A_UNIT = 16  # pixels are kept as signed bytes
_BATCH_SIZE = 256
_LEARNING_RATE = 2e-3
_FOLD_STEPS = 50
_NOISE = 0.1  # the chance that a patch has nothing to do with the action, whatever it seems to say


class Patches:
    """The 3×3 cells around each cell that changes, before and after the step."""

    def __init__(self, data: Transitions, view: View, cell: int, most_steps: int) -> None:
        cells_a_frame = view(data.frames[:1])[0, 0].numel() // cell**2
        stretches = max(min(_MOST_CELLS // cells_a_frame, most_steps) // _STRETCH_STEPS, 1)
        steps = data.stretches(stretches, _STRETCH_STEPS)
        self.frames = np.union1d(data.frame_index[steps], data.frame_index[steps] + 1)
        before = np.searchsorted(self.frames, data.frame_index[steps])
        pixels = _as_bytes(data.frames, self.frames, view, margin=cell)
        changed = _changed_cells(pixels, before, cell)

        # Where the whole view scrolls, fewer steps must do.
        patches_so_far = changed.sum(axis=(1, 2)).cumsum()
        kept = max(np.searchsorted(patches_so_far, _MOST_PATCHES), 1)
        self.steps = steps[:kept]
        self.before = before[:kept]
        self.changed = changed[:kept]
        self.where = np.argwhere(self.changed)  # the step, row and column of each patch
        self.actions = torch.as_tensor(data.spaces.action_indices(data.actions[self.steps]))
        self.action_frequencies = self.actions.bincount() / len(self.actions)

        windows = sliding_window_view(pixels, (3 * cell, 3 * cell), axis=(1, 2))[:, ::cell, ::cell]
        self._pixels = rearrange(windows, "frame row col colour y x -> frame row col y x colour")
        self.input_size = 2 * self._pixels[0, 0, 0].size

    def examples(self, chosen: np.ndarray) -> tuple[Tensor, Tensor]:
        """Some patches with their changes, and the actions that were taken."""
        steps, rows, columns = self.where[chosen].T
        now = torch.from_numpy(self._pixels[self.before[steps], rows, columns]).float()
        after = torch.from_numpy(self._pixels[self.before[steps] + 1, rows, columns]).float()
        inputs = torch.cat([now.flatten(1), (after - now).flatten(1)], dim=1)
        return inputs / _LEVELS_A_UNIT, self.actions[steps]


class ActionReaders:
    """Two networks, each of which judges the half of the steps that the other learns from.

    A reader would otherwise find the action in all that it can learn by heart, such as the score.
    """

    def __init__(self, patches: Patches, actions: int) -> None:
        self._patches = patches
        self._folds = patches.where[:, 0] // _FOLD_STEPS % 2
        has_two_folds = len(np.unique(self._folds)) == 2
        widths = [patches.input_size, 64, 64, actions]
        self._readers = [mlp(widths), mlp(widths)] if has_two_folds else []

    def train(self, weights: np.ndarray, updates: int, rng: np.random.Generator) -> None:
        """Each patch is drawn in proportion to its weight."""
        for fold, reader in enumerate(self._readers):
            chances = weights * (self._folds != fold)
            batches = rng.choice(len(chances), (updates, _BATCH_SIZE), p=chances / chances.sum())
            self._train(reader, batches)

    @torch.no_grad()
    def evidence(self) -> np.ndarray:
        """How many times likelier the action is if the agent is in a cell, (steps, rows, cols)."""
        patches = self._patches
        evidence = np.ones(patches.changed.shape, np.float32)
        for fold, reader in enumerate(self._readers):
            judged = np.flatnonzero(self._folds == fold)
            for some in np.array_split(judged, len(judged) // (4 * _BATCH_SIZE) + 1):
                inputs, actions = patches.examples(some)
                chances = reader(inputs).softmax(dim=1)[torch.arange(len(some)), actions]
                ratios = chances / patches.action_frequencies[actions]
                evidence[*patches.where[some].T] = (1 - _NOISE) * ratios.numpy() + _NOISE
        return evidence

    def _train(self, reader: nn.Module, batches: np.ndarray) -> None:
        def loss(update: int) -> Tensor:
            inputs, actions = self._patches.examples(batches[update])
            return cross_entropy(reader(inputs), actions)

        minimise(loss, reader, _LEARNING_RATE, len(batches))


@torch.no_grad()
def _as_bytes(frames: np.ndarray, chosen: np.ndarray, view: View, margin: int) -> np.ndarray:
    at_once = _PIXELS_AT_ONCE // frames[0].size + 1
    _, channels, height, width = view(frames[:1]).shape
    shape = (len(chosen), height + 2 * margin, width + 2 * margin, channels)
    require_memory(
        math.prod(shape), f"Following the agent in {len(chosen):,} frames", "Use fewer steps."
    )
    pixels = np.empty(shape, np.int8)
    for first in range(0, len(chosen), at_once):
        images = view(frames[chosen[first : first + at_once]])
        levels = (images * _LEVELS_A_UNIT).round().clamp(-127, 127).to(torch.int8)
        padded = pad(levels, [margin] * 4)
        pixels[first : first + at_once] = rearrange(padded, "n colour y x -> n y x colour").numpy()
    return pixels


def _changed_cells(pixels: np.ndarray, before: np.ndarray, cell: int) -> np.ndarray:
    parts = []
    for some in np.array_split(before, len(before) * pixels[0].size // _PIXELS_AT_ONCE + 1):
        differs = pixels[some] != pixels[some + 1]
        by_row = reduce(differs, "step (row y) x colour -> step row (x colour)", "any", y=cell)
        by_cell = reduce(
            by_row, "step row (col x) -> step row col", "any", x=cell * pixels.shape[3]
        )
        parts.append(by_cell[:, 1:-1, 1:-1])  # without the margin
    return np.concatenate(parts)
