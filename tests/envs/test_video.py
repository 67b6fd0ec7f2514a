import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from ucf_envs import VideoBackground

MAZE = "UCF/RandomMaze-v0"


def played(env, actions, seed=0):
    results = [env.reset(seed=seed), *((each[0], each[4]) for each in map(env.step, actions))]
    return np.array([frame for frame, _ in results]), [info for _, info in results]


def shades(clips, split):
    env = VideoBackground(gym.make(MAZE), clips, split)
    return {
        round(255 * each["background"].mean())
        for seed in range(12)
        for each in played(env, [2] * 8, seed)[1]
    }


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("env_id", [MAZE, "UCF/Sokoban-v0"])
def test_only_the_background_changes(env_id):
    plain, _ = played(gym.make(env_id), [0, 3, 1])
    frames, _ = played(env := VideoBackground(gym.make(env_id)), [0, 3, 1])
    is_background = (plain == env.unwrapped.world.background).all(axis=3)
    assert np.array_equal(frames[~is_background], plain[~is_background])
    assert (frames != plain).any(axis=3)[is_background].mean() > 0.95
    check_env(env, skip_render_check=True)


def test_the_video_follows_the_seed_and_no_action():
    env = VideoBackground(gym.make(MAZE))
    first, other_actions, other_seed = (
        np.array([info["background"] for info in played(env, actions, seed)[1]])
        for actions, seed in (([0, 0], 0), ([3, 1], 0), ([0, 0], 1))
    )
    assert np.array_equal(first, other_actions)
    assert not np.array_equal(first, other_seed)
    assert not np.array_equal(first[0], first[1])


def test_no_frame_of_a_users_files_is_in_both_splits(tmp_path):
    greys = np.arange(10, 250, 20, dtype=np.uint8)[:, None, None, None] * np.ones((32, 48, 3), "B")
    (tmp_path / "photos").mkdir()
    for number, image in enumerate(greys):
        imageio.imwrite(tmp_path / "photos" / f"{number}.PNG", image)
    (tmp_path / "photos" / "notes.txt").write_text("no picture")
    imageio.imwrite(tmp_path / "one.gif", greys)
    imageio.imwrite(tmp_path / "one.mp4", greys, plugin="FFMPEG")
    for clips in ("photos", "one.gif", "one.mp4"):
        train, test = shades(tmp_path / clips, "train"), shades(tmp_path / clips, "test")
        assert len(train) > len(test) > 1
        assert not train & test


def test_generated_clips_differ_between_the_splits():
    train, test = (VideoBackground(gym.make(MAZE), split=each) for each in ("train", "Test"))
    assert np.abs(train.reset(seed=0)[0].astype(int) - test.reset(seed=0)[0]).mean() > 5


def test_mistakes_are_named_at_once(tmp_path):
    (tmp_path / "broken.mp4").write_text("no video")
    imageio.imwrite(tmp_path / "alone.png", np.zeros((8, 8), "B"))
    for arguments, message in (
        ({"clips": tmp_path / "nowhere"}, "There is no"),
        ({"clips": tmp_path / "broken.mp4"}, "damaged"),
        ({"clips": tmp_path / "alone.png"}, "at least two images"),
        ({"split": "validation"}, "Unknown split"),
        ({"colour": "blue"}, "level from 0 to 255"),
    ):
        with pytest.raises(ValueError, match=message):
            VideoBackground(gym.make(MAZE), **arguments)
    with pytest.raises(ValueError, match="AddRenderObservation"):
        VideoBackground(gym.make("Pendulum-v1"))
