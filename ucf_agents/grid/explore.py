"""Active learning of a gridworld's rules: by turns a fit, and count-based exploration."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ucf_agents.core.compute import Record, generator
from ucf_agents.core.progress import records_of
from ucf_agents.core.spaces import AnyEnv, Channels, Spaces
from ucf_agents.data.collect import collect
from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.checks import Fit, GridWarning, NoGridError
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.exploring.buffer import Episode, ReplayBuffer
from ucf_agents.grid.exploring.conjunctions import Conjunctions
from ucf_agents.grid.exploring.explorer import Round
from ucf_agents.grid.exploring.runner import EnvRunner, new_seed
from ucf_agents.grid.fit import (
    checked_model,
    fit_rules,
    fitted_model,
    require_changes,
    require_fixed_view,
    require_lattice,
)
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.playtest import Playtest
from ucf_agents.grid.search.heuristics import winning_rules
from ucf_agents.grid.seeing.camera import CameraModel, find_camera_model
from ucf_agents.grid.seeing.clutter import covered_values
from ucf_agents.grid.seeing.daylight import find_lit_palette
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.palette import MOST_PROTOTYPES, find_palette
from ucf_agents.grid.seeing.symbols import find_symbols
from ucf_agents.grid.steps import Steps
from ucf_envs.checks import integer

_RANDOM_STEPS = 1500
_FEWEST_STEPS = 100  # in each env
_STEPS_A_TURN = 200
_SAMPLED_PIXELS = 2**26
_FEWEST_STEPS_BETWEEN_FITS = 40
_GROWTH_WITH_NEWS = 0.06  # of the buffer, between two fits
_GROWTH_WITHOUT = 0.5
_GROWTH_AT_LEAST = 0.02  # of all steps so far, some of which the buffer has dropped
_SHARE_FOR_PLAYING = 0.1  # of the steps
_MOST_STEPS_OF_PLAY = 3000
_HOPELESS_ABOVE = 0.1  # the share of the steps with a change that no rule can hold


def explore_grid(
    env: AnyEnv | Sequence[AnyEnv],
    steps: int = 20_000,
    seed: int = 0,
    *,
    cell: float | None = None,
    ignore: Sequence[int] = (),
    channels: Channels = None,
    progress: bool = False,
) -> GridModel:
    """Learn a gridworld's rules by trying out what has not been tried, and then going for the win.

    It starts with random steps, and from then on plans with the rules that it has so far. The
    model is checked, and warns, like that of `fit_grid_model`. It then plays up to 30 real
    episodes, and passes only if it wins about as many as it predicts.

    Args:
        env: An env, a vector env or a list of them, of any sizes. Small levels teach fastest.
        steps: The most steps that it takes, in all envs together.
        seed: The seed of the envs and of the random choices.
        cell: The side of a cell in pixels, if it is not to be found from the frames.
        ignore: Pixels that are no part of the game, as in `fit_grid_model`.
        channels: Whether they come "first" or "last" in an observation, as in `collect`.
        progress: Whether to show a progress bar.
    """
    exploration = GridExploration(
        env, steps, seed, GridConfig(cell=cell, ignore=tuple(ignore)), channels
    )
    for _ in records_of(exploration, "explore", progress):
        pass
    model = exploration.model()
    model.diagnosis.warn(GridWarning)
    return model


class GridExploration:
    """Random steps, and then by turns a fit and some steps that go by it."""

    def __init__(
        self,
        env: AnyEnv | Sequence[AnyEnv],
        steps: int,
        seed: int,
        config: GridConfig,
        channels: Channels = None,
    ) -> None:
        self._envs = list(env) if isinstance(env, Sequence) and not isinstance(env, str) else [env]
        _require_one_game(self._envs, channels)
        self.total = integer("steps", steps, _FEWEST_STEPS * len(self._envs), 10**6)
        """The most steps. It drops to `done` when there is nothing left to learn."""
        self.done = 0
        self._budget = self.total
        self._for_playing = min(int(_SHARE_FOR_PLAYING * self.total), _MOST_STEPS_OF_PLAY)
        self._seed, self._config, self._channels = seed, config, channels
        self._rng = generator(seed, "explore")
        self._runners: list[EnvRunner] = []
        self._camera_model: CameraModel | None = None
        self._by_network: GridModel | None = None
        self._steps_behind_camera_model = self._last_news = self._calls = 0

    def step(self) -> Record | None:
        """In a world with counts it plays for the reward, so its returns are worth a record."""
        if not self.done:
            self._walk_at_random()
            return None
        ended = self._go_by_a_new_fit()
        self.done = self._buffer.steps_taken
        if self._buffer.palette.is_overfull:
            raise NoGridError(
                f"The game has over {MOST_PROTOTYPES} distinct tiles, too many to explore. Give "
                "random steps from collect to fit_grid_model, which then reads them with a network."
            )
        if ended is None or self.done >= 3 * self._last_news + _RANDOM_STEPS:
            self.total = self.done
        returns = [sum(each.rewards) for each in ended or [] if self._buffer.is_in_clips]
        return {"env_steps": self.done, "return": float(np.mean(returns))} if returns else None

    def model(self) -> GridModel:
        model = self._by_network or checked_model(self._fit(checks=True), *self._origin)
        playtest = Playtest(model, generator(self._seed, "playtest"))
        if winning_rules(model.rulebook.rules) and model.diagnosis.ok:
            playtest.play(self._envs, min(self._budget - self.done, _MOST_STEPS_OF_PLAY))
            model = playtest.judged()
        scores = model.diagnosis.scores | {"env_steps": float(self.done + playtest.steps)}
        model.diagnosis = dataclasses.replace(model.diagnosis, scores=scores)
        return model

    def state(self) -> dict[str, Any]:
        if self._by_network:
            return {"done": self.done, "model": self._by_network.to_tree()}
        return {
            "diary": self._buffer.to_tree(),
            "rng": self._rng.bit_generator.state,
            "total": self.total,
            "last_news": self._last_news,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """An env cannot be stored, so the episodes that were running end there."""
        if "model" in state:
            self._by_network = GridModel.from_tree(state["model"])
            self.done = self.total = state["done"]
            return
        self._buffer = ReplayBuffer.from_tree(state["diary"])
        self._rng.bit_generator.state = state["rng"]
        self._open_runners(collect(self._envs[0], 1, channels=self._channels))
        self.total = min(self.total, state["total"])
        self._last_news = state["last_news"]

    def _walk_at_random(self) -> None:
        envs, rng, channels = self._envs, self._rng, self._channels
        most = self.total - self._for_playing
        share = max(min(_RANDOM_STEPS, most) // len(envs), _FEWEST_STEPS)
        walks = [collect(each, share, new_seed(rng), channels=channels) for each in envs]
        lattice = require_lattice(walks, self._config)
        if buffer := _buffer_of(walks, lattice, self._config):
            self._buffer = buffer
            self._open_runners(walks[0])
            return
        # Tiles that never repeat are read by a network, which needs random play and one size.
        self.done = share * len(envs)
        if (left := most - self.done) > share:
            _refuse_what_no_network_reads(walks[0], lattice)
            walks.clear()
            walks.append(collect(envs[0], left, new_seed(rng), channels=channels))
            self.done = most
        self._by_network = fitted_model(walks[0], self._seed, self._config)
        self.total = self.done

    def _open_runners(self, sample: Transitions) -> None:
        self._origin = (sample.env_config, sample.metadata)
        self._runners = [
            EnvRunner(each, Spaces.of(each, self._channels), self._buffer, self._rng)
            for each in self._envs
        ]
        self.done = self._last_news = self._buffer.steps_taken

    def _fit(self, checks: bool) -> Fit:
        buffer = self._buffer
        data, steps = buffer.as_data()
        # The first steps may not have shown all the ways in which the view moves.
        if self._camera_model and len(data) > 2 * self._steps_behind_camera_model:
            found = find_camera_model(steps, data.frames, buffer.palette.margins)
            self._camera_model = found if found.camera.follows else self._camera_model
            self._steps_behind_camera_model = len(data)
        symbol_table = find_symbols(
            buffer.palette, data, buffer.spaces.image[2], self._camera_model
        )
        self._camera_model = symbol_table.camera_model
        return fit_rules(symbol_table, steps, buffer.spaces, buffer.lattice, checks)

    def _go_by_a_new_fit(self) -> list[Episode] | None:
        """Step until there is news, but for longer and longer. Return None if exploring is over."""
        buffer = self._buffer
        fit = self._fit(checks=False)
        if fit.evidence.has_stray_change.mean() > _HOPELESS_ABOVE:
            return None
        shared = Round(fit, buffer.palette, self._rng)
        if isinstance(shared.experiments, Conjunctions):
            buffer.keep(shared.experiments.is_telling)
        for runner in self._runners:
            runner.rethink(shared)
        taken, kept = buffer.steps_taken, len(buffer)
        soonest = taken + max(_FEWEST_STEPS_BETWEEN_FITS, _GROWTH_WITH_NEWS * kept)
        soonest = max(soonest, taken + min(_GROWTH_AT_LEAST * taken, _GROWTH_WITHOUT * kept))
        most = self.total - self._for_playing * (not fit.rulebook.is_for_survival)
        ended = []
        while buffer.steps_taken < (soonest if shared.has_news else taken + _GROWTH_WITHOUT * kept):
            runner = self._runners[self._calls // _STEPS_A_TURN % len(self._runners)]
            if buffer.steps_taken + runner.count > most:
                return None
            ended += runner.step(shared)
            self._calls += runner.count
        if shared.has_news or not winning_rules(fit.rulebook.rules):
            self._last_news = buffer.steps_taken
        return ended


def _refuse_what_no_network_reads(walk: Transitions, lattice: Lattice) -> None:
    tiles, frame_numbers = lattice.distinct_tiles(walk.frames, walk.spaces.scaled_to(walk.frames))
    steps = Steps(walk, frame_numbers)
    require_changes(steps, np.arange(len(tiles)))
    require_fixed_view(steps, tiles)


def _buffer_of(
    walks: list[Transitions], lattice: Lattice, config: GridConfig
) -> ReplayBuffer | None:
    """It is None if the tiles have no palette."""
    extremes = [(each.frames.min(), each.frames.max()) for each in walks]
    spaces = walks[0].spaces.scaled_to(np.array(extremes))
    tiles = [
        lattice.tiles(each.frames[:: each.frames.size // _SAMPLED_PIXELS + 1], each.spaces)
        for each in walks
    ]
    covered = covered_values(walks[0], lattice, config.boxes)
    palette = find_palette(tiles, spaces, covered) or find_lit_palette(tiles, spaces)
    if palette is None:
        return None
    buffer = ReplayBuffer(palette, lattice, spaces)
    for walk in walks:
        buffer.add_walk(walk)
    so_far, steps = buffer.as_data()
    require_changes(steps, so_far.frames)
    return buffer


def _require_one_game(envs: list[Any], channels: Channels) -> None:
    if not envs:
        raise ValueError("Give at least one env to explore.")
    first, *others = (Spaces.of(each, channels).require_images() for each in envs)
    first.require_discrete("The grid model")
    for other in others:
        facts = [(each.actions, each.first_action, each.image[2]) for each in (first, other)]
        if facts[0] != facts[1] or first.channels_first != other.channels_first:
            raise ValueError(
                "The envs may differ in size, but must have the same actions and channels. One has "
                f"shape {first.shape} and {first.actions} actions, and another {other.shape} and "
                f"{other.actions}."
            )
