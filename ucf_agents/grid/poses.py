"""The agent's poses: those looks of its tile that make a difference to where it moves."""

import numpy as np
from scipy.cluster.vq import kmeans, vq

from ucf_agents.grid.rules import likeliest_moves

_MOST_LOOKS, _SAMPLED_TILES = 16, 2000
_CLEAR_EVIDENCE, _CLEAR_EVIDENCE_A_STEP = 10.0, 0.3  # in nats


def find_looks(agent_tiles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A few typical tiles, (looks, values). There may be more of them than there are poses."""
    sample = rng.permutation(agent_tiles)[:_SAMPLED_TILES].astype(np.float32)
    distinct = np.unique(sample, axis=0)
    return distinct if len(distinct) <= _MOST_LOOKS else kmeans(sample, _MOST_LOOKS, 1, rng=rng)[0]


def nearest_looks(agent_tiles: np.ndarray, looks: np.ndarray) -> np.ndarray:
    return np.asarray(vq(agent_tiles.astype(np.float32), looks, check_finite=False)[0])


def merge_looks(looks: np.ndarray, counts: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The pose of each look. `counts` is (looks, actions, patterns), as for `likeliest_moves`.

    A look joins the most similar one that does not clearly move otherwise.
    """

    def differ(first: np.ndarray, second: np.ndarray) -> bool:
        one, other, both = likeliest_moves(np.stack([first, second, first + second]), patterns)[1]
        fewer = np.minimum(first.sum(axis=1), second.sum(axis=1))
        enough = np.maximum(_CLEAR_EVIDENCE, _CLEAR_EVIDENCE_A_STEP * fewer)
        return bool((one + other - both > enough).any())

    poses = np.full(len(looks), -1)
    for look in np.argsort(-counts.sum(axis=(1, 2)), kind="stable"):
        by_likeness = poses[np.square(looks - looks[look]).sum(axis=1).argsort(kind="stable")]
        known = dict.fromkeys(by_likeness[by_likeness >= 0].tolist())
        alike = (pose for pose in known if not differ(counts[look], counts[poses == pose].sum(0)))
        poses[look] = next(alike, len(known))
    return poses
