"""Action similarity, by canonical correlation analysis of actions and changes of the latent.

A joystick has 18 actions, but only a few ways in which they differ: left or right, up or down, and
the button. What Q learns of going left and firing should therefore hold for going left too.
"""

import numpy as np
import torch
from scipy.linalg import orth
from torch import Tensor, nn

from ucf_agents.core.pixels import as_numpy
from ucf_agents.data.replay import Replay

_MOST_STEPS = 5000
_NO_CHANGE_BELOW = 1e-4
_RARE_VARIANCE = 0.01  # so that a change that was seen once or twice cannot count for much
_TELLING_ABOVE = 5  # standard deviations of a chi-square
_TIMES_CHANCE = 1.2
_WEIGHT_OF_A_SEEN_DIFFERENCE = 4


class ActionSimilarity(nn.Module):
    """Mixes advantages, so that actions differ most in the ways that were seen to matter.

    The mixing can be undone, so Q can still tell any two actions apart.
    """

    mixing: Tensor
    is_fitted: Tensor

    def __init__(self, actions: int) -> None:
        super().__init__()
        self.register_buffer("mixing", torch.eye(actions))
        self.register_buffer("is_fitted", torch.tensor(False))

    def forward(self, advantages: Tensor) -> Tensor:
        return advantages @ self.mixing

    def fit(self, replay: Replay) -> None:
        """From the first steps of a replay, whose actions are mostly random."""
        slots = np.arange(min(len(replay), _MOST_STEPS))
        steps = replay.at(slots)
        later = replay.outcomes(slots, 2, discount=1).states  # an action may show late
        changes = torch.hstack([steps.next_states - steps.states, later - steps.next_states])
        count = len(self.mixing)
        seen = _seen_differences(as_numpy(changes), np.eye(count)[as_numpy(steps.actions)])
        mixing = np.eye(count) + (_WEIGHT_OF_A_SEEN_DIFFERENCE - 1) * seen @ seen.T
        self.mixing.copy_(torch.from_numpy(mixing / np.sqrt(np.square(mixing).sum() / count)))
        self.is_fitted.fill_(True)


def _seen_differences(changes: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """The contrasts between actions that the changes tell better than by chance, (actions, n).

    This is a canonical correlation analysis of the actions and of which values rose or fell.
    """
    steps, actions = choices.shape
    choices = (choices - choices.mean(axis=0)) / np.sqrt(choices.sum(axis=0).clip(1))
    events = np.hstack([changes > _NO_CHANGE_BELOW, changes < -_NO_CHANGE_BELOW])
    chances = events.mean(axis=0)
    events = (events - chances) / np.sqrt(chances * (1 - chances) + _RARE_VARIANCE)
    chi_squares = np.square(choices.T @ events).sum(axis=0)
    is_telling = chi_squares > actions - 1 + _TELLING_ABOVE * np.sqrt(2 * (actions - 1))
    independent = orth(events[:, is_telling]) * np.sqrt(steps)
    contrasts, strengths, _ = np.linalg.svd(choices.T @ independent, full_matrices=False)
    by_chance = np.sqrt(actions) + np.sqrt(independent.shape[1])
    return np.asarray(contrasts[:, strengths > _TIMES_CHANCE * by_chance])
