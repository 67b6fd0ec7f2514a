"""Games in which the agent changes the map, and games whose rules the model cannot hold."""

import io

import gymnasium as gym
import numpy as np
import pytest
import small_games as games
from levels import frame_of, played
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, RGBImgObsWrapper
from PIL import Image

from ucf_agents import (
    GridPlanner,
    GridWarning,
    collect,
    evaluate,
    explore_grid,
    fit_grid_model,
    load_grid_model,
)

strict = pytest.mark.filterwarnings("error::ucf_agents.GridWarning")
until_nothing_is_left = pytest.mark.filterwarnings("ignore::ucf_agents.UnreachableWarning")


@pytest.fixture(scope="module")
def keys_model():
    return explore_grid(games.Keys(), 4000)


@strict
@until_nothing_is_left
@pytest.mark.parametrize(
    "game",
    [
        *(games.Chests, games.Coins, games.EveryCoin, games.ShutExit, games.OneWay),
        *(games.Switch, games.Teleporter, games.Toll),
    ],
)
def test_from_random_play_it_gets_the_most_reward_in_larger_levels(game):
    planner = GridPlanner(fit_grid_model(collect(game(), 4000)))
    env = game(6)
    solvable = 0
    for seed in range(8):
        env.reset(seed=seed)
        if (best := env.best_return()) > 0:
            assert played(planner, env, seed=seed) == pytest.approx(best)
            solvable += 1
    assert solvable >= 5


@until_nothing_is_left
def test_a_model_that_never_saw_a_win_fails_and_still_gathers_the_most():
    with pytest.warns(GridWarning, match="never saw an episode won"):
        planner = GridPlanner(fit_grid_model(collect(games.OneKey(), 4000)))
    assert [played(planner, games.OneKey(), seed=seed) for seed in range(4)] == [3] * 4


@strict
def test_it_pushes_a_boulder_into_water_for_a_bridge():
    planner = GridPlanner(explore_grid(games.Bridge(), 3000))
    assert played(planner, games.Bridge(), options={"rows": ["...~~~", "@b.~.E", "...~~~"]}) == 1


def test_a_door_uses_up_its_key(keys_model):
    planner = GridPlanner(keys_model)
    assert planner.plan(frame_of(games.Keys(), "@kdkdE")).reachable is True
    assert planner.plan(frame_of(games.Keys(), "@kd.dE")).reachable is False
    assert planner.plan(frame_of(games.Keys(), "@K.d.E")).reachable is False


def test_the_model_steps_a_belief_and_carries_what_vanished(keys_model):
    belief = keys_model.believe(frame_of(games.Keys(), "@kdE"))
    key = belief.symbols[0, 1]
    seen = []
    for _ in range(3):
        [(chance, belief, reward, terminated)] = keys_model.next(belief, 3)
        seen.append((chance, belief.cell, belief.carried, reward, terminated))
    assert seen == [
        (1, (0, 1), (key,), 0, False),
        (1, (0, 2), (), 0, False),
        (1, (0, 3), (), 1, True),
    ]


@until_nothing_is_left
def test_each_row_remembers_its_own_key_until_its_episode_ends(keys_model):
    env = games.Keys()
    before = [frame_of(env, "@k.dE"), frame_of(env, ".@.dE")]
    same = frame_of(env, ".@.dE")
    for start, expected in ((None, [True, False]), ([True, False], [False, False])):
        planner = GridPlanner(keys_model)
        planner.act(np.stack(before))
        planner.act(np.stack([same, same]), episode_start=start)
        assert [plan.reachable for plan in planner.plan(np.stack([same, same]))] == expected
    planner = GridPlanner(keys_model)
    planner.act(before[0])
    planner.act(same)
    assert planner.plan(frame_of(env, "Ed.@.")).reachable is False


def test_a_step_against_the_rules_is_named_and_planned_around(keys_model):
    env, planner = games.Keys(), GridPlanner(keys_model)
    assert planner.act(frame_of(env, "@.E", "...")) == 3
    with pytest.warns(GridWarning, match="against the model's rules.*explore_grid"):
        assert planner.act(frame_of(env, "@#E", "...")) == 1


