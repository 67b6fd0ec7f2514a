"""The agent's poses, such as headings, by merging its prototypes where they act alike."""

import numpy as np

_NEVER_BELOW = 0.02  # a share that misreadings could give
_FEWEST_TO_BE_SURE = 8
_FEWEST_FOR_A_NEW_POSE = 3
_WAYS_TO_FACE = 4
_CLEARLY = 0.9
_NO_POSE = -1


def merge_prototypes(agent_tiles: np.ndarray, aims: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The pose of each prototype, by merging it with the most similar one that it agrees with.

    `aims` counts the aims that were seen, (prototypes, actions, aims), and `turns` the prototypes
    that followed, (prototypes, actions, prototypes).
    """
    poses = np.full(len(agent_tiles), _NO_POSE)
    for prototype in np.argsort(-aims.sum(axis=(1, 2)), kind="stable"):
        differences = np.square(agent_tiles - agent_tiles[prototype]).sum(axis=1)
        by_similarity = poses[differences.argsort(kind="stable")]
        against = {
            pose: _against_aims(prototype, pose, poses, aims)
            + _against_turns(prototype, pose, poses, turns)
            for pose in dict.fromkeys(by_similarity[by_similarity != _NO_POSE].tolist())
        }
        if min(against.values(), default=np.inf) >= _FEWEST_FOR_A_NEW_POSE:
            poses[prototype] = len(against)
        else:
            poses[prototype] = min(against, key=lambda pose: against[pose])
    return poses


def facings_of(arrivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """If the agent looks the way that it last walked, those ways, and the one of each prototype.

    `arrivals` counts the shifts that led to each prototype, (prototypes, shifts). If not, both are
    empty.
    """
    shifts = arrivals.argmax(axis=1)
    facing = np.unique(shifts[arrivals.any(axis=1)])
    if len(facing) < _WAYS_TO_FACE or arrivals.max(axis=1).sum() < _CLEARLY * arrivals.sum():
        return facing[:0], facing[:0]
    return facing, facing.searchsorted(shifts)


def _against_aims(prototype: int, pose: int, poses: np.ndarray, aims: np.ndarray) -> int:
    return _contradictions(aims[prototype], aims[poses == pose].sum(axis=0))


def _against_turns(prototype: int, pose: int, poses: np.ndarray, turns: np.ndarray) -> int:
    """An agent that faces a wall shows no aim, but it got there by turning, and leaves so too."""
    has_pose = poses[:, None] == np.arange(poses.max() + 1)
    to_poses = turns @ has_pose
    between_poses = np.einsum("lp,laq->paq", has_pose, to_poses)
    leaving = _contradictions(to_poses[prototype], between_poses[pose])
    arrivals = has_pose.T @ turns[:, :, prototype]
    unheard_of = (arrivals * _is_never(between_poses)[:, :, pose]).sum()
    return leaving + int(unheard_of * (2 * unheard_of > arrivals.sum()))


def _contradictions(of_prototype: np.ndarray, of_pose: np.ndarray) -> int:
    """The steps of those actions that mostly lead to what they never do in the pose."""
    against = (of_prototype * _is_never(of_pose)).sum(axis=1)
    return int(against[2 * against > of_prototype.sum(axis=1)].sum())


def _is_never(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray((counts <= _NEVER_BELOW * totals) & (totals >= _FEWEST_TO_BE_SURE))
