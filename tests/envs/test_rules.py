import gymnasium as gym
import numpy as np
import pytest

from ucf_envs import HELD_OUT_LEVEL
from ucf_envs.worlds import maze_generation as generation

MAZE, QUADRUPLE = "UCF/RandomMaze-v0", "UCF/QuadrupleMaze-v0"
CATCHER, GRIDWORLD = "UCF/Catcher-v0", "UCF/CyclicGridworld-v0"


def images(env):
    return {frame.tobytes() for frame in env.unwrapped.draw(env.unwrapped.all_states())}


def first_episodes(envs, policy):
    returns, running = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    terminations, lengths = ~running, np.zeros(envs.num_envs, int)
    while running.any():
        _, rewards, terminated, truncated, _ = envs.step(policy())
        returns, lengths = returns + rewards * running, lengths + running
        terminations = terminations | (terminated & running)
        running = running & ~(terminated | truncated)
    return returns, terminations, lengths


def test_about_68_percent_of_uniform_placements_are_solvable():
    seeds = np.random.default_rng(0).integers(2**63, size=100_000).astype(np.uint64)
    walls = generation.scatter(seeds, 8, 10, np.zeros(len(seeds), bool))
    solvable = generation.distances(walls, np.array([1, 6]))[:, 5, 1] != generation.UNREACHABLE
    assert solvable.mean() == pytest.approx(0.684, abs=0.005)


@pytest.mark.parametrize("start_level", [0, HELD_OUT_LEVEL])
def test_mazes_match_the_check_values(start_level):
    envs = gym.make_vec(MAZE, 20_000, start_level=start_level)
    _, info = envs.reset(seed=0)
    assert (info["uncontrollable"].sum(axis=(1, 2)) == 28 + 10).all()
    assert (info["controllable"] == [5, 1]).all()
    states, promised = envs.get_state(), envs.optimal_return()
    assert promised.mean() == pytest.approx(0.173, abs=0.003)

    returns, found, lengths = first_episodes(envs, envs.optimal_action)
    assert found.all()
    assert np.allclose(returns, promised)
    assert lengths.mean() == pytest.approx(9.27, abs=0.03)

    envs.reset(options={"state": states})
    rng = np.random.default_rng(0)
    returns, found, lengths = first_episodes(envs, lambda: rng.integers(4, size=envs.num_envs))
    assert returns.mean() == pytest.approx(-4.82, abs=0.02)
    assert found.mean() == pytest.approx(0.07, abs=0.008)
    assert lengths.max() == 50


def test_held_out_levels_share_no_maze_with_the_others():
    # Among 46,376 patterns, two independent sets of this size would share hundreds.
    def patterns(start):
        return {w.tobytes() for w in generation.generate_walls(start + np.arange(4000), 8, 4)}

    assert not patterns(0) & patterns(HELD_OUT_LEVEL)
    assert len(patterns(0) & patterns(10_000)) > 100


def test_levels_are_limited_reported_and_selectable():
    envs = gym.make_vec(MAZE, 200, num_levels=5, start_level=40)
    frames, info = envs.reset(seed=0)
    assert set(info["level"]) == {40, 41, 42, 43, 44}
    frame, chosen = gym.make(MAZE).reset(options={"level": info["level"][0]})
    assert chosen["level"] == info["level"][0]
    assert np.array_equal(frame, frames[0])


@pytest.mark.parametrize(
    ("size", "walls"), [(5, 0), (5, 5), (8, 26), (8, 21), (32, 842), (32, 250)]
)
def test_every_possible_wall_count_gives_solvable_mazes(size, walls):
    envs = gym.make_vec(MAZE, 8, size=size, num_walls=walls, random_start=True)
    frames, info = envs.reset(seed=0)
    assert frames.shape == (8, 6 * size, 6 * size, 1)
    assert (info["uncontrollable"][:, 1:-1, 1:-1].sum(axis=(1, 2)) == walls).all()
    assert np.isfinite(envs.optimal_return()).all()
    assert (info["controllable"] != [1, size - 2]).any(axis=1).all()


