import dataclasses

import gymnasium as gym
import numpy as np
import pytest

from ucf_agents import (
    GridPlanner,
    GridWarning,
    UnreachableWarning,
    evaluate,
    fit_grid_model,
    load_grid_model,
)
from ucf_agents.analysis import plot_grid_plan
from ucf_agents.inspection.watch import Viewer

MAZE, LARGE_MAZE = "UCF/RandomMaze-v0", "UCF/LargeMaze-v0"
RING = """
#######
#A...K#
#.###.#
#.#.#.#
#.###.#
#.....#
#######
"""


def frame_of(layout):
    return gym.make(MAZE, layout=layout).reset(seed=0)[0]


def test_it_finds_the_cell_the_moves_and_the_map(maze_model):
    assert (maze_model.cell, maze_model.poses, maze_model.diagnosis.ok) == (6, 1, True)
    moves = [maze_model.moves(action) for action in range(4)]
    assert moves == [{(-1, 0): 1}, {(1, 0): 1}, {(0, -1): 1}, {(0, 1): 1}]
    state = maze_model.read(frame_of(RING))
    assert state.cell.tolist() == [1, 1]
    assert state.kinds.tolist() == [
        [".#K".find(c) % 3 * (c != "A") for c in row] for row in RING.split()
    ]


@pytest.mark.parametrize("style", ["scattered", "corridors"])
@pytest.mark.parametrize("size", [8, 21])
def test_it_takes_the_shortest_path_in_unseen_mazes_of_any_size(planner, size, style):
    options = {"size": size, "style": style, "random_key": True}
    score = evaluate(planner, LARGE_MAZE, 20, **options)
    assert score == pytest.approx(evaluate("optimal", LARGE_MAZE, 20, **options))
    assert score.success == 1


def test_a_whole_plan_leads_to_the_key_in_the_largest_maze(planner):
    env = gym.make(LARGE_MAZE, size=128, style="corridors")
    plan = planner.plan(env.reset(seed=0)[0])
    assert len(plan.actions) > 250
    for action, cell in zip(plan.actions, plan.cells[1:], strict=True):
        _, reward, terminated, _, _ = env.step(action)
        assert env.unwrapped.get_state()["agent"].tolist() == cell.tolist()
    assert (reward, terminated) == (1, True)


def test_values_are_the_discount_to_the_power_of_the_distance(planner):
    values = planner.plan(frame_of(RING)).values
    assert [values[1, 5], values[1, 1], values[5, 1], values[3, 3]] == pytest.approx(
        [1, 0.99**4, 0.99**8, 0]
    )


def test_it_goes_around_cells_to_avoid(planner):
    frame = frame_of(RING)
    assert planner.plan(frame).actions.tolist() == [3] * 4
    assert planner.plan(frame, avoid=[(1, 3)]).actions.tolist() == [1] * 4 + [3] * 4 + [0] * 4
    assert not planner.plan(frame, avoid=[(1, 3), (5, 3)]).reachable


def test_the_way_to_another_goal_does_not_cross_the_key_that_ends_the_episode(planner):
    assert len(planner.plan(frame_of(RING), goal=(2, 5)).actions) == 11


def test_an_unreachable_goal_is_reported(planner):
    plan = planner.plan(frame_of(RING), goal=(3, 3))
    assert (plan.reachable, len(plan.actions)) == (False, 0)
    with pytest.warns(UnreachableWarning):
        planner.act(frame_of(RING), goal=(3, 3))


def test_data_without_rewards_plans_to_goal_frames(walks):
    with pytest.warns(GridWarning, match="never saw a reward.*DDQN"):
        planner = GridPlanner(fit_grid_model(dataclasses.replace(walks, rewards=0 * walks.rewards)))
    frame, goal = frame_of(RING), frame_of(RING.replace("A", ".").replace("#.....#", "#.A...#"))
    assert planner.plan(frame, goal=goal).actions.tolist() == [1, 1, 1, 1, 3]
    assert planner.act(np.stack([frame, goal]), goal=np.stack([goal, frame])).tolist() == [1, 2]
    with pytest.raises(ValueError, match="Give a goal"):
        planner.act(frame)


