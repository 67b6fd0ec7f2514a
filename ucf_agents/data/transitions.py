"""A dataset of episodes in which each frame is stored once."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import gymnasium as gym
import numpy as np

from ucf_agents.core.pixels import as_numpy, require_scale
from ucf_agents.core.spaces import Channels, Spaces
from ucf_agents.data.env_config import EnvConfig, KnowsEnv, bare_env_config, stored_env_config
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike

_PER_STEP = ("actions", "rewards", "terminated", "truncated")
_ARRAYS = ("frames", "episode_lengths", *_PER_STEP)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Transitions(KnowsEnv):
    """Episodes laid end to end, as `collect` makes them. `len(data)` is the number of steps."""

    frames: np.ndarray
    """The observations, `(steps + episodes, *shape)`, since an episode of n steps has n + 1."""
    actions: np.ndarray
    """The action of each step, (steps,), or (steps, n) if actions are a Box."""
    rewards: np.ndarray
    """The reward of each step, (steps,)."""
    terminated: np.ndarray
    """Whether the episode terminated at each step, (steps,)."""
    truncated: np.ndarray
    """Whether the episode was truncated at each step, (steps,)."""
    episode_lengths: np.ndarray
    """The number of steps in each episode, (episodes,)."""
    spaces: Spaces
    """The shape of the observations, and the actions."""
    env_config: EnvConfig | None = None
    episode_seeds: tuple[int, ...] = ()
    """The seed of each episode's `reset`, if a policy played in a single env."""
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Who played: the "algorithm", and from `ucf collect` its "verdict", "success" and "return"."""

    def __post_init__(self) -> None:
        self.spaces.require_images()
        lengths = self.episode_lengths
        if lengths.ndim != 1 or lengths.dtype.kind != "i" or not len(lengths) or lengths.min() < 1:
            raise ValueError("Data needs at least one episode, and each needs at least one step.")
        for name in _PER_STEP:
            of_one = self.spaces.action_shape if name == "actions" else ()
            if getattr(self, name).shape != (lengths.sum(), *of_one):
                raise ValueError(f"There must be one value of {name} for each step.")
        if self.frames.shape != (len(self) + len(lengths), *self.spaces.shape):
            raise ValueError("Each episode needs one more observation than it has actions.")
        if self.frames.dtype.kind == "f" and not np.isfinite(self.frames).all():
            raise ValueError("Some pixels are NaN or infinite. Replace them with numbers.")
        self.spaces.to_inputs(self.actions)

    @classmethod
    def from_episodes(
        cls,
        episodes: Iterable[Mapping[str, Any]],
        action_space: gym.Space[Any],
        *,
        env_id: str | None = None,
        channels: Channels = None,
    ) -> Self:
        """Make a dataset from episodes of your own. `env_id` chooses the presets.

        Each episode is a dict with n "actions" and n + 1 "observations". It may also have n
        "rewards", "terminated" and "truncated". `channels` is as in `collect`.
        """
        columns: dict[str, list[np.ndarray]] = {name: [] for name in ("observations", *_PER_STEP)}
        for number, episode in enumerate(episodes):
            if not {"observations", "actions"} <= set(episode) <= set(columns):
                raise ValueError(
                    f"Episode {number} has the keys {list(episode)}. It needs observations and "
                    "actions, and may have rewards, terminated and truncated."
                )
            steps = len(episode["actions"])
            for name, column in columns.items():
                column.append(as_numpy(episode.get(name, np.zeros(steps))))
                needed = steps + (name == "observations")
                if column[-1].shape[:1] != (needed,):
                    raise ValueError(
                        f"Episode {number} has {steps} actions, so it needs {needed} {name}, "
                        f"not shape {column[-1].shape}."
                    )
        if not columns["actions"]:
            raise ValueError("Data needs at least one episode.")
        brightest = max(float(each.max()) for each in columns["observations"])
        for number, frames in enumerate(columns["observations"]):
            try:
                require_scale(frames, min(float(frames.min()), 0), brightest)
            except ValueError as error:
                raise ValueError(f"Episode {number}: {error}") from None
        frames, actions, rewards, terminated, truncated = map(np.concatenate, columns.values())
        return cls(
            frames,
            actions,
            rewards.astype(float),
            terminated.astype(bool),
            truncated.astype(bool),
            np.array([len(each) for each in columns["actions"]]),
            Spaces.with_actions(frames.shape[1:], action_space).ordered(channels),
            bare_env_config(env_id),
        )

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"<Transitions: {len(self)} in {len(self.episode_lengths)} episodes, {self.env_id}>"

    def require_fit(self, spaces: Spaces) -> None:
        spaces.require_same(self.spaces)
        require_scale(self.frames, spaces.black, spaces.white)

    def stretches(self, count: int, length: int) -> np.ndarray:
        # Runs of successive steps from all over the data, or all of it if it is small.
        starts = np.linspace(0, max(len(self) - length, 0), count).astype(int)
        return np.unique((starts[:, None] + np.arange(length)).clip(max=len(self) - 1))

    def episodes(self) -> Iterator[dict[str, np.ndarray]]:
        """Yield a view of each episode, in the form that `from_episodes` takes."""
        ends = self.episode_lengths.cumsum()
        for number, (first, end) in enumerate(zip(ends - self.episode_lengths, ends, strict=True)):
            steps = {name: getattr(self, name)[first:end] for name in _PER_STEP}
            yield {"observations": self.frames[first + number : end + number + 1], **steps}

    @functools.cached_property
    def frame_index(self) -> np.ndarray:
        """Step `t` goes from `frames[frame_index[t]]` to the frame after it."""
        episode = np.arange(len(self.episode_lengths)).repeat(self.episode_lengths)
        return np.arange(len(self)) + episode

    def save(self, folder: PathLike) -> None:
        """Store the dataset in a folder, for `load_transitions`."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays["episode_seeds"] = np.array(self.episode_seeds, np.int64)
        about = {"spaces": dataclasses.asdict(self.spaces), "metadata": self.metadata}
        trees.save(folder, "dataset", arrays | about | self.env_tree())


def require_data(data: object) -> None:
    if not isinstance(data, Transitions):
        raise ValueError("data must come from collect() or Transitions.from_episodes().")


def load_transitions(folder: PathLike) -> Transitions:
    """Read what `Transitions.save` wrote."""
    tree = trees.load(folder, "dataset")
    with trees.reading(folder, "dataset"):
        arrays = {name: tree[name].numpy() for name in _ARRAYS}
        return Transitions(
            **arrays,
            spaces=Spaces(**tree["spaces"]),
            env_config=stored_env_config(tree),
            episode_seeds=tuple(tree["episode_seeds"].tolist()),
            metadata=dict(tree["metadata"]),
        )