@pytest.mark.parametrize("size", [5, 8, 9, 32])
def test_every_tile_of_a_frame_shows_its_cell(size):
    envs = gym.make_vec(MAZE, 16, size=size, random_start=True)
    envs.reset(seed=0)
    # Long enough for every env to have moved on to another maze.
    for actions in np.random.default_rng(0).integers(4, size=(60, 16)):
        frames = envs.step(actions)[0]
    states, each = envs.get_state(), np.arange(16)
    ink = states["walls"].astype(int) * 36 * 110
    ink[each, *states["key"].T] = 13 * 200
    ink[each, *states["agent"].T] = 24 * 255
    assert np.array_equal(frames.reshape(16, size, 6, size, 6).sum(axis=(2, 4)), ink)
    assert np.array_equal(frames, envs.draw(states))


def test_moves_rewards_and_walls():
    env = gym.make(MAZE, layout="#####\n#.#K#\n#A..#\n#...#\n#####")
    env.reset()
    steps = [env.step(action) for action in (2, 0, 3, 1, 3, 3, 0)]
    cells = [tuple(step[4]["controllable"]) for step in steps]
    assert cells == [(2, 1), (1, 1), (1, 1), (2, 1), (2, 2), (2, 3), (1, 3)]
    assert [step[1:3] for step in steps] == [(-0.1, False)] * 6 + [(1.0, True)]


@pytest.mark.parametrize("env_id", [MAZE, QUADRUPLE])
def test_distractors_move_on_the_floor_whatever_the_agent_does(env_id):
    tracks = []
    for action in (1, 2):
        env = gym.make(env_id, distractors=3)
        env.reset(seed=4)
        tracks.append(np.array([env.step(action)[4]["distractors"] for _ in range(40)]))
    core = env.unwrapped
    walls = core.world.walls(np.array([core.get_state()]))[0]
    assert np.array_equal(*tracks)
    assert np.abs(np.diff(tracks[0], axis=0)).sum(axis=2).max() == 1
    assert not walls[tracks[0][..., 0], tracks[0][..., 1]].any()
    assert "distractors" not in gym.make(env_id).reset()[1]


def test_the_quadruple_maze_has_119_observations():
    assert len(images(gym.make(QUADRUPLE))) == 119
    assert [len(images(gym.make(QUADRUPLE, layout=n))) for n in range(4)] == [36, 26, 31, 26]
    assert gym.make(QUADRUPLE).reset(options={"layout": 2})[1]["uncontrollable"] == [2]


def test_the_optimal_catcher_catches_from_every_start():
    envs = gym.make_vec(CATCHER, 15 * 8)
    states = envs.all_states()
    envs.reset(options={"state": states[states["ball"][:, 0] == 0]})
    returns, _, lengths = first_episodes(envs, envs.optimal_action)
    assert (returns == 1).all()
    assert (lengths == 14).all()
    assert len(images(gym.make(CATCHER))) == len(states) == 1800


def test_catchers_sprites_and_step_follow_its_options():
    def look(**options):
        env = gym.make(CATCHER, **options)
        frame, _ = env.reset(options={"state": {"paddle": 7, "ball": (3, 4)}})
        return (frame == 255).sum(), (frame == 170).sum(), env.step(1)[4]["controllable"][0]

    assert look() == (27, 9, 8)
    assert look(paddle_width=7, paddle_height=2, ball_size=5, paddle_step=2) == (14, 21, 9)


@pytest.mark.parametrize("step", [2, 3, 5])
def test_the_optimal_catcher_gets_what_it_promises_with_a_longer_step(step):
    envs = gym.make_vec(CATCHER, 15 * 8, paddle_step=step)
    states = envs.all_states()
    envs.reset(options={"state": states[states["ball"][:, 0] == 0]})
    promised = envs.optimal_return()
    returns, _, _ = first_episodes(envs, envs.optimal_action)
    assert (returns == promised).all()
    assert returns.mean() > 0.5


