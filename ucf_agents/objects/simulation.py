"""One step of the rules, compiled.

Chance is a hash of the draw, the time and the object. So what the agent does not control runs alike
under every plan, and plans are compared on common random numbers.
"""

import numpy as np

from ucf_agents.core.compiled import compiled, inlined
from ucf_agents.objects.features import IN_USE, Scene, begin_step, empty_scene, feature, fill, term
from ucf_agents.objects.form import ABSENT, UNCHANGED, Does, Trigger
from ucf_agents.objects.program import Program
from ucf_agents.objects.state import (
    COLUMNS,
    IDENTITY,
    KIND,
    MOST_OBJECTS,
    MOVE,
    NEXT,
    PLACE,
    SIZE,
    advance,
    begin,
)

LIKELIEST = -1
"""In place of a draw: every rule has its likeliest outcome."""


@inlined
def rule_for(program: Program, scene: Scene, row: int, trigger: int) -> int:
    node = program.roots[scene.objects[row, KIND], trigger]
    while node >= 0:
        asked = program.nodes[node]
        value = feature(scene, row, asked[0], asked[1])
        node = asked[4] if asked[2] <= value <= asked[3] else asked[5]
    return int(~node)


@inlined
def outcome_for(program: Program, scene: Scene, row: int, trigger: int, draw: int) -> int:
    rule = rule_for(program, scene, row, trigger)
    outcome, last = program.first_outcomes[rule], program.first_outcomes[rule + 1] - 1
    if outcome < last and draw != LIKELIEST:
        luck = _uniform(draw, 4 * scene.objects[row, IDENTITY] + trigger)
        while outcome < last and program.thresholds[outcome] < luck:
            outcome += 1
    return int(outcome)


@inlined
def move_for(program: Program, scene: Scene, row: int, axis: int, draw: int) -> int:
    effect = program.effects[outcome_for(program, scene, row, axis, draw)]
    amount = term(scene, row, effect[0], effect[1], axis)
    is_lost = effect[0] == Does.STOP_ON and amount == ABSENT
    return int(scene.objects[row, MOVE + axis] if is_lost else amount + effect[2])


@inlined
def expect_move(own: np.ndarray, move: np.ndarray) -> None:
    own[NEXT], own[NEXT + 1] = own[PLACE] + move[0], own[PLACE + 1] + move[1]


@inlined
def step(program: Program, scene: Scene, action: int, does: np.ndarray, draw: int) -> int:
    """Change the scene's objects. Return the rule of the reward.

    `does` is room for three numbers an object.
    """
    begin_step(scene, action)
    objects, count = scene.objects, scene.now[IN_USE]
    for row in range(count):
        for axis in range(2):
            does[row, axis] = move_for(program, scene, row, axis, draw)
        if row == 0:  # the others see where the agent has gone
            expect_move(objects[0], does[0])
    for row in range(1, count):
        expect_move(objects[row], does[row])

    for row in range(count):
        does[row, 2] = outcome_for(program, scene, row, Trigger.EVENT.value, draw)
        event = program.effects[does[row, 2], 0]
        scene.gone[objects[row, KIND]] += Does.VANISH <= event <= Does.JUMP_Y
    payoff = rule_for(program, scene, 0, Trigger.REWARD.value)
    scene.now[IN_USE] = _apply(program, objects, count, does, draw)
    return payoff


@inlined
def _apply(program: Program, objects: np.ndarray, count: int, does: np.ndarray, draw: int) -> int:
    """The agent keeps its row even if it vanishes."""
    for row in range(count - 1, -1, -1):
        own, event = objects[row], program.effects[does[row, 2]]
        top, left = own[NEXT], own[NEXT + 1]
        if event[0] == Does.JUMP_Y:
            top = top if event[2] == UNCHANGED else event[2]
            left = left if event[3] == UNCHANGED else event[3]
        advance(own, does[row, 0], does[row, 1], top, left)
        if event[0] == Does.VANISH and row:
            count -= 1
            for column in range(COLUMNS):
                own[column] = objects[count, column]
        elif event[0] == Does.SPAWN_Y and count < MOST_OBJECTS:
            new = objects[count]
            for axis in range(2):
                new[PLACE + axis] = own[PLACE + axis] + event[2 + axis]
                new[SIZE + axis] = program.sizes[event[1], axis]
            begin(new, event[1], -1 - (own[IDENTITY] + 97 * draw + count) % 2**20)
            count += 1
    return count


@inlined
def _uniform(draw: int, who: int) -> float:
    mixed = (draw * 0x9E3779B1 + who * 0x85EBCA77) & 0xFFFFFFFF
    mixed = ((mixed ^ mixed >> 15) * 0x2C1B3C6D) & 0xFFFFFFFF
    mixed = ((mixed ^ mixed >> 12) * 0x297A2D39) & 0xFFFFFFFF
    return (mixed ^ mixed >> 15) / 2**32


@compiled()
def imagined(program: Program, objects: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The likeliest course under some actions, as rows of a step's number and an object."""
    scene, does = empty_scene(program.frame), np.zeros((MOST_OBJECTS, 3), np.int32)
    fill(scene, objects)
    rows = np.zeros((MOST_OBJECTS * len(actions), 1 + COLUMNS), np.int32)
    total = 0
    for time, action in enumerate(actions):
        payoff = step(program, scene, action, does, LIKELIEST)
        count = scene.now[IN_USE]
        rows[total : total + count, 0] = time
        rows[total : total + count, 1:] = scene.objects[:count]
        total += count
        if program.payoffs[payoff, 1] > 0.5:
            break
    return rows[:total]
