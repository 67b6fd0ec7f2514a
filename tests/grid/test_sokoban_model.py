"""The bundled model of Sokoban: its rules, its search and its warnings."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from ucf_agents import (
    FormatError,
    GridPlanner,
    GridWarning,
    UnreachableWarning,
    evaluate,
    load_grid_model,
)
from ucf_agents.analysis import plot_grid_plan, plot_rules

SOKOBAN = "UCF/Sokoban-v0"
ROOM = "#######\n#     #\n#@$  .#\n#     #\n#######\n"

pytestmark = pytest.mark.filterwarnings("error::ucf_agents.GridWarning")


@pytest.fixture(scope="module")
def model():
    return load_grid_model("sokoban")


def frame_of(level):
    return gym.make(SOKOBAN, levels=level).reset(seed=0)[0]


def test_its_rules_foretell_every_step_of_the_world(model):
    env, rng = gym.make(SOKOBAN, size=6, num_boxes=2), np.random.default_rng(0)
    rewards = set()
    for seed in range(25):
        belief, has_ended = model.believe(env.reset(seed=seed)[0]), False
        while not has_ended:
            action = rng.integers(4)
            frame, reward, terminated, truncated, _ = env.step(action)
            [(_, belief, foretold, ends)] = model.next(belief, action)
            assert (foretold, ends) == (pytest.approx(reward), terminated)
            assert np.array_equal(belief.symbols, model.believe(frame).symbols)
            rewards.add(round(reward, 1))
            has_ended = terminated or truncated
    assert rewards == {-1.1, -0.1, 0.9, 10.9}


def test_it_solves_unseen_levels_that_random_play_does_not(model):
    assert evaluate(GridPlanner(model), SOKOBAN, 30).success == 1
    assert evaluate("random", SOKOBAN, 30).success == 0


def test_a_small_level_gets_its_shortest_plan(model):
    plan = GridPlanner(model).plan(frame_of(ROOM))
    assert (plan.actions.tolist(), plan.cells[-1].tolist()) == ([3, 3, 3], [2, 4])
    assert plan.values[2, 1] == pytest.approx(0.99**3)


def test_a_dead_end_is_seen_without_any_search(model):
    planner = GridPlanner(model, search_limit=1)
    along_a_wall = frame_of("#######\n#@ $  #\n#    .#\n#######\n")
    plan = planner.plan(along_a_wall)
    assert (plan.reachable, plan.gave_up, len(plan.actions)) == (False, False, 0)
    with pytest.warns(UnreachableWarning):
        planner.act(along_a_wall)


@pytest.mark.filterwarnings("error::ucf_agents.UnreachableWarning")
def test_giving_up_is_not_called_unreachable(model):
    frame = gym.make(SOKOBAN).reset(seed=0)[0]
    planner = GridPlanner(model, search_limit=3)
    with pytest.warns(GridWarning, match="gave up at its limit of 3.*search_limit"):
        plan = planner.plan(frame)
        planner.act(frame)
    assert (plan.reachable, plan.gave_up, len(plan.actions)) == (None, True, 0)


def test_a_goal_frame_asks_for_the_whole_map_and_a_cell_does_not(model):
    env, planner = gym.make(SOKOBAN, levels=ROOM), GridPlanner(model)
    goal = frame_of("#######\n#  $  #\n#    .#\n#@    #\n#######\n")
    frame, _ = env.reset(seed=0)
    assert planner.plan(frame, goal=(3, 1)).actions.tolist() == [1]
    for action in planner.plan(frame, goal=goal).actions:
        frame, *_ = env.step(action)
    assert np.array_equal(frame, goal)
    other_walls = frame_of(ROOM.replace("#     #", "# #   #", 1))
    assert planner.plan(frame, goal=other_walls).reachable is False


def test_it_pushes_around_cells_to_avoid(model):
    level = "########\n#      #\n#      #\n#@$   .#\n#      #\n########\n"
    plan = GridPlanner(model).plan(frame_of(level), avoid=[(3, 3)])
    assert plan.reachable
    assert [3, 3] not in plan.cells.tolist()


def with_tile(frame, cell, source):
    changed = frame.copy()
    (row, column), (from_row, from_column) = 8 * np.array([cell, source])
    changed[row : row + 8, column : column + 8] = frame[from_row:, from_column:][:8, :8]
    return changed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: with_tile(frame, (2, 1), (1, 1)), "shows no agent"),
        (lambda frame: with_tile(frame, (1, 1), (2, 1)), "shows 2 agents"),
        (lambda frame: frame.repeat(2, 0).repeat(2, 1), "cells of 16 pixels"),
        (lambda frame: frame.repeat(3, 0).repeat(3, 1)[::2, ::2], "cells of 12 pixels"),
        (lambda frame: 255 - frame, "Most tiles"),
    ],
)
def test_a_frame_that_cannot_be_trusted_gets_its_true_cause(model, change, cause):
    with pytest.warns(GridWarning) as said:
        GridPlanner(model).plan(change(frame_of(ROOM)))
    assert [cause in str(each.message) for each in said] == [True]


def test_its_rules_in_words_and_pictures(model):
    rules = [line for line in str(model).splitlines() if line.startswith("- ")]
    [win] = [rule for rule in rules if "won" in rule]
    assert "just one orange block is left" in win
    assert "the reward is 10.9" in win
    drawn = [axes for axes in plot_rules(model).axes if axes.images]
    captions = [" ".join(axes.texts[-1].get_text().split()) for axes in drawn]
    assert captions == [rule[2:] for rule in rules]
    assert "3 steps" in plot_grid_plan(GridPlanner(model), frame_of(ROOM)).axes[0].get_title()


@pytest.mark.parametrize(
    "damage",
    [
        {"effects": [[2, 1, 99]]},
        {"effects": [[2, 77, 1]]},
        {"effects": [[9, 0, 0]]},
        {"chance": None},
        {"chance": 0},
        {"chance": 0.5},
        {"reward": float("nan")},
        {"ending": 3},
        {"ahead": 2.0},
    ],
)
def test_a_damaged_rule_of_an_earlier_format_is_refused(tmp_path, damage):
    shutil.copytree(
        Path(__file__).parents[1] / "formats/v4/doors-model", tmp_path, dirs_exist_ok=True
    )
    stored = json.loads((tmp_path / "grid-model.json").read_text())
    stored["content"]["rules"][0]["outcomes"][0] |= damage
    (tmp_path / "grid-model.json").write_text(json.dumps(stored))
    with pytest.raises(FormatError, match="grid-model in"):
        load_grid_model(tmp_path)


def test_a_belief_that_the_model_cannot_have_is_refused(model):
    belief = model.believe(frame_of(ROOM))
    for change in ({"cell": (50, 0)}, {"carried": (99,)}, {"symbols": belief.symbols + 99}):
        with pytest.raises(ValueError, match="no belief of this model"):
            model.next(belief._replace(**change), 0)