@pytest.mark.parametrize(("paddle", "reward"), [(1, -1), (2, 1), (3, 1), (4, 1), (5, -1)])
def test_a_ball_within_one_column_is_caught(paddle, reward):
    env = gym.make(CATCHER)
    env.reset(options={"state": {"paddle": paddle, "ball": (13, 4)}})
    assert env.step(1)[1:3] == (reward, True)


@pytest.mark.parametrize("options", [{}, {"size": 7}, {"size": 36}, {"permutation_seed": 1}])
@pytest.mark.parametrize("action", range(4))
def test_n_equal_moves_visit_n_positions_and_return(options, action):
    env, size = gym.make(GRIDWORLD, **options), options.get("size", 10)
    start, _ = env.reset(seed=0)
    frames = [env.step(action)[0].tobytes() for _ in range(size)]
    assert len(set(frames)) == size
    assert frames[-1] == start.tobytes()


def test_permuted_gridworlds_show_the_same_images_under_other_physics():
    plain, permuted = gym.make(GRIDWORLD), gym.make(GRIDWORLD, permutation_seed=0)
    assert images(plain) == images(permuted)
    assert len({np.frombuffer(image, np.uint8).sum() for image in images(plain)}) == 1
    rows = []
    for env in (plain, permuted):
        env.reset(options={"state": {"agent": (0, 0)}})
        rows.append([env.step(1)[4]["controllable"][0] for _ in range(9)])
    assert rows[0] == list(range(1, 10)) != rows[1]


def test_the_gridworld_goal_is_reached_by_shortest_paths():
    envs = gym.make_vec(GRIDWORLD, 99, goal=(0, 0), permutation_seed=2)
    envs.reset(options={"state": envs.all_states()[1:]})
    returns, _, lengths = first_episodes(envs, envs.optimal_action)
    assert (returns == 1).all()
    assert lengths.sum() == 2 * 10 * (2 * (1 + 2 + 3 + 4) + 5)


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (MAZE, {"num_walls": 27}, "0 to 26 to leave a path"),
        (MAZE, {"size": 129}, "5 to 128"),
        (MAZE, {"size": 8.0}, "integer"),
        (MAZE, {"distractors": -1}, "0 to 16"),
        (MAZE, {"random_start": "no"}, "True or False"),
        (MAZE, {"num_wals": 3}, "Did you mean 'num_walls'"),
        (QUADRUPLE, {"layout": 4}, "0 to 3"),
        (GRIDWORLD, {"goal": (10, 0)}, "0 to 9"),
        (GRIDWORLD, {"goal": 3}, "pair"),
        (CATCHER, {"size": 3}, "Unknown option"),
        (CATCHER, {"ball_size": 4}, "must be odd"),
        (CATCHER, {"paddle_step": 0}, "1 to 14"),
    ],
)
def test_impossible_options_are_refused_at_once(env_id, options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(env_id, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levle": 3}, "Did you mean 'level'"),
        ({"level": -1}, "level must be"),
        ({"state": {"agent": (-1, 2)}}, "1 to 6"),
        ({"state": {"agent": (1.5, 2)}}, "integers"),
        ({"state": {"walls": np.zeros((8, 8), int)}}, "border"),
        ({"state": {"walls": np.full((8, 8), 257)}}, "walls must be"),
        ({"state": {"walls": np.ones((8, 8), int)}}, "in a wall"),
        ({"state": (1, 2)}, "not a state"),
    ],
)
def test_a_refused_reset_leaves_the_env_as_it_was(options, message):
    env = gym.make(MAZE)
    env.reset(seed=0)
    before = env.unwrapped.get_state()
    with pytest.raises(ValueError, match=message):
        env.reset(options=options)
    assert env.unwrapped.get_state() == before


def test_a_world_without_reward_has_no_optimal_action():
    with pytest.raises(ValueError, match="no reward"):
        gym.make(QUADRUPLE).unwrapped.optimal_action()
