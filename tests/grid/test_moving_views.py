"""Views that scroll, turn and hide what is behind walls, and things that move by themselves."""

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
import small_games as games
from levels import frame_of
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

from ucf_agents import (
    GridPlanner,
    GridWarning,
    collect,
    evaluate,
    explore_grid,
    fit_grid_model,
    imagined_env,
    load_grid_model,
    load_transitions,
)
from ucf_agents.analysis import plot_belief, plot_grid_plan, plot_rules, record_gif
from ucf_agents.cli import main

pytestmark = pytest.mark.filterwarnings("error::ucf_agents.GridWarning")


def codes(name):
    return ImgObsWrapper(gym.make(f"MiniGrid-{name}-v0"))


def pixels(name):
    return ImgObsWrapper(RGBImgPartialObsWrapper(gym.make(f"MiniGrid-{name}-v0")))


@pytest.fixture(scope="module")
def doors_folder(made_once):
    def train(out):
        explore_grid([pixels("DoorKey-6x6"), pixels("DoorKey-5x5")], 3000).save(out)

    return made_once("doors", train)


@pytest.fixture(scope="module")
def doors(doors_folder):
    return load_grid_model(doors_folder)


def test_it_opens_doors_in_a_view_that_turns(doors):
    assert "The view moves and turns with the agent." in str(doors)
    assert evaluate(GridPlanner(doors), pixels("DoorKey-16x16"), 4).success == 1


def test_the_map_that_it_puts_together_is_the_worlds(doors):
    env, planner = pixels("DoorKey-8x8"), GridPlanner(doors)
    frame, _ = env.reset(seed=3)
    first_heading, has_ended, looked = env.unwrapped.agent_dir, False, []
    while not has_ended:
        place = np.array(env.unwrapped.agent_pos[::-1])
        action = planner.act(frame, episode_start=not looked)
        looked.append(planner.last()[1].is_looking)
        frame, _, has_ended, *_ = env.step(action)
    belief, _ = planner.last()
    is_wall = env.unwrapped.grid.encode()[..., 0].T == 2
    cells = np.argwhere(belief.symbols)
    offsets = cells - belief.cell
    for _ in range((first_heading + 1) % 4):
        offsets = offsets[:, ::-1] * [1, -1]
    wall = np.bincount(belief.symbols[*cells.T][is_wall[*(place + offsets).T]]).argmax()
    assert np.array_equal(belief.symbols[*cells.T] == wall, is_wall[*(place + offsets).T])
    assert len(cells) > 45
    assert (looked[0], looked[-1], len(belief.carried)) == (True, False, 1)


def test_its_pictures_show_the_map_filling_in(doors, tmp_path):
    planner = GridPlanner(doors)
    with pytest.raises(ValueError, match="Call act first"):
        plot_belief(planner)
    record_gif(planner, pixels("DoorKey-16x16"), tmp_path / "map.gif", frames=4)
    first, *_, last = imageio.imread(tmp_path / "map.gif")
    assert not np.array_equal(first[:, 400:], last[:, 400:])
    assert "to look further" in plot_belief(planner).axes[0].get_title()
    assert sum(bool(axes.images) for axes in plot_rules(doors).axes) < 10


def test_what_a_moving_view_cannot_do_is_named(doors):
    env = pixels("DoorKey-5x5")
    frame, _ = env.reset(seed=0)
    with pytest.raises(ValueError, match="Leave out goal"):
        GridPlanner(doors).act(frame, goal=(1, 1))
    with pytest.raises(ValueError, match="same size of view"):
        GridPlanner(doors).act(frame[:40, :40])
    with pytest.raises(ValueError, match="Use plot_belief"):
        plot_grid_plan(GridPlanner(doors), frame)
    with pytest.raises(ValueError, match="seen whole"):
        imagined_env(doors, collect(env, 10))


def test_one_command_writes_demonstrations(doors_folder, tmp_path):
    env = ("--env", "MiniGrid-DoorKey-8x8-v0", "--steps", "150")
    env += ("--wrappers", "RGBImgPartialObsWrapper", "ImgObsWrapper")
    assert main(["collect", "--policy", str(doors_folder), *env, "--out", str(tmp_path)]) == 0
    *whole, _ = load_transitions(tmp_path).episodes()
    assert len(whole) >= 3
    assert all(episode["rewards"][-1] > 0.9 for episode in whole)


def test_colours_share_their_rules_and_what_is_untried_is_presumed():
    class Things(gym.Wrapper):
        """Fetch, in which picking up does not end the episode."""

        def step(self, action):
            frame, _, _, truncated, info = super().step(action)
            return frame, 0.0, False, truncated, info

    env = Things(pixels("Fetch-5x5-N2"))
    rng = np.random.default_rng(0)

    def never_takes_what_is_red(_):
        ahead = env.unwrapped.grid.get(*env.unwrapped.front_pos)
        action = int(rng.integers(5))
        return 0 if action == 3 and ahead and ahead.color == "red" else action

    data = collect(env, 5000, policy=never_takes_what_is_red)
    with pytest.warns(GridWarning, match="never saw a reward"):
        rules = [line for line in str(fit_grid_model(data)).splitlines() if line.startswith("- ")]
    [taking] = [rule for rule in rules if rule.startswith('- Using "pickup" on A')]
    assert "red dot" in taking
    assert "red bar" in taking
    assert len(rules) <= 4


def test_a_cue_that_no_rule_can_hold_is_named():
    with pytest.warns(GridWarning, match="looks like luck"):
        explore_grid(codes("MemoryS7"), 3500)


def test_it_keeps_clear_of_obstacles_in_byte_codes():
    model = explore_grid(codes("Dynamic-Obstacles-6x6"), 2500)
    assert "code 6-2-0 moves one of 8 ways at random" in str(model)
    assert evaluate(GridPlanner(model), codes("Dynamic-Obstacles-8x8"), 10).success >= 0.9


def test_it_keeps_out_of_an_enemys_reach():
    model = fit_grid_model(collect(games.Enemy(), 4000))
    assert "runs into the agent: the reward is -1 and the episode is lost." in str(model)
    planner = GridPlanner(model)
    frame = frame_of(games.Game(), ".....", "@...E", "..e..")
    assert [1, 2] not in planner.plan(frame).cells.tolist()
    belief = model.believe(frame_of(games.Game(), "@.e", "..E"))
    lost = [each.chance for each in model.next(belief, 3) if each.terminated]
    assert lost == [pytest.approx(0.25, abs=0.1)]
    assert evaluate(planner, games.Enemy(6), 30).success >= 0.9


def test_a_view_that_scrolls_to_the_edge_under_a_bar():
    with pytest.warns(GridWarning, match="In most it found no way"):  # few of its levels have one
        model = explore_grid(games.Dungeon(), 4000)
    env, planner = games.Dungeon(11), GridPlanner(model)
    rows = ["@" + "." * 9 + "k", *["." * 11] * 4, "#" * 5 + "d" + "#" * 5, *["." * 11] * 4]
    frame, _ = env.reset(options={"rows": [*rows, "E" + "." * 10]})
    for step in range(150):
        frame, reward, has_ended, *_ = env.step(planner.act(frame, episode_start=step == 0))
        if has_ended:
            break
    assert reward == 1
