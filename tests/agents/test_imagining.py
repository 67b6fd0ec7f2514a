"""Decoding a latent, planning to a goal in it, and playing in what a model imagines."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from ucf_agents import (
    DDQN,
    Latent,
    LatentPlanner,
    PlanningWarning,
    UnreachableWarning,
    analysis,
    collect,
    evaluate,
    imagined_env,
    load_agent,
    load_grid_model,
    load_representation,
)
from ucf_envs.game import Game

MAZE = "UCF/RandomMaze-v0"
RING = """
########
#A....K#
#.####.#
#.#..#.#
#.####.#
#......#
#......#
########
"""

pytestmark = pytest.mark.filterwarnings("ignore:.*not having a spec")


def frame_with_agent_at(*cell):
    env = gym.make(MAZE, layout=RING)
    return env.reset(seed=0, options={"state": {"agent": cell}})[0]


@pytest.fixture(scope="module")
def walks():
    return collect(gym.make_vec(MAZE, 250, random_start=True), 5000)


@pytest.fixture(scope="module")
def agent(walks):
    agent = load_agent("random-maze", "cpu")
    agent.representation.fit_decoder(walks, updates=1200)
    return agent


def is_like(decoded, frame):
    return np.abs(np.asarray(decoded, float) - frame).max() < 70


def test_the_decoder_leaves_the_encoder_and_is_stored(agent, walks, tmp_path):
    before, frames = load_representation("random-maze", "cpu"), walks.frames[:5]
    with pytest.raises(ValueError, match="fit_decoder"):
        before.decode(before.encode(frames))
    agent.save(tmp_path)
    after = load_representation(tmp_path, "cpu")
    assert torch.equal(torch.cat(before.encode(frames), 1), torch.cat(after.encode(frames), 1))
    assert is_like(after.decode(after.encode(frames)), frames)


def test_zc_alone_moves_the_agent_and_zu_alone_the_walls(agent, walks):
    representation = agent.representation
    other = gym.make(MAZE).reset(seed=0)[0]  # its agent is at (5, 1)
    mixed = Latent(
        representation.encode(other)[0], representation.encode(frame_with_agent_at(1, 1))[1]
    )
    assert is_like(representation.decode(mixed), frame_with_agent_at(5, 1))
    figure = analysis.plot_swaps(representation, [other, frame_with_agent_at(1, 1)])
    assert is_like(figure.axes[5].images[0].get_array(), frame_with_agent_at(5, 1)[..., 0])


def test_a_plan_to_a_goal_frame_needs_no_reward_and_keeps_from_avoided_frames():
    untaught = DDQN(load_representation("random-maze", "cpu"), gym.spaces.Discrete(4))
    planner, start, goal = LatentPlanner(untaught), *(frame_with_agent_at(5, c) for c in (2, 4))
    assert planner.plan(start, goal=goal).actions.tolist() == [3, 3]
    detour = planner.plan(start, goal=goal, avoid=[frame_with_agent_at(5, 3)])
    assert (detour.actions.tolist(), detour.length) == ([1, 3, 3, 0], 4)
    assert planner.act(np.stack([start, goal]), goal=np.stack([goal, start])).tolist() == [3, 2]
    with pytest.warns(UnreachableWarning):
        planner.act(start, goal=frame_with_agent_at(3, 3))


def test_the_way_to_a_goal_does_not_cross_the_key_and_can_be_drawn(agent):
    planner, start, goal = (
        LatentPlanner(agent),
        frame_with_agent_at(6, 5),
        frame_with_agent_at(5, 6),
    )
    figure = analysis.plot_imagined_plan(planner, start, goal=goal)
    assert len(figure.axes) == 3
    assert is_like(figure.axes[-1].images[0].get_array(), goal[..., 0])
    around = planner.plan(frame_with_agent_at(1, 5), goal=frame_with_agent_at(2, 6))
    assert around.length == 16


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": (1, 2)}, "goal takes frames of shape"),
        ({"goal": np.zeros((3, 48, 48, 1), np.uint8)}, "for all 1 observations"),
        ({"avoid": [np.zeros((48, 48, 1), np.uint8)]}, "Give a goal frame too"),
    ],
)
def test_a_bad_goal_is_named(agent, arguments, message):
    with pytest.raises(ValueError, match=message):
        LatentPlanner(agent).act(frame_with_agent_at(1, 1), **arguments)


def side_by_side(model, env, choose, seeds):
    """What the real env and the imagined one return at each step, from the same first frame."""
    for seed in seeds:
        data = collect(env, 1, seed)
        dream = imagined_env(model, data, max_episode_steps=50)
        dream.reset(seed=0)
        env.unwrapped.set_state(start_of(env, data))
        for _ in range(40):
            action = choose()
            real = env.unwrapped.step(action)
            yield real, dream.step(action)
            if real[2]:
                break


def start_of(env, data):
    states = env.unwrapped.all_states()
    return states[(env.unwrapped.draw(states) == data.frames[0]).all(axis=(1, 2, 3)).argmax()]


def test_an_agents_dream_follows_the_real_maze(agent):
    env, rng = gym.make(MAZE), np.random.default_rng(0)

    def mostly_to_the_key():
        return env.unwrapped.optimal_action() if rng.random() < 0.5 else rng.integers(4)

    steps = list(side_by_side(agent, env, mostly_to_the_key, range(6)))
    assert all(is_like(dreamt[0], real[0]) for real, dreamt in steps if not real[2])
    assert [dreamt[2] for _, dreamt in steps] == [real[2] for real, _ in steps]
    assert [dreamt[1] for _, dreamt in steps] == pytest.approx([r[1] for r, _ in steps], abs=0.1)
    assert sum(real[2] for real, _ in steps) >= 4


def test_a_grid_models_dream_is_the_real_game():
    env = gym.make("UCF/Sokoban-v0", levels="#######\n#     #\n#@ $ .#\n#     #\n#######\n")
    rng = np.random.default_rng(0)
    steps = list(side_by_side(load_grid_model("sokoban"), env, lambda: rng.integers(4), range(8)))
    assert all(np.array_equal(dreamt[0], real[0]) for real, dreamt in steps)
    assert [d[1:3] for _, d in steps] == [(pytest.approx(r[1]), r[2]) for r, _ in steps]


@pytest.mark.parametrize("kind", ["agent", "grid"])
def test_a_dream_is_an_env_that_can_be_played(kind, agent, walks):
    model = agent if kind == "agent" else load_grid_model("large-maze")
    dream = imagined_env(model, walks, render_mode="rgb_array")
    check_env(dream)
    game = Game(dream, seed=0)
    game.press(ord("w"))
    assert (game.steps, dream.render().shape) == (1, (384, 384, 3))
    for _ in range(30):
        game.press(ord("s"))
    assert (game.ending, game.steps) == ("out of time", walks.episode_lengths.max())


def test_an_agent_that_knows_no_rewards_cannot_dream(agent, walks):
    with pytest.raises(ValueError, match="Call learn first"):
        imagined_env(DDQN(agent.representation, gym.spaces.Discrete(4)), walks)
    with pytest.raises(ValueError, match="DDQN agent or a grid model"):
        imagined_env(agent.representation, walks)


def test_a_loaded_decoder_keeps_to_the_range_of_pixels(agent, walks, tmp_path):
    agent.save(tmp_path)
    loaded = load_representation(tmp_path, "cpu")
    latent = loaded.encode(walks.frames[:20])
    assert loaded.decode(latent).equal(agent.representation.decode(latent))


def test_an_agent_scores_in_its_dream_of_catcher_as_it_does_awake_or_is_warned():
    catcher, envs = load_agent("catcher", "cpu"), gym.make_vec("UCF/Catcher-v0", 8)
    catcher.representation.fit_decoder(collect(envs, 500), 50)
    with warnings.catch_warnings(action="error", category=PlanningWarning):
        assert evaluate(catcher, imagined_env(catcher, collect(envs, 10_000)), 30) == (1, 1)
    with pytest.warns(PlanningWarning, match="imagined env is not faithful"):
        imagined_env(catcher, collect(envs, 500))
