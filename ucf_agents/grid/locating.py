"""The agent's cell in each frame: the tile that looks most like those along its track."""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from ucf_agents.core.optimiser import minimise
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import track_agent
from ucf_agents.grid.steps import Steps, as_inputs
from ucf_agents.networks.layers import mlp
from ucf_agents.pretraining.losses import off_the_track

_BATCH_SIZE = 48
_LEARNING_RATE = 4e-3
_SHARPNESS = 4
_TILES_AT_ONCE = 2**15
_BONUS_FOR_CHANGING = 6.0  # in nats


def agent_cells(
    data: Transitions, steps: Steps, updates: int, rng: np.random.Generator
) -> np.ndarray:
    """The agent's row and column in each of the steps' frames."""
    side = steps.lattice.samples

    def laid_side_by_side(frames: np.ndarray) -> Tensor:
        tiles = as_inputs(steps.lattice.tiles(frames, steps.spaces), steps.spaces)
        pattern = "n row col (colour y x) -> n colour (row y) (col x)"
        return 2 * rearrange(tiles, pattern, y=side, x=side)

    track = track_agent(data, laid_side_by_side, side)
    # Where nothing changes, the track has little to go by.
    is_telling = (steps.before != steps.after) & ~steps.held_out
    telling = track.steps[is_telling[track.steps]]
    heat = mlp([steps.tiles.shape[3], 32, 32, 1])

    def loss(update: int) -> Tensor:
        chosen = rng.choice(telling, _BATCH_SIZE)
        scores = _SHARPNESS * heat(as_inputs(steps.tiles[steps.before[chosen]], steps.spaces))
        places = torch.as_tensor(track.at(data.frame_index[chosen]))
        narrowness = min(2 * update / updates, 1)
        return off_the_track(scores.flatten(1).log_softmax(dim=1), places, narrowness)

    minimise(loss, heat, _LEARNING_RATE, updates if len(telling) else 0)
    return _peaks(heat, steps)


@torch.no_grad()
def _peaks(heat: nn.Module, steps: Steps) -> np.ndarray:
    """Where the heat is unsure, a cell that has just changed, or is about to, is the likelier."""
    count, rows, columns, _ = steps.tiles.shape
    follows = np.zeros(count + 1, bool)
    follows[steps.after[steps.before != steps.after]] = True
    peaks = []
    for frames in np.array_split(np.arange(count), count * rows * columns // _TILES_AT_ONCE + 1):
        tiles = steps.tiles[frames]
        scores = _SHARPNESS * heat(as_inputs(tiles, steps.spaces))[..., 0].numpy()
        for others, is_linked in ((frames - 1, follows[frames]), (frames + 1, follows[frames + 1])):
            changed = (tiles != steps.tiles[others % count]).any(axis=3)
            scores += _BONUS_FOR_CHANGING * changed * is_linked[:, None, None]
        peaks.append(scores.reshape(len(frames), rows * columns).argmax(axis=1))
    return np.stack(np.divmod(np.concatenate(peaks), columns), axis=1)
