"""The agent's poses: those of its looks that make a difference to where its actions aim."""

import numpy as np

_NEVER_BELOW = 0.02  # a share that misreadings could give
_FEWEST_TO_BE_SURE = 8
_FEWEST_FOR_A_NEW_POSE = 3


def merge_looks(agent_tiles: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The pose of each look. `shown` counts the aims that were seen, (looks, actions, aims).

    A look joins the most similar one that it does not contradict.
    """
    poses = np.full(len(agent_tiles), -1)
    for look in np.argsort(-shown.sum(axis=(1, 2)), kind="stable"):
        differences = np.square(agent_tiles - agent_tiles[look]).sum(axis=1)
        by_likeness = poses[differences.argsort(kind="stable")]
        contradictions = {
            pose: _contradictions(shown[look], shown[poses == pose].sum(axis=0))
            for pose in by_likeness[by_likeness >= 0].tolist()
        }
        if min(contradictions.values(), default=np.inf) >= _FEWEST_FOR_A_NEW_POSE:
            poses[look] = len(contradictions)
        else:
            poses[look] = min(contradictions, key=lambda pose: contradictions[pose])
    return poses


def _contradictions(of_look: np.ndarray, of_pose: np.ndarray) -> int:
    """The steps of those actions that mostly aim where the pose's never do."""
    totals = of_pose.sum(axis=1, keepdims=True)
    never = (of_pose <= _NEVER_BELOW * totals) & (totals >= _FEWEST_TO_BE_SURE)
    against = (of_look * never).sum(axis=1)
    return int(against[2 * against > of_look.sum(axis=1)].sum())
