"""Camera motion, by a Hough vote of the frame's edges: which rows scroll, and how far.

The picture's edges vote for the shift that would have brought them to where they are. A crowd of
sprites can win that vote too, so a view is only said to scroll if its shifts tell the actions.
"""

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.things.inverse_model import STEPS_AROUND, evidence_of, signs_of
from ucf_agents.things.scenery import spread

_VOTERS = 100
_SHIFTS_A_SIDE = 5  # the longest shift is a fifth of the image
_STRIPS = 10
_STRIPS_THAT_MOVE = 4  # from left to right. A sprite or two cannot fill so many.
_TRIAL_STEPS = 150
_SCROLLS_ABOVE = 0.03  # of the steps
_TELLS_ABOVE = 0.01  # nats a step
_FOLLOWS_ABOVE = 0.6  # of a row's changes


def scroll_between(before: np.ndarray, now: np.ndarray, scrolls: np.ndarray) -> np.ndarray:
    """How far the world has moved across the rows that scroll, in halves of the image, (x, y)."""
    if not scrolls.any():
        return np.zeros(2, np.float32)
    _, rows, columns = now.shape
    return 2 * np.divide(_shift(before, now, scrolls), (columns, rows), dtype=np.float32)


def scroll_after_each(frames: np.ndarray, steps: np.ndarray, scrolls: np.ndarray) -> np.ndarray:
    """The scroll from each frame to the next, or zeros where none of the `steps` starts."""
    moves = np.zeros((len(frames), 2), np.float32)
    moves[steps] = [scroll_between(frames[at], frames[at + 1], scrolls) for at in steps]
    return moves


def find_scrolling_rows(frames: np.ndarray, steps: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Try the whole view, then each strip of it. Rows scroll if they move with one that does."""
    rows = frames.shape[2]
    strips = np.arange(rows) * _STRIPS // rows == np.arange(_STRIPS)[:, None]
    tried = np.unique(spread(steps, _TRIAL_STEPS))
    for band in (np.ones(rows, bool), *strips):
        if scroll_after_each(frames, tried, band)[tried].any(axis=1).mean() < _SCROLLS_ABOVE:
            continue
        moves = scroll_after_each(frames, steps, band)
        if _information(moves, steps, actions) > _TELLS_ABOVE:
            return _rows_that_follow(frames, moves)
    return np.zeros(rows, bool)


def _information(moves: np.ndarray, steps: np.ndarray, actions: np.ndarray) -> float:
    around = [moves.take(steps + each, axis=0, mode="clip") for each in STEPS_AROUND]
    evidence = evidence_of(signs_of(around), actions, np.ones(len(steps)), steps)
    return float(np.log(evidence).mean())


def _rows_that_follow(frames: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Those in which the shift accounts for most of what changes, unlike a score's."""
    _, _, rows, columns = frames.shape
    changed = np.zeros(rows)
    explained = np.zeros(rows)
    for step in spread(np.flatnonzero(moves.any(axis=1)), _TRIAL_STEPS):
        before, now = frames[step : step + 2]
        right, down = np.rint(moves[step] / 2 * (columns, rows)).astype(int)
        changes = now != before
        changed += changes.sum(axis=(0, 2))
        explained += (changes & (now == np.roll(before, (down, right), (1, 2)))).sum(axis=(0, 2))
    return explained > _FOLLOWS_ABOVE * changed


@compiled()
def _shift(before: np.ndarray, now: np.ndarray, scrolls: np.ndarray) -> tuple[int, int]:
    """In pixels to the right and down. Of shifts that fit equally well, it is the shortest."""
    _, rows, columns = now.shape
    reach_x = columns // _SHIFTS_A_SIDE
    reach_y = rows // _SHIFTS_A_SIDE
    edges = _some_edges(now, scrolls)
    votes = np.zeros((2 * reach_y + 1, 2 * reach_x + 1), np.uint8)
    for layer, y, x in edges:
        here, beside, below = _edge_at(now, layer, y, x)
        first = max(x - reach_x, 0)
        last = min(x + reach_x, columns - 2)
        for source in range(max(y - reach_y, 0), min(y + reach_y, rows - 2) + 1):
            upper = before[layer, source, first:]
            lower = before[layer, source + 1, first:]
            counts = votes[source - y + reach_y, first - x + reach_x :]
            for at in range(last - first + 1):
                counts[at] += (upper[at] == here) & (upper[at + 1] == beside) & (lower[at] == below)

    ups, lefts = np.nonzero(votes == votes.max())
    shortest = np.argmin(np.abs(lefts - reach_x) + np.abs(ups - reach_y))
    right = reach_x - lefts[shortest]
    down = reach_y - ups[shortest]
    is_wide = _strips_moved_in(before, now, edges, right, down) >= _STRIPS_THAT_MOVE
    return (right, down) if is_wide else (0, 0)


@compiled()
def _strips_moved_in(
    before: np.ndarray, now: np.ndarray, edges: np.ndarray, right: int, down: int
) -> int:
    """How many upright strips hold an edge that has moved by this shift."""
    _, rows, columns = now.shape
    moved_in = np.zeros(_STRIPS, np.bool_)
    for layer, y, x in edges:
        if 0 <= y - down < rows - 1 and 0 <= x - right < columns - 1:
            edge = _edge_at(now, layer, y, x)
            has_moved = edge == _edge_at(before, layer, y - down, x - right)
            has_moved &= edge != _edge_at(before, layer, y, x)
            moved_in[x * _STRIPS // columns] |= has_moved
    return int(moved_in.sum())


@compiled(inline="always")
def _edge_at(colours: np.ndarray, layer: int, y: int, x: int) -> tuple[int, int, int]:
    return colours[layer, y, x], colours[layer, y, x + 1], colours[layer, y + 1, x]


@compiled()
def _some_edges(colours: np.ndarray, scrolls: np.ndarray) -> np.ndarray:
    """Pixels that differ from the one beside or below them, as rows of (layer, y, x)."""
    layers, rows, columns = colours.shape
    edges = np.empty((colours.size, 3), np.int32)
    count = 0
    for layer, y in np.ndindex(layers, rows - 1):
        for x in range(columns - 1 if scrolls[y] else 0):
            here, beside, below = _edge_at(colours, layer, y, x)
            if here != beside or here != below:
                edges[count] = layer, y, x
                count += 1
    return edges[: count : count // _VOTERS + 1]
