"""Template matching for the agent's cell, in frames whose tiles never repeat."""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from ucf_agents.core.optimiser import minimise
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import track_agent
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.network import as_inputs
from ucf_agents.grid.steps import Steps
from ucf_agents.networks.layers import mlp
from ucf_agents.pretraining.losses import off_the_track

_BATCH_SIZE = 48
_LEARNING_RATE = 4e-3
_SHARPNESS = 4
_TILES_AT_ONCE = 2**15
_MOST_TRACKED_VALUES = 2**28
_MOST_TRACKED_STEPS = 20_000
_BONUS_FOR_CHANGING = 6.0  # in nats


def agent_cells(
    data: Transitions,
    steps: Steps,
    tiles: np.ndarray,
    spaces: Spaces,
    lattice: Lattice,
    updates: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The agent's row and column in each of the steps' frames, whose tiles are given."""
    side = lattice.samples

    def laid_side_by_side(frames: np.ndarray) -> Tensor:
        inputs = as_inputs(lattice.tiles(frames, spaces), spaces)
        pattern = "n row col (colour y x) -> n colour (row y) (col x)"
        return 2 * rearrange(inputs, pattern, y=side, x=side)

    track = track_agent(
        data,
        laid_side_by_side,
        side,
        min(_MOST_TRACKED_VALUES // tiles[0].size, _MOST_TRACKED_STEPS),
    )
    # Where nothing changes, the track has little to go by.
    is_telling = (steps.before != steps.after) & ~steps.held_out
    telling = track.steps[is_telling[track.steps]]
    heat = mlp([tiles.shape[3], 32, 32, 1])

    def loss(update: int) -> Tensor:
        chosen = rng.choice(telling, _BATCH_SIZE)
        scores = _SHARPNESS * heat(as_inputs(tiles[steps.before[chosen]], spaces))
        places = torch.as_tensor(track.at(data.frame_index[chosen]))
        narrowness = min(2 * update / updates, 1)
        return off_the_track(scores.flatten(1).log_softmax(dim=1), places, narrowness)

    minimise(loss, heat, _LEARNING_RATE, updates if len(telling) else 0)
    return _peaks(heat, steps, tiles, spaces)


@torch.no_grad()
def _peaks(heat: nn.Module, steps: Steps, tiles: np.ndarray, spaces: Spaces) -> np.ndarray:
    """Where the heat is unsure, a cell that has just changed, or is about to, is the likelier."""
    count, rows, columns, _ = tiles.shape
    follows = np.zeros(count + 1, bool)
    follows[steps.after[steps.before != steps.after]] = True
    peaks = []
    for frames in np.array_split(np.arange(count), count * rows * columns // _TILES_AT_ONCE + 1):
        scores = _SHARPNESS * heat(as_inputs(tiles[frames], spaces))[..., 0].numpy()
        for others, is_linked in ((frames - 1, follows[frames]), (frames + 1, follows[frames + 1])):
            changed = (tiles[frames] != tiles[others % count]).any(axis=3)
            scores += _BONUS_FOR_CHANGING * changed * is_linked[:, None, None]
        peaks.append(scores.reshape(len(frames), rows * columns).argmax(axis=1))
    return np.stack(np.divmod(np.concatenate(peaks), columns), axis=1)
