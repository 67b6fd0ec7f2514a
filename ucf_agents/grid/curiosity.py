"""What to do next while exploring: try something new, clear the map, or win."""

import numpy as np

from ucf_agents.grid import memory
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.moves import WALK
from ucf_agents.grid.rules.rulebook import NOTHING, SAME, About, Belief, Rulebook
from ucf_agents.grid.search import estimates
from ucf_agents.grid.search.task import Advice, Route, Task
from ucf_agents.grid.seeing.palette import Palette, PaletteJudge
from ucf_agents.grid.seeing.reader import Board, Reader
from ucf_agents.grid.solver import Course, Solver

_TRIES_OF_EACH = 2
_NEARBY = 300  # nodes of a search for something new
_FAR = 30_000  # nodes of a search for a win
_STRAIGHT_FOR_THE_WIN = 0.3  # the share of the episodes
_RANDOM_STEPS_WHEN_IDLE = 8


class Curiosity:
    """The rules so far, and which situations they have not been tried in."""

    def __init__(
        self,
        reader: Reader,
        rulebook: Rulebook,
        evidence: Evidence,
        palette: Palette,
        rng: np.random.Generator,
    ) -> None:
        assert isinstance(reader.tiles, PaletteJudge)
        self.rulebook = rulebook
        self.rng = rng
        self.has_news = False
        self._reader = reader
        self._judge = reader.tiles
        self._search = Solver(rulebook, GridConfig()).best_first
        self._known_looks = np.arange(len(palette.looks))
        self._removable = _removable(rulebook)
        self._has_won = bool(estimates.winning_rules(rulebook.rules))
        self._tries_left = _tries_left(rulebook, evidence, self._removable)
        self._untried = self._tries_left > 0

    def notice(self, palette: Palette) -> None:
        """Until the next fit, a new look is taken for the most similar known one."""
        if len(palette.looks) > len(self._known_looks):
            self._known_looks, _ = self._judge.palette.nearest(palette.looks)
            self.has_news = True

    def board(self, looks: np.ndarray) -> Board:
        known = self._known_looks.take(looks[None], mode="clip")
        return self._reader.boards(self._judge.of_looks(known, np.zeros(known.shape)))[0]

    def route(self, belief: Belief, is_after_the_win: bool) -> Route:
        """The first of these that can be done: something new, a win, or a map without a symbol."""
        if not (is_after_the_win and self.rulebook.has_reward):
            route = self._search.to_untried(belief, self._untried, _NEARBY)
            if route.steps:
                return route
        clearable = [each for each in self._removable if not belief.knows(About.NONE_LEFT, each)]
        if clearable and not self._has_won:
            route = self._search.to_clear(belief, self.rng.choice(clearable), _FAR)
            if route.steps:
                return route
        if self.rulebook.has_reward:
            return self._search.route(belief, Task(), _FAR)
        return Route([], False)

    def mark_tried(self, belief: Belief, action: int) -> None:
        counts = np.bincount(belief.symbols.ravel(), minlength=self._untried.shape[3])
        for _, verb, aim, _ in self.rulebook.tries[belief.pose][action]:
            ahead, beyond = map(belief.symbol_at, self.rulebook.aimed_cells(belief.cell, aim))
            left = self._tries_left[verb, ahead]
            left[About.BEYOND, beyond] -= 1
            left[About.AIM, aim] -= 1
            left[About.HOLDS, list(belief.carried or [NOTHING])] -= 1
            left[About.NONE_LEFT, counts == 0] -= 1
            self._untried[verb, ahead] = left > 0


class Explorer:
    """Explores one episode, of which these looks and actions have already been."""

    def __init__(self, curiosity: Curiosity, looks: list[np.ndarray], actions: list[int]) -> None:
        self._curiosity = curiosity
        self._rulebook = curiosity.rulebook
        self._is_after_the_win = curiosity.rng.random() < _STRAIGHT_FOR_THE_WIN
        self._course: Course | None = None
        self._random_steps = 0
        self.idle_steps = 0
        self._belief = memory.at_start(curiosity.board(looks[0])).belief
        for action, after in zip(actions, looks[1:], strict=True):
            self._advice = self._plainly(action)
            self._belief = self._updated(after).belief

    def choose(self) -> int:
        if self._course is None and not self._random_steps:
            route = self._curiosity.route(self._belief, self._is_after_the_win)
            if route.steps:
                self._course = Course(self._rulebook, route)
                self.idle_steps = 0
            else:
                self._is_after_the_win = False
                self._random_steps = _RANDOM_STEPS_WHEN_IDLE + self.idle_steps
        if self._course:
            self._advice = self._course.advice(self._belief)
        else:
            self._random_steps -= 1
            self.idle_steps += 1
            action_count = len(self._rulebook.moves.verbs)
            self._advice = self._plainly(int(self._curiosity.rng.integers(action_count)))
        return self._advice.action

    def observe(self, looks: np.ndarray, reward: float, terminated: bool) -> None:
        action = self._advice.action
        self._curiosity.mark_tried(self._belief, action)
        usual = self._rulebook.usual_reward
        foreseen = {
            (each.terminated, bool(np.isclose(each.reward, usual)))
            for each in self._rulebook.next(self._belief, action)
        }
        update = self._updated(looks)
        is_news = (terminated, bool(np.isclose(reward, usual))) not in foreseen
        if is_news or (update.is_surprise and not terminated):
            self._curiosity.has_news = True
            self._random_steps += 1  # or it would try the same again until the next fit
        went_well = update.belief is self._advice.expected
        self._course = self._course.rest() if self._course and went_well else None
        self._belief = update.belief

    def _plainly(self, action: int) -> Advice:
        return Advice(action, self._rulebook.next(self._belief, action)[0].belief, True)

    def _updated(self, looks: np.ndarray) -> memory.Update:
        action, expected, _ = self._advice
        board = self._curiosity.board(looks)
        return memory.updated(self._rulebook, self._belief, action, expected, board, goes_on=True)


def _removable(rulebook: Rulebook) -> list[int]:
    """The symbols that the agent can make fewer, other than by picking them up to put them down."""
    outcomes = [(rule, outcome) for rule in rulebook.rules for outcome in rule.outcomes]
    fewer = {
        rule.ahead for rule, each in outcomes if each.ahead != SAME and each.beyond != rule.ahead
    }
    comes_back = {each.ahead for _, each in outcomes}
    return sorted(fewer - comes_back)


def _tries_left(rulebook: Rulebook, evidence: Evidence, removable: list[int]) -> np.ndarray:
    """How often each verb is yet to be tried on each symbol, together with each fact."""
    verb_count = rulebook.moves.verbs.max() + 1
    wanted = np.zeros((verb_count, rulebook.symbol_count, *evidence.facts.shape[1:]), np.int64)
    wanted[:, :, About.HOLDS] = _TRIES_OF_EACH
    wanted[WALK, :, About.BEYOND] = _TRIES_OF_EACH
    wanted[WALK, :, About.AIM] = _TRIES_OF_EACH
    walked_over = {rule.ahead for rule in rulebook.rules if rule.verb == WALK}
    wanted[:, :, About.NONE_LEFT, [each for each in removable if each in walked_over]] = 1
    # What has once done something is likelier to do more.
    for verb, ahead in rulebook.by_tile:
        wanted[verb, ahead, About.BEYOND] = _TRIES_OF_EACH
        wanted[verb, ahead] *= 2
    tried = evidence.is_tried
    np.subtract.at(wanted, (evidence.verbs[tried], evidence.ahead[tried]), evidence.facts[tried])
    return wanted
