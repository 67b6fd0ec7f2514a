import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ucf_envs.worlds.maze_layout import read_layout

MAZE = "UCF/RandomMaze-v0"
CLEAN = "######\n#..#K#\n#.##.#\n#A...#\n#....#\n######\n"


def parted(mark):
    return "\n".join(mark.join(line) for line in CLEAN.splitlines())


AS_TYPED = [
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    "\ufeff" + CLEAN,
    CLEAN.lower(),
    f"\n \n{CLEAN}\n\n",
    CLEAN.replace("\n", " \t\n"),
    "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    CLEAN.strip(),
    *(parted(mark) for mark in (" ", "  ", "\t", ",", ";", ", ")),
    parted(",").replace(".", ""),
    "".join(f'"{line}"\n' for line in parted('";"').splitlines()),
    "My maze,,,,,\n,,,,,\n" + parted(","),
    CLEAN.replace("A", "S").replace("K", "G"),
    CLEAN.replace("A", "s").replace("K", "e"),
    *(f"{title}\n{CLEAN}" for title in ("# My maze", "Maze 10\n\n// by me", "Sage", "#" * 9)),
]


@pytest.mark.parametrize("text", AS_TYPED)
@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-16"])
def test_a_layout_as_people_save_it_reads_like_a_clean_one(text, encoding, tmp_path):
    source = text
    if encoding:
        source = str(tmp_path / "maze.txt")
        (tmp_path / "maze.txt").write_bytes(text.encode(encoding))
    frame, info = gym.make(MAZE, size=6).reset(options={"layout": source})
    assert np.array_equal(frame, gym.make(MAZE, layout=CLEAN).reset()[0])
    assert info["controllable"].tolist() == [3, 1]
    assert info["uncontrollable"][2].tolist() == [1, 0, 1, 1, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("#.##.#", "#.##."), "Ragged row at line 3, column 6"),
        ("\n" + CLEAN.replace("#A...#", "  #A.x.#"), "'x' at line 5, column 6"),
        (CLEAN.replace("A", "."), "no agent"),
        (CLEAN.replace("K", "."), "no key"),
        (CLEAN.replace("#....#", "#..A.#"), "second agent at line 5, column 4"),
        (CLEAN.replace("#....#", "#....."), "open at line 5, column 6"),
        (CLEAN.replace("#.##.#", "#.####"), "cannot reach the key at line 2, column 5"),
        ("#" * 600 + "\n#AK" + "#" * 597 + "\n" + "#" * 600, "limit is 514 a side"),
        ("#####\n#.#K#\n#A..#\n#...#\n#####", "size=5"),
        (CLEAN.translate(str.maketrans("#.", "10")), "0 and 1, and either.*#A..K#"),
        (CLEAN.replace(".", " "), "blank at line 2, column 2 could be"),
        (CLEAN.replace("######", "###.##", 1), "open at line 1, column 4"),
        (parted(",").replace("A,.", "A,x"), "'x' at line 4, column 5"),
        (" \n", "empty"),
        ("#" * 3_000_000, "over the limit"),
        ("missing.txt", "Cannot read"),
        (3, "text or a file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_layout_says_what_and_where(text, message):
    with pytest.raises(ValueError, match=message):
        gym.make(MAZE, size=6).reset(options={"layout": text})


@given(st.lists(st.tuples(st.integers(0, 42), st.text("#.AKk,; \n\r\t\0ßx\ufeff", max_size=2))))
def test_any_edit_gives_a_playable_maze_or_our_own_error(edits):
    text = CLEAN
    for place, replacement in edits:
        text = text[:place] + replacement + text[place + 1 :]
    try:
        layout = read_layout(text)
    except ValueError as error:
        assert type(error) is ValueError
        assert str(error).endswith(".")
    else:
        assert layout.walls[layout.agent] == layout.walls[layout.key] == 0


MAP = "type octile\nheight 3\nwidth 6\nmap\n.@..T.\n@G.SW.\n..O..@\n"


@pytest.mark.parametrize(
    "text", [MAP, MAP.replace("\n", "\r\n"), MAP.upper(), MAP.lower(), f"\ufeffMine\n\n{MAP}\n"]
)
def test_an_oblong_moving_ai_map_gets_a_border_and_is_played_in_its_largest_region(text, tmp_path):
    (tmp_path / "arena.map").write_bytes(text.encode())
    env = gym.make("UCF/LargeMaze-v0", layout=tmp_path / "arena.map")
    walls = env.reset(seed=0)[1]["uncontrollable"]
    assert walls[1:4, 1:7].tolist() == [[0, 1, 0, 0, 1, 0], [1, 0, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1]]
    assert walls.sum() == 8 * 8 - 12
    state = env.unwrapped.get_state()
    assert (state["agent"].tolist(), state["key"].tolist()) == ([1, 3], [3, 5])


def test_the_largest_map_has_room_for_a_path_of_any_length():
    rows = ["." * 512, "@" * 511 + ".", "." * 512, "." + "@" * 511] * 128
    text = "\n".join(["type octile", "height 512", "width 512", "map", *rows])
    env = gym.make("UCF/LargeMaze-v0", layout=text).unwrapped
    env.reset(seed=0)
    assert env.optimal_return() == pytest.approx(1 - 0.1 * (256 * 513 - 2))
    again = gym.make("UCF/LargeMaze-v0", **env.options, random_start=True, random_key=True)
    again.reset(seed=0)
    assert np.isfinite(again.unwrapped.optimal_return())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAP.replace("height 3", "height 4"), "3 rows, but its height is 4"),
        (MAP.replace("@G.SW.", "@G.SW"), "Line 6 has 5 cells"),
        (MAP.replace("SW", "SX"), "'X' at line 6, column 5"),
        (MAP.replace("width 6", "width 513"), "1 to 512"),
    ],
)
def test_a_faulty_map_says_what_and_where(text, message):
    with pytest.raises(ValueError, match=message):
        gym.make(MAZE, layout=text)
