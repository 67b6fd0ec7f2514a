"""The replay buffer, which holds each frame as the prototype number of each cell."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.palette import Palette
from ucf_agents.grid.seeing.reader import NO_TILE, inside_margins
from ucf_agents.grid.seeing.symbols import without_blank_ends
from ucf_agents.grid.steps import Steps
from ucf_agents.grid.stored import palette_from

_STEPS_OF_A_CLIP = 4
_RECENT_STEPS = 3000
_WEIGHT_OF_AN_OLD_STEP = 0.05
_OF_EACH_STEP = ("episodes", "actions", "rewards", "durations", "terminated")


@dataclasses.dataclass
class Episode:
    """An episode, or a clip from one."""

    number: int
    prototypes: list[np.ndarray]
    actions: list[int] = dataclasses.field(default_factory=list)
    rewards: list[float] = dataclasses.field(default_factory=list)
    durations: list[int] = dataclasses.field(default_factory=list)
    """It is 0 for the step in which a lasting action ends, and which that one has counted."""
    terminated: bool = False
    is_over: bool = False
    is_away: bool = False
    """Whether the last frame showed no map."""

    def clips(self) -> list["Episode"]:
        clips = []
        for first in range(0, len(self.actions), _STEPS_OF_A_CLIP):
            end = first + _STEPS_OF_A_CLIP
            of_steps = (self.actions[first:end], self.rewards[first:end], self.durations[first:end])
            ends = self.terminated and end >= len(self.actions)
            clips.append(
                Episode(self.number, self.prototypes[first : end + 1], *of_steps, ends, True)
            )
        return clips


class ReplayBuffer:
    def __init__(self, palette: Palette, lattice: Lattice, spaces: Spaces) -> None:
        self.palette = palette
        self.lattice = lattice
        self.spaces = spaces
        self.episodes: list[Episode] = []
        self.steps_taken = 0
        self.episodes_begun = 0
        self.is_in_clips = False

    def __len__(self) -> int:
        return sum(len(episode.actions) for episode in self.episodes)

    def begin(self, prototypes: np.ndarray) -> Episode:
        self.episodes.append(Episode(self.episodes_begun, [prototypes]))
        self.episodes_begun += 1
        return self.episodes[-1]

    def add(
        self, episode: Episode, action: int, prototypes: np.ndarray, reward: float, terminated: bool
    ) -> None:
        """While no map can be seen, the last action is taken to last, and all that is one step."""
        self.steps_taken += 1
        was_away = episode.is_away
        is_map = inside_margins(prototypes.shape, self.palette.margins)
        episode.is_away = bool((prototypes[is_map] == NO_TILE).all())
        episode.terminated = terminated
        if episode.is_away:
            prototypes = np.where(is_map, episode.prototypes[-1], prototypes)
        if was_away:
            episode.rewards[-1] += reward
            episode.durations[-1] += 1
        if was_away and episode.is_away:
            episode.prototypes[-1] = prototypes
            return
        episode.prototypes.append(prototypes)
        episode.actions.append(action)
        episode.rewards.append(0.0 if was_away else reward)
        episode.durations.append(0 if was_away else 1)

    def add_walk(self, walk: Transitions) -> None:
        tiles, numbers = self.lattice.distinct_tiles(walk.frames, walk.spaces)
        self.palette, prototypes = self.palette.along(tiles, self.spaces)
        of_episodes = np.split(prototypes[numbers], (walk.episode_lengths + 1).cumsum()[:-1])
        for (first, *later), steps in zip(of_episodes, walk.episodes(), strict=True):
            episode = self.begin(first)
            actions = self.spaces.action_indices(steps["actions"]).tolist()
            ends = steps["terminated"].tolist()
            for step in zip(actions, later, steps["rewards"].tolist(), ends, strict=True):
                self.add(episode, *step)
            episode.is_over = True

    def as_data(self) -> tuple[Transitions, Steps]:
        """In its frames, a pixel is the prototype of a cell."""
        episodes = self._parts()
        lengths = np.array([len(episode.actions) for episode in episodes])
        grid = np.max([episode.prototypes[0].shape for episode in episodes], axis=0)
        frames = np.full((lengths.sum() + len(lengths), *grid), NO_TILE, np.uint8)
        for episode, end in zip(episodes, (lengths + 1).cumsum(), strict=True):
            rows, columns = episode.prototypes[0].shape
            frames[end - len(episode.prototypes) : end, :rows, :columns] = episode.prototypes
        terminated = np.zeros(lengths.sum(), bool)
        terminated[lengths.cumsum() - 1] = [episode.terminated for episode in episodes]
        data = Transitions(
            frames,
            np.concatenate([episode.actions for episode in episodes]),
            np.concatenate([episode.rewards for episode in episodes]),
            terminated,
            np.zeros_like(terminated),
            lengths,
            Spaces(tuple(grid), self.spaces.actions),
        )
        steps = Steps(data)
        steps.episodes = np.repeat([episode.number for episode in episodes], lengths)
        steps.durations = np.concatenate([episode.durations for episode in episodes])
        if self.is_in_clips:  # the older steps were kept for their outcomes, so are no fair sample
            steps.weights[:-_RECENT_STEPS] = _WEIGHT_OF_AN_OLD_STEP
        return without_blank_ends(data), steps

    def keep(self, is_telling: np.ndarray) -> None:
        """Keep the latest steps of `as_data`, and of the others only clips with a telling one."""
        parts = self._parts()
        if self.is_in_clips:
            firsts = np.cumsum([0, *(len(each.actions) for each in parts[:-1])])
            is_kept = np.logical_or.reduceat(is_telling, firsts)
            is_kept |= firsts > len(is_telling) - _RECENT_STEPS
            running = [each for each in self.episodes if not each.is_over]
            is_kept &= ~np.isin([each.number for each in parts], [each.number for each in running])
            self.episodes = [*itertools.compress(parts, is_kept), *running]
        self.is_in_clips = True

    def to_tree(self) -> dict[str, Any]:
        data, steps = self.as_data()
        return {
            "palette": self.palette.to_tree(),
            "lattice": dataclasses.asdict(self.lattice),
            "spaces": dataclasses.asdict(self.spaces),
            "steps_taken": self.steps_taken,
            "is_in_clips": self.is_in_clips,
            "looks": data.frames,
            "lengths": data.episode_lengths,
            "steps": {name: getattr(steps, name) for name in _OF_EACH_STEP},
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "ReplayBuffer":
        buffer = cls(
            palette_from(tree["palette"]), Lattice(**tree["lattice"]), Spaces(**tree["spaces"])
        )
        lengths = as_numpy(tree["lengths"])
        prototypes = np.split(as_numpy(tree["looks"]), (lengths + 1).cumsum()[:-1])
        steps = (np.split(as_numpy(tree["steps"][n]), lengths.cumsum()[:-1]) for n in _OF_EACH_STEP)
        for own, numbers, actions, rewards, durations, ends in zip(prototypes, *steps, strict=True):
            of_steps = (actions.tolist(), rewards.tolist(), durations.tolist())
            buffer.episodes.append(Episode(int(numbers[0]), list(own), *of_steps, ends[-1], True))
        buffer.steps_taken = int(tree["steps_taken"])
        buffer.episodes_begun = 1 + max(each.number for each in buffer.episodes)
        buffer.is_in_clips = tree["is_in_clips"]
        return buffer

    def _parts(self) -> list[Episode]:
        if self.is_in_clips:
            return [clip for episode in self.episodes for clip in episode.clips()]
        return [episode for episode in self.episodes if episode.actions]
