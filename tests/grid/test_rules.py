"""The matcher, the tree, the tracker and the searches, on arrays of symbols."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from ucf_agents import Belief
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.rulebook import Moves, Rulebook
from ucf_agents.grid.search.task import Task
from ucf_agents.grid.solver import Solver
from ucf_agents.rules.form import (
    AHEAD,
    ANY,
    BEYOND,
    CONTACT,
    DIRECTIONS,
    MOVED,
    PLACES,
    STEP,
    TICK,
    WALK,
    About,
    Does,
    Effect,
    Ending,
    Frame,
    Outcome,
    Precondition,
    Rule,
)
from ucf_agents.rules.tracker import assignment, tracked
from ucf_agents.rules.tree import DecisionTree, Leaf

MARKS = "?.#Ebi>gr"
FLOOR, WALL, EXIT, BOX, ICE, BELT, GUARD, ROCK = range(1, len(MARKS))
UP, DOWN, LEFT, RIGHT, USE = range(5)
BEHIND = PLACES.index((-1, 0))


def rule(verb, anchor, *effects, when=(), frame=Frame.HEADING, reward=0.0, ending=Ending.NONE):
    outcome = Outcome(1.0, reward, tuple(Effect(*each) for each in effects), ending)
    return Rule(verb, anchor, tuple(Precondition(*each) for each in when), (outcome,), frame)


RULES = (
    *(rule(WALK, each, STEP) for each in (FLOOR, ICE, BELT)),
    rule(WALK, EXIT, STEP, reward=1.0, ending=Ending.WIN),
    rule(WALK, GUARD, reward=-1.0, ending=Ending.LOSS),
    rule(
        WALK,
        BOX,
        STEP,
        (Does.PUT, AHEAD, FLOOR),
        (Does.PUT, BEYOND, BOX),
        when=[(About.TILE, BEYOND, FLOOR, FLOOR)],
    ),
    rule(MOVED, BOX, (Does.PASS,)),
    rule(MOVED, ICE, (Does.SLIDE, 0, 1)),
    rule(TICK, BELT, (Does.SLIDE, DIRECTIONS.index((0, 1)), 0)),
    rule(TICK, GUARD, (Does.MOVE, AHEAD), when=[(About.FREE, AHEAD, 1, 1)]),
    rule(TICK, GUARD, (Does.MOVE, AHEAD), when=[(About.TILE, AHEAD, GUARD, GUARD)]),
    rule(TICK, GUARD, (Does.MOVE, BEHIND)),
    rule(CONTACT, GUARD, reward=-1.0, ending=Ending.LOSS),
    rule(TICK, ROCK, (Does.MOVE, BEHIND), when=[(About.FREE, BEHIND, 1, 1)], frame=Frame.ABSOLUTE),
    rule(CONTACT, ROCK, when=[(About.TIMER, 0, 0, 0)], reward=-1.0, ending=Ending.LOSS),
)


def rulebook_of(*more, use=(1, 0, 0, 0, 0)):
    """`use` has the chance of each aim of a fifth action."""
    aim_chances = np.array([[*np.eye(5)[1:], use]])
    moves = Moves(
        np.array(DIRECTIONS[:5]), aim_chances, np.ones((1, 5, 1)), np.array([0] * 4 + [5])
    )
    return Rulebook(moves, RULES + more, 0.0, len(MARKS), {GUARD: (FLOOR,), ROCK: (FLOOR,)})


RULEBOOK = rulebook_of()


def belief_of(*rows, headings=None):
    marks = np.array([list(row) for row in rows])
    symbols = np.array([[MARKS.find(mark) for mark in row] for row in rows])
    cells = np.argwhere(symbols >= GUARD).tolist()
    movers = tuple((*cell, int(symbols[*cell])) for cell in cells)
    motions = tuple((1 + each, 0, 0) for each in headings or ())
    symbols[(symbols >= GUARD) | (marks == "@")] = FLOOR
    [cell] = np.argwhere(marks == "@").tolist()
    return Belief(symbols.astype(np.uint8), tuple(cell), 0, movers=movers, motions=motions)


def drawn(belief):
    marks = np.array(list(MARKS))[belief.with_movers()]
    marks[belief.cell] = "@"
    return ["".join(row) for row in marks]


@pytest.mark.parametrize(
    ("before", "action", "after"),
    [
        ("@b..", RIGHT, ".@b."),
        ("@bbb.", RIGHT, ".@bbb"),
        ("@bb#", RIGHT, "@bb#"),
        ("@iii..", RIGHT, ".iii@."),
        ("@iii#", RIGHT, ".ii@#"),
        ("@iib.", RIGHT, ".ii@b"),
        ("@>>.", RIGHT, ".>@."),
        (".>@", LEFT, ".>@"),
    ],
)
def test_the_matcher_follows_pushes_and_slides(before, action, after):
    [(chance, belief, *_)] = RULEBOOK.next(belief_of(before), action)
    assert (chance, drawn(belief)) == (1, [after])


def test_a_wildcard_matches_every_tile_and_an_action_may_reach_any_neighbour():
    to_ice = (Does.PUT, AHEAD, ICE)
    underfoot = rulebook_of(rule(5, ANY, to_ice))
    assert underfoot.next(belief_of("@#"), USE)[0].belief.symbols.tolist() == [[ICE, WALL]]
    around = rulebook_of(rule(5, WALL, to_ice), use=(0, 0.25, 0.25, 0.25, 0.25))
    for rows in (["#@"], ["@#"], ["#", "@"], ["@", "#"]):
        [successor] = around.next(belief_of(*rows), USE)
        assert drawn(successor.belief) == [row.replace("#", "i") for row in rows]


def test_a_guard_turns_at_a_wall_and_a_rock_kills_only_as_it_falls():
    belief, seen = belief_of("#.g#", "@###", headings=[RIGHT]), []
    for _ in range(3):
        [(_, belief, *_)] = RULEBOOK.next(belief, USE)
        seen.append(drawn(belief)[0])
    assert seen == ["#g.#", "#.g#", "#g.#"]
    assert [each.terminated for each in RULEBOOK.next(belief_of("r", "@"), USE)] == [False]
    [(_, falling, *_)] = RULEBOOK.next(belief_of("r", ".", "@"), USE)
    assert [(each.reward, each.terminated) for each in RULEBOOK.next(falling, USE)] == [(-1, True)]


def test_the_tree_finds_a_conjunction_and_leaves_chance_alone():
    rng = np.random.default_rng(0)
    numbers = rng.integers(2, size=(400, 12))
    columns = {(About.CARRIED, n): n for n in range(12)}
    tree = DecisionTree(numbers, columns, {Precondition(*each, 1, 1): 3.0 for each in columns})
    root = Leaf((), np.arange(400))
    leaves, _ = tree.leaves(root, numbers[:, 3] & numbers[:, 7])
    assert ({each.which for each in leaves[0].conditions}, len(leaves)) == ({3, 7}, 3)
    assert len(tree.leaves(root, rng.integers(2, size=400))[0]) == 1


def followed(belief, *frames):
    for row in frames:
        shown = np.array([max(MARKS.find(mark), 0) for mark in row], np.uint8)
        world = RULEBOOK.world(belief, with_objects=False)
        objects, _ = tracked(RULEBOOK.dynamics, world, belief.objects(), belief.place, shown, True)
        belief = belief.with_objects(objects)
    return [
        (column, motion[0] - 1)
        for (_, column, _), motion in zip(belief.movers, belief.motions, strict=True)
    ]


def test_the_tracker_follows_alike_objects_through_each_other_and_out_of_sight():
    meeting = belief_of("@#.g.g.#", headings=[RIGHT, LEFT])
    assert followed(meeting, "@#..g..#") == [(4, RIGHT), (4, LEFT)]
    assert followed(meeting, "@#..g..#", "@#.g.g.#") == [(5, RIGHT), (3, LEFT)]
    leaving = belief_of("@#.g...#", headings=[RIGHT])
    assert followed(leaving, *["@#..????"] * 4) == [(5, LEFT)]
    assert followed(leaving, "@#.....#") == []


def test_the_assignment_is_the_cheapest():
    rng = np.random.default_rng(0)
    for rows, more in itertools.product(range(1, 7), range(4)):
        costs = rng.integers(-5, 6, (rows, rows + more)).astype(float)
        columns = assignment(costs)
        assert len(set(columns)) == rows
        assert costs[range(rows), columns].sum() == costs[linear_sum_assignment(costs)].sum()


def fewest_steps(belief):
    """By breadth-first search through `next`."""
    waiting, seen = [(belief, 0)], set()
    for own, steps in waiting:
        for action in range(5):
            [(_, after, reward, ends)] = RULEBOOK.next(own, action)
            if reward > 0:
                return steps + 1
            key = (
                after.symbols.tobytes(),
                after.cell,
                after.movers,
                *(m[0] for m in after.motions),
            )
            if not ends and key not in seen:
                seen.add(key)
                waiting.append((after, steps + 1))
    return None


@pytest.mark.parametrize("things", ["##bbii>", "####gg"])
def test_the_search_agrees_with_brute_force(things):
    rng, solver, verdicts = np.random.default_rng(1), Solver(RULEBOOK, GridConfig()), set()
    for _ in range(30):
        rows = rng.permutation(list(f"@E{things}".ljust(15, "."))).reshape(3, 5)
        belief = belief_of(
            *map("".join, rows), headings=rng.integers(4, size=things.count("g")).tolist()
        )
        fewest = fewest_steps(belief)
        actions, _ = solver.solve(belief, Task()).path(belief)
        reward = 0
        for action in actions:
            [(_, belief, reward, _)] = RULEBOOK.next(belief, action)
        assert (reward > 0) == (fewest is not None)
        assert not fewest or fewest <= len(actions) <= 1.2 * fewest
        verdicts.add(fewest is None)
    assert verdicts == {False, True}
