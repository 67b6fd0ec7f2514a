"""What to do next while exploring: try something new, clear the map, or win."""

import functools
import itertools
import math

import numpy as np

from ucf_agents.grid.belief import Belief
from ucf_agents.grid.checks import Fit
from ucf_agents.grid.course import Course, Navigator, Pursuit
from ucf_agents.grid.diary import Episode
from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.memory import Memory, Update
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search import estimates
from ucf_agents.grid.search.best_first import BestFirst
from ucf_agents.grid.search.task import Advice, Route, Task
from ucf_agents.grid.seeing.palette import Palette, PaletteJudge
from ucf_agents.grid.seeing.reader import NO_TILE, View
from ucf_agents.rules import engine
from ucf_agents.rules.form import AHEAD, ANYTHING, BEYOND, MANY, OUTSIDE, WALK, About, Does, Rule
from ucf_agents.rules.situations import what_holds

_TRIES_OF_EACH = 2
_NEARBY = 300  # nodes of a search for something new
_FAR = 30_000  # nodes of a search for a win
_STRAIGHT_FOR_THE_WIN = 0.3  # the share of the episodes
_RANDOM_STEPS_WHEN_IDLE = 8
_MOST_GATHERED = 6


class Watcher:
    """Follows episodes by the looks of their cells, with the model of the latest fit."""

    def __init__(self, fit: Fit, palette: Palette, rng: np.random.Generator) -> None:
        assert isinstance(fit.reader.tiles, PaletteJudge)
        self.rulebook = fit.rulebook
        self.rng = rng
        self.has_news = False
        """Whether something has happened that calls for a new fit."""
        self.memory = Memory(fit.reader, fit.rulebook)
        self._reader = fit.reader
        self._judge = fit.reader.tiles
        self._palette = palette
        self._known_looks = np.append(np.arange(len(palette.looks)), NO_TILE)

    def notice(self, palette: Palette) -> None:
        """Until the next fit, a new look is taken for the most similar known one."""
        if len(palette.looks) > len(self._palette.looks):
            self._palette = palette
            self._known_looks = np.append(self._judge.palette.nearest(palette.looks)[0], NO_TILE)
            self.has_news = True

    def view(self, looks: np.ndarray) -> View:
        known = self._known_looks.take(looks[None], mode="clip")
        judged = self._judge.of_looks(known, np.zeros(known.shape))
        if bar := self._judge.bar:
            judged = judged._replace(
                counts=bar.read(self._palette.looks[looks[None, *bar.cells.T]])
            )
        return self._reader.views(judged)[0]


