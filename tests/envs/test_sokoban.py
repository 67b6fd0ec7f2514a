import gymnasium as gym
import numpy as np
import pytest

import ucf_envs  # noqa: F401

SOKOBAN = "UCF/Sokoban-v0"
FIRST = "######\n#@$. #\n#  * #\n######\n"
SECOND = "####\n#+ ###\n# $  #\n#    #\n######\n"
CLEAN = f"{FIRST}\n{SECOND}"


def frames(levels):
    env = gym.make(SOKOBAN, levels=levels)
    count = len(env.unwrapped.world.levels)
    return np.stack([env.reset(options={"level": level})[0] for level in range(count)])


def test_the_rewards_are_boxobans():
    env = gym.make(SOKOBAN, levels="########\n#@$. $.#\n#      #\n########\n")
    env.reset(seed=0)
    steps = [env.step(action)[1:3] for action in (0, 3, 3, 3)]
    assert [reward for reward, _ in steps] == pytest.approx([-0.1, 0.9, -1.1, -0.1])
    assert env.unwrapped.get_state()["agent"].tolist() == [1, 3]  # two boxes do not move
    env = gym.make(SOKOBAN, levels=FIRST)
    env.reset(seed=0)
    assert env.step(3)[1:3] == (pytest.approx(10.9), True)


def test_an_episode_has_120_steps():
    env = gym.make(SOKOBAN, levels=FIRST)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(120)] == [False] * 119 + [True]


def test_frames_have_the_size_of_the_largest_level():
    assert frames(CLEAN).shape == (2, 5 * 8, 6 * 8, 3)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            f"Set #1\n\n; 1\n{FIRST}Title: A\n\nLevel 2\n'Hard!'\n{SECOND}By: X",
            "utf-8",
        ),
        (f"; 0\n{FIRST}; 1\n{SECOND}", "utf-8-sig"),
        (CLEAN.replace(" ", "-"), "utf-16"),
        (CLEAN.replace(" ", "_").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "  \n\n"), "utf-8"),
        ("".join(f"    {line}\n" for line in CLEAN.splitlines()), "utf-8"),
        (f"########\n# Levels #\n########\nOne\n{CLEAN}", "utf-8"),
        (CLEAN.translate(str.maketrans("@+$*", "pPbB")), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, encoding, tmp_path):
    (path := tmp_path / "levels.xsb").write_bytes(text.encode(encoding))
    assert np.array_equal(frames(path), frames(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIRST.replace("@", " "), "line 1 has 0 players"),
        (FIRST + FIRST, "has 2 players"),
        (FIRST.replace(".", " "), "2 boxes and 1 targets"),
        (FIRST.replace("* #", "*  "), "gap in its outer wall"),
        (FIRST.replace("$", "x"), "Line 2 has the mark 'x'"),
        (FIRST.replace("  *", "\t*"), r"Line 3 has the mark '\\t'"),
        ("Just words\nand more\n", "no level"),
        ("#" * 70 + "\n#@$.".ljust(70) + "#\n" + "#" * 70, "over 64 cells"),
        ("missing.xsb", "Cannot read"),
    ],
)
def test_a_bad_file_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        gym.make(SOKOBAN, levels=text)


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
