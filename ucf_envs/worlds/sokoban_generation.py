"""Making Sokoban levels by playing backwards from the solution, so that each can be solved."""

import functools
import random

import numpy as np

from ucf_envs.worlds.sokoban_levels import Level

_MOST_STEPS = 100  # of the solution that a level is made from
_OPEN_SHARE = 0.55


class _Dice:
    """It uses only `random()`, whose numbers Python promises never to change."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed).random

    def below(self, count: int) -> int:
        return int(self._random() * count)

    def pick(self, choices: list[int]) -> int:
        return choices[self.below(len(choices))]


@functools.lru_cache(maxsize=4096)
def generate_level(number: int, size: int, box_count: int) -> Level:
    """Cells are numbered row by row, so a move is a stride of ±1 or ±size."""
    dice = _Dice(number)
    while True:
        floor = _room(dice, size)
        places = list(floor)
        agent, *targets = (places.pop(dice.below(len(places))) for _ in range(box_count + 1))
        agent, boxes = _pulled_apart(dice, set(floor), agent, set(targets), size)
        if 2 * len(boxes - set(targets)) > box_count:
            break
    cells = np.arange(size * size).reshape(size, size)
    masks = (np.isin(cells, list(each)) for each in (floor, targets, boxes))
    is_floor, is_target, is_box = masks
    return Level(~is_floor, is_target, is_box, divmod(agent, size))


def _room(dice: _Dice, size: int) -> list[int]:
    """The cells that a random walk visits, with a few beside it to make room."""
    inner = {row * size + column for row in range(1, size - 1) for column in range(1, size - 1)}
    strides = [-size, size, -1, 1]
    cell = dice.pick(sorted(inner))
    stride = dice.pick(strides)
    floor = {cell}
    while len(floor) < max(_OPEN_SHARE * len(inner), min(12, len(inner))):
        if dice.below(3) == 0 or cell + stride not in inner:
            stride = dice.pick(strides)
        elif cell + stride in inner:
            cell += stride
            floor |= {cell, cell + dice.pick(strides)} & inner
    return sorted(floor)


def _pulled_apart(
    dice: _Dice, floor: set[int], agent: int, targets: set[int], size: int
) -> tuple[int, set[int]]:
    """Pull boxes at random, and keep the last position with the most of them off their targets."""
    strides = (-size, size, -1, 1)
    boxes = set(targets)
    best = (agent, set(boxes))
    steps = 0
    while True:
        distances = _distances(agent, floor - boxes, strides)
        pulls = [
            (box, stride)
            for box in sorted(boxes)
            for stride in strides
            if box + stride in distances and box + 2 * stride in distances
        ]
        if not pulls:
            return best
        box, stride = pulls[dice.below(len(pulls))]
        steps += distances[box + stride] + 1
        if steps > _MOST_STEPS:
            return best
        boxes = boxes - {box} | {box + stride}
        agent = box + 2 * stride
        if len(boxes - targets) >= len(best[1] - targets):
            best = (agent, boxes)


def _distances(start: int, free: set[int], strides: tuple[int, ...]) -> dict[int, int]:
    distances = {start: 0}
    waiting = [start]
    for cell in waiting:
        for stride in strides:
            if cell + stride in free and cell + stride not in distances:
                distances[cell + stride] = distances[cell] + 1
                waiting.append(cell + stride)
    return distances
