"""Clips for backgrounds: generated ones, or a user's files, split for training and testing."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
from PIL import Image, ImageOps, ImageSequence

Clip = Callable[[int], np.ndarray]
"""From any time step to a frame, (height, width, channels)."""
Shape = tuple[int, int, int]
Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

SPLITS = ("train", "test")
GENERATED_CLIPS = 100
MAX_CLIPS = 1000
MAX_FRAMES = 300

_VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".m4v")
_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".gif", ".tif", ".tiff")
_TEST_ONE_IN = 4
_KEPT_IN_MEMORY = 128
_ROOM_TO_CROP = 1.25


class GeneratedClips:
    """Two layers of fractal noise that drift apart. The front one is cut into sharp shapes."""

    def __init__(self, split: str, shape: Shape) -> None:
        self._first = SPLITS.index(split) * GENERATED_CLIPS
        self._shape = shape

    def __len__(self) -> int:
        return GENERATED_CLIPS

    def play(self, number: int, rng: np.random.Generator) -> Clip:
        back, front, is_front, speeds = _layers(self._first + number, self._shape)
        height, width, _ = self._shape
        start = int(rng.integers(2**20))

        def frame(time: int) -> np.ndarray:
            corners = ((start + time) * speeds).astype(int) % (2 * height, 2 * width)
            behind, before = (np.s_[y : y + height, x : x + width] for y, x in corners)
            return np.where(is_front[before], front[before], back[behind])

        return frame


class StoredClips:
    """A clip is a video, an image, or a folder of images. It plays forwards and back, cropped."""

    def __init__(self, paths: Paths, split: str, shape: Shape) -> None:
        self._shape = shape
        self._files, self._part = _files_of_split(paths, split)
        for each in self._files:
            _require_readable(each)

    def __len__(self) -> int:
        return len(self._files)

    def play(self, number: int, rng: np.random.Generator) -> Clip:
        frames = _frames_of(self._files[number], self._shape)
        first, last = (round(share * len(frames)) for share in self._part)
        height, width, _ = self._shape
        top = rng.integers(frames.shape[1] - height + 1)
        left = rng.integers(frames.shape[2] - width + 1)
        there = frames[first:last, top : top + height, left : left + width]
        loop = [*range(len(there)), *range(len(there) - 2, 0, -1)]
        start = int(rng.integers(len(loop)))
        return lambda time: there[loop[(start + time) % len(loop)]]


@functools.lru_cache(_KEPT_IN_MEMORY)
def _layers(number: int, shape: Shape) -> tuple[np.ndarray, ...]:
    """Each layer wraps round after two frames' size, and is laid out for one more."""
    height, width, channels = shape
    rng = np.random.default_rng(number)
    frequencies = np.hypot(np.fft.fftfreq(2 * height)[:, None], np.fft.rfftfreq(2 * width))

    def noise(count: int, smoothness: float) -> np.ndarray:
        spectrum = np.fft.rfft2(rng.standard_normal((count, 2 * height, 2 * width)))
        fields = np.fft.irfft2(spectrum / (frequencies + 1 / max(height, width)) ** smoothness)
        fields = (fields - fields.mean(axis=(1, 2), keepdims=True)) / fields.std()
        return np.pad(np.moveaxis(fields, 0, 2), ((0, height), (0, width), (0, 0)), "wrap")

    def texture() -> np.ndarray:
        brightness = rng.uniform(0.3, 1) * noise(1, rng.uniform(1.5, 2.5))
        tint = 0.4 * noise(channels, 2.5) + rng.normal(0, 0.7, channels)
        return (127.5 * (1 + np.tanh(0.7 * (brightness + tint)))).astype(np.uint8)

    is_front = noise(1, 3) > rng.uniform(0.3, 1)
    speeds = rng.uniform(0.01, 0.03, (2, 2)) * rng.choice([-1, 1], (2, 2)) * (height, width)
    return texture(), texture(), is_front, speeds


def _files_of_split(paths: Paths, split: str) -> tuple[list[Path], tuple[float, float]]:
    """The clips, and the share of each one's length at which this split starts and ends."""
    given = [paths] if isinstance(paths, str | PathLike) else list(paths)
    places = [Path(each).expanduser().resolve() for each in given]
    for place in places:
        if not place.exists():
            raise ValueError(f"There is no {place}. Give clips a video, an image or a folder.")
    if len(places) == 1 and places[0].is_dir():
        named = {each.name.lower(): each for each in places[0].iterdir() if each.is_dir()}
        if set(SPLITS) <= set(named):
            return _clips_in(named[split]), (0, 1)
        places = _clips_in(places[0])
    if len(places) > 1:
        for_testing = places[::-_TEST_ONE_IN]
        return [each for each in places if (each in for_testing) == (split == "test")], (0, 1)
    if not places or len(list(itertools.islice(_pictures(places[0]), _TEST_ONE_IN))) < _TEST_ONE_IN:
        raise ValueError(
            "Training and testing need backgrounds of their own. Give clips a video, or at least "
            "two images."
        )
    cut = 1 - 1 / _TEST_ONE_IN
    return places, (0, cut) if split == "train" else (cut, 1)


def _clips_in(folder: Path) -> list[Path]:
    clips = _listed(folder, _VIDEOS + _IMAGES)
    clips += [each for each in sorted(folder.glob("*/")) if _listed(each, _IMAGES)]
    if not 1 <= len(clips) <= MAX_CLIPS:
        raise ValueError(
            f"{folder} holds {len(clips):,} clips, and must hold 1 to {MAX_CLIPS:,}. A clip is a "
            f"video ({' '.join(_VIDEOS)}), an image, or a folder of images."
        )
    return clips


def _listed(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Shorter names come first, so that frame 10 follows frame 9. Hidden files are left out."""
    files = (each for each in folder.glob("[!.]*") if each.suffix.lower() in suffixes)
    return sorted(files, key=lambda each: (len(each.name), each.name))


@functools.lru_cache(MAX_CLIPS)
def _require_readable(path: Path) -> None:
    if next(_pictures(path), None) is None:
        raise ValueError(f"{path} holds no picture. Take it out of the clips.")


@functools.lru_cache(_KEPT_IN_MEMORY)
def _frames_of(path: Path, shape: Shape) -> np.ndarray:
    height, width, channels = shape
    size = (round(_ROOM_TO_CROP * width), round(_ROOM_TO_CROP * height))
    frames = [
        np.asarray(ImageOps.fit(each.convert("RGB" if channels == 3 else "L"), size))
        for each in itertools.islice(_pictures(path), MAX_FRAMES)
    ]
    return np.reshape(frames, (len(frames), *size[::-1], channels))


def _pictures(path: Path) -> Iterator[Image.Image]:
    try:
        if path.suffix.lower() in _VIDEOS:
            yield from map(Image.fromarray, imageio.imiter(path, plugin="FFMPEG"))
            return
        for file in _listed(path, _IMAGES) if path.is_dir() else [path]:
            with Image.open(file) as image:
                yield from map(ImageOps.exif_transpose, ImageSequence.Iterator(image))
    except ImportError:
        raise ValueError(f"To read {path}, install ucf-gym with its video extra.") from None
    except (OSError, RuntimeError, Image.DecompressionBombError):
        raise ValueError(
            f"{path} is damaged, or is no video or image. Take it out of the clips."
        ) from None
