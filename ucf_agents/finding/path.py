"""The forward-backward algorithm, which joins the evidence of single steps into a path.

One step says little about where the agent is: the action may be blocked, late or ignored. But the
agent moves smoothly, so weak evidence adds up along its path, and along no other. The path is the
posterior of a hidden Markov model whose states are the cells of the image.
"""

import numpy as np

_STILL_CELL = 0.02  # the prior weight of a cell that did not change, beside 1 for one that did
_JUMP_CHANCE = 1e-3
_LONGEST_MOVE = 3  # in cells


def likely_path(
    evidence: np.ndarray, changed: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, float]:
    """The chance that the agent is in each cell at each step, by the forward-backward algorithm.

    `evidence` is how many times likelier the action is if the agent is in a cell, and `changed` is
    whether that cell changed. Both are (steps, rows, columns). `starts` marks the steps that follow
    on no other. The second result is the log-likelihood ratio of the actions, in nats a step.
    """
    steps, rows, columns = evidence.shape
    down = _nearness(rows)
    across = _nearness(columns)
    # The agent either walks to a cell nearby or jumps to any. Both favour the cells that change.
    weights = np.where(changed, np.float32(1), np.float32(_STILL_CELL))
    weight_in_reach = down @ weights @ across
    jump_targets = weights / weights.sum(axis=(1, 2), keepdims=True)
    jump_chances = np.where(starts, 1, _JUMP_CHANCE).astype(np.float32)

    path = np.empty_like(weights)
    likelihood_ratios = np.empty(steps)
    belief = jump_targets[0]
    for step, jump in enumerate(jump_chances):
        walked = weights[step] * (down @ (belief / weight_in_reach[step]) @ across)
        prior = (1 - jump) * walked + jump * jump_targets[step]
        joint = prior * evidence[step]
        ratio = joint.sum()
        belief = joint / ratio
        likelihood_ratios[step] = ratio
        path[step] = belief

    hindsight = np.ones_like(belief)
    for step in reversed(range(steps)):
        hindsight /= hindsight.max()
        path[step] *= hindsight
        from_here_on = hindsight * evidence[step]
        by_walking = down @ (from_here_on * weights[step]) @ across / weight_in_reach[step]
        by_jumping = (from_here_on * jump_targets[step]).sum()
        hindsight = (1 - jump_chances[step]) * by_walking + jump_chances[step] * by_jumping

    path /= path.sum(axis=(1, 2), keepdims=True)
    return path, float(np.log(likelihood_ratios).mean())


def _nearness(length: int) -> np.ndarray:
    """The weight of a move from each cell to each other, along one axis."""
    distances = np.abs(np.arange(length)[:, None] - np.arange(length))
    return np.where(distances <= _LONGEST_MOVE, np.exp(-0.5 * distances**2), 0).astype(np.float32)
