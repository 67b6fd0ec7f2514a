"""An exogenous video behind any env, by chroma keying."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from ucf_envs.checks import unknown
from ucf_envs.clips import SPLITS, GeneratedClips, Paths, StoredClips
from ucf_envs.world import World

_HUES = ("red", "green", "blue")
_LEAST_COVERED = 0.05


class VideoBackground(
    gym.Wrapper[np.ndarray, Any, np.ndarray, Any], gym.utils.RecordConstructorArgs
):
    """A wrapper that shows a video wherever an env's frames have their background colour.

    Each episode gets a random clip, from a random moment on. The video depends on the seed, and on
    no action. `info["background"]` is the mean colour of each quarter of the video's frame, from 0
    to 1, and `info["clip"]` is the clip's number. A grey env gets a grey video.

    Args:
        env: A single env with uint8 frames, (height, width) or (height, width, 1 or 3).
        clips: A video, a list of files, or a folder of videos, images and folders of images. By
            default each split has 100 generated clips.
        split: "train" or "test". No frame is in both. Folders with these names are used as they
            are. Otherwise a quarter of the clips is for testing, or the end of a single video.
        colour: What is replaced: a grey level, an (r, g, b), or "red", "green" or "blue" for all
            pixels in which that channel is the brightest. By default it is black in our worlds,
            "blue" in DeepMind Control, and elsewhere the commonest colour of the first frame.
    """

    held_out_arguments: ClassVar[dict[str, Any]] = {"split": "test"}

    def __init__(
        self,
        env: gym.Env[Any, Any],
        clips: Paths | None = None,
        split: str = "train",
        colour: int | Sequence[int] | str | None = None,
    ) -> None:
        self._shape = _image_shape(env)
        if split.lower() not in SPLITS:
            raise ValueError(unknown("split", split, SPLITS))
        split = split.lower()
        self._clips: GeneratedClips | StoredClips = GeneratedClips(split, self._shape)
        if clips is not None:
            self._clips = StoredClips(clips, split, self._shape)
            clips = _absolute(clips)
        gym.utils.RecordConstructorArgs.__init__(self, clips=clips, split=split, colour=colour)
        gym.Wrapper.__init__(self, env)
        self._colour = _usual_colour(env) if colour is None else _checked(colour, self._shape[2])
        self._rng = np.random.default_rng()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode, and another clip."""
        frame, info = self.env.reset(seed=seed, options=options)
        if seed is not None:  # a generator of its own leaves the env's episodes as they were
            self._rng = np.random.default_rng([seed, *b"video"])
        if self._colour is None:
            self._colour = _commonest_colour(frame.reshape(self._shape))
        self._number = int(self._rng.integers(len(self._clips)))
        self._clip = self._clips.play(self._number, self._rng)
        self._time = 0
        return self._keyed(frame, info)

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        """Step the env, and the video by one frame."""
        frame, reward, terminated, truncated, info = self.env.step(action)
        self._time += 1
        frame, info = self._keyed(frame, info)
        return frame, reward, terminated, truncated, info

    def _keyed(self, frame: np.ndarray, info: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        image = frame.reshape(self._shape)
        video = self._clip(self._time)
        if isinstance(self._colour, str):
            others = np.delete(image, hue := _HUES.index(self._colour), axis=2)
            is_background = image[..., hue] > np.maximum(others[..., 0], others[..., 1])
        else:
            is_background = (image == self._colour).all(axis=2)
        keyed = np.where(is_background[..., None], video, image).reshape(frame.shape)
        return keyed, info | {"background": _quarter_means(video), "clip": self._number}


def _quarter_means(video: np.ndarray) -> np.ndarray:
    height, width, _ = video.shape
    rows = np.add.reduceat(video, [0, height // 2], axis=0, dtype=np.float32)
    return np.add.reduceat(rows, [0, width // 2], axis=1) / (255 * height * width / 4)


def _image_shape(env: Any) -> tuple[int, int, int]:
    if isinstance(env, gym.vector.VectorEnv):
        raise ValueError(
            "VideoBackground wraps a single env. For a batch, use gym.make_vec(..., "
            'vectorization_mode="sync", wrappers=[VideoBackground]).'
        )
    space = env.observation_space
    shape = (*(space.shape or ()), 1)[:3]
    if space.dtype != np.uint8 or len(space.shape) not in (2, 3) or shape[2] not in (1, 3):
        raise ValueError(
            f"VideoBackground needs uint8 frames with 1 or 3 channels last, not {space}. Put it "
            "above AddRenderObservation, and beneath any wrapper that stacks or scales frames."
        )
    return shape[0], shape[1], shape[2]


def _absolute(clips: Paths) -> str | list[str]:
    if isinstance(clips, str | os.PathLike):
        return os.path.abspath(os.path.expanduser(clips))  # noqa: PTH100, PTH111
    return [str(_absolute(each)) for each in clips]


def _usual_colour(env: gym.Env[Any, Any]) -> Any:
    if hasattr(env.unwrapped, "physics") and env.observation_space.shape[-1:] == (3,):  # type: ignore[index]
        return "blue"
    world = getattr(env.unwrapped, "world", None)
    return world.background if isinstance(world, World) else None


def _checked(colour: Any, channels: int) -> Any:
    if isinstance(colour, str) and colour.lower() in _HUES and channels == 3:
        return colour.lower()
    levels = np.asarray(colour)
    is_whole = levels.dtype.kind in "iu" and levels.shape in ((), (channels,))
    if not is_whole or levels.min() < 0 or levels.max() > 255:
        in_colour = ', an (r, g, b), "red", "green" or "blue"' * (channels == 3)
        raise ValueError(f"colour must be a level from 0 to 255{in_colour}, not {colour!r}.")
    return levels


def _commonest_colour(image: np.ndarray) -> np.ndarray:
    colours, counts = np.unique(image.reshape(-1, image.shape[2]), axis=0, return_counts=True)
    if counts.max() < _LEAST_COVERED * counts.sum():
        raise ValueError(
            "These frames have no plain background to replace. If it is a shade of one hue, pass "
            'colour="red", "green" or "blue".'
        )
    return np.asarray(colours[counts.argmax()])
