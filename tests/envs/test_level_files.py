import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ucf_envs  # noqa: F401

SOKOBAN = "UCF/Sokoban-v0"
FIRST = "######\n#@$. #\n#  * #\n######\n"
SECOND = "####\n#+ ###\n# $  #\n#    #\n######\n"
CLEAN = f"{FIRST}\n{SECOND}"
TOO_WIDE = "#" * 70 + "\n#@$.".ljust(70) + "#\n" + "#" * 70 + "\n"
WALLED_OFF = "########\n#@$.#$.#\n########\n"
SOLVED = "#####\n#@ *#\n#####\n"


def frames(levels):
    env = gym.make(SOKOBAN, levels=levels)
    count = len(env.unwrapped.world.levels)
    return np.stack([env.reset(options={"level": level})[0] for level in range(count)])


def as_xml(*levels, root="<SokobanLevels>"):
    rows = ("".join(f"<L>{row}</L>\n" for row in level.splitlines()) for level in levels)
    inner = "".join(f'<Level Id="Gr\xfcn">\n{each}</Level>' for each in rows)
    head = '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
    return f"{head}{root}<LevelCollection>{inner}</LevelCollection></SokobanLevels>"


def test_frames_have_the_size_of_the_largest_level():
    assert frames(CLEAN).shape == (2, 5 * 8, 6 * 8, 3)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"Set #1\n\n; 1\n{FIRST}Title: A\n\nLevel 2\n'Hard!'\n{SECOND}By: X", "utf-8"),
        (f"; 0\n{FIRST}; 1\n{SECOND}", "utf-8-sig"),
        (f"#1\n{FIRST}## 2 ##\n{SECOND}", "utf-8"),
        (CLEAN.replace(" ", "-"), "utf-16"),
        (CLEAN, "utf-16-be"),
        (f"{FIRST}Title: Gr\xfcne Halle \xa9\n{SECOND}", "latin-1"),
        (CLEAN.replace(" ", "_").replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "  \n\n"), "utf-8"),
        ("".join(f"    {line}\n" for line in CLEAN.splitlines()), "utf-8"),
        ("".join(f"\t{line}\n" for line in CLEAN.splitlines()), "utf-8"),
        (f"########\n# Levels #\n########\nOne\n{CLEAN}", "utf-8"),
        (f"{FIRST}--------\n{SECOND}", "utf-8"),
        (f"{FIRST}Comment:\nThe trap:\n###\n#$ \nComment-End:\n{SECOND}", "utf-8"),
        (CLEAN.translate(str.maketrans("@+$*", "pPbB")), "utf-8"),
        (f"6#\n#@$. #\n#2 * #\n6#\n\n{SECOND}", "utf-8"),
        (f"{FIRST}*****\n{SECOND} * *\n", "utf-8"),
        (f"6#|#@$.-#|#2-*-#|6#\n\n{SECOND}", "utf-8"),
        (f"{FIRST}\n2(2#)|#+-3#|\n#-$2-#|#4-#\n2(3(#))\n", "utf-8"),
        (as_xml(FIRST, SECOND), "latin-1"),
        (as_xml(FIRST, SECOND, root='<SokobanLevels xmlns="urn:levels">'), "utf-16"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, encoding, tmp_path):
    (path := tmp_path / "levels.xsb").write_bytes(text.encode(encoding))
    assert np.array_equal(frames(path), frames(CLEAN))


def test_a_row_of_floor_joins_an_ornament_to_its_level():
    assert frames(f"{FIRST}-\n#*#\n\n{SECOND}").shape == (2, 6 * 8, 6 * 8, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIRST.replace("@", " "), "line 1 has 0 players"),
        (FIRST.replace("@", " ") + "\n" + SECOND, "line 1 has 0 players"),
        (FIRST + FIRST, "has 2 players"),
        (FIRST.replace(".", " "), "2 boxes and 1 targets"),
        (FIRST.replace("* #", "*  ") + "\n" + SECOND, "line 1 has a gap in its outer wall"),
        (FIRST.replace("$", "x"), "Line 2 has the mark 'x'"),
        (FIRST.replace("  *", "\t*"), "gap.*A tab counts as"),
        ("Just words\nand more\n", "no level"),
        (TOO_WIDE, "over 64 cells"),
        (WALLED_OFF, "walled off"),
        (SOLVED, "starts with every box on a target"),
        (as_xml(FIRST)[:-9], "XML is damaged"),
        (as_xml(FIRST, SECOND.replace("$", "x")), "Level 2 has the mark 'x'"),
        (as_xml(FIRST, root='<!DOCTYPE a [<!ENTITY b "#">]><SokobanLevels>'), "entities"),
        ("999(999(999#))\n", "counts come to over"),
        ("999999#\n" * 9, "over 2,097,152 cells"),
        ("missing.xsb", "Cannot read"),
    ],
)
def test_a_bad_file_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        gym.make(SOKOBAN, levels=text)


@pytest.mark.parametrize("odd", [TOO_WIDE, WALLED_OFF, SOLVED])
def test_a_level_that_cannot_be_played_is_left_out_and_keeps_its_number(odd):
    with pytest.warns(UserWarning, match="left out: level 2"):
        envs = gym.make_vec(SOKOBAN, 200, levels=f"{FIRST}\n{odd}\n{SECOND}")
    assert np.bincount(envs.reset(seed=0)[1]["level"]) == pytest.approx([100, 0, 100], abs=25)
    with pytest.warns(UserWarning, match="left out: level 2"):
        stored = gym.make(SOKOBAN, **envs.options)
    assert np.array_equal(stored.reset(options={"level": 2})[0], frames(CLEAN)[1])
    with pytest.raises(ValueError, match="cannot be played"):
        stored.reset(options={"level": 1})


@given(st.text("#@$.* -\n|()29\tx;", max_size=80))
def test_any_text_is_read_or_refused_in_words(text):
    try:
        world = gym.make(SOKOBAN, levels=f"{text}\n").unwrapped.world
    except ValueError as error:
        assert str(error).startswith("levels: ")
    else:
        world.check(world.start(np.arange(4, dtype=np.uint64)))


@pytest.mark.parametrize("text", ["5#|#3-#|#@$.#|5#", "5#\n#3 #\n#@$.#\n5#"])
def test_run_length_text_reads_like_the_drawing(text):
    def first_frame(levels):
        return gym.make("UCF/Sokoban-v0", levels=levels).reset(seed=0)[0]

    assert np.array_equal(first_frame(text), first_frame("#####\n#   #\n#@$.#\n#####"))
