"""What the things that move by themselves do to an agent that stands in their way."""

import numpy as np

from ucf_agents.grid.rules.form import Mover
from ucf_agents.grid.seeing.sightings import SHIFTS
from ucf_agents.grid.seeing.symbols import Meanings
from ucf_agents.grid.steps import Steps

_RAREST_SHIFT = 0.02
_FEWEST_LOSSES = 2


def learn_movers(
    meanings: Meanings, steps: Steps, groups: np.ndarray, arrivals: np.ndarray
) -> tuple[tuple[Mover, ...], np.ndarray]:
    """The movers, and which steps they made a loss.

    `groups` numbers the steps by their verb and symbol ahead, and `arrivals` are the cells in
    which they left the agent.
    """
    is_loss = steps.terminated & ~steps.is_win
    # Walking into lava loses whatever stands beside it.
    is_safe = (np.bincount(groups, is_loss) < 0.5 * np.bincount(groups))[groups]
    movers = []
    is_caught = np.zeros(len(steps), bool)
    for symbol, (counts, _) in meanings.movers.items():
        kept = np.flatnonzero(counts > _RAREST_SHIFT * counts[1:].sum())
        whence = arrivals[:, None] - SHIFTS[kept]
        threatens = (meanings.sightings.at(steps.before[:, None], whence) == symbol) & (kept > 0)
        threatens &= is_safe[:, None]
        caught = threatens.any(axis=1) & is_loss
        caught &= caught.sum() >= _FEWEST_LOSSES
        chances = counts[kept] / counts[kept].sum()
        # Losses are few, so they are shared out among the shifts by how usual those are.
        harms = (kept > 0) * chances * caught.sum() / max((threatens @ chances).sum(), 1e-9)
        reward = float(steps.rewards[caught].mean()) if caught.any() else 0.0
        shifts = tuple((down, right) for down, right in SHIFTS[kept].tolist())
        harms = tuple(harms.clip(max=1).tolist())
        movers.append(Mover(symbol, shifts, tuple(chances.tolist()), harms, reward))
        is_caught |= caught
    return tuple(movers), is_caught
