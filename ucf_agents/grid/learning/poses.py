"""The agent's poses: those of its looks that make a difference to what its actions do."""

import numpy as np

_NEVER_BELOW = 0.02  # a share that misreadings could give
_FEWEST_TO_BE_SURE = 8
_FEWEST_FOR_A_NEW_POSE = 3
_WAYS_TO_FACE = 4
_CLEARLY = 0.9
_NO_POSE = -1


def merge_looks(agent_tiles: np.ndarray, aims: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The pose of each look. A look joins the most similar one that it does not contradict.

    `aims` counts the aims that were seen, (looks, actions, aims), and `turns` the looks that
    followed, (looks, actions, looks).
    """
    poses = np.full(len(agent_tiles), _NO_POSE)
    for look in np.argsort(-aims.sum(axis=(1, 2)), kind="stable"):
        differences = np.square(agent_tiles - agent_tiles[look]).sum(axis=1)
        by_likeness = poses[differences.argsort(kind="stable")]
        against = {
            pose: _against_aims(look, pose, poses, aims) + _against_turns(look, pose, poses, turns)
            for pose in dict.fromkeys(by_likeness[by_likeness != _NO_POSE].tolist())
        }
        if min(against.values(), default=np.inf) >= _FEWEST_FOR_A_NEW_POSE:
            poses[look] = len(against)
        else:
            poses[look] = min(against, key=lambda pose: against[pose])
    return poses


def facings_of(arrivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """If the agent looks the way that it last walked, those ways, and the one of each look.

    `arrivals` counts the shifts that led to each look, (looks, shifts). If not, both are empty.
    """
    shifts = arrivals.argmax(axis=1)
    facing = np.unique(shifts[arrivals.any(axis=1)])
    if len(facing) < _WAYS_TO_FACE or arrivals.max(axis=1).sum() < _CLEARLY * arrivals.sum():
        return facing[:0], facing[:0]
    return facing, facing.searchsorted(shifts)


def _against_aims(look: int, pose: int, poses: np.ndarray, aims: np.ndarray) -> int:
    return _contradictions(aims[look], aims[poses == pose].sum(axis=0))


def _against_turns(look: int, pose: int, poses: np.ndarray, turns: np.ndarray) -> int:
    """An agent that faces a wall shows no aim, but it got there by turning, and leaves so too."""
    has_pose = poses[:, None] == np.arange(poses.max() + 1)
    to_poses = turns @ has_pose
    between_poses = np.einsum("lp,laq->paq", has_pose, to_poses)
    leaving = _contradictions(to_poses[look], between_poses[pose])
    arrivals = has_pose.T @ turns[:, :, look]
    unheard_of = (arrivals * _is_never(between_poses)[:, :, pose]).sum()
    return leaving + int(unheard_of * (2 * unheard_of > arrivals.sum()))


def _contradictions(of_look: np.ndarray, of_pose: np.ndarray) -> int:
    """The steps of those actions that mostly lead to what they never do in the pose."""
    against = (of_look * _is_never(of_pose)).sum(axis=1)
    return int(against[2 * against > of_look.sum(axis=1)].sum())


def _is_never(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray((counts <= _NEVER_BELOW * totals) & (totals >= _FEWEST_TO_BE_SURE))