def test_a_path_too_long_for_its_value_to_be_a_float_is_still_found(maze_model):
    frame = frame_of(RING)
    tiles = np.stack([frame[6:12, 6 * column : 6 * column + 6] for column in (2, 0, 5, 1)])
    kinds = np.zeros((181, 181), int)  # one winding corridor
    kinds[1::2], kinds[1::4, -1], kinds[3::4, 0], kinds[0, 0], kinds[-1, -1] = 1, 0, 0, 3, 2
    plan = GridPlanner(maze_model, 0.95).plan(tiles[kinds].swapaxes(1, 2).reshape(1086, 1086, 1))
    assert (plan.reachable, len(plan.actions), plan.values[0, 0]) == (True, 91 * 180 + 180, 0)


@pytest.mark.filterwarnings("ignore::ucf_agents.GridWarning")
def test_a_plan_is_made_anew_when_the_map_changes(planner):
    walled = frame_of(RING.replace("A...K", "A.#.K"))
    assert [planner.act(each) for each in (frame_of(RING), walled, frame_of(RING))] == [3, 1, 3]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda frame: frame / 255, {}, "one scale"),
        (lambda frame: frame.repeat(3, axis=2), {}, "same wrappers"),
        (lambda frame: np.zeros((6 * 515, 6 * 515, 1), np.uint8), {}, "264,196 cells"),
        (lambda frame: frame, {"goal": (7, 0)}, "outside the 7×7 cells"),
        (lambda frame: frame, {"goal": (1.5, 2)}, "integers"),
        (lambda frame: frame, {"goal": [(1, 2), (1, 3)]}, "one goal"),
        (lambda frame: frame, {"avoid": [(-1, 0)]}, "outside"),
    ],
)
def test_bad_input_is_named(planner, change, arguments, message):
    with pytest.raises(ValueError, match=message):
        planner.act(change(frame_of(RING)), **arguments)


def test_a_loaded_model_plans_the_same(planner, tmp_path):
    planner.model.save(tmp_path)
    loaded, frame = load_grid_model(tmp_path), gym.make(LARGE_MAZE).reset(seed=0)[0]
    assert np.array_equal(GridPlanner(loaded).plan(frame).values, planner.plan(frame).values)
    assert (loaded.diagnosis, loaded.env_id) == (planner.model.diagnosis, MAZE)


def test_the_picture_shows_the_whole_path(planner):
    world, _, values = plot_grid_plan(planner, frame_of(RING), avoid=[(1, 3)]).axes
    assert "12 steps" in world.get_title()
    assert len(values.lines[0].get_xdata()) == 13


def test_in_watch_a_click_moves_a_wall_or_sets_the_goal(planner):
    viewer = Viewer(planner, gym.make(MAZE, layout=RING), seed=0)

    def click(row, column, **how):
        height = len(viewer.picture())
        x, y = viewer.panels[0].transData.transform((column + 0.5, row + 0.5))
        viewer.click(int(x), int(height - y), **how)
        viewer.picture()
        return viewer.panels[0].get_title()

    assert "12 steps" in click(1, 3)
    assert "6 steps" in click(5, 3, sets_goal=True)
    for _ in range(6):
        viewer.tick()
    assert viewer.game.core.get_state()["agent"].tolist() == [5, 3]


def hidden(frame):
    return np.where(frame == 255, 0, frame).astype(np.uint8)


@pytest.mark.filterwarnings("ignore:The frame shows no agent")
def test_envs_on_one_map_act_in_a_batch_as_they_do_alone(maze_model):
    starts = [frame_of(RING), frame_of(RING.replace("A", ".").replace("#.....#", "#...A.#"))]
    alone = []
    for start in starts:
        planner = GridPlanner(maze_model)
        alone.append([planner.act(start), *(planner.act(hidden(start)) for _ in range(3))])
    assert alone == [[3, 3, 3, 3], [3, 0, 0, 0]]
    planner, batch = GridPlanner(maze_model), np.stack(starts)
    together = [planner.act(batch), *(planner.act(hidden(batch)) for _ in range(3))]
    assert np.transpose(together).tolist() == alone


@pytest.mark.filterwarnings("ignore::ucf_agents.UnreachableWarning")
@pytest.mark.filterwarnings("ignore:The frame shows no agent")
def test_an_episode_start_makes_a_row_forget(maze_model):
    start = frame_of(RING)
    planner, batch = GridPlanner(maze_model), np.stack([start, start])
    planner.act(batch)
    actions, _ = planner.predict(hidden(batch), episode_start=np.array([False, True]))
    assert actions[0] == 3 != actions[1] == GridPlanner(maze_model).act(hidden(start))
