"""Finding the agent's cell in each frame, from the same evidence as `pretrain` uses."""

import numpy as np
import torch
from torch import Tensor, nn

from ucf_agents.core.optimiser import Optimiser
from ucf_agents.networks.evidence import ActionReader
from ucf_agents.networks.layers import mlp
from ucf_agents.planning.grid.steps import Steps, as_inputs
from ucf_agents.pretraining.losses import evidence_losses

_BATCH, _RATE, _SHARPNESS = 24, 4e-3, 4
_TILES_AT_ONCE = 2**15
_BONUS_FOR_CHANGING = 6.0  # in nats


def find_agent(steps: Steps, updates: int, rng: np.random.Generator) -> np.ndarray:
    """The agent's row and column in each of the steps' frames."""
    _, rows, columns, size = steps.tiles.shape
    side, actions = steps.lattice.samples, steps.spaces.actions
    heat, reader = mlp([size, 32, 32, 1]), ActionReader(size // side**2, side, actions)
    optimiser = Optimiser([(heat, _RATE), (reader, _RATE)])
    # The last frame of an episode may show anything, such as the agent in a hole.
    telling = np.flatnonzero((steps.before != steps.after) & ~steps.terminated & ~steps.held_out)
    frequencies = torch.tensor(
        np.bincount(steps.actions[telling], minlength=actions) / len(telling)
    )
    for update in range(updates):
        chosen = rng.choice(telling, _BATCH)
        tiles = steps.tiles[np.concatenate([steps.before[chosen], steps.after[chosen]])]
        inputs = as_inputs(tiles, steps.spaces)
        log_heat = (_SHARPNESS * heat(inputs)).view(2, _BATCH, -1).log_softmax(dim=2)
        guesses = reader(*_as_images(inputs, side).chunk(2), rows, columns)
        taken, progress = torch.as_tensor(steps.actions[chosen]), update / updates
        misread, missed = evidence_losses(log_heat, guesses, taken, frequencies.float(), progress)
        optimiser.step(misread + missed, min(1, 2 - 2 * progress))
    return _peaks(heat, steps)


def _as_images(tiles: Tensor, side: int) -> Tensor:
    return tiles.unflatten(3, (-1, side, side)).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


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
