"""A dataset as the grid model reads it: tiles, and what each step came to."""

import enum

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.memory import require_memory
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.lattice import Lattice, pixel_indices

_STRETCH_STEPS, _HELD_OUT_ONE_IN = 200, 7
_FRAMES_AT_ONCE = 64


class Kind(enum.IntEnum):
    """What a tile does to an agent that tries to enter it."""

    FREE = 0
    BLOCKS = 1
    REWARDS = 2
    ENDS = 3
    COSTS = 4


class Steps:
    """The arrays `before`, `after`, `actions`, `outcomes` and `held_out` have a row for each step.

    `before` and `after` are rows of `tiles`, in which a frame that repeats is stored once.
    """

    def __init__(self, data: Transitions, spaces: Spaces, lattice: Lattice) -> None:
        self.spaces, self.lattice, self.terminated = spaces, lattice, data.terminated
        self.tiles, rows = _distinct_tiles(data.frames, spaces, lattice)
        self.before, self.after = rows[data.frame_index], rows[data.frame_index + 1]
        self.actions = spaces.action_indices(data.actions)

        self.usual_reward = usual = float(np.median(data.rewards))
        self.rewards, is_usual = data.rewards, np.isclose(data.rewards, usual)
        # Where every step costs, an end at no further cost is what the agent is after.
        wins = np.where(is_usual, data.terminated & (usual < 0), data.rewards > usual)
        events = [Kind.REWARDS, Kind.ENDS, Kind.COSTS]
        self.outcomes = np.select([wins, data.terminated, ~is_usual], events, Kind.FREE)

        lengths = data.episode_lengths
        opens = (
            np.arange(len(data)) - (lengths.cumsum() - lengths).repeat(lengths)
        ) % _STRETCH_STEPS == 0
        self.stretches = opens.cumsum() - 1
        """For each step, the number of its stretch: an episode, or a part of a long one."""
        self.firsts = np.flatnonzero(opens)
        self.lasts = np.append(self.firsts[1:], len(data)) - 1
        # Rewards may be rare, so the stretches that have one are shared out on their own.
        has_win = np.bincount(self.stretches, wins) > 0
        rank = np.where(has_win, has_win.cumsum(), (~has_win).cumsum())
        self.held_out = (rank % _HELD_OUT_ONE_IN == 0)[self.stretches]


def as_inputs(tiles: np.ndarray, spaces: Spaces) -> Tensor:
    """Tiles as the networks take them, from −1 to 1."""
    values = torch.from_numpy(tiles.astype(np.float32))
    return values.sub_((spaces.black + spaces.white) / 2).mul_(2 / (spaces.white - spaces.black))


def _distinct_tiles(
    frames: np.ndarray, spaces: Spaces, lattice: Lattice
) -> tuple[np.ndarray, np.ndarray]:
    is_new = np.ones(len(frames), bool)
    for first in range(0, len(frames) - 1, _FRAMES_AT_ONCE):
        part = frames[first : first + _FRAMES_AT_ONCE + 1]
        is_new[first + 1 : first + len(part)] = (
            (part[1:] != part[:-1]).reshape(len(part) - 1, -1).any(1)
        )
    kept, shape = np.flatnonzero(is_new), pixel_indices(lattice, spaces).shape
    needed = len(kept) * int(np.prod(shape)) * frames.itemsize
    require_memory(needed, f"Cutting {len(kept):,} frames into tiles", "Use fewer steps.")
    tiles = np.empty((len(kept), *shape), frames.dtype)
    for row, frame in enumerate(kept):
        tiles[row] = lattice.tiles(frames[frame : frame + 1], spaces)[0]
    return tiles, is_new.cumsum() - 1
