"""The replay buffer: a row for each object and step, and the features of those rows."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ucf_agents.core.compiled import compiled
from ucf_agents.core.pixels import as_numpy
from ucf_agents.objects.features import begin_step, empty_scene, feature, fill, term
from ucf_agents.objects.form import Does
from ucf_agents.objects.program import Program
from ucf_agents.objects.simulation import LIKELIEST, expect_move, move_for
from ucf_agents.objects.state import KIND, agent_first
from ucf_agents.objects.tracking import EVENT

_MOST_STEPS = 30_000

STEP = np.dtype(
    [("action", "i8"), ("reward", "f8"), ("terminated", "?"), ("ended", "?"), ("env", "i8")]
)


class Rows(NamedTuple):
    """The objects at the start of some steps, end to end."""

    objects: np.ndarray
    did: np.ndarray
    """What each then did, as the tracker gives it."""
    starts: np.ndarray
    """The first row of each step, and then the number of rows."""
    steps: np.ndarray

    @property
    def step_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.steps)), np.diff(self.starts))

    @property
    def is_gone(self) -> np.ndarray:
        """Where it is, the move was not seen."""
        return np.isin(self.did[:, EVENT], (Does.VANISH, Does.JUMP_Y))


class ReplayBuffer:
    def __init__(self) -> None:
        self._steps: deque[tuple[np.ndarray, np.ndarray, tuple]] = deque(maxlen=_MOST_STEPS)

    def add(self, objects: np.ndarray, did: np.ndarray, step: tuple) -> None:
        self._steps.append((objects, did, step))

    def rows(self, part: slice = slice(None)) -> Rows:
        """Of some steps, less those in which no object was seen."""
        kept = [each for each in list(self._steps)[part] if len(each[0])]
        if not kept:
            raise ValueError(
                "No objects were found: nothing differs from the background. Check that the "
                "observations show the game, and that something in them moves."
            )
        return _joined(kept)

    def state(self) -> dict[str, Any]:
        rows = _joined(list(self._steps))
        return rows._asdict() | {"steps": {name: rows.steps[name] for name in STEP.names or ()}}

    def restore(self, state: dict[str, Any]) -> None:
        cuts = as_numpy(state["starts"])[1:-1]
        parts = (np.split(as_numpy(state[name]), cuts) for name in ("objects", "did"))
        steps = zip(*(state["steps"][name].tolist() for name in STEP.names or ()), strict=True)
        self._steps.extend(zip(*parts, steps, strict=True))


def _joined(kept: list[tuple[np.ndarray, np.ndarray, tuple]]) -> Rows:
    objects, did, steps = zip(*kept, strict=True)
    starts = np.cumsum([0, *map(len, objects)])
    return Rows(np.concatenate(objects), np.concatenate(did), starts, np.array([*steps], STEP))


@compiled()
def with_agent_first(rows: Rows, agent_kind: int) -> Rows:
    order = np.empty(len(rows.objects), np.int64)
    for first, end in zip(rows.starts[:-1], rows.starts[1:]):  # noqa: B905 (Numba has no strict)
        order[first:end] = first + agent_first(rows.objects[first:end], agent_kind)
    return Rows(rows.objects[order], rows.did[order], rows.starts, rows.steps)


@compiled()
def predicted_moves(program: Program, rows: Rows, draw: int) -> np.ndarray:
    """The move of each row in one draw, once the agent's true move is known to the others."""
    moves = np.zeros((len(rows.objects), 2), np.int32)
    scene = empty_scene(program.frame)
    for number, step in enumerate(rows.steps):
        first, count = rows.starts[number], rows.starts[number + 1] - rows.starts[number]
        fill(scene, rows.objects[first : first + count])
        begin_step(scene, step["action"])
        own_draw = draw if draw == LIKELIEST else draw * len(rows.steps) + number
        for row in range(count):
            for axis in range(2):
                moves[first + row, axis] = move_for(program, scene, row, axis, own_draw)
            if row == 0:
                expect_move(scene.objects[0], rows.did[first])
    return moves


@compiled()
def numbers_of(
    rows: Rows,
    chosen: np.ndarray,
    features: np.ndarray,
    terms: np.ndarray,
    frame: tuple[int, int],
    moves: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Some features, and some terms along both axes, for some rows that are in rising order.

    Each feature and term is a pair of numbers. With no `moves` the rows are seen as they are before
    they move, and with a move for each row as they are afterwards.
    """
    numbers = np.empty((len(chosen), len(features)), np.int16)
    amounts = np.empty((2, len(chosen), len(terms)), np.int16)
    scene = empty_scene(frame)
    for place, number in enumerate(np.searchsorted(rows.starts, chosen, "right") - 1):
        first, count = rows.starts[number], rows.starts[number + 1] - rows.starts[number]
        row = chosen[place] - first
        fill(scene, rows.objects[first : first + count])
        begin_step(scene, rows.steps[number]["action"])
        for each in range(count if len(moves) else 0):
            expect_move(scene.objects[each], moves[first + each])
            is_gone = Does.VANISH <= rows.did[first + each, EVENT] <= Does.JUMP_Y
            scene.gone[scene.objects[each, KIND]] += is_gone
        if row and not len(moves):
            expect_move(scene.objects[0], rows.did[first])
        for column in range(len(features)):
            numbers[place, column] = feature(scene, row, features[column, 0], features[column, 1])
        for column in range(len(terms)):
            for axis in range(2):
                amounts[axis, place, column] = term(
                    scene, row, terms[column, 0], terms[column, 1], axis
                )
    return numbers, amounts