def test_a_tile_that_it_never_saw_is_named(keys_model):
    with pytest.warns(GridWarning, match=r"never saw, the first at \(1, 2\)"):
        GridPlanner(keys_model).plan(frame_of(games.Keys(), "@.E", "..s"))


@strict
def test_on_slippery_ground_it_takes_coins_and_keeps_from_the_water():
    planner = GridPlanner(fit_grid_model(collect(games.SlipperyCoins(), 6000)))
    rows = [".......", ".#####.", "@.....c", "~~~~~~E"]
    plan = planner.plan(frame_of(games.Coins(), *rows))
    assert plan.cells[:3].tolist() == [
        [2, 0],
        [1, 0],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        (games.Crumbling, "change away from the agent"),
        (games.Timer, "does not vary as chance would"),
        (games.Lottery, "looks like luck"),
    ],
)
def test_rules_that_it_cannot_hold_are_refused_with_their_cause(game, cause):
    with pytest.warns(GridWarning):
        model = fit_grid_model(collect(game(), 5000), updates=50)
    assert cause in model.diagnosis.problems[0]


def test_wins_that_the_other_steps_do_not_foretell_fail_the_checks():
    data = collect(games.Game(), 4000)
    won = [each["observations"] for each in data.episodes() if each["terminated"][-1]]
    for frames in won[1::7]:  # these are held out, and now have an exit of their own
        frames[(frames == games.COLOURS[games.MARKS.index("E")]).all(axis=3)] = 255
    with pytest.warns(GridWarning, match="did not foresee 100% of the held-out wins"):
        fit_grid_model(data)


def room(name, wrapper=RGBImgObsWrapper):
    return ImgObsWrapper(wrapper(gym.make(f"MiniGrid-{name}-v0")))


@strict
@pytest.mark.parametrize("wrapper", [RGBImgObsWrapper, FullyObsWrapper])
def test_minigrids_doors_under_its_moving_light_and_as_byte_codes(wrapper, tmp_path):
    small = [room("DoorKey-5x5", wrapper), room("DoorKey-6x6", wrapper)]
    explore_grid(small, 3500).save(tmp_path)
    model = load_grid_model(tmp_path)
    assert model.poses == 4
    assert "if the agent carries " in str(model)
    assert evaluate(GridPlanner(model), room("DoorKey-16x16", wrapper), 5).success == 1


def noisy(frame, rng=np.random.default_rng(0)):  # noqa: B008 (one stream for all frames)
    return (frame + rng.normal(0, 5, frame.shape)).clip(0, 255).astype(np.uint8)


def as_jpeg(frame):
    Image.fromarray(frame).save(stored := io.BytesIO(), "JPEG", quality=75)
    return np.array(Image.open(stored))


@strict
@pytest.mark.parametrize("spoil", [noisy, as_jpeg])
def test_sokoban_through_noise_and_jpeg(spoil):
    def sokoban(**options):
        env = gym.make("UCF/Sokoban-v0", **options)
        return gym.wrappers.TransformObservation(env, spoil, env.observation_space)

    model = explore_grid(sokoban(size=7, num_boxes=2), 3000)
    assert evaluate(GridPlanner(model), sokoban(), 5).success == 1


class Counted(gym.vector.VectorWrapper):
    steps = 0

    def step(self, actions):
        self.steps += self.num_envs
        return super().step(actions)


def test_exploring_keeps_to_its_steps_and_repeats_itself():
    options = {"size": 7, "num_boxes": 2, "autoreset_mode": "SameStep"}
    envs = [Counted(gym.make_vec("UCF/Sokoban-v0", 4, **options)) for _ in range(2)]
    first, second = (explore_grid(each, 2400, seed=3) for each in envs)
    assert envs[0].steps == first.diagnosis.scores["env_steps"] <= 2400
    assert str(first) == str(second)


@pytest.mark.parametrize(
    ("envs", "steps", "message"),
    [
        ([], 1000, "at least one env"),
        ("UCF/Sokoban-v0", 1000, "gym.make"),
        ([games.Game(), games.Lumberjack()], 1000, "same actions and channels"),
        (games.Game(), 10, "steps"),
    ],
)
def test_bad_input_to_exploring_is_named(envs, steps, message):
    with pytest.raises(ValueError, match=message):
        explore_grid(envs, steps)
