"""Learning a gridworld's rules by going to the situations that have not been tried."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ucf_agents.core.compute import generator
from ucf_agents.core.spaces import AnyEnv, Channels, Spaces
from ucf_agents.data.collect import collect
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.checks import Fit, GridWarning, NoGridError
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.curiosity import Curiosity, Explorer
from ucf_agents.grid.fit import (
    checked_model,
    fit_rules,
    fitted_model,
    require_changes,
    require_lattice,
)
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.seeing.camera import Bearings, find_bearings
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.palette import MOST_LOOKS, NO_TILE, Palette, find_palette
from ucf_agents.grid.seeing.symbols import find_meanings
from ucf_agents.grid.steps import Steps
from ucf_envs.checks import integer

_RANDOM_STEPS = 1500
_FEWEST_STEPS = 100  # in each env
_STEPS_A_TURN = 200
_SAMPLED_PIXELS = 2**26
_FEWEST_STEPS_BETWEEN_FITS = 40
_GROWTH_WITH_NEWS = 1.06
_GROWTH_WITHOUT = 1.5
_HOPELESS_ABOVE = 0.1  # the share of the steps with a change that no rule can hold
_STUCK_AFTER = 300  # steps with nothing to do


def explore_grid(
    env: AnyEnv | Sequence[AnyEnv],
    steps: int = 20_000,
    seed: int = 0,
    *,
    cell: float | None = None,
    channels: Channels = None,
) -> GridModel:
    """Learn a gridworld's rules by trying out what has not been tried, and then going for the win.

    It starts with random steps, and from then on plans with the rules that it has so far. The
    model is checked, and warns, like that of `fit_grid_model`.

    Args:
        env: An env, a vector env or a list of them, of any sizes. Small levels teach fastest.
        steps: The most steps that it takes, in all envs together.
        seed: The seed of the envs and of the random choices.
        cell: The side of a cell in pixels, if it is not to be found from the frames.
        channels: Whether they come "first" or "last" in an observation, as in `collect`.
    """
    model = explored_model(env, steps, seed, GridConfig(cell=cell), channels)
    model.diagnosis.warn(GridWarning)
    return model


def explored_model(
    env: AnyEnv | Sequence[AnyEnv],
    steps: int,
    seed: int,
    config: GridConfig,
    channels: Channels = None,
) -> GridModel:
    envs = list(env) if isinstance(env, Sequence) and not isinstance(env, str) else [env]
    _require_one_game(envs, channels)
    steps = integer("steps", steps, _FEWEST_STEPS * len(envs), 10**6)
    rng = generator(seed, "explore")
    share = max(min(_RANDOM_STEPS, steps) // len(envs), _FEWEST_STEPS)
    walks = [collect(each, share, _new_seed(rng), channels=channels) for each in envs]
    lattice = require_lattice(walks, config.cell)
    extremes = [(each.frames.min(), each.frames.max()) for each in walks]
    spaces = walks[0].spaces.scaled_to(np.array(extremes))
    sampled = [each.frames[:: each.frames.size // _SAMPLED_PIXELS + 1] for each in walks]
    palette = find_palette(
        [lattice.tiles(f, w.spaces) for f, w in zip(sampled, walks, strict=True)], spaces
    )
    steps -= share * len(envs)
    if palette is None:
        # Tiles that never repeat are read by a network, which needs random play and one size.
        if steps <= share:
            return _with_steps(fitted_model(walks[0], seed, config), share * len(envs))
        del walks, sampled
        more = collect(envs[0], steps, _new_seed(rng), channels=channels)
        return _with_steps(fitted_model(more, seed, config), share * len(envs) + steps)

    diary = _Diary(palette, lattice, spaces)
    for walk in walks:
        diary.add_walk(walk)
    so_far = diary.as_data()
    require_changes(Steps(so_far), so_far.frames)
    sites = [_Site(each, Spaces.of(each, channels), diary, rng) for each in envs]
    _explore(diary, sites, len(diary) + steps, rng)
    if len(diary.palette.looks) > MOST_LOOKS:
        raise NoGridError(
            f"The tiles have more than {MOST_LOOKS} looks, which is too many to explore. Give "
            "random steps from collect to fit_grid_model, which then reads them with a network."
        )
    return _with_steps(checked_model(diary.fit(checks=True), walks[0]), len(diary))


def _new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _with_steps(model: GridModel, steps: int) -> GridModel:
    scores = model.diagnosis.scores | {"env_steps": float(steps)}
    model.diagnosis = dataclasses.replace(model.diagnosis, scores=scores)
    return model


def _require_one_game(envs: list[Any], channels: Channels) -> None:
    if not envs:
        raise ValueError("Give at least one env to explore.")
    first, *others = (Spaces.of(each, channels).require_images() for each in envs)
    for other in others:
        facts = [(each.actions, each.first_action, each.image[2]) for each in (first, other)]
        if facts[0] != facts[1] or first.channels_first != other.channels_first:
            raise ValueError(
                "The envs may differ in size, but must have the same actions and channels. One has "
                f"shape {first.shape} and {first.actions} actions, and another {other.shape} and "
                f"{other.actions}."
            )


@dataclasses.dataclass
class _Episode:
    looks: list[np.ndarray]
    actions: list[int] = dataclasses.field(default_factory=list)
    rewards: list[float] = dataclasses.field(default_factory=list)
    terminated: bool = False


class _Diary:
    """All episodes so far. It keeps the look of each cell, which takes less room than frames."""

    def __init__(self, palette: Palette, lattice: Lattice, spaces: Spaces) -> None:
        self.palette = palette
        self.lattice = lattice
        self.spaces = spaces
        self.episodes: list[_Episode] = []
        self._bearings: Bearings | None = None
        self._steps_behind_bearings = 0

    def __len__(self) -> int:
        return sum(len(episode.actions) for episode in self.episodes)

    def add_walk(self, walk: Transitions) -> None:
        tiles, numbers = self.lattice.distinct_tiles(walk.frames, walk.spaces)
        self.palette, looks = self.palette.along(tiles, self.spaces)
        of_episodes = np.split(looks[numbers], (walk.episode_lengths + 1).cumsum()[:-1])
        for its_looks, episode in zip(of_episodes, walk.episodes(), strict=True):
            actions = self.spaces.action_indices(episode["actions"]).tolist()
            ends = bool(episode["terminated"][-1])
            self.episodes.append(_Episode(list(its_looks), actions, list(episode["rewards"]), ends))

    def as_data(self) -> Transitions:
        episodes = [episode for episode in self.episodes if episode.actions]
        lengths = np.array([len(episode.actions) for episode in episodes])
        grid = np.max([episode.looks[0].shape for episode in episodes], axis=0)
        frames = np.full((lengths.sum() + len(lengths), *grid), NO_TILE, np.uint8)
        for episode, end in zip(episodes, (lengths + 1).cumsum(), strict=True):
            rows, columns = episode.looks[0].shape
            frames[end - len(episode.looks) : end, :rows, :columns] = episode.looks
        terminated = np.zeros(lengths.sum(), bool)
        terminated[lengths.cumsum() - 1] = [episode.terminated for episode in episodes]
        return Transitions(
            frames,
            np.concatenate([episode.actions for episode in episodes]),
            np.concatenate([episode.rewards for episode in episodes]),
            terminated,
            np.zeros_like(terminated),
            lengths,
            None,
            Spaces(tuple(grid), self.spaces.actions),
        )

    def fit(self, checks: bool) -> Fit:
        data = self.as_data()
        # The first steps may not have shown all the ways in which the view moves.
        if self._bearings and len(data) > 2 * self._steps_behind_bearings:
            found = find_bearings(Steps(data), data.frames)
            self._bearings = found if found.camera.follows else self._bearings
            self._steps_behind_bearings = len(data)
        meanings = find_meanings(self.palette, data, self._bearings)
        self._bearings = meanings.bearings
        return fit_rules(meanings, Steps(data), self.spaces, self.lattice, checks)


class _Site:
    """One env or vector env that is being explored, with an explorer for each of its rows."""

    def __init__(
        self, env: AnyEnv, spaces: Spaces, diary: _Diary, rng: np.random.Generator
    ) -> None:
        self._env = env
        self._diary = diary
        self._rng = rng
        self._spaces = spaces
        self._restart()

    @property
    def count(self) -> int:
        return self._rollout.count

    def rethink(self, curiosity: Curiosity) -> None:
        """Go through the running episodes again, since the symbols may have changed."""
        self._explorers = [
            Explorer(curiosity, episode.looks, episode.actions) for episode in self._episodes
        ]

    def step(self, curiosity: Curiosity) -> int:
        """Take a step in every row, and return how many were no mere resets."""
        if all(each.idle_steps > _STUCK_AFTER for each in self._explorers):
            self._restart()
            self.rethink(curiosity)
        actions = np.array([each.choose() for each in self._explorers])
        step = self._rollout.step(actions + self._spaces.first_action)
        looks = self._looks_of(step.next_observations)
        for row in np.flatnonzero(step.valid):
            episode = self._episodes[row]
            episode.looks.append(looks[row])
            episode.actions.append(int(actions[row]))
            episode.rewards.append(float(step.rewards[row]))
            episode.terminated = bool(step.terminated[row])
            self._explorers[row].observe(looks[row], step.rewards[row], episode.terminated)
        if self._rollout.episode_starts.any():
            looks = self._looks_of(self._rollout.observations)
        for row in np.flatnonzero(self._rollout.episode_starts):
            self._episodes[row] = self._new_episode(looks[row])
            self._explorers[row] = Explorer(curiosity, [looks[row]], [])
        return int(step.valid.sum())

    def _restart(self) -> None:
        self._rollout = Rollout(self._env, _new_seed(self._rng))
        diary = self._diary
        self._tiles = diary.lattice.tiles(self._rollout.observations, self._spaces)
        diary.palette, self._looks = diary.palette.along(self._tiles, diary.spaces)
        self._episodes = [self._new_episode(looks) for looks in self._looks]

    def _new_episode(self, looks: np.ndarray) -> _Episode:
        self._diary.episodes.append(_Episode([looks]))
        return self._diary.episodes[-1]

    def _looks_of(self, frames: np.ndarray) -> np.ndarray:
        diary = self._diary
        tiles = diary.lattice.tiles(frames, self._spaces)
        last = (self._tiles, self._looks)
        diary.palette, self._looks = diary.palette.following(tiles, *last, diary.spaces)
        self._tiles = tiles
        return self._looks


def _explore(diary: _Diary, sites: list[_Site], most_steps: int, rng: np.random.Generator) -> None:
    """The rules are learned anew whenever there is news, but less and less often."""
    taken = len(diary)
    calls = 0
    last_news = taken
    while len(diary.palette.looks) <= MOST_LOOKS and taken < 3 * last_news + _RANDOM_STEPS:
        fit = diary.fit(checks=False)
        if fit.evidence.has_stray_change.mean() > _HOPELESS_ABOVE:
            return
        curiosity = Curiosity(fit.reader, fit.rulebook, fit.evidence, diary.palette, rng)
        for site in sites:
            site.rethink(curiosity)
        soonest = max(taken + _FEWEST_STEPS_BETWEEN_FITS, _GROWTH_WITH_NEWS * taken)
        latest = _GROWTH_WITHOUT * taken
        while taken < (soonest if curiosity.has_news else latest):
            site = sites[calls // _STEPS_A_TURN % len(sites)]
            if taken + site.count > most_steps:
                return
            taken += site.step(curiosity)
            calls += site.count
            curiosity.notice(diary.palette)
        if curiosity.has_news or not fit.rulebook.has_reward:
            last_news = taken
