import gymnasium as gym
import numpy as np
import pytest

import ucf_envs  # noqa: F401

SOKOBAN = "UCF/Sokoban-v0"
FIRST = "######\n#@$. #\n#  * #\n######\n"


def test_the_rewards_are_boxobans():
    env = gym.make(SOKOBAN, levels="########\n#@$. $.#\n#      #\n########\n")
    env.reset(seed=0)
    steps = [env.step(action)[1:3] for action in (0, 3, 3, 3)]
    assert [reward for reward, _ in steps] == pytest.approx([-0.1, 0.9, -1.1, -0.1])
    assert env.unwrapped.get_state()["agent"].tolist() == [1, 3]  # two boxes do not move
    env = gym.make(SOKOBAN, levels=FIRST)
    env.reset(seed=0)
    assert env.step(3)[1:3] == (pytest.approx(10.9), True)


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({}, 120),
        ({"levels": "#" * 42 + "\n#@$" + " " * 37 + ".#\n" + "#" * 42}, 400),
        ({"levels": FIRST, "max_episode_steps": 500}, 500),
    ],
)
def test_the_step_limit_follows_a_files_levels(options, limit):
    env, envs = gym.make(SOKOBAN, **options), gym.make_vec(SOKOBAN, 1, **options)
    env.reset(seed=0)
    envs.reset(seed=0)
    expected = [False] * (limit - 1) + [True]
    assert [env.step(0)[3] for _ in range(limit)] == expected
    assert [envs.step(np.array([0]))[3][0] for _ in range(limit)] == expected


def fewest_steps(world, state):
    states, seen = np.array([state]), set()
    for steps in range(1, 121):
        states = states.repeat(4)
        _, solved = world.step(states, np.arange(len(states)), np.arange(len(states)) % 4)
        if solved.any():
            return steps
        new = {each.tobytes(): row for row, each in enumerate(states)}
        states = states[[row for key, row in new.items() if key not in seen]]
        seen |= set(new)
    return None


@pytest.mark.parametrize(("size", "boxes"), [(6, 3), (8, 2)])
def test_every_generated_level_can_be_solved_in_time(size, boxes):
    world = gym.make(SOKOBAN, size=size, num_boxes=boxes).unwrapped.world
    states = world.start(np.arange(25, dtype=np.uint64))
    assert len({each["walls"].tobytes() + each["boxes"].tobytes() for each in states}) == 25
    assert all(fewest_steps(world, state) > 1 for state in states)