class Curiosity(Watcher):
    """The rules so far, and which situations they have not been tried in."""

    def __init__(self, fit: Fit, palette: Palette, rng: np.random.Generator) -> None:
        super().__init__(fit, palette, rng)
        rulebook = fit.rulebook
        self.navigator = Navigator(rulebook)
        self._searches = functools.cache(functools.partial(BestFirst, rulebook))
        self._removable = _removable(rulebook)
        self._has_won = bool(estimates.winning_rules(rulebook.rules))
        self._conditions, self._tries_left = _tries_left(rulebook, fit.evidence, self._removable)
        self._becomes = estimates.what_symbols_become(rulebook.rules, rulebook.symbol_count)
        if fit.reader.camera.follows:
            self._tries_left[:, OUTSIDE] = 0

    def explorer(self, episode: Episode) -> "Explorer":
        return Explorer(self, episode.looks, episode.actions)

    def course(self, belief: Belief, is_after_the_win: bool) -> Course | Pursuit | None:
        """The first that can be done: a new try, a look round, a map without a symbol, or a win."""
        search = self._searches(self.navigator.is_dynamic(belief))
        has_reward = self.rulebook.has_reward
        frozen = self.navigator.frozen(belief)
        if is_after_the_win and has_reward:
            route = search.route(frozen, Task(), _FAR // 10)
        elif (route := self._to_untried(belief)).steps:
            frozen = belief.frozen()
        if not route.steps and self._reader.camera.follows:
            route = search.to_unseen(frozen, _FAR // 10)
        # What is destroyed cannot be tried in other ways.
        is_tried = self._tries_left[:, :, 0].max(axis=0) <= 0
        clearable = [each for each in self._removable if each in frozen.symbols and is_tried[each]]
        if not route.steps and clearable and not self._has_won:
            route = search.to_clear(frozen, self.rng.choice(clearable), _FAR)
        if has_reward and not route.steps:
            route = search.route(frozen, Task(), _FAR)
        return self.navigator.follow(route, belief, frozen) if route.steps else None

    def _to_untried(self, belief: Belief) -> Route:
        search = self._searches(self.navigator.is_dynamic(belief))
        return search.to_untried(belief.frozen(), self._untried(belief), _NEARBY)

    def mark_tried(self, belief: Belief, action: int) -> None:
        world = self.rulebook.world(belief)
        for tried in self.rulebook.tries_of(belief.pose, action):
            ahead, holds = what_holds(self._conditions, world, *belief.cell, tried)
            self._tries_left[tried["verb"], ahead] -= holds

    def _untried(self, belief: Belief) -> engine.Conditions:
        """The situations that are yet to be tried, less those that this map cannot have."""
        counts = np.bincount(
            [*belief.with_movers().ravel(), *belief.carried], minlength=len(self._becomes)
        )
        counts[OUTSIDE] += 1
        may_have = counts @ self._becomes
        about, which, least, _ = self._conditions.T
        is_tile, is_carried = about == About.TILE, about == About.CARRIED
        is_possible = may_have[is_tile * least + is_carried * which] >= is_tile + is_carried * least
        is_open = (self._tries_left > 0) & is_possible
        groups, conditions = np.nonzero(is_open.reshape(-1, len(about)))
        first_rule = groups.searchsorted(np.arange(is_open[..., 0].size + 1))
        return engine.Conditions(
            first_rule, np.arange(len(groups) + 1), self._conditions[conditions]
        )


class Explorer:
    """Explores one episode, of which these looks and actions have already been."""

    def __init__(self, curiosity: Curiosity, looks: list[np.ndarray], actions: list[int]) -> None:
        self._curiosity = curiosity
        self._rulebook = curiosity.rulebook
        self._is_after_the_win = curiosity.rng.random() < _STRAIGHT_FOR_THE_WIN
        self._course: Course | Pursuit | None = None
        self._random_steps = 0
        self.idle_steps = 0
        self._belief = curiosity.memory.at_start(curiosity.view(looks[0])).belief
        for action, after in zip(actions, looks[1:], strict=True):
            self._advice = self._plainly(action)
            self._belief = self._updated(after).belief

    def choose(self) -> int:
        if self._course is None and not self._random_steps:
            self._course = self._curiosity.course(self._belief, self._is_after_the_win)
            if self._course:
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
            (each.terminated, math.isclose(each.reward, usual, abs_tol=1e-6))
            for each in self._rulebook.next(self._belief, action)
        }
        update = self._updated(looks)
        is_news = (terminated, math.isclose(reward, usual, abs_tol=1e-6)) not in foreseen
        if is_news or (update.is_surprise and not terminated):
            self._curiosity.has_news = True
            self._random_steps += 1  # or it would try the same again until the next fit
        has_news = update.belief.has_news_for(self._advice.expected)
        has_news |= self._curiosity.navigator.is_dynamic(update.belief) != isinstance(
            self._course, Pursuit
        )
        went_well = update.is_as_planned and not has_news
        self._course = self._course.rest(update.belief) if self._course and went_well else None
        self._belief = update.belief

    def _plainly(self, action: int) -> Advice:
        return Advice(action, self._rulebook.successors(self._belief, action)[0].belief, True)

    def _updated(self, looks: np.ndarray) -> Update:
        action, expected, _ = self._advice
        view = self._curiosity.view(looks)
        return self._curiosity.memory.updated(self._belief, action, expected, view, goes_on=True)


def _removable(rulebook: Rulebook) -> list[int]:
    """The symbols that the agent can make fewer, other than by picking them up to put them down."""
    outcomes = [(rule, outcome) for rule in rulebook.rules for outcome in rule.outcomes]
    fewer = {
        rule.anchor
        for rule, each in outcomes
        if each.put_at(AHEAD) and each.put_at(BEYOND) != rule.anchor
    }
    comes_back = {each.put_at(AHEAD) for _, each in outcomes}
    return sorted(fewer - comes_back)


def _destroys(rule: Rule) -> bool:
    """Whether a verb other than walking always changes a tile, and takes nothing."""
    changes = all(o.put_at(AHEAD) and not o.of_kind(Does.COUNT) for o in rule.outcomes)
    return changes and rule.verb != WALK and not rule.conditions


def _tries_left(
    rulebook: Rulebook, evidence: Evidence, removable: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Some conditions, and how often each verb is yet to be tried on each symbol under each."""
    verbs = rulebook.moves.verbs
    symbols = range(rulebook.symbol_count)
    taken = {e.which for o in rulebook.outcomes for e in o.of_kind(Does.COUNT) if e.value > 0}
    gathered = [each for each in removable if (WALK, each) in rulebook.by_tile]
    # Each comes with its tries for walking, and for the other verbs.
    wanted = [
        ((About.CARRIED, ANYTHING, 0, 0), _TRIES_OF_EACH, _TRIES_OF_EACH),
        *(
            ((About.CARRIED, each, 1, MANY), _TRIES_OF_EACH, _TRIES_OF_EACH)
            for each in sorted(taken)
        ),
        *(
            ((About.CARRIED, each, n, n), 1, 0)
            for each in sorted(taken.intersection(gathered))
            for n in range(2, _MOST_GATHERED)
        ),
        *(((About.LEFT, each, 0, 0), 1, 1) for each in gathered),
        *(((About.ACTION, 0, a, a), _TRIES_OF_EACH, 0) for a in np.flatnonzero(verbs == WALK)),
        *(((About.AIM, 0, a, a), _TRIES_OF_EACH, 0) for a in range(len(rulebook.moves.aims))),
        *(((About.TILE, BEYOND, each, each), _TRIES_OF_EACH, 0) for each in symbols),
    ]
    conditions = np.array([each for each, _, _ in wanted], np.int32)
    tries = np.zeros((verbs.max() + 1, len(symbols), len(wanted)), np.int64)
    tries[:] = [others for _, _, others in wanted]
    tries[WALK] = [walking for _, walking, _ in wanted]
    # What has once done something is likelier to do more.
    for verb, ahead in rulebook.by_tile:
        tries[verb, ahead, -len(symbols) :] = _TRIES_OF_EACH
        tries[verb, ahead] *= 2
    # Objects that move are seldom where a search expects them.
    changed = {rule[:2] for rule in rulebook.rules if rule.changes_map}
    for case in set(itertools.product(range(len(tries)), rulebook.passable)) - changed:
        tries[*case, 1:] = 0
    tries[..., [each - len(symbols) for each in rulebook.passable]] = 0
    tried = evidence.is_tried
    # To break a box in ever new ways would leave none to try the other verbs on.
    for rule in filter(_destroys, rulebook.rules):
        if (tried & (evidence.verbs == rule.verb) & (evidence.ahead == rule.anchor)).any():
            tries[rule.verb, rule.anchor] *= rule.anchor not in removable
    numbers = evidence.answers[tried][:, [evidence.columns[a, w] for a, w, _, _ in conditions]]
    holds = (numbers >= conditions[:, 2]) & (numbers <= conditions[:, 3])
    groups = evidence.verbs[tried] * len(symbols) + evidence.ahead[tried]
    steps, held = np.nonzero(holds)
    done = np.bincount(groups[steps] * len(wanted) + held, minlength=tries.size)
    return conditions, tries - done.reshape(tries.shape)
