"""The exploring policy: it plans with the latest rules towards what has few visits.

One step in a hundred is random, and so are some steps whenever there is nowhere to go.
"""

import numpy as np

from ucf_agents.grid.checks import Fit
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.exploring.buffer import Episode
from ucf_agents.grid.exploring.conjunctions import Conjunctions
from ucf_agents.grid.exploring.predicates import SinglePredicates
from ucf_agents.grid.memory import Memory, Update
from ucf_agents.grid.search.agenda import Agenda
from ucf_agents.grid.search.task import Advice
from ucf_agents.grid.seeing.palette import Palette, PaletteClassifier
from ucf_agents.grid.seeing.reader import NO_TILE, View
from ucf_agents.grid.solver import Guide, Solver

_EPSILON = 0.01
_GREEDY_SHARE = 0.3  # of the episodes, which go straight for the win
_RANDOM_STEPS_WHEN_IDLE = 8


class Round:
    """What the explorers of all envs share between two fits."""

    def __init__(self, fit: Fit, palette: Palette, rng: np.random.Generator) -> None:
        assert isinstance(fit.reader.tiles, PaletteClassifier)
        self.rulebook = fit.rulebook
        self.rng = rng
        self.has_news = False
        """Whether something has happened that calls for a new fit."""
        self.memory = Memory(fit.reader, fit.rulebook)
        self.solver = Solver(fit.rulebook, GridConfig())
        kind = Conjunctions if fit.rulebook.is_for_survival else SinglePredicates
        self.experiments = kind(fit, self.solver, rng)
        self._reader = fit.reader
        self._classifier = fit.reader.tiles
        self._palette = palette
        self._known_prototypes = np.append(np.arange(len(palette.prototypes)), NO_TILE)

    def notice(self, palette: Palette) -> None:
        """Until the next fit, a new prototype is taken for the most similar known one."""
        if len(palette.prototypes) > len(self._palette.prototypes):
            self._palette = palette
            self._known_prototypes = np.append(
                self._classifier.palette.nearest(palette.prototypes)[0], NO_TILE
            )
            self.has_news = True

    def view(self, prototypes: np.ndarray) -> View:
        known = self._known_prototypes.take(prototypes[None], mode="clip")
        classified = self._classifier.of_prototypes(known, np.zeros(known.shape))
        if bar := self._classifier.bar:
            classified = classified._replace(
                counts=bar.read(self._palette.prototypes[prototypes[None, *bar.cells.T]])
            )
        return self._reader.views(classified)[0]


class Explorer:
    """Explores one episode, some of which may already have been."""

    def __init__(self, shared: Round, episode: Episode) -> None:
        self._round = shared
        self._is_greedy = shared.rng.random() < _GREEDY_SHARE
        self._is_guided = False
        self._random_steps = 0
        self.idle_steps = 0
        first, *later = episode.prototypes
        self._belief = shared.memory.at_start(shared.view(first)).belief
        self._guide: Guide | None = shared.solver.agenda(self._belief)
        for action, prototypes in zip(episode.actions, later, strict=True):
            self._advice = self._unplanned(action)
            self._go_on(prototypes)
        self._is_away = episode.is_away

    def choose(self) -> int:
        if self._is_away:
            return self._advice.action
        if not self._random_steps:
            self._guide = self._round.experiments.guide(self._belief, self._guide, self._is_greedy)
            if self._guide and not (isinstance(self._guide, Agenda) and self._guide.is_idle):
                self.idle_steps = 0
                self._random_steps = int(self._round.rng.random() < _EPSILON)
            else:
                self._is_greedy = False
                self._random_steps = _RANDOM_STEPS_WHEN_IDLE + self.idle_steps
        self._is_guided = not self._random_steps
        if self._guide and self._is_guided:
            self._advice = self._guide.advice(self._belief)
        else:
            self._random_steps -= 1
            self.idle_steps += 1
            action_count = len(self._round.rulebook.moves.verbs)
            self._advice = self._unplanned(int(self._round.rng.integers(action_count)))
        return self._advice.action

    def observe(self, prototypes: np.ndarray, reward: float, terminated: bool) -> None:
        belief, action, was_away = self._belief, self._advice.action, self._is_away
        update = self._go_on(prototypes)
        if not was_away and self._round.experiments.note(
            belief, action, update, reward, terminated
        ):
            self._round.has_news = True
            # Or it would try the same again until the next fit.
            self._random_steps += self._guide is None

    def _unplanned(self, action: int) -> Advice:
        expected = self._round.rulebook.successors(self._belief, action)[0].belief
        return Advice(action, expected, True)

    def _go_on(self, prototypes: np.ndarray) -> Update:
        shared, advice = self._round, self._advice
        view = shared.view(prototypes)
        update = shared.memory.updated(self._belief, *advice[:2], view, goes_on=True)
        if self._guide:
            own = update if self._is_guided else update._replace(is_as_planned=False)
            self._guide = shared.solver.continued(self._guide, self._belief, advice, own)
        self._belief, self._is_away = update.belief, update.is_away
        return update
