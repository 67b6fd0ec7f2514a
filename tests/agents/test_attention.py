import gymnasium as gym
import numpy as np
import pytest

from ucf_agents import analysis


def test_the_tint_lies_on_the_agent(maze_representation):
    env = gym.make("UCF/RandomMaze-v0", random_start=True)
    for seed in range(3):
        frame, info = env.reset(seed=seed)
        figure = analysis.plot_attention(maze_representation, frame)
        image = np.asarray(figure.axes[0].images[0].get_array()).astype(int)
        pink = image[..., 0] - image[..., 1]
        pinkest = np.unravel_index(pink.argmax(), pink.shape)
        assert [each // 6 for each in pinkest] == list(info["controllable"])


def test_too_many_frames_are_refused(maze_representation, maze_data):
    with pytest.raises(ValueError, match="1 to 24 observations, not 25"):
        analysis.plot_attention(maze_representation, maze_data.frames[:25])
