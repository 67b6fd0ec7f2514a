"""Crafter as a Gymnasium env, and the grid model in its light, its dark and its recipes."""

import re
from collections import Counter

import crafter
import gymnasium as gym
import numpy as np
import pytest
from crafter_score import checked_recipes
from gymnasium.utils.env_checker import check_env

from ucf_agents import (
    GridPlanner,
    GridWarning,
    analysis,
    collect,
    explore_grid,
    fit_grid_model,
    load_grid_model,
)
from ucf_agents.integrations.crafter import achievement_rates, crafter_score

ENV_ID = "ucf_agents.integrations.crafter:Crafter-v1"


@pytest.fixture(scope="module")
def model():
    return load_grid_model("crafter")


def test_it_is_a_gymnasium_env():
    env = gym.make(ENV_ID, render_mode="rgb_array")
    check_env(env.unwrapped)
    first, again, other = (env.reset(seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_death_is_told_from_the_time_limit():
    def ending(length):
        env = gym.make(ENV_ID, length=length)
        env.reset(seed=0)
        while not any(flags := env.step(0)[2:4]):
            pass
        return flags

    assert ending(5) == (False, True)
    assert ending(10_000) == (True, False)


def test_the_score_is_a_geometric_mean_of_the_rates():
    nothing = dict.fromkeys(crafter.constants.achievements, 0)
    episodes = [nothing | {"wake_up": 3}, nothing | {"wake_up": 1, "eat_cow": 1}]
    assert +Counter(achievement_rates(episodes)) == {"wake_up": 100, "eat_cow": 50}
    assert crafter_score(episodes) == pytest.approx((101 * 51) ** (1 / 22) - 1)


@pytest.mark.filterwarnings("ignore::ucf_agents.GridWarning")
def test_the_first_recipes_that_it_learns_are_those_of_the_game():
    right, wrong = checked_recipes(explore_grid(gym.make(ENV_ID), 3500))
    assert len(right) >= 5, (right, wrong)
    assert len(wrong) <= 2, wrong


@pytest.mark.parametrize(("daylight", "least_read"), [(0.6, 1), (0.3, 0.95), (0.02, 0.5)])
def test_it_reads_the_same_tiles_in_any_light(model, daylight, least_read):
    game = crafter.Env(seed=3)
    game.reset()
    world = game._world  # noqa: SLF001
    for column, material in enumerate(["stone", "water", "tree", "table", "path"], start=30):
        world[column, 31] = material
    by_day = model.believe(game.render()).with_movers()[:7]
    world.daylight = daylight
    now = model.believe(game.render()).with_movers()[:7]
    assert len(set(by_day[2, 2:7])) == 5
    assert ((now == by_day) | (now == 0)).all()
    assert (now > 0).mean() >= least_read


def test_an_episode_may_start_in_the_dark_of_sleep(model):
    game = crafter.Env(seed=3)
    awake = game.reset()
    game._player.sleeping = True  # noqa: SLF001
    planner = GridPlanner(model)
    planner.act(game.render(), episode_start=True)
    analysis.plot_belief(planner)
    planner.act(awake, episode_start=False)
    belief, _ = planner.last()
    assert np.count_nonzero(belief.symbols) == 7 * 9


@pytest.mark.filterwarnings("ignore::ucf_agents.GridWarning")
def test_the_bundled_model_makes_its_tools(model):
    assert [len(each) for each in checked_recipes(model)] == [17, 0]
    env, planner = gym.make(ENV_ID, length=140), GridPlanner(model)
    best = 0
    for seed in range(2):
        frame, _ = env.reset(seed=seed)
        is_start, flags = True, [False]
        while not any(flags):
            frame, _, *flags, info = env.step(planner.act(frame, episode_start=is_start))
            is_start = False
        best = max(best, np.count_nonzero(list(info["achievements"].values())))
    assert best >= 11  # random play reaches two or three


@pytest.mark.filterwarnings("ignore::ucf_agents.GridWarning")
def test_random_play_shows_the_cells_the_light_the_bar_and_what_drifts(monkeypatch):
    # These textures agree along their borders, so changes do not show where a cell begins.
    swaps = {"grass": "table", "tree": "lava", "table": "grass", "lava": "tree"}
    get = crafter.engine.Textures.get
    monkeypatch.setattr(
        crafter.engine.Textures,
        "get",
        lambda self, name, size: get(self, swaps.get(name, name), size),
    )
    model = fit_grid_model(collect(gym.make(ENV_ID), 1500))
    assert (model.cell, model.poses) == (7, 4)
    assert re.findall(r"count (\d+) is 0, the episode is lost", str(model)) == ["1"]
    assert "steps pass" in str(model)


def test_a_seed_decides_the_creatures_too():
    def worlds():
        env = gym.make(ENV_ID)
        env.reset(seed=0)
        actions = np.random.default_rng(0).integers(17, size=150)
        return [env.step(action)[4]["semantic"] for action in actions]

    assert np.array_equal(worlds(), worlds())


def test_frames_that_the_model_does_not_fit_are_refused_or_fail_the_verdict(model):
    frame = gym.make(ENV_ID).reset(seed=0)[0]
    with pytest.raises(ValueError, match="status bar"):
        GridPlanner(model).act(frame.repeat(2, 0).repeat(2, 1))
    planner = GridPlanner(model)
    with pytest.warns(GridWarning, match="Most tiles"):
        planner.act(crafter.Env(view=(7, 7), seed=0).reset())
    assert planner.unread_share == 1


def test_one_unknown_tile_gets_a_warning_and_an_action(model):
    frame = gym.make(ENV_ID).reset(seed=0)[0][:63, :63].copy()
    frame[7:14, 7:14] = (255, 0, 255)
    with pytest.warns(GridWarning, match="never saw"):
        assert 0 <= GridPlanner(model).act(frame) < 17
